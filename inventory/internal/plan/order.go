package plan

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"moor.dev/moor/api"
	"moor.dev/moor/inventory/internal/kinds"
	"moor.dev/moor/manifest"
)

// order moves each Namespace and CRD up to the first wave that needs it, and gives each target its depth.
func (ts Targets) order(definitions map[schema.GroupKind]manifest.ID) api.Problems {
	for _, t := range ts.List {
		for _, id := range []manifest.ID{{Kind: kinds.Namespace.Kind, Name: t.ID.Namespace}, definitions[kinds.GroupKind(t.ID)]} {
			if container := ts.ByID[id]; container != nil {
				t.Containers = append(t.Containers, container)
				if container.Wave.Compare(t.Wave) > 0 {
					container.Wave = t.Wave
				}
			}
		}
	}
	w := walk{Targets: ts, done: make(map[*Target]bool, len(ts.List))}
	for _, t := range ts.List {
		w.visit(t)
	}
	return w.problems
}

type walk struct {
	Targets
	done     map[*Target]bool
	trail    []*Target
	problems api.Problems
}

func (w *walk) visit(t *Target) {
	if w.done[t] {
		return
	}
	if start := slices.Index(w.trail, t); start >= 0 {
		var names []string
		for _, link := range append(slices.Clone(w.trail[start:]), t) {
			names = append(names, link.ID.String())
		}
		w.problems = append(w.problems, t.Problem("depends-on forms a cycle: "+strings.Join(names, " → ")))
		return
	}
	w.trail = append(w.trail, t)
	for _, container := range t.Containers {
		w.follow(t, container, 0)
	}
	for _, id := range t.DependsOn {
		switch needed := w.ByID[id]; {
		case needed == nil:
			w.problems = append(w.problems, t.Problem(fmt.Sprintf(
				"depends-on names %s, which this Sync does not declare: declare it, or use the Sync's dependsOn", id)))
		case needed.Wave.Compare(t.Wave) > 0:
			w.problems = append(w.problems, t.Problem(fmt.Sprintf(
				"it is in %s, but depends-on names %s, which is later, in %s", t.Wave, id, needed.Wave)))
		default:
			w.follow(t, needed, 1)
		}
	}
	w.trail, w.done[t] = w.trail[:len(w.trail)-1], true
}

func (w *walk) follow(t, needed *Target, distance int) {
	w.visit(needed)
	if needed.Wave == t.Wave {
		t.Depth = max(t.Depth, needed.Depth+distance)
	}
}

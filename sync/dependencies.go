package sync

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"moor.dev/moor/api"
)

// awaitDependencies returns what the Sync's dependsOn still waits for, or "".
func (s *session) awaitDependencies(ctx context.Context, sync *api.Sync, commit string) (string, error) {
	if len(sync.Spec.DependsOn) == 0 {
		return "", nil
	}
	all, err := s.beside(ctx, sync.Namespace)
	if err != nil {
		return "", err
	}
	byName := map[string]*api.Sync{}
	for _, other := range append(all, sync) {
		byName[other.Name] = other
	}
	if cycle := findCycle(byName, []string{sync.Name}, map[string]bool{}); cycle != nil {
		return "", fmt.Errorf("dependsOn forms a cycle: %s. Remove one of its links", strings.Join(cycle, " → "))
	}
	for _, name := range sync.Spec.DependsOn {
		if reason := notReady(byName[name], sync, commit); reason != "" {
			return fmt.Sprintf("waiting for Sync %s, which %s", name, reason), nil
		}
	}
	return "", nil
}

func findCycle(syncs map[string]*api.Sync, trail []string, cleared map[string]bool) []string {
	last := trail[len(trail)-1]
	if syncs[last] == nil || cleared[last] {
		return nil
	}
	for _, next := range syncs[last].Spec.DependsOn {
		if start := slices.Index(trail, next); start >= 0 {
			return append(slices.Clone(trail[start:]), next)
		}
		if cycle := findCycle(syncs, append(slices.Clone(trail), next), cleared); cycle != nil {
			return cycle
		}
	}
	cleared[last] = true
	return nil
}

func notReady(needed, sync *api.Sync, commit string) string {
	applied := sync.Status.AppliedCommit == commit && sync.Status.ObservedGeneration == sync.Generation && meta.IsStatusConditionTrue(sync.Status.Conditions, api.Synced)
	switch {
	case applied: // a dependency that falls ill later does not take back what was applied
		return ""
	case needed == nil:
		return "does not exist"
	case needed.Status.ObservedGeneration != needed.Generation && !needed.Spec.Suspend, !meta.IsStatusConditionTrue(needed.Status.Conditions, api.Ready):
		return "is not applied and healthy"
	case followsSameRef(needed, sync) && !isSteered(needed) && sync.Spec.Pin.Commit == "" && needed.Status.AttemptedCommit != commit:
		// It is still healthy only because it has not seen this commit.
		return fmt.Sprintf("has not applied %.7s", commit)
	}
	return ""
}

// isSteered reports whether a person has taken the Sync off its ref.
func isSteered(s *api.Sync) bool { return s.Spec.Suspend || s.Spec.Pin.Commit != "" }

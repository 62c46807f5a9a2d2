package plan

import (
	"fmt"
	"strings"
	"testing"
)

const seeds, eventsPerSeed = 120, 120

// Each seed is a history of commits, passes that fail or are killed at any write, and other people's
// doings. The world (world_test.go) checks the promises at every write; the pass (pass_test.go) is the
// applier's sequence of calls to this package.
func TestNothingIsLostOverRandomHistories(t *testing.T) {
	happened := map[string]int{}
	for seed := range uint64(seeds) {
		w := newWorld(seed, happened)
		if w.live(eventsPerSeed); w.broken != "" {
			t.Fatalf("seed %d: %s, after:\n%s", seed, w.broken, strings.Join(w.diary[max(0, len(w.diary)-60):], "\n"))
		}
	}
	wanted := []string{"killed", "refused", "landed late", "ran", "superseded", "deleted with approval", "deleted a Namespace"}
	for fate := Forget; fate <= Delete; fate++ {
		wanted = append(wanted, fmt.Sprint("fate ", fate))
	}
	for _, what := range wanted {
		if happened[what] == 0 {
			t.Errorf("no history got as far as %q", what)
		}
	}
}

func TestTheHistoriesCatchAPassThatDoesNotRecordFirst(t *testing.T) {
	for seed := range uint64(seeds) {
		w := newWorld(seed, map[string]int{})
		w.recordsLast = true
		if w.live(eventsPerSeed); strings.Contains(w.broken, "is forgotten") {
			return
		}
	}
	t.Error("nothing was forgotten without Intend, so the property cannot fail")
}

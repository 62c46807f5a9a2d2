package sync

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"moor.dev/moor/api"
)

func awaited(t *testing.T, s *api.Sync, commit string, others ...*api.Sync) (string, error) {
	beside := func(context.Context, string) ([]*api.Sync, error) { return others, nil }
	return (&session{engine: &engine{beside: beside}}).awaitDependencies(t.Context(), s, commit)
}

func TestACycleOfDependenciesIsNamed(t *testing.T) {
	for want, syncs := range map[string][]*api.Sync{
		": a → a.":         {newSync("a", "a")},
		": a → b → c → a.": {newSync("a", "missing", "b"), newSync("b", "c"), newSync("c", "a")},
		": b → c → b.":     {newSync("a", "b"), newSync("b", "c"), newSync("c", "b")},
	} {
		if _, err := awaited(t, syncs[0], "1", syncs...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// A search that followed every path would not end.
func TestSharedDependenciesAreNoCycle(t *testing.T) {
	var syncs []*api.Sync
	for i := range 100 {
		syncs = append(syncs, newSync(fmt.Sprint(i), fmt.Sprint(i+1), fmt.Sprint(i+2)))
	}
	if reason, err := awaited(t, syncs[0], "1", syncs...); err != nil || !strings.HasPrefix(reason, "waiting for Sync 1,") {
		t.Errorf("got %q and %v", reason, err)
	}
}

func TestWhatADependantWaitsFor(t *testing.T) {
	const unready = "is not applied and healthy"
	for _, c := range []struct {
		name    string
		arrange func(infra, shop *api.Sync)
		want    string
	}{
		{"ready at this commit", func(infra, _ *api.Sync) { after(infra, changed("new"), healthy) }, ""},
		{"absent", func(infra, _ *api.Sync) { infra.Name = "other" }, "does not exist"},
		{"progressing", func(infra, _ *api.Sync) { after(infra, changed("new"), progressing) }, unready},
		{"failed", func(infra, _ *api.Sync) { after(infra, unrenderable("new", "typo"), healthy) }, unready},
		{"ready under an older spec", func(infra, _ *api.Sync) { after(infra, changed("new"), healthy).Generation++ }, unready},
		{"ready at the commit before", func(_, _ *api.Sync) {}, "has not applied new"},
		{"the same, by another spelling", func(infra, _ *api.Sync) {
			infra.Spec.Source = api.Source{URL: "git@git.example.com:shop", Ref: "refs/heads/main"}
		}, "has not applied new"},
		{"on another ref", func(infra, _ *api.Sync) { infra.Spec.Source.Ref = "stable" }, ""},
		{"suspended while ready", func(infra, _ *api.Sync) { infra.Spec.Suspend, infra.Generation = true, 2 }, ""},
		{"rolled back", func(infra, _ *api.Sync) { infra.Spec.Pin.Commit = "old" }, ""},
		{"the dependant is rolled back", func(_, shop *api.Sync) { shop.Spec.Pin.Commit = "new" }, ""},
		{"ill after the dependant was applied", func(infra, shop *api.Sync) {
			after(infra, changed("new"), crashing)
			after(shop, changed("new"), healthy)
		}, ""},
	} {
		infra, shop := after(newSync("infra"), changed("old"), healthy), newSync("shop", "infra")
		c.arrange(infra, shop)
		if got, err := awaited(t, shop, "new", infra); err != nil || strings.TrimPrefix(got, "waiting for Sync infra, which ") != c.want {
			t.Errorf("%s: got %q and %v, want %q", c.name, got, err, c.want)
		}
	}
}

package chart

import (
	"slices"
	"strings"

	"moor.dev/moor/manifest"
)

// idleEvents are those of the hooks that moor never runs.
var idleEvents = []string{"test", "test-success", "pre-delete", "post-delete", "pre-rollback", "post-rollback"}

// withoutIdleTwins leaves out a hook that never runs when another object has its name. Helm makes them
// at different times, so charts give, for one, each hook's ServiceAccount the same name.
func withoutIdleTwins(m manifest.Manifest) manifest.Manifest {
	taken := map[manifest.ID]bool{}
	for o := range m.All() {
		taken[o.ID()] = taken[o.ID()] || !isIdle(o)
	}
	return m.Filter(func(o manifest.Object) bool {
		isTwin := taken[o.ID()] && isIdle(o)
		taken[o.ID()] = true
		return !isTwin
	})
}

func isIdle(o manifest.Object) bool {
	for key, events := range o.Annotations() {
		if key == "helm.sh/hook" {
			return !slices.ContainsFunc(strings.Split(events, ","), func(event string) bool {
				return !slices.Contains(idleEvents, strings.ToLower(strings.TrimSpace(event)))
			})
		}
	}
	return false
}

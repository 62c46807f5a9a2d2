package plan

import (
	"fmt"
	"slices"
	"strings"

	"moor.dev/moor/inventory/internal/kinds"
	"moor.dev/moor/inventory/internal/store"
	"moor.dev/moor/manifest"
)

// revisionSeparator comes before the release's revision in the digest of a chart's hook.
const revisionSeparator = "@"

// release returns the Helm release that the target belongs to, or nil.
func (t *Target) release() *manifest.Release { return t.Object.Origin().Release }

func (t *Target) isChartHook() bool { return t.Hook && t.release() != nil }

// isTakenOverHook reports whether the target is a hook of a revision that another tool deployed.
func (t *Target) isTakenOverHook() bool { return t.isChartHook() && t.release().TakenOver }

// skipsWait reports whether the target belongs to a chart with `helm.wait: false`.
func (t *Target) skipsWait() bool { return t.release() != nil && t.release().NoWait }

// markInstalls sets Installing on the targets of a Sync's first pass, and on those of a release that is new to the Sync.
// It also marks the targets of a release whose present revision was deployed before this inventory knew of it.
func markInstalls(targets []*Target, record *store.Record) {
	// A release is begun once the inventory lists one of its objects, and established once a pass has gone through with one.
	begun, established, runs := map[string]bool{}, map[string]bool{}, record.Runs()
	for _, t := range targets {
		for _, e := range slices.Concat(runs[t.ID], []*store.Entry{record.Entries[t.ID]}) {
			if e != nil && t.release() != nil {
				begun[t.release().ID] = true
				established[t.release().ID] = established[t.release().ID] || !e.New
			}
		}
	}
	for _, t := range targets {
		t.Installing = record.Installing()
		if release := t.release(); release != nil {
			t.Installing = t.Installing || release.IsInstall && !established[release.ID]
			wasInterrupted := t.Installing && begun[release.ID]
			t.wasDeployed = release.TakenOver || release.Resumed && !wasInterrupted || release.IsInstall && !t.Installing
		}
		if t.Installing {
			t.Wave = t.InstallWave
		}
	}
}

// withoutIdleHooks leaves out what only the runs of a taken-over release need, such as their ServiceAccount, where
// the other tool has not left it in the cluster. It is created when the release next starts a run, or changes.
func withoutIdleHooks(targets []*Target, record *store.Record, facts Facts) []*Target {
	if !slices.ContainsFunc(targets, (*Target).isTakenOverHook) {
		return targets
	}
	startsRun, runs := map[string]bool{}, record.Runs()
	for _, t := range targets {
		if t.isTakenOverHook() && t.Immutable {
			step, needed := nextRun(t, runs[t.ID], facts)
			startsRun[t.release().ID] = startsRun[t.release().ID] || needed && !step.Run.Skipped
		}
	}
	return slices.DeleteFunc(targets, func(t *Target) bool {
		if !t.isTakenOverHook() || t.Immutable || startsRun[t.release().ID] || record.Entries[t.ID] != nil {
			return false
		}
		_, exists := facts.Live(t.ID)
		return !exists && (!t.OnInstall || t.isDeletedOnSuccess())
	})
}

// isDeletedOnSuccess reports whether Helm or Argo CD deletes a hook once it has succeeded.
func (t *Target) isDeletedOnSuccess() bool {
	for key, value := range t.Object.Annotations() {
		if strings.HasSuffix(key, "/hook-delete-policy") && strings.Contains(strings.ToLower(value), "succeeded") {
			return true
		}
	}
	return false
}

// mayBeShared reports whether another Sync of a tree can take the object out of this one's render, with no change of its release.
func (t *Target) mayBeShared() bool {
	return t.Object.Origin().CRDPolicy != "" || kinds.GroupKind(t.ID) == kinds.Namespace
}

// separateHooks resolves the names that a chart's hooks share with each other, or with an ordinary object of the chart.
// Helm allows that, because a hook exists only during its own event.
func separateHooks(targets []*Target) []*Target {
	type name struct {
		manifest.ID
		release string
	}
	sharing := map[name][]*Target{}
	for _, t := range targets {
		if t.release() != nil {
			key := name{t.ID, t.release().ID}
			sharing[key] = append(sharing[key], t)
		}
	}
	dropped := map[*Target]bool{}
	for _, group := range sharing {
		if len(group) < 2 {
			continue
		}
		objects := renameRuns(group)
		main, prelude := pickVersions(objects)
		for _, t := range objects {
			dropped[t] = t != main && t != prelude && t.Hook
		}
		if prelude != nil {
			prelude.Precedes, prelude.Method = main, main.Method
		}
	}
	return slices.DeleteFunc(targets, func(t *Target) bool { return dropped[t] })
}

// renameRuns names each hook that is a run after its events, and returns the other targets.
func renameRuns(group []*Target) (others []*Target) {
	taken := map[string]int{}
	for _, t := range group {
		if !t.Hook || !t.Immutable {
			others = append(others, t)
			continue
		}
		event := t.firstEvent()
		taken[event]++
		t.ID.Name, t.KeepsName = strings.TrimSuffix(t.ID.Name, "-")+"-"+event, false
		if taken[event] > 1 {
			t.ID.Name = fmt.Sprintf("%s-%d", t.ID.Name, taken[event])
		}
	}
	return others
}

func (t *Target) firstEvent() string {
	phase, occasion := "pre", "upgrade"
	if t.InstallWave.Phase > 0 {
		phase = "post"
	}
	if t.OnInstall {
		occasion = "install"
	}
	return phase + "-" + occasion
}

// pickVersions returns, of several versions of one object, the one that lasts and the hook that is applied before it, if any.
func pickVersions(versions []*Target) (main, prelude *Target) {
	if len(versions) == 0 {
		return nil, nil
	}
	due := slices.DeleteFunc(slices.Clone(versions), func(t *Target) bool {
		isInstall := t.Installing || t.release().IsInstall
		return isInstall && !t.OnInstall || !isInstall && !t.OnUpgrade
	})
	if len(due) == 0 {
		return versions[len(versions)-1], nil
	}
	slices.SortStableFunc(due, func(a, b *Target) int { return a.Wave.Compare(b.Wave) })
	main = due[len(due)-1]
	if i := slices.IndexFunc(due, func(t *Target) bool { return !t.Hook }); i >= 0 {
		main = due[i]
	}
	if due[0].Wave.Compare(main.Wave) < 0 {
		prelude = due[0]
	}
	return main, prelude
}

// extendRunDigests makes each run that follows any change depend on the other objects. A chart's hook follows only its own release.
func (ts Targets) extendRunDigests() {
	const wholeSync = ""
	digests := map[string]string{}
	digestOf := func(release string) string {
		if digests[release] == "" {
			var objects []manifest.Object
			for _, t := range ts.List {
				if release == wholeSync || t.release() != nil && t.release().ID == release && !t.mayBeShared() {
					objects = append(objects, t.Object)
				}
			}
			digests[release] = manifest.New(objects...).Digest()
		}
		return digests[release]
	}
	for _, t := range ts.List {
		if !t.Immutable || !t.AnyChange {
			continue
		}
		own := t.Digest
		t.Digest = shortHash(own, digestOf(wholeSync))
		if t.isChartHook() && t.FollowsRelease {
			t.formerDigest = t.Digest
			t.Digest = fmt.Sprint(shortHash(own, digestOf(t.release().ID)), revisionSeparator, t.release().Revision)
		}
	}
}

// UpdateDigests rewrites the digests of charts' hooks that have not changed, so that they do not run again: those that an
// earlier version of moor recorded, and those of a release whose revision number was lost.
func UpdateDigests(targets Targets, record *store.Record) {
	for _, entry := range record.Entries {
		t := targets.ByID[entry.Declared()]
		if t == nil || entry.Run == nil || t.formerDigest == "" {
			continue
		}
		content, _, _ := strings.Cut(entry.Digest, revisionSeparator)
		// An unfinished install that left Git and came back counts its revisions anew.
		lostRevision := t.release().Resumed || t.release().IsInstall && entry.Hold.Waits()
		if entry.Digest == t.formerDigest || lostRevision && strings.HasPrefix(t.Digest, content+revisionSeparator) {
			entry.Digest = t.Digest
		}
	}
}

package fault

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"moor.dev/moor/api"
	"moor.dev/moor/e2e/internal/rig"
)

// snapshot has the objects that the Syncs may have made in each cluster, but for those that are being deleted.
type snapshot map[place][]rig.Object

// difference is one way in which a cluster is not as Git says.
type difference struct {
	sync, item, text string
	// mayLag is set if the Sync may rightly be ready a moment before this is put right.
	mayLag bool
}

// checkSafety ends the test if anything has happened that must never happen, with or without faults.
func (tr *trial) checkSafety() {
	wrong := slices.Concat(tr.unapprovedDeletions(), tr.changedPasswords(), tr.witness.repeatedRuns(), tr.breachedGates())
	if len(wrong) > 0 {
		tr.fail("broke a promise", wrong)
	}
}

func (tr *trial) fail(what string, wrong []string) {
	slices.Sort(wrong)
	tr.journal.note("the test fails: %s", wrong[0])
	tr.t.Fatalf("round %d of seed %d %s:\n%s\n\n%s", tr.round, *seed, what, strings.Join(wrong, "\n"), tr.journal.about(itemOf(wrong[0])))
}

// settle ends the faults, and waits for the clusters to equal Git. It approves what is held, and asks the daemon for nothing else.
func (tr *trial) settle() {
	tr.saboteur.setOdds(nil)
	tr.endOutage()
	tr.thaw()
	tr.journal.note("round %d ends", tr.round)
	began := time.Now()
	var live snapshot
	var wrong []string
	isSettled := func() bool {
		tr.revive()
		live, wrong = tr.look()
		return len(wrong) == 0
	}
	if !rig.Poll(tr.t, *patience, isSettled) {
		tr.fail("did not end with the clusters equal to Git", wrong)
	}
	tr.checkSafety()
	tr.git.accept(live)
	tr.expireRuns(live)
	tr.t.Logf("round %d: %d faults so far; settled in %.1f s", tr.round, tr.saboteur.total(), time.Since(began).Seconds())
}

// checkStatus ends the test if a Sync says that it is ready, and its objects differ from Git. syncs was read before live.
func (tr *trial) checkStatus(syncs map[string]*api.Sync, live snapshot) {
	var lies []string
	for _, d := range tr.differences(live) {
		sync := syncs[d.sync]
		if !d.mayLag && !tr.isHidden(d.item) && tr.saysReady(sync) && !mayHold(sync, d.item) && tr.isUnchanged(sync) {
			lies = append(lies, fmt.Sprintf("%s, and Sync %s is ready", d.text, d.sync))
		}
	}
	if len(lies) > 0 {
		tr.fail("has a status that is not true", lies)
	}
	for _, sync := range syncs {
		if tr.saysReady(sync) {
			tr.statusChecks++
		}
	}
}

// look returns what is not yet as it should be.
func (tr *trial) look() (live snapshot, wrong []string) {
	syncs := tr.listSyncs()
	live = tr.takeSnapshot()
	tr.checkStatus(syncs, live)
	tr.approveHolds(syncs)
	for _, d := range tr.differences(live) {
		wrong = append(wrong, d.text)
	}
	for _, name := range slices.Sorted(maps.Keys(syncs)) {
		if sync := syncs[name]; !tr.saysReady(sync) || sync.Status.HeldCount > 0 || sync.Status.HealthyCommit != tr.Repo.Head {
			sync.Status.Revisions = sync.Status.Revisions[:min(len(sync.Status.Revisions), 1)]
			wrong = append(wrong, fmt.Sprintf("the Sync %s is not ready at %.7s:\n%s", name, tr.Repo.Head, rig.Describe(sync.Status)))
		}
	}
	if len(wrong) == 0 {
		wrong = tr.orphanedRecords(syncs)
	}
	return live, wrong
}

// saysReady reports whether a Sync says that it is ready at the newest commit.
func (tr *trial) saysReady(sync *api.Sync) bool {
	return sync != nil && sync.DeletionTimestamp == nil && sync.Status.AppliedCommit == tr.Repo.Head &&
		rig.Condition(sync.Status, api.Ready) == metav1.ConditionTrue
}

// isHidden reports whether an item is out of Git for as long as an accident lasts.
func (tr *trial) isHidden(name string) bool {
	it := tr.git.items[name]
	return it != nil && tr.git.accident.hides(it)
}

// mayHold reports whether a Sync's status names an item as held, or leaves out some of its holds.
func mayHold(sync *api.Sync, item string) bool {
	held := sync.Status.Held
	return len(held) < sync.Status.HeldCount || slices.ContainsFunc(held, func(held api.Held) bool { return itemOf(held.Object) == item })
}

// isUnchanged reports whether what a Sync said before the snapshot still stands after it.
func (tr *trial) isUnchanged(sync *api.Sync) bool {
	return tr.SyncOf(shortName(sync.Name)).Live().ResourceVersion == sync.ResourceVersion
}

func (tr *trial) takeSnapshot() snapshot {
	live := snapshot{atHome: tr.List(tr.Sync.Object)}
	for _, s := range []*site{tr.home, tr.target} {
		for _, kind := range append([]rig.Object{rig.ServiceAccount("")}, watchedKinds...) {
			live[s.place] = append(live[s.place], s.List(kind)...)
		}
		live[s.place] = slices.DeleteFunc(live[s.place], func(o rig.Object) bool {
			isMadeByHand := o["kind"] == api.Kind && ownerOf(o) == ""
			return o.Name() == "default" || isMadeByHand || isTerminating(o)
		})
	}
	return live
}

func (tr *trial) differences(live snapshot) (all []difference) {
	found := map[string]bool{}
	for at, objects := range live {
		for _, o := range objects {
			it := tr.git.items[itemOf(o.Name())]
			if it == nil {
				all = append(all, difference{sync: ownerOf(o), item: itemOf(o.Name()), text: fmt.Sprintf("%s at %s is orphaned", o, at)})
			} else if o["kind"] != "Job" {
				found[keyOf(at, o.Field("kind"), it.name)] = true
				for _, text := range it.differences(at, o) {
					all = append(all, difference{syncsOf(it.dir)[at], it.name, text, it.mayLag})
				}
			}
		}
	}
	for _, it := range tr.git.items {
		for at, sync := range syncsOf(it.dir) {
			for _, kind := range it.lastingKinds() {
				if !found[keyOf(at, kind, it.name)] {
					all = append(all, difference{sync, it.name, fmt.Sprintf("%s %s is missing at %s", kind, it.name, at), it.mayLag})
				}
			}
			// A Job finishes only once the witness has seen it.
			for _, image := range it.images() {
				if !tr.witness.hasStarted(at, image) {
					all = append(all, difference{sync: sync, item: it.name, text: fmt.Sprintf("%s never ran at %s", image, at)})
				}
			}
		}
	}
	return all
}

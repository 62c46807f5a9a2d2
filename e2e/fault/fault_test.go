// Package fault makes random commits for a small fleet of Syncs, while it disturbs the real daemon in every way it can.
// At no time may anything be lost, run twice or get past a gate, and no Sync may say that it is ready while its objects
// differ from Git. Whenever the faults stop, the clusters must come to equal Git.
//
// The seed fixes the commits and the planned faults. Where a fault strikes, and what is there to approve, also depend on timing.
package fault

import (
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"moor.dev/moor/api"
	"moor.dev/moor/e2e/internal/rig"
)

var (
	wanted = flag.Int("faults", 400, "go on until this many faults have struck")
	seed   = flag.Uint64("seed", 1, "seed of the commits and the faults")
	// A retry's backoff can be long by the end of a round.
	patience = flag.Duration("patience", 2*rig.Patience, "how long the clusters may take to equal Git after a round")
)

const commitsPerRound = 14

type trial struct {
	*rig.Case
	t            *testing.T
	random       *rand.Rand
	journal      *journal
	git          *model
	home, target *site
	saboteur     *saboteur
	witness      *witness
	freeze       freeze
	// outage is nil while the target can be reached.
	outage *outage
	round  int
	// These show what a run has covered: what the person did, and how often a ready Sync was compared with Git.
	acts         map[string]int
	statusChecks int
}

func TestNothingIsLostOrRunTwiceAndTheClustersEqualGitWheneverFaultsStop(t *testing.T) {
	t.Logf("seed %d", *seed)
	tr := start(t)
	tr.settle()
	// Even the shortest run has a kill in mid-apply and a restart of the API server.
	for tr.round < 2 || tr.saboteur.total() < *wanted {
		tr.round++
		tr.playRound()
		tr.settle()
	}
	tr.checkCoverage()
}

// checkCoverage fails a run that passed only because a check never had anything to judge. A short run may miss the rarer events.
func (tr *trial) checkCoverage() {
	counts := map[string]int{"comparison of a ready Sync with Git": tr.statusChecks}
	if tr.round >= len(blows) {
		for _, act := range []string{"approval", "edit", "freeze in force"} {
			counts[act] = tr.acts[act]
		}
		counts["run"], counts["password"], counts["guarded deletion"] = tr.witness.counts()
	}
	for what, count := range counts {
		if count == 0 {
			tr.t.Errorf("the run had no %s", what)
		}
	}
}

func start(t *testing.T) *trial {
	tr := &trial{t: t, random: rand.New(rand.NewPCG(*seed, 0)), journal: &journal{}, acts: map[string]int{}}
	tr.git, tr.saboteur = newModel(rand.New(rand.NewPCG(*seed, 1)), tr.journal), newSaboteur(*seed, tr.journal)
	tr.home, tr.target = startSite(t, atHome), startSite(t, onTarget)
	daemon := rig.StartDaemon(t, tr.home.proxy.Kubeconfig, "--log-level", "debug")
	tr.Case = rig.World{Cluster: tr.home.cluster, Daemon: daemon}.Case(t)
	tr.home.prepare(t, tr.Namespace, tr.saboteur)
	tr.target.prepare(t, tr.Namespace, tr.saboteur)
	tr.witness = startWitness(t, tr.journal, tr.home, tr.target)
	t.Cleanup(tr.report)
	tr.publish()
	tr.createSyncs()
	return tr
}

// playRound ends with a commit that can be deployed. That one is under fire too, so no later commit helps the daemon to recover.
func (tr *trial) playRound() {
	blowAt := tr.random.IntN(commitsPerRound)
	for step := range commitsPerRound {
		if step == blowAt {
			blows[(tr.round-1)%len(blows)](tr)
		}
		for range 5 + tr.random.IntN(10) {
			tr.git.mutate()
		}
		tr.git.changeSettings()
		if step == commitsPerRound-1 {
			tr.git.mend()
		}
		tr.commitUnderFire()
		syncs := tr.listSyncs()
		tr.checkStatus(syncs, tr.takeSnapshot())
		tr.checkSafety()
		tr.actAsAPerson(syncs)
	}
}

// commitUnderFire makes one commit, and returns when the passes that it causes are some way along.
func (tr *trial) commitUnderFire() {
	tr.revive()
	tr.toggleTarget()
	tr.saboteur.setOdds(oneOf(tr.random, campaigns))
	if tr.random.IntN(10) == 0 {
		tr.cutOffGit()
	} else {
		tr.publish()
	}
	enough := tr.saboteur.requests() + 100 + tr.random.IntN(200)
	rig.Poll(tr.t, 1500*time.Millisecond, func() bool { return tr.saboteur.requests() >= enough })
	tr.home.proxy.Take()
	tr.target.proxy.Take()
}

// publish commits the model. Only one Sync is told, so that they see commits in any order.
func (tr *trial) publish() {
	commit := tr.Repo.Commit(tr.git.files(tr.childSync))
	tr.git.noteCommit(commit)
	if told := tr.SyncOf(oneOf(tr.random, fixedDirs)); tr.round > 0 {
		told.Request()
	}
}

func (tr *trial) actAsAPerson(syncs map[string]*api.Sync) {
	if tr.random.IntN(3) == 0 {
		tr.approveHolds(syncs)
	}
	for range tr.random.IntN(3) {
		tr.editByHand()
	}
	tr.useFreeze()
}

func (tr *trial) act(what, detail string) {
	tr.acts[what]++
	tr.journal.note("%s: %s", what, detail)
}

// revive starts a daemon that has ended, as a kubelet would. One that loses its Lease may end itself.
func (tr *trial) revive() {
	if !tr.Daemon.Running() {
		tr.journal.keepLog(tr.Daemon.Output())
		tr.Daemon.Launch()
	}
}

func (tr *trial) report() {
	tr.t.Logf("seed %d: %d faults in %d rounds\n%s\nthe person: %v\nthe witness: %s\nready Syncs compared with Git: %d",
		*seed, tr.saboteur.total(), tr.round, tr.saboteur, tr.acts, tr.witness, tr.statusChecks)
	if tr.t.Failed() {
		tr.journal.keepLog(tr.Daemon.Output())
		tr.journal.save(tr.t)
	}
}

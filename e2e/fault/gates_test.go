package fault

import (
	"fmt"
	"strings"
	"time"

	"moor.dev/moor/api"
	"moor.dev/moor/e2e/internal/rig"
)

// freeze is the state of the gate of frozenDir's Sync.
type freeze struct {
	// reason is new for each freeze, and "" while there is none.
	reason string
	// limit is the newest value that may be deployed. It is 0 until the status shows that the daemon knows of the freeze.
	limit int
}

// useFreeze is a person who freezes the Sync for a few commits, and sometimes lets the waiting revision through.
func (tr *trial) useFreeze() {
	sync, roll := tr.SyncOf(frozenDir), tr.random.IntN(12)
	if tr.freeze.reason == "" {
		if roll < 4 {
			tr.freeze.reason = "after " + tr.Repo.Head
			tr.act("freeze", tr.freeze.reason)
			until := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
			tr.Patch(api.CommandManager, sync.Object, fmt.Sprintf("spec: {freeze: {until: %q, reason: %q}}", until, tr.freeze.reason))
		}
		return
	}
	switch status := sync.Status(); {
	case roll < 2:
		tr.thaw()
	case tr.freeze.limit == 0:
		if status.Freeze != nil && status.Freeze.Reason == tr.freeze.reason {
			tr.freeze.limit = tr.git.serial
			tr.act("freeze in force", fmt.Sprint("from value ", tr.freeze.limit))
		}
	case roll < 6 && status.Waiting != nil:
		tr.checkSafety()
		tr.freeze.limit = max(tr.freeze.limit, tr.git.serialAt[status.Waiting.Commit])
		tr.act("override", fmt.Sprintf("%s at %.7s", status.Waiting.ID, status.Waiting.Commit))
		tr.home.patchIfThere(tr.t, sync.Object, rig.Object{}.Annotated(api.OverrideAnnotation, status.Waiting.ID))
	}
}

func (tr *trial) thaw() {
	if tr.freeze.reason != "" {
		tr.checkSafety()
		tr.freeze = freeze{}
		tr.journal.note("thaw")
		tr.Patch(api.CommandManager, tr.SyncOf(frozenDir).Object, "spec: {freeze: null}")
	}
}

// nextRelease changes the item that is promoted. Now and then its run is doomed to fail, so production must never get it.
func (m *model) nextRelease() {
	m.change(m.release)
	if m.random.IntN(4) == 0 {
		m.release.value = m.unique("doomed")
		m.journal.note("set %s to %s", m.release.name, m.release.value)
	}
}

func isDoomed(value string) bool { return strings.HasPrefix(value, "doomed") }

// breachedGates names what was deployed through a freeze, or to production without having succeeded in staging.
func (tr *trial) breachedGates() (wrong []string) {
	if newest := tr.witness.newestValueOf(frozenDir); tr.freeze.limit > 0 && newest > tr.freeze.limit {
		wrong = append(wrong, fmt.Sprintf("value %d was deployed in a freeze that allows none after %d", newest, tr.freeze.limit))
	}
	for _, image := range tr.witness.unprovenOnTarget(tr.git.release.name) {
		wrong = append(wrong, image+" reached production, and has not succeeded in staging")
	}
	return wrong
}

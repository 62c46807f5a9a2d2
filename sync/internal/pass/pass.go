// Package pass takes a Sync from its source to the cluster, and writes its status. The daemon and
// the commands run this same pass. It does not decide when a pass runs: its Result says what should follow.
package pass

import (
	"context"
	"errors"
	"time"

	"moor.dev/moor/api"
	"moor.dev/moor/inventory"
	"moor.dev/moor/sync/internal/load"
)

// ErrOutdated ends a fetch or a render that a newer commit or spec has made pointless.
var ErrOutdated = errors.New("a newer commit or spec has arrived")

// Request is what one pass is asked to do.
type Request struct {
	Sync  *api.Sync
	Input load.Input
	// Since is the oldest listing of the remote's refs that will do.
	Since time.Time
	// RequestedAt is the moor.dev/requested-at that the pass answers. Retry is set if that asked to run failures again.
	RequestedAt, Retry string
	// Refresh is set when a person asked for the pass, so nothing remote is taken from a cache.
	Refresh bool
	// OnlyRemote is set when the pass has no cause but to check remote content. A chart then gets the answers that the watches have kept.
	OnlyRemote bool
	// Verify compares every object with the server.
	Verify bool
	// Direct ignores gates, dependencies and the pin. It is how a broken installation is repaired with no daemon.
	Direct   bool
	Progress func(inventory.Event)
}

// Result says what a pass did, and when the next should run.
type Result struct {
	// Decision says in words what the pass chose to do.
	Decision string
	// Reason is the step that failed or waits. It is "" when the pass went through.
	Reason          string
	Failed, Waiting bool
	// Applied is set when the applier was given the objects, and has finished with them.
	Applied bool
	Report  inventory.Report

	// Backoff asks for another pass after a growing delay, and RunAgain for one at a time.
	Backoff  bool
	RunAgain time.Time
	// Floating is set when the pass used something remote that can change with no commit.
	Floating bool
	// AwaitsUpstreams asks for a pass when a Sync in dependsOn or promotion changes. AwaitsSiblings asks
	// for one when the spec of any Sync in the namespace changes.
	AwaitsUpstreams, AwaitsSiblings bool
}

// Run runs one pass. A pass that fails says so in the status and the Result. The error is for a pass
// that was stopped, or that could not write to the Sync.
func (r *Reconciler) Run(ctx context.Context, request Request) (Result, error) {
	attempt := r.begin(request)
	defer attempt.close()

	choice, err := r.choose(ctx, attempt)
	if err != nil {
		return Result{}, err
	}
	if choice.Unpin {
		return r.unpin(ctx, attempt.sync, choice)
	}
	outcome := r.apply(ctx, attempt, choice)
	report, err := r.conclude(ctx, attempt.sync, outcome)
	if err == nil {
		err = r.spendAnnotations(ctx, attempt, outcome)
	}
	r.tidy(ctx, attempt, outcome)
	return newResult(attempt, choice, outcome, report), err
}

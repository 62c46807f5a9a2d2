package inventory

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"moor.dev/moor/api"
	"moor.dev/moor/inventory/internal/plan"
	"moor.dev/moor/inventory/internal/store"
	"moor.dev/moor/manifest"
)

// Request is one pass.
type Request struct {
	Sync    *api.Sync
	Objects manifest.Manifest
	Commit  string
	// Approve is the digest of the holds that a person has released.
	Approve string
	// Retry names a request to start failed runs again.
	Retry string
	// Rollback starts no Job or Pod.
	Rollback bool
	// Verify compares every object with the server, for the drift that watches cannot see.
	Verify   bool
	Siblings Siblings
	// Progress, if set, is called for each step, one call at a time.
	Progress func(Event)
}

// Siblings knows what the other Syncs of this one's namespace, URL and ref declare at its commit.
type Siblings interface {
	// Claims returns a function that names the Sync which declares an object, or gives "". With an
	// error, some Sync's render is not known.
	Claims(ctx context.Context) (func(manifest.ID) string, error)
	// Yields reports whether owner is such a Sync, and no longer declares the object.
	Yields(ctx context.Context, owner string, id manifest.ID) bool
}

// Result is how a pass ended, or what it waits for.
type Result struct {
	Problems, Warnings api.Problems
	Counts             api.Counts
	// Waiting is set while the pass has not ended. Tend says when to call Apply again.
	Waiting string
	// Watched is set when the pass failed on something that a watch will see end, so that trying again on a timer is of no use.
	Watched bool
	// Deadline is when to call Apply again even if nothing has changed.
	Deadline time.Time
}

// pass is one call of Apply, Preview or Finalize.
type pass struct {
	*Inventory
	Request
	// record hides the Inventory's own, which turns nil when a write of it fails.
	record  *store.Record
	targets plan.Targets
	plan    plan.Plan
	writer  *writer
	// final is set when the Sync is being deleted.
	final, previewing bool
	abort             context.CancelCauseFunc
	// unlock is set while the pass holds the lock.
	unlock func()

	results     sync.Mutex
	result      Result
	failed      map[manifest.ID]bool
	refused     bool
	done, total int
}

// Apply takes a pass as far as it can go without waiting. Called again with the same objects, it goes on from there.
func (inv *Inventory) Apply(ctx context.Context, request Request) Result {
	inv.mutex.Lock()
	defer inv.mutex.Unlock()
	ctx, p := inv.newPass(ctx, request)
	defer p.abort(nil)
	if !p.begin(ctx) {
		return p.result
	}
	inv.progress.goOnWith(request, inv.generation)
	if p.preflight(ctx) && p.ensureUnusedNamespace(ctx) && p.applyStages(ctx) && len(p.result.Problems) == 0 {
		p.prune(ctx)
	}
	p.finish(ctx)
	return p.result
}

func (inv *Inventory) newPass(ctx context.Context, request Request) (context.Context, *pass) {
	ctx, abort := context.WithCancelCause(ctx)
	return ctx, &pass{Inventory: inv, Request: request, abort: abort, failed: map[manifest.ID]bool{}}
}

// begin observes the cluster and plans.
func (p *pass) begin(ctx context.Context) bool {
	p.resume = nil
	if err := p.load(ctx, p.Sync); err != nil {
		return p.fail(err)
	}
	if p.checksErr != nil && !p.final {
		return p.fail(p.checksErr)
	}
	if p.foreignLock != "" && !p.previewing {
		return p.wait("another process is running a pass of this Sync", time.Now().Add(time.Second))
	}
	p.record, p.checkup.noRuns = p.Inventory.record, p.Rollback
	p.writer = p.newWriter(p.record, p.Siblings)
	p.writer.verify = p.Verify
	var err error
	if p.targets, err = p.resolve(ctx, p.Objects, p.spec.Namespace); err != nil {
		return p.fail(err)
	}
	p.result.Warnings = slices.Clone(p.targets.Warnings)
	for _, e := range p.leaving() {
		p.writer.autoscalers.leaving[e.ID] = p.spec.Prune != api.PruneNever && !e.Hold.Waits()
	}
	plan.Approve(p.record, p.Approve)
	p.recordOutcomes(ctx)
	facts, err := p.observe(ctx)
	if err != nil {
		return p.fail(err)
	}
	p.plan = plan.Make(p.targets, p.record, facts)
	p.total = len(p.plan.Steps())
	return true
}

// fail notes an error that has no object. Like wait, it returns false for its caller to return.
func (p *pass) fail(err error) bool {
	p.result.Problems = append(p.result.Problems, api.ProblemsOf(err)...)
	return false
}

func (p *pass) wait(reason string, deadline time.Time) bool {
	p.result.Waiting, p.result.Deadline = reason, deadline
	return false
}

// recordFirst writes the inventory, and with it takes the lock, before the cluster is written.
func (p *pass) recordFirst(ctx context.Context) bool {
	err := p.save(ctx, p.record, true)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		return p.wait("the inventory has changed", time.Now().Add(100*time.Millisecond))
	} else if err != nil {
		return p.fail(err)
	}
	if p.unlock == nil {
		ctx, stop := context.WithCancel(ctx)
		var renewal sync.WaitGroup
		renewal.Go(func() { p.store.KeepLock(ctx, p.abort) })
		p.unlock = func() { stop(); renewal.Wait() }
	}
	return true
}

// finish records what the pass did, however it ended, and gives up the lock.
func (p *pass) finish(ctx context.Context) {
	if p.unlock != nil {
		p.unlock()
	}
	if err := context.Cause(ctx); err != nil {
		p.result = Result{Problems: api.ProblemsOf(err)}
	}
	p.result.Problems, p.result.Warnings = p.result.Problems.Sorted(), p.result.Warnings.Sorted()
	if len(p.result.Problems) > 0 {
		p.result.Waiting = ""
	}
	p.progress.end(&p.result, len(p.targets.List))
	if p.Inventory.record == nil || errors.Is(context.Cause(ctx), store.ErrLockLost) {
		p.Inventory.record = nil
		return
	}
	if len(p.result.Problems) == 0 && p.result.Waiting == "" {
		p.markApplied()
	}
	p.remember(p.targets)
	if p.store.Exists() || len(p.record.Entries) > 0 {
		if err := p.save(context.WithoutCancel(ctx), p.record, false); err != nil {
			p.fail(err)
			return
		}
	}
	if err := p.follow(ctx); err != nil && len(p.result.Problems) == 0 {
		p.fail(err)
	}
}

// markApplied brings the record up to date with a pass that went through.
func (p *pass) markApplied() {
	for _, entry := range p.record.Entries {
		entry.New = false
		if t := p.targets.ByID[entry.Declared()]; p.targets.Declares(entry) {
			if entry.Leaving || entry.Digest == t.Digest && entry.Hold != nil && entry.Pending == 0 && !p.writer.holds(entry.ID) {
				entry.Leaving, entry.Hold = false, nil
			}
			if entry.Digest == t.Digest {
				t.Describe(entry)
			}
		}
	}
	rendered := api.Spec{Source: p.spec.Source, Namespace: p.spec.Namespace, Decryption: p.spec.Decryption, Rendering: p.spec.Rendering}
	rendered.Source.Interval = nil
	// A commit that wrote nothing renders as the one before it did, so it costs no write here either.
	if spec, err := json.Marshal(rendered); err == nil && (p.progress.wrote || p.unlock != nil || !slices.Equal(spec, p.record.Spec)) {
		p.record.Applied = store.Applied{Commit: p.Commit, Spec: spec}
	}
	p.progress.wrote = false
	if p.lost != nil && *p.lost == "" {
		p.lost = new(p.Commit)
	} else if p.lost != nil && *p.lost != p.Commit {
		p.lost = nil
	}
}

// report counts a finished step.
func (p *pass) report(id manifest.ID, action Action) {
	p.results.Lock()
	defer p.results.Unlock()
	p.progress.count(action)
	if action == Create || action == Update || action == Recreate {
		p.checkup.since = time.Time{} // a change gets the whole timeout
	}
	if p.done++; p.Progress != nil {
		p.Progress(Event{Object: id, Action: action, Done: p.done, Total: max(p.total, p.done)})
	}
}

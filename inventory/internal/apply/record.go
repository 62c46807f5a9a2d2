package apply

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

// recordFirst writes the inventory, and with it takes the lock, before the cluster is written.
func (p *pass) recordFirst(ctx context.Context) bool {
	err := p.state.Save(ctx, true)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		return p.wait("the inventory has changed", time.Now().Add(100*time.Millisecond))
	} else if err != nil {
		p.noteFailedWrite(err) // the inventory may now list a run that is yet to be made
		return p.fail(err)
	}
	if p.unlock == nil {
		ctx, stop := context.WithCancel(ctx)
		var renewal sync.WaitGroup
		renewal.Go(func() { p.state.Cache.Store().KeepLock(ctx, p.abort) })
		p.unlock = func() { stop(); renewal.Wait() }
	}
	return true
}

// finish records what the pass did, however it ended, and gives up the lock.
func (p *pass) finish(ctx context.Context) {
	if p.unlock != nil {
		p.unlock()
	}
	p.completeResult(context.Cause(ctx))
	if errors.Is(context.Cause(ctx), store.ErrLockLost) {
		p.state.Cache.Invalidate()
	}
	if !p.state.Cache.Valid() {
		return
	}
	if len(p.result.Problems) == 0 && p.result.Waiting == "" {
		p.markApplied()
	}
	p.state.Remember(p.targets)
	if p.state.Cache.Store().Exists() || len(p.record.Entries) > 0 {
		if err := p.state.Save(context.WithoutCancel(ctx), false); err != nil {
			p.result.Wrote = p.result.Wrote || p.unlock != nil // what was recorded first still stands
			p.fail(err)
			return
		}
	}
	if err := p.state.Follow(ctx); err != nil && len(p.result.Problems) == 0 {
		p.fail(err)
	}
}

func (p *pass) completeResult(interruption error) {
	if interruption != nil {
		p.result = Result{Problems: api.ProblemsOf(interruption)}
	}
	p.summarise()
	p.result.Wrote = p.mayHaveWritten || p.record.LastWrite.Revision == p.request.Revision
	p.applier.progress.end(&p.result, len(p.targets.List))
}

// summarise sorts the result, and makes it either a failure or a wait.
func (p *pass) summarise() {
	p.result.Problems, p.result.Warnings = p.result.Problems.Sorted(), p.result.Warnings.Sorted()
	if len(p.result.Problems) > 0 {
		p.result.Waiting = ""
	} else if p.result.SiblingsPending && p.result.Waiting == "" {
		p.result.Waiting = "waiting to learn what the other Syncs of this repository declare"
	}
}

// markApplied brings the record up to date with a pass that went through.
func (p *pass) markApplied() {
	for _, entry := range p.record.Entries {
		// What left Git before any pass went through with it stays new, so that its install goes on if it comes back.
		entry.New = entry.New && entry.Leaving && !p.targets.Declares(entry)
		if !p.targets.Declares(entry) || p.request.OnlyChildren && !entry.Translated {
			continue
		}
		t := p.targets.ByID[entry.Declared()]
		needsNoRecreation := entry.Digest == t.Digest && entry.Pending == 0 && !p.held[entry.ID]
		if entry.Leaving || needsNoRecreation {
			entry.Leaving, entry.Hold = false, nil
		}
		if entry.Digest == t.Digest {
			t.Describe(entry)
		}
	}
	if p.request.OnlyChildren { // the Sync's own install is still to come
		p.record.LastWrite.Partial = false
		return
	}
	spec := p.state.Spec
	rendering := api.Spec{Source: spec.Source, Namespace: spec.Namespace, Decryption: spec.Decryption, Rendering: spec.Rendering}
	rendering.Source.Interval, rendering.Build, rendering.Translate = nil, spec.Build, spec.Translate
	// A commit that wrote nothing renders like the one before it, so it need not be recorded.
	wrote := p.record.LastWrite.Partial || p.unlock != nil
	if encoded, err := json.Marshal(rendering); err == nil && (wrote || !slices.Equal(encoded, p.record.Spec)) {
		p.record.Applied = store.Applied{Commit: p.request.Commit, Spec: encoded}
	}
	p.record.LastWrite.Partial = false
	p.state.NoteApplied(p.request.Commit)
}

// intentions has a copy of each intended entry as it was before, and nil for a new entry.
type intentions map[manifest.ID]*store.Entry

func (p *pass) intend(steps []plan.Step) intentions {
	before := make(intentions, len(steps))
	for _, s := range steps {
		before[s.Real] = nil
		if e := p.record.Entries[s.Real]; e != nil {
			before[s.Real] = new(*e)
		}
	}
	plan.Intend(p.record, steps, time.Now())
	return before
}

// wasInterrupted reports whether an earlier pass began to write the object, and did not record the outcome.
func (i intentions) wasInterrupted(id manifest.ID) bool { return i[id] != nil && i[id].Pending != 0 }

// undo takes back the intentions that are left. Their writes are known not to have happened.
func (i intentions) undo(record *store.Record) {
	for id, before := range i {
		if e := record.Entries[id]; before != nil {
			e.Pending, e.Digest, e.Run = before.Pending, before.Digest, before.Run
		} else if e.Hold == nil {
			delete(record.Entries, id)
		}
	}
}

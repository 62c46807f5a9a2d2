package inventory

import (
	"context"

	"moor.dev/moor/api"
	"moor.dev/moor/inventory/internal/plan"
	"moor.dev/moor/manifest"
)

// Finalize ends a Sync that is being deleted: under deletionPolicy Delete it deletes the objects,
// under the guards on kinds, and then it deletes the inventory. It reports whether that is done.
func (inv *Inventory) Finalize(ctx context.Context, request Request) (result Result, done bool) {
	inv.mutex.Lock()
	defer inv.mutex.Unlock()
	inv.record = nil // when a whole Namespace is deleted, the inventory may have gone first
	request.Objects = manifest.New()
	ctx, p := inv.newPass(ctx, request)
	defer p.abort(nil)
	if spec := request.Sync.Spec; spec.DeletionPolicy == api.Delete && spec.Mode != api.Observe {
		if p.final = true; !p.begin(ctx) {
			return p.result, false
		}
		inv.progress.goOnWith(request, inv.generation)
		p.prune(ctx)
		held, _ := plan.Held(p.record)
		if p.finish(ctx); len(held) > 0 || len(p.result.Problems) > 0 || p.result.Waiting != "" {
			return p.result, false
		}
	} else {
		_, _ = inv.store.Load(ctx) // one that cannot be read is left alone, like the objects
	}
	if err := inv.store.Delete(ctx); err != nil {
		return Result{Problems: api.ProblemsOf(err)}, false
	}
	return p.result, true
}

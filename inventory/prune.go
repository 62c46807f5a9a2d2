package inventory

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"moor.dev/moor/api"
	"moor.dev/moor/inventory/internal/kinds"
	"moor.dev/moor/inventory/internal/kube"
	"moor.dev/moor/inventory/internal/plan"
	"moor.dev/moor/manifest"
)

// removal is a verdict, with the object that it was passed on.
type removal struct {
	plan.Verdict
	ref  kube.Ref
	seen *plan.Sighting
}

func (p *pass) prune(ctx context.Context) { p.remove(ctx, p.leaving()) }

// leaving returns what Git no longer declares. A rollback leaves Jobs and Pods alone, since
// pruning one's history would start it again when the fix arrives.
func (p *pass) leaving() []*entry {
	return slices.DeleteFunc(plan.Leaving(p.targets, p.record), func(e *entry) bool { return p.Rollback && e.Finished() && e.Run != nil })
}

// remove judges entries that are leaving and carries the verdicts out. It reports whether all went well.
func (p *pass) remove(ctx context.Context, leaving []*entry) bool {
	removals := p.judge(ctx, leaving)
	var acts []removal
	var deferred []manifest.ID
	for _, r := range removals {
		r.Enter(p.record)
		switch r.Fate {
		case plan.Delete, plan.Disown:
			acts = append(acts, r)
		case plan.Hold:
			r.Entry.UID = r.seen.UID
		case plan.Defer:
			deferred = append(deferred, r.Entry.ID)
		case plan.HandOver:
			p.report(r.Entry.ID, Release)
		case plan.Forget, plan.Linger, plan.Keep:
		}
	}
	if len(leaving) > 0 {
		p.resumeAfterRollouts(deferred)
	}
	if len(acts) == 0 {
		return true
	}
	if p.total += len(acts); !p.recordFirst(ctx) {
		return false
	}
	before := len(p.result.Problems)
	for _, batch := range batches(acts, func(a, b removal) int { return plan.CompareRemoval(a.Entry, b.Entry) }) {
		// A container was judged on the strength of the deletions before it.
		if kinds.Of(batch[0].Entry.ID).Tier == kinds.Containers && len(p.result.Problems) > before {
			break
		}
		gone, errs := make([]bool, len(batch)), make([]error, len(batch))
		each(batch, func(i int, r removal) { gone[i], errs[i] = p.carryOut(ctx, r) })
		for i, r := range batch {
			if errs[i] != nil {
				p.result.Problems = append(p.result.Problems, problemAt(r.Entry, "it left Git, and could not be removed: "+errs[i].Error()))
			} else if r.Entry.Hold = nil; gone[i] {
				delete(p.record.Entries, r.Entry.ID)
			}
		}
	}
	return len(p.result.Problems) == before
}

// judge looks afresh at each object and passes the verdicts. One that cannot be seen keeps its entry.
func (p *pass) judge(ctx context.Context, leaving []*entry) []removal {
	lookUp := map[schema.GroupVersionKind]func() (kube.Kind, error){}
	for _, e := range leaving {
		lookUp[e.GroupVersionKind()] = sync.OnceValues(func() (kube.Kind, error) { return p.currentKind(ctx, e.GroupVersionKind()) })
	}
	removals, errs := make([]removal, len(leaving)), make([]error, len(leaving))
	each(leaving, func(i int, e *entry) {
		kind, err := lookUp[e.GroupVersionKind()]()
		removals[i].ref = refOf(kind, e.ID)
		if err == nil {
			removals[i].seen, err = p.sight(ctx, e, removals[i].ref)
		}
		if !errors.Is(err, kube.ErrNotServed) { // its objects went with the kind
			errs[i] = err
		}
	})
	evidence := plan.Evidence{Owner: p.owner, Home: p.cluster.home, Policy: p.spec.Prune, Final: p.final, Now: time.Now(),
		Seen: map[manifest.ID]*plan.Sighting{}, Claimant: func(manifest.ID) string { return "" }, RollingOut: p.isRollingOut}
	var visible []*entry
	var judged []removal
	for i, e := range leaving {
		if errs[i] != nil {
			p.result.Problems = append(p.result.Problems, problemAt(e, "it left Git, and could not be read: "+errs[i].Error()))
			continue
		}
		visible, judged = append(visible, e), append(judged, removals[i])
		if removals[i].seen != nil {
			evidence.Seen[e.ID] = removals[i].seen
		}
	}
	if len(evidence.Seen) > 0 && p.Siblings != nil {
		evidence.Claimant, evidence.Undecided = p.Siblings.Claims(ctx)
	}
	if ctx.Err() != nil {
		return nil
	}
	for i, verdict := range plan.Judge(visible, p.targets, p.record, evidence) {
		judged[i].Verdict = verdict
	}
	return judged
}

func (p *pass) currentKind(ctx context.Context, gvk schema.GroupVersionKind) (kube.Kind, error) {
	if gvk.Group == "" { // the core group has one version, for ever
		return p.client.Kind(ctx, gvk)
	}
	return p.client.CurrentKind(ctx, gvk)
}

// carryOut deletes or disowns an object for as long as it is still ours, and reports whether its entry can go.
func (p *pass) carryOut(ctx context.Context, r removal) (gone bool, err error) {
	version, action := r.seen.Version, Delete
	for attempt := 0; ; attempt++ {
		if r.Fate == plan.Delete {
			err = p.client.Delete(ctx, r.ref, r.seen.UID, version, metav1.DeletePropagationBackground, false)
		} else {
			action = Release
			_, err = p.client.Mark(ctx, r.ref, version, map[string]*string{api.ManagedLabel: nil}, map[string]*string{api.OwnerAnnotation: nil}, false)
		}
		if err == nil || apierrors.IsNotFound(err) {
			break
		} else if !apierrors.IsConflict(err) || attempt == conflictRetries {
			return false, err
		}
		now, err := p.client.GetMetadata(ctx, r.ref)
		if err != nil {
			return false, err
		} else if now == nil || now.UID != r.seen.UID || now.Annotations[api.OwnerAnnotation] != p.owner {
			return true, nil
		}
		version = now.ResourceVersion
	}
	p.report(r.Entry.ID, action)
	if action == Release || !r.seen.HasFinalizers && !kinds.Of(r.Entry.ID).Lingers {
		return !r.Entry.MayYetLand(time.Now()) || action == Release, nil
	}
	return false, nil
}

// resumeAfterRollouts asks for another pass when a deferred deletion can go ahead, or when a write
// that was cut off lands after its object has left Git.
func (p *pass) resumeAfterRollouts(deferred []manifest.ID) {
	inv := p.Inventory
	var absent []manifest.ID
	for id, e := range p.record.Entries {
		if state, exists := p.view.state(id); e.Leaving && e.Pending != 0 && (!exists || state.Owner != p.owner) {
			absent = append(absent, id)
		}
	}
	inv.resume = func() bool {
		needed := map[manifest.ID]bool{}
		for _, e := range inv.record.Entries {
			for _, id := range e.Used {
				needed[id] = needed[id] || inv.isRollingOut(e.ID)
			}
		}
		return slices.ContainsFunc(deferred, func(id manifest.ID) bool { return !needed[id] }) ||
			slices.ContainsFunc(absent, func(id manifest.ID) bool {
				state, exists := inv.view.state(id)
				return exists && state.Owner == inv.owner
			})
	}
}

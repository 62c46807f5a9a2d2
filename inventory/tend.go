package inventory

import (
	"context"
	"time"

	"moor.dev/moor/api"
	"moor.dev/moor/inventory/internal/plan"
	"moor.dev/moor/manifest"
)

const blindInterval = 30 * time.Second

// Report is how a Sync's objects stand.
type Report struct {
	Objects int
	// Unhealthy lists what is not healthy, failures first. Failed is set when waiting will not help, or has not.
	Unhealthy api.Problems
	Failed    bool
	// Partial is set while some objects are of a commit whose pass has not gone through.
	Partial    bool
	Runs       []api.Run
	Held       []api.Held
	HeldDigest string
	Warnings   api.Problems
	Repaired   []manifest.ID
	// Resume is set when a pass can now go further than the last one did.
	Resume bool
	// Again is when to call Tend again even if nothing has changed, and zero for never.
	Again time.Time
}

func (r *Report) again(at time.Time) {
	if r.Again.IsZero() || at.Before(r.Again) {
		r.Again = at
	}
}

// Tend does what falls due between passes: it repairs drift, records how runs ended, clears old
// ones, and reports health. At rest it makes no request. Unless repair is set, it writes no object.
func (inv *Inventory) Tend(ctx context.Context, s *api.Sync, repair bool) (Report, error) {
	inv.mutex.Lock()
	defer inv.mutex.Unlock()
	var report Report
	if err := inv.load(ctx, s); err != nil {
		return report, err
	}
	if time.Since(inv.checkup.polled) >= blindInterval {
		if inv.checkup.polled = time.Now(); inv.view.isBlind() {
			if err := inv.follow(ctx); err != nil {
				return report, err
			}
		}
	}
	inv.view.settle(ctx, inv.record)
	changed := inv.recordOutcomes(ctx)
	changed = inv.forgetDeparted() || changed
	if inv.foreignLock != "" {
		report.again(time.Now().Add(time.Second))
	} else if s.Spec.Mode != api.Observe {
		if repair {
			changed = inv.repair(ctx, &report) || changed
			inv.view.settle(ctx, inv.record)
		}
		// Outcomes are recorded before any run is deleted.
		if err := inv.saveIf(ctx, changed); err != nil {
			return report, err
		}
		if err := inv.saveIf(ctx, repair && inv.trimRuns(ctx, &report)); err != nil {
			return report, err
		}
	}
	inv.describe(ctx, &report)
	return report, nil
}

func (inv *Inventory) saveIf(ctx context.Context, changed bool) error {
	if !changed {
		return nil
	}
	return inv.save(context.WithoutCancel(ctx), inv.record, false)
}

// forgetDeparted drops the entries of objects that left Git and are now gone.
func (inv *Inventory) forgetDeparted() (changed bool) {
	for id, e := range inv.record.Entries {
		if !e.Leaving || e.MayYetLand(time.Now()) {
			continue
		}
		if seen, known := inv.view.look(id); known && (!seen.exists || seen.Owner != inv.owner) {
			delete(inv.record.Entries, id)
			changed = true
		}
	}
	return changed
}

func (inv *Inventory) describe(ctx context.Context, report *Report) {
	var held []*entry
	held, report.HeldDigest = plan.Held(inv.record)
	for _, e := range held {
		report.Held = append(report.Held, api.Held{Object: e.String(), Reason: e.Hold.Reason})
	}
	report.Runs, report.Partial = inv.listRuns(), inv.progress.wrote
	if inv.lost != nil {
		report.Warnings = append(report.Warnings, api.Problem{Message: "the inventory's Secret was missing, so a new inventory was begun. " +
			"What had left Git by then is not pruned: look for it by the annotation " + api.OwnerAnnotation})
	}
	inv.survey(ctx, report)
	inv.warnOfStruggles(report)
	inv.warnOfBlindness(report)
	report.Warnings = report.Warnings.Sorted()
	if inv.view.lags() {
		report.again(time.Now().Add(time.Second))
	}
	if report.Resume = inv.resume != nil && inv.resume(); report.Resume {
		inv.resume = nil
	}
}

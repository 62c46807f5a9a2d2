package inventory

import (
	"context"
	"fmt"
	"slices"
	"time"

	"moor.dev/moor/api"
	"moor.dev/moor/inventory/internal/plan"
	"moor.dev/moor/manifest"
)

// An object is repaired at once a few times, and then ever more slowly, until it is left alone for a while.
const (
	freeRepairs  = 4
	firstDelay   = 500 * time.Millisecond
	longestDelay = 5 * time.Minute
	calm         = time.Minute
)

// struggle is the recent history of one object's repairs.
type struggle struct {
	repairs int
	next    time.Time
	rival   string
	err     error
}

func (s *struggle) note(rival string, err error) {
	s.repairs++
	s.rival, s.err, s.next = rival, err, time.Now()
	if err != nil {
		s.next = s.next.Add(min(firstDelay<<min(s.repairs-1, 16), calm/2))
	} else if s.repairs >= freeRepairs {
		s.next = s.next.Add(min(firstDelay<<min(s.repairs-freeRepairs, 16), longestDelay))
	}
}

// repair puts drifted objects back as they were last applied. It starts no run and prunes nothing.
// It reports whether it changed the record.
func (inv *Inventory) repair(ctx context.Context, report *Report) (changed bool) {
	steps := inv.drifted(report)
	if len(steps) == 0 {
		return false
	}
	w := inv.newWriter(inv.record, nil)
	slices.SortFunc(steps, compareTiers)
	for _, tier := range batches(steps, compareTiers) {
		results := make([]trial, len(tier))
		rivals := make([]string, len(tier))
		each(tier, func(i int, s plan.Step) {
			state, _ := inv.view.state(s.ID)
			rivals[i] = state.Writer
			results[i].outcome, results[i].err = w.write(ctx, s, false)
		})
		if ctx.Err() != nil {
			return changed
		}
		for i, s := range tier {
			changed = inv.noteRepair(w, s, results[i], rivals[i], report) || changed
		}
	}
	return changed
}

func (inv *Inventory) drifted(report *Report) (steps []plan.Step) {
	facts := plan.Facts{Owner: inv.owner, Live: inv.view.state}
	for id, t := range inv.applied {
		e := inv.record.Entries[id]
		if e == nil || t.Immutable || e.Digest != t.Digest || e.Pending != 0 || e.Leaving || e.Hold.Waits() {
			continue
		}
		seen, known := inv.view.look(id)
		if !known || seen.Terminating || !plan.Drifted(t, e, facts) {
			if s := inv.struggles[id]; s != nil {
				s.err = nil
			}
			continue
		}
		if s := inv.struggles[id]; s != nil && time.Now().Before(s.next) {
			report.again(s.next)
			continue
		}
		steps = append(steps, plan.Step{Target: t, Real: id, Exists: seen.exists, Suspect: true})
	}
	return steps
}

func (inv *Inventory) noteRepair(w *writer, s plan.Step, result trial, rival string, report *Report) (changed bool) {
	if result.err == nil && result.wait == "" {
		e := inv.record.Entries[s.ID]
		before := *e
		w.enter(s, result.outcome, "")
		changed = e.UID != before.UID || e.Fingerprint != before.Fingerprint || e.Core != before.Core || e.Hold != before.Hold
		if result.action == Unchanged || result.action == Hold {
			return changed
		}
		report.Repaired = append(report.Repaired, s.ID)
	}
	if inv.struggles[s.ID] == nil {
		inv.struggles[s.ID] = &struggle{}
	}
	if result.wait != "" {
		result.err = refusal(result.wait)
	}
	if result.err != nil {
		result.err = refusal(explain(s.Target, result.err))
	}
	inv.struggles[s.ID].note(rival, result.err)
	if result.err != nil {
		report.again(inv.struggles[s.ID].next)
	}
	return changed
}

// warnOfStruggles names the repairs that fail or do not last, and forgets those that are over.
func (inv *Inventory) warnOfStruggles(report *Report) {
	for id, s := range inv.struggles {
		e := inv.record.Entries[id]
		if e == nil || time.Since(s.next) > calm {
			delete(inv.struggles, id)
			continue
		}
		if message := s.warning(); message != "" {
			report.Warnings = append(report.Warnings, problemAt(e, message))
			report.again(s.next.Add(calm + time.Second))
		}
	}
}

func (s *struggle) warning() string {
	switch {
	case s.err != nil:
		return "it has drifted, and could not be repaired: " + s.err.Error()
	case s.repairs < freeRepairs:
		return ""
	case s.rival == "":
		return "something keeps deleting it or its fields, so repair backs off"
	}
	return fmt.Sprintf("%q keeps overwriting it, so repair backs off. Stop that manager, or list the field in moor.dev/preserve", s.rival)
}

// warnOfBlindness names the kinds that are read on a timer because they cannot be watched.
func (inv *Inventory) warnOfBlindness(report *Report) {
	for at, s := range inv.view.scopes {
		if err := s.blind(); err != nil {
			report.Warnings = append(report.Warnings, api.Problem{Object: manifest.ID{Kind: at.kind.Kind, Namespace: at.namespace, Name: "*"}.String(),
				Message: fmt.Sprintf("it cannot be watched, and is read every %s instead: %v", blindInterval, err)})
			report.again(inv.checkup.polled.Add(blindInterval))
		}
	}
}

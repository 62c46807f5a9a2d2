package inventory

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"moor.dev/moor/api"
	"moor.dev/moor/inventory/internal/kinds"
	"moor.dev/moor/inventory/internal/kube"
	"moor.dev/moor/inventory/internal/plan"
	"moor.dev/moor/manifest"
)

// trial is a step's dry run.
type trial struct {
	plan.Step
	outcome
	err error
}

// preflight dry-runs the pass, and reports whether it may go on.
func (p *pass) preflight(ctx context.Context) bool {
	steps := p.screen(p.plan.Steps())
	leaving := slices.ContainsFunc(plan.Leaving(p.targets, p.record), func(e *entry) bool { return !e.Leaving })
	if len(steps) > 1 || len(steps) == 1 && (leaving || p.refused) {
		first := len(p.record.Entries) == 0
		trials := p.try(ctx, steps, func(s plan.Step) bool { return !p.progress.cleared[s.ID] && (s.Exists || !first) })
		trials, ok := p.mendWebhooks(ctx, trials)
		if !ok {
			return false
		}
		for _, t := range trials {
			if t.err != nil {
				p.refuse(t.Target, t.err)
			}
			p.progress.cleared[t.ID] = t.err == nil
		}
	}
	if p.refused && p.spec.OnError != api.Continue {
		for i := range p.result.Problems {
			p.result.Problems[i].Message = strings.TrimSuffix(p.result.Problems[i].Message, ".") + ". Nothing was applied."
		}
		return false
	}
	return true
}

// screen refuses the steps of kinds that the cluster does not serve, and returns the rest.
func (p *pass) screen(steps []plan.Step) []plan.Step {
	return slices.DeleteFunc(steps, func(s plan.Step) bool {
		switch {
		case s.Unserved == nil:
			return false
		case s.Suspect && isUnavailable(s.Unserved):
			p.result.Warnings = append(p.result.Warnings, s.Problem("it was not checked: "+s.Unserved.Error()))
		case errors.Is(s.Unserved, kube.ErrNotServed) && kinds.IsCustom(s.ID.Group) && !p.inFirstStage(s):
			// An operator of an earlier wave may add the kind.
		default:
			p.refuse(s.Target, s.Unserved)
		}
		return true
	})
}

func (p *pass) inFirstStage(s plan.Step) bool { return s.Wave == p.plan.Stages[0].Wave && s.Depth == 0 }

// try dry-runs the steps that pick chooses, as far as the cluster can judge them before the others are made.
func (p *pass) try(ctx context.Context, steps []plan.Step, pick func(plan.Step) bool) []trial {
	var containers, contents []trial
	coming := map[manifest.ID]bool{} // what the pass will write
	unborn := map[manifest.ID]bool{} // what it will create
	for _, s := range steps {
		coming[s.ID], unborn[s.ID] = true, !s.Exists
		if pick(s) && kinds.Of(s.ID).Tier == kinds.Containers {
			containers = append(containers, trial{Step: s})
		} else if pick(s) {
			contents = append(contents, trial{Step: s})
		}
	}
	run := func(trials []trial) {
		each(trials, func(i int, t trial) {
			if !slices.ContainsFunc(t.Containers, func(c *plan.Target) bool {
				return unborn[c.ID] || coming[c.ID] && kinds.GroupKind(c.ID) == kinds.CRD
			}) {
				trials[i].outcome, trials[i].err = p.writer.write(ctx, t.Step, true)
			} else if !t.Exists {
				trials[i].outcome, trials[i].err = p.writer.unseen(t.Step)
			} else {
				// The CRD's new schema may allow what the old one refuses; ownership can still be judged.
				trials[i].outcome, trials[i].err = p.writer.write(ctx, t.Step, true)
				if isRefusal(trials[i].err) {
					trials[i].outcome, trials[i].err = p.writer.unseen(t.Step)
				}
			}
		})
	}
	run(containers)
	for _, t := range containers {
		unborn[t.ID] = t.action == Create || t.wait != ""
		coming[t.ID] = t.action != Unchanged
	}
	run(contents)
	for i, t := range contents {
		if lacks(t.err, unborn) {
			contents[i].outcome, contents[i].err = p.writer.unseen(t.Step)
		}
	}
	return append(containers, contents...)
}

// lacks reports whether admission refused an object for want of one that the pass creates first,
// such as a Pod's ServiceAccount or a binding's Role.
func lacks(err error, unborn map[manifest.ID]bool) bool {
	if !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		return false
	}
	message := err.Error()
	for id, isNew := range unborn {
		if isNew && (strings.Contains(message, strconv.Quote(id.Name)+" not found") ||
			strings.Contains(message, "no "+id.Kind+" with name "+id.Name+" was found")) {
			return true
		}
	}
	return false
}

// refuse notes an object's failure. An API that is down has refused nothing, and stops nothing else.
func (p *pass) refuse(t *plan.Target, err error) {
	p.results.Lock()
	defer p.results.Unlock()
	p.failed[t.ID], p.refused = true, p.refused || !isUnavailable(err)
	p.result.Problems = append(p.result.Problems, t.Problem(explain(t, err)))
}

package sync

import (
	"context"
	"fmt"
	"time"

	"moor.dev/moor/api"
)

// honourPin moves the job to the pinned commit, unless the ref has moved on to something that
// renders otherwise than the rejected commit did. Then the pin is to be lifted.
func (s *session) honourPin(ctx context.Context, j *job) (lift bool, err error) {
	pin := j.sync.Spec.Pin
	if pin.Commit == "" || j.input.Dir != "" || j.input.Ref != "" {
		return false, nil
	}
	if pin.Rejected != "" {
		fixed, err := s.isFixed(ctx, j)
		if fixed {
			return true, nil
		} else if err != nil {
			j.warnings = append(j.warnings, api.Problem{Message: "the pin stays until the newest commit can be compared with the rejected one, or until `moor resume`: " + err.Error()})
		}
	}
	if _, err := j.fetchRef(ctx, pin.Commit, time.Time{}); err != nil {
		return false, fmt.Errorf("fetching the pinned commit: %w", err)
	}
	j.pinned, j.charts = true, chartsOf(j.sync.Status.History, pin.Commit, true)
	return false, nil
}

func (s *session) isFixed(ctx context.Context, j *job) (bool, error) {
	rejected := j.sync.Spec.Pin.Rejected
	// The two are rendered as one commit, or ${git.commit} alone would tell them apart.
	trial := s.engine.newJob(j.sync, j.input, j.reader)
	trial.repository, trial.secrecy, trial.commit = j.repository, earlier, rejected
	defer trial.close()
	if _, err := trial.fetchRef(ctx, j.snapshot.Commit().Hash, time.Time{}); err != nil {
		return false, err
	}
	newest, err := s.renderKeepingGenerated(ctx, trial, j.sync.Spec.Mode != api.Observe)
	if err != nil {
		return false, err
	}
	if subject := fmt.Sprint(rejected, j.sync.Generation); s.rejected.subject != subject {
		if _, err := trial.fetchRef(ctx, rejected, time.Time{}); err != nil {
			return false, err
		}
		trial.charts = chartsOf(j.sync.Status.History, rejected, false)
		old, err := s.renderKeepingGenerated(ctx, trial, false)
		if ctx.Err() != nil {
			return false, context.Cause(ctx)
		} else if err != nil { // the rejected commit does not render, and the newest does
			return j.snapshot.Commit().Hash != rejected, nil
		}
		s.rejected.subject, s.rejected.digest = subject, old.Manifest.Digest()
	}
	return newest.Manifest.Digest() != s.rejected.digest, nil
}

// chartsOf returns the digests of the charts of a commit's newest pass, or newest healthy one.
func chartsOf(history []api.Pass, commit string, healthy bool) map[string]string {
	for _, pass := range history {
		if pass.Commit == commit && (!healthy || pass.Outcome == api.OutcomeHealthy) {
			return pass.Charts
		}
	}
	return nil
}

package sync

import (
	"context"
	"time"

	"go.uber.org/zap"

	"moor.dev/moor/api"
	"moor.dev/moor/manifest"
)

// restore renders the last pass that went through once more, so that after a restart drift is
// repaired even though the newest commit or spec is broken. It leaves a warning if it cannot.
func (s *session) restore(ctx context.Context, sync *api.Sync) {
	if s.restored || sync.Spec.Mode == api.Observe {
		return
	}
	err := s.inventory.Restore(ctx, sync, func(commit string, spec api.Spec) (manifest.Manifest, error) {
		then := *sync
		then.Spec = spec
		j := s.engine.newJob(&then, Input{Ref: commit}, s.reader)
		defer j.close()
		j.secrecy, j.charts = earlier, chartsOf(sync.Status.History, commit, false)
		if _, err := j.fetch(ctx, time.Time{}, nil); err != nil {
			return manifest.Manifest{}, err
		}
		result, err := s.renderKeepingGenerated(ctx, j, false)
		return result.Manifest, err
	})
	if ctx.Err() != nil {
		return
	}
	s.turn.Lock()
	defer s.turn.Unlock()
	s.restored, s.unrestored = err == nil, nil
	if err != nil {
		const warning = "drift is not repaired until the applied commit can be rendered again, or a new one is applied"
		s.Log.Warn(warning, zap.String("sync", s.key), zap.Error(err))
		s.unrestored = api.Problems{{Message: warning + ": " + err.Error()}}
	}
}

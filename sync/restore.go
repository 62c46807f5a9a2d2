package sync

import (
	"context"
	"time"

	"moor.dev/moor/api"
	"moor.dev/moor/manifest"
)

// restore renders the last pass that went through once more, so that after a restart drift is
// repaired even though the newest commit or spec is broken.
func (s *session) restore(ctx context.Context, sync *api.Sync) error {
	if s.restored || sync.Spec.Mode == api.Observe {
		return nil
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
	s.restored = err == nil
	return err
}

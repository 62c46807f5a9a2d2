package inventory

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"moor.dev/moor/api"
	"moor.dev/moor/manifest"
)

// restoreLimit bounds the commits that are rendered again after a restart.
const restoreLimit = 4

// revision is what objects were once applied from.
type revision struct {
	commit string
	spec   api.Spec
}

// Restore makes drift repair possible again after a restart, when the newest commit cannot be
// applied. While any object has nothing to be repaired from, it calls render: for the last pass that
// went through, and then for the commits that were applied only in part.
func (inv *Inventory) Restore(ctx context.Context, s *api.Sync, render func(commit string, spec api.Spec) (manifest.Manifest, error)) error {
	var failures error
	var tried []string
	for range restoreLimit {
		next, err := inv.nextToRestore(ctx, s, tried)
		if next == nil {
			return errors.Join(failures, err)
		}
		tried = append(tried, next.commit)
		objects, err := render(next.commit, next.spec)
		if err == nil {
			err = inv.restoreFrom(ctx, s, objects, next.spec.Namespace)
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

func (inv *Inventory) nextToRestore(ctx context.Context, s *api.Sync, tried []string) (*revision, error) {
	inv.mutex.Lock()
	defer inv.mutex.Unlock()
	if err := inv.load(ctx, s); err != nil {
		return nil, err
	}
	for _, e := range inv.record.Sorted() {
		switch {
		case e.Leaving || e.Digest == "" || inv.applied[e.Declared()] != nil:
		case len(tried) == 0 && !inv.record.Installing():
			last := &revision{commit: inv.record.Commit}
			if err := json.Unmarshal(inv.record.Spec, &last.spec); err != nil {
				return nil, err
			}
			return last, nil
		case e.Commit != "" && !slices.Contains(tried, e.Commit):
			return &revision{e.Commit, s.Spec}, nil
		}
	}
	return nil, nil
}

func (inv *Inventory) restoreFrom(ctx context.Context, s *api.Sync, objects manifest.Manifest, namespace string) error {
	inv.mutex.Lock()
	defer inv.mutex.Unlock()
	if err := inv.load(ctx, s); err != nil {
		return err
	}
	targets, err := inv.resolve(ctx, objects, namespace)
	if err == nil {
		inv.remember(targets)
	}
	return err
}

package sync

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"time"

	"moor.dev/moor/api"
	"moor.dev/moor/inventory"
	"moor.dev/moor/manifest"
	"moor.dev/moor/render"
	"moor.dev/moor/sync/internal/redact"
)

// Difference is what would happen to one object.
type Difference struct {
	Object manifest.ID
	Origin manifest.Origin
	Action inventory.Action
	// Note is why a deletion is held, an object is recreated, and the like.
	Note   string
	Fields []FieldChange
}

// FieldChange has one field's old and new value as text, "" where it is absent. Text may have many lines.
type FieldChange struct {
	Path, Old, New string
}

// Diff gives what a pass would change. It may return differences and an error together.
func (r *Runner) Diff(ctx context.Context, sync *api.Sync, in Input) ([]Difference, error) {
	s, err := r.engine.open(ctx, sync, func() {}, nil)
	if err != nil {
		return nil, err
	}
	defer s.close()
	changes, err := s.preview(ctx, sync, in)
	censor := s.censor(s.key)
	return censor.differences(changes), censor.error(err)
}

func (s *session) preview(ctx context.Context, sync *api.Sync, in Input) ([]inventory.Change, error) {
	j := s.newJob(sync, in)
	defer j.close()
	if _, err := j.fetch(ctx, time.Now(), nil); err != nil {
		return nil, err
	}
	if _, err := s.honourPin(ctx, j); err != nil {
		return nil, err
	}
	rendered, err := s.renderKeepingGenerated(ctx, j, false)
	if err != nil {
		return nil, err
	}
	changes, result := s.inventory.Preview(ctx, inventory.Request{Sync: sync, Objects: rendered.Manifest, Rollback: j.pinned,
		Siblings: &siblings{job: j, objects: rendered.Manifest}})
	if len(result.Problems) > 0 {
		return changes, result.Problems
	}
	return changes, nil
}

// Compare gives how the render of in.Dir differs from that of its revision base, with no cluster and no keys.
func (r *Runner) Compare(ctx context.Context, sync *api.Sync, in Input, base string) ([]Difference, error) {
	censor := r.engine.censor(keyOf(sync))
	now := r.engine.newJob(sync, in, nil)
	defer now.close()
	now.keepEncrypted = true
	after, _, err := now.renderOffline(ctx, nil)
	if err != nil {
		return nil, censor.error(err)
	}
	in.Ref = base
	then := r.engine.newJob(sync, in, nil)
	defer then.close()
	// With the same commit and random values on both sides, only what the change itself does is left.
	then.keepEncrypted, then.secrecy, then.commit = true, earlier, now.snapshot.Commit().Hash
	before, _, err := then.renderOffline(ctx, after.Generated)
	if err != nil && !then.lacksPath() {
		return nil, censor.error(append(api.Problems{{Message: "the base " + base + " does not render"}}, api.ProblemsOf(err)...))
	}
	return censor.differences(compare(before.Manifest, after.Manifest)), nil
}

func (j *job) lacksPath() bool {
	if j.snapshot == nil {
		return false
	}
	_, err := j.snapshot.Stat(path.Clean(j.sync.Spec.Source.Path))
	return errors.Is(err, fs.ErrNotExist)
}

// renderOffline fetches, renders and checks the objects' annotations.
func (j *job) renderOffline(ctx context.Context, generated map[string]string) (render.Result, api.Problems, error) {
	if _, err := j.fetch(ctx, time.Now(), nil); err != nil {
		return render.Result{}, nil, err
	}
	result, err := j.render(ctx, generated)
	if err != nil {
		return result, result.Warnings, err
	}
	warnings, err := inventory.Check(result.Manifest)
	return result, slices.Concat(result.Warnings, warnings), err
}

func compare(before, after manifest.Manifest) (changes []inventory.Change) {
	old := map[manifest.ID]manifest.Object{}
	for o := range before.All() {
		old[o.ID()] = o
	}
	for o := range after.All() {
		change := inventory.Change{Object: o.ID(), Origin: o.Origin(), Action: inventory.Create}
		if was, existed := old[o.ID()]; existed {
			if delete(old, o.ID()); was.Digest() == o.Digest() {
				continue
			}
			change.Action, change.Before, change.Origin.Sensitive = inventory.Update, was.Fields(), o.Origin().Sensitive || was.Origin().Sensitive
		}
		change.After = o.Fields()
		changes = append(changes, change)
	}
	for id, o := range old {
		changes = append(changes, inventory.Change{Object: id, Origin: o.Origin(), Action: inventory.Delete})
	}
	slices.SortFunc(changes, func(a, b inventory.Change) int { return a.Object.Compare(b.Object) })
	return changes
}

func (c censor) differences(changes []inventory.Change) (differences []Difference) {
	for _, change := range changes {
		difference := Difference{Object: change.Object, Origin: change.Origin, Action: change.Action, Note: c.name(change.Note)}
		difference.Object.Name = c.name(change.Object.Name)
		for _, field := range redact.Fields(change.Before, change.After, change.Origin.Sensitive) {
			difference.Fields = append(difference.Fields, FieldChange{c.name(field.Path), c.text(field.Old), c.text(field.New)})
		}
		if len(difference.Fields) > 0 || change.Action != inventory.Update || change.Note != "" {
			differences = append(differences, difference)
		}
	}
	return differences
}

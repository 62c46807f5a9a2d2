// Package sibling finds what a Sync's siblings declare: the other Syncs of its URL and ref, in its
// namespace or in its tree of translated Syncs.
// An object that moves between them is then handed over, whichever sees the commit first.
package sibling

import (
	"cmp"
	"context"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"moor.dev/moor/api"
	"moor.dev/moor/inventory"
	"moor.dev/moor/manifest"
	"moor.dev/moor/sync/internal/gate"
	"moor.dev/moor/sync/internal/load"
)

// Question is what one pass needs to know.
type Question struct {
	Sync  *api.Sync
	Input load.Input
	// Commit is "" for a Sync that is being deleted, which asks about the newest.
	Commit string
	// Objects is the Sync's own render, which may create or change siblings, and Digest identifies it.
	Objects manifest.Manifest
	Digest  string
	// Rollback is set when the objects are not what Git says now, so no sibling gives way to them.
	Rollback bool
}

// Finder answers the questions of one Sync's passes. It renders in the background, so that the applier
// never waits for a sibling's render or its remote.
type Finder struct {
	shared *Shared
	// ready is called, and must not block, when an answer arrives that a pass gave up waiting for.
	ready func()

	mutex sync.Mutex
	// survey is the one that runs, or whose answer no pass has used yet.
	survey *survey
	// lastErr is the error of the survey before, if that was of the same question.
	lastErr error
	subject [sha256.Size]byte
}

// NewFinder returns a Finder that calls ready when a late answer has arrived.
func NewFinder(shared *Shared, ready func()) *Finder { return &Finder{shared: shared, ready: ready} }

// Close ends a survey that runs.
func (f *Finder) Close() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.drop()
}

func (f *Finder) drop() {
	if f.survey != nil {
		f.survey.cancel()
		f.survey = nil
	}
}

// Ask returns the siblings of one pass. It does no work until the applier needs them.
func (f *Finder) Ask(question Question) *Siblings { return &Siblings{finder: f, question: question} }

// start returns the survey of a question, and starts it unless it is under way.
func (f *Finder) start(ctx context.Context, question Question) (*survey, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	next := newSurvey(ctx, f.shared, question)
	if next.subject != f.subject {
		f.drop()
		f.subject, f.lastErr = next.subject, nil
	}
	if f.survey == nil {
		f.survey = next
		next.start(context.WithoutCancel(ctx))
	}
	return f.survey, f.lastErr
}

// Siblings implements inventory.Siblings for one pass.
type Siblings struct {
	finder   *Finder
	question Question

	mutex   sync.Mutex
	survey  *survey
	lastErr error
	// pending is set when the applier asked before the survey had ended, and contested when a sibling kept an object.
	pending, contested bool
}

// answer returns the survey if it has ended. Once it has said "pending", it says so until Await succeeds.
func (s *Siblings) answer(ctx context.Context) (*survey, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.survey == nil {
		s.survey, s.lastErr = s.finder.start(ctx, s.question)
	}
	s.pending = s.pending || !s.survey.hasEnded()
	switch {
	case !s.pending:
		return s.survey, s.survey.err
	case s.lastErr != nil: // so that the status does not flap while a slow failure is tried again
		return nil, s.lastErr
	}
	return nil, inventory.ErrSiblingsPending
}

// Claims implements inventory.Siblings.
func (s *Siblings) Claims(ctx context.Context) (func(manifest.ID) string, error) {
	survey, err := s.answer(ctx)
	if survey == nil {
		return func(manifest.ID) string { return "" }, err
	}
	names := slices.Sorted(maps.Keys(survey.declared))
	return func(id manifest.ID) string {
		if i := slices.IndexFunc(names, func(name string) bool { return survey.declared[name].has(id) }); i >= 0 {
			return names[i]
		}
		return ""
	}, err
}

// Yields implements inventory.Siblings.
func (s *Siblings) Yields(ctx context.Context, owner string, id manifest.ID) bool {
	name, isBeside := strings.CutPrefix(owner, s.question.Sync.Namespace+"/")
	if (isBeside || s.question.Sync.Spec.Translate != nil) && !s.question.Rollback && s.question.Input.Dir == "" {
		survey, _ := s.answer(ctx)
		if survey != nil && followsItsRef(survey.live[name], s.question.Commit) && survey.declared[name] != nil &&
			!survey.declared[name].has(id) {
			return true
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.contested = true
	return false
}

// followsItsRef reports whether a Sync is about to deploy the newest commit. Any other still needs
// the objects of the commit that it runs.
func followsItsRef(sync *api.Sync, commit string) bool {
	return sync != nil && cmp.Or(sync.Spec.TranslatedChild().Commit, commit) == commit &&
		!sync.Spec.Suspend && !sync.Spec.Pin.IsSet() && !gate.Any(sync.Spec, time.Now())
}

// Await waits for an answer that the applier asked for too early, and reports whether there now is
// one, so that applying again will go further.
func (s *Siblings) Await(ctx context.Context) bool {
	if !s.pending {
		return false
	}
	select {
	case <-s.survey.done:
		s.pending, s.contested = false, false
		return true
	case <-ctx.Done():
		return false
	}
}

// Finish ends the pass's use of its siblings. It reports whether a change to another Sync, or a
// retry, may let the next pass go further.
func (s *Siblings) Finish() (blocked bool) {
	finder := s.finder
	finder.mutex.Lock()
	defer finder.mutex.Unlock()
	switch {
	case s.survey == nil:
		finder.drop()
	case s.pending:
		s.survey.notify(func(err error) {
			if err == nil || s.lastErr == nil {
				finder.ready()
			}
		})
		return s.lastErr != nil
	default:
		finder.drop()
		finder.lastErr = s.survey.err
		return s.contested || s.survey.err != nil
	}
	return s.contested
}

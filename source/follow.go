package source

import (
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
)

// After each failure in a row the wait doubles, this many times and up to this long.
const (
	maxDoublings = 3
	maxBackoff   = time.Minute
)

type follower struct {
	ref      string
	interval time.Duration
	joined   time.Time
	changed  func()
}

// Follow polls a repository until stop is called: one poll for each URL and
// credential, at the shortest interval among its followers. It calls changed,
// which must not block, when what ref resolves to, or the error, differs from
// the listing before, whoever made it. The first poll is one interval away, so
// the caller Fetches after Follow.
func (f *Fetcher) Follow(repo Repository, ref string, interval time.Duration, changed func()) (stop func()) {
	r, release, err := f.acquire(repo)
	if err != nil {
		return func() {} // closed: Fetch says so
	}
	joining := &follower{ref: ref, interval: interval, joined: time.Now(), changed: changed}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.followers[joining] = struct{}{}
	r.schedule()
	return sync.OnceFunc(func() {
		defer release()
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.followers, joining)
		r.schedule()
	})
}

// schedule sets the timer for the next poll, if one is wanted. It needs r.mu.
func (r *remote) schedule() {
	if r.timer != nil {
		r.timer.Stop()
	}
	if len(r.followers) == 0 || r.pending != nil || r.life.Err() != nil {
		return
	}
	var due time.Time
	for f := range r.followers {
		last := f.joined
		if r.newest != nil && r.newest.ended.After(last) {
			last = r.newest.ended
		}
		if own := last.Add(pollDelay(f.interval, r.failures)); due.IsZero() || own.Before(due) {
			due = own
		}
	}
	r.timer = time.AfterFunc(max(time.Until(due), time.Until(r.embargo.until)), func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.beginListing(true)
	})
}

func pollDelay(interval time.Duration, failures int) time.Duration {
	return max(interval, min(interval<<min(failures, maxDoublings), maxBackoff))
}

// affected returns the followers for whom two listings differ. It needs r.mu.
func (r *remote) affected(before, after *listing) []*follower {
	switch {
	case r.life.Err() != nil:
		return nil
	case before == nil && !after.polled:
		return nil // the first Fetch, which each follower makes for itself
	case before != nil && before.err == nil && before.refs == after.refs:
		return nil
	}
	var affected []*follower
	differs := map[string]bool{}
	for f := range r.followers {
		if _, known := differs[f.ref]; !known {
			differs[f.ref] = before == nil || before.outcome(f.ref) != after.outcome(f.ref)
		}
		if differs[f.ref] {
			affected = append(affected, f)
		}
	}
	return affected
}

// outcome is what a listing means for one ref, in a form that compares.
func (l *listing) outcome(ref string) string {
	if l.err != nil {
		return l.err.Error()
	}
	want, err := resolve(l.refs, ref)
	if err != nil {
		return err.Error()
	}
	if want.prefix != "" {
		return want.prefix
	}
	return want.Commit.String()
}

// followed returns the commits that the followers' refs last resolved to.
func (r *remote) followed() []plumbing.Hash {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.newest == nil || r.newest.err != nil {
		return nil
	}
	var commits []plumbing.Hash
	seen := map[string]bool{}
	for f := range r.followers {
		if !seen[f.ref] {
			seen[f.ref] = true
			if want, err := resolve(r.newest.refs, f.ref); err == nil {
				commits = append(commits, r.cache.find(want))
			}
		}
	}
	return commits
}

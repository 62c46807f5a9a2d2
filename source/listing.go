package source

import (
	"context"
	"time"

	"moor.dev/moor/source/internal/gitwire"
)

// listing is one request for a remote's refs. It is immutable once done.
type listing struct {
	begun, ended time.Time
	polled       bool // begun by the timer, not by a caller
	done         chan struct{}
	refs         *gitwire.Refs // the same pointer for as long as nothing changes
	err          error
}

// LastListed returns when the remote last gave its refs, or zero.
func (f *Fetcher) LastListed(repo Repository) time.Time {
	key := repo.key()
	f.mu.Lock()
	r := f.remotes[key]
	f.mu.Unlock()
	if r == nil {
		return time.Time{}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.answered
}

// list returns the outcome of a listing that began at or after since. One runs at a time.
func (r *remote) list(ctx context.Context, since time.Time) (*gitwire.Refs, error) {
	if now := time.Now(); since.After(now) {
		since = now // a time from another machine's clock
	}
	for ctx.Err() == nil {
		r.mu.Lock()
		l := r.newest
		if l == nil || l.begun.Before(since) {
			l = r.beginListing(false)
		}
		r.mu.Unlock()
		select {
		case <-l.done:
			if !l.begun.Before(since) {
				return l.refs, l.err
			}
		case <-ctx.Done():
		}
	}
	return nil, context.Cause(ctx)
}

// beginListing returns the listing under way, starting one if there is none. It needs r.mu.
func (r *remote) beginListing(polled bool) *listing {
	if r.pending != nil {
		return r.pending
	}
	l := &listing{begun: time.Now(), polled: polled, done: make(chan struct{})}
	r.pending = l
	go func() {
		// Half the time, because a caller may first have to wait out a listing that began too early for it.
		l.err = r.call(r.timeout/2, func(ctx context.Context, o origin) (err error) {
			l.refs, err = o.List(ctx)
			return err
		})
		affected := r.endListing(l)
		close(l.done)
		for _, f := range affected {
			f.changed()
		}
	}()
	return l
}

// endListing records a listing, and returns the followers to tell.
func (r *remote) endListing(l *listing) []*follower {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.newest
	l.ended = time.Now()
	r.newest, r.pending = l, nil
	if l.err != nil {
		r.failures++
	} else {
		r.failures, r.answered = 0, l.ended
		if before != nil && before.err == nil && before.refs.Equal(l.refs) {
			l.refs = before.refs
		}
	}
	r.schedule()
	return r.affected(before, l)
}

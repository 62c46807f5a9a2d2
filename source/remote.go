package source

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sync/singleflight"

	"moor.dev/moor/source/internal/gitwire"
	"moor.dev/moor/source/internal/objects"
	"moor.dev/moor/source/internal/transport"
)

// remote is what the callers with one URL and credential share. No lock that
// another remote needs is held across the network.
type remote struct {
	life      context.Context
	end       context.CancelCauseFunc
	repo      Repository
	options   Options
	timeout   time.Duration
	cache     commitCache
	downloads singleflight.Group

	// Under the Fetcher's lock.
	users int
	used  time.Time

	connecting sync.Mutex
	connected  origin

	mu        sync.Mutex
	newest    *listing // the last one that ended
	pending   *listing
	answered  time.Time
	failures  int // of listings, in a row
	embargo   embargo
	absent    absences
	followers map[*follower]struct{}
	timer     *time.Timer
}

// embargo is a server's request to be left alone.
type embargo struct {
	until time.Time
	err   error
}

// absences are the hashes that the history under one set of refs lacks. The
// search is costly, and a mistyped hash is retried for as long as it stands.
type absences struct {
	refs *gitwire.Refs
	errs map[string]error
}

func newRemote(f *Fetcher, repo Repository) *remote {
	r := &remote{repo: repo, options: f.options, timeout: f.timeout, followers: map[*follower]struct{}{}}
	r.life, r.end = context.WithCancelCause(f.life)
	return r
}

func (r *remote) close() {
	r.end(errClosed)
	r.cache.close()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.schedule()
}

// origin reads the address and credentials, on first use and until that has worked.
func (r *remote) origin() (origin, error) {
	r.connecting.Lock()
	defer r.connecting.Unlock()
	if r.connected == nil {
		o, err := newOrigin(r.repo, r.options)
		if err != nil {
			return nil, err
		}
		r.connected = o
		context.AfterFunc(r.life, o.Close)
	}
	return r.connected, nil
}

// call makes one call to the origin within limit, unless the server has asked for a pause.
func (r *remote) call(limit time.Duration, do func(context.Context, origin) error) error {
	r.mu.Lock()
	pause := r.embargo
	r.mu.Unlock()
	if time.Now().Before(pause.until) {
		return pause.err
	}
	o, err := r.origin()
	if err != nil {
		return err
	}
	ctx, cancel := transport.Within(r.life, limit)
	defer cancel()
	err = do(ctx, o)
	if wait := transport.RetryAfter(err); wait > 0 {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.embargo = embargo{time.Now().Add(wait), err}
	}
	return err
}

// checkout returns the commit that ref names, without its submodules.
func (r *remote) checkout(ctx context.Context, ref string, since time.Time) (*checkout, error) {
	if plumbing.IsHash(ref) {
		if c, err := r.cache.open(plumbing.NewHash(ref)); c != nil || err != nil {
			return c, err
		}
	}
	c, err := r.checkoutListed(ctx, ref, since)
	if errors.Is(err, gitwire.ErrNotOffered) {
		// A push came between the listing and the download.
		return r.checkoutListed(ctx, ref, time.Now())
	}
	return c, err
}

func (r *remote) checkoutListed(ctx context.Context, ref string, since time.Time) (*checkout, error) {
	refs, err := r.list(ctx, since)
	if err != nil {
		return nil, err
	}
	want, err := resolve(refs, ref)
	if err != nil {
		return nil, err
	}
	// This repeats only if other downloads push the commit out before it is opened.
	for hash := r.cache.find(want); ; {
		if c, err := r.cache.open(hash); c != nil || err != nil {
			return c, err
		}
		select {
		case result := <-r.downloads.DoChan(want.String(), func() (any, error) { return r.download(refs, want) }):
			if result.Err != nil {
				return nil, result.Err
			}
			hash = result.Val.(plumbing.Hash)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (r *remote) download(refs *gitwire.Refs, want target) (plumbing.Hash, error) {
	r.mu.Lock()
	if r.absent.refs != refs {
		r.absent = absences{refs, map[string]error{}}
	}
	absent := r.absent.errs
	err := absent[want.prefix]
	r.mu.Unlock()
	if err != nil {
		return plumbing.ZeroHash, err
	}
	hash, err := r.cache.add(want, r.followed, func(into *objects.Store, haves []plumbing.Hash) (hash plumbing.Hash, err error) {
		err = r.call(r.timeout, func(ctx context.Context, o origin) (err error) {
			hash, err = o.download(ctx, refs, want, haves, into)
			return err
		})
		return hash, err
	})
	if errors.Is(err, errNoCommit) {
		r.mu.Lock()
		defer r.mu.Unlock()
		absent[want.prefix] = err
	}
	return hash, err
}

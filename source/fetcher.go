// Package source turns a Git ref, a chart reference or a directory into
// something to render: a Snapshot, which is an immutable fs.FS, or a chart's
// archive. It polls, downloads and caches, and needs no git program.
package source

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"moor.dev/moor/source/internal/chartrepo"
	"moor.dev/moor/source/internal/transport"
)

// maxRemoteFile bounds what File downloads.
const maxRemoteFile = 32 << 20

var errClosed = errors.New("the fetcher is closed")

// Options says what of its own machine a Fetcher may use.
type Options struct {
	// AllowLocal permits local paths and file:// URLs, in submodules too.
	AllowLocal bool
	// UserSSH permits the user's SSH agent and known_hosts, where a Secret gives neither.
	UserSSH bool
}

// Fetcher is safe for concurrent use. Callers with one URL and credential
// share a poll, a download and a cache; those with different ones share nothing.
type Fetcher struct {
	options Options
	timeout time.Duration // of one call to a Git server
	// life bounds shared work, which must outlast any one caller's context.
	life context.Context
	end  context.CancelCauseFunc
	// anonymous has no credentials.
	anonymous *transport.Transport
	charts    *chartrepo.Client

	mu      sync.Mutex
	remotes map[repositoryKey]*remote
	swept   time.Time
}

// NewFetcher returns a Fetcher whose caches are under os.TempDir.
func NewFetcher(options Options) (*Fetcher, error) {
	anonymous, err := transport.New(nil, nil)
	if err != nil {
		return nil, err
	}
	f := &Fetcher{options: options, timeout: transport.Timeout, anonymous: anonymous, charts: chartrepo.New(time.Now), remotes: map[repositoryKey]*remote{}}
	f.life, f.end = context.WithCancelCause(context.Background())
	return f, nil
}

// Close ends all polls and downloads. Open snapshots stay readable.
func (f *Fetcher) Close() error {
	f.end(errClosed)
	f.anonymous.CloseIdleConnections()
	f.charts.Close()
	f.mu.Lock()
	defer f.mu.Unlock()
	for key := range f.remotes {
		f.evict(key)
	}
	return nil
}

// Fetch gives the snapshot that ref names, with its submodules. It reuses a
// listing of the remote's refs, or its error, that began at or after since. A
// commit that is cached downloads nothing, and its full hash needs no listing.
func (f *Fetcher) Fetch(ctx context.Context, repo Repository, ref string, since time.Time) (*Snapshot, error) {
	submodules := maxSubmodules
	checkout, err := f.checkout(ctx, repo, ref, since, &submodules)
	if err != nil {
		return nil, err
	}
	return checkout.snapshot(), nil
}

// File downloads a file over HTTP or HTTPS.
func (f *Fetcher) File(ctx context.Context, address string) ([]byte, error) {
	if u, err := url.Parse(address); err == nil && u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%s: a remote file's URL must begin with https:// or http://", transport.Redact(address))
	}
	data, err := transport.Get(ctx, f.anonymous, address, maxRemoteFile)
	if err != nil {
		return nil, fmt.Errorf("downloading %s: %w", transport.Redact(address), err)
	}
	return data, nil
}

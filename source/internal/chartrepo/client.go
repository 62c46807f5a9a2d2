// Package chartrepo downloads Helm charts from chart indexes and OCI registries, and keeps the
// newest in a bounded cache.
package chartrepo

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/util/cache"

	"moor.dev/moor/source/internal/transport"
)

const (
	maxArchive = 20 << 20
	// reuse is how long a version or range keeps meaning the same digest.
	reuse          = time.Minute
	maxResolutions = 4096
)

var digestForm = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// Request names a chart. Version may be a range or empty; Digest, when set, overrides it.
type Request struct {
	Repo, Name, Version, Digest string
	Secret                      map[string][]byte
}

// Archive is a packed chart. Its digest is that of the OCI manifest, or of Data in an index.
type Archive struct {
	Data            []byte
	Version, Digest string
}

// release is one version of a chart, before it is downloaded.
type release struct {
	// digest is empty where an index gives none.
	digest   string
	download func() (Archive, error)
}

// finders holds the way to find a release for each scheme of repository.
var finders = map[string]func(context.Context, *url.URL, Request, *transport.Transport) (release, error){
	"https": findInIndex, "http": findInIndex, "oci": findInRegistry,
}

// Client is safe for concurrent use.
type Client struct {
	flights singleflight.Group
	// resolutions holds a digest, or the error of a server that asked to be left alone.
	resolutions *cache.LRUExpireCache
	archives    *archiveCache
}

type clockFunc func() time.Time

func (now clockFunc) Now() time.Time { return now() }

// New returns a Client that reads the time from now.
func New(now func() time.Time) *Client {
	return &Client{resolutions: cache.NewLRUExpireCacheWithClock(maxResolutions, clockFunc(now)), archives: newArchiveCache()}
}

// Close gives up the space of the cached archives.
func (c *Client) Close() { c.archives.clear() }

// Get returns the chart. Concurrent callers with one request share one download.
func (c *Client) Get(ctx context.Context, r Request) (Archive, error) {
	// The credentials are part of every key, so that nobody is served what another could read.
	scope := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", r.Repo, r.Name, r.Secret)))
	key := scope + r.Version + "@" + r.Digest
	flight := c.flights.DoChan(key, func() (any, error) { return c.get(context.WithoutCancel(ctx), scope, key, r) })
	select {
	case <-ctx.Done():
		return Archive{}, context.Cause(ctx)
	case result := <-flight:
		if result.Err != nil {
			return Archive{}, fmt.Errorf("chart %s in %s: %w", r.Name, transport.Redact(r.Repo), result.Err)
		}
		return result.Val.(Archive), nil
	}
}

func (c *Client) get(ctx context.Context, scope, key string, r Request) (Archive, error) {
	resolution, _ := c.resolutions.Get(key)
	if err, isRefusal := resolution.(error); isRefusal {
		return Archive{}, err
	}
	resolved, _ := resolution.(string)
	if archive, has := c.archives.get(scope + cmp.Or(r.Digest, resolved)); has {
		return archive, nil
	}
	archive, err := c.fetch(ctx, scope, r)
	if err == nil {
		c.resolutions.Add(key, archive.Digest, reuse)
	} else if wait := transport.RetryAfter(err); wait > 0 {
		c.resolutions.Add(key, err, wait)
	}
	return archive, err
}

func (c *Client) fetch(ctx context.Context, scope string, r Request) (Archive, error) {
	repo, err := url.Parse(r.Repo)
	if err != nil {
		return Archive{}, transport.ErrAddress
	}
	find := finders[repo.Scheme]
	switch {
	case find == nil || repo.Host == "":
		return Archive{}, errors.New("a chart repository's address starts with oci:// or https://")
	case r.Digest != "" && !digestForm.MatchString(r.Digest):
		return Archive{}, fmt.Errorf("%q is not a digest of the form sha256:HEX", r.Digest)
	}
	origin := *repo
	if origin.Scheme == "oci" {
		origin.Scheme = "https"
	}
	through, err := transport.New(&origin, r.Secret)
	if err != nil {
		return Archive{}, err
	}
	defer through.CloseIdleConnections()
	ctx, cancel := transport.Within(ctx, transport.Timeout)
	defer cancel()

	found, err := find(ctx, repo, r, through)
	if err != nil {
		return Archive{}, transport.Explain(ctx, err)
	}
	if archive, has := c.archives.get(scope + found.digest); has {
		return archive, nil
	}
	archive, err := found.download()
	if err != nil {
		return Archive{}, transport.Explain(ctx, err)
	}
	return archive, c.archives.keep(scope+archive.Digest, archive)
}

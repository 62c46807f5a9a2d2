package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"moor.dev/moor/source/internal/gitwire"
	"moor.dev/moor/source/internal/localrepo"
	"moor.dev/moor/source/internal/objects"
	"moor.dev/moor/source/internal/transport"
)

// maxDownload bounds what one download unpacks to.
const maxDownload = 2 << 30

var errNoCommit = errors.New("the repository has no such commit")

// origin is where a remote's refs and commits come from.
type origin interface {
	List(context.Context) (*gitwire.Refs, error)
	// download makes the wanted commit whole in a store that has the haves whole.
	download(ctx context.Context, refs *gitwire.Refs, want target, haves []plumbing.Hash, into *objects.Store) (plumbing.Hash, error)
	Close()
}

func newOrigin(repo Repository, options Options) (origin, error) {
	address, err := gitwire.Parse(repo.URL)
	if err != nil {
		return nil, err
	}
	if address.Scheme == "file" {
		if !options.AllowLocal {
			return nil, errors.New("local paths and file:// URLs are not allowed; use an https or ssh URL, or start the daemon with --allow-local")
		}
		return localOrigin(address.Path), nil
	}
	client, err := gitwire.New(address, repo.Credentials, options.UserSSH)
	return serverOrigin{client}, err
}

// serverOrigin is a repository behind HTTP or SSH.
type serverOrigin struct{ gitwire.Client }

func (s serverOrigin) download(ctx context.Context, refs *gitwire.Refs, want target, haves []plumbing.Hash, into *objects.Store) (plumbing.Hash, error) {
	if !want.Commit.IsZero() {
		return want.Commit, s.commit(ctx, refs, want.Tip, haves, into)
	}
	if len(want.prefix) == fullHash {
		// Most servers give any reachable commit. The others refuse, each in its own words.
		hash := plumbing.NewHash(want.prefix)
		err := s.commit(ctx, refs, gitwire.Tip{Object: hash, Commit: hash}, haves, into)
		if err == nil || ctx.Err() != nil || transport.RetryAfter(err) > 0 {
			return hash, err
		}
	}
	return s.search(ctx, refs, want.prefix, into)
}

// commit downloads only what the haves lack, and everything if that leaves a hole.
func (s serverOrigin) commit(ctx context.Context, refs *gitwire.Refs, tip gitwire.Tip, haves []plumbing.Hash, into *objects.Store) error {
	err := s.pack(ctx, refs, gitwire.Request{Wants: []plumbing.Hash{tip.Object}, Haves: haves, Depth: 1}, into)
	if err == nil {
		if got, err := into.EncodedObject(plumbing.AnyObject, tip.Commit); err == nil && got.Type() != plumbing.CommitObject {
			return fmt.Errorf("%s is a %s, not a commit", tip.Commit, got.Type())
		}
		err = into.Complete(tip.Commit, into)
	}
	if errors.Is(err, objects.ErrIncomplete) && len(haves) > 0 {
		return s.commit(ctx, refs, tip, nil, into)
	}
	return err
}

// search downloads more and more history into a scratch store, and keeps one commit of it.
func (s serverOrigin) search(ctx context.Context, refs *gitwire.Refs, prefix string, into *objects.Store) (plumbing.Hash, error) {
	var request gitwire.Request
	for name, tip := range refs.Tips {
		if name == "HEAD" || strings.HasPrefix(name, branchPrefix) || strings.HasPrefix(name, tagPrefix) {
			request.Wants = append(request.Wants, tip.Object)
		}
	}
	history, err := objects.New()
	if err != nil {
		return plumbing.ZeroHash, err
	}
	defer history.Release()
	seen := 0
	for _, request.Depth = range []int{32, 1024, 0} {
		if err := s.pack(ctx, refs, request, history); err != nil {
			return plumbing.ZeroHash, fmt.Errorf("searching the history for %s: %w", prefix, err)
		}
		if found := history.Commits(prefix); len(found) > 1 {
			return plumbing.ZeroHash, ambiguousHash(prefix)
		} else if len(found) == 1 {
			return found[0], into.Complete(found[0], history)
		}
		count := len(history.Commits(""))
		if count == seen || count < request.Depth {
			break // that was all of it
		}
		seen = count
	}
	return plumbing.ZeroHash, fmt.Errorf("%w, branch or tag: %s", errNoCommit, prefix)
}

func (s serverOrigin) pack(ctx context.Context, refs *gitwire.Refs, request gitwire.Request, into *objects.Store) error {
	return s.Download(ctx, refs, request, func(pack io.Reader) error { return into.Unpack(ctx, pack, maxDownload) })
}

// localOrigin is the path of a repository. It is opened anew each time, since git may have repacked it.
type localOrigin string

func (l localOrigin) List(context.Context) (*gitwire.Refs, error) {
	repository, err := localrepo.Open(string(l))
	if err != nil {
		return nil, err
	}
	return repository.Refs()
}

func (l localOrigin) download(_ context.Context, _ *gitwire.Refs, want target, _ []plumbing.Hash, into *objects.Store) (plumbing.Hash, error) {
	repository, err := localrepo.Open(string(l))
	if err != nil {
		return plumbing.ZeroHash, err
	}
	hash, err := repository.Resolve(want.String())
	if err != nil {
		return plumbing.ZeroHash, err
	}
	return hash, into.Complete(hash, repository)
}

func (localOrigin) Close() {}

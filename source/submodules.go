package source

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/config"

	"moor.dev/moor/source/internal/gitwire"
	"moor.dev/moor/source/internal/transport"
)

// maxSubmodules bounds those of one snapshot, nested ones included.
const maxSubmodules = 256

// submodule is a section of .gitmodules.
type submodule struct {
	name, path, url string
	skipped         bool
}

// declaredSubmodules reads the .gitmodules of a root directory, if it has one.
func declaredSubmodules(root node) ([]submodule, error) {
	entries, err := root.entries()
	e, ok := findEntry(entries, ".gitmodules")
	if !ok || e.kind != 0 {
		return nil, err
	}
	file, err := root.child(e)
	if err != nil {
		return nil, err
	}
	text, err := file.content()
	if err != nil {
		return nil, fmt.Errorf(".gitmodules: %w", err)
	}
	parsed := config.New()
	if err := config.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff")))).Decode(parsed); err != nil {
		return nil, fmt.Errorf(".gitmodules: %w", err)
	}
	var declared []submodule
	for _, s := range parsed.Section("submodule").Subsections {
		declared = append(declared, submodule{s.Name, path.Clean(s.Option("path")), s.Option("url"), s.Option("update") == "none"})
	}
	return declared, nil
}

// mount attaches what open returns for each submodule of the tree. One that is
// left out, by .gitmodules or by a nil from open, fails when it is read.
func (c *checkout) mount(open func(submodule, plumbing.Hash) (*checkout, error)) error {
	declared, err := declaredSubmodules(c.root())
	if err != nil {
		return err
	}
	for _, s := range declared {
		pinned, err := c.pinnedAt(s.path)
		if err != nil {
			return err
		}
		if pinned.IsZero() || s.skipped || s.url == "" || c.submodules[s.path] != nil {
			continue
		}
		inner, err := open(s, pinned)
		if err != nil {
			return fmt.Errorf("submodule %s: %w", s.path, err)
		}
		if inner != nil {
			c.submodules[s.path] = inner
		}
	}
	return nil
}

// pinnedAt returns the commit of the submodule at a path, or zero when .gitmodules is stale and none is there.
func (c *checkout) pinnedAt(name string) (plumbing.Hash, error) {
	at := entry{hash: c.commit.TreeHash, kind: directoryKind}
	for part := range strings.SplitSeq(name, "/") {
		if at.kind != directoryKind {
			return plumbing.ZeroHash, nil
		}
		entries, err := c.reader.directory(at.hash)
		if err != nil {
			return plumbing.ZeroHash, err
		}
		at, _ = findEntry(entries, part)
	}
	if at.kind != submoduleKind {
		return plumbing.ZeroHash, nil
	}
	return at.hash, nil
}

// checkout fetches a ref and, counting them off allowed, its submodules.
func (f *Fetcher) checkout(ctx context.Context, repo Repository, ref string, since time.Time, allowed *int) (_ *checkout, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("fetching %s: %w", transport.Redact(repo.URL), err)
		}
	}()
	r, release, err := f.acquire(repo)
	if err != nil {
		return nil, err
	}
	defer release()
	c, err := r.checkout(ctx, ref, since)
	if err != nil {
		return nil, err
	}
	err = c.mount(func(s submodule, pinned plumbing.Hash) (*checkout, error) {
		if *allowed--; *allowed < 0 {
			return nil, fmt.Errorf("there are more submodules than the limit of %d", maxSubmodules)
		}
		// Nobody polls a submodule, so no earlier listing of it will do.
		return f.checkout(ctx, repo.Related(gitwire.Join(repo.URL, s.url)), pinned.String(), time.Now(), allowed)
	})
	if err != nil {
		defer c.release()
		return nil, &CommitError{describe(c.commit), err}
	}
	return c, nil
}

// CommitError is a fetch that found its commit, and then could not get all of it.
type CommitError struct {
	Commit Commit
	err    error
}

func (e *CommitError) Error() string { return e.err.Error() }
func (e *CommitError) Unwrap() error { return e.err }

// Package load turns a Sync's spec into objects: it fetches a commit, checks its signature, and
// renders it with the Sync's credentials, keys and live inputs. It writes nothing.
package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"moor.dev/moor/api"
	"moor.dev/moor/internal/cluster"
	"moor.dev/moor/render"
	"moor.dev/moor/source"
	"moor.dev/moor/sync/internal/redact"
	"moor.dev/moor/sync/internal/release"
	"moor.dev/moor/sync/internal/remote"
)

// Input says what to load in place of a Sync's own ref.
type Input struct {
	// Dir is the root of a local tree.
	Dir string
	// Ref replaces spec.source.ref. With Dir, it is a revision of that repository.
	Ref string
	// Set has values, as [DIR:]NAME=VALUE.
	Set []string
	// Keys are the user's own SOPS keys. They serve with no cluster, or if the user may not read the Sync's.
	Keys map[string][]byte
	// KeyService is the user's own gpg and Vault. It serves with no cluster, and may be nil.
	KeyService render.KeyService
	// Tree is set when child Syncs are rendered too, with no cluster.
	Tree *LocalTree
	// Snapshot is a commit that the caller has open, such as one that is not pushed yet.
	Snapshot *source.Snapshot
	// NoFetch makes a render with no cluster fail where it needs a remote base, file or chart.
	NoFetch bool
}

// Options says for whom a Loader loads, and with what.
type Options struct {
	Sync    *api.Sync
	Input   Input
	Fetcher *source.Fetcher
	Cache   *Cache
	// Secrets is told of every secret that the loader meets.
	Secrets *redact.Scope
	// Readers and Releases are nil with no cluster.
	Readers  *Readers
	Releases *release.Store
	// Refresh is set when a person asked for the pass, so version ranges are resolved again.
	Refresh bool
	// Freshness is for a chart's lookups and capabilities.
	Freshness cluster.Freshness
}

// Loader serves one pass. It holds what it has fetched until it is closed.
type Loader struct {
	options     Options
	fetchFailed atomic.Bool
	// mutex guards snapshots while a render opens local repositories.
	mutex     sync.Mutex
	snapshots []*source.Snapshot
	// remotes has one Remote for each repository whose files were rendered.
	remotes map[string]*remote.Remote
	floats  bool
}

// New returns a Loader.
func New(options Options) *Loader {
	return &Loader{options: options, remotes: map[string]*remote.Remote{}}
}

// Close releases what was fetched.
func (l *Loader) Close() {
	for _, remote := range l.remotes {
		remote.Close()
	}
	for _, snapshot := range l.snapshots {
		snapshot.Close()
	}
}

// Warnings returns the failures that did not stop a render.
func (l *Loader) Warnings() (warnings api.Problems) {
	for _, remote := range l.remotes {
		warnings = append(warnings, remote.Warnings()...)
	}
	return warnings.Sorted()
}

// Floats reports whether a render used something that can change with no commit and no event.
func (l *Loader) Floats() bool { return l.floats }

// Tree is a fetched commit, with the spec to render it by.
type Tree struct {
	Spec   api.Spec
	Commit source.Commit

	repository source.Repository
	// snapshot is nil for a Sync with no source.
	snapshot *source.Snapshot
}

// LacksPath reports whether the tree was fetched, and has nothing at spec.source.path.
func (t Tree) LacksPath() bool {
	if t.snapshot == nil {
		return false
	}
	_, err := t.snapshot.Stat(path.Clean(t.Spec.Source.Path))
	return errors.Is(err, fs.ErrNotExist)
}

// Repository returns the repository of a spec, with its credentials as they are now.
func (l *Loader) Repository(ctx context.Context, spec api.Spec) (source.Repository, error) {
	credentials, err := l.Secret(ctx, spec.Source.SecretRef, "source.secretRef")
	return source.Repository{URL: spec.Source.URL, Credentials: credentials, Logins: l.Logins(spec.Source.URL)}, err
}

// Head fetches the Sync's ref, or what the Input names instead. since is the oldest listing of the
// remote's refs that will do. With an error, the tree still names the commit if the fetch came that far.
func (l *Loader) Head(ctx context.Context, since time.Time) (Tree, error) {
	input, spec := l.options.Input, l.options.Sync.Spec
	switch {
	case input.Snapshot != nil:
		return Tree{Spec: spec, Commit: input.Snapshot.Commit(), snapshot: input.Snapshot}, nil
	case input.Dir != "":
		return l.local(spec)
	case input.Ref != "":
		return l.fetch(ctx, spec, input.Ref, since)
	}
	return l.fetch(ctx, spec, cmp.Or(spec.TranslatedChild().Commit, spec.Source.Ref), since)
}

// At fetches one commit of the repository that spec names.
func (l *Loader) At(ctx context.Context, spec api.Spec, commit string) (Tree, error) {
	return l.fetch(ctx, spec, commit, time.Time{})
}

// Borrow returns another loader's tree, to be rendered for this loader's Sync.
func (l *Loader) Borrow(ctx context.Context, tree Tree) (Tree, error) {
	tree.Spec = l.options.Sync.Spec
	if tree.repository.URL == "" { // local files have no signature
		return tree, nil
	}
	return tree, l.verify(ctx, tree)
}

func (l *Loader) local(spec api.Spec) (tree Tree, err error) {
	input := l.options.Input
	tree.snapshot, err = l.openLocal(input.Dir, input.Ref)
	if err != nil {
		return Tree{}, err
	}
	tree.Spec, tree.Commit = spec, tree.snapshot.Commit()
	if input.Ref == "" { // the files may differ from the commit
		tree.Commit.Subject = strings.TrimSpace("(local files) " + tree.Commit.Subject)
	}
	return tree, nil
}

func (l *Loader) fetch(ctx context.Context, spec api.Spec, ref string, since time.Time) (Tree, error) {
	tree := Tree{Spec: spec}
	if spec.Source.URL == "" {
		return tree, nil
	}
	var err error
	tree.repository, err = l.Repository(ctx, spec)
	if err != nil {
		return tree, err
	}
	tree.snapshot, err = l.options.Fetcher.Fetch(ctx, tree.repository, ref, since)
	if refused, isRefused := errors.AsType[*source.CommitError](err); isRefused {
		tree.Commit = refused.Commit
	}
	if err != nil {
		return tree, err
	}
	l.snapshots = append(l.snapshots, tree.snapshot)
	tree.Commit = tree.snapshot.Commit()
	return tree, l.verify(ctx, tree)
}

func (l *Loader) verify(ctx context.Context, tree Tree) error {
	keys, err := l.Secret(ctx, tree.Spec.Source.Verify.SecretRef, "source.verify.secretRef")
	if err != nil || keys == nil {
		return err
	}
	return tree.snapshot.VerifyContext(ctx, keys)
}

// Secret reads the Secret that a secretRef names, with the Sync's identity. The ref "" gives nil.
// field is the setting that holds the ref, for errors.
func (l *Loader) Secret(ctx context.Context, ref, field string) (map[string][]byte, error) {
	if ref == "" {
		return nil, nil
	}
	if l.options.Readers == nil {
		return nil, fmt.Errorf("%s names Secret %s, which cannot be read with no cluster", field, ref)
	}
	name := api.ResolveRef(l.options.Sync.Namespace, ref)
	data, err := ReadSecret(ctx, l.options.Readers.Home, name, field)
	if err != nil {
		return nil, err
	}
	l.options.Secrets.SetCredentials(name.String(), data)
	return data, nil
}

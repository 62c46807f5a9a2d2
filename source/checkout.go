package source

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"moor.dev/moor/source/internal/objects"
)

// checkout is a commit whose objects can be read, with its submodules.
type checkout struct {
	reader     *objectReader
	commit     *object.Commit
	submodules map[string]*checkout // by path
	letGo      func()
}

// newCheckout calls letGo when it fails, or else when the checkout is released.
func newCheckout(reader *objectReader, hash plumbing.Hash, letGo func()) (*checkout, error) {
	reader.mu.Lock()
	defer reader.mu.Unlock()
	commit, err := objects.Commit(reader.source, hash)
	if err != nil {
		letGo()
		return nil, err
	}
	return &checkout{reader: reader, commit: commit, submodules: map[string]*checkout{}, letGo: letGo}, nil
}

func (c *checkout) release() {
	for _, submodule := range c.submodules {
		submodule.release()
	}
	c.letGo()
}

func (c *checkout) root() gitNode { return gitNode{c, ".", c.commit.TreeHash} }

func (c *checkout) snapshot() *Snapshot {
	return &Snapshot{root: c.root(), commit: describe(c.commit), signed: c.commit, release: c.release}
}

func describe(commit *object.Commit) Commit {
	subject, _, _ := strings.Cut(strings.TrimSpace(commit.Message), "\n")
	return Commit{
		Hash:    commit.Hash.String(),
		Subject: strings.ToValidUTF8(strings.TrimSpace(subject), "\ufffd"),
		Author:  strings.ToValidUTF8(commit.Author.Name, "\ufffd"),
		Time:    commit.Committer.When,
	}
}

// gitNode is a tree or a blob at a path of a checkout.
type gitNode struct {
	checkout *checkout
	path     string
	hash     plumbing.Hash
}

func (n gitNode) entries() ([]entry, error) { return n.checkout.reader.directory(n.hash) }
func (n gitNode) digest() (string, error)   { return n.hash.String(), nil }

func (n gitNode) child(e entry) (node, error) {
	at := path.Join(n.path, e.name)
	if e.kind != submoduleKind {
		return gitNode{n.checkout, at, e.hash}, nil
	}
	if submodule, ok := n.checkout.submodules[at]; ok {
		return submodule.root(), nil
	}
	return nil, fmt.Errorf("the submodule %s is not available: .gitmodules must give its url and not say update = none, and a local clone needs git submodule update --init", at)
}

func (n gitNode) content() ([]byte, error) {
	n.checkout.reader.mu.Lock()
	defer n.checkout.reader.mu.Unlock()
	return objects.Read(n.checkout.reader.source, plumbing.BlobObject, n.hash, maxFileSize)
}

func (n gitNode) size() (int64, error) {
	n.checkout.reader.mu.Lock()
	defer n.checkout.reader.mu.Unlock()
	blob, err := n.checkout.reader.source.EncodedObject(plumbing.BlobObject, n.hash)
	if err != nil {
		return 0, fmt.Errorf("blob %s: %v", n.hash, err)
	}
	return blob.Size(), nil
}

// maxHeldEntries bounds the decoded directories of one objectReader to about 2 MiB.
const maxHeldEntries = 30_000

// objectReader lets the snapshots of one source share decoded directories.
type objectReader struct {
	mu          sync.Mutex // go-git's storage is not safe for concurrent use
	source      objects.Source
	directories map[plumbing.Hash][]entry
	held        int
}

func newObjectReader(source objects.Source) *objectReader {
	return &objectReader{source: source, directories: map[plumbing.Hash][]entry{}}
}

var gitKinds = map[filemode.FileMode]fs.FileMode{
	filemode.Dir:       fs.ModeDir,
	filemode.Symlink:   fs.ModeSymlink,
	filemode.Submodule: submoduleKind,
}

func (r *objectReader) directory(hash plumbing.Hash) ([]entry, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if entries, ok := r.directories[hash]; ok {
		return entries, nil
	}
	tree, err := objects.Tree(r.source, hash)
	if err != nil {
		return nil, err
	}
	entries := make([]entry, len(tree))
	for i, e := range tree {
		entries[i] = entry{e.Name, gitKinds[e.Mode], e.Hash}
	}
	// Git sorts a directory's name as if it ended in a slash.
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	if r.held > maxHeldEntries {
		clear(r.directories)
		r.held = 0
	}
	r.directories[hash] = entries
	// Counted in full, one huge directory would be decoded again for each of its subdirectories.
	r.held += min(len(entries), maxHeldEntries/4)
	return entries, nil
}

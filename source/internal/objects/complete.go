package objects

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// ErrIncomplete means that a commit lacks some object that it needs.
var ErrIncomplete = errors.New("the tree cannot be read whole")

const (
	maxDepth = 256
	// maxRecord bounds a commit or a tree, which are decoded in memory.
	maxRecord = 32 << 20
)

// Complete makes sure that a commit and every tree and file of it are stored,
// copying what is missing from a Source, which may be s itself to only check.
// Trees that were found whole before are skipped, so its cost follows the change.
func (s *Store) Complete(hash plumbing.Hash, from Source) error {
	c := completion{store: s, from: from}
	if _, err := c.need(plumbing.CommitObject, hash); err != nil {
		return err
	}
	commit, err := Commit(s, hash)
	if err != nil {
		return err
	}
	return c.tree(commit.TreeHash, 0)
}

type completion struct {
	store  *Store
	from   Source
	buffer []byte
}

func (c *completion) tree(hash plumbing.Hash, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("directories are nested deeper than the limit of %d", maxDepth)
	}
	e, err := c.need(plumbing.TreeObject, hash)
	if err != nil || e.whole {
		return err
	}
	entries, err := Tree(c.store, hash)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		switch entry.Mode {
		case filemode.Submodule:
		case filemode.Dir:
			err = c.tree(entry.Hash, depth+1)
		default:
			_, err = c.need(plumbing.BlobObject, entry.Hash)
		}
		if err != nil {
			return err
		}
	}
	e.whole = true
	c.store.record(hash, e)
	return nil
}

func (c *completion) need(kind plumbing.ObjectType, hash plumbing.Hash) (extent, error) {
	if e, ok := c.store.find(hash); ok && e.kind == kind {
		return e, nil
	}
	original, err := c.from.EncodedObject(kind, hash)
	if err != nil {
		return extent{}, unreadable(kind, hash, err)
	}
	if c.buffer == nil {
		c.buffer = make([]byte, 32<<10)
	}
	_, err = c.store.add(kind, original.Size(), func(w io.Writer) error {
		r, err := original.Reader()
		if err != nil {
			return err
		}
		_, err = io.CopyBuffer(w, r, c.buffer)
		return errors.Join(err, r.Close())
	})
	if err != nil {
		return extent{}, unreadable(kind, hash, err)
	}
	e, ok := c.store.find(hash)
	if !ok {
		return extent{}, unreadable(kind, hash, errors.New("its content has another hash"))
	}
	return e, nil
}

// unreadable does not wrap the cause: a lost object must never pass for a file that does not exist.
func unreadable(kind plumbing.ObjectType, hash plumbing.Hash, cause error) error {
	return fmt.Errorf("%w: %s %s: %v", ErrIncomplete, kind, hash, cause)
}

// Read returns an object's content, if it is at most limit bytes.
func Read(from Source, kind plumbing.ObjectType, hash plumbing.Hash, limit int64) ([]byte, error) {
	encoded, err := from.EncodedObject(kind, hash)
	if err != nil {
		return nil, unreadable(kind, hash, err)
	}
	if encoded.Size() > limit {
		return nil, fmt.Errorf("larger than the limit of %d MiB", limit>>20)
	}
	r, err := encoded.Reader()
	if err != nil {
		return nil, unreadable(kind, hash, err)
	}
	data := make([]byte, encoded.Size())
	_, err = io.ReadFull(r, data)
	if err := errors.Join(err, r.Close()); err != nil {
		return nil, unreadable(kind, hash, err)
	}
	return data, nil
}

// Commit decodes a commit. The result does not refer to the Source.
func Commit(from Source, hash plumbing.Hash) (*object.Commit, error) {
	data, err := Read(from, plumbing.CommitObject, hash, maxRecord)
	if err != nil {
		return nil, err
	}
	var encoded plumbing.MemoryObject
	encoded.SetType(plumbing.CommitObject)
	if _, err := encoded.Write(data); err != nil {
		return nil, err
	}
	var commit object.Commit
	if err := commit.Decode(&encoded); err != nil {
		return nil, fmt.Errorf("commit %s: %w", hash, err)
	}
	return &commit, nil
}

// Tree decodes one directory. Unlike go-git's walkers, it turns no failure into a shorter list.
func Tree(from Source, hash plumbing.Hash) ([]object.TreeEntry, error) {
	encoded, err := from.EncodedObject(plumbing.TreeObject, hash)
	if err != nil {
		return nil, unreadable(plumbing.TreeObject, hash, err)
	}
	if encoded.Size() > maxRecord {
		return nil, fmt.Errorf("tree %s is larger than the limit of %d MiB", hash, maxRecord>>20)
	}
	var tree object.Tree
	if err := tree.Decode(encoded); err != nil {
		return nil, unreadable(plumbing.TreeObject, hash, err)
	}
	for _, entry := range tree.Entries {
		if entry.Name == "." || entry.Name == ".." || strings.Contains(entry.Name, "/") {
			return nil, fmt.Errorf("tree %s has an entry named %q, which no file can be", hash, entry.Name)
		}
	}
	return tree.Entries, nil
}

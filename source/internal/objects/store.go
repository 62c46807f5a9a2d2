// Package objects keeps Git objects on disk, in one append-only file with
// deltas resolved, so that a read is one system call, needs no cache and may
// run while a download is being added.
package objects

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"
)

// Source is where objects are read from: a Store, or a repository on disk.
type Source interface {
	EncodedObject(plumbing.ObjectType, plumbing.Hash) (plumbing.EncodedObject, error)
}

// Store may be read from any goroutine, and added to from one at a time.
type Store struct {
	file    *os.File
	named   bool // the system would not remove an open file
	holders atomic.Int32
	end     int64

	mu    sync.RWMutex
	index map[plumbing.Hash]extent
}

// extent is where an object's bytes are in the file.
type extent struct {
	offset, size int64
	kind         plumbing.ObjectType
	whole        bool // a tree, with all that is under it present
}

// New returns an empty store with one holder. Its file has no name, so the
// space returns to the system however the process ends.
func New() (*Store, error) {
	file, err := os.CreateTemp("", "moor-git-")
	if err != nil {
		return nil, fmt.Errorf("making the Git cache (set TMPDIR to a writable directory): %w", err)
	}
	s := &Store{file: file, named: os.Remove(file.Name()) != nil, index: map[plumbing.Hash]extent{}}
	s.Hold()
	return s, nil
}

// Hold keeps the store open until a matching Release.
func (s *Store) Hold() { s.holders.Add(1) }

// Release frees the store when its last holder lets go.
func (s *Store) Release() {
	if s.holders.Add(-1) > 0 {
		return
	}
	_ = s.file.Close()
	if s.named {
		_ = os.Remove(s.file.Name())
	}
}

// Size is the bytes stored. Only the goroutine that adds may ask.
func (s *Store) Size() int64 { return s.end }

// EncodedObject implements Source.
func (s *Store) EncodedObject(kind plumbing.ObjectType, hash plumbing.Hash) (plumbing.EncodedObject, error) {
	e, ok := s.find(hash)
	if !ok || kind != plumbing.AnyObject && kind != e.kind {
		return nil, plumbing.ErrObjectNotFound
	}
	return stored{s, hash, e}, nil
}

// Commits returns the commits whose hashes begin with prefix.
func (s *Store) Commits(prefix string) []plumbing.Hash {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var found []plumbing.Hash
	for hash, e := range s.index {
		if e.kind == plumbing.CommitObject && strings.HasPrefix(hash.String(), prefix) {
			found = append(found, hash)
		}
	}
	return found
}

func (s *Store) find(hash plumbing.Hash) (extent, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	e, ok := s.index[hash]
	return e, ok
}

func (s *Store) record(hash plumbing.Hash, e extent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index[hash] = e
}

func (s *Store) section(e extent) *io.SectionReader {
	return io.NewSectionReader(s.file, e.offset, e.size)
}

// stage writes size bytes past the end of the file, where the next write replaces them unless end moves.
func (s *Store) stage(kind plumbing.ObjectType, size int64, fill func(io.Writer) error) (extent, error) {
	w := io.NewOffsetWriter(s.file, s.end)
	if err := fill(w); err != nil {
		return extent{}, err
	}
	if written, _ := w.Seek(0, io.SeekCurrent); written != size {
		return extent{}, fmt.Errorf("an object has %d bytes, and its header says %d", written, size)
	}
	return extent{offset: s.end, size: size, kind: kind}, nil
}

// add stores an object under the hash of its bytes, so nothing can be filed under a wrong name.
func (s *Store) add(kind plumbing.ObjectType, size int64, fill func(io.Writer) error) (extent, error) {
	hasher := plumbing.NewHasher(kind, size)
	e, err := s.stage(kind, size, func(w io.Writer) error { return fill(io.MultiWriter(w, hasher)) })
	if err != nil {
		return extent{}, err
	}
	hash := hasher.Sum()
	if known, ok := s.find(hash); ok {
		return known, nil
	}
	s.end += size
	s.record(hash, e)
	return e, nil
}

// stored is a read-only plumbing.EncodedObject.
type stored struct {
	store *Store
	hash  plumbing.Hash
	extent
}

func (o stored) Hash() plumbing.Hash             { return o.hash }
func (o stored) Type() plumbing.ObjectType       { return o.kind }
func (o stored) Size() int64                     { return o.size }
func (o stored) Reader() (io.ReadCloser, error)  { return io.NopCloser(o.store.section(o.extent)), nil }
func (o stored) Writer() (io.WriteCloser, error) { return nil, errors.ErrUnsupported }
func (o stored) SetType(plumbing.ObjectType)     {}
func (o stored) SetSize(int64)                   {}

package source

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"

	"moor.dev/moor/source/internal/objects"
)

const (
	// keptCommits is how many of the last used commits outlast a compaction, beside the followed ones.
	keptCommits = 8
	// offeredCommits is how many a download may build on. The server walks the tree of each.
	offeredCommits = 2
	// compactionSlack spares a small repository constant compaction.
	compactionSlack = 32 << 10
)

// commitCache holds a remote's commits, each whole, in one store. When the store
// has doubled, what is still in use is copied to a new one, and the old one goes
// with its last snapshot. So disk and memory follow the tree, not the history.
type commitCache struct {
	adding    sync.Mutex
	compacted int64 // the store's size when it last held nothing spare; under adding

	mu      sync.Mutex
	store   *objects.Store
	reader  *objectReader
	lastUse map[plumbing.Hash]uint64
	clock   uint64
	closed  bool
}

// find returns the commit that a target names, or zero when only a download can tell.
func (c *commitCache) find(want target) plumbing.Hash {
	if !want.Commit.IsZero() {
		return want.Commit
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var found plumbing.Hash
	for hash := range c.lastUse {
		if strings.HasPrefix(hash.String(), want.prefix) {
			if !found.IsZero() {
				return plumbing.ZeroHash
			}
			found = hash
		}
	}
	return found
}

// open returns a checkout to release, or nil when the commit is not cached.
func (c *commitCache) open(hash plumbing.Hash) (*checkout, error) {
	c.mu.Lock()
	store, reader, cached := c.store, c.reader, c.lastUse[hash] > 0
	if cached {
		c.touch(hash)
		store.Hold()
	}
	c.mu.Unlock()
	if !cached {
		return nil, nil
	}
	return newCheckout(reader, hash, store.Release)
}

func (c *commitCache) touch(hash plumbing.Hash) {
	c.clock++
	c.lastUse[hash] = c.clock
}

// recent returns up to n commits, the last used first. It needs c.mu.
func (c *commitCache) recent(n int) []plumbing.Hash {
	all := slices.SortedFunc(maps.Keys(c.lastUse), func(a, b plumbing.Hash) int { return cmp.Compare(c.lastUse[b], c.lastUse[a]) })
	return all[:min(n, len(all))]
}

// add has fill make a commit whole in the store, unless it is cached by now.
func (c *commitCache) add(want target, followed func() []plumbing.Hash, fill func(into *objects.Store, haves []plumbing.Hash) (plumbing.Hash, error)) (plumbing.Hash, error) {
	c.adding.Lock()
	defer c.adding.Unlock()
	store, err := c.hold()
	if err != nil {
		return plumbing.ZeroHash, err
	}
	defer store.Release()
	hash := c.find(want)
	c.mu.Lock()
	cached, haves := c.lastUse[hash] > 0, c.recent(offeredCommits)
	c.mu.Unlock()
	if cached {
		return hash, nil
	}
	if hash, err = fill(store, haves); err == nil {
		c.mu.Lock()
		if !c.closed {
			c.touch(hash)
		}
		c.mu.Unlock()
		if len(haves) == 0 {
			c.compacted = store.Size()
		}
	}
	// A failed download leaves objects behind too.
	if store.Size() > 2*c.compacted+compactionSlack {
		err = cmp.Or(err, c.compact(store, followed()))
	}
	return hash, err
}

// hold returns the store, to release, making it on first use.
func (c *commitCache) hold() (*objects.Store, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, errClosed
	}
	if c.store == nil {
		store, err := objects.New()
		if err != nil {
			return nil, err
		}
		c.store, c.reader, c.lastUse = store, newObjectReader(store), map[plumbing.Hash]uint64{}
	}
	c.store.Hold()
	return c.store, nil
}

func (c *commitCache) compact(old *objects.Store, followed []plumbing.Hash) error {
	c.mu.Lock()
	kept := map[plumbing.Hash]uint64{}
	for _, hash := range append(c.recent(keptCommits), followed...) {
		if used := c.lastUse[hash]; used > 0 {
			kept[hash] = used
		}
	}
	c.mu.Unlock()
	fresh, err := objects.New()
	if err != nil {
		return err
	}
	defer fresh.Release()
	for hash := range kept {
		if err := fresh.Complete(hash, old); err != nil {
			return err
		}
	}
	c.compacted = fresh.Size()
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		fresh.Hold()
		old.Release()
		c.store, c.reader, c.lastUse = fresh, newObjectReader(fresh), kept
	}
	return nil
}

func (c *commitCache) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.store != nil {
		c.store.Release()
	}
	c.store, c.reader, c.lastUse, c.closed = nil, nil, nil, true
}

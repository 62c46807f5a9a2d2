package cluster

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"moor.dev/moor/internal/cluster/watch"
)

const (
	// pollInterval is for what can be read and cannot be watched.
	pollInterval = 25 * time.Second
	// lookupInterval is the least time between two reports of changes to what a chart looked up, which may be as busy as all Pods.
	lookupInterval = 10 * time.Second
)

type objects = []*unstructured.Unstructured

// input is one thing that a Reader has read and now follows.
//
// Its watch carries only metadata, and says when to read again. The server checks rights when a
// watch opens and not afterwards, so a value taken from the watch could outlive the right to it.
type input struct {
	inputKey
	connection *Connection
	changed    func()

	mutex sync.Mutex
	feed  *watch.Subscription
	// borrowed is set when the feed is the process's own, because the identity may read but not watch.
	borrowed bool
	closed   bool
	// reads counts the reads that have started. The changes before the first need no report.
	reads int
	// changes counts what the watch has reported. The cache holds for the count in cachedAt.
	changes, cachedAt int
	cache             objects
	reported          time.Time
	timer             *time.Timer
}

type inputKey struct {
	watch.Query
	// lookup inputs report at most one change for each lookupInterval.
	lookup bool
	// uncached inputs are read each time, because they can be large.
	uncached bool
	// onlyNewest inputs keep one of the objects that their selector matches.
	onlyNewest bool
	// trustsWatch inputs are not read while their watch has no object.
	trustsWatch bool
}

func newInput(connection *Connection, key inputKey, changed func()) *input {
	in := &input{inputKey: key, connection: connection, changed: changed, cachedAt: -1}
	in.feed = connection.Watches.Subscribe(key.Query, nil, "", in.listen)
	return in
}

// read returns the cached objects, or calls fetch if they may have changed or must be fresh.
func (in *input) read(ctx context.Context, freshness Freshness, fetch func() (objects, error)) (objects, error) {
	in.mutex.Lock()
	feed, borrowed := in.feed, in.borrowed
	in.mutex.Unlock()
	watchErr := feed.Await(ctx, "")

	in.mutex.Lock()
	in.reads++
	changes, cache, current := in.changes, in.cache, in.cachedAt == in.changes
	in.mutex.Unlock()
	if current && watchErr == nil && freshness == AsWatched {
		return cache, nil
	}
	if in.trustsWatch && watchErr == nil && len(feed.All()) == 0 {
		return nil, nil
	}
	found, err := fetch()
	if err != nil {
		in.forget() // The right to read may be gone.
		return nil, err
	}
	if watch.IsRefusal(watchErr) && !borrowed && in.connection.ownWatches != nil {
		in.borrowFeed()
		return in.read(ctx, freshness, fetch)
	}

	in.mutex.Lock()
	defer in.mutex.Unlock()
	if watchErr != nil {
		in.reportAfter(pollInterval)
	} else if !in.uncached {
		in.cache, in.cachedAt = found, changes
	}
	return found, nil
}

func (in *input) forget() {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	in.cache, in.cachedAt = nil, -1
}

func (in *input) borrowFeed() {
	in.mutex.Lock()
	in.reads, in.borrowed = 0, true
	in.mutex.Unlock()
	spare := in.connection.ownWatches.Subscribe(in.Query, nil, "", in.listen)
	in.mutex.Lock()
	if !in.closed {
		in.feed, spare = spare, in.feed
	}
	in.mutex.Unlock()
	spare.Close()
}

// listen is called with the feed's lock held, so no method of a feed may be called with in.mutex held.
func (in *input) listen(watch.State, bool) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	in.changes++
	switch {
	case in.reads == 0:
	case in.lookup:
		in.reportAfter(time.Until(in.reported.Add(lookupInterval)))
	default:
		in.changed()
	}
}

func (in *input) reportAfter(delay time.Duration) {
	if in.timer != nil || in.closed {
		return
	}
	in.timer = time.AfterFunc(delay, func() {
		in.mutex.Lock()
		defer in.mutex.Unlock()
		in.timer, in.reported = nil, time.Now()
		if !in.closed {
			in.changed()
		}
	})
}

func (in *input) close() {
	in.mutex.Lock()
	in.closed = true
	feed := in.feed
	in.mutex.Unlock()
	feed.Close()
}

package worker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// reviewInterval is how often a queue with waiters looks for a holder to evict.
	reviewInterval = 25 * time.Millisecond
	// shortWork ends by itself sooner than a new worker would start.
	shortWork = 100 * time.Millisecond
	// minPatience is the least time that a holder gets when its namespace has no more than a fair share.
	minPatience = time.Second
)

var errEvicted = errors.New("another render needed this one's place")

// queue shares a fixed number of places between namespaces. A free place goes to the namespace that holds
// the fewest. When none is free, a holder may be evicted, so that long work cannot keep short work waiting.
type queue struct {
	size int

	mutex sync.Mutex
	// holders are in the order in which they got their places.
	holders, waiters []*ticket
	// lastGrant numbers each namespace's newest grant, so that namespaces take turns.
	lastGrant map[string]int
	grants    int
	reviewing bool
}

// ticket is a place in a queue, or a request for one.
type ticket struct {
	queue     *queue
	namespace string
	// patience is how long a holder may keep this ticket waiting. It is longer for longer work.
	patience time.Duration
	// since is when the ticket began to wait, and then when it was granted.
	since   time.Time
	granted chan struct{}
	// promised is set when a holder was evicted for this ticket.
	promised bool
	// blocked is set while the holder waits for another party, and for a spare place. Any waiter may then evict it.
	blocked atomic.Bool
	// ctx ends when the holder must release its place.
	ctx    context.Context
	cancel context.CancelCauseFunc
}

func newQueue(size int) *queue { return &queue{size: size, lastGrant: map[string]int{}} }

// wait returns once it has a place for work that is expected to take so long.
func (q *queue) wait(ctx context.Context, namespace string, expected time.Duration) (*ticket, error) {
	t := &ticket{queue: q, namespace: namespace, patience: max(minPatience, 4*expected), since: time.Now(), granted: make(chan struct{})}
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	q.mutex.Lock()
	q.waiters = append(q.waiters, t)
	q.grant()
	// Work that has run long is unlikely to end before the next review, so the first in line does not wait for that.
	if len(q.waiters) > 0 && slices.MinFunc(q.waiters, q.compare) == t {
		q.evictFor([]*ticket{t}, shortWork)
	}
	q.mutex.Unlock()
	select {
	case <-t.granted:
		return t, nil
	case <-ctx.Done():
		t.release()
		return nil, context.Cause(ctx)
	}
}

// spare returns a place that is free, or nil. Its holder is the first to be evicted.
func (q *queue) spare(ctx context.Context, namespace string) *ticket {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if len(q.holders) >= q.size || ctx.Err() != nil {
		return nil
	}
	t := &ticket{queue: q, namespace: namespace, since: time.Now()}
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	t.blocked.Store(true)
	q.holders = append(q.holders, t)
	return t
}

// release gives up the place. It may be called more than once.
func (t *ticket) release() {
	q := t.queue
	q.mutex.Lock()
	defer q.mutex.Unlock()
	t.cancel(nil)
	isThis := func(other *ticket) bool { return other == t }
	q.holders, q.waiters = slices.DeleteFunc(q.holders, isThis), slices.DeleteFunc(q.waiters, isThis)
	q.grant()
}

func (t *ticket) isEvicted() bool { return errors.Is(context.Cause(t.ctx), errEvicted) }

func (q *queue) grant() {
	for len(q.waiters) > 0 && len(q.holders) < q.size {
		next := slices.MinFunc(q.waiters, q.compare)
		q.waiters = slices.DeleteFunc(q.waiters, func(t *ticket) bool { return t == next })
		q.holders = append(q.holders, next)
		q.grants++
		q.lastGrant[next.namespace], next.since = q.grants, time.Now()
		close(next.granted)
	}
	if len(q.waiters) == 0 {
		clear(q.lastGrant)
	} else if !q.reviewing {
		q.reviewing = true
		time.AfterFunc(reviewInterval, q.review)
	}
}

// compare puts first the waiter that is to be served first.
func (q *queue) compare(a, b *ticket) int {
	switch {
	case a.promised && !b.promised:
		return -1
	case b.promised && !a.promised:
		return 1
	case a.namespace == b.namespace:
		return a.since.Add(a.patience).Compare(b.since.Add(b.patience))
	}
	byShare := cmp.Compare(q.heldBy(a.namespace), q.heldBy(b.namespace))
	return cmp.Or(byShare, cmp.Compare(q.lastGrant[a.namespace], q.lastGrant[b.namespace]))
}

func (q *queue) heldBy(namespace string) int {
	count := 0
	for _, holder := range q.holders {
		if holder.namespace == namespace {
			count++
		}
	}
	return count
}

func (q *queue) review() {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.reviewing = false
	slices.SortStableFunc(q.waiters, q.compare)
	q.evictFor(q.waiters, 0)
	q.grant()
}

// evictFor evicts at most one holder of at least minAge: the newest that the first possible waiter may replace.
func (q *queue) evictFor(waiters []*ticket, minAge time.Duration) {
	if slices.ContainsFunc(q.holders, func(holder *ticket) bool { return holder.ctx.Err() != nil }) {
		return // A place is about to be free.
	}
	for _, waiter := range waiters {
		for _, holder := range slices.Backward(q.holders) {
			if time.Since(holder.since) >= minAge && q.mayReplace(waiter, holder) {
				waiter.promised = true
				holder.cancel(errEvicted)
				return
			}
		}
	}
}

func (q *queue) mayReplace(waiter, holder *ticket) bool {
	excess, age := q.heldBy(holder.namespace)-q.heldBy(waiter.namespace), time.Since(holder.since)
	switch {
	case holder.blocked.Load():
		return true
	case holder == q.holders[0]:
		// Evicted work starts again, so the oldest must be left to finish.
		return false
	case excess > 1:
		return age > shortWork
	case excess == 1 || holder.namespace == waiter.namespace:
		return age > waiter.patience
	}
	return false
}

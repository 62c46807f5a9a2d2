package kube

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// reservedSlots is how many requests a namespace may have in flight while others have filled the limit.
	// All such requests together can at most double the limit.
	reservedSlots = 4
	// slowRequest is when a request stops counting towards the limit. It probably waits for a webhook
	// or for the end of a 429, and only its own Sync should have to wait with it.
	slowRequest = 500 * time.Millisecond
	// listBytes is a namespace's allowance for ListBounded.
	listBytes = 64 << 20
)

// caller is one Sync, for the purpose of sharing slots.
type caller struct{ namespace string }

type callerKey struct{}

var anonymous = &caller{}

// WithNamespace marks the requests made under the returned context as those of one Sync in the
// namespace. Slots are shared evenly between namespaces, and then between the Syncs of each.
func WithNamespace(ctx context.Context, namespace string) context.Context {
	return context.WithValue(ctx, callerKey{}, &caller{namespace})
}

func callerOf(ctx context.Context) *caller {
	who, _ := ctx.Value(callerKey{}).(*caller)
	return cmp.Or(who, anonymous)
}

// Slots bounds the requests in flight to one cluster.
type Slots struct {
	limit int
	// lists has an *allowance for each namespace.
	lists sync.Map

	mutex sync.Mutex
	// counted is the number of requests in flight that are not yet slow. The maps count slow ones too.
	counted     int
	byNamespace map[string]int
	byCaller    map[*caller]int
	waiting     []*slot
}

type slot struct {
	caller  *caller
	granted chan struct{}
	counted bool
}

// NewSlots returns slots for about limit requests at once.
func NewSlots(limit int) *Slots {
	return &Slots{limit: limit, byNamespace: map[string]int{}, byCaller: map[*caller]int{}}
}

func (s *Slots) listAllowance(ctx context.Context) *allowance {
	lists, _ := s.lists.LoadOrStore(callerOf(ctx).namespace, &allowance{of: "the lists that this namespace's Syncs read", limit: listBytes})
	return lists.(*allowance)
}

func (s *Slots) acquire(ctx context.Context) (release func(), err error) {
	mine := &slot{caller: callerOf(ctx), granted: make(chan struct{})}
	s.change(func() { s.waiting = append(s.waiting, mine) })
	select {
	case <-mine.granted:
	case <-ctx.Done():
		s.change(func() { s.leave(mine) })
		return nil, context.Cause(ctx)
	}
	timer := time.AfterFunc(slowRequest, func() { s.change(func() { s.uncount(mine) }) })
	return func() {
		timer.Stop()
		s.change(func() { s.leave(mine) })
	}, nil
}

// change makes a change under the lock, and then grants the slots that it has made available.
func (s *Slots) change(do func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	do()
	for len(s.waiting) > 0 && s.counted < 2*s.limit {
		next := slices.MinFunc(s.waiting, s.compareUse)
		if s.counted >= s.limit && s.byNamespace[next.caller.namespace] >= reservedSlots {
			return
		}
		s.stopWaiting(next)
		s.counted++
		s.byNamespace[next.caller.namespace]++
		s.byCaller[next.caller]++
		next.counted = true
		close(next.granted)
	}
}

func (s *Slots) compareUse(a, b *slot) int {
	if a.caller == b.caller {
		return 0
	}
	return cmp.Or(s.byNamespace[a.caller.namespace]-s.byNamespace[b.caller.namespace], s.byCaller[a.caller]-s.byCaller[b.caller])
}

func (s *Slots) stopWaiting(which *slot) (wasWaiting bool) {
	i := slices.Index(s.waiting, which)
	if i >= 0 {
		s.waiting = slices.Delete(s.waiting, i, i+1)
	}
	return i >= 0
}

func (s *Slots) uncount(which *slot) {
	if which.counted {
		which.counted = false
		s.counted--
	}
}

func (s *Slots) leave(which *slot) {
	if s.stopWaiting(which) {
		return
	}
	s.uncount(which)
	decrement(s.byNamespace, which.caller.namespace)
	decrement(s.byCaller, which.caller)
}

func decrement[K comparable](counts map[K]int, key K) {
	counts[key]--
	if counts[key] == 0 {
		delete(counts, key)
	}
}

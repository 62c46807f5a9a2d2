package sync

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/util/workqueue"

	"moor.dev/moor/api"
)

// scheduler serves the Syncs of one shard for one term as leader. Passes and tending have a queue
// each, so drift is repaired while a pass waits for Git or a render.
type scheduler struct {
	*daemon
	ctx             context.Context
	passing, caring workqueue.TypedRateLimitingInterface[string]

	mutex   sync.Mutex
	tenures map[string]*tenure
	// waiting has the Syncs that a change to another Sync may wake.
	waiting map[string]bool
}

func newQueue(longest time.Duration) workqueue.TypedRateLimitingInterface[string] {
	return workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](500*time.Millisecond, longest))
}

// serve runs until ctx ends and every pass has stopped.
func (d *daemon) serve(ctx context.Context) {
	s := &scheduler{daemon: d, ctx: ctx, passing: newQueue(2 * time.Minute), caring: newQueue(10 * time.Second),
		tenures: map[string]*tenure{}, waiting: map[string]bool{}}
	d.directory.listen(s.syncChanged)
	d.leading.Store(s)
	for _, listed := range d.directory.all() {
		s.syncChanged(nil, listed)
	}
	var workers sync.WaitGroup
	workers.Go(func() { dispatch(s.passing, &workers, s.reconcile) })
	workers.Go(func() { dispatch(s.caring, &workers, s.care) })
	<-ctx.Done()
	d.leading.Store(nil)
	d.directory.listen(nil)
	s.passing.ShutDown()
	s.caring.ShutDown()
	workers.Wait()
	for key := range s.tenures {
		s.dismiss(key)
	}
}

// dispatch gives each key a goroutine of its own, so that none waits behind another's slow remote.
// The queue hands out a key once at a time.
func dispatch(queue workqueue.TypedRateLimitingInterface[string], workers *sync.WaitGroup, handle func(key string)) {
	for {
		key, closed := queue.Get()
		if closed {
			return
		}
		workers.Go(func() {
			defer queue.Done(key)
			handle(key)
		})
	}
}

func (d *daemon) serves(s *listed) bool { return s != nil && s.Labels[api.ShardLabel] == d.Shard }

// syncChanged decides what a change to a Sync sets going. A change to its status starts no pass of its own.
func (s *scheduler) syncChanged(before, after *listed) {
	either := after
	if either == nil {
		either = before
	}
	key := keyOf(either.Sync)
	respecified := before == nil || after == nil || before.UID != after.UID || before.Generation != after.Generation || s.serves(before) != s.serves(after)
	s.wakeDependants(either.Sync, respecified)
	if after == nil {
		s.renderer.Forget(key) // it may have been rendered only as another's sibling
	}
	if !s.serves(before) && !s.serves(after) {
		return
	}
	if t := s.tenure(key); t != nil && respecified {
		if !s.keeps(t, after) {
			t.stop()
		}
		t.respecify()
	}
	changed := func(annotation string) bool {
		return after.Annotations[annotation] != before.Annotations[annotation] && after.Annotations[annotation] != ""
	}
	if respecified || changed(api.RequestedAtAnnotation) || changed(api.ApproveAnnotation) || !slices.Equal(before.Finalizers, after.Finalizers) {
		s.passing.Forget(key)
		s.passing.Add(key)
	}
}

func (s *scheduler) wakeDependants(changed *api.Sync, respecified bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for key := range s.waiting {
		waiter := s.directory.get(key)
		if waiter != nil && waiter.Namespace == changed.Namespace && waiter.Name != changed.Name && (respecified || slices.Contains(waiter.Spec.DependsOn, changed.Name)) {
			s.passing.Add(key)
		}
	}
}

func (s *scheduler) setWaiting(key string, waiting bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.waiting[key] = true; !waiting {
		delete(s.waiting, key)
	}
}

func (s *scheduler) tenure(key string) *tenure {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.tenures[key]
}

// isActive reports whether this daemon has work to do for a Sync.
func (s *scheduler) isActive(sync *listed) bool {
	if !s.serves(sync) || sync.undecodable != nil {
		return false
	}
	if sync.DeletionTimestamp != nil {
		return slices.Contains(sync.Finalizers, api.Finalizer)
	}
	return !sync.Spec.Suspend
}

func (s *scheduler) keeps(t *tenure, sync *listed) bool {
	return s.isActive(sync) && sync.UID == t.uid && s.accountOf(sync.Sync) == t.account && sync.Spec.Mode == t.mode && (sync.DeletionTimestamp != nil) == t.deleting
}

func (s *scheduler) dismiss(key string) {
	s.mutex.Lock()
	t := s.tenures[key]
	delete(s.tenures, key)
	delete(s.waiting, key)
	s.mutex.Unlock()
	if t != nil {
		t.close()
	}
}

// reconcile does what a Sync needs now: a pass, its deletion, or nothing.
func (s *scheduler) reconcile(key string) {
	if s.ctx.Err() != nil {
		return
	}
	sync := s.directory.get(key)
	if t := s.tenure(key); t != nil && (t.ctx.Err() != nil || !s.keeps(t, sync)) {
		s.dismiss(key)
	}
	failed, err := s.attend(key, sync)
	if err != nil && s.ctx.Err() == nil && s.directory.get(key) != nil {
		s.Log.Warn("the pass will be tried again", zap.String("sync", key), zap.Error(err))
	}
	if failed || err != nil {
		s.passing.AddRateLimited(key)
	} else {
		s.passing.Forget(key)
	}
}

func (s *scheduler) attend(key string, sync *listed) (failed bool, err error) {
	if !s.serves(sync) {
		s.metrics.forget(key)
		return false, nil
	}
	if sync.undecodable != nil {
		return false, s.reportUndecodable(sync)
	}
	if sync.DeletionTimestamp == nil {
		if err := s.matchFinalizer(s.ctx, sync.Sync); err != nil {
			return false, err
		}
	}
	if !s.isActive(sync) {
		return false, nil
	}
	t := s.tenure(key)
	if t == nil {
		if t, err = s.appoint(sync.Sync); err != nil {
			return false, err
		}
	}
	return t.attend()
}

func (s *scheduler) reportUndecodable(sync *listed) error {
	o := order{sync: sync.Sync, request: sync.Annotations[api.RequestedAtAnnotation]}
	status := withReadiness(withEnding(sync.Status, o, ending{}.failed(reasonInvalid, sync.undecodable)), sync.Sync)
	return (&session{engine: s.engine, key: keyOf(sync.Sync), status: status, written: sync.Status}).publish(s.ctx, sync.Sync)
}

// care tends a Sync's objects between its passes.
func (s *scheduler) care(key string) {
	t := s.tenure(key)
	if t == nil {
		return
	}
	if err := t.care(); err != nil && t.ctx.Err() == nil {
		s.Log.Warn("tending will be tried again", zap.String("sync", key), zap.Error(err))
		s.caring.AddRateLimited(key)
	} else {
		s.caring.Forget(key)
	}
}

package controller

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"moor.dev/moor/api"
	"moor.dev/moor/internal/cluster/kube"
	"moor.dev/moor/inventory"
	"moor.dev/moor/sync/internal/gate"
	"moor.dev/moor/sync/internal/pass"
)

const (
	// floatingInterval is the least time between looks at remote bases and charts, which no commit announces.
	floatingInterval = time.Minute
	// remoteCheck is the reason for the pass that follows each floatingInterval.
	remoteCheck = "remote content may have changed"
	// observeDelay batches the changes to objects that a Sync does not repair.
	observeDelay = time.Second
)

// role is what a worker does for its Sync.
type role int

const (
	enforcing role = iota
	observing
	suspended
	deleting
)

func roleOf(sync *api.Sync) role {
	switch {
	case sync.DeletionTimestamp != nil:
		return deleting
	case sync.Spec.Suspend:
		return suspended
	case sync.Spec.Mode == api.Observe:
		return observing
	}
	return enforcing
}

// workerEvents are how a reconciler asks for work. They do not block.
type workerEvents struct {
	objectsChanged func()
	inputsChanged  func(reason string)
	commitArrived  func()
}

// worker serves one Sync until that is replaced, or gets another identity or role.
type worker struct {
	controller *controller
	reconciler reconciler
	images     imageUpdater
	log        *zap.Logger
	ctx        context.Context
	stop       context.CancelFunc
	timers     timers

	key     types.NamespacedName
	uid     types.UID
	account string
	role    role

	// hasRun is true after the first pass. Health is not reported before that.
	hasRun   atomic.Bool
	restored atomic.Bool
	// monitoring is held while the monitor queue uses the reconciler.
	monitoring sync.Mutex
	// since is the oldest listing of the remote's refs that the next pass may use.
	since atomic.Pointer[time.Time]

	// These belong to the goroutine of the pass.
	generation         int64
	requestedAt, retry string
	refresh            bool
	nextFullCheck      time.Time
}

func newWorker(ctx context.Context, c *controller, sync *api.Sync) (*worker, error) {
	key := sync.Key()
	w := &worker{
		controller: c, log: c.log.With(zap.Stringer("sync", key)), key: key, uid: sync.UID, account: c.backend.accountOf(sync),
		role: roleOf(sync), requestedAt: sync.Status.HandledRequest, retry: unfinishedRetry(sync),
	}
	events := workerEvents{
		objectsChanged: func() { c.monitors.add(key, "an object changed") },
		inputsChanged:  func(reason string) { c.passes.add(key, reason) },
		commitArrived:  func() { c.passes.restart(key, "the ref moved") },
	}
	if w.role == observing || w.role == deleting {
		events.objectsChanged = func() { c.passes.addAfter(key, observeDelay, "an object changed") }
	}
	w.ctx, w.stop = context.WithCancel(kube.WithNamespace(ctx, key.Namespace))
	var err error
	w.reconciler, w.images, err = c.backend.open(w.ctx, sync, events)
	if err != nil {
		w.stop()
		return nil, err
	}
	w.requirePoll()
	if w.role == enforcing || w.role == observing {
		w.planFullCheck()
	}
	return w, nil
}

// unfinishedRetry returns a request to retry that an earlier worker answered, but with a pass that
// did not reach the objects.
func unfinishedRetry(sync *api.Sync) string {
	retry, synced := sync.Annotations[api.RetryAnnotation], meta.FindStatusCondition(sync.Status.Conditions, api.Synced)
	early := []string{api.ReasonSourceFailed, api.ReasonRenderFailed, api.ReasonClusterFailed, api.ReasonDependsOn}
	if retry == sync.Status.HandledRequest && synced != nil && slices.Contains(early, synced.Reason) {
		return retry
	}
	return ""
}

func (w *worker) close() {
	w.stop()
	w.timers.stop()
	w.images.Close()
	w.monitoring.Lock()
	defer w.monitoring.Unlock()
	w.reconciler.Close()
}

func (w *worker) stopAfterRestore() {
	w.restored.Store(true)
	w.stop()
}

func (w *worker) fits(cached *cachedSync) bool {
	c := w.controller
	return c.needsWorker(cached) && cached.UID == w.uid && roleOf(cached.Sync) == w.role && c.backend.accountOf(cached.Sync) == w.account
}

// statusFor returns the status that a closed worker last wrote, if the next worker should start from
// it. The cache may not have seen that write yet.
func (w *worker) statusFor(cached *cachedSync) *api.Status {
	// If the worker still fits, what stopped it has been undone, and `moor apply` may have written meanwhile.
	if cached == nil || cached.UID != w.uid || w.role == suspended || w.restored.Load() || w.fits(cached) {
		return nil
	}
	return new(w.reconciler.Published())
}

// current returns the Sync as it is now, or nil when this worker no longer fits it.
func (w *worker) current() *api.Sync {
	if cached := w.controller.cache.get(w.key); w.ctx.Err() == nil && w.fits(cached) {
		return cached.Sync
	}
	return nil
}

func (w *worker) requirePoll() { w.since.Store(new(time.Now())) }

// reconcile runs one pass, and arranges for what must follow it. It reports whether to try again after a backoff.
func (w *worker) reconcile(reasons []string) (retry bool, err error) {
	c, sync := w.controller, w.current()
	switch {
	case sync == nil:
		c.passes.add(w.key, "the Sync changed")
		return false, nil
	case w.role == suspended:
		w.hasRun.Store(true)
		c.monitors.add(w.key, "the Sync is suspended")
		return false, nil
	}
	if w.role == enforcing {
		w.images.Configure(w.ctx, sync)
	}
	// This is registered before the pass reads the others, or a change just after would be missed.
	c.waiters.set(w.key, wait{upstreams: len(sync.Spec.DependsOn) > 0 || sync.Spec.Promotion != nil})
	ancestors := gate.Ancestors(sync, c.cache)
	w.log.Debug("a pass starts", zap.Strings("because", reasons))
	started := time.Now()
	var result pass.Result
	if w.role == deleting {
		result, _, err = w.reconciler.Finalize(w.ctx, sync)
	} else {
		result, err = w.runPass(sync, reasons)
	}
	if errors.Is(err, pass.ErrOutdated) || w.ctx.Err() != nil {
		w.log.Debug("the pass was stopped", zap.Error(err))
		return false, nil
	}
	outcome := outcomeOf(result)
	w.log.Debug("the pass has ended", zap.String("decision", result.Decision), zap.String("outcome", outcome),
		zap.String("reason", result.Reason))
	c.metrics.Passed(outcome, time.Since(started))
	c.waiters.set(w.key,
		wait{upstreams: result.AwaitsUpstreams, anySpec: result.AwaitsSiblings || result.AwaitsUpstreams && result.Backoff})
	// Few passes wait for an ancestor, so that wait is not registered in advance.
	if result.AwaitsUpstreams && !slices.Equal(ancestors, gate.Ancestors(sync, c.cache)) {
		c.passes.add(w.key, "an ancestor changed")
	}
	w.passAt(result.RunAgain, "the time that the last pass waited for has come")
	return result.Backoff, err
}

func outcomeOf(result pass.Result) string {
	switch {
	case result.Failed:
		return "failed"
	case result.Waiting:
		return "waiting"
	}
	return "applied"
}

func (w *worker) runPass(sync *api.Sync, reasons []string) (pass.Result, error) {
	request := w.nextRequest(sync)
	request.OnlyRemote = slices.Equal(reasons, []string{remoteCheck})
	result, err := w.reconciler.Run(w.ctx, request)
	if errors.Is(err, pass.ErrOutdated) || w.ctx.Err() != nil {
		return result, err
	}
	w.hasRun.Store(true)
	w.refresh = false
	if result.Applied {
		w.retry = ""
	}
	if request.Verify && !result.Waiting {
		w.planFullCheck()
	}
	w.followUp(result.Report)
	w.controller.monitors.add(w.key, "a pass has ended")
	var floating time.Time
	if result.Floating {
		floating = time.Now().Add(max(floatingInterval, pass.Interval(sync)))
	}
	w.passAt(floating, remoteCheck)
	return result, err
}

func (w *worker) nextRequest(sync *api.Sync) pass.Request {
	requestedAt := sync.Annotations[api.RequestedAtAnnotation]
	if requestedAt != w.requestedAt && requestedAt != "" {
		w.requestedAt, w.refresh = requestedAt, true
		if sync.Annotations[api.RetryAnnotation] == requestedAt {
			w.retry = requestedAt
		}
		w.requirePoll()
	}
	// A new spec usually goes with a new commit, and must not be tried on the old one.
	if sync.Generation != w.generation {
		w.generation = sync.Generation
		w.requirePoll()
	}
	return pass.Request{
		Sync: sync, Since: *w.since.Load(), RequestedAt: requestedAt, Retry: w.retry, Refresh: w.refresh,
		Verify: !time.Now().Before(w.nextFullCheck),
	}
}

func (w *worker) monitor() error {
	w.monitoring.Lock()
	defer w.monitoring.Unlock()
	sync := w.current()
	if sync == nil || !w.hasRun.Load() {
		return nil
	}
	if w.role == suspended {
		report, err := w.reconciler.MonitorSuspended(w.ctx, sync)
		w.monitorAt(report.Again)
		if apierrors.IsConflict(err) { // the newer Sync is on its way to the cache
			return nil
		}
		return err
	}
	report, err := w.reconciler.Monitor(w.ctx, sync, true)
	w.followUp(report)
	return err
}

func (w *worker) followUp(report inventory.Report) {
	if report.Resume {
		w.controller.passes.add(w.key, "what the last pass waited for has happened")
	}
	w.monitorAt(report.Again)
}

// planFullCheck spreads the Syncs' full checks, so that a restart does not line them up.
func (w *worker) planFullCheck() {
	period := w.controller.fullCheck
	w.nextFullCheck = time.Now().Add(period - rand.N(cmp.Or(period/4, 1)))
	w.passAt(w.nextFullCheck, "a full check is due")
}

// passAt keeps one timer for each reason.
func (w *worker) passAt(when time.Time, reason string) {
	w.timers.set(reason, when, func() { w.controller.passes.add(w.key, reason) })
}

func (w *worker) monitorAt(when time.Time) {
	w.timers.set("monitor", when, func() { w.controller.monitors.add(w.key, "a timer") })
}

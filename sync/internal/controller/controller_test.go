package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"moor.dev/moor/api"
	"moor.dev/moor/inventory"
	"moor.dev/moor/sync/internal/metrics"
	"moor.dev/moor/sync/internal/pass"
)

// harness runs a controller on the fake clock of testing/synctest. The controller makes no request
// itself, so the harness stands in for the passes, and records when each is asked for.
type harness struct {
	t       *testing.T
	cache   *syncCache
	started time.Time
	version int

	mutex sync.Mutex
	// result, if set, says how each pass ends.
	result   func(ctx context.Context, request pass.Request) pass.Result
	calls    []string
	requests []pass.Request
	events   map[string]workerEvents
}

func withController(t *testing.T, test func(h *harness)) {
	synctest.Test(t, func(t *testing.T) {
		h := &harness{t: t, cache: newSyncCache(), started: time.Now(), events: map[string]workerEvents{}}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go newController(zap.NewNop(), metrics.New(), h.cache, h, Options{FullCheck: time.Hour}).run(ctx)
		synctest.Wait()
		test(h)
	})
}

// edit changes or creates a Sync as the API server would, and lets the controller react.
func (h *harness) edit(name string, change func(*api.Sync)) {
	next := &api.Sync{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, Generation: 1, Annotations: map[string]string{}}}
	if before := h.cache.Get(next.Key()); before != nil {
		next = before.DeepCopy()
	}
	spec := fmt.Sprint(next.Spec)
	h.version++
	next.ResourceVersion = fmt.Sprint(100 + h.version)
	change(next)
	if fmt.Sprint(next.Spec) != spec {
		next.Generation++
	}
	h.cache.set(next.Key(), &cachedSync{Sync: next})
	synctest.Wait()
}

func (h *harness) create(name string) { h.edit(name, func(*api.Sync) {}) }

func (h *harness) setResult(result func(context.Context, pass.Request) pass.Result) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.result = result
}

func (h *harness) record(call, name string) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.calls = append(h.calls, fmt.Sprintf("%s %s %s", call, name, time.Since(h.started)))
}

// expect lets time go by, and compares the calls of one kind since the last expect.
func (h *harness) expect(duration time.Duration, kind string, want ...string) {
	h.t.Helper()
	time.Sleep(duration)
	synctest.Wait()
	h.mutex.Lock()
	defer h.mutex.Unlock()
	var got []string
	for _, call := range h.calls {
		if rest, is := strings.CutPrefix(call, kind+" "); is {
			got = append(got, rest)
		}
	}
	h.calls = nil
	if !slices.Equal(got, want) {
		h.t.Errorf("got the %s calls %q, want %q", kind, got, want)
	}
}

func (h *harness) lastRequest() pass.Request {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.requests[len(h.requests)-1]
}

func (h *harness) eventsOf(name string) workerEvents {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.events[name]
}

func (h *harness) open(_ context.Context, sync *api.Sync, events workerEvents) (reconciler, imageUpdater, error) {
	h.record("open", sync.Name+" from "+cmp.Or(sync.Status.AppliedCommit, "nothing"))
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.events[sync.Name] = events
	return recordingReconciler{h, sync.Name}, noImageUpdates{}, nil
}

type noImageUpdates struct{}

func (noImageUpdates) Configure(context.Context, *api.Sync) {}
func (noImageUpdates) Close()                               {}

func (h *harness) accountOf(sync *api.Sync) string                       { return sync.Spec.ServiceAccountName }
func (h *harness) matchFinalizer(context.Context, *api.Sync) error       { return nil }
func (h *harness) reportInvalid(context.Context, *api.Sync, error) error { return nil }
func (h *harness) forget(*api.Sync)                                      {}

type recordingReconciler struct {
	harness *harness
	name    string
}

func (r recordingReconciler) Run(ctx context.Context, request pass.Request) (pass.Result, error) {
	h := r.harness
	h.record("pass", r.name)
	h.mutex.Lock()
	h.requests = append(h.requests, request)
	result := h.result
	h.mutex.Unlock()
	if result == nil {
		return pass.Result{Applied: true}, nil
	}
	return result(ctx, request), nil
}

func (r recordingReconciler) Finalize(context.Context, *api.Sync) (pass.Result, bool, error) {
	r.harness.record("finalize", r.name)
	return pass.Result{}, true, nil
}

func (r recordingReconciler) Monitor(context.Context, *api.Sync, bool) (inventory.Report, error) {
	r.harness.record("monitor", r.name)
	return inventory.Report{}, nil
}

func (r recordingReconciler) MonitorSuspended(context.Context, *api.Sync) (inventory.Report, error) {
	r.harness.record("suspended", r.name)
	return inventory.Report{}, nil
}

func (r recordingReconciler) NoteGeneration(int64)  {}
func (r recordingReconciler) Published() api.Status { return api.Status{AppliedCommit: "published"} }
func (r recordingReconciler) Close()                {}

func TestASyncAtRestGetsNoPassBeforeItsFullCheck(t *testing.T) {
	withController(t, func(h *harness) {
		h.create("shop")
		h.edit("shop", func(sync *api.Sync) { sync.Status.Objects = 3 })
		h.expect(44*time.Minute, "pass", "shop 0s")
		if h.lastRequest().Verify {
			t.Error("the first pass was a full check")
		}
		time.Sleep(17 * time.Minute)
		if !h.lastRequest().Verify {
			t.Error("no full check came within its period")
		}
	})
}

func TestOnlyAPassWithNoOtherCauseIsAMereCheckOfRemoteContent(t *testing.T) {
	withController(t, func(h *harness) {
		h.setResult(func(context.Context, pass.Request) pass.Result { return pass.Result{Floating: true} })
		h.create("shop")
		h.expect(90*time.Second, "pass", "shop 0s", "shop 1m0s")
		if !h.lastRequest().OnlyRemote {
			t.Error("the timer's pass would read the cluster again")
		}
		h.eventsOf("shop").commitArrived()
		h.expect(time.Second, "pass", "shop 1m30s")
		if h.lastRequest().OnlyRemote {
			t.Error("a commit's pass would not read the cluster again")
		}
	})
}

func TestAFailureBacksOffUntilACommitArrives(t *testing.T) {
	withController(t, func(h *harness) {
		h.setResult(func(context.Context, pass.Request) pass.Result { return pass.Result{Failed: true, Backoff: true} })
		h.create("shop")
		h.expect(5*time.Second, "pass", "shop 0s", "shop 500ms", "shop 1.5s", "shop 3.5s")
		h.eventsOf("shop").commitArrived()
		h.expect(time.Second, "pass", "shop 5s", "shop 5.5s")
	})
}

func TestAGateOpensByATimer(t *testing.T) {
	withController(t, func(h *harness) {
		opens := time.Now().Add(20 * time.Minute)
		h.setResult(func(context.Context, pass.Request) pass.Result {
			if time.Now().Before(opens) {
				return pass.Result{RunAgain: opens}
			}
			return pass.Result{}
		})
		h.create("shop")
		h.expect(40*time.Minute, "pass", "shop 0s", "shop 20m0s")
	})
}

func TestOnlyAnUpstreamWakesASyncThatWaitsForIt(t *testing.T) {
	withController(t, func(h *harness) {
		h.setResult(func(_ context.Context, request pass.Request) pass.Result {
			return pass.Result{AwaitsUpstreams: request.Sync.Name == "prod"}
		})
		h.create("other")
		h.create("staging")
		h.edit("prod", func(sync *api.Sync) { sync.Spec.Promotion = &api.Promotion{Selector: "stage=canary"} })
		h.expect(time.Second, "pass", "other 0s", "staging 0s", "prod 0s")
		h.edit("other", func(sync *api.Sync) { sync.Status.Objects++ })
		h.expect(time.Second, "pass")
		h.edit("staging", func(sync *api.Sync) { sync.Labels = map[string]string{"stage": "canary"} })
		h.expect(time.Second, "pass", "prod 2s")
		h.edit("staging", func(sync *api.Sync) { sync.Labels = nil })
		h.expect(time.Second, "pass", "prod 3s")
	})
}

func TestAHungPassDelaysNeitherOtherSyncsNorItsOwnRepairs(t *testing.T) {
	withController(t, func(h *harness) {
		h.create("hung")
		h.setResult(func(ctx context.Context, request pass.Request) pass.Result {
			if request.Sync.Name == "hung" {
				<-ctx.Done()
			}
			return pass.Result{}
		})
		h.eventsOf("hung").commitArrived()
		h.expect(time.Second, "pass", "hung 0s", "hung 0s")
		h.eventsOf("hung").objectsChanged()
		h.expect(time.Second, "monitor", "hung 1s")
		h.create("shop")
		h.expect(time.Second, "pass", "shop 2s")
	})
}

func TestARetryLastsUntilAPassHasReachedTheObjects(t *testing.T) {
	withController(t, func(h *harness) {
		h.create("shop")
		h.setResult(func(context.Context, pass.Request) pass.Result { return pass.Result{Failed: true, Backoff: true} })
		h.edit("shop", func(sync *api.Sync) {
			sync.Annotations = map[string]string{api.RequestedAtAnnotation: "now", api.RetryAnnotation: "now"}
		})
		h.setResult(nil)
		time.Sleep(time.Second)
		if got := h.lastRequest(); got.Retry != "now" || got.Refresh {
			t.Errorf("after a failed fetch: got %+v", got)
		}
		h.eventsOf("shop").commitArrived()
		synctest.Wait()
		if got := h.lastRequest().Retry; got != "" {
			t.Errorf("the retry %q was asked for twice", got)
		}
	})
}

func TestSuspendingStopsThePassBeforeItIsReported(t *testing.T) {
	withController(t, func(h *harness) {
		h.setResult(func(ctx context.Context, _ pass.Request) pass.Result {
			<-ctx.Done()
			time.Sleep(3 * time.Second) // a write that is in flight
			return pass.Result{}
		})
		h.create("shop")
		h.edit("shop", func(sync *api.Sync) { sync.Spec.Suspend = true })
		h.expect(2*time.Hour, "suspended", "shop 3s")
		h.eventsOf("shop").inputsChanged("a Secret changed")
		h.expect(time.Minute, "pass")
	})
}

func TestANewWorkerStartsFromTheNewestStatus(t *testing.T) {
	withController(t, func(h *harness) {
		h.create("shop")
		h.edit("shop", func(sync *api.Sync) { sync.Spec.ServiceAccountName = "deployer" })
		h.expect(0, "open", "shop from nothing 0s", "shop from published 0s")
		h.edit("shop", func(sync *api.Sync) { sync.Spec.Suspend = true })
		h.edit("shop", func(sync *api.Sync) { sync.Spec.Suspend, sync.Status.AppliedCommit = false, "moor-apply" })
		h.expect(0, "open", "shop from published 0s", "shop from moor-apply 0s")
		h.edit("shop", func(sync *api.Sync) { sync.ResourceVersion, sync.Status.AppliedCommit = "7", "backup" })
		h.expect(0, "open", "shop from backup 0s")
	})
}

func TestOnlyItsOwnShardIsServed(t *testing.T) {
	withController(t, func(h *harness) {
		h.edit("shop", func(sync *api.Sync) { sync.Labels = map[string]string{api.ShardLabel: "east"} })
		h.expect(time.Second, "pass")
		h.edit("shop", func(sync *api.Sync) { sync.Labels = nil })
		h.expect(time.Second, "pass", "shop 1s")
	})
}

func TestADeletedSyncIsFinalizedOnlyWithTheFinalizer(t *testing.T) {
	withController(t, func(h *harness) {
		h.edit("orphan", func(sync *api.Sync) { sync.DeletionTimestamp = new(metav1.Now()) })
		h.edit("shop", func(sync *api.Sync) {
			sync.DeletionTimestamp, sync.Finalizers = new(metav1.Now()), []string{api.Finalizer}
		})
		h.expect(time.Second, "finalize", "shop 0s")
	})
}

package kube

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// flood starts requests that each hold their slot for the duration, and returns the count of those that have one.
func flood(ctx context.Context, slots *Slots, requests int, duration time.Duration) *atomic.Int32 {
	var inFlight atomic.Int32
	for range requests {
		go func() {
			release, err := slots.acquire(ctx)
			if err != nil {
				return
			}
			defer release()
			inFlight.Add(1)
			defer inFlight.Add(-1)
			select {
			case <-time.After(duration):
			case <-ctx.Done():
			}
		}()
	}
	synctest.Wait()
	return &inFlight
}

func waitForSlot(ctx context.Context, t *testing.T, slots *Slots) time.Duration {
	t.Helper()
	started := time.Now()
	release, err := slots.acquire(ctx)
	if err != nil {
		t.Fatal(err)
	}
	release()
	return time.Since(started)
}

func TestNamespacesShareSlotsEvenlyHoweverManySyncsTheyHave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots := NewSlots(16)
		for range 10 {
			flood(WithNamespace(t.Context(), "busy"), slots, 100, 10*time.Millisecond)
		}
		quiet := flood(WithNamespace(t.Context(), "quiet"), slots, 100, 10*time.Millisecond)
		time.Sleep(25 * time.Millisecond)
		if got := quiet.Load(); got != 8 {
			t.Errorf("the quiet namespace has %d of 16 slots", got)
		}
	})
}

func TestASlowWebhookDoesNotHoldOthersRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots := NewSlots(16)
		if got := flood(WithNamespace(t.Context(), "slow"), slots, 1000, 30*time.Second).Load(); got != 16 {
			t.Errorf("%d requests are in flight, want 16", got)
		}
		if waited := waitForSlot(WithNamespace(t.Context(), "other"), t, slots); waited > 0 {
			t.Errorf("another namespace waited %v", waited)
		}
		if waited := waitForSlot(WithNamespace(t.Context(), "slow"), t, slots); waited > slowRequest {
			t.Errorf("another Sync of the namespace waited %v", waited)
		}
	})
}

func TestManyNamespacesTogetherAtMostDoubleTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots := NewSlots(16)
		var counts []*atomic.Int32
		for n := range 100 {
			counts = append(counts, flood(WithNamespace(t.Context(), strconv.Itoa(n)), slots, 2, time.Hour))
		}
		var inFlight int32
		for _, count := range counts {
			inFlight += count.Load()
		}
		if inFlight != 32 {
			t.Errorf("%d requests are in flight, want 32", inFlight)
		}
	})
}

func TestCancelledRequestsLeaveNothingBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots := NewSlots(8)
		ctx, cancel := context.WithCancel(WithNamespace(t.Context(), "a"))
		flood(ctx, slots, 50, time.Hour)
		time.Sleep(2 * slowRequest)
		cancel()
		synctest.Wait()
		if slots.counted != 0 || len(slots.waiting)+len(slots.byCaller)+len(slots.byNamespace) != 0 {
			t.Errorf("left behind: %+v", slots)
		}
	})
}

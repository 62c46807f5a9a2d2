package worker

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func mustWait(t *testing.T, q *queue, namespace string) *ticket {
	t.Helper()
	held, err := q.wait(t.Context(), namespace, 0)
	if err != nil {
		t.Fatal(err)
	}
	// As a worker does, the holder gives way when it is evicted.
	context.AfterFunc(held.ctx, held.release)
	return held
}

func TestNamespacesTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(1)
		first := mustWait(t, q, "busy")
		served := make(chan string, 6)
		for _, namespace := range []string{"busy", "busy", "busy", "a", "a", "b"} {
			go func() {
				held, _ := q.wait(t.Context(), namespace, 0)
				served <- namespace
				held.release()
			}()
			synctest.Wait()
		}
		first.release()
		var order []string
		for range cap(served) {
			order = append(order, <-served)
		}
		if len(slices.Compact(slices.Sorted(slices.Values(order[:3])))) != 3 {
			t.Errorf("served %v, want each namespace once before any twice", order)
		}
	})
}

func TestEviction(t *testing.T) {
	for _, c := range []struct {
		name, waiter string
		holders      []string
		blocked      bool
		// evicted is the holder that must give way, or -1. It does so within a review of the time after.
		evicted int
		after   time.Duration
	}{
		{"a namespace that has all places", "b", []string{"a", "a"}, false, 1, shortWork},
		{"long work of the same namespace", "a", []string{"a", "a"}, false, 1, minPatience},
		{"a namespace with no place", "c", []string{"a", "b"}, false, 1, minPatience},
		{"equal shares", "a", []string{"a", "b"}, false, -1, 0},
		{"the oldest", "b", []string{"a"}, false, -1, 0},
		{"the oldest, when it waits for another party", "b", []string{"a"}, true, 0, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				q := newQueue(len(c.holders))
				var holders []*ticket
				for _, namespace := range c.holders {
					holders = append(holders, mustWait(t, q, namespace))
				}
				holders[0].blocked.Store(c.blocked)
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				began := time.Now()
				_, err := q.wait(ctx, c.waiter, 0)
				if evicted := slices.IndexFunc(holders, (*ticket).isEvicted); evicted != c.evicted || (err == nil) != (evicted >= 0) {
					t.Fatalf("holder %d was evicted, want %d; the waiter got %v", evicted, c.evicted, err)
				}
				if waited := time.Since(began); err == nil && (waited < c.after || waited > c.after+reviewInterval) {
					t.Errorf("waited %s, want %s", waited, c.after)
				}
			})
		})
	}
}

func TestOnlyLongWorkGivesWayAtOnce(t *testing.T) {
	for age, want := range map[time.Duration]time.Duration{2 * shortWork: 0, shortWork / 2: reviewInterval} {
		synctest.Test(t, func(t *testing.T) {
			q := newQueue(2)
			mustWait(t, q, "a")
			spare := q.spare(t.Context(), "a")
			context.AfterFunc(spare.ctx, spare.release)
			time.Sleep(age)
			began := time.Now()
			mustWait(t, q, "b")
			if waited := time.Since(began); waited != want {
				t.Errorf("waited %s for a place that was held for %s, want %s", waited, age, want)
			}
		})
	}
}

func TestTheTimeLimitCountsOnlyWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool()
		defer pool.Close()
		session := pool.Begin(t.Context(), Options{TimeLimit: 10 * time.Second})
		defer session.End()
		time.Sleep(6 * time.Second)
		session.Wait(func() {
			time.Sleep(time.Hour)
			pool.turns.mutex.Lock()
			defer pool.turns.mutex.Unlock()
			if len(pool.turns.holders) > 0 {
				t.Error("a turn is held across a wait")
			}
		})
		time.Sleep(3 * time.Second)
		if err := session.Context().Err(); err != nil {
			t.Fatalf("after 9 s of work: %v", err)
		}
		time.Sleep(2 * time.Second)
		if cause := context.Cause(session.Context()); cause == nil || errors.Is(cause, context.Canceled) {
			t.Errorf("after 11 s of work: %v", cause)
		}
	})
}

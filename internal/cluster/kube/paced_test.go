package kube

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
)

// slowNetwork answers each request after a delay, and notes the most that it had at once.
type slowNetwork struct {
	delay          time.Duration
	mutex          sync.Mutex
	inFlight, most int
}

func (n *slowNetwork) RoundTrip(request *http.Request) (*http.Response, error) {
	n.count(1)
	defer n.count(-1)
	select {
	case <-time.After(n.delay):
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}

func (n *slowNetwork) count(change int) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.inFlight += change
	n.most = max(n.most, n.inFlight)
}

func send(ctx context.Context, transport http.RoundTripper) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1/", nil)
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestPacedRequestsTakeTurnsAndWaitingIsNotTimed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := &slowNetwork{delay: 400 * time.Millisecond}
		transport := Paced(&rest.Config{}).WrapTransport(network)
		started := time.Now()
		var failures atomic.Int32
		var senders sync.WaitGroup
		for range 100 * pacedInFlight {
			senders.Go(func() {
				if send(WithNamespace(t.Context(), "a"), transport) != nil {
					failures.Add(1)
				}
			})
		}
		senders.Wait()
		if took := time.Since(started); took <= pacedTimeout || failures.Load() > 0 || network.most != pacedInFlight {
			t.Errorf("the requests took %v, %d failed, and %d were in flight at once", took, failures.Load(), network.most)
		}
	})
}

func TestAnUrgentRequestDoesNotWaitItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := &slowNetwork{delay: 100 * time.Millisecond}
		transport := Paced(&rest.Config{}).WrapTransport(network)
		ctx := WithNamespace(t.Context(), "a")
		for range 10 * pacedInFlight {
			go func() { _ = send(ctx, transport) }()
		}
		synctest.Wait()
		started := time.Now()
		if err := send(Urgent(ctx), transport); err != nil || time.Since(started) != network.delay {
			t.Errorf("the request took %v, with the error %v", time.Since(started), err)
		}
	})
}

func TestAPacedRequestThatGetsNoAnswerEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started := time.Now()
		err := send(t.Context(), Paced(&rest.Config{}).WrapTransport(&slowNetwork{delay: time.Hour}))
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(started) != pacedTimeout {
			t.Errorf("the request ended after %v with %v", time.Since(started), err)
		}
	})
}

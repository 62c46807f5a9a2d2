package kube

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

const (
	pacedInFlight = 16
	pacedTimeout  = 30 * time.Second
)

// Paced returns a config for a client that all Syncs share, and that makes no watches. Its requests take turns in
// slots of their own, and each has a time limit that starts with its turn.
//
// One commit can give a thousand Syncs something to write. Sent at once, those requests would each open a
// connection, and keep the server so busy that the daemon loses its Lease.
func Paced(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	slots := NewSlots(pacedInFlight)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return pacedTransport{next: next, slots: slots} })
	return config
}

type urgentKey struct{}

// Urgent marks the requests under the returned context as ones that a Paced client sends at once.
func Urgent(ctx context.Context) context.Context { return context.WithValue(ctx, urgentKey{}, true) }

type pacedTransport struct {
	next  http.RoundTripper
	slots *Slots
}

func (t pacedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	release, err := t.awaitTurn(request.Context())
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	ctx, cancel := context.WithTimeout(request.Context(), pacedTimeout)
	end := sync.OnceFunc(func() {
		cancel()
		release()
	})
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		end()
		return nil, err
	}
	response.Body = endingBody{response.Body, end}
	return response, nil
}

func (t pacedTransport) awaitTurn(ctx context.Context) (release func(), err error) {
	if ctx.Value(urgentKey{}) != nil {
		return func() {}, nil
	}
	return t.slots.acquire(ctx)
}

// endingBody calls end when it is closed.
type endingBody struct {
	io.ReadCloser
	end func()
}

func (b endingBody) Close() error {
	defer b.end()
	return b.ReadCloser.Close()
}

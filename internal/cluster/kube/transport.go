package kube

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
)

// Limits protect the process from a server that it does not trust. The zero value has none.
type Limits struct {
	// ReplyBytes bounds the total size of the replies and watch events that are being read at one time.
	ReplyBytes int64
	// Available is asked before each request. Its error fails the request.
	Available func() error
}

// allowance bounds the total size of some replies while they are being read.
type allowance struct {
	// of names the replies, for the error.
	of      string
	limit   int64
	reading atomic.Int64
}

type allowanceKey struct{}

// transport enforces the limits, and notes how requests and watches end.
type transport struct {
	next      http.RoundTripper
	available func() error
	// replies, if set, is for all replies. Otherwise a request's context may have an allowance.
	replies       *allowance
	interruptions *atomic.Uint64
}

func newTransport(next http.RoundTripper, limits Limits, interruptions *atomic.Uint64) *transport {
	t := &transport{next: next, available: limits.Available, interruptions: interruptions}
	if limits.ReplyBytes > 0 {
		t.replies = &allowance{of: "the cluster's replies", limit: limits.ReplyBytes}
	}
	return t
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.available != nil {
		if err := t.available(); err != nil {
			return nil, err
		}
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		if request.Context().Err() == nil {
			t.interruptions.Add(1)
		}
		return nil, err
	}
	own, _ := request.Context().Value(allowanceKey{}).(*allowance)
	body := &reply{ReadCloser: response.Body, allowance: cmp.Or(t.replies, own)}
	if stream, isWatch := request.Context().Value(streamKey{}).(*stream); isWatch && response.StatusCode == http.StatusOK {
		stream.body.Store(body)
	}
	response.Body = body
	return response, nil
}

// reply is a response's body. What has been read of it counts towards its allowance until it is settled.
type reply struct {
	io.ReadCloser
	// allowance is nil for a reply of any size.
	allowance *allowance
	// complete is set when the server ended the body, rather than the connection breaking.
	complete atomic.Bool

	mutex     sync.Mutex
	unsettled int64
	closed    bool
}

func (r *reply) Read(buffer []byte) (int, error) {
	n, err := r.ReadCloser.Read(buffer)
	if err == io.EOF {
		r.complete.Store(true)
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.allowance == nil || r.closed {
		return n, err
	}
	r.unsettled += int64(n)
	if r.allowance.reading.Add(int64(n)) > r.allowance.limit {
		return 0, fmt.Errorf("%s are larger than the limit of %d MiB", r.allowance.of, r.allowance.limit>>20)
	}
	return n, err
}

func (r *reply) settle() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.allowance != nil {
		r.allowance.reading.Add(-r.unsettled)
	}
	r.unsettled = 0
}

func (r *reply) Close() error {
	r.mutex.Lock()
	r.closed = true
	r.mutex.Unlock()
	r.settle()
	return r.ReadCloser.Close()
}

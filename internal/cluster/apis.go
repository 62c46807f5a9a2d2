package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"moor.dev/moor/internal/cluster/kube"
	"moor.dev/moor/internal/cluster/watch"
)

// UnknownKinds ends the entry of Capabilities for an API that is down, and that has not answered
// since the process started. Whether it has a given kind cannot be said.
const UnknownKinds = "/*"

// registrations are the resources whose objects add APIs to a cluster.
var registrations = []schema.GroupVersionResource{
	{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"},
	{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"},
}

// recheckDelays are the pauses between discoveries after a registration changed, since discovery lags behind it.
var recheckDelays = []time.Duration{time.Second, 4 * time.Second, 15 * time.Second}

type capabilities struct {
	version string
	apis    []string
}

type digest [sha256.Size]byte

func (c capabilities) digest() digest { return sha256.Sum256(fmt.Append(nil, c.version, c.apis)) }

// apis is the APIs that one cluster serves. Every user may discover them, so all identities share it.
type apis struct {
	client  *kube.Client
	watches *watch.Hub

	// started counts the discoveries. turn is held during one, and guards last and kinds.
	started atomic.Uint64
	turn    chan struct{}
	last    discovery
	// kinds has the kinds of each API, from the last time that it answered.
	kinds map[string][]string

	mutex     sync.Mutex
	listeners map[*apiListener]bool
	stop      context.CancelFunc
}

// discovery is what came of asking the cluster once.
type discovery struct {
	number uint64
	found  capabilities
	err    error
}

type apiListener struct {
	changed func()
	// seen is what the listener was last given or told of.
	seen digest
}

func newAPIs(client *kube.Client, watches *watch.Hub) *apis {
	return &apis{client: client, watches: watches, turn: make(chan struct{}, 1), listeners: map[*apiListener]bool{}}
}

// discover returns the APIs, and notes that listener, which may be nil, has seen them.
func (a *apis) discover(ctx context.Context, freshness Freshness, listener *apiListener) (capabilities, error) {
	before := a.started.Load()
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-ctx.Done():
		return capabilities{}, context.Cause(ctx)
	}
	// Any discovery that started after this call will do, so a thousand charts that ask together share one or two.
	isFresh := a.last.number > before
	isWatched := a.last.number > 0 && a.last.err == nil
	if !isFresh && (freshness == Fresh || !isWatched) {
		next := discovery{number: a.started.Add(1)}
		next.found, next.err = a.ask(ctx)
		if ctx.Err() != nil {
			return capabilities{}, context.Cause(ctx)
		}
		a.last = next
	}
	if listener != nil && a.last.err == nil {
		a.mutex.Lock()
		defer a.mutex.Unlock()
		listener.seen = a.last.found.digest()
	}
	return a.last.found, a.last.err
}

func (a *apis) ask(ctx context.Context) (capabilities, error) {
	served, err := a.client.Discover(ctx)
	if err != nil {
		return capabilities{}, err
	}
	found := capabilities{version: served.Version}
	// An API that is down is still installed. A chart that did not see it would have its objects pruned.
	for _, api := range served.Unavailable {
		if kinds, known := a.kinds[api]; known {
			served.Kinds[api] = kinds
		} else {
			found.apis = append(found.apis, api, api+UnknownKinds)
		}
	}
	a.kinds = served.Kinds
	for api, kinds := range served.Kinds {
		found.apis = append(found.apis, api)
		for _, kind := range kinds {
			found.apis = append(found.apis, api+"/"+kind)
		}
	}
	slices.Sort(found.apis)
	found.apis = slices.Compact(found.apis)
	return found, nil
}

// listen calls changed when the APIs come to differ from what discover last gave the listener.
func (a *apis) listen(changed func()) *apiListener {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if len(a.listeners) == 0 {
		ctx, stop := context.WithCancel(context.Background())
		a.stop = stop
		go a.follow(ctx)
	}
	listener := &apiListener{changed: changed}
	a.listeners[listener] = true
	return listener
}

func (a *apis) remove(listener *apiListener) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	delete(a.listeners, listener)
	if len(a.listeners) == 0 {
		a.stop()
	}
}

func (a *apis) follow(ctx context.Context) {
	registered := make(chan struct{}, 1)
	var feeds []*watch.Subscription
	for _, resource := range registrations {
		feed := a.watches.Subscribe(watch.Query{Resource: resource, View: watch.Lists}, nil, "", func(watch.State, bool) {
			select {
			case registered <- struct{}{}:
			default:
			}
		})
		defer feed.Close()
		feeds = append(feeds, feed)
	}
	for _, feed := range feeds {
		_ = feed.Await(ctx, "") // A feed that failed is made up for by polling, below.
	}
	select {
	case <-registered: // The first lists are no change. One check covers the time that they took.
	default:
	}
	var pending []time.Duration
	for {
		complete := a.check(ctx) && !slices.ContainsFunc(feeds, func(feed *watch.Subscription) bool { return feed.Err() != nil })
		var next <-chan time.Time
		if len(pending) > 0 {
			next, pending = time.After(pending[0]), pending[1:]
		} else if !complete {
			next = time.After(pollInterval)
		}
		select {
		case <-next:
		case <-ctx.Done():
			return
		case <-registered:
			time.Sleep(recheckDelays[0])
			pending = recheckDelays[1:]
		}
	}
}

// check tells the listeners for whom the APIs have changed, and reports whether the cluster answered.
func (a *apis) check(ctx context.Context) bool {
	found, err := a.discover(ctx, Fresh, nil)
	if err != nil {
		return false
	}
	now := found.digest()
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for listener := range a.listeners {
		if listener.seen != now && listener.seen != (digest{}) {
			listener.seen = now
			listener.changed()
		}
	}
	return true
}

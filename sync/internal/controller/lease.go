package controller

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// A standby needs up to two jittered retries on top of the duration, and must have the Lease within 15 s.
const (
	leaseDuration = 9 * time.Second
	renewDeadline = 6 * time.Second
	leaseRetry    = 750 * time.Millisecond
)

var errNotLeader = errors.New("this replica does not hold the Lease")

// lease is the right to write. It notes when it was last renewed, since a process that was paused
// learns only later that it has been replaced.
type lease struct {
	resourcelock.Interface
	renewed atomic.Pointer[time.Time]
}

func newLease(config *rest.Config, options Options) (*lease, error) {
	config = rest.CopyConfig(config)
	config.Timeout = renewDeadline / 2 // one lost request must not cost the Lease
	// A client with a dialer gets its own connection, on which a renewal waits behind no other request.
	if config.Dial == nil {
		config.Dial = (&net.Dialer{}).DialContext
	}
	client, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	host, err := os.Hostname()
	return &lease{Interface: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: options.Home, Name: strings.TrimSuffix("moor-"+options.Shard, "-")},
		Client:     client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()[:8]},
	}}, err
}

func (l *lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.note(record, time.Now(), l.Interface.Create(ctx, record))
}

func (l *lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.note(record, time.Now(), l.Interface.Update(ctx, record))
}

func (l *lease) note(record resourcelock.LeaderElectionRecord, sent time.Time, err error) error {
	if record.HolderIdentity != l.Identity() {
		l.renewed.Store(nil)
	} else if err == nil {
		l.renewed.Store(&sent)
	}
	return err
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func (l *lease) isHeld() bool {
	renewed := l.renewed.Load()
	return renewed != nil && time.Since(*renewed) <= leaseDuration-time.Second
}

// guard refuses every write once another replica could have the Lease.
func (l *lease) guard(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		if request.Method != http.MethodGet && !l.isHeld() {
			if request.Body != nil {
				_ = request.Body.Close()
			}
			return nil, errNotLeader
		}
		return next.RoundTrip(request)
	})
}

// lead runs serve whenever this replica has the Lease, until ctx ends. A replica that loses it
// stands by again, so an outage of the API server costs no restart.
func (l *lease) lead(ctx context.Context, log *zap.Logger, serve func(context.Context)) error {
	for ctx.Err() == nil {
		if err := l.term(ctx, log, serve); err != nil {
			return err
		}
	}
	return nil
}

func (l *lease) term(ctx context.Context, log *zap.Logger, serve func(context.Context)) error {
	// The Lease is given up only after the passes have stopped.
	election, resign := context.WithCancel(context.WithoutCancel(ctx))
	serving, stop := context.WithCancel(ctx)
	defer stop()
	won, over := make(chan context.Context, 1), make(chan struct{})
	var elector *leaderelection.LeaderElector
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: l, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: leaseRetry, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) { won <- leading },
			OnStoppedLeading: func() { close(over) },
			OnNewLeader: func(string) {
				if !elector.IsLeader() && l.renewed.Swap(nil) != nil {
					stop()
				}
			},
		},
	})
	if err != nil {
		resign()
		return err
	}
	go elector.Run(election)
	select {
	case leading := <-won:
		log.Info("leading", zap.String("lease", l.Describe()))
		context.AfterFunc(leading, stop)
		serve(serving)
		log.Info("no longer leading")
	case <-serving.Done():
	}
	resign()
	<-over
	l.renewed.Store(nil)
	return nil
}

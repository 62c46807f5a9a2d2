package sync

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"moor.dev/moor/api"
	"moor.dev/moor/source"
	"moor.dev/moor/sync/internal/notify"
)

// daemon is one replica. Each watches the Syncs and serves HTTP; the leader runs the passes.
type daemon struct {
	*engine
	directory *directory
	recorder  record.EventRecorder
	notifier  *notify.Notifier
	// forwarder passes push events on to the leader, so it is not bound to the Lease as other clients are.
	forwarder metadata.Getter
	leading   atomic.Pointer[scheduler]
}

// Run serves Syncs until ctx ends, and returns once their passes have stopped.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	e, err := newEngine(options, source.Options{AllowLocal: options.AllowLocal})
	if err != nil {
		return err
	}
	defer e.close()
	klog.SetLogger(zapr.NewLogger(e.Log.Named("client")))
	d := &daemon{engine: e, directory: &directory{syncs: map[string]*listed{}}, notifier: notify.New(e.Log)}
	defer d.notifier.Close()
	e.beside, e.impersonates = d.directory.in, func(context.Context, string, string) bool { return true }

	config = unthrottled(config)
	config.Wrap(e.metrics.countRequests)
	forwarder, err := metadata.NewForConfig(config)
	if err != nil {
		return err
	}
	d.forwarder = forwarder.Resource(api.Resource())
	lease, err := newLease(config, e.Options)
	if err != nil {
		return err
	}
	config.Wrap(lease.guard)
	if err := e.connect(config); err != nil {
		return err
	}
	events := record.NewBroadcaster()
	defer events.Shutdown()
	events.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: e.core.Events("")})
	d.recorder = events.NewRecorder(runtime.NewScheme(), corev1.EventSource{Component: "moor"})

	stopServing, err := d.listen()
	if err != nil {
		return err
	}
	defer stopServing()
	go d.directory.run(ctx, e.syncs)
	for !d.directory.synced.Load() && sleep(ctx, 20*time.Millisecond) {
	}
	defer e.Log.Info("stopped")
	return lease.lead(ctx, e.Log, d.serve)
}

func (d *daemon) listen() (stop func(), err error) {
	listener, err := net.Listen("tcp", d.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w: give another address with --listen", err)
	}
	server := &http.Server{Handler: d.routes(), ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second,
		WriteTimeout: time.Minute, IdleTimeout: time.Minute, ErrorLog: zap.NewStdLog(d.Log)}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			d.Log.Error("the HTTP server stopped", zap.Error(err))
		}
	}()
	d.Log.Info("listening", zap.Stringer("address", listener.Addr()))
	return func() { _ = server.Close() }, nil
}

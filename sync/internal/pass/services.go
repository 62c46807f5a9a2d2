package pass

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"moor.dev/moor/api"
	"moor.dev/moor/internal/cloud"
	"moor.dev/moor/internal/cluster"
	"moor.dev/moor/internal/cluster/kube"
	"moor.dev/moor/inventory"
	"moor.dev/moor/render"
	"moor.dev/moor/source"
	"moor.dev/moor/sync/internal/metrics"
	"moor.dev/moor/sync/internal/patch"
	"moor.dev/moor/sync/internal/redact"
	"moor.dev/moor/sync/internal/sibling"
	"moor.dev/moor/sync/internal/tree"
)

// Services is what all the passes of a process share.
type Services struct {
	// Log redacts what it is given.
	Log      *zap.Logger
	Redactor *redact.Redactor
	Fetcher  *source.Fetcher
	Metrics  *metrics.Metrics
	// Trees must be told of each change to a Sync.
	Trees    *tree.Watcher
	renderer *render.Renderer

	// The rest is set by Connect.
	Cluster    *inventory.Cluster
	Core       *corev1client.CoreV1Client
	Patcher    *patch.Patcher
	home       Home
	siblings   *sibling.Shared
	slots      applySlots
	identities *cloud.Broker
}

// Home describes the cluster that holds the Syncs.
type Home struct {
	Config *rest.Config
	// Namespace is the daemon's own.
	Namespace string
	// IsDaemon is not set for a command, whose environment describes no identity of the daemon.
	IsDaemon bool
	// ListSyncs returns the Syncs of a namespace, or of all for "".
	ListSyncs func(ctx context.Context, namespace string) ([]*api.Sync, error)
	// MayImpersonate reports whether this process may act as a service account. If not, it acts as itself.
	MayImpersonate func(ctx context.Context, namespace, account string) bool
}

// NewServices returns services that can fetch and render, but have no cluster.
func NewServices(log *zap.Logger, fetching source.Options, renderTimeout time.Duration) (*Services, error) {
	fetcher, err := source.NewFetcher(fetching)
	if err != nil {
		return nil, err
	}
	redactor := &redact.Redactor{}
	s := &Services{
		Log: redactor.Logger(log), Redactor: redactor, Fetcher: fetcher, Metrics: metrics.New(), renderer: render.New(renderTimeout),
	}
	s.Trees = tree.NewWatcher(s.qualifiedAccountOf)
	return s, nil
}

// Unthrottled leaves pacing to moor's own limits and to the server, whose 429s the client honours.
func Unthrottled(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.QPS = -1
	return config
}

// Connect gives the services a cluster. It makes no request.
func (s *Services) Connect(home Home) error {
	config := Unthrottled(home.Config)
	s.home, s.siblings = home, sibling.NewShared(siblingServices{s})
	var err error
	s.Cluster, err = inventory.NewCluster(config, home.Namespace)
	if err != nil {
		return err
	}
	s.Cluster.SameRepository = source.SameRepository
	s.Patcher, err = patch.New(kube.Paced(config))
	if err != nil {
		return err
	}
	config.ContentType = runtime.ContentTypeProtobuf
	s.Core, err = corev1client.NewForConfig(kube.Paced(config))
	s.identities = cloud.NewBroker(s.Core, http.DefaultTransport)
	return err
}

// Close ends the render workers and removes what was fetched.
func (s *Services) Close() {
	s.renderer.Close()
	if err := s.Fetcher.Close(); err != nil {
		s.Log.Warn("the Git cache was not removed", zap.Error(err))
	}
}

// Forget drops what is kept of a Sync that is gone.
func (s *Services) Forget(sync *api.Sync) { s.siblings.Forget(sync.Key()) }

// AccountOf returns the service account that a Sync acts as, or "" for the daemon itself.
func (s *Services) AccountOf(sync *api.Sync) string {
	if sync.Namespace == s.home.Namespace {
		return sync.Spec.ServiceAccountName
	}
	return cmp.Or(sync.Spec.ServiceAccountName, "default")
}

// homeAs returns the connection to the home cluster that has a Sync's identity.
func (s *Services) homeAs(ctx context.Context, sync *api.Sync) (*cluster.Connection, error) {
	account := s.AccountOf(sync)
	if account == "" || !s.home.MayImpersonate(ctx, sync.Namespace, account) {
		return s.Cluster.Connections().Home("")
	}
	return s.Cluster.Connections().Home(fmt.Sprintf("system:serviceaccount:%s:%s", sync.Namespace, account))
}

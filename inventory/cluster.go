package inventory

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"moor.dev/moor/api"
	"moor.dev/moor/inventory/internal/kube"
	"moor.dev/moor/inventory/internal/store"
	"moor.dev/moor/inventory/internal/watch"
)

const (
	requestsInFlight = 64
	requestsPerSync  = 32
)

// Cluster is what all Syncs of a process share: the bound on requests, and each identity's watches.
type Cluster struct {
	config  *rest.Config
	home    string
	slots   kube.Slots
	own     *Identity
	secrets corev1client.SecretsGetter

	mutex      sync.Mutex
	identities map[string]*Identity
}

// Identity is the cluster as one user sees it. Nothing that it has read is shared with another.
type Identity struct {
	client *kube.Client
	hub    *watch.Hub
	// narrow identities watch namespace by namespace, as a Role allows.
	narrow bool
}

// NewCluster connects with config, whose own identity reads and writes inventories. home is the
// namespace that moor is installed in.
func NewCluster(config *rest.Config, home string) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout, config.WarningHandler = -1, 0, rest.NoWarnings{}
	c := &Cluster{config: config, home: home, slots: make(kube.Slots, requestsInFlight), identities: map[string]*Identity{}}
	var err error
	if c.own, err = c.As(""); err != nil {
		return nil, err
	}
	binary := rest.CopyConfig(config)
	binary.ContentType = runtime.ContentTypeProtobuf
	c.secrets, err = corev1client.NewForConfig(binary)
	return c, err
}

// As returns the identity that impersonates user, or the connection's own for "".
func (c *Cluster) As(user string) (*Identity, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if identity := c.identities[user]; identity != nil {
		return identity, nil
	}
	config := rest.CopyConfig(c.config)
	if user != "" {
		config.Impersonate = rest.ImpersonationConfig{UserName: user}
	}
	client, err := kube.New(config, c.slots)
	if err != nil {
		return nil, err
	}
	c.identities[user] = &Identity{client: client, hub: watch.NewHub(client), narrow: user != ""}
	return c.identities[user], nil
}

// recordOf returns another Sync's inventory, which is empty when there is no such Sync.
func (c *Cluster) recordOf(ctx context.Context, name types.NamespacedName) (*store.Record, error) {
	found, err := c.own.client.GetMetadata(ctx, kube.Ref{Kind: kube.Kind{Resource: api.Resource()}, Namespace: name.Namespace, Name: name.Name})
	if err != nil {
		return nil, fmt.Errorf("reading Sync %s: %w", name, err)
	} else if found == nil {
		return &store.Record{}, nil
	}
	return store.New(c.secrets, name, found.UID).Load(ctx)
}

// each calls do for every item, a Sync's share at a time.
func each[T any](items []T, do func(i int, item T)) {
	var group errgroup.Group
	group.SetLimit(requestsPerSync)
	for i, item := range items {
		group.Go(func() error {
			do(i, item)
			return nil
		})
	}
	_ = group.Wait() // do reports its own errors
}

// batches splits sorted items into the runs that compare equal.
func batches[T any](items []T, compare func(a, b T) int) (runs [][]T) {
	for start, i := 0, 1; i <= len(items); i++ {
		if i == len(items) || compare(items[start], items[i]) != 0 {
			runs, start = append(runs, items[start:i]), i
		}
	}
	return runs
}

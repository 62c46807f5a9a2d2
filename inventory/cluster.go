package inventory

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"moor.dev/moor/api"
	"moor.dev/moor/internal/cluster"
	"moor.dev/moor/internal/cluster/kube"
	"moor.dev/moor/inventory/internal/apply"
	"moor.dev/moor/inventory/internal/live"
	"moor.dev/moor/inventory/internal/monitor"
	"moor.dev/moor/inventory/internal/object"
	"moor.dev/moor/inventory/internal/state"
	"moor.dev/moor/inventory/internal/store"
)

// Cluster is the home cluster, which holds the inventories. All Syncs of a process share it.
type Cluster struct {
	// SameRepository, if set, reports whether two addresses spell one repository. A parent uses it to know which of its child Syncs
	// must reach its commit. Without it, the addresses must be equal.
	SameRepository func(a, b string) bool

	home        string
	connections *cluster.Pool
	own         *cluster.Connection
	secrets     corev1client.SecretsGetter
	// ownerMarks has, by the Sync's UID, the marks of the open inventories whose cluster is confirmed.
	ownerMarks *sync.Map
}

// Identity is the cluster as one user sees it. Nothing that it has read is shared with another.
type Identity struct{ connection *cluster.Connection }

// Reader reads the objects that a Sync needs and does not own: credentials, live values, lookups.
type Reader struct{ *reader }

type reader = cluster.Reader

// Reader returns a reader that watches what Live is asked for and calls changed, which must not
// block, when that changes. With a nil changed, it watches nothing.
func (i *Identity) Reader(changed func()) *Reader { return &Reader{i.connection.Reader(changed)} }

// NewCluster connects with config, whose own identity reads and writes inventories. home is the
// namespace that moor is installed in.
func NewCluster(config *rest.Config, home string) (*Cluster, error) {
	c := &Cluster{home: home, connections: cluster.NewPool(config), ownerMarks: &sync.Map{}}
	own, err := c.connections.Home("")
	if err != nil {
		return nil, err
	}
	c.own = own
	binary := kube.Paced(config)
	binary.QPS, binary.Timeout, binary.WarningHandler = -1, 0, rest.NoWarnings{}
	binary.ContentType = runtime.ContentTypeProtobuf
	c.secrets, err = corev1client.NewForConfig(binary)
	return c, err
}

// Connections returns the connections that the cluster's inventories use.
func (c *Cluster) Connections() *cluster.Pool { return c.connections }

// As returns the identity that impersonates user, or the connection's own for "".
func (c *Cluster) As(user string) (*Identity, error) {
	connection, err := c.connections.Home(user)
	if err != nil {
		return nil, err
	}
	return &Identity{connection}, nil
}

// Open returns the inventory of a Sync that acts as identity. changed, which must not block, is
// called when one of its objects changes. Monitor should then be called.
func (c *Cluster) Open(s *api.Sync, identity *Identity, changed func()) *Inventory {
	return c.OpenOn(s, identity.connection, changed)
}

// OpenOn is Open for a Sync whose objects are reached through target. changed is also called when
// the target stops or starts answering, or is replaced by another cluster.
func (c *Cluster) OpenOn(s *api.Sync, target *cluster.Connection, changed func()) *Inventory {
	name := types.NamespacedName{Namespace: s.Namespace, Name: s.Name}
	inspector := live.Inspector{Client: target.Client}
	if !target.IsTarget() && target != c.own {
		inspector.Privileged = c.own.Client
	}
	objects := object.Cluster{Client: target.Client, View: live.NewView(target, name.String(), changed), Inspector: inspector,
		Owner: name.String(), Home: c.home, RecordOf: c.recordOf}
	objects.View.SetSameRepository(c.SameRepository)
	shared := state.New(name, state.Connections{Home: c.own, Target: target}, objects, store.New(c.secrets, name, s.UID))
	return &Inventory{namespace: s.Namespace, syncUID: s.UID, ownerMarks: c.ownerMarks, stopListening: target.OnReachability(changed),
		state: shared, applier: apply.New(shared), monitor: monitor.New(shared)}
}

// OwnerMark returns the value of the owner annotation on a Sync's objects. It makes no request after the Sync's ConfirmCluster.
func (c *Cluster) OwnerMark(ctx context.Context, s *api.Sync) (string, error) {
	owner := store.Owner{Sync: types.NamespacedName{Namespace: s.Namespace, Name: s.Name}}
	if s.Spec.Cluster.SecretRef == "" {
		return owner.String(), nil
	}
	if mark, known := c.ownerMarks.Load(s.UID); known {
		return mark.(string), nil
	}
	record, err := store.New(c.secrets, owner.Sync, s.UID).Load(ctx)
	if err != nil {
		return "", err
	}
	owner.Hub = record.Cluster.Hub
	if len(record.Entries) > 0 {
		return owner.String(), nil
	}
	home, err := c.own.Identify(ctx)
	owner.Hub = home.UID
	return owner.String(), err
}

// Orphan deletes a Sync's inventory and leaves its objects. It needs no connection to the cluster that has them.
func (c *Cluster) Orphan(ctx context.Context, s *api.Sync) error {
	return store.New(c.secrets, types.NamespacedName{Namespace: s.Namespace, Name: s.Name}, s.UID).Discard(ctx)
}

// recordOf returns another Sync's inventory, which is empty when there is no such Sync.
func (c *Cluster) recordOf(ctx context.Context, name types.NamespacedName) (*store.Record, error) {
	ref := kube.Ref{Kind: kube.Kind{Resource: api.Resource()}, Namespace: name.Namespace, Name: name.Name}
	found, err := c.own.Client.GetMetadata(ctx, ref)
	if err != nil {
		return nil, fmt.Errorf("reading Sync %s: %w", name, err)
	} else if found == nil {
		return &store.Record{}, nil
	}
	return store.New(c.secrets, name, found.UID).Load(ctx)
}

package main

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"moor.dev/moor/api"
)

// clockSlack allows for this machine's clock being ahead of the daemon's.
const clockSlack = 3 * time.Second

// vacancy reports whether a Lease is known to have no holder.
type vacancy func(lease types.NamespacedName) bool

// daemons returns a vacancy that reads each Lease once. One that may not be read is not known to be vacant.
func (c *cluster) daemons(ctx context.Context) vacancy {
	leases := c.client.Resource(coordinationv1.SchemeGroupVersion.WithResource("leases"))
	known := map[types.NamespacedName]bool{}
	return func(key types.NamespacedName) bool {
		if vacant, found := known[key]; found {
			return vacant
		}
		object, err := leases.Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
		known[key] = apierrors.IsNotFound(err)
		var lease coordinationv1.Lease
		if err == nil && runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &lease) == nil {
			known[key] = !isHeld(lease.Spec, time.Now())
		}
		return known[key]
	}
}

func isHeld(lease coordinationv1.LeaseSpec, now time.Time) bool {
	if lease.HolderIdentity == nil || *lease.HolderIdentity == "" || lease.RenewTime == nil || lease.LeaseDurationSeconds == nil {
		return false
	}
	return now.Sub(lease.RenewTime.Time) < time.Duration(*lease.LeaseDurationSeconds)*time.Second+clockSlack
}

// absent reports whether no daemon serves the Sync. The daemon's home may be the Sync's own namespace.
func (vacant vacancy) absent(sync record) bool {
	name := "moor"
	if shard := sync.Labels[api.ShardLabel]; shard != "" {
		name += "-" + shard
	}
	return vacant(types.NamespacedName{Namespace: api.HomeNamespace, Name: name}) &&
		vacant(types.NamespacedName{Namespace: sync.Namespace, Name: name})
}

func noDaemon(sync record) string {
	if shard := sync.Labels[api.ShardLabel]; shard != "" {
		return "no daemon is running for shard " + shard + ": start one with `moor run --shard " + shard + "`"
	}
	return "no daemon is running: start one with `moor install` or `moor run`"
}

// noteAbsentDaemon follows a change that only a daemon acts on.
func (p *program) noteAbsentDaemon(ctx context.Context, c *cluster, sync record) {
	if c.daemons(ctx).absent(sync) {
		p.log.line(yellow, "Nothing will happen yet, since %s.", noDaemon(sync))
	}
}

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"moor.dev/moor/api"
	"moor.dev/moor/e2e/internal/rig"
)

// replica is a daemon of the case's shard, with a proxy of its own that shows what it does.
type replica struct {
	*rig.Daemon
	proxy *rig.Proxy
}

// leaderAndStandby returns once the first has applied a commit and the second runs.
func leaderAndStandby(t *testing.T, c *rig.Case) (leader, standby replica) {
	leader.proxy = c.OwnDaemon()
	leader.Daemon = c.Daemon
	c.Push(rig.ConfigMap("a", "1"))
	standby.proxy = rig.StartProxy(t, c.Cluster)
	standby.Daemon = rig.StartDaemon(t, standby.proxy.Kubeconfig, "--shard", c.Namespace)
	return leader, standby
}

func TestOnlyTheLeaderWorksAndAStoppedOneHandsOverAtOnce(t *testing.T) {
	c := begin(t)
	leader, standby := leaderAndStandby(t, c)
	c.Push(rig.ConfigMap("a", "2"))
	rig.Equal(t, "objects that the standby wrote", written(standby.proxy, "configmaps"), "")

	rig.Equal(t, "exit status", leader.Stop(), 0)
	c.Patience = 8 * time.Second // less than a Lease lasts
	c.Push(rig.ConfigMap("a", "3"))
}

func TestAKilledLeaderIsReplaced(t *testing.T) {
	c := begin(t)
	leader, _ := leaderAndStandby(t, c)
	leader.Kill()
	c.Patience = 20 * time.Second // 15 s for the Lease, and the pass
	c.Push(rig.ConfigMap("a", "2"))
}

func TestALeaderThatLosesItsLeaseStopsWriting(t *testing.T) {
	c := begin(t)
	leader, standby := leaderAndStandby(t, c)
	leader.proxy.Intercept(func(w http.ResponseWriter, r rig.Request, forward func(http.ResponseWriter)) {
		if r.Lease() {
			rig.Drop()
		}
		forward(w)
	})
	rig.Eventually(t, "the standby takes over", func() bool { return rig.Says(standby.proxy.Take(), "/configmaps") })
	leader.proxy.Take()
	a := rig.ConfigMap("a", "2")
	c.Push(a)
	c.Patch(rig.Person, a, "data: {key: edited}")
	c.Gets(a, "data.key", "2")
	if requests := leader.proxy.Take(); slices.ContainsFunc(requests, rig.Request.Writes) {
		t.Errorf("the old leader still writes: %+v", requests)
	}
}

func TestASyncIsServedByItsShardAlone(t *testing.T) {
	c := begin(t)
	c.Shard()
	a := rig.ConfigMap("a", "1")
	c.Commit(rig.Only(a))
	c.StayAbsent(a)
	proxy := c.OwnDaemon()
	c.Sync.Applied()

	c.Patch(rig.Person, c.Sync.Object, "metadata: {labels: {"+api.ShardLabel+": null}}")
	c.Sync.Again()
	proxy.Take()
	c.Push(bystander)
	c.Absent(a)
	rig.Equal(t, "objects that the old shard wrote", written(proxy, "configmaps"), "")
}

func TestALargeSyncTakesOnlyItsShareOfRequests(t *testing.T) {
	c := begin(t)
	proxy := c.OwnDaemon()
	const share = 32
	var large []rig.Object
	for n := range 4 * share {
		large = append(large, rig.ConfigMap(fmt.Sprint("large", n), "1"))
	}
	c.Repo.Commit(rig.Files{"large/a.yaml": rig.YAML(large...), "small/a.yaml": rig.YAML(bystander)})
	var held atomic.Int32
	holding, release := context.WithCancel(t.Context())
	defer release()
	proxy.Intercept(func(w http.ResponseWriter, r rig.Request, forward func(http.ResponseWriter)) {
		if r.Writes() && strings.Contains(r.Path, "/configmaps/large") {
			held.Add(1)
			<-holding.Done()
		}
		forward(w)
	})

	slow := c.SyncOf("large").Follow("")
	rig.Eventually(t, "the large Sync has its share in flight", func() bool { return held.Load() >= share })
	c.SyncOf("small").Follow("").Applied()
	rig.Equal(t, "the large Sync's requests in flight", held.Load(), share)
	release()
	slow.Applied()
}

func TestTheDaemonBacksOffWhenTheServerIsBusy(t *testing.T) {
	c := begin(t)
	proxy := c.OwnDaemon()
	c.Push(bystander)
	var refused atomic.Int32
	proxy.Intercept(func(w http.ResponseWriter, r rig.Request, forward func(http.ResponseWriter)) {
		if !strings.Contains(r.Path, "/configmaps/") {
			forward(w)
			return
		}
		refused.Add(1)
		w.Header().Set("Retry-After", "1")
		http.Error(w, "too many requests", http.StatusTooManyRequests)
	})
	c.Commit(rig.Only(rig.ConfigMap(bystander.Name(), "2")))
	rig.Eventually(t, "a request is refused", func() bool { return refused.Load() > 0 })
	rig.Sleep(t, 3*time.Second)
	if count := refused.Load(); count > 8 {
		t.Errorf("%d requests in 3 s, each told to wait a second", count)
	}
	proxy.Intercept(nil)
	c.Sync.Recovers()
}

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"moor.dev/moor/e2e/internal/rig"
)

// Requests that arrive all at once can keep the server so busy that the daemon loses its Lease.
func TestManySyncsTakeTurnsAtTheAPIServer(t *testing.T) {
	c := begin(t)
	proxy := c.OwnDaemon()
	files, syncs := rig.Files{}, make([]*rig.Sync, 80)
	for n := range syncs {
		dir := fmt.Sprint("app", n)
		files[dir+"/a.yaml"], syncs[n] = rig.YAML(rig.ConfigMap(dir, "1")), c.SyncOf(dir)
	}
	c.Repo.Commit(files)
	for _, sync := range syncs {
		sync.Follow("")
	}
	awaitAll := func() {
		for _, sync := range syncs {
			sync.Applied()
		}
	}
	awaitAll()
	// The server goes through every Secret of the namespace for such a list, and each Sync has two.
	lists := slices.DeleteFunc(proxy.Take(), func(r rig.Request) bool {
		return r.Method != http.MethodGet || r.Watch || !strings.HasSuffix(r.Path, "/secrets")
	})
	if len(lists) > len(syncs)/10 {
		t.Errorf("%d Syncs listed Secrets %d times", len(syncs), len(lists))
	}

	expectTurns(t, proxy, "/status", func() { c.Repo.Amend(rig.Files{"README.md": "A commit for no Sync."}) })
	awaitAll()
	expectTurns(t, proxy, "/secrets/moor-inventory-", c.Daemon.Restart)
	c.Repo.Amend(rig.Files{"README.md": "Another."})
	awaitAll()
}

// expectTurns holds the requests for such paths that act causes, and checks that they do not all come at once.
// moor sends 16, and 16 more for every half second in which none is answered.
func expectTurns(t *testing.T, proxy *rig.Proxy, path string, act func()) {
	t.Helper()
	var arrived atomic.Int64
	var first atomic.Pointer[time.Time]
	released := make(chan struct{})
	defer close(released)
	proxy.Intercept(func(w http.ResponseWriter, r rig.Request, forward func(http.ResponseWriter)) {
		if strings.Contains(r.Path, path) {
			first.CompareAndSwap(nil, new(time.Now()))
			arrived.Add(1)
			<-released
		}
		forward(w)
	})
	defer proxy.Intercept(nil)
	act()
	rig.Eventually(t, "64 requests arrive", func() bool { return arrived.Load() >= 64 })
	if took := time.Since(*first.Load()); took < time.Second {
		t.Errorf("64 requests for %s were sent within %v, though none was answered", path, took)
	}
}

func TestChartsThatAskTogetherShareADiscovery(t *testing.T) {
	c := begin(t)
	proxy := c.OwnDaemon()
	var inFlight, overlaps, discoveries atomic.Int32
	proxy.Intercept(func(w http.ResponseWriter, r rig.Request, forward func(http.ResponseWriter)) {
		if r.Path == "/version" {
			discoveries.Add(1)
			if inFlight.Add(1) > 1 {
				overlaps.Add(1)
			}
			time.Sleep(500 * time.Millisecond)
			inFlight.Add(-1)
		}
		forward(w)
	})
	files, syncs := rig.Files{}, make([]*rig.Sync, 20)
	for n := range syncs {
		dir := fmt.Sprint("app", n)
		files[dir+"/Chart.yaml"], files[dir+"/templates/a.yaml"], syncs[n] = chartFile, rig.YAML(rig.ConfigMap(dir, "1")), c.SyncOf(dir)
	}
	c.Repo.Commit(files)
	for _, sync := range syncs {
		sync.Follow("")
	}
	for _, sync := range syncs {
		sync.Applied()
	}
	if discoveries.Load() == 0 || overlaps.Load() > 0 {
		t.Errorf("of %d discoveries, %d began during another", discoveries.Load(), overlaps.Load())
	}
}

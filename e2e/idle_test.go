package e2e

import (
	"fmt"
	"testing"
	"time"

	"moor.dev/moor/api"
	"moor.dev/moor/e2e/internal/rig"
)

// longRest is longer than the minute between two checks of remote content, which is the slowest of the daemon's polls.
const longRest = 65 * time.Second

// awaitRest waits until the proxy has seen nothing but watches for the duration. That rest must begin within rig.Patience.
func awaitRest(t *testing.T, proxy *rig.Proxy, duration time.Duration) {
	t.Helper()
	var last []rig.Request
	quietSince := time.Now()
	if !rig.Poll(t, rig.Patience+duration, func() bool {
		if requests := proxy.TakeWithoutWatches(); len(requests) > 0 {
			last, quietSince = requests, time.Now()
		}
		return time.Since(quietSince) >= duration
	}) {
		t.Fatalf("the daemon does not come to rest: %+v", last)
	}
}

func TestLookupsAndAPIsAreFollowedWithoutPolling(t *testing.T) {
	t.Parallel()
	c := rig.World{Cluster: rig.StartCluster(t)}.Case(t) // Other tests' CRDs would end the rest.
	proxy := c.OwnDaemon("--log-level", "debug")
	group, copied, gated := c.Namespace+".example.com", rig.ConfigMap("copied", ""), rig.ConfigMap("gated", "")
	c.Apply("kubectl", rig.ConfigMap("facts", "north"))
	c.Commit(rig.Files{"Chart.yaml": chartFile, "templates/copied.yaml": lookupOf("copied", c.Namespace),
		"templates/gated.yaml": ifHas(group+"/v1/Widget", "gated")}).Applied()
	c.Absent(gated)
	awaitRest(t, proxy, longRest)
	rig.Omits(t, c.Daemon.Log(remoteCheck, 1), remoteCheck)

	c.Apply("kubectl", rig.ConfigMap("facts", "south"))
	c.Gets(copied, "data.key", "south")
	c.Create("kubectl", rig.WidgetCRD(group))
	c.Appear(gated)
}

// remoteCheck is the reason that the debug log gives for a pass that checks remote content.
const remoteCheck = "remote content may have changed"

func TestChecksOfRemoteContentAskNothingOfTheCluster(t *testing.T) {
	t.Parallel()
	world := rig.World{Cluster: rig.StartCluster(t)}
	c, upstream := world.Case(t), world.Case(t)
	proxy := c.OwnDaemon("--log-level", "debug")
	index := rig.StartChartIndex(t, "")
	group, copied, gated := c.Namespace+".example.com", rig.ConfigMap("copied", ""), rig.ConfigMap("gated", "")
	publish := func(version string) {
		chart := chartShowingItsVersion("shop", version)
		chart["templates/copied.yaml"], chart["templates/gated.yaml"] = lookupOf("copied", c.Namespace), ifHas(group+"/v1/Widget", "gated")
		chart["templates/unserved.yaml"] = fmt.Sprintf(`{{ $_ := lookup "%s/v1" "Widget" .Release.Namespace "absent" }}`, group)
		index.Publish(chart)
	}
	publish("1.0.0")
	c.Apply("kubectl", rig.ConfigMap("facts", "north"))
	upstream.Repo.Commit(rig.Files{"kustomization.yaml": "resources: [a.yaml]\n", "a.yaml": rig.YAML(rig.ConfigMap("from-base", "1"))})
	c.Repo.Commit(rig.Files{
		"chart/moor.yaml":         fmt.Sprintf("helm: {repo: %q, chart: shop, version: ^1}\n", index.URL),
		"base/kustomization.yaml": fmt.Sprintf("resources: ['%s?ref=main']\n", upstream.Repo.URL()),
		"pinned/a.yaml":           rig.YAML(rig.ConfigMap("pinned", "good")),
	})
	chart, base, pinned := c.SyncOf("chart"), c.SyncOf("base"), c.SyncOf("pinned")
	for _, sync := range []*rig.Sync{chart, base, pinned} {
		sync.Follow("{}").Healthy()
	}
	c.Repo.Amend(rig.Files{"pinned/a.yaml": rig.YAML(rig.ConfigMap("pinned", "bad"))})
	pinned.Healthy()
	c.Moor("rollback", pinned.Name)
	c.Gets(rig.ConfigMap("pinned", ""), "data.key", "good")

	awaitRest(t, proxy, longRest)
	for _, sync := range []*rig.Sync{chart, base, pinned} {
		rig.Mentions(t, c.Daemon.Log(remoteCheck, 10), sync.Name)
	}

	// A check that finds a new chart renders it with the answers that the watches have kept.
	publish("1.1.0")
	c.Patience = 2 * rig.Patience
	chart.Await("the new chart is deployed", func(status api.Status) bool { return len(status.Revisions) == 2 })
	c.Gets(rig.ConfigMap("shop", ""), "data.key", "1.1.0")
	c.Has(copied, "data.key", "north")
	c.Absent(gated)

	c.Apply("kubectl", rig.ConfigMap("facts", "south"))
	c.Gets(copied, "data.key", "south")
	c.Create("kubectl", rig.WidgetCRD(group))
	c.Appear(gated)
}

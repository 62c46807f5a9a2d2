package e2e

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"moor.dev/moor/e2e/internal/rig"
)

const liveSecret = "values: [{name: fact, valueFrom: {live: {apiVersion: v1, kind: Secret, name: db, fieldPath: data.key}}}]"

// allow gives the default account of the case's namespace the verbs on a resource, and returns the binding.
func allow(c *rig.Case, verbs, resource string) rig.Object {
	const rbac = "rbac.authorization.k8s.io"
	c.Apply("kubectl",
		rig.New(rbac+"/v1", "Role", resource).With("rules: [{apiGroups: [''], resources: [%s], verbs: [%s]}]", resource, verbs))
	return c.Apply("kubectl", rig.New(rbac+"/v1", "RoleBinding", resource).
		With("roleRef: {apiGroup: %s, kind: Role, name: %s}", rbac, resource).
		With("subjects: [{kind: ServiceAccount, name: default, namespace: %s}]", c.Namespace))
}

// ifHas is a template of a ConfigMap that exists only while the cluster has the API.
func ifHas(api, name string) string {
	return fmt.Sprintf("{{ if .Capabilities.APIVersions.Has %q }}\n%s{{ end }}\n", api, rig.YAML(rig.ConfigMap(name, "1")))
}

func TestATenantGetsNoNewValueAfterItsRightIsRevoked(t *testing.T) {
	for _, verbs := range []string{"get, list, watch", "get"} {
		t.Run(verbs, func(t *testing.T) {
			c := begin(t)
			c.AsTenant()
			grant(c, "default", "configmaps")
			binding := allow(c, verbs, "secrets")
			c.Apply("kubectl", rig.Secret("db", "first"))
			copied := rig.ConfigMap("copied", "${vars.fact}")
			c.Repo.Commit(rig.Only(copied))
			c.Sync.Follow(liveSecret).Recovers()
			c.Apply("kubectl", rig.Secret("db", "second"))
			c.Gets(copied, "data.key", "second")

			c.Delete(binding)
			rig.Sleep(t, time.Second) // for the API server's cache of bindings
			c.Apply("kubectl", rig.Secret("db", "third"))
			c.Sync.Reports("forbidden")
			c.Keeps(copied, "data.key", "second")
		})
	}
}

func TestAnAPIThatIsDownStaysInCapabilities(t *testing.T) {
	t.Parallel()
	c := rig.StartWorld(t).Case(t) // An API that is down stalls the deletion of every Namespace.
	group, size := c.Namespace+".example.com", rig.ConfigMap("size", "")
	byVersion, byKind := rig.ConfigMap("by-version", ""), rig.ConfigMap("by-kind", "")
	resize := func(value string) {
		c.Repo.Amend(rig.Files{"templates/size.yaml": rig.YAML(rig.ConfigMap("size", value))})
	}
	c.Create("kubectl", rig.WidgetCRD(group))
	c.Commit(rig.Files{"Chart.yaml": chartFile, "templates/version.yaml": ifHas(group+"/v1", "by-version"),
		"templates/kind.yaml": ifHas(group+"/v1/Widget", "by-kind")})
	c.Appear(byVersion, byKind)

	service := rig.New("apiregistration.k8s.io/v1", "APIService", "v1."+group)
	c.Patch(rig.Controller, service,
		"{metadata: {labels: null}, spec: {insecureSkipTLSVerify: true, service: {name: absent, namespace: default}}}")
	c.Gets(service, "status.conditions[0].status", "False")
	rig.Eventually(t, "discovery reports the API as stale", func() bool {
		return rig.Says(c.Raw(aggregatedDiscovery, "/apis"), "Stale")
	})
	resize("m")
	c.Gets(size, "data.key", "m")
	c.Remain(byVersion, byKind)

	c.Daemon.Restart()
	resize("l")
	c.Sync.Failed(group+"/v1 does not answer", "kind.yaml")
	c.Remain(byVersion, byKind)

	// A chart that does not ask for its kinds is not held up.
	c.Repo.Amend(rig.Files{"templates/kind.yaml": rig.YAML(rig.ConfigMap("by-kind", "1"))})
	c.Gets(size, "data.key", "l")
	c.Must(byVersion)
}

func TestWatchesRecoverAfterEtcdIsRestored(t *testing.T) {
	t.Parallel()
	c := rig.World{Cluster: rig.StartCluster(t)}.Case(t)
	proxy := c.OwnDaemon()
	a := rig.ConfigMap("a", "1")
	c.Push(a)
	restored := c.Cluster.StartCopy(t).Client(t, c.Namespace)

	// Take the watches, and the Sync's generation, far beyond the backup.
	for n := range 500 {
		c.Apply("kubectl", rig.ConfigMap("filler", strconv.Itoa(n)))
	}
	for _, timeout := range []string{"5m", "6m", "7m"} {
		c.Sync.Follow("timeout: %s", timeout).Applied()
	}
	c.Push(a, rig.ConfigMap("later", "1"))

	proxy.SwitchTo(t, restored.Cluster)
	restored.Appear(rig.ConfigMap("later", ""))
	restored.Patch(rig.Person, a, "data: {key: edited}")
	restored.Gets(a, "data.key", "1")
	restored.Patch("kubectl", c.Sync.Object, "spec: {transforms: [{labels: {edited: 'yes'}}]}")
	restored.Gets(a, "metadata.labels.edited", "yes")
	awaitRest(t, proxy, 5*time.Second)
}

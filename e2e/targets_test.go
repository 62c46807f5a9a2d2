package e2e

import (
	"bytes"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"moor.dev/moor/api"
	"moor.dev/moor/e2e/internal/rig"
)

// targetCase is a case whose Sync deploys to another cluster, through a proxy.
type targetCase struct {
	*rig.Case
	t     *testing.T
	there *rig.Client
	proxy *rig.Proxy
}

func beginOn(t *testing.T, target *rig.Cluster) targetCase {
	t.Helper()
	c := targetCase{Case: begin(t), t: t, proxy: rig.StartProxy(t, target)}
	c.there = target.Client(t, c.Namespace)
	c.Sync.Object = c.Sync.With("cluster: {secretRef: %s}", c.pointAt(c.proxy.Kubeconfig))
	return c
}

// pointAt writes the cluster's Secret, and returns the reference to it.
func (c targetCase) pointAt(kubeconfig string) string {
	c.t.Helper()
	text, err := os.ReadFile(kubeconfig)
	rig.Check(c.t, err)
	c.Apply("kubectl", rig.New("v1", "Secret", "target").With("stringData: {kubeconfig: %q}", text))
	return c.Namespace + "/target"
}

func (c targetCase) awaitNotReady() api.Status {
	c.t.Helper()
	return c.Sync.Await("it is not ready", func(s api.Status) bool { return rig.Condition(s, api.Ready) != metav1.ConditionTrue })
}

// The cases share one more control plane. Each reaches it through a proxy of its own, which it may disturb.
func TestTargets(t *testing.T) {
	t.Parallel()
	target := rig.StartCluster(t)
	for name, test := range map[string]func(*testing.T, targetCase){
		"objects are applied, repaired, judged and pruned there": testATargetIsManagedLikeHome,
		"ownership counts for each cluster and hub":              testOwnershipOnATarget,
		"another cluster in the Secret waits for approval":       testASecretThatNamesAnotherCluster,
		"a rebuilt cluster is another cluster":                   testARebuiltTarget,
		"a dead target costs only its own Sync":                  testADeadTarget,
		"a hung target causes no rollback":                       testAHungTarget,
		"an endless reply is cut off":                            testAnEndlessReply,
		"a Kustomization deploys by its kubeConfig":              testAKustomizationWithAKubeConfig,
		"an Application deploys to its destination":              testAnApplicationWithARemoteDestination,
	} {
		t.Run(name, func(t *testing.T) { test(t, beginOn(t, target)) })
	}
}

func testATargetIsManagedLikeHome(t *testing.T, c targetCase) {
	a, leaving, web, data := rig.ConfigMap("a", "1"), rig.ConfigMap("leaving", "1"), rig.Deployment("web"), rig.Claim("data")
	rig.Mentions(t, c.Push(a, leaving, web, data).Unhealthy, "web")
	c.Absent(a)
	hub := c.Must(rig.Namespace(metav1.NamespaceSystem)).UID()
	rig.Equal(t, "the owner mark", c.there.Must(a).Annotation(api.OwnerAnnotation), api.HomeNamespace+"/"+c.Sync.Name+"@"+hub)
	c.there.Patch(rig.Person, a, "data: {key: edited}")
	c.there.Gets(a, "data.key", "1")

	rig.Mentions(t, c.Push(a, web).Held, "data")
	c.there.Absent(leaving)
	c.there.RollOut(web)
	c.Sync.Healthy()
	rig.Mentions(t, c.Exits(1, "diff", c.Sync.Name).Stdout, "hold PersistentVolumeClaim", "1 to hold.")
	rig.Equal(t, "Secrets on the target", len(c.there.List(rig.Secret("", ""))), 0)

	c.proxy.Take()
	rig.Consistently(t, "the target gets nothing but watches", func() bool {
		return len(c.proxy.TakeWithoutWatches()) == 0
	})
}

func testOwnershipOnATarget(t *testing.T, c targetCase) {
	common, ofHub, ofTarget := rig.ConfigMap("common", "1"), rig.ConfigMap("of-hub", "1"), rig.ConfigMap("of-target", "1")
	c.there.Create(rig.Controller, rig.Namespace(c.Namespace))
	c.there.Create("moor", ofHub.Annotated(api.OwnerAnnotation, api.HomeNamespace+"/"+c.Sync.Name+"@another-hub"))
	c.there.Create("moor", ofTarget.Annotated(api.OwnerAnnotation, api.HomeNamespace+"/"+c.Sync.Name))
	c.Repo.Commit(rig.Files{"far/a.yaml": rig.YAML(common, ofHub, ofTarget), "near/a.yaml": rig.YAML(common),
		"rival/a.yaml": rig.YAML(common)})
	c.SyncOf("near").Follow("").Applied()
	c.Sync.Follow("source: {path: far}").Failed("the hub another-hub", "own moor", "takeOver")
	c.Sync.Follow("{source: {path: far}, takeOver: true}").Recovers()
	rig.Mentions(t, c.there.Must(ofHub).Annotation(api.OwnerAnnotation), c.Must(rig.Namespace(metav1.NamespaceSystem)).UID())
	c.SyncOf("rival").Follow("{cluster: {secretRef: %s/target}, takeOver: true}", c.Namespace).Failed("belongs to Sync", c.Sync.Name)

	// The Sync at home still declares the object. That must not keep it from being pruned on the target.
	c.Repo.Commit(rig.Files{"far/a.yaml": rig.YAML(ofHub), "near/a.yaml": rig.YAML(common), "rival/a.yaml": rig.YAML(ofTarget)})
	moved := c.there.Must(ofTarget).UID()
	c.there.Vanish(common)
	c.SyncOf("rival").Recovers()
	c.there.Has(ofTarget, "metadata.uid", moved)
	c.Must(common)
}

func testASecretThatNamesAnotherCluster(t *testing.T, c targetCase) {
	a := rig.ConfigMap("a", "1")
	c.Push(a)
	c.pointAt(c.there.Cluster.Kubeconfig) // another address of the same cluster
	c.Push(rig.ConfigMap("a", "2"))

	c.pointAt(c.Cluster.Kubeconfig)
	c.Sync.Reports("moor approve")
	c.StayAbsent(a)
	c.Moor("approve", c.Sync.Name)
	c.Gets(a, "data.key", "2")
	c.Push(bystander)
	c.Absent(a)
	c.there.Has(a, "data.key", "2")
}

func testARebuiltTarget(t *testing.T, c targetCase) {
	a := rig.ConfigMap("a", "1")
	c.Push(a)
	c.Sync.Healthy()
	c.proxy.SwitchTo(t, c.Cluster)
	c.Sync.Reports("another cluster")
	c.StayAbsent(a)
	c.proxy.SwitchTo(t, c.there.Cluster)
	c.Sync.Healthy()
}

func testADeadTarget(t *testing.T, c targetCase) {
	c.Repo.Commit(rig.Only(rig.ConfigMap("a", "1")))
	c.Sync.Follow("deletionPolicy: Delete").Healthy()
	die := func() {
		c.proxy.Intercept(func(http.ResponseWriter, rig.Request, func(http.ResponseWriter)) { rig.Drop() })
		c.proxy.Disconnect()
		rig.Mentions(t, c.awaitNotReady().Conditions, "unreachable")
	}
	die()
	c.Repo.Commit(rig.Only(rig.ConfigMap("a", "2")))
	c.SyncOf("near").Follow("source: {path: .}").Applied()
	c.proxy.Intercept(nil)
	c.there.Gets(rig.ConfigMap("a", ""), "data.key", "2")
	c.Sync.Healthy()

	die()
	c.Delete(c.Sync.Object)
	c.Sync.Reports("--orphan")
	c.Moor("delete", c.Sync.Name, "--orphan")
	c.Vanish(c.Sync.Object, rig.Secret("moor-inventory-"+c.Sync.Name, "").In(api.HomeNamespace))
	c.there.Must(rig.ConfigMap("a", ""))
}

func testAHungTarget(t *testing.T, c targetCase) {
	c.Repo.Commit(rig.Only(bystander))
	c.Sync.Follow("{onFailure: Rollback, timeout: 8s}").Healthy()
	web := rig.Deployment("web")
	c.Push(bystander, web)
	recovered := make(chan struct{})
	c.proxy.Intercept(func(http.ResponseWriter, rig.Request, func(http.ResponseWriter)) {
		select {
		case <-recovered:
		case <-t.Context().Done():
		}
		rig.Drop()
	})
	c.Sync.Await("the target is reported", func(s api.Status) bool { return rig.Says(s.Conditions, "unreachable") })
	c.there.RollOut(web)
	c.proxy.Intercept(nil)
	close(recovered)
	c.Sync.Healthy()
	rig.Equal(t, "pinned", c.Sync.Live().Spec.Pin.IsSet(), false)
}

func testAnEndlessReply(t *testing.T, c targetCase) {
	c.proxy.Intercept(func(w http.ResponseWriter, request rig.Request, forward func(http.ResponseWriter)) {
		if !strings.HasSuffix(request.Path, "/configmaps/bystander") {
			forward(w)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		for padding, until := bytes.Repeat([]byte(" "), 1<<20), time.Now().Add(rig.Patience); time.Now().Before(until); {
			if _, err := w.Write(padding); err != nil {
				return
			}
		}
	})
	c.Commit(rig.Only(bystander)).Failed("larger than the limit")
	c.proxy.Intercept(nil)
	c.Sync.Recovers()
}

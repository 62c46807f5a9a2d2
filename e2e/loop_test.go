package e2e

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"moor.dev/moor/api"
	"moor.dev/moor/e2e/internal/rig"
)

func TestTheClusterFollowsGit(t *testing.T) {
	c := begin(t)
	first, second := rig.ConfigMap("first", "1"), rig.ConfigMap("second", "1")
	c.Push(first, second)
	uid := c.Must(first).UID()
	rig.Equal(t, "owner", c.Must(first).Annotation(api.OwnerAnnotation), api.HomeNamespace+"/"+c.Sync.Name)
	c.Has(first, "metadata.managedFields[*].manager", "moor")

	status := c.Push(rig.ConfigMap("first", "2"), bystander)
	c.Has(first, "data.key", "2")
	c.Has(first, "metadata.uid", uid)
	c.Absent(second)
	rig.Equal(t, "counts", status.History[0].Counts, api.Counts{Created: 1, Updated: 1, Deleted: 1})
	rig.Equal(t, "subject", status.History[0].Subject, "Change 2")
	rig.Equal(t, "objects", c.Sync.Healthy().Objects, 2)
}

func TestOnePassBringsANamespaceACRDAndWhatNeedsThem(t *testing.T) {
	c := begin(t)
	group, namespace := c.Namespace+".example.com", c.Namespace+"-new"
	widget := rig.Widget(group, "w").In(namespace)
	status := c.Push(widget, rig.ConfigMap("inside", "1").In(namespace), rig.WidgetCRD(group), rig.Namespace(namespace))
	c.Must(widget)
	rig.Equal(t, "passes", len(status.History), 1)
}

func TestTheTargetNamespaceIsMadeAndNotOwned(t *testing.T) {
	c := begin(t)
	target := rig.Namespace(c.Namespace + "-target")
	c.Sync.Follow("{namespace: %s, deletionPolicy: Delete}", target.Name())
	rig.Equal(t, "objects", c.Push(bystander).Objects, 1)
	c.Must(bystander.In(target.Name()))
	c.Delete(c.Sync.Object)
	c.Vanish(bystander.In(target.Name()))
	c.Remain(target)
}

func TestWorkFollowsChange(t *testing.T) {
	c := begin(t)
	proxy := c.OwnDaemon()
	objects := configMaps(20)
	c.Push(objects...)
	c.Sync.Healthy()
	rig.Sleep(t, time.Second)

	proxy.Take()
	rig.Sleep(t, 3*time.Second)
	if requests := proxy.TakeWithoutWatches(); len(requests) > 0 {
		t.Errorf("requests at rest: %+v", requests)
	}

	objects[7] = rig.ConfigMap(objects[7].Name(), "changed")
	c.Push(objects...)
	rig.Equal(t, "objects touched by a commit", touched(proxy, "configmaps"), "many-7")

	c.Repo.Amend(rig.Files{"README.md": "No object changes.\n"})
	c.Sync.Applied()
	rig.Equal(t, "objects touched by a commit to a README", touched(proxy, "configmaps"), "")

	c.Daemon.Restart()
	c.Sync.Again()
	rig.Equal(t, "objects written after a restart", written(proxy, "configmaps"), "")
}

func TestARequestPollsAtOnce(t *testing.T) {
	c := begin(t)
	c.Repo.Commit(rig.Only(rig.ConfigMap("a", "1")))
	c.Sync.Follow("source: {interval: 1h}").Applied()
	c.Repo.Commit(rig.Only(rig.ConfigMap("a", "2")))
	c.Keeps(rig.ConfigMap("a", ""), "data.key", "1")
	c.Moor("sync", c.Sync.Name)
	c.Gets(rig.ConfigMap("a", ""), "data.key", "2")
}

func TestCreateMakesASyncAndStatusReportsIt(t *testing.T) {
	c := begin(t)
	settings := bystander.In(c.Namespace)
	c.Repo.Commit(rig.Files{"prod/a.yaml": rig.YAML(settings)})
	create := []string{"create", c.Sync.Name, "--url", c.Repo.URL(), "--path", "prod"}
	rig.Equal(t, "exported path", rig.Parse(c.Moor(append(create, "--export")...)).Field("spec.source.path"), "prod")
	c.Absent(c.Sync.Object)

	c.Moor(create...)
	c.Moor("status", c.Sync.Name, "--wait")
	c.Must(settings)
	rig.Mentions(t, c.Moor("status"), c.Sync.Name, c.Repo.Head[:7])
	rig.Mentions(t, c.Moor("status", c.Sync.Name), c.Repo.Head[:7], "Change 1", "Test")
	rig.Mentions(t, rig.Parse(c.Moor("status", c.Sync.Name, "-o", "json")).Field("status.appliedCommit"), c.Repo.Head)

	watcher := c.Background("status", c.Sync.Name, "--watch")
	c.Repo.Amend(rig.Files{"prod/b.yaml": "kind: [\n"})
	c.Sync.Request()
	rig.Eventually(t, "status --watch shows the problem's place", func() bool { return rig.Says(watcher.Output(), "prod/b.yaml:") })
}

func TestTheServerPrintsASyncsColumns(t *testing.T) {
	c := begin(t)
	c.Push(bystander)
	c.Sync.Healthy()
	const asTable = "application/json;as=Table;g=meta.k8s.io;v=v1"
	table := rig.Parse(c.Raw(asTable, "apis", api.APIVersion, "namespaces", api.HomeNamespace, "syncs", c.Sync.Name))
	for column, want := range map[int][2]string{1: {"Ready", "True"}, 3: {"Applied", c.Repo.Head}, 6: {"URL", c.Repo.URL()}} {
		name, cell := fmt.Sprintf("columnDefinitions[%d].name", column), fmt.Sprintf("rows[0].cells[%d]", column)
		rig.Equal(t, "column and cell", [2]string{table.Field(name), table.Field(cell)}, want)
	}
}

func TestAPassLeavesEvents(t *testing.T) {
	c := begin(t)
	c.Push(bystander)
	c.Commit(rig.Files{"broken.yaml": "kind: [\n"}).Failed()
	for _, kind := range []string{"Normal", "Warning"} {
		rig.Eventually(t, "a "+kind+" Event", func() bool {
			return slices.ContainsFunc(c.List(rig.New("v1", "Event", "").In(api.HomeNamespace)), func(event rig.Object) bool {
				return event.Field("involvedObject.name") == c.Sync.Name && event.Field("type") == kind
			})
		})
	}
}

func configMaps(count int) (objects []rig.Object) {
	for n := range count {
		objects = append(objects, rig.ConfigMap(fmt.Sprint("many-", n), "1"))
	}
	return objects
}

// touched names the objects of a resource that the daemon has read or written since the last look.
func touched(proxy *rig.Proxy, resource string) string {
	return namesIn(proxy.TakeWithoutWatches(), resource)
}

// written is touched, for writes alone.
func written(proxy *rig.Proxy, resource string) string {
	return namesIn(slices.DeleteFunc(proxy.Take(), func(r rig.Request) bool { return !r.Writes() }), resource)
}

func namesIn(requests []rig.Request, resource string) string {
	var names []string
	for _, request := range requests {
		if strings.Contains(request.Path, "/"+resource) {
			names = append(names, path.Base(request.Path))
		}
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " ")
}

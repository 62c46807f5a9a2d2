package render

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"moor.dev/moor/manifest"
)

func TestAReleaseChangesOnlyWithItsChartOrValues(t *testing.T) {
	d := newDeployer(t, phaseTemplate+"-- shop/moor.yaml --\nhelm: {valuesFrom: [{kind: ConfigMap, name: values, optional: true}]}")
	d.deploy()
	d.files.write("shop/README.md", "The shop.")
	d.files.write("shop/values.yaml", "# a comment")
	d.deploy()
	d.expect("phase", "1 true false")
	d.upgrade()
	d.expect("phase", "2 false true")
	d.live.addYAML("{kind: ConfigMap, metadata: {name: values}, data: {values.yaml: 'size: m'}}")
	d.deploy()
	d.expect("phase", "3 false true")
	d.files.write("shop/templates/_more.tpl", "")
	d.deploy()
	d.expect("phase", "4 false true")
}

func TestAnInstallThatWasNotAppliedIsStillAnInstall(t *testing.T) {
	d := newDeployer(t, phaseTemplate)
	d.record = d.mustPreview().Record
	d.upgrade()
	d.expect("phase", "2 true false")
}

func TestAChartSeesItsOwnObjectsAndAPIsAsTheyWereAtTheLastChange(t *testing.T) {
	const crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s},
  spec: {group: %[1]s.dev, names: {kind: Thing}, versions: [{name: v1, served: true}]}}` + "\n"
	d := newDeployer(t, "-- shop/crds/a.yaml --\n"+fmt.Sprintf(crd, "a")+"-- shop/templates/b.yaml --\n"+fmt.Sprintf(crd, "b")+
		configTemplate("apis", `{{ range list "a" "b" "c" }}{{ $.Capabilities.APIVersions.Has (print . ".dev/v1/Thing") }} {{ end }}`)+
		configTemplate("own", `{{ not (not (lookup "v1" "ConfigMap" "shop" "own")) }}`)+
		configTemplate("list", `{{ range (lookup "v1" "ConfigMap" "shop" "").items }}{{ .metadata.name }} {{ end }}`))
	d.deploy()
	d.expect("apis", "true false false ")
	d.expect("own", "false")
	d.expect("list", "")

	d.live.addYAML(fmt.Sprintf(crd, "c"))
	d.live.addYAML("{kind: ConfigMap, metadata: {name: foreign}}")
	if release := d.deploy(); release.Revision != 1 {
		t.Errorf("others' objects made revision %d", release.Revision)
	}
	d.expect("apis", "true false true ")
	d.expect("list", "foreign ")

	d.upgrade()
	d.expect("apis", "true true true ")
	d.expect("own", "true")
	d.expect("list", "apis foreign list note own ")
}

func TestATakeOverGoesOnFromHelmsRecord(t *testing.T) {
	d := newDeployer(t, phaseTemplate)
	d.in.TakeOver = true
	record := func(revision int, status string) {
		d.live.addYAML(fmt.Sprintf("{kind: Secret, metadata: {name: v%d, labels: {owner: helm, name: shop, version: '%[1]d', status: %s}}}",
			revision, status))
	}
	record(9, "superseded")
	for _, status := range []string{"pending-upgrade", "failed"} {
		record(10, status)
		d.fails("revision 10 is "+status, "Secret shop/v10")
	}
	record(10, "deployed")
	if release := d.deploy(); !release.TakenOver {
		t.Errorf("got %+v", release)
	}
	d.expect("phase", "10 false true")
	if release := d.upgrade(); release.TakenOver {
		t.Errorf("got %+v", release)
	}
	d.expect("phase", "11 false true")
}

func TestATakeOverNeedsObjectsOrARecord(t *testing.T) {
	d := newDeployer(t, phaseTemplate)
	d.in.TakeOver = true
	d.deploy()
	d.expect("phase", "1 true false")

	// The first pass is refused for want of takeOver.
	d.disown()
	d.in.TakeOver = false
	d.record = d.mustPreview().Record
	d.in.TakeOver = true
	d.deploy()
	d.expect("phase", "1 false true")
}

func TestAReleaseWithObjectsAndNoStateKeepsThemUntilItChanges(t *testing.T) {
	d := newDeployer(t, phaseTemplate)
	d.deploy()
	d.record.Releases = nil
	if release := d.deploy(); !release.Resumed {
		t.Errorf("got %+v", release)
	}
	d.expect("phase", "1 true false")
	d.upgrade()
	d.expect("phase", "2 false true")
	d.record.Releases = nil
	d.deploy()
	d.expect("phase", "2 false true")
}

func TestAnUnconfirmedReleaseGoesOnOnlyIfItsObjectsAreLive(t *testing.T) {
	d := newDeployer(t, phaseTemplate)
	d.deploy()
	d.upgrade()
	d.record.Unconfirmed = true
	d.deploy()
	d.expect("phase", "2 false true")
	d.record.Unconfirmed = true
	clear(d.live)
	d.deploy()
	d.expect("phase", "1 true false")
}

func TestAJobWithARandomNameIsNewAtEachChange(t *testing.T) {
	d := newDeployer(t, passwordTemplate+`-- shop/templates/job.yaml --
{apiVersion: batch/v1, kind: Job, metadata: {name: task-{{ randAlphaNum 8 | lower }}, labels: {stays: x{{ randAlphaNum 8 }}}}}
`)
	job := func() (name, label any) {
		for key, fields := range d.live {
			if strings.HasPrefix(key, "Job/") {
				return key, fields["metadata"].(map[string]any)["labels"].(map[string]any)["stays"]
			}
		}
		return nil, nil
	}
	d.deploy()
	name, label := job()
	password := d.live.secret("db")["password"]
	d.upgrade()
	if newName, newLabel := job(); newName == name || newLabel != label || d.live.secret("db")["password"] != password {
		t.Errorf("the Job went from %v, %v to %v, %v, or the password changed", name, label, newName, newLabel)
	}
}

func TestASecretThatIsRenderedOnlyWhileAbsentIsKept(t *testing.T) {
	d := newDeployer(t, phaseTemplate+`-- shop/templates/db.yaml --
{{ if and (not .Values.gone) (not (lookup "v1" "Secret" "shop" "db")) }}
{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: "{{ randAlphaNum 20 }}"}}
{{ end }}
`)
	d.deploy()
	password := d.live.secret("db")["password"]
	for _, record := range []*Record{nil, nil, {}} {
		if record != nil {
			d.record = *record
		}
		d.upgrade()
		if got := d.live.secret("db")["password"]; got != password || got == "" {
			t.Fatalf("the password went from %q to %q", password, got)
		}
	}
	d.files.write("shop/values.yaml", "gone: true")
	d.deploy()
	if d.live["Secret/db"] != nil {
		t.Error("the Secret stayed after the values removed it")
	}
}

func TestACommitBesideAChartDoesNotRunIt(t *testing.T) {
	// An address in the worker's memory is the one thing that differs each time that the templates run.
	d := newDeployer(t, passwordTemplate+configTemplate("address", `{{ range until 200 }}{{ printf "%p" dict }}{{ end }}`))
	address := func(result Result) string {
		return result.Manifest.Filter(func(o manifest.Object) bool { return o.ID().Name == "address" }).Digest()
	}
	first := d.mustPreview()
	d.record = first.Record.AsApplied()
	if second := d.mustPreview(); second.Cached || address(second) != address(first) {
		t.Errorf("the chart ran again: it gave %s and then %s", address(first), address(second))
	}
	d.record = Record{}
	if third := d.mustPreview(); address(third) == address(first) || maps.Equal(third.Generated, first.Generated) {
		t.Error("a chart whose password was dropped did not run again")
	}
}

func TestAChartThatMovesDuringItsInstallKeepsItsRevision(t *testing.T) {
	d := newDeployer(t, phaseTemplate+"-- kustomization.yaml --\nresources: [shop]")
	d.record = d.mustPreview().Record
	d.files.write("shop/values.yaml", "change: 1")
	d.record = d.mustPreview().Record
	d.files.write("kustomization.yaml", "resources: [moved]")
	d.files.write("moved/kustomization.yaml", "resources: [../shop]")
	d.deploy()
	d.expect("phase", "2 true false")
}

// faltering is a cluster that does not answer the next few questions about its capabilities.
type faltering struct {
	liveObjects
	failures *atomic.Int32
}

func (f faltering) Capabilities(ctx context.Context) (string, []string, error) {
	if f.failures.Add(-1) >= 0 {
		return "", nil, apierrors.NewServiceUnavailable("no healthy upstream")
	}
	return f.liveObjects.Capabilities(ctx)
}

func TestAnUnconfirmedReleaseKeepsItsRevisionWhenTheClusterFailsOnce(t *testing.T) {
	d := newDeployer(t, phaseTemplate)
	for change := range 3 {
		d.files.write("shop/values.yaml", fmt.Sprint("change: ", change))
		d.deploy()
	}
	cluster := faltering{d.live, &atomic.Int32{}}
	cluster.failures.Store(1)
	d.renderer.Forget(d.in.Key) // or the check of the cached render would get the failure
	d.in.Cluster, d.record.Unconfirmed = cluster, true
	d.deploy()
	d.expect("phase", "3 false true")
	if cluster.failures.Load() > 0 {
		t.Error("the render did not meet the failure")
	}
}

func TestANewCopyOfAChartIsAnInstallAndAMovedOneIsNot(t *testing.T) {
	d := newDeployer(t, phaseTemplate+"-- kustomization.yaml --\nresources: [old]")
	include := func(dir, prefix string) {
		d.files.write("kustomization.yaml", "resources: ["+dir+"]")
		d.files.write(dir+"/kustomization.yaml", "{resources: [../shop], namePrefix: "+prefix+"}")
	}
	include("old", "a-")
	d.deploy()
	d.upgrade()
	include("moved", "a-")
	d.deploy()
	d.expect("a-phase", "2 false true")
	include("other", "b-")
	d.deploy()
	d.expect("b-phase", "1 true false")
}

// unreadable is a cluster in which every lookup fails.
type unreadable struct {
	liveObjects
	err error
}

func (u unreadable) Lookup(context.Context, string, string, string, string) (map[string]any, error) {
	return nil, u.err
}

func TestAReleaseThatCannotBeReadIsNotTakenForNew(t *testing.T) {
	d := newDeployer(t, configTemplate("phase", "{{ .Release.IsInstall }}"))
	d.in.Cluster = unreadable{d.live, apierrors.NewServiceUnavailable("no healthy upstream")}
	d.fails("not known whether its release is installed")
	d.in.Cluster = unreadable{d.live, apierrors.NewForbidden(schema.GroupResource{Resource: "configmaps"}, "phase", nil)}
	d.mustPreview()
}

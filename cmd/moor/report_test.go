package main

import (
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"moor.dev/moor/inventory"
	"moor.dev/moor/manifest"
	"moor.dev/moor/sync"
)

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

func served(types.NamespacedName) bool { return false }

func parseRecord(t *testing.T, text string) record {
	t.Helper()
	var object fields
	if err := yaml.Unmarshal([]byte(text), &object); err != nil {
		t.Fatal(err)
	}
	return newRecord(&unstructured.Unstructured{Object: object})
}

func printed(show func(*screen)) string {
	var text strings.Builder
	show(&screen{w: &text})
	return text.String()
}

func TestDetailSaysWhatIsWrongAndWhatToDo(t *testing.T) {
	s := parseRecord(t, `
metadata: {name: shop, namespace: team, generation: 2}
spec: {source: {url: "https://bot:s3cret@git.example.com/shop.git", ref: main, path: prod}}
status:
  observedGeneration: 2
  attemptedCommit: bbbbbbbbbbbbbbbb
  appliedCommit: aaaaaaaaaaaaaaaa
  objects: 7
  conditions:
  - {type: Synced, status: "False", message: 1 problem, lastTransitionTime: "2026-01-02T11:58:00Z"}
  - {type: Ready, status: "False", message: 1 problem, lastTransitionTime: "2026-01-02T11:58:00Z"}
  problems: [{file: prod/web.yaml, line: 14, object: Deployment team/web, message: "cannot change.\nRestore it."}]
  unhealthy: [{object: Deployment team/db, message: the image cannot be pulled}]
  runs: [{name: migrate, object: migrate-1a2b, state: Failed}]
  held: [{object: PersistentVolumeClaim team/data, reason: it holds data}]
  heldCount: 3
  history: [{commit: bbbbbbbbbbbbbbbb, subject: Rename web, author: test, committedAt: "2026-01-02T11:55:00Z"}]`)
	want := `Sync:     team/shop
Source:   https://git.example.com/shop.git, ref main, path prod
Commit:   bbbbbbbbbbbb Rename web (test, 5m ago)
Applied:  aaaaaaaaaaaa
Objects:  7
Synced:   False since 2m ago: 1 problem
Healthy:  Unknown
Ready:    False since 2m ago

Problems:
  prod/web.yaml:14: Deployment team/web: cannot change.
    Restore it.

Not healthy:
  Deployment team/db: the image cannot be pulled

Runs:
  migrate  migrate-1a2b  Failed
To start the failed ones again: moor sync shop -n team --retry

Held deletions:
  PersistentVolumeClaim team/data: it holds data
  and 2 more
To delete them: moor approve shop -n team
`
	if got := printed(func(out *screen) { printDetail(out, s, served, noon) }); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestOverviewDoesNotPassOffAStaleStatusAsCurrent(t *testing.T) {
	const wasReady = `status: {observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`
	records := []record{
		parseRecord(t, "metadata: {name: broken, generation: 1}\nspec: {timeout: soon}\n"+wasReady),
		parseRecord(t, "metadata: {name: changed, generation: 2}\n"+wasReady),
		parseRecord(t, "metadata: {name: edge, generation: 1, labels: {moor.dev/shard: edge}}\n"+wasReady),
		parseRecord(t, "metadata: {name: fine, generation: 1}\n"+wasReady),
	}
	vacant := func(lease types.NamespacedName) bool { return lease.Name == "moor-edge" }
	want := `NAME     READY    APPLIED  OBJECTS  HELD  LAST PASS  STATE
broken   Unknown  -        0        0     -          cannot be decoded
changed  Unknown  -        0        0     -          spec changed
edge     True     -        0        0     -          no daemon
fine     True     -        0        0     -
`
	if got := printed(func(out *screen) { printOverview(out, records, false, vacant, noon) }); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestALeaseIsHeldUntilItRunsOutOrIsGivenUp(t *testing.T) {
	lease := coordinationv1.LeaseSpec{HolderIdentity: new("pod"), RenewTime: &metav1.MicroTime{Time: noon}, LeaseDurationSeconds: new(int32(10))}
	if !isHeld(lease, noon.Add(9*time.Second)) || isHeld(lease, noon.Add(time.Minute)) {
		t.Error("the duration is not honoured")
	}
	if lease.HolderIdentity = new(""); isHeld(lease, noon) {
		t.Error("a released Lease counts as held")
	}
}

func TestWaitJudgesOnlyACurrentStatus(t *testing.T) {
	for _, c := range []struct{ metadata, spec, condition, want string }{
		{"generation: 1", "", `type: Ready, status: "True"`, "ready"},
		{"generation: 2", "", `type: Ready, status: "True"`, "waiting"},
		{"generation: 1, annotations: {moor.dev/requested-at: now}", "", `type: Ready, status: "True"`, "waiting"},
		{"generation: 1", "", `type: Healthy, status: Unknown`, "waiting"},
		{"generation: 1", "", `type: Healthy, status: "False"`, "not healthy"},
		{"generation: 1", "", `type: Synced, status: "False"`, "not synced"},
		{"generation: 2", "", `type: Synced, status: "False"`, "waiting"},
		{"generation: 1", "suspend: true", `type: Healthy, status: Unknown`, "moor resume"},
	} {
		s := parseRecord(t, "{metadata: {"+c.metadata+"}, spec: {"+c.spec+"}, status: {observedGeneration: 1, conditions: [{"+c.condition+"}]}}")
		isReady, err := ready(s)
		got := map[bool]string{true: "ready", false: "waiting"}[isReady]
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestVarsListsADefinitionThatGotNoValue(t *testing.T) {
	status := parseRecord(t, `
status:
  variables: [{name: domain, definitionsConflict: true, definitions: [{from: a}, {from: b}]}]
  values: [{name: domain, scope: a, type: string, value: example.com, source: default, usedIn: ["a/x.yaml:3"]}]`).Status
	want := `NAME    SCOPE  TYPE    VALUE        FROM     USED IN
domain  a      string  example.com  default  a/x.yaml:3
domain  b      -       -            -        -
The definitions of domain conflict: a value for it needs definitionFrom.
`
	if got := printed(func(out *screen) { printValues(out, valuesOf(status), status.Variables) }); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestDiffShowsFieldsAndMarksDeletions(t *testing.T) {
	id := func(name string) manifest.ID { return manifest.ID{Kind: "ConfigMap", Namespace: "shop", Name: name} }
	differences := []sync.Difference{
		{Object: id("same"), Action: inventory.Unchanged},
		{Object: id("a"), Action: inventory.Update, Origin: manifest.Origin{File: "a.yaml", Line: 3}, Fields: []sync.FieldChange{
			{Path: "data.new", New: "1"},
			{Path: "data.pin", Old: "(redacted)", New: "(redacted)"},
			{Path: "data.script", Old: "1\n2\n3\n4\n5\n", New: "1\n2\n3\n4\nfive\n"},
		}},
		{Object: id("b"), Action: inventory.Hold, Note: "the render is empty"},
	}
	want := `~ update ConfigMap shop/a (a.yaml:3)
    data.new:
      + 1
    data.pin:
      - (redacted)
      + (redacted)
    data.script:
        3
        4
      - 5
      + five
? hold ConfigMap shop/b
    the render is empty

1 to hold, 1 to update.
`
	var total int
	if got := printed(func(out *screen) { total = printDifferences(out, differences) }); got != want || total != 2 {
		t.Errorf("got %d differences:\n%s\nwant:\n%s", total, got, want)
	}
}

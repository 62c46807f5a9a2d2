package e2e

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"moor.dev/moor/api"
	"moor.dev/moor/e2e/internal/rig"
)

func TestObserveReportsDifferencesAndWritesNothing(t *testing.T) {
	c := begin(t)
	a, leaving, added := rig.ConfigMap("edited", "1"), rig.ConfigMap("leaving", "1"), rig.ConfigMap("added", "1")
	c.Push(a, leaving)
	rig.Equal(t, "Synced with no difference", rig.Condition(c.Sync.Follow("mode: Observe").Ended(), api.Synced), metav1.ConditionTrue)

	c.Patch(rig.Person, a, "data: {key: by hand}")
	c.Sync.Await("the edit is reported", func(s api.Status) bool {
		return rig.Says(s.Warnings, "edited") && rig.Condition(s, api.Synced) == metav1.ConditionFalse
	})
	rig.Mentions(t, c.Commit(rig.Only(a, added)).Ended().Warnings, "edited", "leaving", "added")
	c.Keeps(a, "data.key", "by hand")
	c.Must(leaving)
	c.Absent(added)

	rig.Equal(t, "warnings once enforced", len(c.Sync.Follow("").Applied().Warnings), 0)
	c.Has(a, "data.key", "1")
	c.Absent(leaving)
}

func TestAnObserverLeavesNoMark(t *testing.T) {
	c := begin(t)
	version := c.Create("kubectl-create", bystander).Field("metadata.resourceVersion")
	elsewhere := rig.Namespace(c.Namespace + "-elsewhere")
	c.Repo.Commit(rig.Only(bystander.In(c.Namespace), rig.ConfigMap("new", "1")))
	c.Sync.Follow("{mode: Observe, deletionPolicy: Delete, namespace: %s}", elsewhere.Name()).Ended()
	c.Delete(c.Sync.Object)
	awaitRemoval(t, c, c.Sync)
	c.Has(bystander, "metadata.resourceVersion", version)
	c.Absent(elsewhere)
}

func TestAnObserverFollowsObjectsThatItNeverApplied(t *testing.T) {
	c := begin(t)
	web := rig.Deployment("web")
	c.Create("kubectl-create", web)
	c.Repo.Commit(rig.Only(web))
	rig.Equal(t, "Synced", rig.Condition(c.Sync.Follow("mode: Observe").Ended(), api.Synced), metav1.ConditionTrue)
	c.Patch(rig.Person, web, "spec: {minReadySeconds: 5}")
	c.Sync.Await("the edit is a difference", func(s api.Status) bool { return rig.Condition(s, api.Synced) == metav1.ConditionFalse })
}

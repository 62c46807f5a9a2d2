package sync

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"moor.dev/moor/api"
	"moor.dev/moor/inventory"
	"moor.dev/moor/source"
)

var (
	healthy     = inventory.Report{Objects: 1}
	progressing = inventory.Report{Objects: 1, Unhealthy: api.Problems{{Message: "starting"}}}
	crashing    = inventory.Report{Objects: 1, Unhealthy: api.Problems{{Message: "crashing"}}, Failed: true}
)

func newSync(name string, dependsOn ...string) *api.Sync {
	return &api.Sync{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, Generation: 1},
		Spec: api.Spec{DependsOn: dependsOn, Source: api.Source{URL: "https://git.example.com/shop.git", Ref: "main"}}}
}

func unchanged(commit string) ending { return ending{commit: source.Commit{Hash: commit}} }

func changed(commit string) ending {
	end := unchanged(commit)
	end.Counts.Updated = 1
	return end
}

func unrenderable(commit, why string) ending {
	return unchanged(commit).failed(reasonRender, errors.New(why))
}

func waiting(commit string) ending {
	end := changed(commit)
	end.reason, end.Waiting = reasonWaiting, "waiting for wave 1"
	return end
}

// after gives a Sync the status of a pass and of the look at its objects that follows.
func after(s *api.Sync, end ending, report inventory.Report) *api.Sync {
	s.Status = withHealth(withEnding(s.Status, order{sync: s}, end), s, report, nil, nil)
	return s
}

// digest prints the attempted, applied and healthy commits, Synced and Healthy, and Ready with its reason.
func digest(status api.Status) string {
	of := func(kind string) *metav1.Condition { return meta.FindStatusCondition(status.Conditions, kind) }
	return fmt.Sprintf("%s/%s/%s %s+%s=%s %s", status.AttemptedCommit, status.AppliedCommit, status.HealthyCommit,
		of(api.Synced).Status, of(api.Healthy).Status, of(api.Ready).Status, of(api.Ready).Reason)
}

func TestStatusFollowsALifeOfPasses(t *testing.T) {
	s := newSync("shop")
	for i, step := range []struct {
		end    ending
		report inventory.Report
		want   string
	}{
		{unrenderable("a", "typo"), inventory.Report{}, "a// False+Unknown=False RenderFailed"},
		{changed("b"), progressing, "b/b/ True+Unknown=Unknown Progressing"},
		{unchanged("b"), healthy, "b/b/b True+True=True Ready"},
		{waiting("c"), healthy, "b/b/b Unknown+True=Unknown Waiting"},
		{waiting("c"), crashing, "b/b/b Unknown+False=False Unhealthy"},
		{changed("c"), crashing, "c/c/b True+False=False Unhealthy"},
		// Part of d is mixed in, so the health is not c's.
		{changed("d").failed(reasonApply, errors.New("refused")), healthy, "d/c/b False+True=False ApplyFailed"},
		{changed("e"), progressing, "e/e/b True+Unknown=Unknown Progressing"},
		// f wrote nothing, so the health is e's.
		{unrenderable("f", "typo"), healthy, "f/e/e False+True=False RenderFailed"},
		{ending{}.failed(reasonSource, errors.New("Git is down")), healthy, "f/e/e False+True=False SourceFailed"},
		{unchanged("g"), inventory.Report{}, "g/g/g True+True=True Ready"},
		{ending{reason: reasonDeleting}, healthy, "g/g/g Unknown+True=Unknown Deleting"},
	} {
		before, said := s.Status, fmt.Sprint(s.Status)
		if got := digest(after(s, step.end, step.report).Status); got != step.want {
			t.Fatalf("step %d: got %q, want %q", i, got, step.want)
		}
		if fmt.Sprint(before) != said {
			t.Fatalf("step %d changed the earlier status in place", i)
		}
	}
}

func TestObservingAppliesNoCommit(t *testing.T) {
	s, differing := newSync("shop"), unchanged("a")
	s.Spec.Mode, differing.differences = api.Observe, 2
	if got := digest(after(s, differing, healthy).Status); got != "a// False+True=False Differs" || failure(s.Status) != nil {
		t.Errorf("with differences: got %q, and the failure %v", got, failure(s.Status))
	}
	if got := digest(after(s, unchanged("b"), healthy).Status); got != "b// True+True=True Ready" {
		t.Errorf("with none: got %q", got)
	}
}

func TestNothingSpeaksForASpecBeforeItsPass(t *testing.T) {
	s := after(newSync("shop"), changed("a"), progressing)
	s.Generation = 2
	for _, condition := range withHealth(s.Status, s, healthy, nil, nil).Conditions {
		if condition.ObservedGeneration != 1 {
			t.Errorf("%s speaks for generation %d", condition.Type, condition.ObservedGeneration)
		}
	}
	if got := after(s, waiting("a"), healthy).Status.ObservedGeneration; got != 1 {
		t.Errorf("a pass that waits observed generation %d", got)
	}
	if got := after(s, changed("a"), healthy).Status.ObservedGeneration; got != 2 {
		t.Errorf("a pass that ended observed generation %d", got)
	}
}

func TestHealthThatCannotBeReadKeepsTheHolds(t *testing.T) {
	s := after(newSync("shop"), changed("a"), inventory.Report{Objects: 1, Held: []api.Held{{Object: "data"}}, HeldDigest: "held"})
	got := withHealth(s.Status, s, inventory.Report{}, errors.New("the inventory is damaged"), nil)
	if digest(got) != "a/a/a True+Unknown=Unknown Unknown" || got.HeldCount != 1 || got.HeldDigest != "held" {
		t.Errorf("got %+v", got)
	}
}

func TestVariablesOutlastAPassThatDidNotRender(t *testing.T) {
	end := unrenderable("a", "typo")
	end.rendered.Variables = []api.VariableStatus{{Name: "domain"}}
	s := after(after(newSync("shop"), end, healthy), ending{}.failed(reasonSource, errors.New("Git is down")), healthy)
	if len(s.Status.Variables) != 1 {
		t.Errorf("got %v, want those of the failed render", s.Status.Variables)
	}
}

func TestHistoryLeavesOutRepeats(t *testing.T) {
	s, newChart := newSync("shop"), unchanged("c")
	newChart.rendered.Charts = map[string]string{"repo/db": "sha256:2"}
	for _, end := range []ending{changed("a"), unchanged("a"), changed("a"), unrenderable("b", "typo"), unrenderable("b", "typo"), waiting("c"),
		ending{}.failed(reasonSource, errors.New("Git is down")), unchanged("c"), newChart} {
		after(s, end, healthy)
	}
	var got []string
	for _, pass := range s.Status.History {
		got = append(got, pass.Commit+" "+string(pass.Outcome))
	}
	if want := "c Healthy, c Healthy, b Failed, a Healthy, a Healthy"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for i := range 30 {
		after(s, changed(fmt.Sprint(i)), healthy)
	}
	if history := s.Status.History; len(history) != historyLength || history[0].Commit != "29" {
		t.Errorf("got %d passes, the newest of %s", len(history), history[0].Commit)
	}
}

package sync

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"moor.dev/moor/api"
	"moor.dev/moor/inventory"
)

// The reasons of conditions.
const (
	reasonApplied    = "Applied"
	reasonSource     = "SourceFailed"
	reasonRender     = "RenderFailed"
	reasonApply      = "ApplyFailed"
	reasonInvalid    = "Invalid"
	reasonDependency = "DependsOn"
	reasonWaiting    = "Waiting"
	reasonDeleting   = "Deleting"
	reasonDiffers    = "Differs"
	reasonMatches    = "Matches"
)

const historyLength = 20

// withEnding returns the status after a pass.
func withEnding(status api.Status, o order, end ending) api.Status {
	status.Problems, status.HandledRequest = end.Problems, cmp.Or(o.request, status.HandledRequest)
	if end.reason != reasonSource && end.reason != reasonDependency && end.reason != reasonDeleting && end.reason != reasonInvalid {
		status.Variables, status.Values = end.rendered.Variables, end.rendered.Values
	}
	if status.WaitingCommit = ""; end.Waiting != "" {
		status.WaitingCommit = end.commit.Hash
		return withCondition(status, o.sync, api.Synced, metav1.ConditionUnknown, end.reason, end.Waiting)
	}
	status.ObservedGeneration, status.AttemptedCommit = o.sync.Generation, cmp.Or(end.commit.Hash, status.AttemptedCommit)
	outcome, truth, reason, message := api.OutcomeApplied, metav1.ConditionTrue, reasonApplied, fmt.Sprintf("%.7s is applied", cmp.Or(end.commit.Hash, "the tree"))
	switch observing := o.sync.Spec.Mode == api.Observe; {
	case len(end.Problems) > 0:
		outcome, truth, reason, message = api.OutcomeFailed, metav1.ConditionFalse, end.reason, summary(end.Problems)
	case end.reason == reasonDeleting:
		return withCondition(status, o.sync, api.Synced, metav1.ConditionUnknown, end.reason, "the Sync is deleted once its held deletions are approved")
	case observing && end.differences > 0:
		outcome, truth, reason, message = api.OutcomeObserved, metav1.ConditionFalse, reasonDiffers, fmt.Sprintf("objects that differ from Git: %d", end.differences)
	case observing:
		outcome, reason, message = api.OutcomeObserved, reasonMatches, "the cluster matches Git"
	default:
		status.AppliedCommit = end.commit.Hash
	}
	if end.commit.Hash != "" || outcome == api.OutcomeApplied {
		status.History = withPass(status.History, api.Pass{Commit: end.commit.Hash, Subject: end.commit.Subject, Author: end.commit.Author,
			CommittedAt: metav1.NewTime(end.commit.Time), Time: metav1.Now(), Outcome: outcome, Counts: end.Counts, Charts: end.rendered.Charts})
	}
	return withCondition(status, o.sync, api.Synced, truth, reason, message)
}

// withPass adds a pass to the history, unless it only repeats the last.
func withPass(history []api.Pass, pass api.Pass) []api.Pass {
	if len(history) > 0 && history[0].Commit == pass.Commit && !wrote(pass) && maps.Equal(history[0].Charts, pass.Charts) &&
		(history[0].Outcome == pass.Outcome || history[0].Outcome == api.OutcomeHealthy && pass.Outcome == api.OutcomeApplied) {
		return history
	}
	return append([]api.Pass{pass}, history[:min(len(history), historyLength-1)]...)
}

func wrote(pass api.Pass) bool {
	return pass.Counts.Created+pass.Counts.Updated+pass.Counts.Deleted > 0
}

func summary(problems []api.Problem) string {
	if len(problems) > 1 {
		return fmt.Sprintf("%s (and %d more)", problems[0], len(problems)-1)
	}
	return problems[0].String()
}

// withHealth returns the status with how the objects stand now, or with why that is not known.
func withHealth(status api.Status, s *api.Sync, report inventory.Report, err error, warnings api.Problems) api.Status {
	if status.Warnings = slices.Concat(report.Warnings, warnings); err != nil {
		return withReadiness(withCondition(status, s, api.Healthy, metav1.ConditionUnknown, "Unknown", err.Error()), s)
	}
	status.Objects, status.Unhealthy, status.Runs = report.Objects, report.Unhealthy, report.Runs
	status.Held, status.HeldCount, status.HeldDigest = report.Held, len(report.Held), report.HeldDigest
	switch {
	case report.Failed:
		status = withCondition(status, s, api.Healthy, metav1.ConditionFalse, "Unhealthy", summary(report.Unhealthy))
	case len(report.Unhealthy) > 0:
		status = withCondition(status, s, api.Healthy, metav1.ConditionUnknown, "Progressing", summary(report.Unhealthy))
	case report.Objects == 0 && !meta.IsStatusConditionTrue(status.Conditions, api.Synced):
		status = withCondition(status, s, api.Healthy, metav1.ConditionUnknown, "NothingApplied", "no object has been applied")
	default:
		if status = withCondition(status, s, api.Healthy, metav1.ConditionTrue, "Healthy", "every object is healthy"); !report.Partial {
			status = withHealthyCommit(status)
		}
	}
	return withReadiness(status, s)
}

// withHealthyCommit credits the applied commit, unless part of a later one is mixed in with it.
func withHealthyCommit(status api.Status) api.Status {
	if meta.IsStatusConditionPresentAndEqual(status.Conditions, api.Synced, metav1.ConditionUnknown) {
		return status
	}
	for i, pass := range status.History {
		if pass.Outcome == api.OutcomeApplied || pass.Outcome == api.OutcomeHealthy {
			status.History = slices.Clone(status.History)
			status.History[i].Outcome, status.HealthyCommit = api.OutcomeHealthy, pass.Commit
			break
		} else if wrote(pass) {
			break
		}
	}
	return status
}

// withReadiness gives Ready the worse of Synced and Healthy.
func withReadiness(status api.Status, s *api.Sync) api.Status {
	for _, truth := range []metav1.ConditionStatus{metav1.ConditionFalse, metav1.ConditionUnknown} {
		for _, kind := range []string{api.Synced, api.Healthy} {
			if c := meta.FindStatusCondition(status.Conditions, kind); c != nil && c.Status == truth {
				return withCondition(status, s, api.Ready, truth, c.Reason, c.Message)
			}
		}
	}
	synced := meta.FindStatusCondition(status.Conditions, api.Synced)
	if synced == nil {
		return status
	}
	return withCondition(status, s, api.Ready, metav1.ConditionTrue, "Ready", synced.Message+", and healthy")
}

func withCondition(status api.Status, s *api.Sync, kind string, truth metav1.ConditionStatus, reason, message string) api.Status {
	generation := s.Generation
	// Health is of what was applied, so it speaks for no newer a spec than Synced does.
	if synced := meta.FindStatusCondition(status.Conditions, api.Synced); kind != api.Synced && synced != nil {
		generation = synced.ObservedGeneration
	}
	status.Conditions = slices.Clone(status.Conditions)
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{Type: kind, Status: truth, Reason: reason, Message: message, ObservedGeneration: generation})
	return status
}

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"moor.dev/moor/api"
)

// printOverview prints a line for each Sync.
func printOverview(s *screen, records []record, withNamespace bool, vacant vacancy, now time.Time) {
	rows := []row{cells(bold, "NAMESPACE", "NAME", "READY", "APPLIED", "OBJECTS", "HELD", "LAST PASS", "STATE")}
	for _, sync := range records {
		lastPass := "-"
		if len(sync.Status.History) > 0 {
			lastPass = ago(sync.Status.History[0].Time, now)
		}
		readiness := sync.condition(api.Ready).Status
		if sync.undecodable != nil || sync.behind() && !sync.Spec.Suspend {
			readiness = metav1.ConditionUnknown
		}
		rows = append(rows, cells(styleOf(readiness), sync.Namespace, sync.Name, string(readiness), short(sync.Status.AppliedCommit),
			strconv.Itoa(sync.Status.Objects), strconv.Itoa(sync.Status.HeldCount), lastPass, state(sync, vacant)))
	}
	if !withNamespace {
		for i := range rows {
			rows[i].cells = rows[i].cells[1:]
		}
	}
	s.table("", rows...)
}

func state(sync record, vacant vacancy) string {
	var parts []string
	for _, note := range notes(sync, vacant) {
		parts = append(parts, note.brief)
	}
	if reason := []rune(reasonOf(sync.condition(api.Ready))); len(reason) > 100 {
		parts = append(parts, string(reason[:99])+"…")
	} else if len(reason) > 0 {
		parts = append(parts, string(reason))
	}
	return strings.Join(parts, "; ")
}

// note is something that a reader must know before trusting the status.
type note struct{ brief, full string }

func notes(sync record, vacant vacancy) []note {
	var found []note
	add := func(applies bool, brief, format string, args ...any) {
		if applies {
			found = append(found, note{brief, fmt.Sprintf(format, args...)})
		}
	}
	active, pin := !sync.Spec.Suspend, sync.Spec.Pin
	add(sync.undecodable != nil, "cannot be decoded", "Broken: %v. Mend it with `kubectl edit sync %s -n %s`.", sync.undecodable, sync.Name, sync.Namespace)
	add(sync.DeletionTimestamp != nil, "being deleted", "Being deleted: `%s` follows it to the end.", sync.command("delete"))
	add(!active, "suspended", "Suspended: the daemon applies and repairs nothing, and does not update this status, until `%s`.", sync.command("resume"))
	add(active && vacant.absent(sync), "no daemon", "This status may be stale, since %s.", noDaemon(sync))
	add(sync.Status.ObservedGeneration == 0, "no pass yet", "No pass has ended yet.")
	add(active && sync.Status.ObservedGeneration > 0 && sync.behind(), "spec changed", "The spec has changed since the last pass ended.")
	add(active && sync.requestPending(), "pass requested", "A requested pass has not ended yet.")
	add(pin.Commit != "", "pinned", "Pinned to %s until %s.", short(pin.Commit), endOfPin(sync))
	add(sync.Spec.Mode == api.Observe, "observing", "Observing: differences are reported, and nothing is written.")
	return found
}

func endOfPin(sync record) string {
	if sync.Spec.Pin.Rejected == "" {
		return "`" + sync.command("resume") + "`"
	}
	return fmt.Sprintf("Git renders differently from %s, or `%s`", short(sync.Spec.Pin.Rejected), sync.command("resume"))
}

// printDetail prints all that is known of one Sync.
func printDetail(s *screen, sync record, vacant vacancy, now time.Time) {
	status := sync.Status
	rows := []row{cells(bold, "Sync:", sync.Namespace+"/"+sync.Name)}
	if source := sync.Spec.Source; source.URL != "" {
		rows = append(rows, cells(plain, "Source:", fmt.Sprintf("%s, ref %s, path %s", withoutPassword(source.URL), cmp.Or(source.Ref, "HEAD"), cmp.Or(source.Path, "."))))
	}
	if status.WaitingCommit != "" {
		rows = append(rows, cells(yellow, "Under way:", describeCommit(status, status.WaitingCommit, now)))
	}
	if status.AttemptedCommit != "" {
		rows = append(rows, cells(plain, "Commit:", describeCommit(status, status.AttemptedCommit, now)))
	}
	if status.AppliedCommit != status.AttemptedCommit {
		rows = append(rows, cells(yellow, "Applied:", describeCommit(status, status.AppliedCommit, now)))
	}
	if status.HealthyCommit != "" && status.HealthyCommit != status.AppliedCommit {
		rows = append(rows, cells(plain, "Last healthy:", describeCommit(status, status.HealthyCommit, now)))
	}
	rows = append(rows, cells(plain, "Objects:", strconv.Itoa(status.Objects)))
	for _, kind := range []string{api.Synced, api.Healthy, api.Ready} {
		condition := sync.condition(kind)
		text := string(condition.Status)
		if !condition.LastTransitionTime.IsZero() {
			text += " since " + ago(condition.LastTransitionTime, now)
		}
		if reason := reasonOf(condition); reason != "" && kind != api.Ready {
			text += ": " + reason
		}
		rows = append(rows, cells(styleOf(condition.Status), kind+":", text))
	}
	s.table("", rows...)
	for _, note := range notes(sync, vacant) {
		s.item(yellow, "", note.full)
	}
	printProblems(s, red, "Problems:", status.Problems)
	printProblems(s, yellow, "Not healthy:", status.Unhealthy)
	printProblems(s, yellow, "Warnings:", status.Warnings)
	printRuns(s, sync)
	printHeld(s, sync)
}

func printProblems(s *screen, style style, title string, problems []api.Problem) {
	if len(problems) > 0 {
		s.line(bold, "\n%s", title)
	}
	for _, problem := range problems {
		s.item(style, "  ", problem.String())
	}
}

func printRuns(s *screen, sync record) {
	if len(sync.Status.Runs) == 0 {
		return
	}
	styles := map[api.RunState]style{api.Running: yellow, api.Failed: red}
	var rows []row
	for _, run := range sync.Status.Runs {
		rows = append(rows, cells(styles[run.State], run.Name, run.Object, string(run.State)))
	}
	s.line(bold, "\nRuns:")
	s.table("  ", rows...)
	if slices.ContainsFunc(sync.Status.Runs, func(run api.Run) bool { return run.State == api.Failed }) {
		s.line(plain, "To start the failed ones again: %s --retry", sync.command("sync"))
	}
}

// printHeld prints the held deletions and what releases them.
func printHeld(s *screen, sync record) {
	if sync.Status.HeldCount == 0 {
		return
	}
	s.line(bold, "\nHeld deletions:")
	printHeldObjects(s, sync.Status)
	if sync.approved() {
		s.line(plain, "They are approved, and go at the next pass.")
	} else {
		s.line(plain, "To delete them: %s", sync.command("approve"))
	}
}

func printHeldObjects(s *screen, status api.Status) {
	for _, held := range status.Held {
		s.item(yellow, "  ", held.Object+": "+held.Reason)
	}
	if more := status.HeldCount - len(status.Held); more > 0 {
		s.line(yellow, "  and %d more", more)
	}
}

func styleOf(status metav1.ConditionStatus) style {
	return map[metav1.ConditionStatus]style{metav1.ConditionTrue: green, metav1.ConditionFalse: red, metav1.ConditionUnknown: yellow}[status]
}

func reasonOf(condition metav1.Condition) string {
	first, _, _ := strings.Cut(cmp.Or(condition.Message, condition.Reason), "\n")
	return first
}

func describeCommit(status api.Status, commit string, now time.Time) string {
	if commit == "" {
		return "none"
	}
	i := slices.IndexFunc(status.History, func(pass api.Pass) bool { return pass.Commit == commit })
	if i < 0 || status.History[i].CommittedAt.IsZero() {
		return short(commit)
	}
	pass := status.History[i]
	return fmt.Sprintf("%s %s (%s, %s)", short(commit), pass.Subject, pass.Author, ago(pass.CommittedAt, now))
}

func short(commit string) string { return cmp.Or(commit[:min(len(commit), 12)], "-") }

func ago(then metav1.Time, now time.Time) string {
	return duration.HumanDuration(max(now.Sub(then.Time), 0)) + " ago"
}

func describeCounts(counts api.Counts) string {
	return fmt.Sprintf("%d created, %d updated, %d deleted, %d unchanged", counts.Created, counts.Updated, counts.Deleted, counts.Unchanged)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

package sync

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"moor.dev/moor/api"
)

// A status must fit in its object whatever Git holds.
const (
	listedProblems  = 50
	listedUnhealthy = 20
	listedRuns      = 100
	listedVariables = 200
	messageLength   = 2000
	subjectLength   = 200
)

// publish writes the status if it has changed. All that a Sync says in the cluster passes through here.
func (s *session) publish(ctx context.Context, sync *api.Sync) error {
	public := s.censor(s.key).status(s.status)
	before, err := json.Marshal(s.written)
	if err != nil {
		return err
	}
	after, err := json.Marshal(public)
	if err != nil || bytes.Equal(before, after) {
		return err
	}
	if err := s.patch(ctx, sync, []operation{{"add", "/status", json.RawMessage(after)}}, "status"); err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	if s.announce != nil {
		s.announce(sync, s.written, public)
	}
	s.written = public
	return nil
}

// operation is one operation of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// patch changes a Sync, and never another that has since taken its name.
func (e *engine) patch(ctx context.Context, sync *api.Sync, operations []operation, subresource ...string) error {
	body, err := json.Marshal(append([]operation{{"test", "/metadata/uid", sync.UID}}, operations...))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// Not the applier's manager: on a Sync that is in Git, these fields would count as applied.
	_, err = e.patcher.Namespace(sync.Namespace).Patch(ctx, sync.Name, types.JSONPatchType, body, metav1.PatchOptions{FieldManager: "moor-sync"}, subresource...)
	return err
}

// status returns a status as others may see it: redacted, and then capped.
func (c censor) status(status api.Status) api.Status {
	status.Problems = c.list(status.Problems, listedProblems)
	status.Warnings = c.list(status.Warnings, listedProblems)
	status.Unhealthy = c.list(status.Unhealthy, listedUnhealthy)
	status.Conditions = edited(status.Conditions, len(status.Conditions), func(condition *metav1.Condition) {
		condition.Message = shorten(c.text(condition.Message), messageLength)
	})
	status.Held = edited(status.Held, listedProblems, func(held *api.Held) {
		held.Object, held.Reason = c.name(held.Object), shorten(c.name(held.Reason), messageLength)
	})
	status.Runs = edited(status.Runs, listedRuns, func(run *api.Run) { run.Name, run.Object = c.name(run.Name), c.name(run.Object) })
	status.Values = edited(status.Values, listedVariables, func(value *api.ResolvedValue) { value.Value = c.text(value.Value) })
	status.Variables = status.Variables[:min(len(status.Variables), listedVariables)]
	status.History = edited(status.History, historyLength, func(pass *api.Pass) {
		pass.Subject, pass.Author = shorten(c.text(pass.Subject), subjectLength), shorten(pass.Author, subjectLength)
	})
	return status
}

func (c censor) list(problems []api.Problem, limit int) []api.Problem {
	listed := c.problems(problems[:min(len(problems), limit)])
	for i := range listed {
		listed[i].Message = shorten(listed[i].Message, messageLength)
	}
	if len(problems) > limit {
		listed[limit-1] = api.Problem{Message: fmt.Sprintf("and %d more", len(problems)-limit+1)}
	}
	return listed
}

// edited returns changed copies of the first items.
func edited[T any](items []T, limit int, edit func(*T)) []T {
	items = slices.Clone(items[:min(len(items), limit)])
	for i := range items {
		edit(&items[i])
	}
	return items
}

// shorten cuts the middle, since an error's cause is at its end.
func shorten(text string, limit int) string {
	const gap = " … "
	if len(text) > limit {
		half := (limit - len(gap)) / 2
		text = text[:half] + gap + text[len(text)-half:]
	}
	return strings.ToValidUTF8(text, "")
}

package sync

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"moor.dev/moor/api"
	"moor.dev/moor/sync/internal/notify"
)

// announcer tells the log, Events and receivers of one Sync's turns for better or worse. It reads
// them off the written status, so what it says is redacted, and a restart repeats nothing.
type announcer struct {
	*daemon
	// alarmed is set from a failure until the recovery.
	alarmed bool
	// alarmedAt is the commit of the last failure that was told.
	alarmedAt string

	mutex     sync.Mutex
	receivers []notify.Receiver
}

func (d *daemon) newAnnouncer(s *api.Sync) *announcer {
	return &announcer{daemon: d, alarmed: failure(s.Status) != nil, alarmedAt: s.Status.AttemptedCommit}
}

// readReceivers reads the receivers' Secrets, and returns why some cannot be used.
func (a *announcer) readReceivers(ctx context.Context, j *job) (warnings api.Problems) {
	var receivers []notify.Receiver
	for _, wanted := range j.sync.Spec.Notify {
		data, err := j.secret(ctx, wanted.SecretRef, "notify")
		receiver := notify.Receiver{Type: wanted.Type, Secret: data}
		if err == nil {
			err = notify.Check(receiver)
		}
		if err != nil {
			warnings = append(warnings, api.Problem{Message: fmt.Sprintf("%s is not notified: %v", wanted.Type, err)})
		} else {
			receivers = append(receivers, receiver)
		}
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.receivers = receivers
	return warnings
}

// failure returns the condition that says the Sync has failed, or nil. A difference that is only observed is no failure.
func failure(status api.Status) *metav1.Condition {
	if ready := meta.FindStatusCondition(status.Conditions, api.Ready); ready != nil && ready.Status == metav1.ConditionFalse && ready.Reason != reasonDiffers {
		return ready
	}
	return nil
}

func (a *announcer) announce(s *api.Sync, before, after api.Status) {
	if len(after.History) > 0 && wrote(after.History[0]) && (len(before.History) == 0 || !samePass(before.History[0], after.History[0])) {
		pass := after.History[0]
		a.event(s, corev1.EventTypeNormal, reasonApplied, fmt.Sprintf("%.7s: %d created, %d updated, %d deleted", pass.Commit, pass.Counts.Created, pass.Counts.Updated, pass.Counts.Deleted))
	}
	ready := meta.IsStatusConditionTrue(after.Conditions, api.Ready)
	switch now, was := failure(after), failure(before); {
	case now != nil:
		if was == nil || was.Message != now.Message {
			a.event(s, corev1.EventTypeWarning, now.Reason, now.Message)
		}
		if !a.alarmed || a.alarmedAt != after.AttemptedCommit {
			a.notify(s, notify.Failure, after, now.Message)
		}
		a.alarmed, a.alarmedAt = true, after.AttemptedCommit
	case ready && a.alarmed:
		a.alarmed = false
		a.event(s, corev1.EventTypeNormal, "Recovered", "the Sync is applied and healthy again")
		a.notify(s, notify.Recovery, after, "applied and healthy again")
	case ready && before.HealthyCommit != after.HealthyCommit:
		a.notify(s, notify.Success, after, "applied and healthy")
	}
	if after.HeldDigest != before.HeldDigest && (after.HeldCount > before.HeldCount || slices.ContainsFunc(after.Held, func(held api.Held) bool { return !slices.Contains(before.Held, held) })) {
		message := fmt.Sprintf("deletions that wait for `moor approve %s -n %s`: %d, such as %s (%s)", s.Name, s.Namespace, after.HeldCount, after.Held[0].Object, after.Held[0].Reason)
		a.event(s, corev1.EventTypeWarning, "Held", message)
		a.notify(s, notify.Hold, after, message)
	}
}

func samePass(a, b api.Pass) bool { return a.Commit == b.Commit && a.Time.Equal(&b.Time) }

func (a *announcer) repaired(s *api.Sync, object string) {
	a.metrics.repairs.WithLabelValues(s.Namespace, s.Name).Inc()
	a.event(s, corev1.EventTypeNormal, "Repaired", object+" had drifted, and was put back")
}

func (a *announcer) event(s *api.Sync, kind, reason, message string) {
	log := a.Log.Info
	if kind == corev1.EventTypeWarning {
		log = a.Log.Warn
	}
	log(message, zap.String("sync", keyOf(s)), zap.String("reason", reason))
	a.recorder.Event(&corev1.ObjectReference{APIVersion: api.APIVersion, Kind: api.Kind, Namespace: s.Namespace, Name: s.Name, UID: s.UID}, kind, reason, message)
}

func (a *announcer) notify(s *api.Sync, kind notify.Kind, status api.Status, message string) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for _, receiver := range a.receivers {
		a.notifier.Send(receiver, notify.Event{Kind: kind, Sync: keyOf(s), URL: a.censor(keyOf(s)).name(s.Spec.Source.URL), Commit: status.AttemptedCommit, Message: message})
	}
}

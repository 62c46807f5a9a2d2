package store

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"moor.dev/moor/internal/cluster/kube"
)

// The lock is an annotation on the head, "HOLDER EXPIRY". It is taken and released by the two writes
// that a pass makes anyway. A pass that changes nothing does not take it.
const (
	lockAnnotation = "moor.dev/lock"
	lockDuration   = 10 * time.Second
	renewEvery     = 3 * time.Second
	// lockMargin is how long before its lock expires a holder that cannot renew it stops.
	lockMargin = time.Second
)

// ErrLockLost ends a pass that could not renew its lock.
var ErrLockLost = errors.New("the pass lost its lock, and stopped so that another may start")

func (s *Store) newLock() string {
	return s.holder + " " + time.Now().Add(lockDuration).UTC().Format(time.RFC3339Nano)
}

// ForeignLock returns another process's unexpired lock as it was last read, or "". The text
// changes with each renewal.
func (s *Store) ForeignLock() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.head == nil || s.stale {
		return ""
	}
	lock := s.head.Annotations[lockAnnotation]
	holder, until, _ := strings.Cut(lock, " ")
	if expiry, err := time.Parse(time.RFC3339Nano, until); err != nil || holder == s.holder || time.Now().After(expiry) {
		return ""
	}
	return lock
}

// KeepLock renews the lock until ctx ends. It calls lost when the lock is taken or about to expire.
func (s *Store) KeepLock(ctx context.Context, lost context.CancelCauseFunc) {
	expiry := time.AfterFunc(lockDuration-lockMargin, func() { lost(ErrLockLost) })
	defer expiry.Stop()
	for wait := renewEvery; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		started := time.Now()
		switch err := s.renew(ctx); {
		case err == nil:
			expiry.Reset(lockDuration - lockMargin - time.Since(started))
			wait = renewEvery
		case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
			lost(ErrLockLost)
			return
		default:
			wait = renewEvery / 6
		}
	}
}

func (s *Store) renew(ctx context.Context) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if ctx.Err() != nil || s.head == nil {
		return ctx.Err()
	}
	patch, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {
		ResourceVersion: s.head.ResourceVersion, Annotations: map[string]string{lockAnnotation: s.newLock()}}})
	if err != nil {
		return err
	}
	// A renewal cut off by the pass's end might land unseen, and the final write would then conflict.
	ctx, cancel := context.WithTimeout(kube.Urgent(context.WithoutCancel(ctx)), lockDuration)
	defer cancel()
	secret, err := s.secrets.Patch(ctx, s.head.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.Manager})
	if err == nil {
		s.remember(secret)
	}
	return err
}

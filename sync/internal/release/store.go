// Package release stores what a Sync's charts must remember from one render to the next: the state of each
// release, and the results of their random and time functions. The record is a Secret beside the Sync.
package release

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"moor.dev/moor/api"
	"moor.dev/moor/render"
)

const (
	fieldManager = "moor"
	// maxProposed bounds the values that are kept in memory for renders which were never applied.
	maxProposed = 1000
)

// Store is one Sync's record. Its Secret has no owner, so that a Sync made again under the same
// name finds its passwords. Only one goroutine uses a Store at a time.
type Store struct {
	secrets corev1client.SecretInterface
	name    string
	scope   scope

	loaded bool
	// secret is nil when there is none.
	secret *corev1.Secret
	stored contents
	// beforeCommit is what was stored before the last Commit.
	beforeCommit contents
	// proposed has the values of renders that were not committed, so that the next render of the same change is equal.
	proposed map[string]string
}

// Open returns the store of a Sync. It makes no request.
func Open(secrets corev1client.SecretsGetter, sync *api.Sync) *Store {
	name := "moor-generated-" + sync.Name
	if len(sync.Name) > 200 {
		name = fmt.Sprintf("moor-generated-%s%.10x", sync.Name[:180], sha256.Sum256([]byte(sync.Name)))
	}
	return &Store{secrets: secrets.Secrets(sync.Namespace), name: name, scope: scope{Sync: sync.UID}, proposed: map[string]string{}}
}

// SetCluster names the cluster that the Sync deploys to, with "" for its own. A release that was
// recorded for another cluster goes on only if its objects are in this one.
func (s *Store) SetCluster(id string) { s.scope.Cluster = id }

// Reload makes the next call read the record again, since a person may have changed it.
func (s *Store) Reload() {
	s.loaded, s.secret, s.stored, s.beforeCommit = false, nil, contents{}, contents{}
}

// RenderFunc renders once.
type RenderFunc func(context.Context, render.Input) (render.Result, error)

// Render renders in with what is recorded, and saves nothing. A render with no chart does not read the record.
func (s *Store) Render(ctx context.Context, in render.Input, run RenderFunc) (render.Result, error) {
	in.ReadRecord = s.record
	result, err := run(ctx, in)
	if err != nil {
		return result, err
	}
	if len(s.proposed) > maxProposed {
		clear(s.proposed)
	}
	for key, entry := range result.Record.Proposed {
		if s.stored.Generated[key] != entry {
			s.proposed[key] = entry
		}
	}
	return result, nil
}

func (s *Store) record(ctx context.Context) (render.Record, error) {
	if err := s.load(ctx); err != nil {
		return render.Record{}, err
	}
	return render.Record{Generated: s.stored.Generated, Proposed: s.proposed, Releases: s.stored.Releases,
		Unconfirmed: len(s.stored.Releases) > 0 && s.stored.Scope != s.scope}, nil
}

// Commit records a render that is about to be applied. newRevision is set the first time that the
// render's revision is committed.
func (s *Store) Commit(ctx context.Context, result render.Result, newRevision bool) error {
	s.beforeCommit = contents{}
	hasCharts := len(result.Record.Releases) > 0
	if !hasCharts && !newRevision && !s.loaded {
		return nil
	}
	// A revision with no chart ends the releases that there were. It does not depend on the record, though.
	err := s.load(ctx)
	if !hasCharts && (apierrors.IsForbidden(err) || errors.Is(err, errDamaged) || err == nil && s.secret == nil) {
		return nil
	}
	if err != nil {
		return err
	}
	before := s.stored
	if err := s.save(ctx, before.after(result, newRevision, s.scope)); err != nil {
		return err
	}
	s.beforeCommit = before
	maps.DeleteFunc(s.proposed, func(key, _ string) bool { return result.Record.Proposed[key] != "" })
	return nil
}

// Undo takes back the last Commit, for a pass that failed before it wrote any object. A release that was
// deployed is then as it was, so that reverting the faulty commit is no upgrade.
func (s *Store) Undo(ctx context.Context) error {
	if len(s.beforeCommit.Releases) == 0 || s.beforeCommit.Scope != s.scope {
		return nil
	}
	return s.save(ctx, s.stored.undoneTo(s.beforeCommit))
}

// Applied records that the render which was last committed has been applied in full.
func (s *Store) Applied(ctx context.Context) error {
	if len(s.stored.Releases) == 0 {
		return nil
	}
	applied := s.stored
	applied.Releases = render.Record{Releases: s.stored.Releases}.AsApplied().Releases
	return s.save(ctx, applied)
}

// Delete removes the record.
func (s *Store) Delete(ctx context.Context) error {
	s.Reload()
	err := s.load(ctx)
	if err != nil && !errors.Is(err, errDamaged) {
		return err
	}
	defer s.Reload()
	if s.secret == nil || s.secret.Type != secretType {
		return nil
	}
	err = s.secrets.Delete(ctx, s.name, metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (s *Store) load(ctx context.Context) error {
	if s.loaded {
		return nil
	}
	secret, err := s.secrets.Get(ctx, s.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		s.loaded, s.secret, s.stored = true, nil, contents{}
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading the record of generated values: %w", err)
	}
	s.secret = secret
	s.stored, err = decode(secret)
	s.loaded = err == nil
	return err
}

func (s *Store) save(ctx context.Context, next contents) error {
	data, err := next.encode()
	if err != nil {
		return fmt.Errorf("recording the charts' releases in Secret %s: %w", s.name, err)
	}
	if s.secret != nil && reflect.DeepEqual(data, s.secret.Data) {
		return nil
	}
	secret, err := s.write(ctx, data)
	if err != nil {
		s.Reload()
		return fmt.Errorf("recording the charts' releases in Secret %s: %w", s.name, err)
	}
	s.secret, s.stored = secret, next
	return nil
}

// write fails if another process has changed the Secret since it was read.
func (s *Store) write(ctx context.Context, data map[string][]byte) (*corev1.Secret, error) {
	if s.secret != nil {
		secret := s.secret.DeepCopy()
		secret.Data = data
		updated, err := s.secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: fieldManager})
		if !apierrors.IsNotFound(err) {
			return updated, err
		}
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: s.name}, Type: secretType, Data: data}
	return s.secrets.Create(ctx, secret, metav1.CreateOptions{FieldManager: fieldManager})
}

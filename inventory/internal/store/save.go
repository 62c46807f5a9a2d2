package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"moor.dev/moor/api"
	"moor.dev/moor/internal/cluster/kube"
)

// saveTimeout bounds all the requests of one Save, which a pass that is stopped still waits for.
const saveTimeout = 30 * time.Second

// SaveOptions is what Save writes besides the record.
type SaveOptions struct {
	// Locked takes or keeps the lock; otherwise the write gives it up.
	Locked bool
	// Collected lets the garbage collector take the inventory when the Sync goes. A Sync that deletes
	// its objects needs its inventory until it has, and then calls Delete.
	Collected bool
}

// Save writes the record, unless the store already says the same. New parts are written before the
// head names them and old ones deleted after, so a reader always finds a whole inventory.
func (s *Store) Save(ctx context.Context, record *Record, options SaveOptions) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	// The write may take or release the lock, whose time runs while it waits.
	ctx, cancel := context.WithTimeout(kube.Urgent(ctx), saveTimeout)
	defer cancel()
	if err := s.save(ctx, record, options); err != nil {
		return fmt.Errorf("recording the inventory: %w", err)
	}
	return nil
}

func (s *Store) save(ctx context.Context, record *Record, options SaveOptions) error {
	if s.stale {
		if err := s.delete(ctx); err != nil {
			return err
		}
	}
	contents, err := split(record.Sorted())
	if err != nil {
		return err
	}
	// Entries are JSON already; this field hides the head's own.
	next := struct {
		head
		Entries json.RawMessage `json:"entries,omitempty"`
	}{head: head{SyncUID: s.syncUID, Applied: record.Applied, Cluster: record.Cluster, LastWrite: record.LastWrite}}
	if len(contents) == 1 {
		next.Entries = contents[0]
	} else {
		next.Parts, err = s.writeParts(ctx, contents, options)
		if err != nil {
			return err
		}
	}
	if s.head != nil {
		next.HeadUID = s.head.UID
	}
	if err := s.writeHead(ctx, next, options); err != nil {
		return err
	}
	s.sweep(ctx, next.Parts)
	return nil
}

func (s *Store) writeHead(ctx context.Context, value any, options SaveOptions) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: s.headName()}, Type: secretType}
	if s.head != nil {
		stored := SaveOptions{Locked: s.head.Annotations[lockAnnotation] != "", Collected: len(s.head.OwnerReferences) > 0}
		if digestOf(content) == s.digest && options == stored && !options.Locked {
			return nil
		}
		secret.ObjectMeta = *s.head.DeepCopy()
	}
	delete(secret.Annotations, lockAnnotation)
	if options.Locked {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, lockAnnotation, s.newLock())
	}
	secret.OwnerReferences, secret.ManagedFields = nil, nil
	if options.Collected {
		secret.OwnerReferences = []metav1.OwnerReference{{APIVersion: api.APIVersion, Kind: api.Kind, Name: s.sync.Name, UID: s.syncUID}}
	}
	secret.Data, err = pack(content)
	if err != nil {
		return err
	}
	if s.head == nil {
		secret, err = s.secrets.Create(ctx, secret, metav1.CreateOptions{FieldManager: kube.Manager})
	} else {
		secret, err = s.secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: kube.Manager})
	}
	if err != nil {
		return err
	}
	s.remember(secret)
	s.digest = digestOf(content)
	return nil
}

func (s *Store) remember(secret *corev1.Secret) {
	meta := secret.ObjectMeta
	meta.ManagedFields = nil
	s.head = &meta
}

func (s *Store) writeParts(ctx context.Context, contents [][]byte, options SaveOptions) ([]part, error) {
	if s.head == nil { // the parts need it as their owner
		if err := s.writeHead(ctx, head{SyncUID: s.syncUID}, options); err != nil {
			return nil, err
		}
	}
	parts := make([]part, len(contents))
	for i, content := range contents {
		digest := digestOf(content)
		if i < len(s.parts) && s.parts[i].Digest == digest {
			parts[i] = s.parts[i]
			continue
		}
		// A random name, so that deleting an old part can never take one that another process has just written.
		parts[i] = part{Name: s.headName() + "." + strings.ToLower(rand.Text()[:12]), Digest: digest}
		data, err := pack(content)
		if err != nil {
			return nil, err
		}
		secret := &corev1.Secret{Type: secretType, Data: data, ObjectMeta: metav1.ObjectMeta{
			Name: parts[i].Name, Labels: map[string]string{partOfLabel: string(s.head.UID)},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Secret", Name: s.head.Name, UID: s.head.UID}},
		}}
		if _, err := s.secrets.Create(ctx, secret, metav1.CreateOptions{FieldManager: kube.Manager}); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// sweep deletes the parts that the head no longer names. What it misses, the next sweep finds.
func (s *Store) sweep(ctx context.Context, current []part) {
	known := s.parts
	s.parts = current
	// Only the holder of the lock knows that nobody else is between writing parts and naming them.
	if s.mayHaveStrayParts && s.head.Annotations[lockAnnotation] != "" {
		if list, err := s.secrets.List(ctx, metav1.ListOptions{LabelSelector: partOfLabel + "=" + string(s.head.UID)}); err == nil {
			known, s.mayHaveStrayParts = nil, false
			for _, secret := range list.Items {
				known = append(known, part{Name: secret.Name})
			}
		}
	}
	for _, old := range known {
		if !slices.ContainsFunc(current, func(p part) bool { return p.Name == old.Name }) {
			err := s.secrets.Delete(ctx, old.Name, metav1.DeleteOptions{})
			s.mayHaveStrayParts = s.mayHaveStrayParts || err != nil && !apierrors.IsNotFound(err)
		}
	}
}

// Delete removes the inventory. The garbage collector takes its parts.
func (s *Store) Delete(ctx context.Context) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.delete(ctx)
}

func (s *Store) delete(ctx context.Context) error {
	if s.head == nil {
		return nil
	}
	err := s.secrets.Delete(ctx, s.head.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(s.head.UID))})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	s.head, s.stale, s.parts = nil, false, nil
	return nil
}

// Discard deletes the inventory as it is now. It leaves one that cannot be decoded, or that another Sync of this name wrote.
func (s *Store) Discard(ctx context.Context) error {
	if _, err := s.Load(ctx); err != nil && !errors.Is(err, ErrUnusable) {
		return err
	}
	if !s.Exists() {
		return nil
	}
	return s.Delete(ctx)
}

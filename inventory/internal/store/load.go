package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"moor.dev/moor/manifest"
)

// Store is the inventory of one Sync. Each write conflicts unless the head is as it was last seen.
type Store struct {
	secrets corev1client.SecretInterface
	sync    types.NamespacedName
	syncUID types.UID
	holder  string

	mutex sync.Mutex
	// head is the metadata of the head as last read or written, and nil when there is none.
	head *metav1.ObjectMeta
	// stale is set when the head was left by an earlier Sync of this name.
	stale  bool
	parts  []part
	digest string
	// mayHaveStrayParts is set when a killed pass may have left parts that no head names.
	mayHaveStrayParts bool
}

// New returns the store of a Sync.
func New(secrets corev1client.SecretsGetter, sync types.NamespacedName, uid types.UID) *Store {
	return &Store{secrets: secrets.Secrets(sync.Namespace), sync: sync, syncUID: uid, holder: rand.Text()}
}

func (s *Store) headName() string {
	name := s.sync.Name
	if len(name) > 200 {
		name = name[:180] + digestOf([]byte(name))[:20]
	}
	return "moor-inventory-" + name
}

// Exists reports whether the Sync had an inventory when it was last read or written.
func (s *Store) Exists() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.head != nil && !s.stale
}

// ErrUnusable matches the error of an inventory that is damaged, or was written by a newer moor.
var ErrUnusable = errors.New("the inventory cannot be used")

type unusableError struct{ error }

func (unusableError) Is(target error) bool { return target == ErrUnusable }

// errMoved means that a part went between reading the head and reading the part.
var errMoved = errors.New("the inventory changed while it was read")

// Load reads the inventory, which is empty when there is none. It is an error unless it is whole.
func (s *Store) Load(ctx context.Context) (*Record, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for {
		if record, err := s.load(ctx); !errors.Is(err, errMoved) {
			return record, err
		}
	}
}

func (s *Store) load(ctx context.Context) (*Record, error) {
	record := &Record{Entries: map[manifest.ID]*Entry{}}
	previous := s.head
	s.head, s.stale, s.parts, s.digest = nil, false, nil, ""
	secret, err := s.secrets.Get(ctx, s.headName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return record, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the inventory: %w", err)
	}
	var content head
	digest, err := s.open(secret, &content)
	if err != nil {
		return nil, err
	}
	meta := secret.ObjectMeta
	s.head, s.digest = &meta, digest
	// A restore from a backup gives new UIDs to the Sync and to this Secret, and drops owner references. That inventory is still ours.
	s.stale = content.SyncUID != s.syncUID && (len(secret.OwnerReferences) > 0 || content.HeadUID == secret.UID)
	if s.stale {
		return record, nil
	}
	entries := content.Entries
	for _, p := range content.Parts {
		more, err := s.loadPart(ctx, p)
		if err != nil && (previous == nil || previous.ResourceVersion != secret.ResourceVersion) {
			return nil, errMoved
		} else if err != nil {
			return nil, err
		}
		entries = append(entries, more...)
	}
	for _, e := range entries {
		if e == nil || e.Kind == "" || e.Name == "" || e.Version == "" {
			return nil, s.damaged(secret.Name, "has an entry with no identity")
		}
		record.Entries[e.ID] = e
	}
	s.parts, s.mayHaveStrayParts = content.Parts, len(content.Parts) > 0 || secret.Annotations[lockAnnotation] != ""
	record.Applied, record.Cluster, record.LastWrite = content.Applied, content.Cluster, content.LastWrite
	return record, nil
}

// Changed reports whether anyone has written the head since this store last read or wrote it.
func (s *Store) Changed(ctx context.Context) (bool, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	secret, err := s.secrets.Get(ctx, s.headName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return s.head != nil, nil
	} else if err != nil {
		return false, fmt.Errorf("reading the inventory: %w", err)
	}
	return s.head == nil || s.head.ResourceVersion != secret.ResourceVersion, nil
}

// CheckParts reads the parts again. A write notices a head that has changed, but not a part.
func (s *Store) CheckParts(ctx context.Context) error {
	s.mutex.Lock()
	parts := s.parts
	s.mutex.Unlock()
	for _, p := range parts {
		if _, err := s.loadPart(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) loadPart(ctx context.Context, p part) (entries []*Entry, err error) {
	secret, err := s.secrets.Get(ctx, p.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, s.damaged(p.Name, "is missing")
	} else if err != nil {
		return nil, fmt.Errorf("reading the inventory: %w", err)
	}
	digest, err := s.open(secret, &entries)
	if err == nil && digest != p.Digest {
		err = s.damaged(p.Name, "is not the part that was written")
	}
	return entries, err
}

func (s *Store) open(secret *corev1.Secret, content any) (digest string, err error) {
	version, hasVersion := secret.Data[versionKey]
	if !hasVersion || secret.Type != secretType {
		return "", s.damaged(secret.Name, "is not an inventory")
	}
	if string(version) != formatVersion {
		return "", unusableError{fmt.Errorf("the inventory in Secret %s/%s has the unknown version %.20q, and this moor reads version %s: "+
			"run the moor that wrote it", s.sync.Namespace, secret.Name, version, formatVersion)}
	}
	digest, err = unpack(secret.Data, content)
	if err != nil {
		return "", s.damaged(secret.Name, "cannot be decoded")
	}
	return digest, nil
}

func (s *Store) damaged(name, how string) error {
	return unusableError{fmt.Errorf("the inventory is damaged: Secret %s/%s %s. Restore it, or delete Secret %s "+
		"to start a new inventory, which adopts what Git declares and leaves the rest", s.sync.Namespace, name, how, s.headName())}
}

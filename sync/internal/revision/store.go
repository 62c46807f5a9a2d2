package revision

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"moor.dev/moor/api"
)

const (
	secretType    = "moor.dev/revisions"
	dataKey       = "revisions.json.gz"
	formatVersion = 1
	// maxUnpacked bounds what is read from the Secret, which a tenant can write.
	maxUnpacked = 32 << 20
)

// content is what the Secret holds.
type content struct {
	Version int       `json:"version"`
	SyncUID types.UID `json:"syncUID"`
	Log
	// Revisions is a copy of status.revisions as of the last write, for a Sync that loses its status.
	Revisions []api.Revision `json:"revisions,omitempty"`
}

// Store keeps one Sync's Log in a Secret beside its inventory. Only one goroutine uses it at a time.
type Store struct {
	secrets corev1client.SecretInterface
	name    string
	owner   metav1.OwnerReference

	// log is nil until it is read.
	log *Log
	// resourceVersion is "" while the Secret does not exist, and stored is the digest of its log.
	resourceVersion string
	stored          [sha256.Size]byte
}

// Open returns the store of a Sync. It makes no request.
func Open(secrets corev1client.SecretsGetter, sync *api.Sync) *Store {
	name := "moor-revisions-" + sync.Name
	if len(sync.Name) > 200 {
		name = fmt.Sprintf("moor-revisions-%s%.10x", sync.Name[:180], sha256.Sum256([]byte(sync.Name)))
	}
	owner := metav1.OwnerReference{APIVersion: api.APIVersion, Kind: api.Kind, Name: sync.Name, UID: sync.UID}
	return &Store{secrets: secrets.Secrets(sync.Namespace), name: name, owner: owner}
}

// Load returns the log, which it reads once, and the Sync's revisions. Those are the status's own,
// unless the status has lost them or was written by a daemon that knew none.
func (s *Store) Load(ctx context.Context, spec api.Spec, status api.Status) (*Log, []api.Revision, error) {
	if s.log != nil {
		return s.log, status.Revisions, nil
	}
	stored, err := s.read(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("reading the revisions in Secret %s: %w", s.name, err)
	}
	s.log, s.stored = &stored.Log, sha256.Sum256(encode(stored.Log))
	revisions := status.Revisions
	if len(revisions) == 0 {
		revisions = stored.Revisions
	}
	if len(revisions) == 0 && s.log.Started == "" {
		revisions = fromHistory(spec, status)
	}
	for _, revision := range revisions {
		if _, known := s.log.Records[revision.ID]; !known {
			s.log.Put(Record{ID: revision.ID, Commit: revision.LastCommit(), Settings: SettingsOf(spec), Charts: revision.Charts})
		}
	}
	if s.log.Started == "" && len(revisions) > 0 {
		s.log.Started = revisions[0].ID
	}
	return s.log, revisions, nil
}

func (s *Store) read(ctx context.Context) (content, error) {
	empty := content{Log: Log{Records: map[string]Record{}}}
	secret, err := s.secrets.Get(ctx, s.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		s.resourceVersion = ""
		return empty, nil
	} else if err != nil {
		return content{}, err
	}
	if secret.Type != secretType {
		return content{}, errors.New("it is not moor's: rename it, or rename the Sync")
	}
	s.resourceVersion = secret.ResourceVersion
	stored, err := unpack(secret.Data[dataKey])
	switch {
	case err != nil || stored.Records == nil:
		return content{}, errors.New("it is damaged: restore it, or delete it to give all revisions the Sync's present settings")
	case stored.Version > formatVersion:
		return content{}, errors.New("a newer moor wrote it: upgrade moor, or delete the Secret")
	case stored.SyncUID != s.owner.UID: // an earlier Sync of the same name left it
		return empty, nil
	}
	return stored, nil
}

// Save writes the log if it has changed. After a Save that failed, it does nothing until the next Load.
func (s *Store) Save(ctx context.Context, status api.Status) error {
	if s.log == nil || sha256.Sum256(encode(s.log)) == s.stored {
		return nil
	}
	s.log.dropUnused(status)
	if err := s.write(ctx, status.Revisions); err != nil {
		s.log = nil // it is not known what the Secret holds
		return fmt.Errorf("recording the revisions in Secret %s: %w", s.name, err)
	}
	s.stored = sha256.Sum256(encode(s.log))
	return nil
}

func (s *Store) write(ctx context.Context, revisions []api.Revision) error {
	data, err := s.packToFit(revisions)
	if err != nil {
		return err
	}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: s.name, ResourceVersion: s.resourceVersion, OwnerReferences: []metav1.OwnerReference{s.owner}},
		Type:       secretType, Data: map[string][]byte{dataKey: data},
	}
	var written *corev1.Secret
	if s.resourceVersion != "" {
		written, err = s.secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: "moor"})
	}
	if s.resourceVersion == "" || apierrors.IsNotFound(err) {
		secret.ResourceVersion = ""
		written, err = s.secrets.Create(ctx, secret, metav1.CreateOptions{FieldManager: "moor"})
	}
	if err == nil {
		s.resourceVersion = written.ResourceVersion
	}
	return err
}

// packToFit gives up the oldest records when inline values make the log too large for a Secret.
func (s *Store) packToFit(revisions []api.Revision) ([]byte, error) {
	revisions = slices.Clone(revisions)
	for {
		data, err := pack(content{Version: formatVersion, SyncUID: s.owner.UID, Log: *s.log, Revisions: revisions})
		if err != nil || len(data) < corev1.MaxSecretSize || len(revisions) == 0 {
			return data, err
		}
		revisions = revisions[:len(revisions)-1]
		s.log.dropUnused(api.Status{Revisions: revisions})
	}
}

// Delete removes the Secret.
func (s *Store) Delete(ctx context.Context) error {
	if err := s.secrets.Delete(ctx, s.name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

func pack(stored content) ([]byte, error) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(writer).Encode(stored), writer.Close())
	return packed.Bytes(), err
}

func unpack(data []byte) (content, error) {
	var stored content
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return stored, err
	}
	err = json.NewDecoder(io.LimitReader(reader, maxUnpacked)).Decode(&stored)
	return stored, err
}

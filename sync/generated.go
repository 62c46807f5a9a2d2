package sync

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"moor.dev/moor/api"
	"moor.dev/moor/render"
)

const (
	generatedType = "moor.dev/generated"
	generatedKey  = "values"
)

// generated is the record of what charts' random and time functions returned. Its Secret has no
// owner, so that a Sync made again under the same name finds its passwords.
type generated struct {
	loaded bool
	secret *corev1.Secret
	values map[string]string
}

func generatedName(s *api.Sync) string {
	if len(s.Name) > 200 {
		return fmt.Sprintf("moor-generated-%s%.10x", s.Name[:180], sha256.Sum256([]byte(s.Name)))
	}
	return "moor-generated-" + s.Name
}

// renderKeepingGenerated renders with the recorded values, and if keep is set records new ones
// before anything is applied. A Sync that generates nothing never asks for the record.
func (s *session) renderKeepingGenerated(ctx context.Context, j *job, keep bool) (render.Result, error) {
	result, err := j.render(ctx, s.generated.values)
	if len(result.Generated) > 0 && !s.generated.loaded {
		if err := s.loadGenerated(ctx, j.sync); err != nil {
			return result, fmt.Errorf("reading the generated values: %w", err)
		}
		if len(s.generated.values) > 0 {
			result, err = j.render(ctx, s.generated.values)
		}
	}
	if err != nil || !keep || maps.Equal(result.Generated, s.generated.values) || len(result.Generated) == 0 {
		return result, err
	}
	if err := s.saveGenerated(ctx, j.sync, result.Generated); err != nil {
		s.generated = generated{}
		return result, fmt.Errorf("recording the generated values: %w", err)
	}
	return result, nil
}

func (s *session) loadGenerated(ctx context.Context, sync *api.Sync) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	secret, err := s.core.Secrets(sync.Namespace).Get(ctx, generatedName(sync), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		s.generated = generated{loaded: true}
		return nil
	} else if err != nil {
		return err
	}
	var values map[string]string
	if secret.Type != generatedType || json.Unmarshal(secret.Data[generatedKey], &values) != nil {
		return fmt.Errorf("the Secret %s is damaged: restore it, or delete it to take the values from the live Secrets", secret.Name)
	}
	s.generated = generated{true, secret, values}
	return nil
}

func (s *session) saveGenerated(ctx context.Context, sync *api.Sync, values map[string]string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	data, err := json.Marshal(values)
	if err != nil {
		return err
	}
	secrets, secret := s.core.Secrets(sync.Namespace), s.generated.secret
	if secret == nil {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: generatedName(sync)}, Type: generatedType, Data: map[string][]byte{generatedKey: data}}
		secret, err = secrets.Create(ctx, secret, metav1.CreateOptions{FieldManager: fieldManager})
	} else {
		secret.Data[generatedKey] = data
		secret, err = secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: fieldManager})
	}
	s.generated = generated{true, secret, values}
	return err
}

func (s *session) deleteGenerated(ctx context.Context, sync *api.Sync) error {
	if err := s.loadGenerated(ctx, sync); err != nil || s.generated.secret == nil {
		return err
	}
	return s.core.Secrets(sync.Namespace).Delete(ctx, s.generated.secret.Name, metav1.DeleteOptions{})
}

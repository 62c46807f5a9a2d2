package bootstrap

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"moor.dev/moor/api"
	"moor.dev/moor/source"
)

// access is how the repository is reached.
type access struct {
	// credentials serve this run.
	credentials source.Credentials
	// secretRef names the daemon's credentials. It is empty if there are none.
	secretRef string
	// toStore is the Secret to write, or nil.
	toStore *corev1.Secret
}

// findAccess lays the given credentials over the stored ones, so that a later run needs none.
func (b *bootstrap) findAccess(ctx context.Context) (access, error) {
	own, given := b.request.Name+"-git", b.request.Credentials
	ref := b.request.SecretRef
	if b.existing != nil {
		ref = cmp.Or(ref, b.existing.Spec.Source.SecretRef)
	}
	ref = cmp.Or(ref, own)
	isOwn := ref == own && b.request.SecretRef == ""
	secret, err := b.readSecret(ctx, ref, isOwn)
	if err != nil {
		return access{}, err
	}
	found := access{credentials: overlay(secret.Data, given), secretRef: ref}
	switch {
	case len(found.credentials) == 0 && b.request.UsesSSH():
		return found, errors.New("the daemon needs a key to read this repository: give --ssh-key-file or --secret-ref")
	case len(found.credentials) == 0:
		found.secretRef = ""
	case !isOwn && len(given) > 0:
		b.progress.Step("The given credentials are not stored: the daemon reads with the Secret " + ref + ".")
	case !maps.EqualFunc(found.credentials, secret.Data, bytes.Equal):
		secret.Data = found.credentials
		found.toStore = secret
	}
	return found, nil
}

// readSecret returns an empty Secret in place of one that may be missing.
func (b *bootstrap) readSecret(ctx context.Context, ref string, mayBeMissing bool) (*corev1.Secret, error) {
	key := api.ResolveRef(b.client.Home, ref)
	secret, err := b.core.Secrets(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	switch {
	case !apierrors.IsNotFound(err):
		return secret, b.client.Advise(err)
	case mayBeMissing:
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}, nil
	}
	return nil, fmt.Errorf("there is no Secret %s with the repository's credentials: create it first", key)
}

// overlay drops a stored login when a new one is given, since the stored one might otherwise be preferred.
func overlay(stored, given source.Credentials) source.Credentials {
	merged := source.Credentials{}
	maps.Copy(merged, stored)
	if slices.ContainsFunc(slices.Collect(maps.Keys(given)), isLogin) {
		maps.DeleteFunc(merged, func(key string, _ []byte) bool { return isLogin(key) })
	}
	maps.Copy(merged, given)
	return merged
}

func isLogin(key string) bool {
	return slices.Contains([]string{"password", "bearerToken", "identity", "sshPrivateKey"}, key) || strings.HasPrefix(key, "githubApp")
}

func (b *bootstrap) storeCredentials(ctx context.Context) error {
	secret := b.access.toStore
	if secret == nil {
		return nil
	}
	var err error
	if secret.UID == "" {
		_, err = b.core.Secrets(secret.Namespace).Create(ctx, secret, metav1.CreateOptions{FieldManager: api.CommandManager})
	} else {
		_, err = b.core.Secrets(secret.Namespace).Update(ctx, secret, metav1.UpdateOptions{FieldManager: api.CommandManager})
	}
	if err != nil {
		return fmt.Errorf("storing the credentials: %w", b.client.Advise(err))
	}
	b.progress.Step("stored the credentials in Secret " + secret.Namespace + "/" + secret.Name)
	return nil
}

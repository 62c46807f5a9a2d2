package load

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"moor.dev/moor/api"
	"moor.dev/moor/internal/cloud"
	"moor.dev/moor/internal/cluster"
	"moor.dev/moor/render"
)

// Readers read the live inputs of one Sync, with its identity.
type Readers struct {
	// Home has credentials, keys and live values.
	Home *cluster.Reader
	// Target answers a chart's questions about the cluster that gets the objects. Unwatched does the same, and watches nothing.
	Target, Unwatched *cluster.Reader
	// Identity logs in to a cloud's registries and key services.
	Identity *cloud.Identity
	// Owner is the value of the owner annotation on the Sync's objects.
	Owner string
	// RestrictHome lets the repository name only those objects at home that the Sync's spec names.
	RestrictHome bool
	Translation  Translation
}

// Translation completes what a render with spec.translate is told of its tree.
type Translation func(context.Context, *render.Translation) error

// splitReader is a render.Cluster that takes live values from home, and all else from the target.
type splitReader struct {
	home   *cluster.Reader
	target cluster.ChartReader
}

func (s splitReader) Live(ctx context.Context, field api.LiveField) (map[string]any, error) {
	return s.home.Live(ctx, field)
}

func (s splitReader) Lookup(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
	return s.target.Lookup(ctx, apiVersion, kind, namespace, name)
}

// SelectSecrets spares a take-over the reading of every other release's records.
func (s splitReader) SelectSecrets(ctx context.Context, namespace, selector string) (map[string]any, error) {
	secrets, err := s.target.Secrets(ctx, namespace, selector)
	items := make([]any, len(secrets))
	for i, secret := range secrets {
		items[i] = secret.Object
	}
	return map[string]any{"items": items}, err
}

func (s splitReader) Capabilities(ctx context.Context) (kubeVersion string, apiVersions []string, err error) {
	return s.target.Capabilities(ctx)
}

// ReadSecret reads a Secret that must exist. field is the setting that names it, for errors.
func ReadSecret(ctx context.Context, home *cluster.Reader, name types.NamespacedName, field string) (map[string][]byte, error) {
	data, err := home.Secret(ctx, name.Namespace, name.Name)
	if err != nil {
		return nil, fmt.Errorf("reading Secret %s, which %s names: %w", name, field, err)
	}
	if data == nil {
		return nil, fmt.Errorf("%s names Secret %s, which does not exist: create it", field, name)
	}
	return data, nil
}

// Package bootstrap commits moor's installation and a root Sync to Git, and gives both to the cluster.
// From then on the root Sync manages the daemon and itself. Each step does nothing if it is already done.
package bootstrap

import (
	"context"
	"fmt"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"moor.dev/moor/api"
	"moor.dev/moor/deploy"
	"moor.dev/moor/internal/syncs"
	"moor.dev/moor/source"
)

// Progress is told of each step, and of what the user should look into.
type Progress struct {
	Step, Warn syncs.Notice
}

// Result says how far the cluster has come.
type Result struct {
	// Root is the root Sync, with a pass requested.
	Root syncs.Sync
	// Applied is false if the installation was left to the running daemon, which applies it in that pass.
	Applied bool
}

// bootstrap is one run.
type bootstrap struct {
	request  Request
	progress Progress
	client   *syncs.Client
	core     coreclient.SecretsGetter
	fetcher  *source.Fetcher
	// existing is the root Sync as the run found it, or nil.
	existing *syncs.Sync
	access   access
}

// Run writes to the cluster only once Git has the commit. The installation goes into the client's home.
func Run(ctx context.Context, client *syncs.Client, request Request, progress Progress) (Result, error) {
	if err := request.Check(); err != nil {
		return Result{}, err
	}
	core, err := coreclient.NewForConfig(client.Config)
	if err != nil {
		return Result{}, err
	}
	fetcher, err := source.NewFetcher(source.Options{})
	if err != nil {
		return Result{}, err
	}
	defer func() { _ = fetcher.Close() }()
	b := &bootstrap{request: request, progress: progress, client: client, core: core, fetcher: fetcher}
	if err := b.checkCluster(ctx); err != nil {
		return Result{}, err
	}
	b.access, err = b.findAccess(ctx)
	if err != nil {
		return Result{}, err
	}
	installation, err := b.commit(ctx)
	if err != nil {
		return Result{}, err
	}
	return b.install(ctx, installation)
}

func (b *bootstrap) key() types.NamespacedName {
	return types.NamespacedName{Namespace: b.client.Home, Name: b.request.Name}
}

// directory is where the installation's files are in the repository.
func (b *bootstrap) directory() string { return path.Join(b.request.path(), b.client.Home) }

func (b *bootstrap) checkCluster(ctx context.Context) error {
	if err := deploy.Check(ctx, b.client.Dynamic, deploy.Options{Namespace: b.client.Home}, b.key().String()); err != nil {
		return b.client.Advise(err)
	}
	root, err := b.client.Get(ctx, b.key())
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return err
	case root.DecodeError != nil:
		return root.DecodeError
	case root.DeletionTimestamp != nil:
		return fmt.Errorf("%s is being deleted: finish that with `%s`", root.Name, root.Command("delete"))
	case root.Spec.Suspend:
		return fmt.Errorf("%s is suspended: run `%s` first", root.Name, root.Command("resume"))
	case root.Spec.Source.URL != b.request.URL:
		return followsOther(root, "repository", syncs.WithoutPassword(root.Spec.Source.URL))
	case path.Clean(root.Spec.Source.Path) != b.request.path():
		return followsOther(root, "path", root.Spec.Source.Path)
	}
	b.existing = &root
	return nil
}

// followsOther refuses to move the root Sync, which would prune all that the old place declares.
func followsOther(root syncs.Sync, what, value string) error {
	return fmt.Errorf("the Sync %s already follows the %s %q: give the same one, or edit the Sync in Git to move it",
		root.Key(), what, value)
}

// install leaves to a running daemon all that it can do itself, because it would undo a change of ours as drift.
func (b *bootstrap) install(ctx context.Context, rendered installation) (Result, error) {
	result := Result{Applied: b.existing == nil || b.client.Daemons(ctx).Absent(*b.existing)}
	if result.Applied {
		if err := b.apply(ctx, rendered.daemon...); err != nil {
			return result, err
		}
	}
	if err := b.storeCredentials(ctx); err != nil {
		return result, err
	}
	// A Sync whose passes fail cannot apply the change to itself that would mend it.
	if result.Applied || b.existing.IsFalse(api.Synced) {
		if err := b.apply(ctx, rendered.root); err != nil {
			return result, err
		}
	}
	root, err := b.client.Get(ctx, b.key())
	if err != nil {
		return result, err
	}
	result.Root, err = b.client.RequestPass(ctx, root, false)
	return result, err
}

func (b *bootstrap) apply(ctx context.Context, objects ...*unstructured.Unstructured) error {
	applied := func(object string) { b.progress.Step("applied " + object) }
	return b.client.Advise(deploy.Apply(ctx, b.client.Dynamic, objects, b.key().String(), applied))
}

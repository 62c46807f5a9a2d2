// Package patch makes the daemon's edits to a Sync: its status, its finalizer, its pin, and the
// annotations that it spends. Each is a JSON patch that fails if the Sync was replaced meanwhile.
package patch

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"moor.dev/moor/api"
)

// fieldManager is not the applier's: on a Sync that is in Git, these fields would count as applied.
const fieldManager = "moor-sync"

// Operation is one operation of a JSON patch.
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// Unchanged makes a patch fail with a conflict if the Sync has been written since it was read.
func Unchanged(sync *api.Sync) Operation {
	return Operation{"replace", "/metadata/resourceVersion", sync.ResourceVersion}
}

// Patcher patches Syncs without having them sent back.
type Patcher struct{ syncs metadata.Getter }

// New connects with config.
func New(config *rest.Config) (*Patcher, error) {
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Patcher{client.Resource(api.Resource())}, nil
}

// Status replaces the status.
func (p *Patcher) Status(ctx context.Context, sync *api.Sync, status any, conditions ...Operation) error {
	return p.send(ctx, sync, append(slices.Clip(conditions), Operation{"add", "/status", status}), "status")
}

// Pin sets spec.pin, unless the spec has changed since it was read.
func (p *Patcher) Pin(ctx context.Context, sync *api.Sync, pin api.Pin) error {
	_, err := p.editSpec(ctx, sync, Operation{"add", "/spec/pin", pin})
	return err
}

// Unpin removes spec.pin, unless the spec has changed since it was read. It reports whether it did.
func (p *Patcher) Unpin(ctx context.Context, sync *api.Sync) (bool, error) {
	return p.editSpec(ctx, sync, Operation{Op: "remove", Path: "/spec/pin"})
}

// editSpec takes a changed spec for no error, since that starts a pass which decides anew.
func (p *Patcher) editSpec(ctx context.Context, sync *api.Sync, edit Operation) (bool, error) {
	err := p.send(ctx, sync, []Operation{{"test", "/metadata/generation", sync.Generation}, edit})
	if isFailedTest(err) {
		return false, nil
	}
	return err == nil, err
}

// isFailedTest tells a failed test from a patch whose result is invalid. The server gives both the
// same code, but names fields only for the second.
func isFailedTest(err error) bool {
	status, is := errors.AsType[*apierrors.StatusError](err)
	return is && apierrors.IsInvalid(err) && (status.ErrStatus.Details == nil || len(status.ErrStatus.Details.Causes) == 0)
}

// RemoveAnnotation removes an annotation, unless it has changed or gone since it was read.
func (p *Patcher) RemoveAnnotation(ctx context.Context, sync *api.Sync, key string) error {
	path := "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1")
	err := p.send(ctx, sync, []Operation{{"test", path, sync.Annotations[key]}, {Op: "remove", Path: path}})
	if isFailedTest(err) {
		return nil
	}
	return err
}

// MatchFinalizer gives a Sync the finalizer exactly when deleting it must delete its objects. One
// that orphans them has none, so it can be deleted with no daemon.
func (p *Patcher) MatchFinalizer(ctx context.Context, sync *api.Sync) error {
	return p.SetFinalizer(ctx, sync, sync.Spec.DeletionPolicy == api.Delete)
}

// SetFinalizer adds or removes moor's finalizer.
func (p *Patcher) SetFinalizer(ctx context.Context, sync *api.Sync, wanted bool) error {
	if slices.Contains(sync.Finalizers, api.Finalizer) == wanted {
		return nil
	}
	finalizers := slices.DeleteFunc(append([]string{}, sync.Finalizers...), func(name string) bool { return name == api.Finalizer })
	if wanted {
		finalizers = append(finalizers, api.Finalizer)
	}
	unchanged := Operation{"test", "/metadata/finalizers", sync.Finalizers}
	if len(sync.Finalizers) == 0 {
		unchanged = Unchanged(sync)
	}
	if err := p.send(ctx, sync, []Operation{unchanged, {"add", "/metadata/finalizers", finalizers}}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

func (p *Patcher) send(ctx context.Context, sync *api.Sync, operations []Operation, subresource ...string) error {
	body, err := json.Marshal(append([]Operation{{"test", "/metadata/uid", sync.UID}}, operations...))
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: fieldManager}
	_, err = p.syncs.Namespace(sync.Namespace).Patch(ctx, sync.Name, types.JSONPatchType, body, options, subresource...)
	return err
}

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"moor.dev/moor/api"
)

// readTimeout ends a read from a server that takes the connection and never answers.
const readTimeout = 30 * time.Second

// cluster reads and changes the Syncs of one namespace, or of all when that is empty.
type cluster struct {
	config    *rest.Config
	client    dynamic.Interface
	namespace string
}

// fields is a part of an unstructured object.
type fields = map[string]any

// open connects and reads one Sync, as most commands begin.
func (p *program) open(ctx context.Context, name string) (*cluster, record, error) {
	c, err := p.connect()
	if err != nil {
		return nil, record{}, err
	}
	sync, err := c.get(ctx, name)
	return c, sync, err
}

func (c *cluster) syncs() dynamic.ResourceInterface {
	return c.client.Resource(api.Resource()).Namespace(c.namespace)
}

func (c *cluster) get(ctx context.Context, name string) (record, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return c.decode(c.syncs().Get(ctx, name, metav1.GetOptions{}))
}

// list also returns the resource version from which to watch.
func (c *cluster) list(ctx context.Context) ([]record, string, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	listed, err := c.syncs().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, "", c.advise(err)
	}
	records := make([]record, len(listed.Items))
	for i := range listed.Items {
		records[i] = newRecord(&listed.Items[i])
	}
	return records, listed.GetResourceVersion(), nil
}

func (c *cluster) create(ctx context.Context, sync fields, dryRun ...string) (record, error) {
	options := metav1.CreateOptions{FieldManager: api.CommandManager, DryRun: dryRun}
	return c.decode(c.syncs().Create(ctx, &unstructured.Unstructured{Object: sync}, options))
}

func (c *cluster) patch(ctx context.Context, name string, change fields) (record, error) {
	data, err := json.Marshal(change)
	if err != nil {
		return record{}, err
	}
	return c.decode(c.syncs().Patch(ctx, name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: api.CommandManager}))
}

func (c *cluster) decode(object *unstructured.Unstructured, err error) (record, error) {
	if err != nil {
		return record{}, c.advise(err)
	}
	return newRecord(object), nil
}

// advice is an error of the API server, put as one line that says what to do.
type advice struct {
	text  string
	cause error
}

func (a advice) Error() string { return oneLine(a.text) }
func (a advice) Unwrap() error { return a.cause }

func (c *cluster) advise(err error) error {
	say := func(format string, args ...any) error { return advice{fmt.Sprintf(format, args...), err} }
	var missing metav1.StatusDetails
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil {
		missing = *status.ErrStatus.Details
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return say("cannot reach the cluster at %s: %v; check that it is up, and your kubeconfig and context", withoutPassword(c.config.Host), request.Err)
	}
	switch {
	case apierrors.IsUnauthorized(err):
		return say("the cluster does not accept your credentials: log in again, or check your kubeconfig")
	case apierrors.IsForbidden(err):
		return say("%v; ask for that permission, or check -n and --context", err)
	case !apierrors.IsNotFound(err):
		return err
	case missing.Name == "":
		return say("the cluster has no Sync CRD: run `moor install`, or start with `moor run` or `moor apply`")
	case missing.Kind == "namespaces":
		return say("there is no namespace %s: create it, or choose another with -n", missing.Name)
	case missing.Group == api.Group:
		return say("there is no Sync %q in namespace %s: `moor status -A` lists them all", missing.Name, c.namespace)
	}
	return err
}

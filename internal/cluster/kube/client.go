// Package kube is the API server as one identity sees it: which kinds it serves, and requests on
// objects of any kind, within a bound that all identities share.
package kube

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

// Manager is the field manager of all that moor applies.
const Manager = "moor"

const requestTimeout = time.Minute

// Client makes requests as one identity.
type Client struct {
	Dynamic   dynamic.Interface
	Metadata  metadata.Interface
	Discovery *discovery.DiscoveryClient
	slots     *Slots

	interruptions atomic.Uint64

	mutex sync.Mutex
	kinds map[string]map[string]Kind // by group and version, then by kind
}

// New returns a client with config's identity.
func New(config *rest.Config, slots *Slots, limits Limits) (*Client, error) {
	authenticated, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	c := &Client{slots: slots, kinds: map[string]map[string]Kind{}}
	httpClient := &http.Client{
		Transport: newTransport(authenticated, limits, &c.interruptions),
		// The transport adds the credentials to every request, so a redirect would hand them to another host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	c.Dynamic, err = dynamic.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	c.Metadata, err = metadata.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	c.Discovery, err = discovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	return c, err
}

func request[T any](ctx context.Context, c *Client, send func(context.Context) (T, error)) (T, error) {
	release, err := c.slots.acquire(ctx)
	if err != nil {
		var none T
		return none, err
	}
	defer release()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return send(ctx)
}

// Ref is an object's address.
type Ref struct {
	Kind      Kind
	Namespace string
	Name      string
}

func (c *Client) whole(r Ref) dynamic.ResourceInterface {
	return c.Dynamic.Resource(r.Kind.Resource).Namespace(r.Namespace)
}

func (c *Client) partial(r Ref) metadata.ResourceInterface {
	return c.Metadata.Resource(r.Kind.Resource).Namespace(r.Namespace)
}

func absentAsNil[T any](object *T, err error) (*T, error) {
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

// Get returns the object, or nil when it is absent.
func (c *Client) Get(ctx context.Context, r Ref) (*unstructured.Unstructured, error) {
	return absentAsNil(request(ctx, c, func(ctx context.Context) (*unstructured.Unstructured, error) {
		return c.whole(r).Get(ctx, r.Name, metav1.GetOptions{})
	}))
}

// GetMetadata returns the object's metadata, or nil when it is absent.
func (c *Client) GetMetadata(ctx context.Context, r Ref) (*metav1.PartialObjectMetadata, error) {
	return absentAsNil(request(ctx, c, func(ctx context.Context) (*metav1.PartialObjectMetadata, error) {
		return c.partial(r).Get(ctx, r.Name, metav1.GetOptions{})
	}))
}

// List returns the objects of r's kind and namespace.
func (c *Client) List(ctx context.Context, r Ref, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	return request(ctx, c, func(ctx context.Context) (*unstructured.UnstructuredList, error) {
		return c.whole(r).List(ctx, options)
	})
}

// ListBounded is List for a request that a repository controls. It fails when the lists that one namespace's Syncs are
// reading pass a limit together.
func (c *Client) ListBounded(ctx context.Context, r Ref, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	return c.List(context.WithValue(ctx, allowanceKey{}, c.slots.listAllowance(ctx)), r, options)
}

// ListMetadata returns the metadata of the objects of r's kind and namespace.
func (c *Client) ListMetadata(ctx context.Context, r Ref, options metav1.ListOptions) (*metav1.PartialObjectMetadataList, error) {
	return request(ctx, c, func(ctx context.Context) (*metav1.PartialObjectMetadataList, error) {
		return c.partial(r).List(ctx, options)
	})
}

func dryRunOption(dry bool) []string {
	if dry {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// applyOptions spares the server a second parse. That only looks for duplicate keys, which a render
// has none of; an unknown field fails an apply in any case.
func applyOptions(dry bool) metav1.PatchOptions {
	return metav1.PatchOptions{
		FieldManager: Manager, Force: new(true), FieldValidation: metav1.FieldValidationIgnore, DryRun: dryRunOption(dry),
	}
}

// Apply applies on the server. It asks for metadata alone in return, which costs both sides less.
func (c *Client) Apply(ctx context.Context, r Ref, object *unstructured.Unstructured, dry bool) (metav1.Object, error) {
	applied, err := c.patch(ctx, r, types.ApplyPatchType, object.Object, applyOptions(dry))
	if apierrors.IsNotFound(err) { // its CRD may have gone, or come back under other names
		c.ForgetKinds()
	}
	return applied, err
}

// Predict returns what applying would make of the object.
func (c *Client) Predict(ctx context.Context, r Ref, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	body, err := json.Marshal(object.Object)
	if err != nil {
		return nil, err
	}
	return request(ctx, c, func(ctx context.Context) (*unstructured.Unstructured, error) {
		return c.whole(r).Patch(ctx, r.Name, types.ApplyPatchType, body, applyOptions(true))
	})
}

// PatchOperation is one operation of a JSON patch.
type PatchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// Patch sends a JSON patch that conflicts unless the object is still at version.
func (c *Client) Patch(ctx context.Context, r Ref, version string, operations []PatchOperation) (metav1.Object, error) {
	operations = append(operations, PatchOperation{"replace", "/metadata/resourceVersion", version})
	return c.patch(ctx, r, types.JSONPatchType, operations, metav1.PatchOptions{FieldManager: Manager})
}

// Mark sets labels and annotations, or removes those that are nil, unless the object has moved on from version.
func (c *Client) Mark(ctx context.Context, r Ref, version string, labels, annotations map[string]*string,
	dry bool) (metav1.Object, error) {
	patch := map[string]any{"metadata": map[string]any{"resourceVersion": version, "labels": labels, "annotations": annotations}}
	return c.patch(ctx, r, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: Manager, DryRun: dryRunOption(dry)})
}

func (c *Client) patch(ctx context.Context, r Ref, kind types.PatchType, patch any, options metav1.PatchOptions) (metav1.Object, error) {
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return request(ctx, c, func(ctx context.Context) (metav1.Object, error) {
		return c.partial(r).Patch(ctx, r.Name, kind, body, options)
	})
}

// Create creates the object.
func (c *Client) Create(ctx context.Context, r Ref, object *unstructured.Unstructured, dry bool) (*unstructured.Unstructured, error) {
	return request(ctx, c, func(ctx context.Context) (*unstructured.Unstructured, error) {
		return c.whole(r).Create(ctx, object, metav1.CreateOptions{
			FieldManager: Manager, FieldValidation: metav1.FieldValidationStrict, DryRun: dryRunOption(dry)})
	})
}

// Replace puts the whole object.
func (c *Client) Replace(ctx context.Context, r Ref, object *unstructured.Unstructured, dry bool) (*unstructured.Unstructured, error) {
	return request(ctx, c, func(ctx context.Context) (*unstructured.Unstructured, error) {
		return c.whole(r).Update(ctx, object, metav1.UpdateOptions{
			FieldManager: Manager, FieldValidation: metav1.FieldValidationStrict, DryRun: dryRunOption(dry)})
	})
}

// Delete deletes the object only as it was seen: a UID alone would let it take one that another
// Sync has adopted since. The policy is always given, as a Job orphans its Pods by default.
func (c *Client) Delete(ctx context.Context, r Ref, uid types.UID, version string, policy metav1.DeletionPropagation, dry bool) error {
	_, err := absentAsNil(request(ctx, c, func(ctx context.Context) (*struct{}, error) {
		return nil, c.partial(r).Delete(ctx, r.Name, metav1.DeleteOptions{
			Preconditions:     &metav1.Preconditions{UID: &uid, ResourceVersion: &version},
			PropagationPolicy: &policy, DryRun: dryRunOption(dry)})
	}))
	return err
}

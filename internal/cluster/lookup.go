package cluster

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"moor.dev/moor/internal/cluster/kube"
)

// Freshness says how new the answer to a chart's question must be.
type Freshness int

const (
	// Fresh asks the server. A chart must see what was written a moment ago, which a watch may not have shown yet.
	Fresh Freshness = iota
	// AsWatched gives the last answer again, unless its watch has reported a change. A list is not kept, so that is always Fresh.
	AsWatched
)

// ChartReader answers a chart's questions through a Reader.
type ChartReader struct {
	*Reader
	Freshness Freshness
}

// Lookup is Helm's lookup: an object, a list when name is "", and an empty map for what is absent.
func (r *Reader) Lookup(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
	return ChartReader{r, Fresh}.Lookup(ctx, apiVersion, kind, namespace, name)
}

// Lookup is Reader.Lookup with the ChartReader's freshness.
func (r ChartReader) Lookup(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
	if r.Freshness == AsWatched && r.lacksAPI(ctx, apiVersion) {
		return map[string]any{}, nil
	}
	ref, err := r.ref(ctx, apiVersion, kind, namespace, name)
	switch {
	case errors.Is(err, kube.ErrNotServed):
		_, _, err = r.Capabilities(ctx) // The answer may change when the APIs do.
		return map[string]any{}, err
	case err != nil:
		return nil, err
	case name != "" && ref.Kind.Namespaced && namespace == "":
		return map[string]any{}, nil
	}
	key := inputKey{Query: queryOf(ref, ""), lookup: true, uncached: name == ""}
	found, err := r.read(ctx, key, r.Freshness, func() (objects, error) { return r.lookUp(ctx, ref) })
	switch {
	case len(found) == 0:
		return map[string]any{}, err
	case key.uncached:
		return found[0].Object, nil
	}
	return found[0].DeepCopy().Object, nil
}

// lacksAPI reports whether the watched APIs show that the cluster has no such API. They cannot show that of a single kind,
// because an aggregated server may add one without any event.
func (r ChartReader) lacksAPI(ctx context.Context, apiVersion string) bool {
	version, err := schema.ParseGroupVersion(apiVersion)
	if err != nil {
		return false
	}
	_, apis, err := r.Capabilities(ctx)
	return err == nil && !slices.Contains(apis, version.String())
}

// lookUp returns the object or the list as its one item, or no item when that is absent.
func (r *Reader) lookUp(ctx context.Context, ref kube.Ref) (objects, error) {
	if ref.Name != "" {
		object, err := r.connection.Client.Get(ctx, ref)
		if object == nil {
			return nil, err
		}
		return objects{object}, nil
	}
	list, err := r.connection.Client.ListBounded(ctx, ref, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	list.SetResourceVersion("") // It moves with every write in the cluster, and would spoil the render cache.
	return objects{{Object: list.UnstructuredContent()}}, nil
}

// Capabilities returns the server's version, and its APIs as GROUP/VERSION and GROUP/VERSION/KIND.
// An API that is down has the kinds that it last had, or else the one entry that ends in UnknownKinds.
func (r *Reader) Capabilities(ctx context.Context) (kubeVersion string, apiVersions []string, err error) {
	return ChartReader{r, Fresh}.Capabilities(ctx)
}

// Capabilities is Reader.Capabilities with the ChartReader's freshness.
func (r ChartReader) Capabilities(ctx context.Context) (kubeVersion string, apiVersions []string, err error) {
	freshness := r.Freshness
	r.mutex.Lock()
	if r.apiListener == nil {
		freshness = Fresh // Nothing may have been watching the APIs.
	}
	if r.follows() && r.apiListener == nil {
		r.apiListener = r.connection.apis.listen(r.changed)
	}
	r.usedAPIs = true
	listener := r.apiListener
	r.mutex.Unlock()
	found, err := r.connection.apis.discover(ctx, freshness, listener)
	return found.version, slices.Clone(found.apis), err
}

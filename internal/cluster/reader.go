package cluster

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"moor.dev/moor/api"
	"moor.dev/moor/internal/cluster/kube"
	"moor.dev/moor/internal/cluster/watch"
)

var secretKind = kube.Kind{Name: "Secret", Resource: corev1.SchemeGroupVersion.WithResource("secrets"), Namespaced: true}

// copiesOfData are the annotations in which tools keep a copy of the whole object.
var copiesOfData = []string{
	corev1.LastAppliedConfigAnnotation, "kapp.k14s.io/original", "objectset.rio.cattle.io/applied", "banzaicloud.com/last-applied",
}

// Reader reads the objects that a Sync needs and does not own: credentials, live values, lookups.
type Reader struct {
	connection *Connection
	changed    func()

	mutex       sync.Mutex
	closed      bool
	inputs      map[inputKey]*input
	used        map[inputKey]bool
	apiListener *apiListener
	usedAPIs    bool
	poll        *time.Timer
}

// Reader returns a reader that follows all that it is asked for, and calls changed, which must not
// block, when any of it changes. With a nil changed, it follows nothing.
func (c *Connection) Reader(changed func()) *Reader {
	return &Reader{connection: c, changed: changed, inputs: map[inputKey]*input{}, used: map[inputKey]bool{}}
}

func (r *Reader) ref(ctx context.Context, apiVersion, kindName, namespace, name string) (kube.Ref, error) {
	kind, err := r.connection.Client.Kind(ctx, schema.FromAPIVersionAndKind(apiVersion, kindName))
	if !kind.Namespaced {
		namespace = ""
	}
	return kube.Ref{Kind: kind, Namespace: namespace, Name: name}, err
}

// Live returns the object of that name, or the newest that the selector matches, or nil.
func (r *Reader) Live(ctx context.Context, field api.LiveField) (map[string]any, error) {
	ref, err := r.ref(ctx, field.APIVersion, field.Kind, field.Namespace, field.Name)
	if err != nil {
		return nil, err
	}
	selector := string(field.Selector)
	key := inputKey{Query: queryOf(ref, selector), onlyNewest: selector != ""}
	found, err := r.read(ctx, key, AsWatched, func() (objects, error) {
		all, err := r.fetch(ctx, ref, selector)
		if len(all) == 0 {
			return nil, err
		}
		return objects{new(*slices.MaxFunc(all, compareAge))}, nil // The copy lets the rest of the list be freed.
	})
	if len(found) == 0 {
		return nil, err
	}
	return found[0].DeepCopy().Object, nil
}

func compareAge(a, b *unstructured.Unstructured) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), strings.Compare(a.GetName(), b.GetName()))
}

// Secret returns a Secret's data, or nil when the Secret is absent.
func (r *Reader) Secret(ctx context.Context, namespace, name string) (map[string][]byte, error) {
	if namespace == "" || name == "" {
		return nil, fmt.Errorf("%q is not the namespace and name of a Secret", namespace+"/"+name)
	}
	found, err := r.find(ctx, kube.Ref{Kind: secretKind, Namespace: namespace, Name: name}, "")
	if len(found) == 0 {
		return nil, err
	}
	return SecretData(found[0])
}

// SecretData decodes the data of a Secret.
func SecretData(secret *unstructured.Unstructured) (map[string][]byte, error) {
	encoded, _ := secret.Object["data"].(map[string]any)
	data := make(map[string][]byte, len(encoded))
	for key, value := range encoded {
		text, _ := value.(string)
		decoded, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return nil, fmt.Errorf("the key %s of Secret %s is not base64", key, secret.GetName())
		}
		data[key] = decoded
	}
	return data, nil
}

// Clusters returns the name, labels and annotations of the cluster Secrets that match, sorted by name.
func (r *Reader) Clusters(ctx context.Context, namespace, selector string) ([]metav1.ObjectMeta, error) {
	secrets, err := r.find(ctx, kube.Ref{Kind: secretKind, Namespace: namespace}, selector)
	if err != nil {
		return nil, err
	}
	var clusters []metav1.ObjectMeta
	for _, secret := range secrets {
		data, err := SecretData(secret)
		if err != nil {
			return nil, err
		}
		if !IsTarget(data) {
			continue
		}
		annotations := secret.GetAnnotations()
		for _, key := range copiesOfData {
			delete(annotations, key)
		}
		clusters = append(clusters, metav1.ObjectMeta{Name: secret.GetName(), Labels: secret.GetLabels(), Annotations: annotations})
	}
	slices.SortFunc(clusters, func(a, b metav1.ObjectMeta) int { return strings.Compare(a.Name, b.Name) })
	return clusters, nil
}

// Secrets returns the Secrets of a namespace that match a label selector. They must not be changed.
func (r *Reader) Secrets(ctx context.Context, namespace, selector string) ([]*unstructured.Unstructured, error) {
	return r.find(ctx, kube.Ref{Kind: secretKind, Namespace: namespace}, selector)
}

// RareSecrets is Secrets for a selector that many Syncs ask about, and that seldom matches. It makes no request while their
// shared watch shows no match, so it may miss a Secret of a moment ago. That one is then reported as a change.
func (r *Reader) RareSecrets(ctx context.Context, namespace, selector string) ([]*unstructured.Unstructured, error) {
	ref := kube.Ref{Kind: secretKind, Namespace: namespace}
	key := inputKey{Query: queryOf(ref, selector), trustsWatch: true}
	return r.read(ctx, key, AsWatched, func() (objects, error) { return r.fetch(ctx, ref, selector) })
}

// find returns the object that ref names, or else those that match the selector. They must not be changed.
func (r *Reader) find(ctx context.Context, ref kube.Ref, selector string) (objects, error) {
	return r.read(ctx, inputKey{Query: queryOf(ref, selector)}, AsWatched, func() (objects, error) { return r.fetch(ctx, ref, selector) })
}

// fetch is find with no cache.
func (r *Reader) fetch(ctx context.Context, ref kube.Ref, selector string) (found objects, err error) {
	if ref.Name != "" {
		object, err := r.connection.Client.Get(ctx, ref)
		if object == nil {
			return nil, err
		}
		object.SetManagedFields(nil)
		return objects{object}, nil
	}
	list, err := r.connection.Client.ListBounded(ctx, ref, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		list.Items[i].SetManagedFields(nil)
		found = append(found, &list.Items[i])
	}
	return found, nil
}

func queryOf(ref kube.Ref, selector string) watch.Query {
	query := watch.Query{Resource: ref.Kind.Resource, Namespace: ref.Namespace, Labels: selector, View: watch.Versions}
	if ref.Name != "" {
		query.Fields = fields.OneTermEqualSelector("metadata.name", ref.Name).String()
	}
	return query
}

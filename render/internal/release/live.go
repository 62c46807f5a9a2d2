package release

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"moor.dev/moor/api"
	"moor.dev/moor/manifest"
)

// Reader reads a cluster as a chart's lookup does.
type Reader interface {
	Lookup(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error)
}

// SecretSelector is a Reader that can list only those Secrets of a namespace that match a label selector.
type SecretSelector interface {
	SelectSecrets(ctx context.Context, namespace, selector string) (list map[string]any, err error)
}

// liveQuery is a question to Options.Live.
type liveQuery struct {
	Query
	// selector may narrow a list of Secrets. The answer can still have others.
	selector string
}

func (q liveQuery) ask(ctx context.Context, live Reader) (map[string]any, error) {
	if selecting, canSelect := live.(SecretSelector); canSelect && q.selector != "" {
		return selecting.SelectSecrets(ctx, q.Namespace, q.selector)
	}
	return live.Lookup(ctx, q.APIVersion, q.Kind, q.Namespace, q.Name)
}

// read asks the cluster once in a render. The answer is empty for an absent object, and must not be changed.
func (t *Tracker) read(q Query) (map[string]any, error) { return t.readSelected(liveQuery{Query: q}) }

func (t *Tracker) readSelected(q liveQuery) (found map[string]any, err error) {
	if found, isKnown := t.live[q]; isKnown {
		return found, nil
	}
	t.Wait(func() { found, err = q.ask(t.ctx, t.Live) })
	if err == nil {
		t.live[q] = found
	}
	return found, err
}

// queryFor returns the question that finds one of the release's objects in the cluster.
func (r *Release) queryFor(o manifest.Object) Query {
	id := o.ID()
	version := schema.GroupVersion{Group: id.Group, Version: o.Version()}
	return Query{version.String(), id.Kind, cmp.Or(id.Namespace, r.identity.Namespace), id.Name}
}

func ownerOf(fields map[string]any) string {
	owner, _, _ := unstructured.NestedString(fields, "metadata", "annotations", api.OwnerAnnotation)
	return owner
}

func isSecret(o manifest.Object) bool { return o.ID().Group == "" && o.ID().Kind == "Secret" }

func problemWith(o manifest.Object, format string, args ...any) api.Problems {
	origin := o.Origin()
	return api.Problems{{Object: o.ID().String(), File: origin.File, Line: origin.Line, Message: fmt.Sprintf(format, args...)}}
}

// scalars returns the text of each scalar in an object, by its path.
func scalars(fields map[string]any) map[string]string {
	found := map[string]string{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case nil:
		case map[string]any:
			for key, child := range value {
				walk(path+"/"+key, child)
			}
		case []any:
			for i, child := range value {
				walk(path+"/"+strconv.Itoa(i), child)
			}
		default:
			found[path] = fmt.Sprint(value)
		}
	}
	walk("", fields)
	return found
}

package rig

import (
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/yaml"
)

// Object is a Kubernetes object. Its methods return changed copies, and panic on a test's own typo.
type Object map[string]any

// Parse reads one YAML document.
func Parse(text string) Object {
	var fields map[string]any
	if err := utilyaml.Unmarshal([]byte(text), &fields); err != nil {
		panic(fmt.Sprintf("%v in:\n%s", err, text))
	}
	return fields
}

// New returns an object with nothing but its identity.
func New(apiVersion, kind, name string) Object {
	return Object{"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"name": name}}
}

// With merges in YAML, formatted as by Sprintf. Maps merge, anything else is replaced, and null stays null.
func (o Object) With(format string, args ...any) Object {
	return merge(o, Parse(fmt.Sprintf(format, args...)))
}

func merge(base, over map[string]any) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, base)
	for key, value := range over {
		if inner, isMap := value.(map[string]any); isMap {
			under, _ := base[key].(map[string]any)
			value = merge(under, inner)
		}
		merged[key] = value
	}
	return merged
}

// In sets the namespace.
func (o Object) In(namespace string) Object { return o.With("metadata: {namespace: %q}", namespace) }

// Annotated adds an annotation.
func (o Object) Annotated(key, value string) Object {
	return o.With("metadata: {annotations: {%q: %q}}", key, value)
}

// Labelled adds a label.
func (o Object) Labelled(key, value string) Object {
	return o.With("metadata: {labels: {%q: %q}}", key, value)
}

// Field prints a JSONPath as kubectl does, a map or a list as JSON. It is "" where there is nothing.
func (o Object) Field(path string) string {
	query := jsonpath.New(path).AllowMissingKeys(true)
	if err := query.Parse("{." + path + "}"); err != nil {
		panic(err)
	}
	var text strings.Builder
	if query.Execute(&text, map[string]any(o)) != nil {
		return "" // an index past the end
	}
	return text.String()
}

// Name returns metadata.name.
func (o Object) Name() string { return o.unstructured().GetName() }

// UID returns metadata.uid.
func (o Object) UID() string { return string(o.unstructured().GetUID()) }

// Annotation returns one annotation's value.
func (o Object) Annotation(key string) string { return o.unstructured().GetAnnotations()[key] }

func (o Object) String() string { return o.unstructured().GetKind() + " " + o.Name() }

func (o Object) unstructured() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: o}
}

// YAML returns the text of a file that holds the objects.
func YAML(objects ...Object) string {
	documents := make([]string, len(objects))
	for i, o := range objects {
		text, err := yaml.Marshal(map[string]any(o))
		if err != nil {
			panic(err)
		}
		documents[i] = string(text)
	}
	return strings.Join(documents, "---\n")
}

package main

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"moor.dev/moor/api"
)

// record is a Sync as the server has it.
type record struct {
	*api.Sync
	raw fields
	// undecodable says why Sync has only what is needed to list, suspend and delete it.
	undecodable error
}

func newRecord(object *unstructured.Unstructured) record {
	sync, err := api.Decode(object.Object)
	if err == nil {
		return record{Sync: sync, raw: object.Object}
	}
	r := record{Sync: &api.Sync{}, raw: object.Object, undecodable: err}
	for _, parts := range []fields{{"status": r.raw["status"]}, {}} {
		parts["metadata"] = r.raw["metadata"]
		if sync, err := api.Decode(parts); err == nil {
			r.Sync = sync
			break
		}
	}
	r.Spec.Suspend, _, _ = unstructured.NestedBool(r.raw, "spec", "suspend")
	policy, _, _ := unstructured.NestedString(r.raw, "spec", "deletionPolicy")
	r.Spec.DeletionPolicy = api.DeletionPolicy(policy)
	return r
}

func newSync(namespace, name string, spec fields) fields {
	return fields{"apiVersion": api.APIVersion, "kind": api.Kind, "metadata": fields{"name": name, "namespace": namespace}, "spec": spec}
}

func (r record) condition(kind string) metav1.Condition {
	return *cmp.Or(meta.FindStatusCondition(r.Status.Conditions, kind), &metav1.Condition{Type: kind, Status: metav1.ConditionUnknown})
}

func (r record) is(kind string) bool { return r.condition(kind).Status == metav1.ConditionTrue }

func (r record) failed(kind string) bool { return r.condition(kind).Status == metav1.ConditionFalse }

// behind reports whether the status is about an earlier spec.
func (r record) behind() bool { return r.Status.ObservedGeneration < r.Generation }

func (r record) requestPending() bool {
	request := r.Annotations[api.RequestedAtAnnotation]
	return request != "" && request != r.Status.HandledRequest
}

func (r record) approved() bool {
	return r.Status.HeldDigest != "" && r.Annotations[api.ApproveAnnotation] == r.Status.HeldDigest
}

// command returns the command line that does verb to this Sync.
func (r record) command(verb string) string {
	line := "moor " + verb + " " + r.Name
	if r.Namespace != api.HomeNamespace {
		line += " -n " + r.Namespace
	}
	return line
}

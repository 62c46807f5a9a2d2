package kustomize

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// sorted puts the objects of all batches in the order that a whole build has: by kind, namespace and name.
func (b *build) sorted(built []Output) ([]json.RawMessage, bool) {
	ranks := map[metav1.TypeMeta]int{}
	for _, o := range built {
		ranks[o.TypeMeta] = 0
	}
	if !b.rankKinds(ranks) {
		return nil, false
	}
	type sortable struct {
		rank int
		key  string
		data json.RawMessage
	}
	objects := make([]sortable, len(built))
	for i, o := range built {
		// kustomize puts the objects with no namespace last.
		objects[i] = sortable{ranks[o.TypeMeta], cmp.Or(o.Namespace, "~X") + "|" + o.Name, o.JSON}
	}
	slices.SortFunc(objects, func(x, y sortable) int { return cmp.Or(cmp.Compare(x.rank, y.rank), cmp.Compare(x.key, y.key)) })
	inOrder := make([]json.RawMessage, len(objects))
	for i, o := range objects {
		inOrder[i] = o.data
	}
	return inOrder, true
}

// rankKinds learns kustomize's order of kinds by having it build one empty object of each.
func (b *build) rankKinds(ranks map[metav1.TypeMeta]int) bool {
	var samples []byte
	for _, kind := range slices.SortedFunc(maps.Keys(ranks), func(x, y metav1.TypeMeta) int {
		return cmp.Or(cmp.Compare(x.APIVersion, y.APIVersion), cmp.Compare(x.Kind, y.Kind))
	}) {
		sample := metav1.PartialObjectMetadata{TypeMeta: kind, ObjectMeta: metav1.ObjectMeta{Name: "sample", Namespace: "sample"}}
		data, err := json.Marshal(sample)
		if b.Report(err) {
			return false
		}
		samples = fmt.Appendf(samples, "---\n%s\n", data)
	}
	built, ok := b.runJob(Job{Root: "/", Directories: map[string]string{"/": "/"}, Files: map[string][]byte{
		"/kustomization.yaml": []byte("resources: [samples.yaml]"), "/samples.yaml": append([]byte(noDocuments), samples...),
	}})
	for i, o := range built {
		ranks[o.TypeMeta] = i
	}
	return ok
}

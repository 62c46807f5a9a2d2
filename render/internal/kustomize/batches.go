package kustomize

import (
	"encoding/json"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"moor.dev/moor/render/internal/tree"
)

// kustomize takes time with the square of the number of objects. So a large build is split into batches. Each is the
// same tree of kustomizations with most of the entries left out, and kustomize builds it on its own. A batch whose
// files have not changed is not built again.

// defaultBatchSize is about how many objects a batch has.
const defaultBatchSize = 32

// batch is some groups of units, whose objects it gives, and the entries that are needed to build them.
type batch struct {
	own     []*unit
	entries map[*inclusion]*[listCount][]int
	cost    int
}

// estimate is about the time for which kustomize runs, in comparisons of two objects.
func estimate(objects, entries, inclusions int) int {
	const perObject, perEntry, perInclusion = 50, 20, 500
	return objects*(objects+perObject) + entries*perEntry + inclusions*perInclusion
}

// planBatches returns nil for a build that must run whole, or that would be no faster in batches.
func (b *build) planBatches() []*batch {
	size := b.batchSize
	if size == 0 {
		size = defaultBatchSize
	}
	if len(b.origins) <= 4*size {
		return nil
	}
	t := newUnitTree(b)
	if t.tangled || !t.linkReferences() {
		return nil
	}
	for _, u := range t.units {
		u.first().members = append(u.first().members, u)
	}
	budget := estimate(len(t.objects), 0, len(b.all))
	var batches []*batch
	for _, groups := range t.cut(size) {
		next := t.newBatch(groups)
		batches = append(batches, next)
		budget -= next.cost
		if budget < 0 && b.batchSize == 0 || t.tangled {
			return nil
		}
	}
	return batches
}

// cut ends a batch at a place that depends on a name, so that a new object changes few batches.
func (t *unitTree) cut(size int) (batches [][]*unit) {
	var current []*unit
	count := 0
	for _, u := range t.units {
		if len(u.members) == 0 {
			continue
		}
		if last := len(current) - 1; last >= 0 && (count >= 2*size || count >= size/2 && u.mayStartBatch(current[last])) {
			batches, current, count = append(batches, current), nil, 0
		}
		current = append(current, u)
		for _, member := range u.members {
			count += len(member.objects)
		}
	}
	return append(batches, current)
}

// mayStartBatch keeps the units of a small kustomization together.
func (u *unit) mayStartBatch(previous *unit) bool {
	const smallResources, oneIn = 8, 4
	resources := u.in.kustomization.Resources
	if u.in != previous.in {
		return hashOf(u.in.lineage)%oneIn == 0
	}
	return len(resources) > smallResources && u.list == resourceList && hashOf(resources[u.index])%oneIn == 0
}

func (t *unitTree) newBatch(groups []*unit) *batch {
	next := &batch{own: groups, entries: map[*inclusion]*[listCount][]int{}}
	queue, held := slices.Clone(groups), map[*unit]bool{}
	objects, entries := 0, 0
	for i := 0; i < len(queue); i++ {
		if held[queue[i]] {
			continue
		}
		held[queue[i]] = true
		queue = slices.AppendSeq(queue, maps.Keys(queue[i].needs))
		for _, u := range queue[i].members {
			objects += len(u.objects)
			t.addEntries(next, append(slices.Clip(u.changes), u.listEntry))
		}
	}
	for _, lists := range next.entries {
		for i, indexes := range lists {
			slices.Sort(indexes)
			lists[i] = slices.Compact(indexes)
			entries += len(lists[i])
		}
	}
	t.grow(entries*8 + len(next.entries)*256)
	next.cost = estimate(objects, entries, len(next.entries))
	return next
}

// addEntries also adds the kustomizations that lead to the entries, with their components and general patches.
func (t *unitTree) addEntries(to *batch, entries []listEntry) {
	for _, entry := range entries {
		in := entry.in
		if in == nil {
			continue
		}
		if to.entries[in] == nil {
			to.entries[in] = new([listCount][]int)
			own := t.branches[in]
			implied := append(slices.Clip(own.general), own.entry, listEntry{in: in.parent, list: noList})
			for _, component := range own.components {
				implied = append(implied, listEntry{in: component, list: noList})
			}
			t.addEntries(to, implied)
		}
		if entry.list != noList {
			to.entries[in][entry.list] = append(to.entries[in][entry.list], entry.index)
		}
	}
}

func pick[T any](all []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for i, index := range indexes {
		picked[i] = all[index]
	}
	return picked
}

// pruned returns a kustomization with only some of its entries, and the files and directories that those name.
//
//nolint:staticcheck // Repositories use the fields that kustomize has deprecated.
func pruned(k types.Kustomization, kept *[listCount][]int) (_ types.Kustomization, paths []string) {
	k.Resources = pick(k.Resources, kept[resourceList])
	k.ConfigMapGenerator = pick(k.ConfigMapGenerator, kept[configMapList])
	k.SecretGenerator = pick(k.SecretGenerator, kept[secretList])
	k.Patches = pick(k.Patches, kept[patchList])
	k.PatchesJson6902 = pick(k.PatchesJson6902, kept[jsonPatchList])
	k.PatchesStrategicMerge = pick(k.PatchesStrategicMerge, kept[mergePatchList])
	k.Replicas = pick(k.Replicas, kept[replicaList])

	paths = slices.Concat(k.Resources, k.Components)
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) {
		paths = append(paths, patch.Path)
	}
	for _, patch := range k.PatchesStrategicMerge {
		paths = append(paths, string(patch))
	}
	addSources := func(sources types.KvPairSources) {
		paths = append(paths, sources.EnvSources...)
		for _, source := range sources.FileSources {
			paths = append(paths, source[strings.Index(source, "=")+1:])
		}
	}
	for _, generator := range k.ConfigMapGenerator {
		addSources(generator.KvPairSources)
	}
	for _, generator := range k.SecretGenerator {
		addSources(generator.KvPairSources)
	}
	return k, paths
}

func (b *build) jobFor(next *batch) (Job, error) {
	root := b.all[0].location(".")
	job := Job{Root: root, Directories: map[string]string{root: root}, Files: map[string][]byte{}}
	for in, kept := range next.entries {
		k, paths := pruned(in.kustomization, kept)
		for _, entry := range paths {
			location := in.location(entry)
			if file, isFile := in.files[location]; isFile {
				job.Files[location] = file.data
			} else if in.children[entry] != nil {
				job.Directories[location] = b.directories[location]
			}
		}
		if in.onlyListsFiles() {
			continue
		}
		k.Resources = next.withoutPlainBases(in, k.Resources)
		text, err := formatKustomization(k)
		if err != nil {
			return Job{}, err
		}
		job.Files[in.location(path.Base(in.file))] = text
	}
	return job, nil
}

// onlyListsFiles reports whether a base does nothing that its files would not do in its place.
func (in *inclusion) onlyListsFiles() bool {
	plain := types.Kustomization{Resources: in.kustomization.Resources}
	plain.FixKustomization()
	return in.parent != nil && len(in.children) == 0 && reflect.DeepEqual(in.kustomization, plain) &&
		!slices.ContainsFunc(in.parent.kustomization.Components, func(entry string) bool { return in.parent.children[entry] == in })
}

// withoutPlainBases replaces such bases by their files. kustomize spends more time on a base than on a few objects.
func (next *batch) withoutPlainBases(in *inclusion, resources []string) []string {
	var replaced []string
	for _, entry := range resources {
		base := in.children[entry]
		if base == nil || !base.onlyListsFiles() {
			replaced = append(replaced, entry)
			continue
		}
		for _, file := range pick(base.kustomization.Resources, next.entries[base][resourceList]) {
			replaced = append(replaced, base.location(file))
		}
	}
	return replaced
}

// marks returns the origin marks of the objects that the batch gives. The others are there only to be referred to.
func (next *batch) marks() map[string]bool {
	marks := map[string]bool{}
	for _, first := range next.own {
		for _, u := range first.members {
			for _, o := range u.objects {
				marks[o.mark] = true
			}
			if u.list == configMapList || u.list == secretList {
				args, _ := u.generator()
				marks[args.Options.Annotations[originMark]] = true
			}
		}
	}
	return marks
}

// runBatches builds each batch. It builds the whole after all if a patch has removed an object's mark.
func (b *build) runBatches(batches []*batch) ([]json.RawMessage, bool) {
	request := func(i int) (any, error) { return b.jobFor(batches[i]) }
	replies, err := tree.RunEach[[]Output](b.Reader, b.all[0].name(), JobName, len(batches), request)
	if err != nil {
		b.explain(err)
		return nil, false
	}
	var all []Output
	for i, built := range replies {
		own := batches[i].marks()
		for _, object := range built {
			mark := markIn(object.JSON)
			if _, known := b.marks[mark]; !known {
				return b.runWithScopedVars()
			}
			if own[mark] {
				all = append(all, object)
			}
		}
	}
	b.batches = len(batches)
	return b.sorted(all)
}

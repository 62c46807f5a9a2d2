// Package kustomize builds kustomizations as `kustomize build` does. It first follows every path
// itself, so that files are decrypted, substituted and fetched by moor's rules, and then hands a
// worker a closed set of files: kustomize reaches neither disk nor network.
//
// Each inclusion of a kustomization has its own copy of the files that it reads, under /NUMBER/.
package kustomize

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"moor.dev/moor/manifest"
	"moor.dev/moor/render/internal/chart"
	"moor.dev/moor/render/internal/document"
	"moor.dev/moor/render/internal/tree"
)

const (
	maxInclusions = 10_000
	maxNesting    = 100
)

// Builder builds the kustomizations of one render, and reports problems to its Reader.
type Builder struct {
	*tree.Reader
	Charts *chart.Renderer
	// Directory renders a directory that kustomize cannot: a chart, or a base with transforms or forEach.
	Directory        func(t *tree.Tree, dir string) manifest.Manifest
	RemoteFile       func(url string) ([]byte, error)
	RemoteRepository func(url, ref, shownAs string) (*tree.Tree, error)
	// Earlier is what the last render kept, and Kept is what this one does.
	Earlier, Kept Cache

	// chain names the directories that are being included, outermost first.
	chain      []string
	inclusions int
	// standalone is the length of chain at which a build hands nothing over to one around it.
	standalone int
	// last is the build that ended last.
	last *build
	// batchSize, if set, replaces defaultBatchSize and has batches used even where they are slower.
	batchSize int
}

// build is one run of kustomize.
type build struct {
	*Builder
	all         []*inclusion
	directories map[string]string
	origins     []origin
	// numbered has the inclusions by number, and marks the index in origins that each origin mark stands for.
	numbered map[int]*inclusion
	marks    map[string]int
	// batches is the number of batches that gave the result, or 0 for a whole build.
	batches int
	// overlay is nil unless the Sync adds to the outermost kustomization.
	overlay *Overlay
	// nested is set when the result will be a resource of another build.
	nested bool
	// sawSecret is set when an input holds secrets, which kustomize may copy anywhere.
	sawSecret bool
	// private is the data of Secrets, which kustomize's errors may quote.
	private []string
	// varsInData is set when a configuration has kustomize's vars replaced in ConfigMaps.
	varsInData bool
}

// inclusion is one use of a kustomization.
type inclusion struct {
	*build
	number int
	parent *inclusion
	tree   *tree.Tree
	dir    string
	// lineage is the Origin.Inclusion of its objects.
	lineage string
	// file is the kustomization's path, and root its content as written.
	file          string
	root          *document.Node
	secret        bool
	kustomization types.Kustomization
	files         map[string]mounted
	patches       []tree.Document
	// children has the inclusion that each directory entry names, and outlines the objects of each file entry.
	children map[string]*inclusion
	outlines map[string][]outline
	// handedOver are the vars that the including build replaces.
	handedOver []types.Var
	// renamed gives the entry that each spare name stands for.
	renamed map[string]string
	// configures is set when its resources are not objects, but the plugins of that other inclusion.
	configures *inclusion
}

// Build builds the kustomization of a directory.
func (b *Builder) Build(t *tree.Tree, dir string) manifest.Manifest { return b.build(t, dir, nil) }

func (b *Builder) build(t *tree.Tree, dir string, overlay *Overlay) manifest.Manifest {
	run := &build{Builder: b, overlay: overlay, directories: map[string]string{}, nested: len(b.chain) > b.standalone,
		numbered: map[int]*inclusion{}, marks: map[string]int{}}
	b.Jobs.ExpectJob()
	top := run.include(nil, t, dir, nil)
	b.last = run
	if run.nested {
		run.handOver()
	}
	if b.Failed() {
		return manifest.Manifest{}
	}
	run.directories[top.location(".")] = top.location(".")
	built, ok := run.runAll()
	if !ok {
		return manifest.Manifest{}
	}
	return run.collect(built)
}

func (b *build) include(parent *inclusion, t *tree.Tree, dir string, configures *inclusion) *inclusion {
	b.chain = append(b.chain, t.Name(dir))
	defer func() { b.chain = b.chain[:len(b.chain)-1] }()
	defer b.Charts.Enter(t, dir, t.Directory(dir))()
	in := b.add(&inclusion{parent: parent, tree: t, dir: dir, configures: configures, lineage: b.Lineage()})
	if in.read() {
		in.followPaths()
		in.addOverlayObjects()
	}
	return in
}

// add numbers an inclusion by its lineage. The jobs of a cached batch would differ if it were by its position.
func (b *build) add(in *inclusion) *inclusion {
	in.build, in.files, in.renamed = b, map[string]mounted{}, map[string]string{}
	in.children, in.outlines = map[string]*inclusion{}, map[string][]outline{}
	in.number = hashOf(in.lineage)
	for b.numbered[in.number] != nil {
		in.number++
	}
	b.numbered[in.number], b.all = in, append(b.all, in)
	return in
}

func hashOf(text string) int {
	hash := fnv.New32a()
	hash.Write([]byte(text))
	return int(hash.Sum32() >> 2)
}

// Standalone makes the next builds complete in themselves, until leave is called. A name, if given, is added to their Lineage.
func (b *Builder) Standalone(name string) (leave func()) {
	depth, outer := len(b.chain), b.standalone
	if name != "" {
		b.chain = append(b.chain, name)
	}
	b.standalone = len(b.chain)
	return func() { b.chain, b.standalone = b.chain[:depth], outer }
}

// Lineage names the kustomizations that are being included, each on a line.
func (b *Builder) Lineage() string {
	if len(b.chain) == 0 {
		return ""
	}
	return strings.Join(b.chain, "\n") + "\n"
}

// mayEnter refuses a cycle, and a set of inclusions that doubles at each level.
func (b *Builder) mayEnter(name string) error {
	if first := slices.Index(b.chain, name); first >= 0 {
		return fmt.Errorf("kustomizations include each other in a cycle: %s -> %s", strings.Join(b.chain[first:], " -> "), name)
	}
	b.inclusions++
	if b.inclusions > maxInclusions || len(b.chain) >= maxNesting {
		b.inclusions = maxInclusions + 1
		return fmt.Errorf("kustomizations are included more than the limit of %d times, or %d deep", maxInclusions, maxNesting)
	}
	return nil
}

func (b *build) runAll() ([]json.RawMessage, bool) {
	if batches := b.planBatches(); batches != nil {
		return b.runBatches(batches)
	}
	return b.runWithScopedVars()
}

// run has a worker build the files as rewrite leaves them.
func (b *build) run(rewrite func(*inclusion, []byte) []byte) ([]json.RawMessage, bool) {
	request := Job{Root: b.all[0].location("."), Directories: b.directories, Files: map[string][]byte{}}
	for _, in := range b.all {
		kustomization, err := in.format(rewrite)
		if b.Report(tree.Placed(in.name(), 1, err)) {
			return nil, false
		}
		request.Files[in.location(path.Base(in.file))] = kustomization
		for location, file := range in.files {
			request.Files[location] = file.data
			if in.takesVars(file.role) {
				request.Files[location] = rewrite(in, file.data)
			}
		}
	}
	built, ok := b.runJob(request)
	return jsonOf(built), ok
}

func (b *build) runJob(request Job) ([]Output, bool) {
	var built []Output
	if err := b.RunCached(b.all[0].name(), JobName, request, &built, nil); err != nil {
		b.explain(err)
		return nil, false
	}
	return built, true
}

// location is where the worker finds a path from this kustomization's directory.
func (in *inclusion) location(relative string) string {
	return path.Join(fmt.Sprintf("/%d", in.number), in.dir, relative)
}

func (in *inclusion) name() string {
	if overlay := in.overlayOf(); overlay != nil && overlay.objects != nil {
		return overlay.From
	}
	return in.tree.Name(in.file)
}

// fail reports a problem on the line of the kustomization that holds entry.
func (in *inclusion) fail(entry string, err error) {
	in.Report(tree.Placed(in.name(), in.lineOf(entry), err))
}

func (in *inclusion) lineOf(entry string) int {
	for scalar := range document.Scalars(in.root) {
		if scalar.Value == entry || strings.HasSuffix(scalar.Value, "="+entry) {
			return scalar.Line
		}
	}
	return 1
}

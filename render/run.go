package render

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"moor.dev/moor/api"
	"moor.dev/moor/manifest"
	"moor.dev/moor/render/internal/chart"
	"moor.dev/moor/render/internal/document"
	"moor.dev/moor/render/internal/foreach"
	"moor.dev/moor/render/internal/jsonnet"
	"moor.dev/moor/render/internal/kustomize"
	"moor.dev/moor/render/internal/release"
	"moor.dev/moor/render/internal/transform"
	"moor.dev/moor/render/internal/translate"
	"moor.dev/moor/render/internal/tree"
	"moor.dev/moor/render/internal/variable"
	"moor.dev/moor/render/internal/worker"
)

// specName stands in for a file's name where the Sync itself is at fault.
const specName = "Sync spec"

// run is one render.
type run struct {
	*tree.Reader
	in        Input
	outside   *outside
	tree      *tree.Tree
	remotes   map[string]*tree.Tree
	charts    *chart.Renderer
	kustomize *kustomize.Builder
	expander  *foreach.Expander
	// stored is the repository as it is. tree is the same, unless spec.files changes what the render sees.
	stored      *tree.Tree
	translation translate.Result
	// spec is the Sync's settings, in the form of a moor.yaml.
	spec *tree.Directory
	// earlier is what the render before parsed, and parsed is what this one did or took over.
	earlier, parsed map[fileKey]*parsedFile
	// mustRepeat is set when the charts' releases have learnt something that changes the objects.
	mustRepeat bool
	// open names the directories that are being rendered, outermost first, and item their current items of forEach.
	open []string
	item string
	// chartDirectories has the directories that were rendered as charts, by name.
	chartDirectories map[string]directory
	// renderedDir is the directory of the Input's path.
	renderedDir string
}

// resources is what the Renderer gives to one call of Render.
type resources struct {
	session  *worker.Session
	reserve  func(bytes int) error
	earlier  map[fileKey]*parsedFile
	builds   kustomize.Cache
	releases *release.Tracker
}

func newRun(in Input, given resources, draft *variable.Table) *run {
	ctx := given.session.Context()
	reader := &tree.Reader{Context: ctx, Jobs: given.session, Reserve: given.reserve, Keys: in.Keys, KeepEncrypted: in.KeepEncrypted}
	o := newOutside(reader, in)
	reader.OpenKey, reader.UserKeys = o.openKey, in.UserKeys
	r := &run{Reader: reader, in: in, outside: o, remotes: map[string]*tree.Tree{},
		earlier: given.earlier, parsed: map[fileKey]*parsedFile{},
		chartDirectories: map[string]directory{}, expander: &foreach.Expander{Reader: reader}}
	if in.Clusters != nil {
		r.expander.Clusters = o.clusters
	}
	r.stored = r.Tree(in.Files, "")
	r.tree = r.stored
	r.charts = &chart.Renderer{Reader: r.Reader, Namespace: in.Namespace, Releases: given.releases, Pinned: in.Charts,
		Fetch: o.chart, HasCluster: in.Cluster != nil, Digests: map[string]string{}}
	r.charts.FetchGit, r.charts.FetchFile, r.charts.Commit, r.charts.SyncNamespace = o.chartRepository, o.file, o.commit, in.SyncNamespace
	_, r.charts.NoSource = in.Files.(tree.Empty)
	r.kustomize = &kustomize.Builder{Reader: r.Reader, Charts: r.charts, RemoteFile: o.file, RemoteRepository: r.remoteTree,
		Directory: func(t *tree.Tree, dir string) manifest.Manifest { return r.directory(t, dir, nil, inherited{}) }}
	r.kustomize.Earlier, r.charts.Lineage = given.builds, r.kustomize.Lineage
	r.charts.Parsed = chartOutput{earlier: r.earlier, parsed: r.parsed}
	world := variable.World{Commit: o.commit, Namespace: in.SyncNamespace, KeepLive: in.KeepEncrypted, Draft: draft,
		Validate: r.validate, Count: func(file string, bytes int) bool { return r.Count(file, 0, bytes) }}
	r.charts.Live = o.input
	if in.Cluster != nil {
		world.Live = o.live
	}
	r.Variables = variable.NewTable(ctx, world)
	return r
}

func (r *run) validate(job variable.Job) (reply variable.Reply, err error) {
	err = r.RunCached("", variable.JobName, job, &reply, nil)
	return reply, err
}

func (r *run) render() (Result, error) {
	r.beginReleases()
	if r.refuseBlocked() {
		return r.conclude(manifest.Manifest{})
	}
	m := chart.WithoutSharedCRDs(r.withAdditionalPaths(r.renderPath()))
	m = r.transformed(r.withNamespace(r.substituted(r.postRendered(m))), r.spec)
	r.charts.WarnOfUnmatchedReleases()
	r.warnOfManifestsBesideCharts()
	m, err := transform.DefaultNamespace(m, r.in.Namespace)
	r.Report(err)
	m = r.withSecretsDecrypted(m)
	// What is missing from a failed render would look like further faults.
	if !r.Failed() {
		m, err = r.Variables.ResolveRendered(m)
		r.Report(err)
	}
	m = r.charts.Releases.WithoutRedundantSecrets(m)
	r.refuseDuplicates(m)
	r.reviewReleases(m)
	return r.conclude(r.translated(r.withHandling(m)))
}

// renderPath sets up the variables, and renders the Input's path.
func (r *run) renderPath() manifest.Manifest {
	root, err := document.From(r.in.Rendering, 0)
	r.Report(tree.Placed(specName, 0, err))
	r.spec = &tree.Directory{File: variable.File{Name: specName, Root: root}}
	r.Outermost = r.Variables.Define(nil, variable.Inline, r.spec.File)

	r.readOwnKeys()
	r.applyFileRules()
	name, dir, err := r.locate()
	r.Report(err)
	settings := r.tree.Directory(dir)
	// The Sync's values and transforms are about its path, so they may use the names there too.
	r.spec.Scope = r.Outermost.Or(settings.Scope)
	r.Variables.Set(r.in.Set)
	r.Variables.Give(r.spec.File, r.spec.Scope)
	r.Variables.Give(settings.File, settings.Scope)
	r.renderedDir = dir
	defer r.tree.WarnOfValuesOutside(dir)

	switch {
	case err != nil:
		return manifest.Manifest{}
	case name != dir && r.in.Build.PathSettings != api.PathSettings{}:
		r.Fail(name, 0, "the path must be a directory, since the Sync has tool, kustomize or directory")
		return manifest.Manifest{}
	case name != dir:
		r.warnOfChartSettings(r.spec)
		var evaluation jsonnet.Settings
		if jsonnet.IsProgram(name) {
			evaluation = evaluation.With(r.tree, dir, settings).With(r.tree, dir, r.spec)
		}
		return manifest.New(r.namedFile(r.tree, name, evaluation)...)
	}
	r.refuseOverrideFiles(dir, r.in.Helm)
	return r.pathWith(dir, r.in.Build.PathSettings, r.spec)
}

// locate returns what the path names, and its directory. A file that says how a directory is rendered stands for that directory.
func (r *run) locate() (name, dir string, err error) {
	name, err = tree.Join(".", strings.TrimLeft(r.in.Path, "/"))
	if err != nil {
		return ".", ".", err
	}
	isDirectory, err := r.tree.IsDirectory(name)
	switch base := path.Base(name); {
	case errors.Is(err, fs.ErrNotExist):
		return ".", ".", document.Problem(name, 0, "the path does not exist in the repository: correct it, or restore the files")
	case err != nil:
		return ".", ".", tree.Placed(name, 0, err)
	case isDirectory:
		name = r.tree.Home(name)
		return name, name, nil
	case base == tree.SettingsName || base == "Chart.yaml" || slices.Contains(tree.KustomizationNames, base):
		name = r.tree.Home(path.Dir(name))
		return name, name, nil
	}
	return name, path.Dir(name), nil
}

func (r *run) remoteTree(url, ref, shownAs string) (*tree.Tree, error) {
	if known := r.remotes[shownAs]; known != nil {
		return known, nil
	}
	files, err := r.outside.repository(url, ref)
	if err != nil {
		return nil, err
	}
	r.remotes[shownAs] = r.Tree(files, shownAs)
	return r.remotes[shownAs], nil
}

func (r *run) refuseDuplicates(m manifest.Manifest) {
	seen := make(map[manifest.ID]manifest.Object, m.Len())
	for o := range m.All() {
		first, isDuplicate := seen[o.ID()]
		if !isDuplicate {
			seen[o.ID()] = o
			continue
		}
		if chart.MayShareName(first, o) {
			continue
		}
		here := o.Origin()
		message := document.DuplicateMessage(first.Origin(), here)
		r.Report(api.Problems{{Object: o.ID().String(), File: here.File, Line: here.Line, Message: message}})
	}
}

func (r *run) conclude(m manifest.Manifest) (Result, error) {
	report := r.Variables.Report(len(r.Problems) == 0 && !r.Stopped())
	secrets := slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Secrets, r.Variables.Secrets()))))
	result := Result{Variables: report.Variables, Values: report.Values, Warnings: slices.Concat(r.Warnings, report.Warnings).Sorted(),
		Secrets: slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" }),
		Charts:  r.charts.Digests, ClustersDigest: r.outside.clustersDigest(),
		Floating: r.outside.usedRemote || r.outside.usedLookup, UsedRemote: r.outside.usedRemote}
	result.WarningFilter = WarningFilter{r.tree.IgnoredWarnings(r.renderedDir)}
	result.Warnings = result.WarningFilter.Keep(result.Warnings)
	r.addRecord(&result)
	problems := slices.Concat(r.Problems, report.Problems)
	late := context.Cause(r.Context)
	if late != nil && !slices.ContainsFunc(problems, func(p api.Problem) bool { return strings.Contains(p.Message, late.Error()) }) {
		problems = append(problems, api.Problem{File: r.in.Path, Message: late.Error()})
	}
	if len(problems) > 0 {
		return result, problems.Sorted()
	}
	result.Manifest, result.Declared, result.WaitsForSyncs = m, r.translation.Declared, r.translation.HasWaves
	return result, nil
}

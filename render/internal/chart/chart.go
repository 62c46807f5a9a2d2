// Package chart turns a release of a chart into objects: it gathers the values, has a worker run
// Helm, answers what Helm asks of the repository, the cluster and the network, and reads the result.
package chart

import (
	"cmp"
	"maps"
	"path"

	"moor.dev/moor/manifest"
	"moor.dev/moor/render/internal/document"
	"moor.dev/moor/render/internal/helm"
	"moor.dev/moor/render/internal/tree"
	"moor.dev/moor/render/internal/worker"
)

// Renderer renders the charts of one render, and reports problems to its Reader.
type Renderer struct {
	*tree.Reader
	Pool *worker.Pool
	// Namespace is for releases that name none.
	Namespace string
	TakeOver  bool
	// Pinned holds the digests to use for remote charts.
	Pinned map[string]string
	// Cluster is nil when there is none.
	Cluster helm.Cluster
	Fetch   func(helm.ChartRequest) (archive []byte, digest string, err error)
	// Lineage gives the Origin.Inclusion of the kustomization that is being read, or "".
	Lineage func() string

	// Generated is the record of random and time functions, and Digests has the remote charts that
	// were used. Render adds to both.
	Generated, Digests map[string]string
	// Claims are the record's keys for the releases that were rendered.
	Claims []string
	// Drafted is set when a chart was given placeholders, so that the render must be repeated.
	Drafted bool
}

// Release is a chart and its settings.
type Release struct {
	// File and Line are where it is asked for.
	File string
	Line int
	// Dir is the chart's directory or, for a remote chart, that of File.
	Dir                             string
	Repo, Chart, Version, SecretRef string
	Name, Namespace                 string
	// Values are merged in order, the last on top.
	Values   []Values `json:"-"`
	SkipCRDs bool
	// KubeVersion replaces the cluster's, and APIVersions add to the cluster's.
	KubeVersion string
	APIVersions []string
}

// Render renders a release. Once the render is certain to fail, it only reads the values.
func (r *Renderer) Render(t *tree.Tree, release Release) manifest.Manifest {
	var values Values
	if release.Chart == "" {
		values = r.ownValues(t, path.Join(release.Dir, "values.yaml"))
	}
	for _, layer := range release.Values {
		values = values.Under(layer)
	}
	inclusion := r.Lineage() + t.Name(release.Dir) + "\n"
	values, isDraft := r.withRendered(release, values, inclusion)
	if r.Failed() {
		return manifest.Manifest{}
	}
	release.Namespace = cmp.Or(release.Namespace, r.Namespace)
	job := Job{Release: release, Place: inclusion, Merged: values.Fields, Generated: r.Generated, Pinned: r.Pinned,
		SkipSchema: isDraft, TakeOver: r.TakeOver, HasCluster: r.Cluster != nil}
	var reply Reply
	if r.Report(tree.Placed(release.File, release.Line, r.Pool.Run(r.Context, JobName, job, &reply, r.answers(t)))) {
		return manifest.Manifest{}
	}
	maps.Copy(r.Generated, reply.Generated)
	maps.Copy(r.Digests, reply.Charts)
	r.Claims = append(r.Claims, reply.Claim)
	r.Secrets, r.Warnings = append(r.Secrets, reply.Secrets...), append(r.Warnings, reply.Warnings...)
	if len(reply.Problems) > 0 {
		r.Report(tree.Placed(release.File, release.Line, reply.Problems))
	}
	var objects []manifest.Object
	for _, output := range reply.Files {
		if release.Chart == "" {
			output.Name = t.Name(output.Name)
		}
		objects = append(objects, r.objectsOf(output, values.Secret)...)
	}
	return withoutIdleTwins(manifest.New(objects...))
}

func (r *Renderer) objectsOf(output helm.File, hasSecretValues bool) []manifest.Object {
	file, err := r.Open(output.Name, output.Text)
	if r.Report(err) {
		return nil
	}
	var objects []manifest.Object
	for doc := range r.Documents(file, nil) {
		document.ReadOldBooleans(doc.Node)
		doc.Origin.Sensitive = doc.Origin.Sensitive || output.Sensitive || hasSecretValues
		if object, err := document.Object(doc.Node, doc.Origin); !r.Report(err) && r.Count(file.Name, 1, 0) {
			objects = append(objects, object)
		}
	}
	return objects
}

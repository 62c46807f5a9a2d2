package load

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"moor.dev/moor/api"
	"moor.dev/moor/internal/cluster"
	"moor.dev/moor/manifest"
	"moor.dev/moor/render"
	"moor.dev/moor/source"
	"moor.dev/moor/sync/internal/remote"
	"moor.dev/moor/sync/internal/revision"
)

// Revision is a rendered tree. After a failed render it has no objects, and its Record has no digest.
type Revision struct {
	Record revision.Record
	Spec   api.Spec
	Commit source.Commit
	Result render.Result
	// ChartVersions has the version of each remote chart, under the keys of Record.Charts.
	ChartVersions map[string]string
}

// RenderOptions varies a render.
type RenderOptions struct {
	// Slot names the render's place in the cache, and the set of secrets that it replaces.
	Slot Slot
	// SlotIsRunning says that Slot now holds the deployed revision. That is kept in Running, so that
	// it need not be rendered again if a gate holds this tree back.
	SlotIsRunning bool
	// Charts pins remote charts by digest.
	Charts map[string]string
	// Commit, if set, is the value of ${git.commit}, so that two commits can be compared.
	Commit string
	// Generated and KeepEncrypted are as in render.Input. They are for renders with no cluster.
	Generated     map[string]string
	KeepEncrypted bool
}

// Render renders a tree. It returns a Revision even with an error.
func (l *Loader) Render(ctx context.Context, tree Tree, options RenderOptions) (*Revision, error) {
	if options.SlotIsRunning {
		l.options.Cache.keepAsRunning(options.Slot)
	}
	result, err := l.render(ctx, tree, options)
	l.floats = l.floats || result.UsedRemote
	rendered := &Revision{Spec: tree.Spec, Commit: tree.Commit, Result: result}
	if err != nil {
		rendered.Record = revision.New(tree.Commit.Hash, tree.Spec, options.Charts, "")
		return rendered, err
	}
	rendered.Record = revision.New(tree.Commit.Hash, tree.Spec, result.Charts, result.Manifest.Digest())
	rendered.Record.ChartSources = chartSources(result)
	for chart, digest := range result.Charts {
		if version := l.remoteOf(tree).ChartVersion(digest); version != "" {
			if rendered.ChartVersions == nil {
				rendered.ChartVersions = map[string]string{}
			}
			rendered.ChartVersions[chart] = version
		}
	}
	return rendered, nil
}

// chartSources gives revision.Record's field of that name.
func chartSources(result render.Result) string {
	if len(result.Record.Releases) == 0 {
		return ""
	}
	digests := []string{result.Manifest.Filter(func(o manifest.Object) bool { return o.Origin().Release == nil }).Digest()}
	for _, release := range result.Record.Releases {
		digests = append(digests, release.Digest)
	}
	slices.Sort(digests)
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.Join(digests, " "))))
}

func (l *Loader) render(ctx context.Context, tree Tree, options RenderOptions) (render.Result, error) {
	in, err := l.renderInput(ctx, tree, options)
	if err != nil {
		return render.Result{}, err
	}
	run := func(ctx context.Context, in render.Input) (render.Result, error) {
		result, err := l.options.Cache.render(ctx, options.Slot, in)
		if err != nil {
			l.options.Secrets.SetDerived("failed", result.Secrets)
			return result, err
		}
		l.options.Secrets.SetDerived(string(options.Slot), result.Secrets)
		l.options.Secrets.SetDeclared(string(options.Slot), result.Manifest)
		return result, nil
	}
	if l.options.Releases == nil {
		return run(ctx, in)
	}
	return l.options.Releases.Render(ctx, in, run)
}

func (l *Loader) renderInput(ctx context.Context, tree Tree, options RenderOptions) (render.Input, error) {
	sync, spec := l.options.Sync, tree.Spec
	in := render.Input{
		Commit: cmp.Or(options.Commit, tree.Commit.Hash), Path: cmp.Or(spec.Source.Path, "."),
		Namespace: spec.Namespace, SyncNamespace: sync.Namespace, Rendering: spec.Rendering, Build: spec.Build, Set: l.options.Input.Set,
		Generated: options.Generated, KeepEncrypted: options.KeepEncrypted, Charts: options.Charts, Remote: l.remoteOf(tree),
	}
	if tree.snapshot != nil {
		in.Files = tree.snapshot
	}
	readers := l.options.Readers
	if readers == nil {
		in.Keys, in.KeyService = l.options.Input.Keys, l.options.Input.KeyService
		in.UserKeys = in.KeyService != nil
		l.answerOffline(withSettings(sync, spec), &in, l.remoteOf(tree))
		return in, nil
	}
	if spec.Translate != nil {
		in.Translation = &render.Translation{Sync: withSettings(sync, spec)}
		if err := readers.Translation(ctx, in.Translation); err != nil {
			return in, err
		}
	}
	in.Cluster = splitReader{readers.Home, cluster.ChartReader{Reader: readers.Target, Freshness: l.options.Freshness}}
	in.Unwatched = splitReader{readers.Home, cluster.ChartReader{Reader: readers.Unwatched}}
	in.Clusters, in.Owner, in.TakeOver = l.clusters, readers.Owner, spec.TakeOver
	in.KeyService = keyService(readers.Identity)
	in.RestrictHome, in.SourceSecret = readers.RestrictHome, spec.Source.SecretRef
	var err error
	in.Keys, err = l.Secret(ctx, spec.Decryption.SecretRef, "decryption.secretRef")
	if own := l.options.Input.Keys; own != nil && apierrors.IsForbidden(err) {
		in.Keys, err = own, nil
	}
	return in, err
}

// withSettings returns the Sync as it is now, with the source and the translation of the revision that is rendered.
func withSettings(sync *api.Sync, settings api.Spec) *api.Sync {
	sync = &api.Sync{ObjectMeta: sync.ObjectMeta, Spec: sync.Spec}
	sync.Spec.Source.URL, sync.Spec.Source.Path, sync.Spec.Translate = settings.Source.URL, settings.Source.Path, settings.Translate
	return sync
}

func (l *Loader) clusters(ctx context.Context, selector string) ([]render.ClusterInfo, error) {
	secrets, err := l.options.Readers.Home.Clusters(ctx, l.options.Sync.Namespace, selector)
	clusters := make([]render.ClusterInfo, len(secrets))
	for i, secret := range secrets {
		clusters[i] = render.ClusterInfo{Name: secret.Name, Labels: secret.Labels, Annotations: secret.Annotations}
	}
	return clusters, err
}

func (l *Loader) remoteOf(tree Tree) *remote.Remote {
	origin := source.Repository{URL: tree.Spec.Source.URL, Credentials: tree.repository.Credentials}
	if l.remotes[origin.URL] == nil {
		l.remotes[origin.URL] = remote.New(remote.Options{
			Fetcher: l.options.Fetcher, Origin: origin, Since: time.Now(), Refresh: l.options.Refresh, ReadSecret: l.Secret,
			Revisions: l.options.Sync.Status.Revisions, NoCluster: l.options.Readers == nil, Logins: l.Logins,
		})
	}
	return l.remotes[origin.URL]
}

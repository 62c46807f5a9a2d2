package pass

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"moor.dev/moor/api"
	"moor.dev/moor/internal/cluster"
	"moor.dev/moor/sync/internal/choose"
	"moor.dev/moor/sync/internal/load"
)

// choose fetches and renders what the pass is to apply. The error is only for a pass that was stopped.
func (r *Reconciler) choose(ctx context.Context, attempt *attempt) (choose.Choice, error) {
	ctx, done := r.startLoading(ctx, attempt.request.Sync)
	defer done()
	clusterErr := r.prepare(ctx, attempt)
	sync, request := attempt.sync, attempt.request
	if r.announcer != nil {
		attempt.warnings = r.announcer.ReadReceivers(ctx, sync, r.receiverReader, attempt.loader.Secret)
	}
	// The fetch reads the credentials again, and reports what is wrong with them.
	if repository, err := attempt.loader.Repository(ctx, sync.Spec); err == nil {
		r.follower.follow(sync, repository)
	}
	if !request.Refresh {
		r.follower.awaitListingGap(ctx, request.Since)
	}
	if clusterErr != nil {
		return failBeforeRender(ctx, attempt, reasonOfClusterFailure(sync), clusterErr), context.Cause(ctx)
	}
	if err := r.loadRevisions(ctx, attempt); err != nil {
		return failBeforeRender(ctx, attempt, api.ReasonApplyFailed, err), context.Cause(ctx)
	}
	return choose.Revision(ctx, r.question(attempt)), context.Cause(ctx)
}

func (r *Reconciler) question(attempt *attempt) choose.Question {
	sync, request := attempt.sync, attempt.request
	question := choose.Question{
		Sync: sync, Log: attempt.log, Loader: attempt.loader, Since: request.Since, Now: time.Now,
		IgnoreGates: true, IgnorePin: request.Direct || request.Input.Dir != "" || request.Input.Ref != "",
	}
	if daemon := r.options.Daemon; daemon != nil && !request.Direct && sync.Spec.Mode != api.Observe {
		question.IgnoreGates, question.Syncs, question.CheckAccess = false, daemon.Syncs, r.checkAccess
	}
	return question
}

// checkAccess reads another Sync with this one's identity.
func (r *Reconciler) checkAccess(ctx context.Context, name types.NamespacedName) error {
	if own, err := r.services.Cluster.Connections().Home(""); err != nil || own == r.home {
		return err
	}
	_, err := r.homeReader.Live(ctx, api.LiveField{APIVersion: api.APIVersion, Kind: api.Kind, Namespace: name.Namespace, Name: name.Name})
	return err
}

// reasonOfClusterFailure keeps ClusterFailed for targets. At home, it is the inventory that could not be used.
func reasonOfClusterFailure(sync *api.Sync) string {
	if sync.Spec.Cluster.SecretRef == "" {
		return api.ReasonApplyFailed
	}
	return api.ReasonClusterFailed
}

// failBeforeRender names the newest commit, if that can be fetched, so that the status says which one was not applied.
func failBeforeRender(ctx context.Context, attempt *attempt, reason string, err error) choose.Choice {
	tree, _ := attempt.loader.Head(ctx, attempt.request.Since)
	return choose.Choice{Commit: tree.Commit, Reason: reason, Err: err}
}

// prepare gives the attempt its target and its loader. With an error, the loader can fetch but must not render.
func (r *Reconciler) prepare(ctx context.Context, attempt *attempt) error {
	options := r.loadOptions(attempt.sync)
	options.Input, options.Refresh = attempt.request.Input, attempt.request.Refresh
	if attempt.request.OnlyRemote {
		options.Freshness = cluster.AsWatched
	}
	readers, err := r.connectForRender(ctx, attempt)
	if err == nil {
		options.Readers = readers
	}
	attempt.loader = load.New(options)
	return err
}

// loadOptions returns options that can only fetch.
func (r *Reconciler) loadOptions(sync *api.Sync) load.Options {
	return load.Options{
		Sync: sync, Fetcher: r.services.Fetcher, Cache: r.cache, Secrets: r.secrets, Releases: r.releases,
		Readers: &load.Readers{Home: r.homeReader, Identity: r.services.identityOf(sync)},
	}
}

// connectForRender makes sure that the target is the inventory's cluster, so that no lookup goes to another.
func (r *Reconciler) connectForRender(ctx context.Context, attempt *attempt) (*load.Readers, error) {
	sync := attempt.sync
	target, err := r.connect(ctx, sync)
	if err != nil {
		return nil, err
	}
	if _, err := target.inventory.ConfirmCluster(ctx, sync, sync.Annotations[api.ApproveAnnotation]); err != nil {
		return nil, err
	}
	r.releases.SetCluster(target.inventory.ClusterID())
	readers, err := r.services.readers(ctx, sync, sync, r.homeReader, target.reader, target.connection)
	if err == nil {
		attempt.target, readers.Translation = target, r.services.translation(sync, r.home, r.homeReader, attempt.members)
	}
	return readers, err
}

// loadRevisions reads the log, which may bring back revisions that the status lacks.
func (r *Reconciler) loadRevisions(ctx context.Context, attempt *attempt) error {
	sync := attempt.sync
	log, revisions, err := r.revisions.Load(ctx, sync.Spec, sync.Status)
	if err != nil {
		return err
	}
	attempt.log = log
	if len(sync.Status.Revisions) == 0 {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		sync.Status.Revisions, r.status.Revisions = revisions, revisions
	}
	return nil
}

func (r *Reconciler) startLoading(ctx context.Context, sync *api.Sync) (_ context.Context, done func()) {
	return r.follower.startLoading(ctx, sync.Generation, func(ctx context.Context) bool {
		loader := load.New(r.loadOptions(sync))
		defer loader.Close()
		head, err := loader.Head(ctx, time.Time{})
		return err == nil && r.cache.IsOutdatedBy(head)
	})
}

package imageupdate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"moor.dev/moor/api"
	"moor.dev/moor/internal/images"
	"moor.dev/moor/internal/pushrace"
	"moor.dev/moor/source"
	"moor.dev/moor/sync/internal/load"
)

const defaultAuthor = "moor <moor@moor.invalid>"

// update is one look at the registries.
type update struct {
	host     Host
	fetcher  *source.Fetcher
	sync     *api.Sync
	settings api.ImageUpdates
	loader   *load.Loader
}

// base is the commit that an update builds on.
type base struct {
	tree   load.Tree
	branch string
	// isNew is true if the branch does not exist. The tree is then that of the Sync's ref.
	isNew bool
}

func (b base) Tip() pushrace.Tip { return pushrace.Tip{Commit: b.tree.Commit.Hash, IsNew: b.isNew} }

// update returns the markers that could not be followed. The error is why nothing was pushed for the others.
func (u *Updater) update(ctx context.Context, sync *api.Sync) (api.Problems, error) {
	if err := checkSource(sync.Spec.Source); err != nil {
		return nil, err
	}
	current := update{host: u.host, fetcher: u.fetcher, sync: sync, settings: *sync.Spec.ImageUpdates, loader: u.host.Loader(sync)}
	defer current.loader.Close()
	return pushrace.Run(ctx, current.fetchBase, current.pushOnto)
}

func checkSource(from api.Source) error {
	switch {
	case from.URL == "" || source.IsArtifact(from.URL):
		return errors.New("the Sync's source must be a Git repository")
	case from.Verify.SecretRef != "":
		return errors.New("moor does not sign commits, so source.verify would refuse them; run `moor images update` where you can sign")
	}
	return nil
}

func (u update) fetchBase(ctx context.Context) (base, error) {
	spec, now := u.sync.Spec, time.Now()
	repository, err := u.loader.Repository(ctx, spec)
	if err != nil {
		return base{}, err
	}
	wanted, ref := strings.TrimPrefix(u.settings.Branch, "refs/heads/"), spec.Source.Ref
	if wanted != "" {
		ref = "refs/heads/" + wanted
	}
	existing, err := u.fetcher.Branch(ctx, repository, ref, now)
	from := base{branch: cmp.Or(existing, wanted), isNew: existing == ""}
	switch {
	case err != nil:
		return base{}, err
	case from.branch == "":
		return base{}, errors.New("source.ref is not a branch; set imageUpdates.branch")
	case from.isNew:
		ref = spec.Source.Ref
	}
	from.tree, err = u.loader.AtRef(ctx, ref, now)
	return from, err
}

func (u update) pushOnto(ctx context.Context, from base) (api.Problems, error) {
	under := cmp.Or(u.settings.Path, u.sync.Spec.Source.Path)
	registries := images.Fetching{Fetcher: u.fetcher, PullSecrets: u.pullSecrets, Logins: u.loader.Logins}
	planned, err := images.Plan(ctx, from.tree.Files(), under, registries)
	switch {
	case err != nil:
		return nil, err
	case planned.Markers == 0 && len(planned.Problems) == 0:
		return nil, fmt.Errorf("no image is marked under %q; set imageUpdates.path if the markers are elsewhere", under)
	case len(planned.Changes) == 0:
		return planned.Problems, nil
	}
	name, email, _ := strings.Cut(strings.TrimSuffix(cmp.Or(u.settings.Author, defaultAuthor), ">"), " <")
	amended, err := from.tree.Files().Amend(source.Change{
		Files: planned.Files, Message: commitMessage(u.sync, planned.Changes), AuthorName: name, AuthorEmail: email,
	})
	if err != nil {
		return planned.Problems, err
	}
	defer amended.Close()
	if err := u.host.TryRender(ctx, u.sync, from.tree.WithFiles(amended)); err != nil {
		return planned.Problems, fmt.Errorf("nothing was pushed, because the updated files do not render: %w", err)
	}
	return planned.Problems, u.push(ctx, from, amended)
}

func (u update) push(ctx context.Context, from base, amended *source.Snapshot) error {
	origin := u.sync.Spec.Source
	credentials, err := u.loader.Secret(ctx, cmp.Or(u.settings.SecretRef, origin.SecretRef), "imageUpdates.secretRef")
	if err != nil {
		return err
	}
	writable := source.Repository{URL: origin.URL, Credentials: credentials}
	if err := u.fetcher.Push(ctx, writable, amended, from.branch, from.isNew); err != nil {
		return pushrace.PushFailed(err)
	}
	commit := amended.Commit()
	u.host.AnnounceImageUpdate(u.sync, fmt.Sprintf("pushed %s to %s: %s", api.ShortCommit(commit.Hash), from.branch, commit.Subject))
	return nil
}

func (u update) pullSecrets(ctx context.Context, image images.Image) ([]source.Credentials, error) {
	var secrets []source.Credentials
	for _, ref := range u.settings.PullSecrets {
		secret, err := u.loader.Secret(ctx, ref, "imageUpdates.pullSecrets")
		if err != nil {
			return nil, err
		}
		secrets = append(secrets, secret)
	}
	// A repository that deploys to another cluster may not name the hub's Secrets.
	if image.SecretRef == "" || u.sync.Spec.Cluster.SecretRef != "" || len(secrets) > 0 {
		return secrets, nil
	}
	secret, err := u.loader.Secret(ctx, image.SecretRef, "the ImageRepository's secretRef")
	return []source.Credentials{secret}, err
}

func commitMessage(sync *api.Sync, changes []images.Change) string {
	var summaries []string
	var details strings.Builder
	for _, change := range changes {
		summaries = append(summaries, change.Summary())
		fmt.Fprintf(&details, "%s:%d: %s\n", change.File, change.Line, change.Summary())
	}
	slices.Sort(summaries)
	subject := "Update " + summaries[0]
	if distinct := slices.Compact(summaries); len(distinct) > 1 {
		subject = fmt.Sprintf("Update %d images", len(distinct))
	}
	return fmt.Sprintf("%s\n\n%s\nMoor-Sync: %s\n", subject, &details, sync.Key())
}

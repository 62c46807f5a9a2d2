package bootstrap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"moor.dev/moor/api"
	"moor.dev/moor/internal/pushrace"
	"moor.dev/moor/source"
)

// firstBranch is the branch that an empty repository gets.
const firstBranch = "main"

// base is the commit to build on.
type base struct {
	branch string
	// isNew is true if the branch does not exist. The snapshot is then that of the default branch.
	isNew bool
	// snapshot is nil if there is no commit to build on.
	snapshot *source.Snapshot
}

func (b base) Tip() pushrace.Tip {
	tip := pushrace.Tip{IsNew: b.isNew}
	if b.snapshot != nil {
		tip.Commit = b.snapshot.Commit().Hash
	}
	return tip
}

func (b base) files() fs.FS {
	if b.snapshot == nil {
		return noFiles{}
	}
	return b.snapshot
}

func (b base) close() {
	if b.snapshot != nil {
		b.snapshot.Close()
	}
}

type noFiles struct{}

func (noFiles) Open(string) (fs.File, error) { return nil, fs.ErrNotExist }

func (b *bootstrap) repository() source.Repository {
	return source.Repository{URL: b.request.URL, Credentials: b.access.credentials}
}

// commit makes sure that the branch has the installation, and returns it as the branch renders it.
func (b *bootstrap) commit(ctx context.Context) (installation, error) {
	var fetched []base
	defer func() {
		for _, from := range fetched {
			from.close()
		}
	}()
	fetch := func(ctx context.Context) (base, error) {
		from, err := b.fetchBase(ctx)
		fetched = append(fetched, from)
		return from, err
	}
	return pushrace.Run(ctx, fetch, func(ctx context.Context, from base) (installation, error) {
		if len(fetched) > 1 {
			b.progress.Step("Someone else pushed to " + from.branch + " meanwhile. Trying again.")
		}
		return b.commitOnto(ctx, from)
	})
}

func (b *bootstrap) fetchBase(ctx context.Context) (base, error) {
	now, repository := time.Now(), b.repository()
	defaultBranch, err := b.fetcher.Branch(ctx, repository, "", now)
	if err != nil {
		return base{}, b.adviseLogin(err)
	}
	branch, err := b.chooseBranch(cmp.Or(defaultBranch, firstBranch))
	if err != nil {
		return base{}, err
	}
	ref := "refs/heads/" + branch
	existing, err := b.fetcher.Branch(ctx, repository, ref, now)
	if err != nil {
		return base{}, err
	}
	from := base{branch: branch, isNew: existing == ""}
	if from.isNew {
		ref = "HEAD"
	}
	from.snapshot, err = b.fetcher.Fetch(ctx, repository, ref, now)
	switch {
	case errors.Is(err, source.ErrEmptyRepository):
		return from, nil
	case from.isNew && b.existing != nil:
		from.close()
		return base{}, fmt.Errorf("the Sync %s follows %q, which is not a branch of the repository", b.key(), branch)
	case err != nil && from.isNew && defaultBranch == "":
		return base{}, fmt.Errorf("the repository has no branch %s, and no default branch to start it from: give --branch", branch)
	}
	return from, err
}

func (b *bootstrap) chooseBranch(defaultBranch string) (string, error) {
	wanted := branchName(b.request.Branch)
	if b.existing == nil {
		return cmp.Or(wanted, defaultBranch), nil
	}
	followed := branchName(b.existing.Spec.Source.Ref)
	if followed == "" || followed == "HEAD" {
		followed = defaultBranch
	}
	if wanted != "" && wanted != followed {
		return "", followsOther(*b.existing, "ref", followed)
	}
	return followed, nil
}

func (b *bootstrap) adviseLogin(err error) error {
	if len(b.access.credentials) > 0 || !source.MayNeedLogin(err) {
		return err
	}
	return fmt.Errorf("%w\nNo credentials were given: add --git-password-file or --secret-ref", err)
}

func (b *bootstrap) commitOnto(ctx context.Context, from base) (installation, error) {
	planned, err := b.planFiles(from)
	if err != nil {
		return installation{}, err
	}
	if len(planned.files) == 0 && !from.isNew {
		b.progress.Step(fmt.Sprintf("%s is up to date on %s.", b.directory(), from.branch))
		return b.render(ctx, planned, from.snapshot, from.snapshot)
	}
	draft, err := b.draft(from, planned)
	if err != nil {
		return installation{}, fmt.Errorf("writing to %s: %w", b.directory(), err)
	}
	defer draft.Close()
	rendered, err := b.render(ctx, planned, from.snapshot, draft)
	if err != nil {
		return rendered, fmt.Errorf("nothing was pushed: %w", err)
	}
	if rendered.verifiesCommits() {
		return rendered, fmt.Errorf("nothing was pushed, because moor does not sign commits and %s verifies them: "+
			"commit the output of `moor install --export` as %s yourself", b.request.Name, b.file(installFile))
	}
	if err := b.fetcher.Push(ctx, b.repository(), draft, from.branch, from.isNew); err != nil {
		return rendered, pushrace.PushFailed(b.adviseLogin(err))
	}
	commit := draft.Commit()
	b.progress.Step(fmt.Sprintf("pushed %s to %s: %s", api.ShortCommit(commit.Hash), from.branch, commit.Subject))
	return rendered, nil
}

func (b *bootstrap) draft(from base, planned plan) (*source.Snapshot, error) {
	author, err := b.request.author()
	if err != nil {
		return nil, err
	}
	verb := "Update"
	if planned.isFirst {
		verb = "Install"
	}
	message := fmt.Sprintf("%s moor in %s\n\nThe image is %s.\n", verb, b.directory(), planned.image)
	change := source.Change{Files: planned.files, Message: message, AuthorName: author.Name, AuthorEmail: author.Address}
	if from.snapshot == nil {
		return b.fetcher.FirstCommit(change)
	}
	return from.snapshot.Amend(change)
}

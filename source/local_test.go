package source

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"
)

func TestRevision(t *testing.T) {
	_, git, _ := served(t)
	first := git.Commit("first", files{"dir/a": "1"})
	git.Git("tag", "--annotate", "--message", "v1", "v1")
	git.Git("update-ref", "refs/remotes/origin/main", first)
	git.Git("gc")
	second := git.Commit("second", files{"dir/a": "2"})
	git.Git("config", "core.repositoryFormatVersion", "1")
	git.Git("config", "extensions.worktreeConfig", "true")
	linked, shared := filepath.Join(t.TempDir(), "linked"), filepath.Join(t.TempDir(), "shared")
	git.Git("worktree", "add", "--detach", linked, first)
	git.Git("clone", "--shared", ".", shared)
	git.Write(files{"dir/a": "unsaved"})

	for _, c := range []struct{ dir, ref, hash, content string }{
		{git.Dir, "HEAD", second, "2"},
		{git.Dir, "HEAD~1", first, "1"},
		{git.Dir, "origin/main", first, "1"},
		{git.Dir, "v1", first, "1"},
		{git.Dir, first[:7], first, "1"},
		{filepath.Join(git.Dir, "dir"), "main^", first, "1"},
		{linked, "HEAD", first, "1"},
		{linked, "main", second, "2"},
		{shared, "HEAD~1", first, "1"},
	} {
		snapshot, err := Revision(c.dir, c.ref)
		succeed(t, err)
		same(t, snapshot.Commit().Hash, c.hash)
		same(t, contentsOf(t, snapshot), files{"dir/a": c.content})
	}
	for _, ref := range []string{"gone", "HEAD~5", "HEAD@{1}", ""} {
		_, err := Revision(git.Dir, ref)
		failsWith(t, err, strconv.Quote(ref))
	}
	_, err := Revision(t.TempDir(), "HEAD")
	failsWith(t, err, "no Git repository")
}

func TestDirectory(t *testing.T) {
	_, git, _ := served(t)
	git.Write(files{"a": "1"})
	unborn, err := Directory(git.Dir)
	succeed(t, err)
	same(t, unborn.Commit(), Commit{})

	hash := git.Commit("first", nil)
	git.Write(files{"a": "edited", "dir/new": "untracked"})
	snapshot, err := Directory(git.Dir)
	succeed(t, err)
	same(t, snapshot.Commit().Hash, hash)
	want := files{"a": "edited", "dir/new": "untracked"}
	same(t, contentsOf(t, snapshot), want)
	git.Write(files{"a": "again", "dir/newer": "later"})
	same(t, contentsOf(t, snapshot), want)

	succeed(t, os.Truncate(filepath.Join(git.Dir, "a"), maxFileSize+1))
	snapshot, err = Directory(git.Dir)
	succeed(t, err)
	_, err = snapshot.ReadFile("a")
	failsWith(t, err, "limit of 128 MiB")

	_, err = Directory(filepath.Join(git.Dir, "a"))
	failsWith(t, err, "not a directory")
	_, err = Directory(filepath.Join(git.Dir, "gone"))
	failsWith(t, err, "gone")
}

func TestRoot(t *testing.T) {
	_, git, _ := served(t)
	git.Write(files{"dir/a": "1"})
	plain := t.TempDir()
	succeed(t, os.WriteFile(filepath.Join(plain, "a"), nil, 0o600))
	for path, want := range map[string]string{
		git.Dir: git.Dir, filepath.Join(git.Dir, "dir", "a"): git.Dir,
		plain: plain, filepath.Join(plain, "a"): plain,
	} {
		root, err := Root(path)
		succeed(t, err)
		same(t, root, want)
	}
	_, err := Root(filepath.Join(plain, "gone"))
	failsWith(t, err, "gone")
}

func TestWatchDirectory(t *testing.T) {
	_, git, _ := served(t)
	git.Write(files{"dir/a": "1"})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var calls atomic.Int32
	ended := make(chan error, 1)
	go func() { ended <- WatchDirectory(ctx, git.Dir, func() { calls.Add(1) }) }()
	waitFor(t, "the watch", func() bool {
		git.Write(files{"dir/a": "1"})
		time.Sleep(2 * quietTime)
		return calls.Load() > 0
	})
	callsAfter := func(edit func()) func() int32 {
		time.Sleep(3 * quietTime)
		before := calls.Load()
		edit()
		return func() int32 { return calls.Load() - before }
	}
	rename := func(from, to string) { succeed(t, os.Rename(filepath.Join(git.Dir, from), filepath.Join(git.Dir, to))) }
	for _, edit := range []func(){
		func() { git.Write(manyFiles(50)) },
		func() { git.Write(files{"new/deep/b": "1"}) },
		func() { git.Write(files{"new/deep/b": "2"}) },
		func() { rename("new", "moved") },
		func() { git.Write(files{"moved/deep/b": "3"}) },
		func() { git.Write(files{"dir/a.tmp": "2"}); rename("dir/a.tmp", "dir/a") },
		func() { git.Remove("dir") },
	} {
		count := callsAfter(edit)
		waitFor(t, "a call", func() bool { return count() > 0 })
		if count() > 10 {
			t.Errorf("%d calls for one burst", count())
		}
	}
	count := callsAfter(func() { git.Commit("only .git changes", nil) })
	time.Sleep(3 * quietTime)
	same(t, count(), 0)

	cancel()
	succeed(t, <-ended)
	failsWith(t, WatchDirectory(t.Context(), filepath.Join(git.Dir, "gone"), nil), "gone")
}

package source

import (
	"errors"
	"io/fs"
	"sync"
	"testing"
	"testing/fstest"

	"moor.dev/moor/internal/gitserver"
)

// everySnapshot returns the tip of a repository, taken in each way.
func everySnapshot(t *testing.T, f *Fetcher, git *gitserver.Repository) map[string]*Snapshot {
	t.Helper()
	directory, err := Directory(git.Dir)
	succeed(t, err)
	revision, err := Revision(git.Dir, "HEAD")
	succeed(t, err)
	return map[string]*Snapshot{"fetched": fetchNow(t, f, Repository{URL: git.URL()}, ""), "directory": directory, "revision": revision}
}

func TestSnapshotIsAFileSystem(t *testing.T) {
	_, git, f := served(t)
	want := files{"a.yaml": "1", "a/b": "2", "a-b/c/d": "3", "empty": "", ".hidden": "4", "naïve name": "5"}
	git.Commit("first", want)
	for way, snapshot := range everySnapshot(t, f, git) {
		t.Run(way, func(t *testing.T) {
			var readers sync.WaitGroup
			for range 4 {
				readers.Go(func() {
					if err := fstest.TestFS(snapshot, "a.yaml", "a/b", "a-b/c/d", "empty"); err != nil {
						t.Error(err)
					}
				})
			}
			readers.Wait()
			same(t, contentsOf(t, snapshot), want)
			for _, name := range []string{"gone", "a/gone", "a.yaml/under", ".git"} {
				_, err := snapshot.Stat(name)
				same(t, errors.Is(err, fs.ErrNotExist), true)
			}
		})
	}
}

func TestSymlinksResolveInside(t *testing.T) {
	_, git, f := served(t)
	git.Symlink("app/file", "../shared/deep/x")
	git.Symlink("app/dir", "../shared/deep/")
	git.Symlink("app/chain", "./file")
	git.Symlink("app/physical", "dir/../y")
	git.Commit("first", files{"shared/deep/x": "x", "shared/y": "y"})
	for _, snapshot := range everySnapshot(t, f, git) {
		same(t, contentsOf(t, snapshot), files{
			"shared/deep/x": "x", "shared/y": "y", "app/file": "x", "app/dir/x": "x", "app/chain": "x", "app/physical": "y",
		})
		succeed(t, fstest.TestFS(snapshot, "app/dir/x"))
	}
}

func TestBrokenSymlinksAreListedAndFail(t *testing.T) {
	_, git, f := served(t)
	links := map[string]struct{ target, want string }{
		"dangling": {"gone", "does not exist"},
		"escaping": {"../../shop.git/a", "outside the repository"},
		"absolute": {git.Dir + "/a", "outside the repository"},
		"itself":   {"itself", "loop"},
		"here":     {".", "loops back"},
		"up":       {"..", "loops back"},
	}
	for name, link := range links {
		git.Symlink("links/"+name, link.target)
	}
	git.Symlink("ping/pong", "../pong")
	git.Symlink("pong/ping", "../ping")
	git.Commit("first", files{"a": "1"})
	for _, snapshot := range everySnapshot(t, f, git) {
		listed, err := snapshot.ReadDir("links")
		succeed(t, err)
		same(t, len(listed), len(links))
		for _, e := range listed {
			name := "links/" + e.Name()
			_, openErr := snapshot.Open(name)
			_, statErr := snapshot.Stat(name)
			_, digestErr := snapshot.Digest(name)
			for _, err := range []error{openErr, statErr, digestErr} {
				failsWith(t, err, name, links[e.Name()].want)
				same(t, errors.Is(err, fs.ErrNotExist), false)
			}
		}
		_, err = snapshot.ReadDir("ping/pong/ping")
		failsWith(t, err, "loops back")
	}
}

func TestDigestsFollowOnlyWhatTheyName(t *testing.T) {
	_, git, f := served(t)
	changedBy := func(edit func()) (changed []string) {
		t.Helper()
		names := []string{".", "dir", "dir/a", "dir/b", "link"}
		digests := func() (all []string) {
			git.Commit("next", nil)
			snapshots := everySnapshot(t, f, git)
			for _, name := range names {
				fetched, err := snapshots["fetched"].Digest(name)
				succeed(t, err)
				onDisk, err := snapshots["directory"].Digest(name)
				succeed(t, err)
				same(t, onDisk, fetched)
				all = append(all, fetched)
			}
			return all
		}
		before := digests()
		edit()
		for i, digest := range digests() {
			if digest != before[i] {
				changed = append(changed, names[i])
			}
		}
		return changed
	}
	git.Write(files{"dir/a": "1", "dir/b": "2"})
	git.Symlink("link", "dir/b")
	same(t, changedBy(func() { git.Write(files{"dir/a": "changed"}) }), []string{"dir/a"})
	same(t, changedBy(func() { git.Write(files{"dir/c": "new"}) }), []string{"dir"})
	same(t, changedBy(func() { git.Write(files{"dir/b": "changed"}) }), []string{"dir/b", "link"})
	same(t, changedBy(func() { git.Remove("dir/b"); git.Write(files{"dir/b/c": "3"}) }), []string{".", "dir", "dir/b", "link"})
}

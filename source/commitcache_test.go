package source

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"moor.dev/moor/source/internal/objects"
)

// noise is text that neither compresses nor resembles that of another seed.
func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

func manyFiles(count int) files {
	many := files{}
	for n := range count {
		many[fmt.Sprintf("apps/app%d.yaml", n)] = strings.Repeat(fmt.Sprintf("kind: ConfigMap\nmetadata: {name: app%d}\n---\n", n), 20)
	}
	return many
}

func storeOf(f *Fetcher, repo Repository) *objects.Store { return f.remotes[repo.key()].cache.store }

func TestOnlyTheChangeIsDownloaded(t *testing.T) {
	server, git, f := served(t)
	want := manyFiles(50)
	want["large"] = noise(1, 200<<10)
	git.Commit("first", want)
	ways := everyWay(server, git)
	for _, way := range []string{"http", "ssh"} {
		fetchNow(t, f, ways[way], "main")
	}
	// Were the server to send the large file again, it would now fail.
	blob := git.Git("rev-parse", "HEAD:large")
	want["apps/app7.yaml"] += "# changed\n"
	git.Commit("second", want)
	git.Remove(".git/objects/" + blob[:2] + "/" + blob[2:])
	for _, way := range []string{"http", "ssh"} {
		same(t, contentsOf(t, fetchNow(t, f, ways[way], "main")), want)
	}
}

func TestDiskIsBoundedAndOpenSnapshotsLast(t *testing.T) {
	_, git, f := served(t)
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	repo := Repository{URL: git.URL()}
	const size = 128 << 10
	git.Commit("followed", files{"a": "followed"})
	git.Git("tag", "followed")
	defer f.Follow(repo, "followed", time.Hour, func() {})()
	held := fetchNow(t, f, repo, "followed")
	firstStore := storeOf(f, repo)

	for n := range byte(40) {
		want := files{"a": noise(n, size)}
		git.Commit("next", want)
		snapshot := fetchNow(t, f, repo, "main")
		same(t, contentsOf(t, snapshot), want)
		snapshot.Close()
		if used := storeOf(f, repo).Size(); used > (2*keptCommits+4)*size {
			t.Fatalf("%d bytes after %d commits", used, n)
		}
	}
	before := git.Requests()
	fetchNow(t, f, repo, "followed")
	same(t, git.Requests()-before, 1)

	same(t, contentsOf(t, held), files{"a": "followed"})
	held.Close()
	_, err := objects.Commit(firstStore, held.signed.Hash)
	failsWith(t, err, os.ErrClosed.Error())
	_, err = held.ReadFile("a")
	same(t, errors.Is(err, os.ErrClosed), true)

	// So a killed process leaves nothing.
	left, err := os.ReadDir(temp)
	succeed(t, err)
	same(t, len(left), 0)
}

func TestIdleRemotesAreBounded(t *testing.T) {
	_, git, f := served(t)
	git.Down()
	followed := Repository{URL: git.URL()}
	defer f.Follow(followed, "main", time.Hour, func() {})()
	for n := range 2 * maxIdleRemotes {
		fetchFails(t, f, Repository{git.URL(), Credentials{"password": []byte(strconv.Itoa(n))}}, "main")
	}
	same(t, len(f.remotes), maxIdleRemotes+2)
	same(t, f.remotes[followed.key()] != nil, true)
}

func TestMemoryDoesNotFollowUnreadFiles(t *testing.T) {
	_, git, f := served(t)
	large := strings.Repeat(noise(1, 1<<10), 8<<10)
	git.Commit("first", files{"a": "1", "video": large, "video2": large + "and more"})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	snapshot := fetchNow(t, f, Repository{URL: git.URL()}, "main")
	_, err := snapshot.Digest("video")
	succeed(t, err)
	info, err := snapshot.Stat("video2")
	succeed(t, err)
	runtime.ReadMemStats(&after)
	same(t, info.Size(), int64(len(large)+len("and more")))
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 4<<20 {
		t.Errorf("allocated %d bytes", allocated)
	}
	same(t, contentsOf(t, snapshot)["video2"] == large+"and more", true)
}

// The time includes git's own on the server, and the allocations the test server's.
func BenchmarkFetchOneChangedFile(b *testing.B) {
	for _, count := range []int{251, 2501} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			_, git, f := served(b)
			repo := Repository{URL: git.URL()}
			git.Commit("first", manyFiles(count))
			fetchNow(b, f, repo, "main").Close()
			b.ReportAllocs()
			for n := 0; b.Loop(); n++ {
				b.StopTimer()
				git.Commit("next", files{"apps/app7.yaml": strconv.Itoa(n)})
				b.StartTimer()
				fetchNow(b, f, repo, "main").Close()
			}
		})
	}
}

func BenchmarkFetchCold(b *testing.B) {
	_, git, _ := served(b)
	git.Commit("first", manyFiles(2501))
	b.ReportAllocs()
	for b.Loop() {
		fetchNow(b, startFetcher(b, Options{}), Repository{URL: git.URL()}, "main").Close()
	}
}

func BenchmarkFetchCachedAndDigest(b *testing.B) {
	_, git, f := served(b)
	git.Commit("first", manyFiles(1000))
	repo := Repository{URL: git.URL()}
	fetchNow(b, f, repo, "main")
	b.ReportAllocs()
	for b.Loop() {
		snapshot, err := f.Fetch(b.Context(), repo, "main", time.Time{})
		succeed(b, err)
		_, err = snapshot.Digest("apps/app7.yaml")
		succeed(b, err)
		snapshot.Close()
	}
}

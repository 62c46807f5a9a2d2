package render

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"
)

// maxWorkers is the most that a Renderer has on any machine.
const maxWorkers = 4

// hungCluster tells when a chart has begun to render, and answers once it is released.
type hungCluster struct {
	world
	asked    func()
	released chan struct{}
}

func (c hungCluster) Lookup(ctx context.Context, _, _, _, _ string) (map[string]any, error) {
	c.asked()
	select {
	case <-c.released:
		return map[string]any{}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

const aLookup = `{{ $_ := lookup "v1" "Pod" "a" "b" }}`

func TestLoopsDoNotHoldUpOtherRendersAndEndWhenCancelled(t *testing.T) {
	renderer := newRenderer(t, time.Hour)
	ctx, cancel := context.WithCancel(t.Context())
	released := make(chan struct{})
	close(released)
	var begun, ended sync.WaitGroup
	for range maxWorkers {
		in := chartOf(aLookup + endlessLoop)
		in.SyncNamespace, in.Cluster = "tenant", hungCluster{asked: sync.OnceFunc(begun.Done), released: released}
		begun.Add(1)
		ended.Go(func() {
			if _, err := renderer.Render(ctx, in); !errors.Is(err, context.Canceled) {
				t.Errorf("a cancelled render gave %v", err)
			}
		})
	}
	begun.Wait()
	mustRender(t, renderer, chartOf(oneObject))
	cancel()
	ended.Wait()
}

func TestRendersThatWaitHoldNoWorkerAndFinishLater(t *testing.T) {
	renderer := newRenderer(t, time.Hour)
	released := make(chan struct{})
	var begun, ended sync.WaitGroup
	for range maxWorkers {
		in := chartOf(aLookup + oneObject)
		in.Cluster = hungCluster{asked: sync.OnceFunc(begun.Done), released: released}
		begun.Add(1)
		ended.Go(func() {
			if result, err := renderer.Render(t.Context(), in); result.Manifest.Len() != 1 {
				t.Errorf("a render that waited gave %s", describe(result, err, false))
			}
		})
	}
	begun.Wait()
	mustRender(t, renderer, chartOf(oneObject))
	close(released)
	ended.Wait()
}

func TestOnlyARelevantCommitOutdatesARender(t *testing.T) {
	renderer := newRenderer(t, time.Minute)
	asked, released, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	in := chartOf(aLookup + oneObject)
	in.Key, in.Cluster = "k", hungCluster{asked: sync.OnceFunc(func() { close(asked) }), released: released}
	inDirectory := func(template string) repository {
		files := repositoryOf("")
		for name, file := range chartOf(template).Files.(repository).MapFS {
			files.MapFS["app/"+name] = file
		}
		return files
	}
	in.Files, in.Path = inDirectory(aLookup+oneObject), "app"
	go func() {
		defer close(done)
		if _, err := renderer.Render(t.Context(), in); err != nil {
			t.Error(err)
		}
	}()
	<-asked
	unrelated := inDirectory(aLookup + oneObject)
	unrelated.write("notes/today.txt", "text")
	if renderer.Outdated("k", unrelated, "2") {
		t.Error("a file that the render has not read outdates it")
	}
	if !renderer.Outdated("k", inDirectory(oneObject), "2") {
		t.Error("a changed template does not outdate the render")
	}
	close(released)
	<-done
}

func TestANamespaceCannotTakeAnothersMemory(t *testing.T) {
	renderer := newRenderer(t, time.Minute)
	renderer.budget.limit = 16 << 20
	files := repositoryOf(repeated(20, func(i int) string {
		return fmt.Sprintf("-- %d.yaml --\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c%[1]d}, data: {a: %s}}\n",
			i, strings.Repeat("x", 150_000))
	}))
	render := func(namespace string, number int) error {
		_, err := renderer.Render(t.Context(), Input{Key: fmt.Sprint(namespace, number), SyncNamespace: namespace, Files: files})
		return err
	}
	accepted := 0
	for accepted < 10 && render("tenant", accepted) == nil {
		accepted++
	}
	if err := render("tenant", accepted); accepted != 5 || err == nil || !strings.Contains(err.Error(), "their share of 16 MiB") {
		t.Fatalf("%d renders of 3 MB were accepted, and the next gave %v", accepted, err)
	}
	if err := render("other", 0); err != nil {
		t.Errorf("another namespace: %v", err)
	}
	renderer.Forget("other0")
	renderer.Forget("tenant0")
	if err := render("tenant", accepted); err != nil {
		t.Errorf("after a Sync was removed: %v", err)
	}
}

func TestWhatChartsLookUpCountsTowardsTheMemoryOfAllRenders(t *testing.T) {
	renderer := newRenderer(t, time.Minute)
	renderer.budget.limit = 16 << 20
	in := chartOf(aLookup + oneObject)
	in.Cluster = liveObjects{"Pod/b": {"spec": strings.Repeat("x", 1<<20)}}
	for number := range 16 {
		in.Key = fmt.Sprint(number)
		if _, err := renderer.Render(t.Context(), in); err != nil {
			if number < 8 || !strings.Contains(err.Error(), "their share of 16 MiB") {
				t.Fatalf("render %d gave %v", number, err)
			}
			return
		}
	}
	t.Error("16 renders that each looked up 1 MiB were all accepted")
}

package fault

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"moor.dev/moor/api"
	"moor.dev/moor/e2e/internal/rig"
)

const retryDelay = 100 * time.Millisecond

// watchedKinds has an object of each kind that the witness follows.
var watchedKinds = []rig.Object{rig.ConfigMap("", ""), rig.Secret("", ""), rig.Claim(""), rig.Job("", "any")}

// witness watches both clusters, past the proxies. It remembers what a look at the end of a round would miss.
type witness struct {
	journal *journal
	// startJob is called once for each new Job.
	startJob func(place, rig.Object)

	mu sync.Mutex
	// runs has the UIDs of the Jobs that were started with each image.
	runs      map[started][]string
	passwords map[string][]string
	// newest has, for each Sync, the serial of the newest value that it has deployed.
	newest map[string]int
	// guarded has the live claims and Syncs by UID, and deleted the names of those that have gone since it was last taken.
	guarded   map[string]guardedObject
	deleted   []string
	deletions int
}

type started struct {
	at    place
	image string
}

type guardedObject struct {
	at         place
	kind, name string
}

func startWitness(t *testing.T, journal *journal, sites ...*site) *witness {
	w := &witness{journal: journal, runs: map[started][]string{}, passwords: map[string][]string{}, newest: map[string]int{},
		guarded: map[string]guardedObject{}}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	ctx, jobs := t.Context(), map[place]dynamic.ResourceInterface{}
	for _, s := range sites {
		jobs[s.place] = s.Resource(rig.Job("", "any"))
	}
	w.startJob = func(at place, job rig.Object) { running.Go(func() { finishJob(ctx, jobs[at], job) }) }
	for _, s := range sites {
		for _, kind := range watchedKinds {
			resource := s.Resource(kind)
			running.Go(func() {
				for pause(ctx, retryDelay) {
					w.follow(ctx, s.place, kind.Field("kind"), resource)
				}
			})
		}
	}
	return w
}

// pause reports whether the test goes on.
func pause(ctx context.Context, delay time.Duration) bool {
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// follow lists and watches until that fails. An informer would be blind for many seconds after a restart of the API server.
func (w *witness) follow(ctx context.Context, at place, kind string, resource dynamic.ResourceInterface) {
	list, err := resource.List(ctx, metav1.ListOptions{})
	if err != nil {
		return
	}
	var objects []rig.Object
	for _, o := range list.Items {
		objects = append(objects, o.Object)
	}
	w.sawAll(at, kind, objects)
	events, err := resource.Watch(ctx, metav1.ListOptions{ResourceVersion: list.GetResourceVersion()})
	if err != nil {
		return
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		o, isObject := event.Object.(*unstructured.Unstructured)
		if !isObject || event.Type == watch.Error {
			return
		}
		w.mu.Lock()
		w.saw(at, o.Object, event.Type == watch.Deleted)
		w.mu.Unlock()
	}
}

// sawAll takes in all the objects of one kind.
func (w *witness) sawAll(at place, kind string, objects []rig.Object) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, o := range objects {
		w.saw(at, o, false)
	}
	for uid, known := range w.guarded {
		if known.at == at && known.kind == kind && !slices.ContainsFunc(objects, func(o rig.Object) bool { return o.UID() == uid }) {
			w.noteDeletion(uid)
		}
	}
}

func (w *witness) saw(at place, o rig.Object, isGone bool) {
	w.newest[ownerOf(o)] = max(w.newest[ownerOf(o)], serialOf(valueOf(o)))
	switch kind := o.Field("kind"); kind {
	case "Job":
		if run := (started{at, imageOf(o)}); !slices.Contains(w.runs[run], o.UID()) {
			w.runs[run] = append(w.runs[run], o.UID())
			w.journal.note("%s starts %s at %s", o, run.image, at)
			w.startJob(at, o)
		}
	case "Secret":
		if password := o.Field("data.key"); !slices.Contains(w.passwords[o.Name()], password) {
			w.passwords[o.Name()] = append(w.passwords[o.Name()], password)
			w.journal.note("%s has a new password", o)
		}
	case "PersistentVolumeClaim", api.Kind:
		if isGone || isTerminating(o) {
			w.noteDeletion(o.UID())
		} else {
			w.guarded[o.UID()] = guardedObject{at, kind, o.Name()}
		}
	}
}

func (w *witness) noteDeletion(uid string) {
	if known, wasLive := w.guarded[uid]; wasLive {
		w.deleted = append(w.deleted, known.name)
		w.deletions++
		delete(w.guarded, uid)
	}
}

func (w *witness) takeGuardedDeletions() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	taken := w.deleted
	w.deleted = nil
	return taken
}

func (w *witness) passwordCount(secret string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.passwords[secret])
}

func (w *witness) newestValueOf(sync string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.newest[sync]
}

func (w *witness) hasStarted(at place, image string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.runs[started{at, image}]) > 0
}

func (w *witness) repeatedRuns() (wrong []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for run, uids := range w.runs {
		if len(uids) > 1 {
			wrong = append(wrong, fmt.Sprintf("%s ran %d times at %s", run.image, len(uids), run.at))
		}
	}
	return wrong
}

// unprovenOnTarget returns the images of an item that started on the target, though they never started at home or were doomed there.
func (w *witness) unprovenOnTarget(item string) (images []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for run := range w.runs {
		value, isOfItem := strings.CutPrefix(run.image, item+":")
		if isOfItem && run.at == onTarget && (isDoomed(value) || len(w.runs[started{atHome, run.image}]) == 0) {
			images = append(images, run.image)
		}
	}
	return images
}

func (w *witness) counts() (runs, passwords, guardedDeletions int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.runs), len(w.passwords), w.deletions
}

func (w *witness) String() string {
	runs, passwords, deletions := w.counts()
	return fmt.Sprintf("%d runs, %d passwords, %d guarded deletions", runs, passwords, deletions)
}

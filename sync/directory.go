package sync

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"moor.dev/moor/api"
)

// listed is a Sync as the directory has it. One that cannot be decoded has its metadata and the reason.
type listed struct {
	*api.Sync
	undecodable error
}

func decode(u *unstructured.Unstructured) *listed {
	u.SetManagedFields(nil)
	s, err := api.Decode(u.Object)
	if err == nil {
		return &listed{Sync: s}
	}
	without := func(keys ...string) (*api.Sync, error) {
		fields := u.DeepCopy().Object
		for _, key := range keys {
			delete(fields, key)
		}
		return api.Decode(fields)
	}
	if s, err := without("status"); err == nil { // the next pass writes it anew
		return &listed{Sync: s}
	}
	if s, _ = without("spec"); s == nil {
		s, _ = without("spec", "status")
	}
	if s == nil {
		s = &api.Sync{ObjectMeta: metav1.ObjectMeta{Namespace: u.GetNamespace(), Name: u.GetName(), UID: u.GetUID(), Generation: u.GetGeneration()}}
	}
	return &listed{s, err}
}

// directory is every Sync of the cluster, kept by watch. It is the store of a reflector.
type directory struct {
	synced atomic.Bool

	mutex sync.RWMutex
	syncs map[string]*listed
	// changed is called with nil for a Sync that was not there, or is no longer.
	changed func(before, after *listed)
}

func (d *directory) run(ctx context.Context, syncs dynamic.NamespaceableResourceInterface) {
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return syncs.List(ctx, options)
		},
		WatchFuncWithContext: syncs.Watch,
	}
	// The default backoff reaches a minute, which every Sync would wait out after the API server restarts.
	backoff := &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Cap: 1500 * time.Millisecond, Steps: math.MaxInt32}
	cache.NewReflectorWithOptions(source, &unstructured.Unstructured{}, d, cache.ReflectorOptions{Name: "syncs", Backoff: backoff}).RunWithContext(ctx)
}

func (d *directory) get(key string) *listed {
	d.mutex.RLock()
	defer d.mutex.RUnlock()
	return d.syncs[key]
}

func (d *directory) all() []*listed {
	d.mutex.RLock()
	defer d.mutex.RUnlock()
	all := make([]*listed, 0, len(d.syncs))
	for _, s := range d.syncs {
		all = append(all, s)
	}
	return all
}

func (d *directory) in(_ context.Context, namespace string) (syncs []*api.Sync, _ error) {
	for _, s := range d.all() {
		if s.Namespace == namespace {
			syncs = append(syncs, s.Sync)
		}
	}
	return syncs, nil
}

func (d *directory) listen(changed func(before, after *listed)) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.changed = changed
}

func (d *directory) set(key string, after *listed) {
	d.mutex.Lock()
	before, changed := d.syncs[key], d.changed
	if d.syncs[key] = after; after == nil {
		delete(d.syncs, key)
	}
	d.mutex.Unlock()
	if changed != nil && before != after {
		changed(before, after)
	}
}

func (d *directory) Add(object any) error {
	s := decode(object.(*unstructured.Unstructured))
	d.set(keyOf(s.Sync), s)
	return nil
}

func (d *directory) Update(object any) error { return d.Add(object) }

func (d *directory) Delete(object any) error {
	key, err := cache.MetaNamespaceKeyFunc(object)
	d.set(key, nil)
	return err
}

func (d *directory) Replace(objects []any, _ string) error {
	present := make(map[string]bool, len(objects))
	for _, object := range objects {
		s := decode(object.(*unstructured.Unstructured))
		present[keyOf(s.Sync)] = true
		d.set(keyOf(s.Sync), s)
	}
	for _, s := range d.all() {
		if !present[keyOf(s.Sync)] {
			d.set(keyOf(s.Sync), nil)
		}
	}
	d.synced.Store(true)
	return nil
}

func (d *directory) Resync() error { return nil }

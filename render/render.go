// Package render turns a repository's files and a Sync's settings into a Manifest: plain YAML and
// JSON, Jsonnet, kustomize and Helm, with variables and transforms. It touches neither network nor cluster:
// it asks the Remote and the Cluster of its Input.
//
// Files are read and substituted in the calling process, which counts the memory that they take. Work whose
// cost cannot be known beforehand, such as kustomize, Helm, SOPS and patches, runs in child processes.
package render

import (
	"context"
	"sync"
	"time"

	"moor.dev/moor/render/internal/chart"
	"moor.dev/moor/render/internal/document"
	"moor.dev/moor/render/internal/foreach"
	"moor.dev/moor/render/internal/ignore"
	"moor.dev/moor/render/internal/jsonnet"
	"moor.dev/moor/render/internal/kustomize"
	"moor.dev/moor/render/internal/sops"
	"moor.dev/moor/render/internal/substitute"
	"moor.dev/moor/render/internal/transform"
	"moor.dev/moor/render/internal/translate/templates"
	"moor.dev/moor/render/internal/tree"
	"moor.dev/moor/render/internal/variable"
	"moor.dev/moor/render/internal/worker"
)

// ServeWorker must be the first line of main, and of TestMain. When this process was started to run
// jobs for a Renderer, it does that and exits. Otherwise it returns at once.
func ServeWorker() {
	worker.Serve(func(ask worker.Ask) worker.Methods {
		return worker.Methods{
			document.JobName:   worker.Handle(document.Run),
			sops.JobName:       worker.Handle(func(job sops.Job) (sops.Reply, error) { return sops.Run(ask, job) }),
			variable.JobName:   worker.Handle(variable.Run),
			transform.JobName:  worker.Handle(transform.Run),
			kustomize.JobName:  worker.Handle(kustomize.Run),
			substitute.JobName: worker.Handle(substitute.Run),
			foreach.JobName:    worker.Handle(foreach.Run),
			jsonnet.JobName:    worker.Handle(func(job jsonnet.Job) (jsonnet.Reply, error) { return jsonnet.Run(ask, job), nil }),
			ignore.JobName:     worker.Handle(ignore.Run),
			templates.JobName:  worker.Handle(templates.Run),
			chart.JobName:      worker.Handle(func(job chart.Job) (chart.Reply, error) { return chart.Run(ask, job), nil }),
		}
	})
}

// Renderer renders, and remembers the last render under each key. It is safe for concurrent use.
type Renderer struct {
	timeout time.Duration
	pool    *worker.Pool
	budget  *budget

	mutex sync.Mutex
	slots map[string]slot
	// running holds the renders in progress, by key.
	running map[string]*run
}

// New returns a Renderer that ends any render which has worked for timeout. Waiting does not count.
func New(timeout time.Duration) *Renderer {
	return &Renderer{timeout: timeout, pool: worker.NewPool(), budget: newBudget(), slots: map[string]slot{}, running: map[string]*run{}}
}

// Close ends the child processes.
func (r *Renderer) Close() { r.pool.Close() }

// Forget drops what is cached under key.
func (r *Renderer) Forget(key string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.slots[key].share.set(0)
	delete(r.slots, key)
}

// Copy caches under one key what is cached under another, so that it outlasts the next render under that one.
func (r *Renderer) Copy(from, to string) {
	r.mutex.Lock()
	cached := r.slots[from]
	r.mutex.Unlock()
	if cached.last != nil {
		r.store(Input{Key: to, SyncNamespace: cached.share.namespace}, cached)
	}
}

// Outdated reports whether the render in progress under key has read something that is different in
// another commit. It renders nothing. With no render in progress, it returns false.
func (r *Renderer) Outdated(key string, files Files, commit string) bool {
	r.mutex.Lock()
	current := r.running[key]
	r.mutex.Unlock()
	if current == nil {
		return false
	}
	return current.outside.usedCommit.Load() && commit != current.in.Commit || !current.stored.ReadsSoFar().Hold(files)
}

// track makes a render known to Outdated, until the returned function is called.
func (r *Renderer) track(current *run) (untrack func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.running[current.in.Key] = current
	return func() {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		if r.running[current.in.Key] == current {
			delete(r.running, current.in.Key)
		}
	}
}

// Render renders in.Path. The error is api.Problems, sorted, or else that of ctx.
func (r *Renderer) Render(ctx context.Context, in Input) (Result, error) {
	if in.Files == nil {
		in.Files = tree.Empty{}
	}
	r.mutex.Lock()
	cached := r.slots[in.Key]
	r.mutex.Unlock()
	if result, holds := cached.last.reuse(ctx, in); holds {
		return result, nil
	}

	used := r.budget.newShare(in.SyncNamespace)
	defer used.set(0)
	session := r.pool.Begin(ctx, worker.Options{
		Namespace: in.SyncNamespace, TimeLimit: r.timeout, Expected: cached.worked, Earlier: cached.replies,
	})
	reserve := func(bytes int) error { return used.reserve(bytes, cached.share) }
	run, result, err := withOwnSettings(in, func(in Input) (*run, Result, error) {
		return r.renderUntilFinal(in, resources{session: session, reserve: reserve, earlier: cached.files, builds: cached.builds})
	})
	next := slot{last: cached.last, worked: session.End(), liveBytes: run.outside.liveBytes}
	if ctx.Err() != nil {
		return result, ctx.Err()
	}
	// What a render leaves when it passes a limit would use up the budget for nothing.
	if !run.PastLimit() {
		next.files, next.builds, next.replies = run.parsed, run.kustomize.Kept, session.Replies()
	}
	if err == nil {
		next.last = remember(in, result, run)
	}
	r.store(in, next)
	return result, err
}

func (r *Renderer) store(in Input, next slot) {
	if in.Key == "" {
		return
	}
	next.share = r.budget.newShare(in.SyncNamespace)
	next.share.set(next.size())
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.slots[in.Key].share.set(0)
	r.slots[in.Key] = next
}

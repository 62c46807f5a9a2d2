package sync

import (
	"context"
	"sync"
	"time"

	"moor.dev/moor/render"
	"moor.dev/moor/source"
)

// remoteInterval is the least time between looks at remote bases, charts and lookups, which no commit announces.
const remoteInterval = time.Minute

// remote fetches what a render needs from outside its repository, and gives each question one answer.
type remote struct {
	job   *job
	since time.Time

	mutex     sync.Mutex
	files     map[string][]byte
	snapshots map[[2]string]*source.Snapshot
	charts    map[render.ChartRequest]source.Archive
}

// once returns the answer kept under key, or gets and keeps it.
func once[K comparable, V any](r *remote, kept *map[K]V, key K, get func() (V, error)) (V, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if answer, known := (*kept)[key]; known {
		return answer, nil
	}
	answer, err := get()
	if err == nil {
		if *kept == nil {
			*kept = map[K]V{}
		}
		(*kept)[key] = answer
	}
	return answer, err
}

func (r *remote) File(ctx context.Context, url string) ([]byte, error) {
	return once(r, &r.files, url, func() ([]byte, error) { return r.job.fetcher.File(ctx, url) })
}

func (r *remote) Repository(ctx context.Context, url, ref string) (render.Files, string, error) {
	snapshot, err := once(r, &r.snapshots, [2]string{url, ref}, func() (*source.Snapshot, error) {
		return r.job.fetcher.Fetch(ctx, r.job.repository.Related(url), ref, r.since)
	})
	if err != nil {
		return nil, "", err
	}
	return snapshot, snapshot.Commit().Hash, nil
}

func (r *remote) Chart(ctx context.Context, request render.ChartRequest) ([]byte, string, error) {
	archive, err := once(r, &r.charts, request, func() (source.Archive, error) {
		credentials, err := r.job.secret(ctx, request.SecretRef, "helm.secretRef")
		if err != nil {
			return source.Archive{}, err
		}
		return r.job.fetcher.Chart(ctx, source.Chart{Repo: request.Repo, Name: request.Name, Version: request.Version, Digest: request.Digest, Credentials: credentials})
	})
	return archive.Data, archive.Digest, err
}

func (r *remote) close() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, snapshot := range r.snapshots {
		snapshot.Close()
	}
	r.snapshots = nil
}

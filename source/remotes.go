package source

import (
	"bytes"
	"slices"
	"time"
)

// A remote that nobody follows is kept for a while, since it may be a
// submodule or a remote base; a rotated credential leaves one behind too.
const (
	maxIdleRemotes = 64
	maxIdleTime    = time.Hour
)

// acquire returns the shared state for a URL and credential, which is kept until release.
func (f *Fetcher) acquire(repo Repository) (r *remote, release func(), err error) {
	key := repo.key()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.life.Err() != nil {
		return nil, nil, errClosed
	}
	r, known := f.remotes[key]
	if !known {
		own := Repository{repo.URL, Credentials{}}
		for name, value := range repo.Credentials {
			own.Credentials[name] = bytes.Clone(value)
		}
		r = newRemote(f, own)
		f.remotes[key] = r
	}
	r.users++
	if !known || time.Since(f.swept) > time.Minute {
		f.sweep()
	}
	return r, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		r.users--
		r.used = time.Now()
	}, nil
}

// sweep evicts the idle remotes that are too old or too many. It needs f.mu.
func (f *Fetcher) sweep() {
	f.swept = time.Now()
	var idle []repositoryKey
	for key, r := range f.remotes {
		if r.users == 0 {
			idle = append(idle, key)
		}
	}
	slices.SortFunc(idle, func(a, b repositoryKey) int { return f.remotes[b].used.Compare(f.remotes[a].used) })
	for rank, key := range idle {
		if rank >= maxIdleRemotes || time.Since(f.remotes[key].used) > maxIdleTime {
			f.evict(key)
		}
	}
}

func (f *Fetcher) evict(key repositoryKey) {
	f.remotes[key].close()
	delete(f.remotes, key)
}

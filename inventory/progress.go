package inventory

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"moor.dev/moor/api"
	"moor.dev/moor/manifest"
)

// progress is what a pass remembers while it waits. No goroutine waits with it, and losing it costs
// only some dry runs and a fresh timeout.
type progress struct {
	subject subject
	counts  api.Counts
	wrote   bool
	// cleared has the objects whose dry run passed.
	cleared map[manifest.ID]bool
	// since has when each wait began.
	since map[string]time.Time
	// deleted has the objects that the pass deleted to make room for new ones.
	deleted map[types.UID]bool
}

type subject struct {
	objects, retry string
	generation     int64
}

// goOnWith starts afresh unless the request is for the same work.
func (p *progress) goOnWith(request Request, generation int64) {
	next := subject{request.Objects.Digest(), request.Retry, generation}
	if request.Retry == "" {
		next.retry = p.subject.retry
	}
	if p.subject != next || p.since == nil {
		*p = progress{subject: next, wrote: p.wrote, cleared: map[manifest.ID]bool{}, since: map[string]time.Time{}, deleted: map[types.UID]bool{}}
	}
}

// deadline returns when a wait runs out.
func (p *progress) deadline(wait string, limit time.Duration) time.Time {
	if _, begun := p.since[wait]; !begun {
		p.since[wait] = time.Now()
	}
	return p.since[wait].Add(limit)
}

func (p *progress) count(action Action) {
	switch action {
	case Create:
		p.counts.Created++
	case Update, Recreate:
		p.counts.Updated++
	case Delete:
		p.counts.Deleted++
	case Release, Hold, Unchanged:
	}
	p.wrote = p.wrote || p.counts != api.Counts{}
}

// end gives a pass that has ended its counts. One that failed keeps its timeouts, or each try would wait anew.
func (p *progress) end(result *Result, declared int) {
	if result.Waiting != "" {
		return
	}
	result.Counts, p.counts, p.cleared = p.counts, api.Counts{}, map[manifest.ID]bool{}
	if len(result.Problems) == 0 {
		result.Counts.Unchanged = max(0, declared-result.Counts.Created-result.Counts.Updated)
		p.since = nil
	}
}

package worker

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	maxTurns = 4
	// turnLength is how long a job keeps others waiting. One that takes longer goes on beside them.
	turnLength = time.Second
	idleLife   = 3 * time.Second
)

// Pool runs jobs in a few children, which it starts when they are needed and ends when they are not.
type Pool struct {
	turns   chan struct{}
	closing context.Context
	close   context.CancelFunc

	mutex sync.Mutex
	idle  []*process
}

// NewPool returns a Pool with no children yet.
func NewPool() *Pool {
	closing, cancel := context.WithCancel(context.Background())
	return &Pool{turns: make(chan struct{}, min(runtime.GOMAXPROCS(0), maxTurns)), closing: closing, close: cancel}
}

// Run has a child do a job, and answers its questions with methods. The child is killed when ctx ends.
func (p *Pool) Run(ctx context.Context, job string, request, reply any, methods Methods) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(p.closing, func() { cancel(errors.New("the renderer is closed")) })()
	asked, err := question(job, request)
	if err != nil {
		return err
	}
	select {
	case p.turns <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	endTurn := sync.OnceFunc(func() { <-p.turns })
	defer endTurn()
	defer time.AfterFunc(turnLength, endTurn).Stop()

	child, err := p.take()
	if err != nil {
		return fmt.Errorf("starting a render worker: %w", err)
	}
	answer, err := child.run(ctx, asked, methods)
	if err != nil {
		return err
	}
	p.give(child)
	return answer.decode(reply)
}

// Close ends every child.
func (p *Pool) Close() {
	p.close()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, child := range p.idle {
		child.end()
	}
	p.idle = nil
}

// take prefers the child that was used last, so that the others can grow old and go.
func (p *Pool) take() (*process, error) {
	p.mutex.Lock()
	last := len(p.idle) - 1
	if last < 0 {
		p.mutex.Unlock()
		return start()
	}
	defer p.mutex.Unlock()
	child := p.idle[last]
	p.idle = slices.Delete(p.idle, last, last+1)
	child.idle.Stop()
	return child, nil
}

func (p *Pool) give(child *process) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.closing.Err() != nil || len(p.idle) >= cap(p.turns) {
		child.end()
		return
	}
	p.idle = append(p.idle, child)
	child.idle = time.AfterFunc(idleLife, func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		if i := slices.Index(p.idle, child); i >= 0 {
			p.idle = slices.Delete(p.idle, i, i+1)
			child.end()
		}
	})
}

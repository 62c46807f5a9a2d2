package worker

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A render keeps its place through a wait that is shorter than these. A worker's is longer, because its job starts again.
const (
	turnGrace   = 5 * time.Millisecond
	workerGrace = 250 * time.Millisecond
)

// Options describe a render to the Pool.
type Options struct {
	// Namespace is the unit of fair sharing.
	Namespace string
	// TimeLimit bounds the render's work. Time in a queue or in Wait does not count.
	TimeLimit time.Duration
	// Expected is about how long the render will work. Shorter work is served first.
	Expected time.Duration
	// Earlier is what the last render's RunCached was answered.
	Earlier Replies
}

// Session is one render's use of the Pool. Only the render's own goroutine may call its methods.
type Session struct {
	pool    *Pool
	options Options
	ctx     context.Context
	end     func()
	clock   *clock
	replies Replies

	// turn is held while the render works in this process.
	turn *ticket
	// idle is the worker of the last job, which is kept for the next one.
	idle *lease
	// busy is the worker of the job in progress.
	busy *lease
	// longWaits counts the calls of Wait that outlasted their grace.
	longWaits int
}

// Begin waits for the render's first turn. If ctx ends first, the Session's context has ended too.
func (p *Pool) Begin(ctx context.Context, options Options) *Session {
	ctx, cancel := context.WithCancelCause(ctx)
	stopWatching := context.AfterFunc(p.closing, func() { cancel(errors.New("the renderer is closed")) })
	s := &Session{pool: p, options: options, ctx: ctx, replies: Replies{}}
	s.end = func() {
		stopWatching()
		cancel(nil)
	}
	s.clock = newClock(options.TimeLimit, func() {
		cancel(fmt.Errorf("the render was stopped after %s: look for a loop, or raise --render-timeout", options.TimeLimit))
	})
	s.takeTurn()
	return s
}

// Context ends when the render is past its time limit or is cancelled.
func (s *Session) Context() context.Context { return s.ctx }

// End releases all that the Session holds, and returns for how long the render worked.
func (s *Session) End() time.Duration {
	s.releaseTurn()
	s.releaseWorker()
	s.end()
	return s.clock.used
}

// ExpectJob starts a worker if none is idle and there is room for one, so that it is ready when the job has been prepared.
func (s *Session) ExpectJob() {
	if s.idle != nil || s.busy != nil {
		return
	}
	ticket := s.pool.workers.spare(s.ctx, s.options.Namespace)
	if ticket == nil {
		return
	}
	// The job will report a worker that cannot be started.
	if worker, err := s.pool.leaseFor(ticket); err == nil {
		worker.release()
	}
}

// Yield lets other renders work if they have waited too long. Work in this process must call it often.
func (s *Session) Yield() {
	if s.turn != nil && s.turn.isEvicted() {
		s.releaseTurn()
		s.takeTurn()
	}
}

// Wait makes a call that may wait for another party, such as a fetch. The time does not count as work, and
// other renders get this one's places meanwhile. The call must not use the Session.
func (s *Session) Wait(call func()) {
	wasWorking, turn, idle, busy := s.clock.stop(), s.turn, s.idle, s.busy
	grace := turnGrace
	if busy != nil {
		grace = workerGrace
	}
	steppedAside := make(chan struct{})
	timer := time.AfterFunc(grace, func() {
		defer close(steppedAside)
		if turn != nil {
			turn.release()
		}
		setBlocked(true, idle, busy)
	})
	call()
	if !timer.Stop() {
		<-steppedAside
		s.longWaits++
		setBlocked(false, idle, busy)
		if turn != nil {
			s.takeTurn()
		}
	}
	if wasWorking {
		s.clock.start()
	}
}

func setBlocked(blocked bool, leases ...*lease) {
	for _, l := range leases {
		if l != nil {
			l.ticket.blocked.Store(blocked)
		}
	}
}

func (s *Session) takeTurn() {
	// An error means that the context has ended, which stops the render.
	s.turn, _ = s.pool.turns.wait(s.ctx, s.options.Namespace, 0)
	if s.turn != nil {
		// Others must not depend on this render to reach its next call of Yield.
		context.AfterFunc(s.turn.ctx, s.turn.release)
	}
	s.clock.start()
}

func (s *Session) releaseTurn() {
	s.clock.stop()
	if s.turn != nil {
		s.turn.release()
		s.turn = nil
	}
}

func (s *Session) releaseWorker() {
	if s.idle != nil {
		s.idle.release()
		s.idle = nil
	}
}

package cluster

import (
	"context"
	"time"
)

// maxInputs bounds the watches of one Reader, since a chart can look up any number of objects. The rest are polled.
const maxInputs = 200

func (r *Reader) follows() bool { return r.changed != nil && !r.closed }

// read calls fetch, through an input if the reader follows what it reads.
func (r *Reader) read(ctx context.Context, key inputKey, freshness Freshness, fetch func() (objects, error)) (objects, error) {
	if in := r.inputFor(key); in != nil {
		return in.read(ctx, freshness, fetch)
	}
	return fetch()
}

func (r *Reader) inputFor(key inputKey) *input {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !r.follows() {
		return nil
	}
	if r.inputs[key] == nil {
		if len(r.inputs) >= maxInputs {
			r.stopPolling()
			r.poll = time.AfterFunc(pollInterval, r.changed)
			return nil
		}
		r.inputs[key] = newInput(r.connection, key, r.changed)
	}
	r.used[key] = true
	return r.inputs[key]
}

func (r *Reader) stopPolling() {
	if r.poll != nil {
		r.poll.Stop()
	}
}

// Sweep stops following what has not been asked for since the last Sweep.
func (r *Reader) Sweep() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.sweep()
}

// Close stops following everything.
func (r *Reader) Close() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.closed, r.usedAPIs = true, false
	clear(r.used)
	r.sweep()
	r.stopPolling()
}

func (r *Reader) sweep() {
	for key, in := range r.inputs {
		if !r.used[key] {
			in.close()
			delete(r.inputs, key)
		}
	}
	if r.apiListener != nil && !r.usedAPIs {
		r.connection.apis.remove(r.apiListener)
		r.apiListener = nil
	}
	clear(r.used)
	r.usedAPIs = false
}

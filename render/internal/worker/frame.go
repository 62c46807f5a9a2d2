// Package worker runs jobs in child processes, because kustomize and Helm can loop, swell or overflow
// the stack, and only a process can be killed. A child is this same program; it reaches the world
// only by asking its parent.
package worker

import (
	"encoding/json"
	"errors"
	"io/fs"
)

// frame is one message in either direction. One with a Method asks: the parent for a job, the child
// for what its job needs. One without answers.
type frame struct {
	Method string
	Body   []byte
	Error  string
	Absent bool
}

// Methods are the things that one side may ask of the other.
type Methods map[string]Method

// Method answers a request. Both are JSON.
type Method func(request []byte) (any, error)

// Handle makes a Method of a function.
func Handle[Request, Reply any](handle func(Request) (Reply, error)) Method {
	return func(body []byte) (any, error) {
		var request Request
		if err := json.Unmarshal(body, &request); err != nil {
			return nil, err
		}
		return handle(request)
	}
}

func question(method string, request any) (frame, error) {
	body, err := json.Marshal(request)
	return frame{Method: method, Body: body}, err
}

func (m Methods) answer(asked frame) frame {
	method := m[asked.Method]
	if method == nil {
		return frame{Error: "unknown method " + asked.Method}
	}
	var body []byte
	reply, err := method(asked.Body)
	if err == nil {
		body, err = json.Marshal(reply)
	}
	if err != nil {
		return frame{Error: err.Error(), Absent: errors.Is(err, fs.ErrNotExist)}
	}
	return frame{Body: body}
}

func (f frame) decode(reply any) error {
	if f.Error != "" {
		return &answerError{f.Error, f.Absent}
	}
	return json.Unmarshal(f.Body, reply)
}

// answerError is the other side's error, of which only fs.ErrNotExist keeps its identity.
type answerError struct {
	text   string
	absent bool
}

func (e *answerError) Error() string        { return e.text }
func (e *answerError) Is(target error) bool { return e.absent && target == fs.ErrNotExist }

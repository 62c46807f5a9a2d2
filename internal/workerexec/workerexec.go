// Package workerexec starts this program again as a render worker. It imports only a few standard packages, so that it
// can be used before the others have been initialised.
package workerexec

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
)

const markVariable = "MOOR_RENDER_WORKER"

// IsWorker reports whether this process was started as a worker.
func IsWorker() bool { return os.Getenv(markVariable) != "" }

// Process is a worker that has been started.
type Process struct {
	Command *exec.Cmd
	Stdin   io.Writer
	Stdout  io.Reader
	// Crash may be read once the Command has been waited for.
	Crash CrashWatch
}

// early is the worker of StartEarly, until Start returns it.
var early atomic.Pointer[Process]

// endsSoon is set by StartEarly.
var endsSoon atomic.Bool

// StartEarly starts the worker that Start will return first. If none is needed, it ends with this process.
// It is for a command that soon ends, so all its workers collect their garbage less often.
func StartEarly() {
	endsSoon.Store(true)
	// Start will try again, and report the error.
	if p, err := start(); err == nil {
		early.Store(p)
	}
}

// Start returns a new worker.
func Start() (*Process, error) {
	if p := early.Swap(nil); p != nil {
		return p, nil
	}
	return start()
}

func start() (*Process, error) {
	if IsWorker() {
		return nil, errors.New("this process should be a render worker: call ServeWorker first in main")
	}
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &Process{Command: exec.Command(program, "render-worker")}
	// With no PATH there is no git or helm to run, and with nothing else, no credential to find.
	p.Command.Env = []string{markVariable + "=1", "PATH=", "GOMAXPROCS=2", "GOTRACEBACK=none"}
	if endsSoon.Load() {
		p.Command.Env = append(p.Command.Env, "GOGC=400")
	}
	p.Command.Stderr = &p.Crash
	p.Stdin, err = p.Command.StdinPipe()
	if err != nil {
		return nil, err
	}
	p.Stdout, err = p.Command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return p, p.Command.Start()
}

// CrashWatch looks for the Go runtime's fatal errors. It keeps nothing, as a dying library may print a Secret.
type CrashWatch struct{ Overflowed, Exhausted bool }

func (w *CrashWatch) Write(text []byte) (int, error) {
	w.Overflowed = w.Overflowed || bytes.Contains(text, []byte("stack overflow"))
	w.Exhausted = w.Exhausted || bytes.Contains(text, []byte("out of memory"))
	return len(text), nil
}

package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Process is a running program. It is killed when its test ends.
type Process struct {
	t       T
	command *exec.Cmd
	output  string
	ended   chan struct{}
}

// Start runs a command with stdout and stderr in one file.
func Start(t T, command *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, command: command, output: filepath.Join(t.TempDir(), "output"), ended: make(chan struct{})}
	output, err := os.Create(p.output)
	Check(t, err)
	command.Stdout, command.Stderr = output, output
	command.SysProcAttr = detached()
	Check(t, command.Start())
	Check(t, output.Close())
	go func() {
		_ = command.Wait() // ProcessState has the outcome
		close(p.ended)
	}()
	t.Cleanup(p.Kill)
	return p
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.command.Process.Pid }

// Output returns all that the process has printed.
func (p *Process) Output() string {
	text, err := os.ReadFile(p.output)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// Running reports whether the process has not ended.
func (p *Process) Running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// Signal does nothing to a process that has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.command.Process.Signal(signal) }

// Kill ends the process with no chance to tidy up.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.ended
}

// Stop asks the process to end, and returns its exit status.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Wait returns the exit status, once there is one.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(Patience):
		p.Kill()
		p.t.Errorf("%s did not end within %v:\n%s", p.command, Patience, tail(p.Output(), 20))
	}
	return p.command.ProcessState.ExitCode()
}

// await waits for a process to become ready, and fails at once if it ends instead.
func (p *Process) await(what string, limit time.Duration, ready func() bool) {
	p.t.Helper()
	if !Poll(p.t, limit, func() bool { return !p.Running() || ready() }) || !p.Running() {
		p.t.Fatalf("this did not happen: %s\n%s", what, tail(p.Output(), 30))
	}
}

func tail(text string, count int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}

// checkNoCrash fails the test if a Go program's output has a panic or a report of the race detector.
func checkNoCrash(t T, output string) {
	t.Helper()
	for _, mark := range []string{"WARNING: DATA RACE", "\npanic: ", "\nfatal error: "} {
		if _, rest, found := strings.Cut("\n"+output, mark); found {
			t.Errorf("moor reported:%s%.6000s", mark, rest)
		}
	}
}

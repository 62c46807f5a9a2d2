package rig

import "syscall"

// detached keeps Ctrl-C from a child, which is stopped in its turn, and ends it if a test run is cut short.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

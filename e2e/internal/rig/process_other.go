//go:build !linux

package rig

import "syscall"

// detached keeps Ctrl-C from a child, which is stopped in its turn.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

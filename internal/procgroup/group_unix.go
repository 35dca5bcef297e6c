//go:build unix

// Package procgroup kills a process together with its descendants.
package procgroup

import (
	"os/exec"
	"syscall"
)

// SetLeader makes command start a process group, whose id is its pid. The group has no controlling
// terminal, so it receives no keyboard signals.
func SetLeader(command *exec.Cmd) { command.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// Kill kills the process group with this id.
func Kill(id int) { _ = syscall.Kill(-id, syscall.SIGKILL) }

// IsAlive reports whether the process group with this id has members.
func IsAlive(id int) bool { return syscall.Kill(-id, 0) == nil }

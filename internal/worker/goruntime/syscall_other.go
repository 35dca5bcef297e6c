//go:build !(linkname && linux && amd64)

package goruntime

import "time"

// SetSyscallLogger has no effect on this platform.
func SetSyscallLogger(SyscallLogger) {}

// sleepWithoutTimer does use a timer on this platform.
func sleepWithoutTimer(duration time.Duration) { time.Sleep(duration) }

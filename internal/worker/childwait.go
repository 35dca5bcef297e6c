package worker

import (
	"os"
	"syscall"
	"time"

	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/taskgroup"
)

// childKillDelay is how long a child process has to exit after SIGTERM.
const childKillDelay = time.Second

// terminateOnCancel returns a replacement of wait that terminates the child process if its goroutine is canceled.
func terminateOnCancel(wait goruntime.WaitForProcess) goruntime.WaitForProcess {
	return func(child *os.Process) (*os.ProcessState, error) {
		defer taskgroup.OnCancel(func() {
			// Both calls fail only if the child has exited.
			_ = child.Signal(syscall.SIGTERM)
			time.AfterFunc(childKillDelay, func() { _ = child.Kill() })
		})()
		return wait(child)
	}
}

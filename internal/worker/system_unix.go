//go:build unix

package worker

import (
	"os"
	"syscall"

	"gotestcell/internal/procgroup"
)

// openDescriptor returns a file for descriptor, and sets close-on-exec.
func openDescriptor(descriptor uintptr) *os.File {
	syscall.CloseOnExec(int(descriptor))
	return os.NewFile(descriptor, "kernel")
}

// openNonblocking is openDescriptor in non-blocking mode. A thread that waits in the poller can run a
// request as soon as it has read it; one in a blocking read would have to wake another thread.
func openNonblocking(descriptor uintptr) *os.File {
	_ = syscall.SetNonblock(int(descriptor), true)
	return openDescriptor(descriptor)
}

// duplicateFile returns a duplicate of stream, which stays open if notebook code closes the original.
func duplicateFile(stream *os.File) *os.File {
	duplicate, err := syscall.Dup(int(stream.Fd()))
	if err != nil {
		return stream
	}
	return openDescriptor(uintptr(duplicate))
}

// exitWithChildren kills the process group whose leader is the worker.
func exitWithChildren() { procgroup.Kill(os.Getpid()) }

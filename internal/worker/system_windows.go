package worker

import (
	"os"
	"syscall"
)

func openNonblocking(handle uintptr) *os.File { return os.NewFile(handle, "kernel") }
func duplicateFile(stream *os.File) *os.File  { return stream }
func exitWithChildren()                       { syscall.Exit(0) }

package worker

import (
	"os"
)

// stream is standard output or error, which notebook code may close.
type stream struct {
	public, private *os.File
	// reopened is referenced so that the garbage collector does not close its descriptor.
	reopened *os.File
}

func newStream(public *os.File) *stream {
	return &stream{public: public, private: duplicateFile(public)}
}

// reopenIfClosed reopens s.public in place, because loggers hold that pointer.
func (s *stream) reopenIfClosed() {
	// This runs after every cell, and makes no system call. Control fails only on a closed file.
	if rawConn, err := s.public.SyscallConn(); err == nil && rawConn.Control(func(uintptr) {}) != nil {
		s.reopened = duplicateFile(s.private)
		*s.public = *s.reopened
	}
}

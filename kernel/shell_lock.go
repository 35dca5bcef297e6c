package kernel

import (
	"context"
	"time"
)

// maxShellWait is how long RunIfIdle waits for a shell request other than a cell.
const maxShellWait = time.Second

// RunIfIdle calls fn between two requests of the shell channel. It returns false, without a call, while a
// cell is running or another request takes long.
func (s *Server) RunIfIdle(fn func()) bool {
	if s.isExecuting.Load() {
		return false
	}
	select {
	case s.shellSemaphore <- struct{}{}:
		defer func() { <-s.shellSemaphore }()
		fn()
		return true
	case <-time.After(maxShellWait):
		return false
	}
}

// dispatchShell handles r, and excludes RunIfIdle meanwhile.
func (s *Server) dispatchShell(ctx context.Context, r *request) object {
	s.isExecuting.Store(r.Type == "execute_request")
	defer s.isExecuting.Store(false)
	s.shellSemaphore <- struct{}{}
	defer func() { <-s.shellSemaphore }()
	return s.dispatch(ctx, shellHandlers, r)
}

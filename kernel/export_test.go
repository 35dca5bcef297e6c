package kernel

import "time"

// WaitForQueueLength blocks until count shell requests are queued, which a client cannot observe.
func (s *Server) WaitForQueueLength(count int) {
	for queued := 0; queued < count && s.serverCtx.Err() == nil; time.Sleep(time.Millisecond) {
		s.shellQueue.mu.Lock()
		queued = len(s.shellQueue.pending)
		s.shellQueue.mu.Unlock()
	}
}

// IsRateLimited reports whether output would be rate-limited, so that tests need no timing.
func (s *Server) IsRateLimited() bool { return s.iopub.isRateLimited() }

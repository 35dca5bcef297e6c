package kernel

import (
	"context"
	"slices"
	"sync"
	"time"
)

// requestQueue is an unbounded FIFO queue of one channel's requests, with a single consumer.
type requestQueue struct {
	mu       sync.Mutex
	pending  []*request // guarded by mu
	notEmpty chan struct{}
}

func newRequestQueue() *requestQueue { return &requestQueue{notEmpty: make(chan struct{}, 1)} }

func (q *requestQueue) push(r *request) {
	q.mu.Lock()
	q.pending = append(q.pending, r)
	q.mu.Unlock()
	select {
	case q.notEmpty <- struct{}{}:
	default:
	}
}

// pop blocks until a request is available. It returns nil once ctx is canceled.
func (q *requestQueue) pop(ctx context.Context) *request {
	for ctx.Err() == nil {
		q.mu.Lock()
		if len(q.pending) > 0 {
			next := q.pending[0]
			q.pending[0] = nil
			q.pending = q.pending[1:]
			q.mu.Unlock()
			return next
		}
		q.mu.Unlock()
		select {
		case <-q.notEmpty:
		case <-ctx.Done():
		}
	}
	return nil
}

// yieldPendingCode yields the code of each queued execute request that has not been aborted.
func (q *requestQueue) yieldPendingCode(yield func(string) bool) {
	q.mu.Lock()
	pending := slices.Clone(q.pending)
	q.mu.Unlock()
	for _, r := range pending {
		var params executeParams
		if r.Type == "execute_request" && !r.aborted && r.decode(&params) == nil && !yield(params.Code) {
			return
		}
	}
}

const (
	// burstGap is the longest interval between two requests of one burst. It allows for a sender that
	// is descheduled for one or two time slices.
	burstGap         = 10 * time.Millisecond
	maxBurstDuration = time.Second
)

// abortPending marks as aborted the requests that were sent before their client could observe the
// failure of failed. "Run All" sends its cells in a burst, and the first can fail before the last
// arrives, so it continues until that client has sent no such request for burstGap.
func (q *requestQueue) abortPending(failed *request) {
	for start := time.Now(); ; {
		q.mu.Lock()
		latest := failed
		for _, r := range q.pending {
			r.aborted = true
			if r.Type == failed.Type && r.identity == failed.identity {
				latest = r
			}
		}
		q.mu.Unlock()
		idleTime := time.Since(latest.received)
		if idleTime >= burstGap || time.Since(start) > maxBurstDuration {
			return
		}
		time.Sleep(burstGap - idleTime)
	}
}

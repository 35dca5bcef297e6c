package kernel

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"gotestcell/kernel/message"
)

func newRequest(messageType, identity string) *request {
	return &request{Message: &message.Message{Header: message.Header{Type: messageType}}, identity: identity, received: time.Now()}
}

// The clock is synctest's, so the durations are exact.
func TestAbortWaitsOnlyForSameBurst(t *testing.T) {
	for name, c := range map[string]struct {
		runTime        time.Duration
		kind, identity string
		delay          time.Duration
		aborted        int
	}{
		"the rest of Run All": {0, "execute_request", "a", 4*burstGap*2/3 + burstGap, 4},
		"another client":      {0, "execute_request", "b", burstGap, 1},
		"other requests":      {0, "complete_request", "a", burstGap, 1},
		"a long-running cell": {burstGap, "execute_request", "a", 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			q := newRequestQueue()
			failed := newRequest("execute_request", "a")
			time.Sleep(c.runTime)
			go func() {
				for range 4 {
					time.Sleep(burstGap * 2 / 3)
					q.push(newRequest(c.kind, c.identity))
				}
			}()
			startTime := time.Now()
			q.abortPending(failed)
			assert.InDelta(t, c.delay, time.Since(startTime), 4, name)
			time.Sleep(time.Second)
			for i := range 4 {
				assert.Equal(t, i < c.aborted, q.pop(t.Context()).aborted, name)
			}
		})
	}
}

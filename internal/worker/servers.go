package worker

import (
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"gotestcell/internal/worker/goruntime"
)

// An HTTP server whose clients are all in this process acts only for them. A client is either inside
// the transaction, or is monitored with its own task group. So if such a server has no request in
// progress at both observations, the waits of its goroutines do not count as activity.

// acceptLoops maps the id of each goroutine in http.Server.Serve to its *acceptLoop.
var acceptLoops sync.Map

type acceptLoop struct{ hasExternalClient atomic.Bool }

func init() { goruntime.ObserveAccepts(recordAccept) }

func recordAccept(isExternal bool) {
	id := goruntime.GetGoroutineID()
	loop := findAcceptLoop(id)
	if loop == nil && isCalledByHTTPServer() {
		loop = &acceptLoop{}
		acceptLoops.Store(id, loop)
	}
	if loop != nil && isExternal {
		loop.hasExternalClient.Store(true)
	}
}

func findAcceptLoop(goroutineID uint64) *acceptLoop {
	found, _ := acceptLoops.Load(goroutineID)
	loop, _ := found.(*acceptLoop)
	return loop
}

func isCalledByHTTPServer() bool {
	var stack [16]uintptr
	for frame := range goruntime.IterateFrames(stack[:runtime.Callers(0, stack[:])]) {
		if frame.Function == "net/http.(*Server).Serve" {
			return true
		}
	}
	return false
}

// serverState is the part of a groupState that describes the group's HTTP servers.
type serverState struct {
	loops []*acceptLoop
	// waits are those of the goroutines that wait for a connection or a request.
	waits []goruntime.WaitMark
	// hasRequest is true if a handler is running. It may be waiting for I/O itself.
	hasRequest bool
}

// addGoroutine records the wait of g, and returns true, if g waits for a connection or a request.
func (s *serverState) addGoroutine(g goruntime.Goroutine, mark goruntime.WaitMark) bool {
	name := g.GetEntryName()
	s.hasRequest = s.hasRequest || strings.HasPrefix(name, "net/http.(*connReader).")
	loop := findAcceptLoop(g.GetID())
	if loop != nil {
		s.loops = append(s.loops, loop)
	}
	isIdle := g.IsWaitingForIO() && (loop != nil || strings.HasPrefix(name, "net/http.(*Server).Serve."))
	if isIdle {
		s.waits = append(s.waits, mark)
	}
	return isIdle
}

// hasServedOthersSince reports whether the servers ran between earlier and s, other than for clients
// in this process.
func (s serverState) hasServedOthersSince(earlier serverState) bool {
	loops := slices.Concat(s.loops, earlier.loops)
	hasExternalClient := slices.ContainsFunc(loops, func(loop *acceptLoop) bool { return loop.hasExternalClient.Load() })
	isInternal := len(earlier.loops) > 0 && !hasExternalClient && !s.hasRequest && !earlier.hasRequest
	return !isInternal && !slices.Equal(s.waits, earlier.waits)
}

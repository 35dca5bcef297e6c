package taskgroup

import (
	"slices"

	"gotestcell/internal/worker/goruntime"
)

// A library's wait can be aborted only where the library stays consistent. A wait for I/O then returns an
// error, so the library's own error handling runs.

// pipeFunctions can exit until they have a peer, for which they wait in a select or on a mutex. The peer
// needs the channel operation that follows.
var pipeFunctions = []string{"io.(*pipe).read", "io.(*pipe).write", "net.(*pipe).read", "net.(*pipe).write"}

// abortableFunctions wait for another goroutine, and can exit there: they defer each unlock,
// and their peer does not block without them.
var abortableFunctions = []string{
	"golang.org/x/sync/errgroup.(*Group).Go",
	"golang.org/x/sync/errgroup.(*Group).Wait",
	"golang.org/x/sync/singleflight.(*Group).Do",
	"gotestcell/internal/worker.waitUnlessStopped", // the sleep of an adopted coroutine waits for its former group
	"net/http.(*persistConn).roundTrip",
	"net/http.(*Transport).getConn",
	"net/http/internal/http2.(*ClientConn).roundTrip",
	"net/http/internal/http2.(*pipe).Read",
	"net/rpc.(*Client).Call",
	"os/exec.(*Cmd).awaitGoroutines",
}

// abortWait ends the wait of g, a goroutine of the stopped group, if that is possible. The world must be
// stopped, and the caller holds group.mu.
func (group *Group) abortWait(g goruntime.Goroutine) {
	switch {
	case g.IsWaitingForChannel() && group.canExitInWait(g):
		g.AbortChannelWait()
	case g.IsWaitingForSemaphore() && group.canExitInWait(g):
		g.AbortSemaphoreWait()
	case g.IsWaitingForCond() && group.isMember(g) && group.canExitInWait(g):
		locker := g.GetCond().L
		g.AbortCondWait(func() { group.exitCondWait(locker) })
	case g.IsWaitingForIO() && group.isMember(g):
		callers := g.ListCallerNames()
		isAccept := slices.Contains(callers, "internal/poll.(*FD).Accept")
		// A file that a member writes may be the worker's pipe to the kernel.
		isFileWrite := slices.Contains(callers, "os.(*File).Write")
		if !isFileWrite && (!isAccept || group.abortsAccepts) {
			g.AbortIOWait(isAccept)
		}
	}
}

// canExitInWait reports whether the function in which g is blocked can exit there. The requirements are those of abortWait.
func (group *Group) canExitInWait(g goruntime.Goroutine) bool {
	name := g.GetWaitingFunction()
	switch {
	case !g.IsWaitingForCond() && slices.ContainsFunc(g.ListCallerNames(), isCondWait):
		return false // it is locking Cond.L again, which its deferred calls may unlock
	case IsUserFunction(name):
		return true
	case !group.isMember(g) || group.skipDefers.Load(): // a library's function needs its deferred calls
		return false
	case slices.Contains(pipeFunctions, name):
		return !g.IsWaitingForChannel() || g.IsWaitingInSelect()
	}
	return slices.Contains(abortableFunctions, name)
}

// AbortAccepts is Stop, but also aborts the members' waits for a connection. Their listeners stay open.
func (group *Group) AbortAccepts() {
	group.Stop()
	group.mu.Lock()
	defer group.mu.Unlock()
	group.abortsAccepts = true
	group.cancelGoroutines()
}

// OnCancel arranges to call abort, which must not block, if the calling goroutine is canceled before it calls
// remove. It has no effect on a goroutine that a library started, or whose group is killed.
func OnCancel(abort func()) (remove func()) {
	group := Current()
	if group == nil {
		return func() {}
	}
	goroutine := goruntime.GetCurrentGoroutine()
	group.mu.Lock()
	defer group.mu.Unlock()
	if group.isMember(goroutine) {
		group.cancelCallbacks[goroutine] = abort
	}
	return func() {
		group.mu.Lock()
		defer group.mu.Unlock()
		delete(group.cancelCallbacks, goroutine)
	}
}

// runCancelCallback calls the function that g has passed to OnCancel, once. The caller holds group.mu.
func (group *Group) runCancelCallback(g goruntime.Goroutine) {
	if abort := group.cancelCallbacks[g]; abort != nil && !group.skipDefers.Load() {
		delete(group.cancelCallbacks, g)
		abort()
	}
}

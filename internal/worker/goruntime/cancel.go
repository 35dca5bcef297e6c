package goruntime

import (
	"runtime"
	"strings"
	"unsafe"
)

// Cancellation adds almost no overhead to compiled code, because the worker acts on the goroutine:
//
//   - A running goroutine gets a cancellation word that makes its next poll fault.
//   - A goroutine that is blocked in a channel operation is removed from the channels' wait queues,
//     and resumes in another function.

// cancelHandler runs on a canceled goroutine. It must exit that goroutine.
var cancelHandler func()

var interceptsPollFaults bool

// SetCancelHandler sets the function that a goroutine runs after SetCanceled or AbortChannelWait. It
// must not return.
func SetCancelHandler(handler func()) {
	cancelHandler = handler
	interceptsPollFaults = interceptsPollFaults || interceptPollFaults()
}

// pollFaultAddress is the address that a poll of a canceled goroutine reads. It is in the zero page, so
// the fault is an ordinary panic if the system forbids the patch of interceptPollFaults.
const pollFaultAddress = 0xff0

// SetCanceled sets whether g calls the cancel handler at its next rt.Poll. It has no effect where
// polls read flags. To cancel g the world must be stopped.
//
//go:norace
func (g Goroutine) SetCanceled(isCanceled bool) {
	g.state.cancelWord = 0
	if isCanceled {
		restorePolls()
		g.state.cancelWord = pollFaultAddress - g.GetAddress()
	}
}

// IsCanceled returns the argument of the last call of SetCanceled.
//
//go:norace
func (g Goroutine) IsCanceled() bool { return g.state.cancelWord != 0 }

// ClearCanceled calls SetCanceled(false) on the calling goroutine.
func ClearCanceled() {
	if CanExitWithoutDefers {
		GetCurrentGoroutine().SetCanceled(false)
	}
}

// The wait reasons of channel operations are consecutive, from runtime.waitReasonChanReceiveNilChan to
// runtime.waitReasonChanSend. Those of synctest are not among them.
const firstChannelWaitReason, lastChannelWaitReason = 15, 20

// IsWaitingForChannel reports whether g is blocked in a send, a receive or a select.
//
//go:norace
func (g Goroutine) IsWaitingForChannel() bool {
	reason := g.state.waitReason
	return g.state.status&^statusScanBit == statusWaiting && firstChannelWaitReason <= reason && reason <= lastChannelWaitReason
}

// selectWaitReason is runtime.waitReasonSelect.
const selectWaitReason = 18

// IsWaitingInSelect reports whether g, for which IsWaitingForChannel is true, is blocked in a select with several cases.
//
//go:norace
func (g Goroutine) IsWaitingInSelect() bool { return g.state.waitReason == selectWaitReason }

// ListCallerNames returns the names of the innermost functions of the blocked goroutine g. The world must be stopped.
func (g Goroutine) ListCallerNames() (names []string) {
	var stack [20]uintptr
	for _, pc := range stack[:getCallers(g.state, 0, stack[:])] {
		names = append(names, runtime.FuncForPC(pc-1).Name())
	}
	return names
}

// GetWaitingFunction returns the name of the innermost function of the blocked goroutine g that is
// outside the packages runtime and sync. The world must be stopped.
func (g Goroutine) GetWaitingFunction() string {
	for _, name := range g.ListCallerNames() {
		if !strings.HasPrefix(name, "runtime.") && !strings.HasPrefix(strings.TrimPrefix(name, "internal/"), "sync.") {
			return name
		}
	}
	return ""
}

// channelWaiter mirrors runtime.sudog: one case of a blocked channel operation.
type channelWaiter struct {
	goroutine                unsafe.Pointer
	next, previous           *channelWaiter
	element                  [2]uintptr
	acquireTime, releaseTime int64
	ticket                   uint32
	isSelect, isSuccess      bool
	waiterCount              uint16
	parent                   unsafe.Pointer
	nextCase                 *channelWaiter
	tail                     unsafe.Pointer
	// channel has a pointer that leak detection hides from the garbage collector, and then its address.
	channel [2]uintptr
}

// waitQueue mirrors runtime.waitq.
type waitQueue struct{ first, last *channelWaiter }

// channelQueues mirrors runtime.hchan up to its wait queues.
type channelQueues struct {
	channelHeader
	receivers, senders waitQueue
}

//go:nocheckptr
//go:norace
func (w *channelWaiter) getChannel() *channelQueues {
	return *(**channelQueues)(unsafe.Pointer(&w.channel[1]))
}

//go:nocheckptr
//go:norace
func (w *channelWaiter) getElement() unsafe.Pointer {
	return *(*unsafe.Pointer)(unsafe.Pointer(&w.element[1]))
}

// findQueue returns the queue to remove w from, or nil if another goroutine has dequeued it.
//
//go:norace
func (w *channelWaiter) findQueue() *waitQueue {
	channel := w.getChannel()
	switch {
	case channel.senders.first == w || channel.senders.last == w:
		return &channel.senders
	case channel.receivers.first == w || w.previous != nil: // removal from the middle does not access the queue
		return &channel.receivers
	}
	return nil
}

// ListPendingSends returns the addresses of the values that blocked goroutines are sending on the
// non-nil channel. The world must be stopped.
//
//go:norace
func ListPendingSends(channel unsafe.Pointer) (values []unsafe.Pointer) {
	for w := (*channelQueues)(channel).senders.first; w != nil; w = w.next {
		values = append(values, w.getElement())
	}
	return values
}

// AbortChannelWait makes g, for which IsWaitingForChannel is true, abandon its operation and call the
// cancel handler. It does nothing if another goroutine has completed the operation and is about to
// wake g. The world must be stopped, so no channel is locked.
//
//go:norace
func (g Goroutine) AbortChannelWait() {
	for w := g.state.waiting; w != nil; w = w.nextCase {
		if w.findQueue() == nil {
			return
		}
	}
	for w := g.state.waiting; w != nil; w = w.nextCase {
		dequeueWaiter(w.findQueue(), w)
		if channel := w.getChannel(); channel.timer != nil {
			unblockTimerChannel(channel)
		}
	}
	g.state.waiting = nil
	g.state.hasStackWaiters = false
	g.setResumeFunc(callCancelHandler)
	makeRunnable(g.state, 0)
}

func callCancelHandler() { cancelHandler() }

// RunWithGoroutinesStopped is RunWithWorldStopped, but does not wait for a garbage collection to end.
func RunWithGoroutinesStopped(fn func()) {
	stop := stopGoroutines(0)
	fn()
	startGoroutines(stop)
}

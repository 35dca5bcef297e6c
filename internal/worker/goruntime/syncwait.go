package goruntime

import (
	"reflect"
	"sync"
	"unsafe"
)

// The wait reasons of package sync are consecutive, from runtime.waitReasonSyncCondWait to
// runtime.waitReasonSyncWaitGroupWait. All but the first are waits for a semaphore.
const condWaitReason = 21

// notifyList mirrors runtime.notifyList, the queue of a sync.Cond.
type notifyList struct {
	_ uint32
	// nextTicket is the ticket of the waiter that the next Signal wakes.
	nextTicket  uint32
	_           uintptr
	first, last *channelWaiter
}

// IsWaitingForCond reports whether g is blocked in sync.Cond.Wait.
//
//go:norace
func (g Goroutine) IsWaitingForCond() bool {
	return g.state.status == statusWaiting && g.state.waitReason == condWaitReason
}

// GetSemaphore returns the address, within a mutex or a wait group, of the semaphore on which g is
// blocked, or nil. The world must be stopped.
//
//go:norace
func (g Goroutine) GetSemaphore() unsafe.Pointer {
	reason := g.state.waitReason
	if g.state.status != statusWaiting || reason <= condWaitReason || reason > waitGroupWaitReason || g.state.waiting == nil {
		return nil
	}
	return g.state.waiting.getElement()
}

// AbortSemaphoreWaits makes waiters, which must be the first in the queue of semaphore, resume in exit, which
// must not return. The caller must overwrite the mutex or wait group. The world must be stopped.
//
//go:norace
func AbortSemaphoreWaits(semaphore unsafe.Pointer, waiters []Goroutine, exit func()) {
	for _, g := range waiters {
		g.setResumeFunc(exit)
	}
	for range waiters {
		releaseSemaphore((*uint32)(semaphore), false, 0)
	}
}

// GetCond returns the Cond for which g waits; see IsWaitingForCond. The world must be stopped.
//
//go:nocheckptr
//go:norace
func (g Goroutine) GetCond() *sync.Cond {
	queue, _ := reflect.TypeFor[sync.Cond]().FieldByName("notify")
	return (*sync.Cond)(unsafe.Add(g.state.waiting.getElement(), -int(queue.Offset)))
}

// AbortCondWait makes g, for which IsWaitingForCond is true, resume in exit, which must not return. g
// leaves with the next ticket, and the waiters before it advance by one, so each later signal wakes another
// goroutine. It does nothing while one of those has a ticket but is not yet blocked. The world must be stopped.
//
//go:norace
func (g Goroutine) AbortCondWait(exit func()) {
	waiter := g.state.waiting
	list := (*notifyList)(waiter.getElement())
	position := waiter.ticket - list.nextTicket
	var earlier []*channelWaiter
	var previous *channelWaiter
	for other := list.first; other != nil; other = other.next {
		if other.ticket-list.nextTicket < position {
			earlier = append(earlier, other)
		}
		if other.next == waiter {
			previous = other
		}
	}
	isQueued := previous != nil || list.first == waiter // otherwise a signal is waking g
	if !isQueued || len(earlier) != int(position) {
		return
	}
	for _, other := range earlier {
		other.ticket++
	}
	list.nextTicket++
	if previous == nil {
		list.first = waiter.next
	} else {
		previous.next = waiter.next
	}
	if list.last == waiter {
		list.last = previous
	}
	g.state.waiting = nil // the code after the wait would clear it, and the runtime reuses g
	g.setResumeFunc(exit)
	makeRunnable(g.state, 0)
}

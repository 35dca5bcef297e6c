package goruntime

import (
	"reflect"
	"runtime"
	"slices"
	"sync"
	"unsafe"
)

// These are runtime.waitReasonSyncMutexLock and the three wait reasons that follow it.
const (
	mutexWaitReason = condWaitReason + 1 + iota
	readerWaitReason
	writerWaitReason
	waitGroupWaitReason
)

// mutexState mirrors internal/sync.Mutex.
type mutexState struct {
	state     int32
	semaphore uint32
}

// The state of a mutex has three flags, and then its waiter count.
const (
	mutexLocked = 1 << iota
	mutexWoken
	mutexStarving
	mutexWaiter
)

// readWriteMutexState mirrors sync.RWMutex.
type readWriteMutexState struct {
	writerMutex                      sync.Mutex
	writerSemaphore, readerSemaphore uint32
	// readerCount counts the active and the blocked readers. A writer subtracts maxReaderCount from it.
	readerCount int32
	// activeReaderCount counts the readers for which a writer waits.
	activeReaderCount int32
}

const maxReaderCount = 1 << 30

// waitGroupState mirrors sync.WaitGroup. Its state has the counter in the high half, and the waiter count in the low.
type waitGroupState struct {
	_         struct{}
	state     uint64
	semaphore uint32
}

// IsWaitingForSemaphore reports whether g is blocked on a Mutex, an RWMutex or a WaitGroup.
//
//go:norace
func (g Goroutine) IsWaitingForSemaphore() bool {
	reason := g.state.waitReason
	return g.state.status&^statusScanBit == statusWaiting && mutexWaitReason <= reason && reason <= waitGroupWaitReason
}

// AbortSemaphoreWait is AbortChannelWait for a goroutine for which IsWaitingForSemaphore is true. It keeps the
// mutex or WaitGroup usable, and does nothing while a release is in progress.
//
//go:nocheckptr
//go:norace
func (g Goroutine) AbortSemaphoreWait() {
	semaphore := g.GetSemaphore()
	if semaphore == nil || *(*uint32)(semaphore) != 0 {
		return
	}
	getOwner := func(offset uintptr) unsafe.Pointer { return unsafe.Add(semaphore, -int(offset)) }
	exit := callCancelHandler
	isRemoved := false
	switch g.state.waitReason {
	case mutexWaitReason:
		isRemoved = (*mutexState)(getOwner(unsafe.Offsetof(mutexState{}.semaphore))).removeWaiter()
	case readerWaitReason:
		isRemoved = (*readWriteMutexState)(getOwner(unsafe.Offsetof(readWriteMutexState{}.readerSemaphore))).removeReader()
	case writerWaitReason:
		exit, isRemoved = (*readWriteMutexState)(getOwner(unsafe.Offsetof(readWriteMutexState{}.writerSemaphore))).removeWriter()
	case waitGroupWaitReason:
		isRemoved = (*waitGroupState)(getOwner(unsafe.Offsetof(waitGroupState{}.semaphore))).removeWaiter()
	}
	if !isRemoved {
		return
	}
	if IsRaceEnabled && (g.state.waitReason != mutexWaitReason || slices.Contains(g.ListCallerNames(), "sync.(*RWMutex).Lock")) {
		exit = enableRaceDetectorBefore(exit) // RWMutex and WaitGroup disable it while they wait
	}
	g.leaveSemaphoreQueue(semaphore, exit)
}

// removeWaiter uncounts a blocked goroutine, unless an Unlock may be waking it.
func (mutex *mutexState) removeWaiter() bool {
	if mutex.state&(mutexLocked|mutexWoken) != mutexLocked || mutex.state < mutexWaiter {
		return false
	}
	mutex.state -= mutexWaiter
	if mutex.state < mutexWaiter { // a starving mutex must have a waiter
		mutex.state &^= mutexStarving
	}
	return true
}

// removeWaiter uncounts a blocked goroutine, unless a Done is waking it.
func (group *waitGroupState) removeWaiter() bool {
	if group.state>>32 == 0 || uint32(group.state) == 0 {
		return false
	}
	group.state--
	return true
}

// removeReader uncounts a blocked reader, unless an Unlock is waking it.
func (mutex *readWriteMutexState) removeReader() bool {
	if mutex.readerCount >= 0 {
		return false
	}
	mutex.readerCount--
	return true
}

// removeWriter uncounts the writer that waits for the active readers. The writer must resume in exit, which
// wakes the readers that it has blocked, and unblocks the next writer.
func (mutex *readWriteMutexState) removeWriter() (exit func(), isRemoved bool) {
	// RUnlock decrements the two counts in turn, and their difference is wrong in between.
	if mutex.activeReaderCount <= 0 || isAnyGoroutineCalling("sync.(*RWMutex).RUnlock") {
		return nil, false
	}
	mutex.readerCount += maxReaderCount
	blockedCount := mutex.readerCount - mutex.activeReaderCount
	mutex.activeReaderCount = 0
	return func() {
		for range blockedCount {
			releaseSemaphore(&mutex.readerSemaphore, false, 0)
		}
		mutex.writerMutex.Unlock()
		cancelHandler()
	}, true
}

// isAnyGoroutineCalling reports whether function, which must not block, is among the innermost of a goroutine. The
// world must be stopped.
func isAnyGoroutineCalling(function string) (isCalling bool) {
	forEachGoroutine(func(state *goroutineState) {
		status := state.status &^ statusScanBit
		isSuspended := status == statusRunnable || status == statusPreempted || (status == statusWaiting && state.waiting == nil)
		isCalling = isCalling || (isSuspended && slices.Contains(Goroutine{state}.ListCallerNames(), function))
	})
	return isCalling
}

// semaphoreRoot mirrors runtime.semaRoot, which has the queues of the semaphores with one hash.
type semaphoreRoot struct {
	_ uintptr
	// treap has the first waiter of each semaphore, ordered by address. The others follow it through nextCase.
	treap       *channelWaiter
	waiterCount uint32
}

// findFirstWaiter returns the head of the queue of semaphore, or nil.
func (root *semaphoreRoot) findFirstWaiter(semaphore unsafe.Pointer) *channelWaiter {
	node := root.treap
	for node != nil && node.getElement() != semaphore {
		if uintptr(semaphore) < uintptr(node.getElement()) {
			node = node.previous
		} else {
			node = node.next
		}
	}
	return node
}

const semaphoreRootCount = 251

// findSemaphoreRoot mirrors runtime.semTable.rootFor. Each root is padded to a cache line.
//
//go:nocheckptr
func findSemaphoreRoot(semaphore unsafe.Pointer) *semaphoreRoot {
	rootSize := uintptr(64)
	if runtime.GOARCH == "arm64" {
		rootSize = 128
	}
	return (*semaphoreRoot)(unsafe.Add(unsafe.Pointer(&semaphoreRoots), uintptr(semaphore)>>3%semaphoreRootCount*rootSize))
}

// leaveSemaphoreQueue removes g from the queue of semaphore, whose value must be zero, and makes it resume in exit.
//
//go:nocheckptr
func (g Goroutine) leaveSemaphoreQueue(semaphore unsafe.Pointer, exit func()) {
	waiter := g.state.waiting
	g.setResumeFunc(exit)
	root := findSemaphoreRoot(semaphore)
	first := root.findFirstWaiter(semaphore)
	if waiter == first {
		releaseSemaphore((*uint32)(semaphore), false, 0)
		*(*uint32)(semaphore) = 0 // g does not acquire it
		return
	}
	previous := first
	for previous.nextCase != waiter {
		previous = previous.nextCase
	}
	previous.nextCase = waiter.nextCase
	if first.nextCase == nil {
		first.tail = nil
	} else if first.tail == unsafe.Pointer(waiter) {
		first.tail = unsafe.Pointer(previous)
	}
	root.waiterCount--
	g.state.waiting = nil
	makeRunnable(g.state, 0)
}

// setResumeFunc makes the blocked goroutine g call exit, which must not return, when it is woken.
//
//go:norace
func (g Goroutine) setResumeFunc(exit func()) {
	pushCall(&g.state.registers, reflect.ValueOf(exit).UnsafePointer(), GetInterfaceData(exit))
}

package goruntime

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"
)

func checkWaitMarks() error {
	if !hasRestrictedLinknames {
		return nil
	}
	label := NewLabel()
	wake := make(chan struct{})
	defer close(wake)
	SetLabel(label)
	go func() {
		for range wake {
		}
	}()
	SetLabel(nil)
	waitUntilBlocked := func() (mark WaitMark) {
		for isBlocked := false; !isBlocked; runtime.Gosched() {
			RunWithWorldStopped(func() {
				ForEachLabeledGoroutine(func(g Goroutine, other Label) {
					if other == label {
						mark, isBlocked = g.MarkWait()
					}
				})
			})
		}
		return mark
	}
	wake <- struct{}{}
	first := waitUntilBlocked()
	second := waitUntilBlocked()
	wake <- struct{}{}
	return errors.Join(
		expectEqual("the mark of a goroutine that stayed blocked", second, first),
		expectEqual("the change of the mark of a goroutine that ran", waitUntilBlocked() != first, true))
}

// checkCancellation aborts a blocked select, and then faults as a poll does in the deferred call.
func checkCancellation() error {
	if !hasRestrictedLinknames || !CanExitWithoutDefers {
		return nil
	}
	handledCount := 0
	SetCancelHandler(func() {
		handledCount++
		runtime.Goexit()
	})
	started := make(chan Goroutine, 1)
	exited := make(chan struct{})
	unused := make(chan int)
	go func() {
		defer close(exited)
		defer func() {
			defer func() { _ = recover() }() // the fault is a panic unless it is intercepted
			GetCurrentGoroutine().SetCanceled(true)
			handledCount += int(*(*byte)(unsafe.Add(unsafe.Pointer(nil), pollFaultAddress)))
		}()
		started <- GetCurrentGoroutine()
		select {
		case unused <- 1:
		case <-unused:
		case <-time.After(checkTimeout):
		}
	}()
	g := <-started
	function := ""
	for ; function == ""; runtime.Gosched() {
		RunWithGoroutinesStopped(func() {
			if g.IsWaitingForChannel() {
				function = g.GetWaitingFunction()
				g.AbortChannelWait()
			}
		})
	}
	<-exited
	queues := *(**channelQueues)(unsafe.Pointer(&unused))
	expectedCount := 1
	if interceptsPollFaults {
		expectedCount = 2
	}
	return errors.Join(
		expectEqual("the blocked function", strings.Contains(function, "checkCancellation"), true),
		expectEqual("the wait queues", [2]waitQueue{queues.senders, queues.receivers}, [2]waitQueue{}),
		expectEqual("the number of calls of the cancel handler", handledCount, expectedCount))
}

// startWaiter calls wait on a new goroutine, and returns once isBlocked is true for that. The result aborts the wait.
func startWaiter(wait func(), isBlocked func(Goroutine) bool, abort func(Goroutine)) (end func()) {
	started := make(chan Goroutine, 1)
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		started <- GetCurrentGoroutine()
		wait()
	}()
	g := <-started
	for !isBlocked(g) {
		runtime.Gosched()
	}
	return func() {
		RunWithGoroutinesStopped(func() { abort(g) })
		<-exited
	}
}

// checkSemaphoreWaits aborts the waiters in the reverse order of their arrival.
func checkSemaphoreWaits() error {
	if !hasRestrictedLinknames || !CanExitWithoutDefers || IsRaceEnabled {
		return nil
	}
	SetCancelHandler(runtime.Goexit)
	var mutex sync.Mutex
	var sharedMutex sync.RWMutex
	var group sync.WaitGroup
	mutex.Lock()
	sharedMutex.RLock()
	group.Add(1)
	var ends []func()
	for _, wait := range []func(){mutex.Lock, mutex.Lock, sharedMutex.Lock, sharedMutex.RLock, group.Wait} {
		ends = append(ends, startWaiter(wait, Goroutine.IsWaitingForSemaphore, Goroutine.AbortSemaphoreWait))
	}
	cond := sync.NewCond(new(sync.RWMutex).RLocker())
	for range 2 {
		cond.L.Lock()
		ends = append(ends, startWaiter(cond.Wait, Goroutine.IsWaitingForCond, func(g Goroutine) { g.AbortCondWait(runtime.Goexit) }))
	}
	for _, end := range slices.Backward(ends) {
		end()
	}
	mutexErr := expectEqual("the mutex", *(*mutexState)(unsafe.Pointer(&mutex)), mutexState{state: mutexLocked})
	NewLockGuard(&mutex).Release()
	mutex.Lock()
	defer mutex.Unlock()
	sharedMutex.RUnlock()
	return errors.Join(mutexErr,
		expectEqual("the result of RWMutex.TryLock", sharedMutex.TryLock(), true),
		expectEqual("the wait group", *(*waitGroupState)(unsafe.Pointer(&group)), waitGroupState{state: 1 << 32}))
}

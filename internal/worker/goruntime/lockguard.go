package goruntime

import (
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"
)

// A LockGuard detects whether a mutex has been unlocked since a goroutine locked it. A mutex records no owner,
// so the guard queues a sentinel goroutine as the first waiter, and sets the starvation mode. The next Unlock then
// always wakes the sentinel, which passes the mutex on.
type LockGuard struct {
	locker sync.Locker
	// mutex is locker, or the mutex that its writers hold.
	mutex        *mutexState
	sentinel     Goroutine
	sentinelMark WaitMark
}

// findMutex returns the *sync.Mutex or *sync.RWMutex that locker is or embeds, or nil.
func findMutex(locker sync.Locker) sync.Locker {
	pointer := reflect.ValueOf(locker)
	for pointer.Kind() == reflect.Pointer && pointer.Elem().Kind() == reflect.Struct {
		switch mutex := pointer.Interface().(type) {
		case *sync.Mutex:
			return mutex
		case *sync.RWMutex:
			return mutex
		}
		holder := pointer.Elem()
		pointer = reflect.Value{}
		for field, value := range holder.Fields() {
			if field.Anonymous && field.IsExported() && reflect.PointerTo(field.Type).Implements(reflect.TypeFor[sync.Locker]()) {
				pointer = value.Addr()
			}
		}
	}
	return nil
}

// NewLockGuard returns a guard of locker, which the caller has locked. It returns nil
// unless locker is or embeds a Mutex or an RWMutex.
//
//go:nocheckptr
func NewLockGuard(locker sync.Locker) *LockGuard {
	locker = findMutex(locker)
	if locker == nil {
		return nil
	}
	BeginUntracked()
	defer EndUntracked()
	guard := &LockGuard{locker: locker, mutex: (*mutexState)(GetInterfaceData(locker))}
	if atomic.LoadInt32(&guard.mutex.state)&mutexLocked == 0 { // the methods of locker do not lock the mutex that it embeds
		return nil
	}
	retryWithGoroutinesStopped(guard.mutex.addFirstWaiter)
	started := make(chan Goroutine)
	go guard.mutex.runSentinel(started)
	guard.sentinel = <-started
	retryWithGoroutinesStopped(func() bool {
		if !guard.IsBlocking(guard.sentinel) {
			return false
		}
		guard.sentinelMark, _ = guard.sentinel.MarkWait()
		return true
	})
	return guard
}

// retryWithGoroutinesStopped calls attempt in RunWithGoroutinesStopped until it returns true.
func retryWithGoroutinesStopped(attempt func() bool) {
	for isDone := false; !isDone; {
		runtime.Gosched()
		RunWithGoroutinesStopped(func() { isDone = attempt() })
	}
}

// addFirstWaiter counts a waiter of the locked mutex, and sets the starvation mode. It fails while an earlier
// waiter is not queued, since that could still become the first. The world must be stopped.
func (mutex *mutexState) addFirstWaiter() bool {
	semaphore := unsafe.Pointer(&mutex.semaphore)
	var queuedCount int32
	for waiter := findSemaphoreRoot(semaphore).findFirstWaiter(semaphore); waiter != nil; waiter = waiter.nextCase {
		queuedCount++
	}
	if mutex.state&mutexWoken != 0 || queuedCount != mutex.state/mutexWaiter {
		return false
	}
	mutex.state = (mutex.state + mutexWaiter) | mutexStarving
	return true
}

// runSentinel is the waiter that addFirstWaiter has counted. Once it is woken it follows the protocol of
// Mutex.Lock, but unlocks immediately and never waits again.
//
//go:nocheckptr
func (mutex *mutexState) runSentinel(started chan<- Goroutine) {
	BeginUntracked()
	defer EndUntracked()
	started <- GetCurrentGoroutine()
	acquireMutexSemaphore(&mutex.semaphore, true, 0)
	state := atomic.LoadInt32(&mutex.state)
	if state&mutexStarving != 0 {
		atomic.AddInt32(&mutex.state, mutexLocked-mutexWaiter-mutexStarving)
	} else { // a new waiter has taken the handoff, and ended the starvation mode
		for !atomic.CompareAndSwapInt32(&mutex.state, state, state&^mutexWoken|mutexLocked) {
			state = atomic.LoadInt32(&mutex.state)
		}
	}
	if state&mutexLocked == 0 {
		(*sync.Mutex)(unsafe.Pointer(mutex)).Unlock()
	}
}

// IsBlocking reports whether g waits for the guarded mutex. The world must be stopped.
func (guard *LockGuard) IsBlocking(g Goroutine) bool {
	return g.GetSemaphore() == unsafe.Pointer(&guard.mutex.semaphore)
}

// Release unlocks the mutex, unless it has been unlocked since NewLockGuard. The goroutine that locked it
// must not be able to unlock it concurrently.
func (guard *LockGuard) Release() {
	var mark WaitMark
	RunWithGoroutinesStopped(func() { mark, _ = guard.sentinel.MarkWait() })
	if mark == guard.sentinelMark {
		guard.locker.Unlock()
	}
}

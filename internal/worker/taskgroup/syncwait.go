package taskgroup

import (
	"strings"
	"sync"
	"unsafe"

	"gotestcell/internal/worker/goruntime"
)

// AbortSyncWaits ends the goroutines of the stopped group that wait for a sync.Cond, or for a mutex or
// wait group that isRestored selects by an address within it. They would otherwise consume the wakeups
// of later goroutines. The world must be stopped.
func (group *Group) AbortSyncWaits(isRestored func(unsafe.Pointer) bool) {
	if !goruntime.CanExitWithoutDefers {
		return
	}
	var condWaiters []goruntime.Goroutine
	semaphoreWaiters := map[unsafe.Pointer][]goruntime.Goroutine{}
	goruntime.ForEachLabeledGoroutine(func(g goruntime.Goroutine, label goruntime.Label) {
		switch semaphore := g.GetSemaphore(); {
		case label != group.label:
		case semaphore != nil && isRestored(semaphore):
			semaphoreWaiters[semaphore] = append(semaphoreWaiters[semaphore], g)
		case g.IsWaitingForCond() && IsUserFunction(g.GetWaitingFunction()):
			condWaiters = append(condWaiters, g)
		}
	})
	for semaphore, waiters := range semaphoreWaiters {
		goruntime.AbortSemaphoreWaits(semaphore, waiters, exitAbortedWaiter)
	}
	for _, g := range condWaiters {
		g.AbortCondWait(exitAbortedWaiter)
	}
}

// exitAbortedWaiter runs no deferred call, which could unlock a mutex that the goroutine does not hold.
func exitAbortedWaiter() {
	if group := Current(); group != nil {
		group.removeGoroutine()
	}
	goruntime.ExitWithoutDefers()
}

// exitCondWait exits a member whose Cond.Wait was aborted. Its deferred calls may unlock locker, so it
// locks that first. A guard unlocks it if they do not, since the statement that would is never reached.
func (group *Group) exitCondWait(locker sync.Locker) {
	if group.skipDefers.Load() && !group.options.AlwaysUnwind {
		group.exitGoroutine(true)
	}
	group.BeginCleanup() // locker may be notebook code
	locker.Lock()
	if guard := goruntime.NewLockGuard(locker); guard != nil {
		group.mu.Lock()
		chain := group.listCallChain(goruntime.GetCurrentGoroutine())
		member := chain[len(chain)-1]
		group.lockGuards[member] = append(group.lockGuards[member], guard)
		group.mu.Unlock()
	}
	Halt()
}

func isCondWait(functionName string) bool {
	return functionName == "sync.(*Cond).Wait" || strings.HasSuffix(functionName, "/taskgroup.(*Group).exitCondWait")
}

// releaseLockGuards unlocks what exitCondWait has locked for g, and g has not unlocked. The caller holds group.mu.
func (group *Group) releaseLockGuards(g goruntime.Goroutine) {
	for _, guard := range group.lockGuards[g] {
		guard.Release()
	}
	delete(group.lockGuards, g)
}

// resolveSelfDeadlocks unlocks each mutex that exitCondWait has locked for a member whose deferred call
// waits for it. The caller holds group.mu.
func (group *Group) resolveSelfDeadlocks() {
	for g, guards := range group.lockGuards {
		for _, guard := range guards {
			isBlocked := false
			if g.IsWaitingForSemaphore() {
				goruntime.RunWithGoroutinesStopped(func() { isBlocked = guard.IsBlocking(g) })
			}
			if isBlocked {
				guard.Release()
			}
		}
	}
}

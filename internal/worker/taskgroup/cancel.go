package taskgroup

import (
	"runtime"

	"gotestcell/internal/worker/goruntime"
)

// IsUserFunction reports whether the function with this name is code of the notebook or of a local
// package. All their waits for a channel or in package sync are aborted.
var IsUserFunction = func(name string) bool { return false }

// Halt exits the calling goroutine, which has been canceled.
func Halt() {
	goroutines{}.Check()
	runtime.Goexit()
}

// GetDoneChannel returns a channel that is closed when the calling goroutine must call Halt.
func GetDoneChannel() <-chan struct{} {
	group := Current()
	// In a synctest bubble, a wait on a channel from outside would keep time from advancing.
	if group == nil || goruntime.IsInBubble() {
		return nil
	}
	group.mu.Lock()
	defer group.mu.Unlock()
	current := group.cleanups[goruntime.GetGoroutineID()]
	if current == nil || current.isExpired {
		return group.done
	}
	if current.done == nil {
		current.done = make(chan struct{})
	}
	return current.done
}

// forEachCancelable calls visit for each goroutine of the group that has no cleanup in progress. The
// caller holds group.mu.
func (group *Group) forEachCancelable(visit func(goruntime.Goroutine)) {
	goruntime.ForEachLabeledGoroutine(func(g goruntime.Goroutine, label goruntime.Label) {
		if label != group.label {
			return
		}
		if current := group.cleanups[g.GetID()]; current == nil || current.isExpired {
			visit(g)
		}
	})
}

// cancelGoroutines aborts the waits of the stopped group and, if it has members, marks its
// goroutines as canceled. The runtime cannot resume a goroutine that it has reported as leaked, so such
// a member is removed instead. The caller holds group.mu.
func (group *Group) cancelGoroutines() {
	group.resolveSelfDeadlocks()
	hasMembers := group.hasMembers()
	needsStop := false
	group.forEachCancelable(func(g goruntime.Goroutine) {
		isBlocked := g.IsWaitingForChannel() || g.IsWaitingForSemaphore() || ((g.IsWaitingForIO() || g.IsWaitingForCond() || g.IsWaitingForCoroutine()) && group.isMember(g))
		needsStop = needsStop || isBlocked || (hasMembers && (g.IsLeaked() || !g.IsCanceled()))
	})
	if len(group.cancelCallbacks) > 0 {
		defer group.forEachCancelable(group.runCancelCallback) // after the marks, so that no code sees the failed call
	}
	if !needsStop {
		return
	}
	var leaked []goruntime.Goroutine
	goruntime.RunWithGoroutinesStopped(func() {
		group.adoptCoroutines()
		group.forEachCancelable(func(g goruntime.Goroutine) {
			g.SetCanceled(hasMembers)
			if g.IsLeaked() {
				leaked = append(leaked, g)
			} else {
				group.abortWait(g)
			}
		})
	})
	group.hasCanceledGoroutines = hasMembers
	for _, g := range leaked {
		group.removeGoroutineLocked(g)
	}
}

// uncancelGoroutines lets the goroutines that libraries started in a stopped group outlive its members,
// as those of a server that a testcell outputs do. The caller holds group.mu.
func (group *Group) uncancelGoroutines() {
	if group.hasCanceledGoroutines {
		group.hasCanceledGoroutines = false
		group.forEachCancelable(func(g goruntime.Goroutine) { g.SetCanceled(false) })
	}
}

// cancelOverflowedGoroutines marks each goroutine whose stack exceeds Go's limit as canceled.
func cancelOverflowedGoroutines() {
	needsStop := false
	goruntime.ForEachLargeGoroutine(overflowSize, func(g goruntime.Goroutine) { needsStop = needsStop || !g.IsCanceled() })
	if needsStop {
		goruntime.RunWithGoroutinesStopped(func() {
			goruntime.ForEachLargeGoroutine(overflowSize, func(g goruntime.Goroutine) { g.SetCanceled(true) })
		})
	}
}

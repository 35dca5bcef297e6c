package taskgroup

import (
	"maps"
	"slices"
	"time"
	"unsafe"

	"gotestcell/internal/worker/goruntime"
)

const (
	// cleanupTimeout is how long the deferred calls of a stopped goroutine are exempt from cancellation.
	cleanupTimeout = 2 * time.Second
	// maxCleanupAttempts is the number of such periods per goroutine. The second one lets the remaining
	// deferred calls run after one that timed out.
	maxCleanupAttempts = 2
)

// A cleanup is the period in which a goroutine of a stopped group runs its deferred calls. Group.mu
// guards its fields. The watcher times it, because the goroutine may have synctest's clock.
type cleanup struct {
	attempt   int
	deadline  time.Time // zero until the watcher's next tick
	isExpired bool
	done      chan struct{} // closed on expiry; nil until the goroutine blocks
}

// BeginCleanup exempts the calling goroutine from cancellation for cleanupTimeout, if the group is
// stopped. The exemption ends when the goroutine leaves the group.
func (group *Group) BeginCleanup() {
	if !group.IsStopped() {
		return
	}
	id := goruntime.GetGoroutineID()
	group.mu.Lock()
	defer group.mu.Unlock()
	attempt := 1
	if previous := group.cleanups[id]; previous != nil {
		if !previous.isExpired || previous.attempt == maxCleanupAttempts {
			return
		}
		attempt = previous.attempt + 1
	}
	if !group.skipDefers.Load() {
		group.cleanups[id] = &cleanup{attempt: attempt}
		group.cleanupEventCount++
		goruntime.ClearCanceled()
		for _, caller := range group.listCallChain(goruntime.GetCurrentGoroutine())[1:] { // these are suspended
			group.cleanups[caller.GetID()] = group.cleanups[id]
			caller.SetCanceled(false)
		}
	}
}

// findCleanup returns the cleanup that exempts the calling goroutine from cancellation, or nil.
func (group *Group) findCleanup() *cleanup {
	if !group.IsStopped() {
		return nil
	}
	group.mu.Lock()
	defer group.mu.Unlock()
	if current := group.cleanups[goruntime.GetGoroutineID()]; current != nil && !current.isExpired {
		return current
	}
	return nil
}

// joinCleanup adds the calling goroutine to parent, unless that has ended: the deferred call that started
// the goroutine may wait for it. They share one deadline, so a goroutine cannot restart itself indefinitely.
func (group *Group) joinCleanup(parent *cleanup) {
	group.mu.Lock()
	defer group.mu.Unlock()
	if slices.Contains(slices.Collect(maps.Values(group.cleanups)), parent) {
		group.cleanups[goruntime.GetGoroutineID()] = parent
		goruntime.ClearCanceled()
	}
}

// expireCleanups ends the cleanups whose deadline is before now, or all if the group is killed, and
// reports whether there were any. The caller holds group.mu.
func (group *Group) expireCleanups(now time.Time) (hasExpired bool) {
	for _, current := range group.cleanups {
		if current.deadline.IsZero() {
			current.deadline = now.Add(cleanupTimeout)
		}
		if current.isExpired || (now.Before(current.deadline) && !group.skipDefers.Load()) {
			continue
		}
		current.isExpired = true
		if current.done != nil {
			close(current.done)
		}
		group.cleanupEventCount++
		hasExpired = true
	}
	return hasExpired
}

// observeCleanups returns the number of times that a cleanup began or expired, and whether one is in progress.
func (group *Group) observeCleanups() (eventCount int, isInProgress bool) {
	group.mu.Lock()
	defer group.mu.Unlock()
	for _, current := range group.cleanups {
		isInProgress = isInProgress || !current.isExpired
	}
	return group.cleanupEventCount, isInProgress
}

// WaitForExit waits for the members of stopped groups, and reports whether all have exited. It returns
// false after a gracePeriod in which none ran its deferred calls, or when their time limit has passed.
func WaitForExit(gracePeriod time.Duration, groups ...*Group) bool {
	deadline := time.Now().Add(maxCleanupAttempts*cleanupTimeout + 2*gracePeriod)
	timer := time.NewTimer(gracePeriod)
	defer timer.Stop()
	previousEventCount := 0
	for index := 0; index < len(groups); {
		select {
		case <-groups[index].Idle():
			goruntime.AcquireRaceEdge(unsafe.Pointer(groups[index]))
			index++
		case now := <-timer.C:
			totalEventCount := 0
			hasCleanup := false
			for _, group := range groups {
				eventCount, isInProgress := group.observeCleanups()
				totalEventCount += eventCount
				hasCleanup = hasCleanup || isInProgress
			}
			if now.After(deadline) || (!hasCleanup && totalEventCount == previousEventCount) {
				return false
			}
			previousEventCount = totalEventCount
			timer.Reset(gracePeriod)
		}
	}
	return true
}

package taskgroup

import (
	"runtime/debug"
	"runtime/metrics"
	"time"

	"gotestcell/internal/rt"
	"gotestcell/internal/worker/goruntime"
)

const (
	// overflowSize is the smallest stack size that compiled Go rejects. The worker allows it, so the
	// overflow can be detected while half of the stack is unused.
	overflowSize = 1 << 30

	tickInterval = 5 * time.Millisecond
	// Cancellation is repeated for continuousCancelTicks after a stop, and then once in every
	// cancelPeriodTicks, so that a member blocked in a library does not slow other code indefinitely.
	continuousCancelTicks = 20
	cancelPeriodTicks     = 40
	// retentionTicks is how long an empty group stays registered, for goroutines that libraries
	// started in it.
	retentionTicks = 10
)

// watcher repeats cancellations, and sets the flags of package rt. It runs only while a group is registered.
type watcher struct {
	// mu guards the fields below.
	mu               goruntime.UntrackedMutex
	idleTicks        map[*Group]int
	ticksSinceCancel int
}

var groupWatcher = watcher{idleTicks: map[*Group]int{}, ticksSinceCancel: continuousCancelTicks}

func init() { debug.SetMaxStack(overflowSize) }

func (w *watcher) addGroup(group *Group) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.idleTicks) == 0 {
		go w.runLoop()
	}
	w.idleTicks[group] = 0
}

func (w *watcher) signalCancel() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ticksSinceCancel = 0
	rt.CancelRequested.Store(true)
	rt.CancelPending.Store(true)
}

func (w *watcher) runLoop() {
	goruntime.BeginIgnoreAccesses() // it was started in an untracked section, so nothing is ordered before it
	defer goruntime.EndIgnoreAccesses()
	goruntime.SetLabel(nil)
	stacks := []metrics.Sample{{Name: "/memory/classes/heap/stacks:bytes"}}
	ticker := goruntime.StartTicker(tickInterval)
	defer ticker.Stop()
	for range ticker.C {
		metrics.Read(stacks)
		mayOverflow := stacks[0].Value.Uint64() >= overflowSize
		if mayOverflow {
			cancelOverflowedGoroutines()
		}
		if !mayOverflow && !rt.CancelPending.Load() && w.hasRunningGroup() {
			goruntime.FoldPolls()
		}
		if !w.updateFlags(mayOverflow) {
			return
		}
	}
}

func (w *watcher) hasRunningGroup() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for group := range w.idleTicks {
		if group.hasMembers() {
			return true
		}
	}
	return false
}

// updateFlags unregisters idle groups and recomputes the flags. It reports whether any group remains.
func (w *watcher) updateFlags(mayOverflow bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	stopping := false
	for group := range w.idleTicks {
		// A group calls the watcher with its own lock held, so Lock could deadlock here.
		if !group.mu.TryLock() {
			stopping = stopping || group.IsStopped()
			continue
		}
		if len(group.cleanups) > 0 && group.expireCleanups(time.Now()) {
			w.ticksSinceCancel = 0
		}
		if group.hasMembers() && group.IsStopped() && w.isCancelTick() {
			group.cancelGoroutines()
		}
		if group.hasMembers() {
			w.idleTicks[group] = 0
		} else {
			w.idleTicks[group]++
		}
		if w.idleTicks[group] > retentionTicks {
			delete(w.idleTicks, group)
			groupsByLabel.Delete(group.label)
			latestGroup.CompareAndSwap(group, nil)
		}
		stopping = stopping || (group.IsStopped() && (group.hasMembers() || w.ticksSinceCancel < 2))
		group.mu.Unlock()
	}
	w.ticksSinceCancel++
	rt.CancelPending.Store(stopping)
	rt.CancelRequested.Store((mayOverflow && len(w.idleTicks) > 0) || (stopping && w.isCancelTick()))
	return len(w.idleTicks) > 0
}

func (w *watcher) isCancelTick() bool {
	return w.ticksSinceCancel < continuousCancelTicks || w.ticksSinceCancel%cancelPeriodTicks == 0
}

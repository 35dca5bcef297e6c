package taskgroup

import "gotestcell/internal/worker/goruntime"

// A goroutine that waits in next or stop of iter.Pull can resume only when its coroutine yields or exits. So a stopped
// group adopts that coroutine, even from another group, and cancels it as a member. iter.Pull then propagates the
// exit to the caller.

// adoptionDelayTicks is the number of cancellations that one call of another group's coroutine must outlast. An
// iterator that yields before that stays usable.
const adoptionDelayTicks = 3

// A coroutineCall is the wait of a goroutine of a stopped group for a coroutine.
type coroutineCall struct {
	caller     goruntime.Goroutine
	callerMark goruntime.WaitMark
	tickCount  int
	// originalLabel is the label of the coroutine before its adoption.
	originalLabel goruntime.Label
	isAdopted     bool
}

// adoptCoroutines moves the coroutines for which members wait into the group. The world must be stopped, and the
// caller holds group.mu.
func (group *Group) adoptCoroutines() {
	isOwn := map[goruntime.Goroutine]bool{}
	var callers []goruntime.Goroutine
	group.forEachCancelable(func(g goruntime.Goroutine) {
		isOwn[g] = true
		if g.IsWaitingForCoroutine() && group.isMember(g) {
			callers = append(callers, g)
		}
	})
	if len(callers) == 0 {
		return
	}
	called := goruntime.FindCalledCoroutines()
	for ; len(callers) > 0; callers = callers[1:] {
		caller := callers[0]
		coroutine, isCalling := called[caller]
		if !isCalling {
			continue
		}
		mark, _ := caller.MarkWait()
		call := group.coroutineCalls[coroutine.GetID()]
		if call == nil {
			call = &coroutineCall{}
			group.coroutineCalls[coroutine.GetID()] = call
		}
		if mark != call.callerMark {
			call.tickCount = 0
		}
		call.caller = caller
		call.callerMark = mark
		call.tickCount++
		// An adopted coroutine's own callee has been running for as long.
		if !call.isAdopted && (isOwn[coroutine] || call.tickCount > adoptionDelayTicks || group.findCoroutineCall(caller) != nil) {
			call.originalLabel = coroutine.SwapLabel(group.label)
			call.isAdopted = true
			callers = append(callers, coroutine)
		}
	}
}

// findCoroutineCall returns the call for which the group has adopted g, or nil. The caller holds group.mu.
func (group *Group) findCoroutineCall(g goruntime.Goroutine) *coroutineCall {
	if len(group.coroutineCalls) == 0 {
		return nil
	}
	if call := group.coroutineCalls[g.GetID()]; call != nil && call.isAdopted {
		return call
	}
	return nil
}

// listCallChain returns g, and each goroutine to which its exit propagates. The caller holds group.mu.
func (group *Group) listCallChain(g goruntime.Goroutine) []goruntime.Goroutine {
	chain := []goruntime.Goroutine{g}
	for call := group.findCoroutineCall(g); call != nil && len(chain) <= len(group.coroutineCalls); call = group.findCoroutineCall(call.caller) {
		chain = append(chain, call.caller)
	}
	return chain
}

// releaseCoroutines returns the adopted coroutines that have yielded to their groups. The caller holds group.mu.
func (group *Group) releaseCoroutines() {
	if len(group.coroutineCalls) == 0 {
		return
	}
	goruntime.RunWithGoroutinesStopped(func() {
		goruntime.ForEachLabeledGoroutine(func(g goruntime.Goroutine, label goruntime.Label) {
			if call := group.findCoroutineCall(g); call != nil && label == group.label {
				g.SwapLabel(call.originalLabel)
			}
		})
	})
	clear(group.coroutineCalls)
}

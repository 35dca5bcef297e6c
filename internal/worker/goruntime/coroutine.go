package goruntime

import (
	"errors"
	"iter"
	"runtime"
	"unsafe"
)

// A coroutine of iter.Pull is a goroutine that runs only while its caller waits in next or stop. Their link is
// a runtime.coro, whose first word is the address of the one that is suspended. Only the coroutine's outermost frame
// refers to that record, at an offset that a probe determines.

// coroutineEntry is the address of runtime.corostart, and coroutineRecordOffset is the distance of the pointer to the
// runtime.coro from the base of the stack. Both are zero if the probe fails.
var coroutineEntry, coroutineRecordOffset = probeCoroutine()

// probeStop makes the closure that refers to the probe's record escape to the heap, which knows its size.
var probeStop func()

//go:nocheckptr
func probeCoroutine() (entry, recordOffset uintptr) {
	if !CanExitWithoutDefers {
		return 0, 0
	}
	const maxFrameSize = 16 * wordSize
	caller := GetCurrentGoroutine()
	var record uintptr
	var coroutine Goroutine
	next, stop := iter.Pull(func(yield func(int) bool) {
		coroutine = GetCurrentGoroutine()
		yield(0)
		for offset := wordSize; offset <= maxFrameSize && *(*uintptr)(toPointer(record)) == caller.GetAddress(); offset += wordSize {
			if *(*uintptr)(toPointer(coroutine.state.stack.hi - offset)) == record {
				entry = coroutine.GetEntry()
				recordOffset = offset
				return
			}
		}
	})
	next()
	probeStop = stop
	closure := GetInterfaceData(probeStop)
	for _, captured := range unsafe.Slice((*unsafe.Pointer)(closure), CountBytesToEnd(closure)/wordSize) {
		if IsOnHeap(captured) && *(*uintptr)(captured) == coroutine.GetAddress() {
			record = uintptr(captured)
			stop()
			break
		}
	}
	return entry, recordOffset
}

//go:nocheckptr
func toPointer(address uintptr) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&address)) }

// IsWaitingForCoroutine reports whether g is suspended in next, stop or yield of iter.Pull.
//
//go:norace
func (g Goroutine) IsWaitingForCoroutine() bool {
	return g.state.status&^statusScanBit == statusWaiting && g.state.waitReason == waitReasonCoroutine
}

// FindCalledCoroutines returns the coroutine for which each goroutine waits in next or stop. The world must be stopped.
//
//go:nocheckptr
//go:norace
func FindCalledCoroutines() map[Goroutine]Goroutine {
	byCaller := map[Goroutine]Goroutine{}
	forEachGoroutine(func(state *goroutineState) {
		slot := state.stack.hi - coroutineRecordOffset
		hasStarted := state.registers[stackPointerIndex] < slot
		if state.startPC != coroutineEntry || state.status&^statusScanBit == statusDead || !hasStarted {
			return
		}
		if suspended := **(***goroutineState)(toPointer(slot)); suspended != nil && suspended != state {
			byCaller[Goroutine{suspended}] = Goroutine{state}
		}
	})
	return byCaller
}

// SwapLabel sets the label of g, and returns the previous one. Unless g is suspended, the world must be stopped.
//
//go:norace
func (g Goroutine) SwapLabel(label Label) Label {
	previous := g.state.labels
	g.state.labels = unsafe.Pointer(label)
	return Label(previous)
}

func checkCoroutines() error {
	if !hasRestrictedLinknames || !CanExitWithoutDefers {
		return nil
	}
	caller := GetCurrentGoroutine()
	var called, expected map[Goroutine]Goroutine
	next, stop := iter.Pull(func(yield func(int) bool) {
		expected = map[Goroutine]Goroutine{caller: GetCurrentGoroutine()}
		runtime.Gosched()
		RunWithGoroutinesStopped(func() { called = FindCalledCoroutines() })
		yield(0)
	})
	defer stop()
	next()
	var suspended map[Goroutine]Goroutine
	RunWithGoroutinesStopped(func() { suspended = FindCalledCoroutines() })
	return errors.Join(
		expectEqual("the coroutine of its caller", called[caller], expected[caller]),
		expectEqual("the number of called coroutines after a yield", len(suspended), 0))
}

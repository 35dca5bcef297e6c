package goruntime

import (
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"gotestcell/internal/worker/goruntime/traceback"
)

// goroutineState mirrors runtime.g up to its profiler labels.
type goroutineState struct {
	stack           stackBounds
	_               [5]uintptr
	registers       [6]uintptr // where a goroutine that is not running resumes
	_               [5]uintptr
	status          uint32
	_               uint32
	id              uint64
	_               uintptr
	waitSince       int64 // the scheduler clears it whenever the goroutine runs
	waitReason      uint8
	_               [3]byte
	isInterrupted   bool // it was preempted by a signal, at an arbitrary instruction
	_               [3]byte
	hasStackWaiters bool
	_               [7]byte
	_               [2]int64
	_               uintptr
	_               [16]byte
	_               uintptr
	// owner and cancelWord are the length and the capacity of the slice g.writebuf. The runtime uses that slice
	// only on system goroutines, and clears it when a goroutine exits.
	owner        uintptr
	cancelWord   uintptr
	_            uintptr
	faultAddress uintptr
	// pollWord is g.sigpc, which the runtime reads only right after a fault. It holds the descriptor on which g
	// waits in the network poller, or the error code of its last wait if that was aborted.
	pollWord    uintptr
	_           uint64
	creatorPC   uintptr
	_           uintptr
	startPC     uintptr
	raceContext uintptr // read by race.go
	waiting     *channelWaiter
	_           [3]uintptr
	labels      unsafe.Pointer
}

// The values of runtime.g.atomicstatus for a goroutine that is not running.
const (
	statusRunnable  = 1
	statusSyscall   = 3
	statusWaiting   = 4
	statusDead      = 6
	statusPreempted = 9
	statusLeaked    = 10
)

// statusScanBit is set in a status while the garbage collector scans the goroutine's stack.
const statusScanBit = 0x1000

// These are runtime.waitReasonIOWait and runtime.waitReasonCoroutine.
const waitReasonIO, waitReasonCoroutine = 2, 38

// stackPointerIndex is the index of runtime.gobuf.sp.
const stackPointerIndex = 0

// closureRegisterIndex is the index of runtime.gobuf.ctxt, which a suspended coroutine does not use.
const closureRegisterIndex = 3

// coroutineMarker has the address that MarkWait stores there.
var coroutineMarker byte

//go:linkname nanotime runtime.nanotime
func nanotime() int64

// A Goroutine is a goroutine's descriptor. The runtime reuses it after the goroutine exits.
type Goroutine struct{ state *goroutineState }

// ForEachLabeledGoroutine calls visit for each goroutine that has a label. Unless the world is
// stopped, it may omit one that starts during the call.
func ForEachLabeledGoroutine(visit func(Goroutine, Label)) {
	forEachGoroutine(func(state *goroutineState) {
		if label := state.labels; label != nil { // the runtime clears it when the goroutine exits
			visit(Goroutine{state}, resolveLabel(label))
		}
	})
}

// ForEachLargeGoroutine is ForEachLabeledGoroutine for the goroutines whose stack has at least minSize bytes.
//
//go:norace
func ForEachLargeGoroutine(minSize uintptr, visit func(Goroutine)) {
	forEachGoroutine(func(state *goroutineState) {
		if state.stack.hi-state.stack.lo >= minSize {
			visit(Goroutine{state})
		}
	})
}

// GetEntryName returns the name of the function with which g started.
func (g Goroutine) GetEntryName() string { return runtime.FuncForPC(g.state.startPC).Name() }

// GetEntry returns the address of the function with which g started.
func (g Goroutine) GetEntry() uintptr { return g.state.startPC }

// GetCreator returns an address in the go statement that started g.
func (g Goroutine) GetCreator() uintptr { return g.state.creatorPC - 1 }

// GetID returns the id that tracebacks print for g.
//
//go:norace
func (g Goroutine) GetID() uint64 {
	if !CanExitWithoutDefers { // only the calling goroutine has a descriptor
		return traceback.GetGoroutineID()
	}
	return g.state.id
}

// GetCurrentGoroutine returns the calling goroutine. Its methods require CanExitWithoutDefers.
func GetCurrentGoroutine() Goroutine { return Goroutine{(*goroutineState)(unsafe.Pointer(getg()))} }

//go:linkname pinProcessor runtime.procPin
func pinProcessor() int

//go:linkname unpinProcessor runtime.procUnpin
func unpinProcessor()

// GetProcessorID returns the index of the runtime's processor that runs the caller, which can move to another.
func GetProcessorID() int {
	id := pinProcessor()
	unpinProcessor()
	return id
}

// GetGoroutineID returns the id of the calling goroutine.
func GetGoroutineID() uint64 { return GetCurrentGoroutine().GetID() }

// SetOwner stores a word that is private to g, and zero in a new goroutine. It has no effect without CanExitWithoutDefers.
//
//go:norace
func (g Goroutine) SetOwner(owner uintptr) {
	if CanExitWithoutDefers {
		g.state.owner = owner
	}
}

// GetOwner returns the argument of the last call of SetOwner.
//
//go:norace
func (g Goroutine) GetOwner() uintptr {
	if !CanExitWithoutDefers {
		return 0
	}
	return g.state.owner
}

// GetAddress returns the result of GetGoroutineAddress on g.
func (g Goroutine) GetAddress() uintptr { return uintptr(unsafe.Pointer(g.state)) }

// IsLeaked reports whether the goroutineleak profile has found that g is blocked permanently.
//
//go:norace
func (g Goroutine) IsLeaked() bool { return g.state.status&^statusScanBit == statusLeaked }

// IsWaitingForIO reports whether g is blocked in the network poller.
//
//go:norace
func (g Goroutine) IsWaitingForIO() bool {
	return g.state.status&^statusScanBit == statusWaiting && g.state.waitReason == waitReasonIO
}

// MayBeUpdatingValue reports whether g may have stored only a part of a value, or is inside a map
// operation. The world must be stopped.
//
//go:norace
func (g Goroutine) MayBeUpdatingValue() bool {
	var stack [8]uintptr
	return g.state.isInterrupted || slices.ContainsFunc(stack[:getCallers(g.state, 0, stack[:])], func(pc uintptr) bool {
		name := runtime.FuncForPC(pc - 1).Name()
		return strings.HasPrefix(name, "runtime.map") || strings.HasPrefix(name, "internal/runtime/maps.") || strings.HasPrefix(name, "internal/sync.(*HashTrieMap")
	})
}

// A WaitMark identifies one wait of one goroutine. If two marks are equal, the goroutine did not run
// between them.
type WaitMark struct {
	id    uint64
	since int64
}

// MarkWait returns the mark of the current wait of g. isBlocked is false if g is runnable. The world
// must be stopped.
func (g Goroutine) MarkWait() (mark WaitMark, isBlocked bool) {
	switch g.state.status {
	case statusSyscall, statusWaiting, statusLeaked:
		// A switch to a coroutine of iter.Pull bypasses the scheduler, but clears the saved closure register.
		register := &g.state.registers[closureRegisterIndex]
		if marker := uintptr(unsafe.Pointer(&coroutineMarker)); g.state.waitReason == waitReasonCoroutine && *register != marker {
			*register = marker
			g.state.waitSince = 0
		}
		if g.state.waitSince == 0 { // the garbage collector sets it in the same way
			g.state.waitSince = nanotime()
		}
		return WaitMark{g.state.id, g.state.waitSince}, true
	}
	return WaitMark{}, false
}

// worldStop mirrors runtime.worldStop.
//
//nolint:unused // the runtime reads the fields
type worldStop struct {
	reason                                             uint8
	startedStopping, finishedStopping, stoppingCPUTime int64
}

// RunWithWorldStopped calls fn while no other goroutine runs. fn may allocate, but must not block,
// make a system call or panic.
func RunWithWorldStopped(fn func()) {
	stop := stopTheWorld(0)
	fn()
	startTheWorld(stop)
}

// IsBlocked reports whether g waits, or is in a system call. The world must be stopped.
func (g Goroutine) IsBlocked() bool {
	status := g.state.status &^ statusScanBit
	return status == statusSyscall || status == statusWaiting || status == statusLeaked
}

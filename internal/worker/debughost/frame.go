package debughost

import (
	"reflect"
	"runtime"
	"slices"
	"strings"

	"gotestcell/internal/rt"
	"gotestcell/internal/wire"
)

// A frame is the worker's part of an entry of a shadow stack. It implements rt.FrameTracer.
type frame struct {
	header   *rt.Frame
	thread   *thread
	function *rt.Function
	// depth is 1 for an outermost frame. It is one more than that of the Caller, so the links have no cycle.
	depth int
	// watchesTest is true if each statement checks whether the test has failed.
	watchesTest bool
	// isStepped is set for step.frame and its callers.
	isStepped rt.Flag
}

const (
	// maxDepth is the depth at which the calls of a function share one frame.
	maxDepth = 10000
	// maxBusyFrames limits the frames of one function at one depth. Several are in use if iterators are suspended there, and
	// they also remain in use after a library has recovered from their panic.
	maxBusyFrames = 64
)

// noFrame is in the empty entries of rt.Frame.Callees, and noCallees has only those.
var (
	noFrame   = &rt.Frame{}
	noCallees [rt.CalleeCount]*rt.Frame
)

func getFrame(address rt.FrameAddress) *frame {
	f, _ := address.GetFrame().Tracer.(*frame)
	return f
}

func (f *frame) initialize(t *thread, header *rt.Frame) {
	f.header = header
	f.thread = t
	header.Top = t.Top
	header.Tracer = f
	header.Callees = noCallees
}

func (f *frame) getCaller() *frame { return getFrame(f.header.Caller) }

func (f *frame) isInUse() bool { return f.header.Site != f.function.ID }

// Enter implements rt.Debugger.
func (d *Debugger) Enter(functionID uint64) *rt.Frame {
	t := d.lookupThread()
	if t == nil {
		t = d.addThread()
	}
	caller := t.getTop()
	if caller.depth == maxDepth {
		caller = t.deepCaller
	}
	entry := &caller.header.Callees[functionID%rt.CalleeCount]
	f, _ := (*entry).Tracer.(*frame)
	switch {
	case (*entry).Site == functionID:
	case caller.depth == maxDepth-1: // each such call has to reach this function, so its frame is not cached
		t.deepCaller = caller
		f = t.acquireFrame(maxDepth, functionID, 1)
	default:
		f = t.acquireFrame(caller.depth+1, functionID, maxBusyFrames)
		*entry = f.header
	}
	f.header.Caller = getAddress(caller.header)
	f.header.Site = 0
	*t.Top = getAddress(f.header)
	return f.header
}

// acquireFrame returns a frame at depth of the function functionID. If maxCount of those are in use, it returns the newest one.
func (t *thread) acquireFrame(depth int, functionID uint64, maxCount int) *frame {
	if depth <= len(t.pools) {
		count := 0
		for _, f := range t.pools[depth-1] {
			if f.function.ID != functionID {
				continue
			}
			count++
			if !f.isInUse() || count == maxCount {
				return f
			}
		}
	}
	return t.addFrame(depth, functionID)
}

func (t *thread) addFrame(depth int, functionID uint64) *frame {
	function := t.debugger.getFunction(functionID)
	f := &frame{function: function, depth: depth, watchesTest: function.UsesTest && t.test != nil}
	f.initialize(t, (*rt.Frame)(reflect.New(reflect.TypeOf(function.Frame).Elem()).UnsafePointer()))
	f.setStepped(false)
	for depth > len(t.pools) {
		t.pools = append(t.pools, nil)
	}
	t.pools[depth-1] = append(t.pools[depth-1], f)
	return f
}

func (f *frame) setStepped(isStepped bool) {
	f.isStepped.Store(isStepped)
	f.header.IsWatched.Store(isStepped || f.watchesTest || f.depth == 1)
}

// Hit implements rt.FrameTracer.
func (f *frame) Hit(site int) {
	t := f.thread
	d := t.debugger
	f.stopIfTestFailed()
	f.header.Site = uint64(site)
	*t.Top = getAddress(f.header)
	line := f.function.StopLines[site]
	lines := lineRange{f.function.Source, line, line}
	if line == 0 || (!d.mayStopAnywhere.Load() && !f.isStepped.Load() && !d.hasBreakpoint(lines)) {
		return
	}
	d.stopAt(t, f, "", func() wire.StopReason {
		if d.step.thread != nil && (d.step.thread.isCanceled() || d.step.thread.hasExited()) { // it has popped no frame
			d.setStepLocked(step{})
		}
		switch {
		case d.step.endsAt(f, site):
			return wire.StopStep
		case d.hasBreakpoint(lines): // the settings may have changed during another stop
			return wire.StopBreakpoint
		case d.pauseTimer != nil:
			return wire.StopPause
		}
		return ""
	})
	if t.isCanceled() {
		rt.Goroutines.Check()
	}
}

// endsAt reports whether s ends before the statement site of f.
func (s step) endsAt(f *frame, site int) bool {
	switch {
	case s.thread != f.thread:
		return false
	case s.kind == wire.StepInto:
		return true
	case s.frame == f:
		return s.kind == wire.StepOver
	}
	// A caller of s.frame continues after a panic has unwound that, or else runs the body of a range loop.
	return f.isStepped.Load() && !slices.Contains(f.function.IteratedSites, site)
}

// stopIfTestFailed stops at the statement that has just run, if it was the first to fail a test.
func (f *frame) stopIfTestFailed() {
	t := f.thread
	if t.test == nil || !f.isInUse() || !t.test.Failed() {
		return
	}
	name := t.test.Name()
	t.test = nil
	d := t.debugger
	d.stopAt(t, f, name+" failed", func() wire.StopReason {
		hasSubtestStopped := strings.HasPrefix(d.lastFailedTest, name+"/")
		d.lastFailedTest = name
		if hasSubtestStopped {
			return ""
		}
		return wire.StopException
	})
}

// isUnwinding reports whether a panic or a Goexit has called rt.Leave, which is the caller of its caller.
func isUnwinding() bool {
	const skippedCount = 4 // runtime.Callers, this function, frame.Leave and rt.Leave
	var callers [1]uintptr
	runtime.Callers(skippedCount, callers[:])
	caller, _ := runtime.CallersFrames(callers[:]).Next()
	return caller.Function == "runtime.gopanic" || caller.Function == "runtime.Goexit"
}

// Leave implements rt.FrameTracer.
func (f *frame) Leave() {
	t := f.thread
	if t.goroutine.GetPanicDepth() != 0 && isUnwinding() {
		f.stopIfTestFailed()
		return
	}
	// Release the callees that a recovered panic has unwound.
	for callee := t.getTop(); callee.depth > f.depth; callee = callee.getCaller() {
		callee.header.Site = callee.function.ID
	}
	if f.header.IsWatched.Load() {
		f.TraceReturn()
	}
	f.header.Site = f.function.ID
	*t.Top = f.header.Caller
}

// TraceReturn implements rt.FrameTracer. A step in f ends at the call in its caller.
func (f *frame) TraceReturn() {
	t := f.thread
	d := t.debugger
	f.stopIfTestFailed()
	if f.depth == 1 {
		defer d.removeThread(t)
	}
	if !d.isStopped.Load() && !f.isStepped.Load() {
		return
	}
	caller := f.getCaller()
	hasMovedStep := false
	d.stopAt(t, f, "", func() wire.StopReason {
		hasMovedStep = f.isStepped.Load() && f.depth > 1
		if hasMovedStep {
			d.setStepLocked(step{wire.StepOver, t, caller})
		}
		return ""
	})
	if !hasMovedStep {
		return
	}
	*t.Top = f.header.Caller
	d.stopAt(t, caller, "", func() wire.StopReason {
		if d.step.frame != caller { // a stop of another goroutine has canceled the step
			return ""
		}
		return wire.StopStep
	})
}

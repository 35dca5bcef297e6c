// Package debughost is the worker's half of the debugger: it stops and steps instrumented code, and
// describes values.
//
// Each goroutine that runs instrumented code has a shadow stack of heap-allocated frames; see package
// lower. A statement calls into this package only if its flag is set, or it is about to panic. A breakpoint
// sets one flag. Stepping over and out sets those of the functions on one stack, so other callees run at
// full speed. Stepping into, pausing and a stop set every flag.
//
// A stop applies to all goroutines: each parks at its next statement until the stop ends. A parked
// goroutine may be in a synctest bubble, so it creates no channel that others use.
package debughost

import (
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"gotestcell/internal/rt"
	"gotestcell/internal/symbol"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/taskgroup"
)

// Test is the part of testing.TB that the debugger uses.
type Test interface {
	Name() string
	Failed() bool
}

// Host is the worker's interface to the debugger.
type Host interface {
	// ReportDebugEvent must not block.
	ReportDebugEvent(wire.DebugEvent)
	// GetCurrentTest returns the test that the calling goroutine runs, or nil.
	GetCurrentTest() Test
	// IsInspecting reports whether the goroutines of group only format or evaluate, and so never stop.
	IsInspecting(group *taskgroup.Group) bool
}

// Debugger implements rt.Debugger.
type Debugger struct {
	host     Host
	settings atomic.Pointer[wire.DebugSettings]
	// isStopped is true while stop is not nil.
	isStopped atomic.Bool
	// mayStopAnywhere is true during a stop, a pause or a wire.StepInto.
	mayStopAnywhere atomic.Bool
	// stops passes each new stop to monitorStops.
	stops chan *stop

	// mu guards the fields below.
	mu        sync.Mutex
	functions map[uint64]*rt.Function
	// flags maps the first flag of each registration of a function to that function.
	flags map[*rt.Flag]*rt.Function
	// guards has the code of each guard.
	guards map[*rt.CopyGuard][]lineRange
	// threads is indexed by goroutine id. Adding one when there are sweepThreshold removes those that have exited.
	threads        map[uint64]*thread
	sweepThreshold int
	// units is the set of the plugins that have instrumented code.
	units map[goruntime.Module]bool
	// stop is nil while the goroutines run. resumed is closed, and replaced, when it ends.
	stop       *stop
	resumed    chan struct{}
	lastStopID int
	// stoppedTime is the total duration of the stops that have ended.
	stoppedTime time.Duration
	// step is the step in progress, or zero. steppedFrames are its frame and the callers of that.
	step          step
	steppedFrames []*frame
	// pauseTimer is nil unless a pause has been requested and no stop has begun since.
	pauseTimer *time.Timer
	// lastFailedTest is the name of the test that was last seen to have failed.
	lastFailedTest string
	handles        []handle
}

type lineRange struct {
	source      string
	first, last int
}

func (r lineRange) overlaps(function *rt.Function) bool {
	return r.source == function.Source && r.first <= function.LastLine && function.FirstLine <= r.last
}

type stop struct {
	event wire.DebugEvent
	start time.Time
	// thread caused the stop, in the frame top.
	thread *thread
	top    *frame
	// resumed is closed when the stop ends.
	resumed chan struct{}
}

// step is a request to stop thread again. frame is its innermost frame at the time of the request.
type step struct {
	kind   wire.Step
	thread *thread
	frame  *frame
}

// active is the debugger of this process.
var active = &Debugger{
	stops: make(chan *stop, 16), functions: map[uint64]*rt.Function{}, guards: map[*rt.CopyGuard][]lineRange{},
	flags: map[*rt.Flag]*rt.Function{}, threads: map[uint64]*thread{}, units: map[goruntime.Module]bool{}, resumed: make(chan struct{}),
}

func init() {
	for i := range noCallees {
		noCallees[i] = noFrame
	}
	for i := range rt.ShadowStacks {
		rt.ShadowStacks[i] = noThread
	}
}

// Install returns the debugger of this process, and makes instrumented code call it.
func Install(host Host) *Debugger {
	active.host = host
	active.settings.Store(&wire.DebugSettings{})
	rt.Debugger = active
	go active.monitorStops()
	return active
}

// RegisterFunction implements rt.Debugger.
func (d *Debugger) RegisterFunction(function rt.Function, flags []rt.Flag) {
	d.mu.Lock()
	defer d.mu.Unlock()
	pc, _, _, _ := runtime.Caller(1)
	d.units[goruntime.FindModule(pc)] = true
	if d.functions[function.ID] == nil {
		d.functions[function.ID] = &function
	}
	d.flags[&flags[0]] = d.functions[function.ID]
	d.updateFunctionLocked(&flags[0])
}

func (d *Debugger) getFunction(id uint64) *rt.Function {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.functions[id]
}

// RegisterGuard implements rt.Debugger.
func (d *Debugger) RegisterGuard(guard *rt.CopyGuard, source string, firstLine, lastLine int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if lines := (lineRange{source, firstLine, lastLine}); !slices.Contains(d.guards[guard], lines) {
		d.guards[guard] = append(d.guards[guard], lines)
	}
	d.updateGuardLocked(guard)
}

func (d *Debugger) hasBreakpoint(lines lineRange) bool {
	return slices.ContainsFunc(d.settings.Load().Breakpoints[lines.source], func(line int) bool { return lines.first <= line && line <= lines.last })
}

// updateFunctionLocked sets the flags that start at firstFlag, a key of d.flags.
func (d *Debugger) updateFunctionLocked(firstFlag *rt.Flag) {
	function := d.flags[firstFlag]
	settings := d.settings.Load()
	isTraced := d.mayStopAnywhere.Load() || (function.UsesTest && settings.StopsOnAssertion) ||
		slices.ContainsFunc(d.steppedFrames, func(f *frame) bool { return f.function == function })
	flags := unsafe.Slice(firstFlag, len(function.StopLines))
	for site, line := range function.StopLines {
		flags[site].Store(isTraced || slices.Contains(settings.Breakpoints[function.Source], line))
	}
}

func (d *Debugger) updateGuardLocked(guard *rt.CopyGuard) {
	settings := d.settings.Load()
	mayStopIn := func(lines lineRange) bool {
		return d.hasBreakpoint(lines) || (d.step.kind == wire.StepOver && lines.overlaps(d.step.frame.function))
	}
	needsHooks := d.mayStopAnywhere.Load() || (guard.HasAssertion && settings.StopsOnAssertion) || slices.ContainsFunc(d.guards[guard], mayStopIn)
	guard.NeedsHooks.Store(needsHooks)
	guard.NeedsFrames.Store(needsHooks || (guard.MayPanic && settings.StopsOnPanic))
}

func (d *Debugger) updateFlagsLocked() {
	d.mayStopAnywhere.Store(d.stop != nil || d.pauseTimer != nil || d.step.kind == wire.StepInto)
	for guard := range d.guards {
		d.updateGuardLocked(guard)
	}
	for firstFlag := range d.flags {
		d.updateFunctionLocked(firstFlag)
	}
}

// Configure implements wire.ConfigureDebugger.
func (d *Debugger) Configure(settings wire.DebugSettings) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.settings.Store(&settings)
	d.updateFlagsLocked()
}

// ListUninstrumentedCalls implements wire.ListUninstrumentedCalls.
func (d *Debugger) ListUninstrumentedCalls() (calls []wire.RunningFunc) {
	var records []runtime.StackRecord
	count, isComplete := runtime.GoroutineProfile(nil)
	for !isComplete {
		records = make([]runtime.StackRecord, 2*count)
		count, isComplete = runtime.GoroutineProfile(records)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, record := range records[:count] {
		for frame := range goruntime.IterateFrames(record.Stack()) {
			if !strings.HasPrefix(frame.File, symbol.CellFilePrefix) || d.units[goruntime.FindModule(frame.PC)] {
				continue
			}
			if call := (wire.RunningFunc{Name: frame.Function, File: frame.File, Line: goruntime.GetStartLine(frame)}); !slices.Contains(calls, call) {
				calls = append(calls, call)
			}
		}
	}
	return calls
}

// pauseTimeout is how long a pause waits for a statement, before it stops in a goroutine that is blocked.
const pauseTimeout = 100 * time.Millisecond

// Pause implements wire.Pause. It has no effect if no instrumented code is running.
func (d *Debugger) Pause() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stop == nil && d.pauseTimer == nil {
		d.pauseTimer = time.AfterFunc(pauseTimeout, d.pauseBlockedThread)
		d.updateFlagsLocked()
	}
}

// pauseBlockedThread stops in the goroutine that was started last.
func (d *Debugger) pauseBlockedThread() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pauseTimer == nil {
		return
	}
	if stacks := d.copyStacksLocked(); len(stacks) > 0 {
		last := stacks[len(stacks)-1]
		d.beginStopLocked(last.thread, last.frames[0].frame, wire.StopPause, "")
		return
	}
	d.pauseTimer = nil
	d.updateFlagsLocked()
}

// stopAt parks the calling goroutine during any other stop. It then begins a stop in top, and parks
// again, if getReason returns a reason. getReason is called with d.mu held.
func (d *Debugger) stopAt(t *thread, top *frame, message string, getReason func() wire.StopReason) {
	if t.isExempt || t.isCanceled() {
		return
	}
	d.mu.Lock()
	d.parkLocked(t)
	if reason := getReason(); reason != "" && !t.isCanceled() {
		d.beginStopLocked(t, top, reason, message)
		d.parkLocked(t)
	}
	d.mu.Unlock()
}

// parkLocked waits, without d.mu, until there is no stop or the group of t is stopped.
func (d *Debugger) parkLocked(t *thread) {
	for d.stop != nil && !t.isCanceled() {
		resumed := d.resumed
		d.mu.Unlock()
		select {
		case <-resumed:
		case <-t.canceled:
		}
		d.mu.Lock()
	}
}

func (d *Debugger) beginStopLocked(t *thread, top *frame, reason wire.StopReason, message string) {
	d.lastStopID++
	d.stop = &stop{
		event:  wire.DebugEvent{StopID: d.lastStopID, GoroutineID: int(t.GoroutineID), Reason: reason, Message: message},
		thread: t, top: top, resumed: d.resumed,
	}
	d.isStopped.Store(true)
	d.handles = nil
	if d.pauseTimer != nil {
		d.pauseTimer.Stop()
		d.pauseTimer = nil
	}
	d.setStepLocked(step{})
	d.stops <- d.stop
}

// monitorStops reports the start and the end of each stop, and ends it when its task group is stopped.
func (d *Debugger) monitorStops() {
	for current := range d.stops {
		d.mu.Lock()
		current.start = time.Now() // the clock of the goroutine that stopped may be a fake one
		d.mu.Unlock()
		d.host.ReportDebugEvent(current.event)
		select {
		case <-current.resumed:
		case <-current.thread.canceled:
			d.Resume(wire.ResumeRequest{StopID: current.event.StopID})
		}
		d.host.ReportDebugEvent(wire.DebugEvent{StopID: current.event.StopID, GoroutineID: current.event.GoroutineID})
	}
}

// Resume implements wire.Resume. The StopID 0 ends any stop, and cancels a step or a pause.
func (d *Debugger) Resume(request wire.ResumeRequest) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var next step
	switch {
	case d.stop != nil && (request.StopID == 0 || request.StopID == d.stop.event.StopID):
		if request.Step != wire.NoStep {
			next = step{request.Step, d.stop.thread, d.stop.top}
		}
		d.stoppedTime = d.getStoppedTimeLocked()
		d.stop = nil
		d.isStopped.Store(false)
		d.handles = nil
		close(d.resumed)
		d.resumed = make(chan struct{})
	case request.StopID != 0:
		return
	}
	d.pauseTimer = nil
	d.setStepLocked(next)
}

func (d *Debugger) setStepLocked(next step) {
	for _, f := range d.steppedFrames {
		f.setStepped(false)
	}
	d.step = next
	d.steppedFrames = nil
	for f := next.frame; f != nil && f.depth > 0; f = f.getCaller() {
		f.setStepped(true)
		d.steppedFrames = append(d.steppedFrames, f)
	}
	d.updateFlagsLocked()
}

// endStep ends the step of t, if there is one.
func (d *Debugger) endStep(t *thread) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.step.thread == t {
		d.setStepLocked(step{})
	}
}

func (d *Debugger) getStoppedTimeLocked() time.Duration {
	if d.stop == nil || d.stop.start.IsZero() {
		return d.stoppedTime
	}
	return d.stoppedTime + time.Since(d.stop.start)
}

func (d *Debugger) getStoppedTime() time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.getStoppedTimeLocked()
}

// IsStopped reports whether there is a stop.
func IsStopped() bool { return active.isStopped.Load() }

// StartTimeout returns a channel that is closed once timeout has elapsed outside stops, unless cancel
// is called first.
func StartTimeout(timeout time.Duration) (expired <-chan struct{}, cancel func()) {
	const minInterval = 10 * time.Millisecond
	deadline := time.Now().Add(timeout - active.getStoppedTime())
	done := make(chan struct{})
	canceled := make(chan struct{})
	go func() {
		for remaining := timeout; remaining > 0 || IsStopped(); remaining = time.Until(deadline) + active.getStoppedTime() {
			if IsStopped() {
				remaining = max(remaining, minInterval)
			}
			select {
			case <-time.After(remaining):
			case <-canceled:
				return
			}
		}
		close(done)
	}()
	return done, func() { close(canceled) }
}

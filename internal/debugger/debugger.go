// Package debugger is the kernel's half of the debugger: breakpoints, stops, variables and expressions.
//
// While a Debugger is attached, the session compiles cells with hooks (package lower), and the worker
// stops at them (package debughost). The worker reports function ids and indexes, which this package maps
// to source positions and names.
//
// A Debugger runs beside the goroutine that owns the session. It uses the session only while that
// goroutine is between two requests, or is waiting for notebook code that has stopped.
package debugger

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/engine/lower"
	"gotestcell/internal/session"
	"gotestcell/internal/sliceset"
	"gotestcell/internal/wire"
	"gotestcell/internal/workerclient"
)

// Options connect a debugger to its front end.
type Options struct {
	Session *session.Session
	// ResolveMagic is the resolver of the magic lines in cells.
	ResolveMagic cellsyntax.Resolver
	// RunIfIdle calls fn, and keeps other requests from using the session meanwhile. It returns false,
	// without a call, if a request is using the session.
	RunIfIdle func(fn func()) bool
	// OnEvent receives the start and the end of each stop, and must not block.
	OnEvent func(wire.DebugEvent)
}

// Debugger debugs one session. Its methods must be called one at a time, except Interrupt.
type Debugger struct {
	options Options
	session *session.Session

	isAttached bool
	// breakpoints are line numbers, by the text of a cell as the front end has it.
	breakpoints map[string][]int
	exceptions  Exceptions
	// globals is the latest result of ListGlobals.
	globals []Variable
	// listedLoadCount is the session's CountLoads at that time.
	listedLoadCount int

	// mu guards stop and references, which the worker's events replace.
	mu sync.Mutex
	// stop is nil while the goroutines run.
	stop       *stop
	references referenceTable
}

// Exceptions selects the failures that are stops.
type Exceptions struct{ Panics, Assertions bool }

type stop struct {
	wire.DebugEvent
	worker *workerclient.Client
	// threads is nil until ListThreads has been called.
	threads []Thread
}

// The errors of requests that arrive in the wrong state.
var (
	ErrNotStopped = errors.New("the notebook is not stopped in the debugger")
	ErrRunning    = errors.New("a cell is running; pause it, or wait for it to end")
)

// New returns a debugger that is not attached.
func New(options Options) *Debugger {
	return &Debugger{options: options, session: options.Session, breakpoints: map[string][]int{}}
}

// IsAttached reports whether the debugger is on.
func (d *Debugger) IsAttached() bool { return d.isAttached }

// Attach enables the debugger.
func (d *Debugger) Attach(ctx context.Context) {
	d.isAttached = true
	d.updateMode()
	d.applyMode(ctx)
}

// Detach disables the debugger, removes the breakpoints, and ends a stop.
func (d *Debugger) Detach(ctx context.Context) {
	d.isAttached = false
	clear(d.breakpoints)
	d.exceptions = Exceptions{}
	d.globals = nil
	d.updateMode()
	d.resumeAll()
	d.applyMode(ctx)
}

func (d *Debugger) updateMode() {
	mode := session.DebugMode{IsInstrumented: d.isAttached, OnEvent: d.handleEvent}
	mode.StopsOnPanic = d.exceptions.Panics
	mode.StopsOnAssertion = d.exceptions.Assertions
	mode.Breakpoints = map[string][]int{}
	for code, lines := range d.breakpoints {
		id := lower.GetSourceID(cellsyntax.NewSource(code).Text)
		mode.Breakpoints[id] = append(mode.Breakpoints[id], lines...)
	}
	d.session.SetDebugMode(mode)
}

// applyMode replaces the functions that background goroutines call, if no cell is running. Otherwise, or
// if that fails, the next cell does so, and reports the error.
func (d *Debugger) applyMode(ctx context.Context) {
	d.options.RunIfIdle(func() {
		if worker := d.session.Worker(); worker.HasStarted() && !worker.HasExited() {
			_ = d.session.ApplyDebugMode(ctx)
			d.dropReferences()
		}
	})
}

// SetExceptions selects the failures that are stops.
func (d *Debugger) SetExceptions(exceptions Exceptions) {
	d.exceptions = exceptions
	d.updateMode()
}

// ListBreakpoints returns the lines of the breakpoints, by the text of their cell.
func (d *Debugger) ListBreakpoints() map[string][]int { return maps.Clone(d.breakpoints) }

func (d *Debugger) handleEvent(worker *workerclient.Client, event wire.DebugEvent) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case event.Reason != "":
		d.stop = &stop{DebugEvent: event, worker: worker}
	case d.stop != nil:
		event = wire.DebugEvent{GoroutineID: d.stop.GoroutineID}
		d.stop = nil
	default: // Resume has reported it, or there was no stop
		if event.StopID == 0 {
			d.references.clear()
		}
		return
	}
	d.references.clear()
	d.options.OnEvent(event)
}

// getStop returns the current stop, or nil.
func (d *Debugger) getStop() *stop {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.stop
}

// GetStop returns the event that began the current stop, and false if there is none.
func (d *Debugger) GetStop() (wire.DebugEvent, bool) {
	if current := d.getStop(); current != nil {
		return current.DebugEvent, true
	}
	return wire.DebugEvent{}, false
}

// Resume ends the current stop. Unless step is wire.NoStep, the goroutine that caused it stops again.
func (d *Debugger) Resume(step wire.Step) error {
	current := d.getStop()
	if current == nil {
		return ErrNotStopped
	}
	d.handleEvent(current.worker, wire.DebugEvent{StopID: current.StopID})
	current.worker.Resume(wire.ResumeRequest{StopID: current.StopID, Step: step})
	return nil
}

// resumeAll ends any stop, step or pause.
func (d *Debugger) resumeAll() {
	if _, worker := d.session.GetDebugMode(); worker.HasStarted() {
		worker.Resume(wire.ResumeRequest{})
	}
}

// Pause stops at the next statement of any goroutine, or in one that is blocked.
func (d *Debugger) Pause() {
	if _, worker := d.session.GetDebugMode(); worker.HasStarted() {
		worker.Pause()
	}
}

// retryInterval is the interval at which a busy session is polled.
const retryInterval = 5 * time.Millisecond

// Interrupt ends the current stop, once the running request has been canceled. It waits for that request,
// so that its code does not resume. The worker itself ends a stop in a goroutine that is canceled.
func (d *Debugger) Interrupt() {
	current := d.getStop()
	if current == nil {
		return
	}
	go func() {
		const maxWait = time.Second
		for start := time.Now(); time.Since(start) < maxWait && !d.options.RunIfIdle(func() {}); {
			time.Sleep(retryInterval)
		}
		current.worker.Resume(wire.ResumeRequest{StopID: current.StopID})
	}()
}

// useSession calls fn with exclusive use of the session. During a stop, it waits for the session's owner to
// wait for the worker; otherwise it returns ErrRunning.
func (d *Debugger) useSession(ctx context.Context, fn func(view) error) (err error) {
	for {
		current := d.getStop()
		if current != nil && current.worker.RunWhileWaiting(func() { err = fn(d.newRunningView(current)) }) {
			return err
		}
		if d.options.RunIfIdle(func() { err = fn(d.newIdleView()) }) {
			return err
		}
		if current == nil {
			return ErrRunning
		}
		select {
		case <-time.After(retryInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// SetBreakpoints replaces the breakpoints of the cell with the text code, and returns one for each of lines.
func (d *Debugger) SetBreakpoints(ctx context.Context, code string, lines []int) []Breakpoint {
	breakpoints := d.resolveBreakpoints(code, lines)
	delete(d.breakpoints, code)
	for _, breakpoint := range breakpoints {
		d.breakpoints[code] = sliceset.Add(d.breakpoints[code], breakpoint.Line)
	}
	d.updateMode()
	if len(breakpoints) > 0 {
		d.markUninstrumented(ctx, code, breakpoints)
	}
	return breakpoints
}

package worker

import (
	"context"
	"log"
	"log/slog"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"time"

	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/render"
	"gotestcell/internal/worker/taskgroup"
	"gotestcell/internal/worker/testhost"
)

// gracePeriod is how long stopped goroutines have to begin their deferred calls before they count as abandoned.
const gracePeriod = 50 * time.Millisecond

// execution is one run of notebook code, in its own task group.
type execution struct {
	*taskgroup.Group
	faulted chan struct{}

	// Only the goroutine of the cell's statements accesses these fields.
	unreadErrors   []wire.UnreadError
	reportedErrors []string
	returnedError  *wire.Fault

	// mu guards the fields below.
	mu      sync.Mutex
	ended   bool
	outcome wire.Outcome
	// resultPointers point to the values of the cell's last expression.
	resultPointers []any
}

// runSupervised runs fn on a goroutine of a new task group with the given id. It returns when fn
// returns, a goroutine of the group faults, or ctx is canceled. If asProgram is true, the group is
// killed when fn returns.
func (w *worker) runSupervised(ctx context.Context, id int, asProgram bool, fn func(*execution)) wire.Outcome {
	r := &execution{faulted: make(chan struct{})}
	r.Group = taskgroup.New(taskgroup.Options{OnFault: func(fault *taskgroup.Fault) {
		if !r.recordFault(convertFault(fault)) {
			w.reportFault(fault)
		}
	}})
	w.mu.Lock()
	if id != initGroupID { // the debugger loads imports while a cell is stopped
		w.current = r
		goruntime.ExemptFromMarks(r.GetLabel())
	}
	w.groups[id] = r.Group
	w.mu.Unlock()
	if ctx.Err() != nil { // standard input may already be at EOF, so fn must not start
		r.Stop()
	}
	returned := make(chan struct{})
	go func() {
		defer close(returned) // after the goroutine has left the group, so that it is not background work
		r.Run(func() {
			backgroundGroups.addGroup(id, r.Group)
			finished := false
			defer func() { r.recordExit(r.FilterPanic(recover()), finished) }()
			fn(r)
			finished = true
		})
	}()
	select {
	case <-returned:
	case <-r.faulted:
		if asProgram {
			r.Kill()
		}
		r.Stop()
	case <-ctx.Done():
		r.Stop()
	}
	if asProgram {
		r.Kill()
	}
	abandoned := r.IsStopped() && !waitForGroups(r.Group)
	if abandoned && r.IsAccepting() { // only closing its listener ends a call such as ListenAndServe
		w.closeListeners(id)
		abandoned = !waitForServers(r.Group)
	}
	r.mu.Lock()
	r.ended = true
	r.resultPointers = nil
	outcome := r.outcome
	r.mu.Unlock()
	if outcome.Fault == nil && ctx.Err() != nil && r.IsStopped() {
		outcome.Fault = &wire.Fault{Kind: wire.Interrupted}
	}
	outcome.Abandoned = abandoned && outcome.Fault != nil && outcome.Fault.Kind == wire.Interrupted
	if outcome.Fault != nil && outcome.Fault.Kind == wire.Exit && outcome.Fault.Message == formatExitMessage(0) {
		outcome.Fault = nil
	}
	outcome.RunningGroups = w.listRunningGroups()
	return outcome
}

// waitForGroups waits for the goroutines of stopped groups, and reports whether all have exited.
func waitForGroups(groups ...*taskgroup.Group) bool {
	return taskgroup.WaitForExit(gracePeriod, groups...)
}

// waitForServers is waitForGroups after the groups' listeners were closed. It then aborts the waits for the
// listeners of other groups.
func waitForServers(groups ...*taskgroup.Group) bool {
	if waitForGroups(groups...) {
		return true
	}
	for _, group := range groups {
		group.AbortAccepts()
	}
	return waitForGroups(groups...)
}

// recordFault records the execution's first fault. It returns false if the execution has ended without
// being stopped, in which case the caller must report the fault.
func (r *execution) recordFault(converted *wire.Fault) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ended && r.outcome.Fault == nil {
		r.outcome.Fault = converted
		close(r.faulted)
	}
	return !r.ended || r.IsStopped()
}

// recordExit records how the execution's main goroutine exited. A panic there does not stop the other
// goroutines.
func (r *execution) recordExit(panicked any, finished bool) {
	var fault *wire.Fault
	switch {
	case panicked != nil:
		fault = convertFault(taskgroup.NewPanicFault(panicked))
	case finished:
		fault = r.returnedError
	case r.IsStopped():
		fault = &wire.Fault{Kind: wire.Interrupted, Frames: resolveFrames(taskgroup.NewPanicFault(nil).Stack)}
	default:
		fault = convertFault(taskgroup.NewPanicFault("runtime.Goexit ended the cell"))
	}
	r.updateOutcome(func(outcome *wire.Outcome) {
		if outcome.Fault == nil {
			outcome.Fault = fault
		}
	})
}

func (r *execution) updateOutcome(mutate func(*wire.Outcome)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ended {
		mutate(&r.outcome)
	}
}

func (w *worker) reportFault(fault *taskgroup.Fault) {
	if !testhost.FailRunningTest(fault) {
		notifyKernel(w.conn, wire.ReportFault, *convertFault(fault))
	}
}

func (w *worker) runCell(ctx context.Context, request wire.RunRequest) (wire.Outcome, error) {
	w.mu.Lock()
	body := w.body
	w.mu.Unlock()
	return w.runBody(ctx, request, body), nil
}

// runBody runs body, a cell's statements from either engine.
func (w *worker) runBody(ctx context.Context, request wire.RunRequest, body func()) wire.Outcome {
	w.process.resources.CollectOrphans()
	w.snapshots.extendCheckpoints()
	var saved *wire.SaveReply
	if request.Save != nil {
		reply, _ := w.snapshots.save(ctx, *request.Save) // it never fails
		saved = &reply
		if request.Save.Limit == 0 && (saved.TooLarge != "" || ctx.Err() != nil) {
			return wire.Outcome{Saved: saved, Fault: &wire.Fault{Kind: wire.Interrupted}, RunningGroups: w.listRunningGroups()}
		}
	}
	digestsBefore := w.digestVariables(request.DigestBefore)
	outcome := w.runStatements(ctx, request, body)
	outcome.Saved = saved
	outcome.DigestsBefore = digestsBefore
	outcome.HasBackgroundWork = slices.Contains(outcome.LiveGroups, request.GroupID) || w.process.resources.ListAddresses()[request.GroupID] != nil
	if outcome.Fault == nil && !outcome.HasBackgroundWork {
		outcome.DigestsAfter = w.digestVariables(request.DigestAfter)
	}
	// The goroutines of the run may still be writing the saved memory.
	if saved != nil && request.Save.Limit > 0 && !slices.Contains(outcome.LiveGroups, request.GroupID) {
		diff, _ := w.snapshots.diff(ctx, wire.DiffRequest{Snapshots: []wire.SnapshotID{request.Save.ID}, Limit: request.Save.Limit})
		outcome.Diff = &diff
	}
	return outcome
}

// runStatements is runBody without request.Save.
func (w *worker) runStatements(ctx context.Context, request wire.RunRequest, body func()) wire.Outcome {
	for _, s := range w.streams {
		defer s.reopenIfClosed()
	}
	defer w.serveStdin(ctx)()
	defer commandLine.beginCell(request)()
	if request.IsProgram {
		defer saveLoggers()()
	}
	readElapsed := startStopwatch()
	outcome := w.runSupervised(ctx, request.GroupID, request.IsProgram, func(r *execution) {
		if request.DetectDeadlock {
			go r.watchForDeadlock()
		}
		r.unreadErrors = request.UnreadErrors
		body()
		w.reportUnreadErrors(r, 0)
		w.showResult(r, request)
	})
	outcome.Elapsed = readElapsed()
	outcome.LiveGroups = backgroundGroups.listLiveGroups()
	outcome.NoPendingReads = len(outcome.RunningGroups) == 0 && w.accesses.isUnchanged()
	return outcome
}

// saveLoggers returns a function that restores the default loggers, so that a program's changes to
// them end with it.
func saveLoggers() (restore func()) {
	structured := slog.Default()
	flags := log.Flags()
	prefix := log.Prefix()
	writer := log.Writer()
	return func() {
		slog.SetDefault(structured)
		log.SetFlags(flags)
		log.SetPrefix(prefix)
		log.SetOutput(writer)
	}
}

var errorType = reflect.TypeFor[error]()

// showResult runs on the cell's goroutine, since a String method is notebook code.
func (w *worker) showResult(r *execution, request wire.RunRequest) {
	goruntime.BeginIgnoreAccesses() // formatting takes none of the value's locks
	defer goruntime.EndIgnoreAccesses()
	var pointers, displayed []any
	r.updateOutcome(func(*wire.Outcome) { pointers = r.resultPointers })
	for i, pointer := range pointers {
		value := reflect.ValueOf(pointer).Elem()
		if (i == 0 && request.SkipFirst) || (value.Type() == errorType && value.IsNil()) {
			continue
		}
		displayed = append(displayed, value.Interface())
		if i == 0 && request.LastResult != nil {
			r.updateOutcome(func(outcome *wire.Outcome) {
				w.declareVariable(*request.LastResult, value.Type()).Elem().Set(value)
				outcome.DeclaredVars++
			})
		}
	}
	if bundle, ok := render.Result(displayed...); ok {
		highlightError(bundle, displayed)
		r.updateOutcome(func(outcome *wire.Outcome) { outcome.Result = &bundle })
	}
}

// getCurrentExecution returns the execution that started last, or nil.
func (w *worker) getCurrentExecution() *execution {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.current
}

// getCallerExecution returns the execution of the calling goroutine. A goroutine of an earlier
// execution exits here, so that it cannot change a later cell's outcome.
func (w *worker) getCallerExecution() *execution {
	r := w.getCurrentExecution()
	if group := taskgroup.Current(); group != nil && group != r.Group {
		runtime.Goexit()
	}
	return r
}

// RegisterBody implements rt.Host.
func (w *worker) RegisterBody(body func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.body = body
}

// SetDeclaredCount implements rt.Host.
func (w *worker) SetDeclaredCount(n int) {
	r := w.getCallerExecution()
	r.updateOutcome(func(outcome *wire.Outcome) { outcome.DeclaredVars = max(outcome.DeclaredVars, n) })
	if n > 0 {
		w.reportUnreadErrors(r, n)
	}
}

// SetResult implements rt.Host.
func (w *worker) SetResult(pointers ...any) {
	r := w.getCallerExecution()
	r.updateOutcome(func(*wire.Outcome) { r.resultPointers = pointers })
}

// RunMagic implements rt.Host.
func (w *worker) RunMagic(n int) {
	r := w.getCallerExecution()
	if ok, _ := w.conn.Call(context.Background(), wire.RunMagic, n); !ok || r.IsStopped() {
		runtime.Goexit()
	}
}

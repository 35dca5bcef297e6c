package worker

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"gotestcell/internal/symbol"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/goruntime/traceback"
	"gotestcell/internal/worker/insertlog"
	"gotestcell/internal/worker/render"
	"gotestcell/internal/worker/resources"
	"gotestcell/internal/worker/taskgroup"
)

// registrationState lets a cell repeat a registration with a package outside the standard library; see package insertlog.
type registrationState struct {
	// mu guards the fields below.
	mu sync.Mutex
	// logs are by wire.InsertionRequest.CellKey.
	logs map[string]*insertlog.Log
	// current is nil between runs.
	current *recordedRun
}

type recordedRun struct {
	log    *insertlog.Log
	roots  []insertlog.Root
	before *insertlog.State
	// beforeBatch is the state before the batch call that is running, or nil. batchCount counts those calls.
	beforeBatch *insertlog.State
	batchCount  int
	// reportedNames are the variables for which a notice has been printed.
	reportedNames []string
}

var registrations = registrationState{logs: map[string]*insertlog.Log{}}

func isLibraryPackage(importPath string) bool {
	return resources.IsThirdParty(importPath) || (importPath != "main" && render.IsUserPackage(importPath))
}

// beginInsertions implements wire.BeginInsertions.
func (w *worker) beginInsertions(_ context.Context, request wire.InsertionRequest) (wire.None, error) {
	run := &recordedRun{}
	for _, root := range w.listRoots(w.process.listPackageVariables(request.Packages)) {
		run.roots = append(run.roots, insertlog.Root{Name: root.Name, Pointer: root.Pointer, IsLibrary: true})
	}
	for _, variable := range goruntime.ListLibraryVariables(request.Packages) {
		name := symbol.Strip(path.Base(variable.ImportPath)) + "." + variable.Name
		if !render.IsUserPackage(variable.ImportPath) { // a local package has registered its variables
			run.roots = append(run.roots, insertlog.Root{Name: name, Pointer: variable.GetPointer(), IsLibrary: true})
		}
	}
	for _, root := range w.listRoots(request.Variables) {
		run.roots = append(run.roots, insertlog.Root{Name: root.Name, Pointer: root.Pointer})
	}
	run.before = insertlog.Capture(run.roots, isLibraryPackage)
	registrations.mu.Lock()
	defer registrations.mu.Unlock()
	for _, log := range registrations.logs {
		log.DropAbsent(run.before)
	}
	if registrations.logs[request.CellKey] == nil {
		registrations.logs[request.CellKey] = &insertlog.Log{}
	}
	run.log = registrations.logs[request.CellKey]
	registrations.current = run
	return wire.None{}, nil
}

// endInsertions implements wire.EndInsertions.
func endInsertions(context.Context, wire.None) (hasEntries bool, _ error) {
	run := registrations.takeRun()
	if run == nil { // a call that is being retried has been abandoned
		return false, nil
	}
	run.log.AddRun(run.before, insertlog.Capture(run.roots, isLibraryPackage))
	return !run.log.IsEmpty(), nil
}

// takeRun gives the caller exclusive access to the current run. It returns nil if there is none, or another caller has it.
func (s *registrationState) takeRun() *recordedRun {
	s.mu.Lock()
	defer s.mu.Unlock()
	run := s.current
	s.current = nil
	return run
}

func (s *registrationState) returnRun(run *recordedRun) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		s.current = run
	}
}

// withRun calls fn with exclusive access to the current run, if the caller belongs to that.
func (w *worker) withRun(fn func(*recordedRun)) {
	if current := w.getCurrentExecution(); current == nil || current.Group != taskgroup.Current() {
		return
	}
	run := registrations.takeRun()
	if run == nil {
		return
	}
	defer registrations.returnRun(run)
	goruntime.BeginIgnoreAccesses()
	defer goruntime.EndIgnoreAccesses()
	fn(run)
}

// maxBatchCount limits the captures of one run.
const maxBatchCount = 32

// BeginBatchCall implements rt.Host.
func (w *worker) BeginBatchCall() {
	w.withRun(func(run *recordedRun) {
		run.batchCount++
		run.beforeBatch = nil
		if run.batchCount <= maxBatchCount {
			run.beforeBatch = insertlog.Capture(run.roots, isLibraryPackage)
		}
	})
}

// RetryCall implements rt.Host.
func (w *worker) RetryCall(isBatch bool, call func()) {
	value := recover()
	if value == nil {
		return
	}
	isDone := false
	// Any other panic is a result of the call, which a retry in a different state would hide.
	fault := wire.Fault{Kind: wire.Panic, Message: formatPanicValue(value), Frames: resolveFrames(taskgroup.NewPanicFault(value).Stack)}
	if isRejectedRegistration(fault) && !isInCallback(fault.Frames) {
		w.withRun(func(run *recordedRun) { isDone = run.retryCall(isBatch, call) })
	}
	if !isDone {
		panic(value)
	}
}

// isRejectedRegistration reports whether fault may be a library's rejection of a duplicate. A local package is the user's
// own code, in which a panic such as "account already exists" is an intended result, so it must name a registration.
func isRejectedRegistration(fault wire.Fault) bool {
	for _, frame := range fault.Frames {
		if importPath := traceback.GetPackagePath(frame.Function); isLibraryPackage(importPath) {
			return fault.NamesRegistration() || (!render.IsUserPackage(importPath) && fault.MayBeDuplicate())
		}
	}
	return fault.MayBeDuplicate()
}

// isInCallback reports whether a library has called notebook code in frames, innermost first. A retry would repeat its statements.
func isInCallback(frames []wire.Frame) bool {
	index := slices.IndexFunc(frames, func(frame wire.Frame) bool { return strings.HasPrefix(path.Base(frame.File), symbol.CellFilePrefix) })
	return index >= 0 && slices.ContainsFunc(frames[index:], func(frame wire.Frame) bool {
		return isLibraryPackage(traceback.GetPackagePath(frame.Function))
	})
}

// retryCall reports whether a repetition of call has replaced an entry of the cell's earlier runs.
func (run *recordedRun) retryCall(isBatch bool, call func()) bool {
	var partial insertlog.Log
	if isBatch && run.beforeBatch != nil {
		partial.AddRun(run.beforeBatch, insertlog.Capture(run.roots, isLibraryPackage))
	}
	names := run.log.Retry(call, &partial)
	isDone := len(names) > 0
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(run.reportedNames, name) })
	if len(names) > 0 {
		run.reportedNames = append(run.reportedNames, names...)
		fmt.Fprintf(os.Stderr, "Replaced what this cell's previous run registered in %s.\n", strings.Join(names, ", "))
	}
	return isDone
}

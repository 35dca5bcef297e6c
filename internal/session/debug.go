package session

import (
	"context"
	"go/ast"
	"go/types"
	"maps"
	"slices"
	"sync"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/engine/lower"
	"gotestcell/internal/graph"
	"gotestcell/internal/symbol"
	"gotestcell/internal/wire"
	"gotestcell/internal/workerclient"
)

// DebugMode is the debugger's configuration of a session. The zero value disables the debugger.
type DebugMode struct {
	// IsInstrumented makes the session compile every cell, with the hooks of the debugger.
	IsInstrumented bool
	wire.DebugSettings
	// OnEvent, if not nil, receives the events of worker, and must not block. When a worker is replaced,
	// it receives the zero event.
	OnEvent func(worker *workerclient.Client, event wire.DebugEvent)
}

// debugState is shared with the debugger's goroutine.
type debugState struct {
	functions lower.DebugTable

	// mu guards mode and worker.
	mu     sync.Mutex
	mode   DebugMode
	worker *workerclient.Client

	// latestJob is the last one that was loaded, so its namespace is that of the code that is running.
	latestJob lower.Job
	loadCount int
}

// SetDebugMode replaces the mode, and returns the previous one. Breakpoints apply immediately, and a change of
// IsInstrumented when code is next loaded. It is safe for concurrent use.
func (s *Session) SetDebugMode(mode DebugMode) (previous DebugMode) {
	d := &s.debug
	d.mu.Lock()
	defer d.mu.Unlock()
	previous = d.mode
	d.mode = mode
	if d.worker.HasStarted() {
		d.worker.ConfigureDebugger(mode.DebugSettings)
	}
	return previous
}

// GetDebugMode returns the mode and the current worker. It is safe for concurrent use.
func (s *Session) GetDebugMode() (DebugMode, *workerclient.Client) {
	s.debug.mu.Lock()
	defer s.debug.mu.Unlock()
	return s.debug.mode, s.debug.worker
}

// LookupDebugFunction returns the function of a wire.ShadowFrame. It is safe for concurrent use.
func (s *Session) LookupDebugFunction(id uint64) *lower.DebugFunction {
	return s.debug.functions.Lookup(id)
}

// ListUninstrumentedFuncs returns the lines of the func keywords, in the cell with the normalized source text, of the functions
// that are running without the hooks of the debugger. The line 0 represents the cell's statements. It is safe for concurrent use.
func (s *Session) ListUninstrumentedFuncs(ctx context.Context, text string) (lines []int) {
	_, worker := s.GetDebugMode()
	if !worker.HasStarted() {
		return nil
	}
	calls, _ := worker.ListUninstrumentedCalls(ctx) // a worker that has exited runs nothing
	for _, call := range calls {
		if symbol.Strip(call.Name) == "main."+symbol.BodyName {
			call.Line = 0
		}
		if source, _ := s.router.lookupSource(call.File); source.text == text {
			lines = append(lines, call.Line)
		}
	}
	return lines
}

// CanInstrument reports whether cells can be compiled with the hooks of the debugger.
func (s *Session) CanInstrument() bool { return s.canCompile() }

func (s *Session) isInstrumented() bool {
	mode, _ := s.GetDebugMode()
	return mode.IsInstrumented && s.canCompile()
}

// ApplyDebugMode replaces the loaded functions by those of the current mode, for running goroutines.
func (s *Session) ApplyDebugMode(ctx context.Context) error {
	return s.syncWorker(ctx, s.root, nil)
}

// setDebugWorker records that the worker has been replaced.
func (s *Session) setDebugWorker() {
	s.debug.mu.Lock()
	s.debug.worker = s.Worker()
	s.debug.mu.Unlock()
	s.reportDebugEvent(wire.DebugEvent{})
}

func (s *Session) reportDebugEvent(event wire.DebugEvent) {
	if mode, worker := s.GetDebugMode(); mode.OnEvent != nil {
		mode.OnEvent(worker, event)
	}
}

// outdatedSymbol is published in a slot whose function is that of the other debug mode.
const outdatedSymbol = "outdated"

// switchInstrumentation makes the lowerer follow the debug mode. After a switch, all loaded code counts
// as redefined, so it returns the functions of job.Namespace whose slots are outdated.
func (s *Session) switchInstrumentation(ctx context.Context, job lower.Job) (outdated []*check.Def, err error) {
	w := s.worker
	s.debug.latestJob = job
	s.debug.loadCount++
	mode, _ := s.GetDebugMode()
	// The hooks change times and allocations, so code that measures those has them only if it may have to stop.
	mayStop := len(mode.Breakpoints) > 0 || mode.StopsOnPanic || mode.StopsOnAssertion
	if isInstrumented := s.isInstrumented() && (mayStop || !s.isMeasurement(job)); isInstrumented != (w.lowerer.Debug != nil) {
		if err := s.Worker().WaitForStart(ctx); err != nil {
			return nil, err
		}
		w.lowerer.Debug = nil
		if isInstrumented {
			w.lowerer.Debug = &s.debug.functions
			mode, _ = s.GetDebugMode() // it may have changed while the worker started
			s.Worker().ConfigureDebugger(mode.DebugSettings)
		}
		maps.DeleteFunc(w.loaded, func(name string, _ bool) bool { return w.loadedFuncs[name] })
		for slot := range w.published {
			w.published[slot] = outdatedSymbol
		}
		w.hasOutdatedSlots = true
	}
	if w.hasOutdatedSlots {
		for _, def := range job.Namespace.ListDefs() {
			if w.published[def.Slot] == outdatedSymbol && def.Object != nil && (def.Err == nil || def.Kind == check.Method) {
				outdated = append(outdated, def)
			}
		}
	}
	return outdated, nil
}

// isMeasurement reports whether job is profiled or timed, has a benchmark, or counts allocations.
func (s *Session) isMeasurement(job lower.Job) bool {
	if s.worker.engine.profileKind != "" {
		return true
	}
	defs := job.Defs
	if cell := job.Cell; cell != nil {
		if cell.IsTransient || usesMeasuringName(cell.Info, &ast.BlockStmt{List: cell.Syntax.Stmts}) {
			return true
		}
		defs = slices.Concat(defs, cell.Deps)
	}
	return slices.ContainsFunc(graph.Reach(defs, func(def *check.Def) []*check.Def { return def.Deps }), func(def *check.Def) bool {
		return def.FuncDecl() != nil && usesMeasuringName(def.Info, def.Node)
	})
}

// usesMeasuringName reports whether root refers to testing.B or testing.AllocsPerRun.
func usesMeasuringName(info *types.Info, root ast.Node) bool {
	for node := range ast.Preorder(root) {
		name, _ := node.(*ast.Ident)
		if libmodel.MeasuringMembers.Contains(info.Uses[name]) {
			return true
		}
	}
	return false
}

// CountLoads returns a number that increases whenever notebook code is about to run.
func (s *Session) CountLoads() int { return s.debug.loadCount }

// GetRunningNamespace returns the names that the running cell or test can use. declaredVarCount is that
// of a wire.DebugEvent.
func (s *Session) GetRunningNamespace(declaredVarCount int) *check.Namespace {
	cell := s.debug.latestJob.Cell
	if cell == nil || declaredVarCount >= len(cell.Vars) {
		return s.debug.latestJob.Namespace
	}
	return cell.TruncateVars(declaredVarCount)
}

// NewDescribeRequest returns a request without values. isRunning is true if a cell or test is running.
func (s *Session) NewDescribeRequest(isRunning bool) (request wire.DescribeRequest) {
	for groupID, writes := range s.ListBackgroundWrites() {
		if !isRunning || groupID != s.lastGroupID {
			request.Background = append(request.Background, listVariables(writes)...)
		}
	}
	request.Concurrent = slices.Concat(request.Background, s.ConcurrentVariables())
	if !isRunning {
		request.Background = request.Concurrent
	}
	return request
}

// LoadEvaluator loads the function that cell declares, while other code may be running. The session does
// not record the load, so the next call registers the function's variables again.
func (s *Session) LoadEvaluator(ctx context.Context, cell *check.Cell) error {
	latestJob := s.debug.latestJob
	err := s.EnsureLoaded(ctx, cell.Namespace, cell.Declared)
	s.debug.latestJob = latestJob
	s.debug.loadCount--
	delete(s.worker.loaded, cell.Declared[0].Symbol)
	return err
}

package session

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/engine/lower"
	"gotestcell/internal/engine/yaegi"
	"gotestcell/internal/engine/yaegi/fallback"
	"gotestcell/internal/wire"
)

// runner runs a cell's statements.
type runner func(context.Context, wire.RunRequest) (wire.Outcome, error)

// engineState is the state of the engines for one worker.
type engineState struct {
	precompiler precompiler
	persistent  fallback.Interpreter
	// inspectsCallStack is true once some code could observe yaegi's frames among its callers.
	inspectsCallStack bool
	// profileKind is the kind of the profile in progress, or "".
	profileKind wire.ProfileKind
}

// selectEngineAndLoad selects the engine for cell, and loads all that it needs. The runner is nil if
// the cell has no statements.
func (s *Session) selectEngineAndLoad(ctx context.Context, cell *check.Cell, extraDefs []*check.Def, changes []check.Change) (runner, error) {
	if err := s.registerDebugHandlers(ctx, cell); err != nil {
		return nil, err
	}
	defer s.cancelDraftBuild()
	if len(cell.Steps)+len(extraDefs) > 0 {
		defer s.cancelPrecompile()
	}
	state := &s.worker.engine
	state.inspectsCallStack = state.inspectsCallStack || yaegi.InspectsCallStack(cell)
	job := lower.Job{Namespace: cell.Namespace, Defs: extraDefs, Imports: s.listImportsToInitialize(cell)}
	if len(cell.Steps) == 0 {
		return nil, s.prepareDeclarations(ctx, cell, job, changes)
	}
	if s.options.Engine == Compile {
		return s.prepareUntranslated(ctx, cell, job, changes, "the engine is set to compile")
	}
	if state.profileKind != "" {
		return s.prepareUntranslated(ctx, cell, job, changes, "it is profiled")
	}
	if cell.RetriesCalls {
		return s.prepareUntranslated(ctx, cell, job, changes, "it may repeat a registration")
	}
	if s.isInstrumented() {
		return s.prepareUntranslated(ctx, cell, job, changes, "the debugger is on")
	}
	translation, err := yaegi.Translate(cell, !s.canCompile())
	if err != nil {
		return s.prepareUntranslated(ctx, cell, job, changes, err.Error())
	}
	if state.inspectsCallStack && s.canCompile() && (translation.HasDynamicCall || len(translation.Dependencies) > 0) {
		return s.prepareUntranslated(ctx, cell, job, changes, "it may call code that inspects the call stack")
	}
	if s.options.Engine == Yaegi && !translation.IsFallbackCompatible() {
		return s.prepareUntranslated(ctx, cell, job, changes, "")
	}
	s.lastEngine = Engine{Reason: "it uses the notebook's functions or types"}
	if err := s.loadPrecompiled(ctx, cell.Namespace, translation.Dependencies); err != nil {
		return nil, err
	}
	if err := s.load(ctx, lower.Job{Namespace: job.Namespace, Defs: slices.Concat(extraDefs, translation.Dependencies), Imports: job.Imports}, changes); err != nil {
		return nil, err
	}
	return s.prepareTranslated(ctx, cell, job, &translation.Program)
}

// prepareTranslated returns the runner of a translated program whose dependencies are loaded. If the
// worker rejects the program, the cell falls back to prepareUntranslated.
func (s *Session) prepareTranslated(ctx context.Context, cell *check.Cell, job lower.Job, program *wire.Program) (runner, error) {
	// Running a cell commits its imports and constants, so validate such a program first.
	if len(cell.Imports)+len(cell.Declared) > 0 && !s.isDryRun() {
		reply, err := s.Worker().Interpret(ctx, wire.InterpretRequest{Program: program, ValidateOnly: true})
		if err != nil {
			return nil, err
		}
		if reply.RejectReason != "" {
			return s.prepareUntranslated(ctx, cell, job, nil, reply.RejectReason)
		}
	}
	s.lastEngine = Engine{Interpreted: true}
	return func(ctx context.Context, request wire.RunRequest) (wire.Outcome, error) {
		reply, err := s.Worker().Interpret(ctx, wire.InterpretRequest{Run: request, Program: program})
		if err != nil || reply.RejectReason == "" {
			return reply.Outcome, err
		}
		run, err := s.prepareUntranslated(ctx, cell, job, nil, reply.RejectReason)
		if err != nil {
			// Nothing ran, so the other task groups are unchanged.
			delete(s.worker.runningCells, request.GroupID)
			return wire.Outcome{RunningGroups: slices.Collect(maps.Keys(s.worker.runningCells))}, err
		}
		return run(ctx, request)
	}, nil
}

// prepareUntranslated compiles cell or, with the setting Yaegi, declares it in the persistent
// interpreter. reason explains why it is not translated.
func (s *Session) prepareUntranslated(ctx context.Context, cell *check.Cell, job lower.Job, changes []check.Change, reason string) (runner, error) {
	run := s.Worker().RunDeclared
	s.lastEngine = Engine{Interpreted: s.options.Engine == Yaegi, Reason: reason}
	if !s.lastEngine.Interpreted {
		run = s.Worker().Run
		job.Defs = slices.Concat(job.Defs, cell.Declared)
	}
	job.Cell = cell
	if err := s.load(ctx, job, changes); err != nil {
		return nil, err
	}
	_, err := s.loadMeasuredCopy(ctx, lower.Job{Namespace: job.Namespace, Cell: cell})
	return run, err
}

func (s *Session) prepareDeclarations(ctx context.Context, cell *check.Cell, job lower.Job, changes []check.Change) error {
	s.lastEngine = Engine{Interpreted: s.options.Engine == Yaegi, Reason: "it has only declarations"}
	if len(job.Defs) > 0 && !s.lastEngine.Interpreted {
		job.Defs = slices.Concat(job.Defs, cell.Declared)
	}
	if err := s.load(ctx, job, changes); err != nil {
		return err
	}
	if s.canCompile() && s.options.Engine != Compile { // only an interpreted cell loads the result
		s.precompile(cell)
	}
	return nil
}

// listImportsToInitialize returns the imports of cell that must be initialized even if they are
// unused: blank imports, and those outside the standard library.
func (s *Session) listImportsToInitialize(cell *check.Cell) (paths []string) {
	for _, spec := range cell.Syntax.Imports {
		path, _ := strconv.Unquote(spec.Path.Value)
		_, standard := slices.BinarySearch(s.options.Toolchain.ListStdPaths(), path)
		if !standard || (spec.Name.String() == "_" && path != "unsafe" && s.canCompile()) {
			paths = append(paths, path)
		}
	}
	return paths
}

// registerDebugHandlers has the worker register the HTTP handlers of expvar and net/http/pprof, if
// cell uses those packages.
func (s *Session) registerDebugHandlers(ctx context.Context, cell *check.Cell) error {
	paths := append(listReferencedPackages(cell.Info), cell.Imports...)
	for path := range wire.DebugHandlerPatterns {
		if slices.Contains(paths, path) && !s.isDryRun() {
			if err := s.Worker().RegisterDebugHandlers(ctx, path); err != nil {
				return err
			}
		}
	}
	return nil
}

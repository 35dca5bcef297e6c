package session

import (
	"context"
	"errors"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/engine/lower"
	"gotestcell/internal/wire"
	"gotestcell/internal/workerclient"
)

// workerState is the client of one worker process, and the kernel's record of what it has loaded.
type workerState struct {
	client *workerclient.Client

	lowerer *lower.Lowerer
	// loaded is the set of loaded symbols, and of the paths of open plugins.
	loaded map[string]bool
	// pluginPaths has the plugins of the loaded units, by the hash of their source.
	pluginPaths map[string]string
	// imported is the set of import paths of loaded units.
	imported map[string]bool
	// published maps each slot that loaded code reads to its current symbol.
	published map[string]string
	literals  literalTable
	// loadedFuncs is the subset of loaded that has a variant for the debugger. hasOutdatedSlots is true
	// from a switch between the variants until a load has succeeded.
	loadedFuncs      map[string]bool
	hasOutdatedSlots bool
	// hasDuplicateTypes is true if the worker has reported types that need a migration.
	hasDuplicateTypes bool
	// unmigratedIDs are the storage ids of the variables that the current cell could not migrate.
	unmigratedIDs []string
	// outdatedGroups maps the task groups that may store values of old type versions to the variables
	// that they write.
	outdatedGroups map[int][]wire.Variable
	// runningCells are the cells that still have goroutines, by task group id.
	runningCells map[int]*check.Cell
	groupOwners  []groupOwner
	// insertionRuns is the set of the keys of the cells that may have filled a library's registry.
	insertionRuns map[string]bool
	engine        engineState
	godebug       godebugState
	// prediction is not nil in a dry run, which has no client.
	prediction *Prediction
}

// errCheckOnly ends the startup of a session with Options.CheckOnly once the packages are built.
var errCheckOnly = errors.New("the session has no worker, because it only checks cells")

func newWorkerState() *workerState {
	return &workerState{
		lowerer:        lower.New(),
		loaded:         map[string]bool{},
		pluginPaths:    map[string]string{},
		imported:       map[string]bool{},
		published:      map[string]string{},
		literals:       literalTable{},
		loadedFuncs:    map[string]bool{},
		outdatedGroups: map[int][]wire.Variable{},
		insertionRuns:  map[string]bool{},
		runningCells:   map[int]*check.Cell{},
	}
}

func (s *Session) startWorker() {
	w := newWorkerState()
	s.worker = w
	if s.options.Cover {
		w.lowerer.Counters = lower.NewCounters()
	}
	s.workspace.Reset()
	environment := s.environment
	tools := s.options.Toolchain
	w.godebug.settings, _ = s.workspace.MergeGodebug(s.debugDirectives) // an import reports a malformed go.mod
	buildCommand := func(ctx context.Context) (workerclient.Command, error) {
		path, err := tools.EnsureWorker(ctx, s.Progress())
		if err != nil {
			return workerclient.Command{}, err
		}
		w.godebug.defaults, err = s.workspace.ExpandGodebug(ctx, w.godebug.settings)
		if err != nil {
			w.godebug.settings = nil // applyGodebug reports the error
		}
		environment.Env = w.godebug.addDefaults(environment.Env)
		if s.options.CheckOnly {
			return workerclient.Command{}, errCheckOnly
		}
		command := workerclient.Command{Path: path, Dir: s.options.Dir, Env: w.godebug.buildStartEnv()}
		if environment.Dir != s.options.Dir || len(environment.Env) > 0 {
			command.Environment = &environment
		}
		if tools.Variant().Race {
			command.RaceLogDir, err = s.workspace.TempDir()
		}
		return command, err
	}
	w.client = workerclient.Start(s.backgroundCtx, workerclient.Options{
		BuildCommand: buildCommand, Sink: s.router, OnBackgroundFault: s.reportBackgroundFault, OnDebugEvent: s.reportDebugEvent,
	})
	s.setDebugWorker()
}

// Worker returns the client of the current worker. A restart replaces it, so do not store it.
func (s *Session) Worker() *workerclient.Client { return s.worker.client }

// Configure changes the working directory and environment of this worker and of later ones, and
// returns their new values.
func (s *Session) Configure(ctx context.Context, change wire.Environment) (wire.Environment, error) {
	if err := s.Worker().WaitForStart(ctx); err != nil {
		return wire.Environment{}, err
	}
	request := change
	request.Env = s.worker.godebug.addDefaults(change.Env)
	current, err := s.Worker().Configure(ctx, request)
	if err != nil {
		return current, err
	}
	if change.Dir != "" {
		s.environment.Dir = current.Dir
		s.workspace.SetDir(current.Dir)
	}
	s.environment.Env = slices.Concat(s.environment.Env, change.Env)
	s.workspace.SetEnv(s.environment.Env)
	return current, nil
}

// Variable returns the worker's identifier for the variable def.
func Variable(def *check.Def) wire.Variable {
	return wire.Variable{Name: def.Name, ID: def.Storage.ID, Symbol: def.Symbol}
}

package session

import (
	"context"
	"errors"
	"io"
	"strconv"
	"sync/atomic"
	"time"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/engine/cover"
	"gotestcell/internal/engine/instrument"
	"gotestcell/internal/output"
	"gotestcell/internal/toolchain"
	"gotestcell/internal/wire"
)

// Options configure a session.
type Options struct {
	Toolchain *toolchain.Toolchain
	// Dir is the notebook's directory.
	Dir    string
	Engine EngineChoice
	// CheckOnly starts no worker. The session can parse and check cells, but not run them.
	CheckOnly bool
	// Cover instruments compiled code with statement counters. See CollectCoverage.
	Cover bool
	// FuzzesPackages compiles local packages with the fuzzer's probes.
	FuzzesPackages bool
	// RunTimeout, if positive, limits the statements of each cell, and each shell command. It excludes compiling and loading.
	RunTimeout time.Duration
}

// A Session is a notebook's namespace and its worker.
type Session struct {
	// options differ from initialOptions after SetVariant.
	options, initialOptions Options
	workspace               *toolchain.Workspace
	root                    *check.Namespace
	router                  *outputRouter

	// backgroundCtx is the context of background work. Close cancels it.
	backgroundCtx context.Context
	cancel        context.CancelFunc
	// checkCtx is the context of the Check in progress, for the imports that it triggers.
	checkCtx context.Context

	worker *workerState
	// environment is the directory and variables that magics have set. Each new worker receives it.
	environment wire.Environment
	// debugDirectives are the settings of the //go:debug lines that have been applied, by key.
	debugDirectives map[string]string
	// readPrefetchedGodebug is nil unless a Check has started since the last Load.
	readPrefetchedGodebug func() (map[string]string, error)
	// pendingRelease are the variables to free if root no longer binds them.
	pendingRelease []*check.Def
	// lastGroupID is the id of the most recent task group. Each run has its own.
	lastGroupID int
	debug       debugState
	// lastEngine ran the last cell.
	lastEngine Engine
	// analysis is valid only for the namespace analysis.root. Use getAnalysis.
	analysis analysisState
	// instrumentedCells are the cells loaded with options.Cover since the last CollectCoverage.
	instrumentedCells []*check.Cell
	profile           cover.Profile
	// backgroundFault is set by the goroutine that reads the worker's notifications.
	backgroundFault atomic.Pointer[string]
}

// New returns a session, whose worker starts in the background.
func New(options Options) *Session {
	s := &Session{options: options, initialOptions: options, workspace: options.Toolchain.Workspace(options.Dir), router: newOutputRouter()}
	s.workspace.SetProbes(instrument.Probes{Cover: options.Cover, Fuzz: options.FuzzesPackages})
	s.backgroundCtx, s.cancel = context.WithCancel(context.Background())
	s.checkCtx = s.backgroundCtx
	s.environment.Dir = options.Dir
	s.root = check.NewNamespace(s.workspace.FileSet(), packageImporter{s})
	s.startWorker()
	return s
}

// Close kills the worker and its descendants.
func (s *Session) Close() error {
	s.cancel()
	s.Worker().Close()
	return s.workspace.Close()
}

// Reset removes every definition, and starts a new worker.
func (s *Session) Reset() {
	s.debugDirectives = nil
	s.restart()
}

// restart replaces the namespace and the worker, and keeps the //go:debug settings.
func (s *Session) restart() {
	s.Worker().Close()
	s.root = check.NewNamespace(s.workspace.FileSet(), packageImporter{s})
	s.pendingRelease = nil
	s.startWorker()
}

// ResetTo is Reset with an earlier result of Environment. It keeps the //go:debug settings.
func (s *Session) ResetTo(environment wire.Environment) {
	s.ResetEnvironment(environment)
	s.restart()
}

// Environment returns the working directory, and the variables that Configure has set.
func (s *Session) Environment() wire.Environment { return s.environment }

// Begin starts a cell: later output is sent to sink, and new source is labeled In[count]. It restarts a
// worker that has exited since the previous cell.
func (s *Session) Begin(count int, sink output.Sink) {
	s.router.begin("In["+strconv.Itoa(count)+"]", sink)
	s.Worker().AssumePendingReads()
	if s.Worker().HasExited() {
		sink.Stream(output.Stderr, s.restartCrashedWorker().Value+"\n")
	}
}

// Namespace returns the notebook's namespace. Its forks are valid until the next commit.
func (s *Session) Namespace() *check.Namespace { return s.root }

// Workspace returns the notebook's packages.
func (s *Session) Workspace() *toolchain.Workspace { return s.workspace }

// Toolchain returns the Go installation.
func (s *Session) Toolchain() *toolchain.Toolchain { return s.options.Toolchain }

// Sink returns the destination of the current cell's output.
func (s *Session) Sink() output.Sink { return s.router }

// Progress returns the writer for progress messages of slow builds and downloads.
func (s *Session) Progress() io.Writer { return output.Writer(s.router, output.Progress) }

// Finish ends a cell, and converts its error for display. It restarts a worker that has exited. No
// fork of the namespace may be in use.
func (s *Session) Finish(err error) error {
	if !errors.Is(err, ErrWorkerExited) && !s.Worker().HasExited() {
		s.releaseUnusedDefs()
	}
	var formatted *output.Error
	switch {
	case errors.Is(err, ErrWorkerExited) || (err != nil && s.Worker().HasExited()):
		return s.restartCrashedWorker()
	case err == nil || errors.As(err, &formatted):
	case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		return s.NewFaultError(&wire.Fault{Kind: wire.Interrupted})
	default:
		if s.Worker().HasFailedToStart() { // retry for the next cell
			s.startWorker()
		}
		return s.NewError("error", err.Error())
	}
	return err
}

// ResetEnvironment replaces the environment of builds and of later workers with an earlier result of
// Environment. It does not change the current worker.
func (s *Session) ResetEnvironment(environment wire.Environment) {
	s.environment = environment
	s.workspace.SetDir(environment.Dir)
	s.workspace.SetEnv(environment.Env)
}

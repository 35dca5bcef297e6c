// Package shell is the facade that every front end drives.
//
// A cell passes through one pipeline, which execution.runPipeline lists in order: parse, check,
// summarize, begin, load, run, test, commit or roll back, record, invalidate. The parser yields a
// cellsyntax.Plan, and walkPlan traverses it with a visitor. There are two visitors: an execution,
// which interprets the plan on the worker, and the checker of an [Analyzer], which interprets it
// abstractly. Both obtain the semantics of each magic from the table in package magic.
package shell

import (
	"context"
	"iter"
	"slices"
	"strings"

	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/dataflow"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
	"gotestcell/isolate"
	"gotestcell/magic"
	"gotestcell/testrunner"
)

// Shell is a running notebook. It is not safe for concurrent use.
type Shell struct {
	Session    *session.Session
	magicState *magic.State
	testRunner *testrunner.Runner
	tracker    *dataflow.Tracker
	cellGraph  *dataflow.CellGraph
	// observeRerun may be nil.
	observeRerun RerunObserver
	// initialEnvironment is the one before the first execution in the log.
	initialEnvironment wire.Environment
	// lastReplay is nil if there was none since the log was reset.
	lastReplay *dataflow.Replay
	lookahead  lookahead
	// hasSelectedGo is set by selectGoRelease.
	hasSelectedGo bool
}

// Options configure a shell.
type Options struct {
	session.Options
	// Notebook is the path of the notebook's file, or "" if it is unknown.
	Notebook string
}

// NewShell starts a notebook, which must be closed.
func NewShell(options Options) (*Shell, error) {
	state, err := magic.NewState()
	if err != nil {
		return nil, err
	}
	sh := &Shell{Session: session.New(options.Options), magicState: state}
	sh.tracker = dataflow.NewTracker(sh.Session)
	sh.tracker.Log().IsPackageRestorable = sh.Session.Workspace().RegistersVariables
	sh.cellGraph = dataflow.NewCellGraph(sh.tracker)
	sh.testRunner = testrunner.New(sh.Session, sh.tracker, options.Dir, options.Notebook, state.Settings.TestTimeout)
	sh.testRunner.StartSecondWorker = sh.startSecondWorker
	sh.initialEnvironment = sh.Session.Environment()
	return sh, nil
}

// Close terminates the notebook's processes.
func (sh *Shell) Close() error { return sh.Session.Close() }

// Request is a cell to run.
type Request struct {
	Code string
	// Count is the execution count, the n of In[n].
	Count int
	// ID is the front end's identifier of the cell, and Deleted are those of deleted cells.
	ID      string
	Deleted []string
	Sink    output.Sink
	// Page, if not nil, shows help in the front end's pager.
	Page func(output.Bundle)
	// Replace, if not nil, replaces the cell's text in the editor.
	Replace func(text string)
	// IsConsole is true if the code replaces an earlier cell that declares the same names. IsScript
	// is true if no user is typing it, and suppresses the warning about stale values.
	IsConsole, IsScript bool
	// Queue, if not nil, yields the code of the cells that will run next, to compile them in advance.
	Queue iter.Seq[string]

	// rerun is nil unless the cell runs again because it is stale.
	rerun *Rerun
	// allowsReactive is false if the caller selects the cells to run, as the test runner does.
	allowsReactive bool
}

// Execute runs a cell. Its error is nil or an *output.Error.
func (sh *Shell) Execute(ctx context.Context, request Request) error {
	request.allowsReactive = true
	if err := sh.restoreInputs(ctx, request); err != nil {
		return err
	}
	_, err := sh.ExecuteTests(ctx, request, testrunner.Selection{})
	return err
}

// GetTestcellOptions returns the options that code would run with, or nil if it is not a testcell. Skip is
// true if its body would not run.
func (sh *Shell) GetTestcellOptions(code string) *isolate.Options {
	return sh.magicState.FindTestcell(cellsyntax.Parse(cellsyntax.NewSource(code), magic.Resolve, nil).Headers)
}

// IsolateCode returns a cell that runs code and leaves nothing in the notebook. See magic.Isolate.
func IsolateCode(code string) (string, error) { return magic.Isolate(code) }

// IsExitCommand reports whether code is a console's exit command, and is not a name of the notebook.
func (sh *Shell) IsExitCommand(code string) bool {
	code = strings.TrimSpace(code)
	return slices.Contains([]string{"exit", "quit", "exit()", "quit()"}, code) && sh.Session.Namespace().Lookup(strings.TrimSuffix(code, "()")) == nil
}

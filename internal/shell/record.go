package shell

import (
	"context"
	"errors"
	"slices"
	"sync"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/history"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
	"gotestcell/magic"
	"gotestcell/testrunner"
)

// This file holds the stages of the pipeline that write the execution log. A replay skips them.

// summarize records the reads and pending writes of cell. It returns nil during a replay.
func (e *execution) summarize(ctx context.Context, cell *check.Cell) (*history.Segment, error) {
	if e.cursor != nil {
		return nil, nil
	}
	persistence := history.Persistent
	if !e.isPersistent() {
		persistence = history.RolledBack
	}
	summary, err := e.shell.tracker.AddSegment(ctx, e.logged, cell, persistence)
	if err == nil {
		e.recording.ProbeSegment(cell, summary)
	}
	return summary, err
}

// recordSegment records that the segment with summary, which may be nil, ended with err.
func (e *execution) recordSegment(summary *history.Segment, outcome session.Outcome, err error) {
	switch {
	case summary == nil:
	case outcome.Committed:
		summary.SetOutcome(len(outcome.Vars), isAbort(err))
		e.recording.AddDigests(outcome)
		if e.transaction != nil { // its end reverts some writes
			e.recording.DiscardDigests()
		}
	default:
		e.logged.DiscardSegment(summary)
	}
}

// isAbort reports whether err is an interrupt or the exit of the worker.
func isAbort(err error) bool {
	formatted, isFormatted := errors.AsType[*output.Error](err)
	return errors.Is(err, session.ErrWorkerExited) || errors.Is(err, context.Canceled) || (isFormatted && formatted.Name == string(wire.Interrupted))
}

// record appends the execution, which ended with err, to the log.
func (e *execution) record(ctx context.Context, err error) {
	if e.cursor != nil {
		return
	}
	e.logged.Failed = err != nil && !testrunner.IsFailure(err)
	e.logged.StdinLines = e.stdin.listLines()
	e.shell.tracker.Commit(ctx, e.logged)
	e.shell.tracker.End(e.logged)
	e.recordCell(ctx)
}

// runLoggedMagic runs a magic. A replay repeats only those that are Replayed, ran Go or wrote a variable.
func (e *execution) runLoggedMagic(ctx context.Context, row *magic.Magic, call *magic.Call) error {
	logged := e.logged
	if e.cursor != nil {
		if slices.Contains(logged.ReplayedLines, call.Line) || (e.cursor.runsStatements && slices.Contains(logged.MutatingLines, call.Line)) {
			return row.Run(ctx, call)
		}
		if row.Body != cellsyntax.NoBody {
			e.SkipBody()
		}
		return nil
	}
	e.recording.DiscardDigests() // a magic such as %timeit writes variables
	if row.Writes&(magic.Files|magic.Directory|magic.Environment) != 0 {
		e.recording.ProbeInputs()
	}
	segmentCount := len(logged.Segments)
	unloggedWriteCount := logged.UnloggedWriteCount
	scope := e.Namespace().IsolatedScope()
	isRolledBack := scope != nil && scope.RollsBackProcess && (row.Writes == magic.Environment || row.Writes == magic.Directory)
	recordMagic := func(_ context.Context, err error) error {
		logged.HasProcessMagic = logged.HasProcessMagic || (row.Replayed && !isRolledBack)
		if row.Replayed || len(logged.Segments) > segmentCount {
			logged.ReplayedLines = append(logged.ReplayedLines, call.Line)
		} else if logged.UnloggedWriteCount > unloggedWriteCount {
			logged.MutatingLines = append(logged.MutatingLines, call.Line)
		}
		return err
	}
	if row.Body == cellsyntax.GoBody { // its Go runs after it returns
		e.Defer(recordMagic)
		return row.Run(ctx, call)
	}
	return recordMagic(ctx, row.Run(ctx, call))
}

// RecordSourceFile implements magic.Host.
func (e *execution) RecordSourceFile(path string) {
	if e.cursor == nil {
		e.shell.tracker.AddSourceFile(e.logged, path)
	}
}

// ClearHistory implements magic.Host.
func (e *execution) ClearHistory(line int) {
	e.shell.tracker.Log().Reset()
	e.shell.cellGraph.Reset()
	e.shell.initialEnvironment = e.shell.Session.Environment()
	e.shell.lastReplay = nil
	e.logged.Truncate(line)
}

// stdinRecorder is a sink that keeps the lines that the user types.
type stdinRecorder struct {
	output.Sink
	cellCtx context.Context
	mu      sync.Mutex
	lines   []string // guarded by mu
}

// Input implements output.Sink.
func (r *stdinRecorder) Input(ctx context.Context, prompt string) (string, error) {
	line, err := r.Sink.Input(ctx, prompt)
	if r.cellCtx.Err() != nil { // the worker must not mistake an interrupt for the end of input
		return "", context.Canceled
	}
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.lines = append(r.lines, line)
	}
	return line, err
}

func (r *stdinRecorder) listLines() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.lines)
}

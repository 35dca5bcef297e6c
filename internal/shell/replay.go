package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/dataflow"
	"gotestcell/internal/history"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/testrunner"
)

// replayer carries out a dataflow.Replay: it passes the logged executions through the pipeline
// again, in a new worker.
type replayer struct {
	shell   *Shell
	request *Request
	plan    *dataflow.Replay
	// firstErr is the first failure.
	firstErr error
	// current is the execution in progress if the plan includes it, and otherwise nil.
	current *history.Execution
	// runTests, if not nil, replaces the pipeline's test stage. Its error is that of the cell's body.
	runTests func(testrunner.Scope, error)
}

// replayCursor is the position of an execution that is being replayed.
type replayCursor struct {
	// runsStatements is false if the execution only restores its declarations.
	runsStatements bool
	segmentCount   int
	// isPastEnd is true if the cell has reached a segment that it had not run before.
	isPastEnd bool
	runTests  func(testrunner.Scope, error)
}

// Replay implements magic.Host.
func (e *execution) Replay(ctx context.Context, line, exceptCount int) error {
	sh := e.shell
	if len(e.logged.Segments) > 0 {
		return errors.New("%replay must come before the Go in its cell")
	}
	executions := sh.tracker.Log().Executions()
	exceptIndex := slices.IndexFunc(executions, func(logged *history.Execution) bool { return logged.Count == exceptCount })
	if exceptCount > 0 && exceptIndex < 0 {
		return fmt.Errorf("%%replay: the execution log has no In[%d]", exceptCount)
	}
	// After a Go upgrade this takes minutes, and an interrupt must leave the notebook unchanged.
	if err := sh.Session.Toolchain().FinishUpgrade(ctx, sh.Session.Progress()); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	sh.lastReplay = sh.tracker.PlanReplay(sh.lastReplay)
	if exceptCount > 0 {
		sh.lastReplay.Abandon(sh.listRuns(executions[exceptIndex])...)
	}
	r := &replayer{shell: sh, request: e.request, plan: sh.lastReplay}
	for _, conflict := range r.plan.Conflicts {
		r.printf("Skipped %s and the cells that depend on it: %s. To run it anyway, run that cell yourself.\n", conflict.Label(), conflict.Reason)
	}
	for isDone := false; !isDone; {
		ctx, isDone = r.replayLog(ctx)
	}
	e.logged.OmittedLineCount = line
	return cmp.Or(r.firstErr, r.invalidateIncomplete(ctx))
}

// replayLog replays all executions in a new worker. An execution that fails is abandoned with its
// dependents, which then only restore their declarations. isDone is false if the worker exited and
// the replay must restart. After an interrupt, nextCtx is not canceled, so that this can complete.
func (r *replayer) replayLog(ctx context.Context) (nextCtx context.Context, isDone bool) {
	liveSession := r.shell.Session
	liveSession.ResetTo(r.shell.initialEnvironment)
	defer r.shell.magicState.BeginReplay()()
	executions := r.plan.Executions
	for i, logged := range executions {
		isNeeded := r.plan.IsNeeded(logged)
		err := r.replayExecution(ctx, logged)
		if err == nil {
			continue
		}
		cause, hasCrashed := session.GetCrashCause(err)
		switch {
		case hasCrashed && !slices.ContainsFunc(executions, r.plan.IsNeeded): // even declarations crash it
			r.firstErr = cmp.Or(r.firstErr, err)
			return ctx, true
		case hasCrashed && (!isNeeded || ctx.Err() != nil): // a goroutine of any earlier cell may be the cause
			r.plan.Abandon(executions...)
		case ctx.Err() != nil:
			r.plan.Abandon(executions[i:]...)
		default:
			r.plan.Abandon(logged)
		}
		if ctx.Err() != nil {
			ctx = context.WithoutCancel(ctx)
		}
		if hasCrashed {
			r.printf("The worker died. Starting over without %s\n", logged.Label())
			message := fmt.Sprintf("the worker died while %s ran again (%s), so that cell was skipped", logged.Label(), cause)
			r.firstErr = cmp.Or[error](r.firstErr, liveSession.NewError("error", message))
			return ctx, false
		}
		r.firstErr = cmp.Or(r.firstErr, err)
		_ = r.replayExecution(ctx, logged) // restores the declarations, or fails as it just did
	}
	return ctx, true
}

func (r *replayer) replayExecution(ctx context.Context, logged *history.Execution) error {
	if r.plan.IsOmitted(logged) {
		return nil
	}
	cursor := &replayCursor{runsStatements: r.plan.IsNeeded(logged), runTests: r.runTests}
	wasAborted := slices.ContainsFunc(logged.Segments, func(segment *history.Segment) bool { return segment.WasAborted })
	switch {
	case !cursor.runsStatements || !hasSteps(logged):
	case wasAborted:
		r.printf("Running %s again, up to its last declaration: it did not finish the first time\n", logged.Label())
	default:
		r.printf("Running %s again\n", logged.Label())
	}

	source := cellsyntax.NewSource(logged.Code)
	source.ID = logged.CellID
	source.Label = logged.Label()
	source.Code = blankLines(source.Code, logged.OmittedLineCount)
	replayed := logged
	if logged == r.current {
		replayed = copyWithOpenHeaders(logged, source)
	}
	var err error
	restoredPaths, fileErr := r.plan.Run(ctx, logged, func() {
		defer r.shell.Session.RedirectOutput(func(sink output.Sink) output.Sink {
			return &replaySink{Sink: sink, stdinLines: logged.StdinLines}
		})()
		err = (&execution{shell: r.shell, request: r.request, logged: replayed, cursor: cursor}).runPipeline(ctx, source)
	})
	for _, path := range restoredPaths {
		r.printf("Kept the previous content of %s, which %s now writes differently. To replace it, run that cell yourself.\n", path, logged.Label())
	}
	_, hasCrashed := session.GetCrashCause(err)
	hasEndedAsBefore := cursor.isPastEnd || (logged.Failed && cursor.segmentCount == len(logged.Segments))
	if hasEndedAsBefore && ctx.Err() == nil && !hasCrashed {
		return fileErr
	}
	return cmp.Or(err, fileErr)
}

func hasSteps(logged *history.Execution) bool {
	return slices.ContainsFunc(logged.Segments, func(segment *history.Segment) bool { return segment.StepCount > 0 })
}

var errNeverRan = errors.New("the cell had ended before this segment when it first ran")

// checkReplayedSegment returns errNeverRan if the replayed execution has no further segment.
func (e *execution) checkReplayedSegment() error {
	if e.cursor != nil && e.cursor.segmentCount == len(e.logged.Segments) {
		e.cursor.isPastEnd = true
		return errNeverRan
	}
	return nil
}

// beginReplayedSegment limits cell, the next segment, to the steps that the replay needs.
func (e *execution) beginReplayedSegment(cell *check.Cell, options *session.RunOptions) {
	segment := e.logged.Segments[e.cursor.segmentCount]
	e.cursor.segmentCount++
	e.shell.tracker.Log().RebindDeclarations(e.logged, cell)

	stepCount := segment.StepCount
	if !e.cursor.runsStatements {
		stepCount = 0
		options.MinDeclaredVars = min(segment.DeclaredCount, len(cell.Vars))
	}
	if stepCount < len(cell.Steps) {
		cell.Steps = cell.Steps[:stepCount]
		cell.Result = nil
	}
}

// invalidateIncomplete marks as invalid each variable whose statements were skipped or failed, so
// that a later use is a compile error instead of a zero value. It also unbinds the last result.
func (r *replayer) invalidateIncomplete(ctx context.Context) error {
	invalid, undeclared := r.plan.ListIncomplete(r.shell.Session.Namespace())
	var names []string
	for _, def := range slices.Concat(invalid, undeclared) {
		if !def.IsPrivate() {
			names = append(names, def.Name)
		}
	}
	if len(names) > 0 {
		r.printf("Not rebuilt: %s\n", strings.Join(names, ", "))
	}
	liveSession := r.shell.Session
	namespace := liveSession.Namespace()
	return errors.Join(
		liveSession.Apply(ctx, namespace.InvalidateVars(invalid, "has no value, because %replay did not rebuild it; run the cell that declares it")),
		liveSession.Apply(ctx, namespace.Rebind(map[string]*check.Def{check.LastResult: nil})))
}

func (r *replayer) printf(format string, args ...any) {
	r.shell.Session.Sink().Stream(output.Stdout, fmt.Sprintf(format, args...))
}

// blankLines empties the first lineCount lines of code.
func blankLines(code string, lineCount int) string {
	lines := strings.Split(code, "\n")
	clear(lines[:min(lineCount, len(lines))])
	return strings.Join(lines, "\n")
}

// replaySink discards results, and answers prompts with the lines that the user typed the first time.
type replaySink struct {
	output.Sink
	stdinLines []string
	readCount  atomic.Int64
}

// Result implements output.Sink.
func (*replaySink) Result(output.Bundle) {}

// Input implements output.Sink.
func (s *replaySink) Input(context.Context, string) (string, error) {
	if index := int(s.readCount.Add(1)) - 1; index < len(s.stdinLines) {
		return s.stdinLines[index], nil
	}
	return "", io.EOF
}

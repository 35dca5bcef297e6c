package shell

import (
	"context"
	"iter"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/session"
	"gotestcell/isolate"
	"gotestcell/testrunner"
)

// The limits of one compilation in advance. They bound the wait before the next cell, and the waste if it fails.
const (
	maxAheadCells = 64
	maxAheadBytes = 128 << 10
)

// CompileDraft starts to compile code, which the user is editing, in the background. It runs and fetches nothing.
func (sh *Shell) CompileDraft(code string) {
	if len(code) > maxAheadBytes || !sh.Session.Toolchain().Status().Built {
		return
	}
	sh.Session.BuildDraft(sh.Session.Predict(func(p *session.Prediction) { sh.predictCell(p, code, testrunner.Selection{}) }))
}

// lookahead is the state of the compilation of queued cells.
type lookahead struct {
	// predicted are the next cells, whose units have been built.
	predicted []string
	// buildCount is Workspace.CountBuilds after the last prediction.
	buildCount int64
}

// compileQueuedCells compiles code, which is about to run, together with the cells in queue. It does so
// between cells, so that no compiler competes with one. It first waits for a miss of the build cache,
// because a notebook that has not changed would only be checked twice.
func (sh *Shell) compileQueuedCells(ctx context.Context, code string, queue iter.Seq[string], selection testrunner.Selection) {
	state := &sh.lookahead
	if len(state.predicted) > 0 && state.predicted[0] == code {
		state.predicted = state.predicted[1:]
		return
	}
	state.predicted = nil
	workspace := sh.Session.Workspace()
	if queue == nil || workspace.CountBuilds() == state.buildCount {
		return
	}
	size := len(code)
	var queued []string
	for next := range queue {
		size += len(next)
		if size > maxAheadBytes || len(queued) == maxAheadCells {
			break
		}
		queued = append(queued, next)
	}
	if len(queued) == 0 {
		return
	}
	units := sh.Session.Predict(func(p *session.Prediction) {
		if !sh.predictCell(p, code, selection) {
			return
		}
		for _, next := range queued {
			if ctx.Err() != nil || !sh.predictCell(p, next, selection) {
				return
			}
			state.predicted = append(state.predicted, next)
		}
	})
	workspace.BuildAhead(ctx, units)
	state.buildCount = workspace.CountBuilds()
}

// predictCell adds the Go segments of code to p, and reports whether they are valid. It ignores the
// effects of magics, other than the scope of a testcell.
func (sh *Shell) predictCell(p *session.Prediction, code string, selection testrunner.Selection) bool {
	ns := p.Namespace()
	plan := parsePlan(cellsyntax.NewSource(code), sh.magicState, ns)
	if options := sh.magicState.FindTestcell(plan.Headers); options != nil {
		if options.Skip {
			return true
		}
		ns = isolate.NewScopeNamespace(sh.Session, ns, *options, code)
		if len(options.Outputs) > 0 {
			defer ns.Commit()
		}
	}
	listTestDefs := func(cell *check.Cell) []*check.Def { return selection.ListDefs(testrunner.FindCases(cell)) }
	for _, step := range plan.Steps {
		if step.Segment != nil && !p.AddCell(ns, step.Segment.Source, step.Segment.Options, listTestDefs) {
			return false
		}
	}
	return true
}

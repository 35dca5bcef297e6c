package shell

import (
	"context"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
	"gotestcell/isolate"
	"gotestcell/magic"
	"gotestcell/testrunner"
)

// This file implements planVisitor and magic.Host, which document the methods, for an execution.

func (e *execution) visitCommand(ctx context.Context, plan *cellsyntax.Plan, command cellsyntax.Command) (skipsBody bool, err error) {
	e.reloadPackages(ctx)
	err = e.runCommand(ctx, plan, command)
	skipsBody = e.skipsBody
	e.skipsBody = false
	return skipsBody, err
}

// reloadPackages applies the edits of local packages, unless a fork of the namespace may be in use.
func (e *execution) reloadPackages(ctx context.Context) {
	if e.transaction == nil && e.nestingDepth == 0 {
		e.shell.Session.ReloadPackages(ctx)
	}
}

func (e *execution) visitSegment(ctx context.Context, segment *cellsyntax.Segment) error {
	e.reloadPackages(ctx)
	_, err := e.runSegment(ctx, segment)
	return err
}

func (e *execution) runCommand(ctx context.Context, plan *cellsyntax.Plan, command cellsyntax.Command) error {
	sh := e.shell
	call := &magic.Call{Command: command, Plan: plan, Session: sh.Session, State: sh.magicState, Tests: e.tests, Host: e}
	row := magic.Lookup(command.Name)
	if row.Writes&(magic.Directory|magic.Environment) != 0 && e.isPersistent() {
		if err := e.UndoStack().SaveProcessState(ctx); err != nil {
			return err
		}
	}
	if row.Writes&magic.Files != 0 {
		e.UndoStack().AddExternalEffect(describeFileMagic(row))
	}
	err := e.runLoggedMagic(ctx, row, call)
	return addPosition(sh.Session, command.Source, command.Line, err)
}

func (e *execution) Scope() testrunner.Scope {
	if e.transaction != nil {
		return e.transaction
	}
	return e.shell.Session
}

func (e *execution) Namespace() *check.Namespace { return e.Scope().Namespace() }

func (e *execution) Usage() magic.Usage { return e.usage }

func (e *execution) RunSource(ctx context.Context, source parse.Source) error {
	if e.nestingDepth == maxNestingDepth {
		return errNestingTooDeep
	}
	e.nestingDepth++
	defer func() { e.nestingDepth-- }()
	outerCount := len(e.finalizers)
	_, err := walkPlan(ctx, e.shell.Session, parsePlan(source, e.shell.magicState, e.Namespace()), e)
	return e.runFinalizers(ctx, outerCount, err)
}

func (e *execution) RunSegment(ctx context.Context, segment *cellsyntax.Segment) (*check.Cell, error) {
	return e.runSegment(ctx, segment)
}

func (e *execution) BeginTransaction(command cellsyntax.Command, transaction *isolate.Scope) {
	e.transaction = transaction
	e.Defer(func(ctx context.Context, err error) error {
		e.transaction = nil
		return addPosition(e.shell.Session, command.Source, command.Line, transaction.Close(ctx, err))
	})
}

func (e *execution) SkipBody() { e.skipsBody = true }

func (e *execution) Defer(finalize func(context.Context, error) error) {
	e.finalizers = append(e.finalizers, finalize)
}

func (e *execution) ReplaceLine(command cellsyntax.Command, text string) bool {
	if e.request.Replace == nil {
		return false
	}
	// Earlier replacements have inserted lines above this one, so it is located from the end.
	lines := strings.Split(parse.NormalizeText(e.request.Code), "\n")
	linesBelow := strings.Count(command.Source.Text, "\n") + 1 - command.Line
	lines[len(lines)-1-linesBelow] = text
	e.request.Code = strings.Join(lines, "\n")
	e.request.Replace(e.request.Code)
	return true
}

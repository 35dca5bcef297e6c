package shell

import (
	"context"
	"errors"
	"fmt"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/magic"
)

// maxNestingDepth limits the recursion of magics that run code, such as a file that loads itself.
const maxNestingDepth = 20

var errNestingTooDeep = fmt.Errorf("magics are nested more than %d levels deep; a file may be loading itself", maxNestingDepth)

// parsePlan parses a cell that is to run in ns.
func parsePlan(source parse.Source, state *magic.State, ns *check.Namespace) *cellsyntax.Plan {
	return cellsyntax.Parse(source, magic.Resolve, func(headers []cellsyntax.Command) *check.Namespace {
		return state.GetBodyNamespace(ns, headers)
	})
}

// A planVisitor interprets the nodes of a plan.
type planVisitor interface {
	visitQuery(ctx context.Context, query *cellsyntax.Query) error
	// visitCommand returns skipsBody if command is a cell magic whose body must not be visited.
	visitCommand(ctx context.Context, plan *cellsyntax.Plan, command cellsyntax.Command) (skipsBody bool, err error)
	visitSegment(ctx context.Context, segment *cellsyntax.Segment) error
}

// walkPlan visits the headers and then the steps of plan, up to the first error. enteredBody is
// true if the plan has a Go body and every header let it run.
func walkPlan(ctx context.Context, s *session.Session, plan *cellsyntax.Plan, visitor planVisitor) (enteredBody bool, err error) {
	if plan.Query != nil {
		return false, visitor.visitQuery(ctx, plan.Query)
	}
	for _, header := range plan.Headers {
		if skipsBody, err := visitor.visitCommand(ctx, plan, header); skipsBody || err != nil {
			return false, err
		}
	}
	if plan.Err != nil {
		return true, addPosition(s, plan.Err.Source, plan.Err.Line, plan.Err)
	}
	return plan.HasGoBody(), walkSteps(ctx, s, plan, visitor)
}

func walkSteps(ctx context.Context, s *session.Session, plan *cellsyntax.Plan, visitor planVisitor) (err error) {
	// A syntax error in any segment prevents all steps from running.
	for _, step := range plan.Steps {
		if step.Segment != nil && len(plan.Steps) > 1 {
			if _, err := s.Parse(step.Segment.Source); err != nil {
				return err
			}
		}
	}
	for _, step := range plan.Steps {
		if step.Segment != nil {
			err = visitor.visitSegment(ctx, step.Segment)
		} else {
			_, err = visitor.visitCommand(ctx, plan, *step.Command)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addPosition attributes a magic's error to its line in source. An error that is already formatted,
// an interrupt and a worker exit are returned unchanged.
func addPosition(s *session.Session, source parse.Source, line int, err error) error {
	_, isFormatted := errors.AsType[*output.Error](err)
	isInterrupt := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	if err == nil || isFormatted || isInterrupt || errors.Is(err, session.ErrWorkerExited) {
		return err
	}
	if lineErr, ok := errors.AsType[*cellsyntax.LineError](err); ok {
		source = lineErr.Source
		line = lineErr.Line
	}
	s.RegisterSource(source)
	formatted := s.NewError("error", fmt.Sprintf("%s:%d:1: %v", source.FileName(), line, err))
	formatted.Value = s.Demangle(err.Error())
	return formatted
}

package magic

import (
	"context"
	"io"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
	"gotestcell/isolate"
)

// rerun runs the cell's Go code and its failed test in an isolated scope. It runs no magic,
// and is not part of the execution log.
func (f *failedCell) rerun(ctx context.Context, c *Call) error {
	plan := cellsyntax.Parse(f.source, Resolve, func(headers []cellsyntax.Command) *check.Namespace {
		return c.State.GetBodyNamespace(c.Session.Namespace(), headers)
	})
	options := isolate.Options{NoReturn: true}
	if original := c.State.FindTestcell(plan.Headers); original != nil {
		options.NoGlobals = original.NoGlobals
		options.Inputs = original.Inputs
		options.Override = original.Override
	}
	scope := isolate.Open(c.Session, options, f.source.Text)
	err := runSegments(ctx, c.Session, scope, listGoSegments(plan))
	if test := scope.Namespace().Lookup(f.testName); err == nil && test != nil && test.Kind == check.Func {
		err = rerunTest(ctx, c, scope.Namespace(), test)
	}
	return scope.Close(ctx, err)
}

// listGoSegments returns the Go code of plan, including the arguments of magics such as %time.
func listGoSegments(plan *cellsyntax.Plan) (segments []*cellsyntax.Segment) {
	if !plan.HasGoBody() {
		return []*cellsyntax.Segment{{Source: plan.GoSource}}
	}
	for _, step := range plan.Steps {
		if step.Segment != nil {
			segments = append(segments, step.Segment)
		} else if code := step.Command.GoArgument(); code != "" {
			segments = append(segments, &cellsyntax.Segment{Source: step.Command.NewLineSource(code)})
		}
	}
	return segments
}

func runSegments(ctx context.Context, s *session.Session, scope *isolate.Scope, segments []*cellsyntax.Segment) error {
	for _, segment := range segments {
		cell, err := s.Check(ctx, scope.Namespace(), segment.Source, segment.Options)
		if err == nil {
			_, err = scope.Execute(ctx, cell, session.RunOptions{Magic: func(context.Context, int) error { return nil }})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func rerunTest(ctx context.Context, c *Call, ns *check.Namespace, test *check.Def) error {
	if err := c.Session.EnsureLoaded(ctx, ns, []*check.Def{test}); err != nil {
		return err
	}
	transaction := isolate.Begin(c.Session)
	transaction.AddGroup(wire.TestGroupID)
	return transaction.RunAndRollback(ctx, c.Session.Effects().AnalyzeFuncs(ns, []*check.Def{test}), func() error {
		_, err := c.Session.Worker().RunTest(ctx, wire.TestRequest{Name: test.Name, Symbol: test.Symbol, Timeout: c.State.Settings.TestTimeout()})
		return err
	})
}

// discardSink drops all output, and has no input.
type discardSink struct{}

func (discardSink) Stream(_, _ string)    {}
func (discardSink) Display(output.Bundle) {}
func (discardSink) Update(output.Bundle)  {}
func (discardSink) Result(output.Bundle)  {}
func (discardSink) Clear(bool)            {}

func (discardSink) Input(context.Context, string) (string, error) { return "", io.EOF }

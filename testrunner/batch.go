package testrunner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/isolate"
)

// Scope is where a cell's code executes: the notebook's session, or an isolated scope.
type Scope interface {
	Namespace() *check.Namespace
	Execute(context.Context, *check.Cell, session.RunOptions) (session.Outcome, error)
}

// batch is the run of one cell's tests.
type batch struct {
	*Runner
	Selection
	// enclosingScope is the testcell that the tests are in, or nil.
	enclosingScope Scope

	tests, benchmarks []Test
	// executedDefs holds the definitions that ran. isPartial is true if the selection excluded a test or subtest.
	executedDefs []*check.Def
	isPartial    bool
	nameWidth    int
	// hasGoroutines is true if a test that ran with KeepsGoroutines has not been stopped.
	hasGoroutines bool
	// isDryRun type-checks the tests to compute executedDefs, and neither loads nor runs code.
	isDryRun bool
	// onlyBenchmarks skips all tests.
	onlyBenchmarks bool
	// fatalErr is the interrupt or worker crash that aborted the batch, or nil.
	fatalErr error
	// fuzzReports describe the failing inputs that were saved.
	fuzzReports []string
	// isFuzzingInterrupted is true if an interrupt ended the generation of inputs, which is not a test result.
	isFuzzingInterrupted bool
	// hasFailure is true if a test or benchmark has failed or errored.
	hasFailure bool
	// benchmarkOutputs has the output of each benchmark that passed.
	benchmarkOutputs []string
}

// hasFailedFast reports whether FailFast prevents further tests from starting.
func (b *batch) hasFailedFast() bool { return b.FailFast && b.hasFailure }

func (b *batch) getNamespace() *check.Namespace {
	if b.enclosingScope != nil {
		return b.enclosingScope.Namespace()
	}
	return b.session.Namespace()
}

func (b *batch) selectCases(cases []Case) []Case {
	return slices.DeleteFunc(slices.Clone(cases), func(c Case) bool {
		b.isPartial = b.isPartial || !b.selectsAllSubtests(c)
		if c.Kind == Benchmark {
			b.nameWidth = max(b.nameWidth, len(c.Name)+len("-00"))
		}
		return !b.selectsCase(c) || (b.onlyBenchmarks && c.Kind != Benchmark)
	})
}

func (b *batch) addResult(c Case, test Test) {
	b.hasFailure = b.hasFailure || test.Outcome.IsFailure()
	if c.Kind == Benchmark && c.SignatureError == "" {
		b.benchmarks = append(b.benchmarks, test)
	} else {
		b.tests = append(b.tests, test)
	}
}

// markErrored records each selected case as errored with cause.
func (b *batch) markErrored(cases []Case, label string, cause error) {
	for _, c := range b.selectCases(cases) {
		b.addResult(c, b.newErroredTest(c, Position{label, c.Line}, cause))
	}
}

// runCase runs one case, whose function fn is in ns.
func (b *batch) runCase(ctx context.Context, ns *check.Namespace, c Case, fn *check.Def, label string) {
	position := Position{label, c.Line}
	var symbol string
	cause := cmp.Or(b.fatalErr, ctx.Err())
	b.executedDefs = append(b.executedDefs, fn)
	switch {
	case b.isDryRun:
		return
	case cause != nil:
	case c.SignatureError != "":
		cause = errors.New(c.SignatureError)
	case fn.Err != nil:
		cause = errors.New(b.session.Demangle(fn.FormatError()))
	default:
		symbol, cause = b.session.LoadTest(ctx, ns, fn)
	}
	if cause != nil {
		b.addResult(c, b.newErroredTest(c, position, cause))
	} else if b.Fuzz.selectsCase(c) {
		b.addResult(c, b.fuzzCase(ctx, ns, c, fn, position))
	} else {
		b.addResult(c, b.executeCase(ctx, ns, c, fn, symbol, position))
	}
}

// runCases runs the tests that one cell declares, in source order.
func (b *batch) runCases(ctx context.Context, cases []Case, label string) {
	ns := b.getNamespace()
	cases = slices.DeleteFunc(b.selectCases(cases), func(c Case) bool { return ns.Get(c.Def.Key) == nil })
	for len(cases) > 0 {
		cell := cases[0].Def.Syntax
		end := slices.IndexFunc(cases, func(c Case) bool { return c.Def.Syntax != cell })
		if end < 0 {
			end = len(cases)
		}
		b.runSegment(ctx, cases[:end], label)
		cases = cases[end:]
	}
}

// runSegment runs the cases of one source segment. Doctests, and tests whose name another cell has since
// redefined, are compiled together in an isolated scope.
func (b *batch) runSegment(ctx context.Context, cases []Case, label string) {
	ns := b.getNamespace()
	cell := cases[0].Def.Syntax
	var extraSource sourceBuilder
	var cellDefs []*check.Def
	errorsByName := map[string]error{}
	for _, c := range cases {
		if current := ns.Get(c.Def.Key); c.Kind != Doctest && current.Syntax.Name == cell.Name {
			if current.Err == nil && c.SignatureError == "" {
				cellDefs = append(cellDefs, current)
			}
		} else {
			errorsByName[c.Name] = b.appendCaseSource(ctx, &extraSource, c, label)
		}
	}
	b.runInIsolatedScope(ctx, extraSource.buildSource(cell, label), cellDefs, func(ns *check.Namespace, _ *check.Cell, err error) {
		startedNames := map[string]bool{}
		for c := range b.scheduleCases(cases) {
			if b.hasFailedFast() {
				b.isPartial = b.isPartial || len(startedNames) < len(cases)
				break
			}
			if b.fatalErr != nil && startedNames[c.Name] { // an aborted batch reports each case once
				break
			}
			startedNames[c.Name] = true
			cause, isExtra := errorsByName[c.Name]
			switch {
			case !isExtra:
				b.runCase(ctx, ns, c, ns.Get(c.Def.Key), label)
			case cause != nil || err != nil:
				b.addResult(c, b.newErroredTest(c, Position{label, c.Line}, cmp.Or(cause, err)))
			case c.Kind == Doctest:
				b.runCase(ctx, ns, c, ns.Lookup(c.getDoctestFuncName()), label)
			default:
				b.runCase(ctx, ns, c, ns.Lookup(c.Name), label)
			}
		}
		b.stopGoroutines(ctx)
	})
}

// appendCaseSource appends the function of c to code, or returns its parse or type error.
func (b *batch) appendCaseSource(ctx context.Context, code *sourceBuilder, c Case, label string) error {
	cell := c.Def.Syntax
	ns := b.getNamespace()
	voidLines := map[int]bool{}
	writeSource := func(destination *sourceBuilder) parse.Source {
		if c.Kind == Doctest {
			c.writeDoctest(destination, voidLines)
		} else {
			destination.writeAtLine(cell.Position(c.Def.Node.Pos()).Line, cell.GetText(c.Def.Node)+";")
		}
		return destination.buildSource(cell, label)
	}
	syntax, err := b.session.Parse(writeSource(new(sourceBuilder)))
	if err != nil {
		return err
	}
	if c.Kind == Doctest {
		checked, _ := ns.Check(syntax, check.Options{}) // it has errors if a step has no value
		findVoidSteps(checked, voidLines)
	}
	if _, err := b.session.Check(ctx, ns, writeSource(new(sourceBuilder)), check.Options{}); err != nil {
		return err
	}
	writeSource(code)
	return nil
}

// runInIsolatedScope executes source in an isolated scope, compiles extraDefs in the same unit, and calls body with
// that scope's namespace. If source is empty, body gets the cell's namespace.
func (b *batch) runInIsolatedScope(ctx context.Context, source parse.Source, extraDefs []*check.Def, body func(*check.Namespace, *check.Cell, error)) {
	if source.Code == "" || b.fatalErr != nil {
		if b.fatalErr == nil && !b.isDryRun {
			_ = b.session.EnsureLoaded(ctx, b.getNamespace(), extraDefs) // in one unit; each test reports its own failure
		}
		body(b.getNamespace(), nil, b.fatalErr)
		return
	}
	scope := b.enclosingScope
	if scope == nil {
		isolatedScope := isolate.Open(b.session, isolate.Options{NoReturn: true}, source.Code)
		defer func() { b.fatalErr = cmp.Or(b.fatalErr, isolatedScope.Close(ctx, nil)) }()
		scope = isolatedScope
	}
	cell, err := b.session.Check(ctx, scope.Namespace(), source, check.Options{NoResult: true})
	ns := scope.Namespace()
	if err == nil && b.isDryRun {
		ns = cell.Namespace
	} else if err == nil {
		// The redirection keeps this execution out of the cell's output limit and of %engine.
		restoreOutput := b.session.RedirectOutput(func(sink output.Sink) output.Sink { return sink })
		_, err = scope.Execute(ctx, cell, session.RunOptions{KeepLastResult: true, ExtraDefs: slices.Concat(extraDefs, cell.Declared)})
		restoreOutput()
	}
	if err == nil {
		b.executedDefs = append(b.executedDefs, cell.Deps...)
	}
	body(ns, cell, err)
}

// runFile runs the tests in a cell's test file.
func (b *batch) runFile(ctx context.Context, file testFile) {
	if file.err != nil {
		b.markFileErrored(file, file.err)
		return
	}
	scannedCases := ScanCases(file.source.Code)
	if len(b.selectCases(scannedCases)) == 0 && (len(scannedCases) > 0 || b.onlyBenchmarks || file.source.Code == "") {
		return
	}
	b.runInIsolatedScope(ctx, file.source, nil, func(ns *check.Namespace, cell *check.Cell, err error) {
		if err != nil {
			b.markFileErrored(file, err)
			return
		}
		outer := b.enclosingScope
		defer func() { b.enclosingScope = outer }()
		b.enclosingScope = borrowedScope{b.session, ns}
		b.runCases(ctx, FindCases(cell), file.source.Label)
	})
}

// borrowedScope is an isolated scope that runInIsolatedScope has opened and will close.
type borrowedScope struct {
	*session.Session
	ns *check.Namespace
}

func (s borrowedScope) Namespace() *check.Namespace { return s.ns }

func (b *batch) markFileErrored(file testFile, cause error) {
	cases := ScanCases(file.source.Code)
	if len(cases) == 0 {
		cases = []Case{{Name: file.source.Label, Line: 1}}
	}
	b.markErrored(cases, file.source.Label, cause)
}

// runSuite runs all of a cell's tests, unless the cell failed or an input that it declares is missing.
func (b *batch) runSuite(ctx context.Context, s *suite, file testFile) {
	unresolved := slices.Concat(b.tracker.FindUnresolvedInputs(s.execution.Code), b.tracker.FindUnresolvedInputs(file.source.Text))
	switch {
	case len(unresolved) > 0 && !b.onlyBenchmarks:
		c := Case{Name: "input:" + unresolved[0]}
		position := Position{s.execution.Label(), findLineNumber(s.execution.Code, "//testcell:input")}
		b.addResult(c, b.newErroredTest(c, position, fmt.Errorf("//testcell:input names what does not exist: %q", unresolved)))
	case s.failure != nil:
		b.markErrored(s.cases, s.execution.Label(), s.failure)
		b.markErrored(ScanCases(file.source.Code), file.source.Label, s.failure)
	default:
		b.runCases(ctx, s.cases, s.execution.Label())
		b.runFile(ctx, file)
	}
}

// printSummary prints the end of the benchmark and verbose output, and returns the batch's error for its cell.
func (b *batch) printSummary() error {
	allTests := slices.Concat(b.tests, b.benchmarks)
	sink := b.session.Sink()
	for _, test := range b.benchmarks {
		if test.Outcome == Errored {
			sink.Stream(output.Stdout, indentLines(test.Message, "    "))
		}
	}
	if b.Verbose {
		for _, test := range b.tests {
			test.WriteVerbose(output.Writer(sink, output.Stdout))
		}
	}
	err := cmp.Or(b.fatalErr, newFailureError(allTests))
	b.addFuzzReports(err)
	if len(b.benchmarks) > 0 || (b.Verbose && len(allTests) > 0) {
		status := "PASS\n"
		if err != nil {
			status = "FAIL\n"
		}
		sink.Stream(output.Stdout, status)
	}
	return err
}

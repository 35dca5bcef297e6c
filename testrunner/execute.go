package testrunner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
	"gotestcell/isolate"
)

// executeCase runs the test function fn, which is loaded under symbol, in its own transaction, and returns its result.
func (b *batch) executeCase(ctx context.Context, ns *check.Namespace, c Case, fn *check.Def, symbol string, declared Position) Test {
	isUnframed := c.Kind == Example || c.Kind == Doctest || c.Kind == Benchmark
	recorded := newTranscript(c.Name, isUnframed)
	b.runCount++
	outcome, err := b.runInTransaction(ctx, ns, fn, recorded, wire.TestRequest{
		RunID: b.runCount,
		Name:  c.Name, Symbol: symbol, Bare: isUnframed, Timeout: b.Timeout, Flags: b.getTestFlags(c.Kind),
	})
	races, raceErr := b.session.TakeRaces()
	if err = cmp.Or(err, ctx.Err(), raceErr); err != nil {
		test := b.newErroredTest(c, declared, err)
		test.Message = formatRaces(races) + test.Message // a race on a map ends the worker
		test.Output = test.Message
		return test
	}
	root := recorded.root
	stdout := raceDetectedLine.ReplaceAllString(raceOutsideLine.ReplaceAllString(recorded.stdout.String(), ""), "")
	if outcome.TimedOut {
		root.Message = fmt.Sprintf("timed out after %v; %%config test.timeout=… changes the limit\n", b.Timeout)
		if outcome.Abandoned {
			root.Message += "A library call could not be stopped, and was abandoned.\n"
		}
	}
	for _, fault := range outcome.Faults {
		b.addFault(recorded.getOrAddEntry(fault.Test), fault.Fault)
	}
	recorded.addRaces(races)
	outcome.Failed = outcome.Failed || len(races) > 0
	var benchmarkSource []string
	switch {
	case c.Kind == Benchmark:
		benchmarkSource = strings.Split(fn.Syntax.Source.Text, "\n")
		recorded.addBenchmarkFailures(stdout)
		b.printBenchmark(stdout, root.Message)
		if !outcome.Failed {
			b.benchmarkOutputs = append(b.benchmarkOutputs, stdout)
		}
	case c.Kind == Doctest:
		line, message := c.compareDoctestOutput(stdout, outcome.StepValues)
		root.Message = message + root.Message
		if line > 0 {
			root.Position = Position{declared.Source, line}
		}
	case c.Kind == Example && !outcome.Failed:
		root.Message = c.compareExampleOutput(stdout)
	case c.Kind == Example:
		root.write(stdout)
	}
	root.Outcome = Passed
	root.Duration = outcome.Duration.Seconds()
	if outcome.Failed {
		root.Outcome = Failed
	} else if outcome.Skipped {
		root.Outcome = Skipped
	} else if c.Kind == Fuzz && len(root.subtests) == 0 && root.Message == "" && !b.Fuzz.selectsCase(c) { // fuzzCase has run generated inputs
		root.Outcome = Skipped
		root.write("it has no seeds; f.Add or a file in testdata/fuzz/" + c.Name + " gives it one\n")
	}
	test := root.buildTest(declared, benchmarkSource)
	test.Output += recorded.unrestored
	if outcome.StoppedGoroutine {
		test.Output += "A goroutine that could still fail the test was stopped by its rollback; wait for it in the test.\n"
	}
	test.runID = b.runCount
	test.hasStoppedGoroutine = outcome.StoppedGoroutine
	return test
}

// runInTransaction runs the test function fn, records its output, and rolls back its writes.
func (b *batch) runInTransaction(ctx context.Context, ns *check.Namespace, fn *check.Def, recorded *transcript, request wire.TestRequest) (outcome wire.TestOutcome, err error) {
	transaction := isolate.Begin(b.session)
	transaction.AddGroup(wire.TestGroupID)
	testEffects := b.session.Effects().AnalyzeFuncs(ns, []*check.Def{fn})
	// A batch run repeats the writes of a goroutine that the test waits for.
	if !b.IsBatch || !b.waitsForBackground(testEffects) {
		b.tracker.GuardUses(ctx, testEffects.Uses)
	}
	configureGoroutines(&request, fn, testEffects)
	endProbe := func() {}
	err = transaction.RunAndRollback(ctx, testEffects, func() (err error) {
		if request.Fuzz != nil && !testEffects.StartsGoroutines { // a goroutine could access a variable during its restore
			request.Fuzz.InputWrites = transaction.NewNestedSaveRequest(testEffects.Uses)
		}
		b.hasGoroutines = b.hasGoroutines || request.KeepsGoroutines
		if keys := transaction.ListUnguaranteed(); len(keys) > 0 {
			endProbe = b.tracker.Probe(ctx, keys)
		}
		restoreOutput := b.session.RedirectOutput(func(sink output.Sink) output.Sink {
			recorded.Sink = sink
			return recorded
		})
		defer restoreOutput()
		outcome, err = b.session.Worker().RunTest(ctx, request)
		return err
	})
	endProbe()
	if tooLarge, ok := errors.AsType[*isolate.TooLargeError](err); ok {
		err = fmt.Errorf("not enough memory for the test's snapshot: %w", tooLarge)
	}
	recorded.unrestored = isolate.FormatUnrestored(transaction.ListUnrestorable())
	if recorded.unrestored != "" || b.mayRetainInBackground(testEffects) {
		b.session.Effects().RecordTest(ns, fn)
	}
	return outcome, err
}

var generatedFrame = regexp.MustCompile(`, in doctest__\d+`)

func (b *batch) addFault(testEntry *entry, fault wire.Fault) {
	lines := b.session.NewFaultError(&fault).Traceback
	if fault.Kind == wire.Interrupted { // the fault only records where the timeout occurred
		lines = lines[1:]
		if testEntry.Message == "" {
			testEntry.Message = "timed out\n"
		}
	}
	if len(lines) > 0 {
		testEntry.Message += truncateMiddle(generatedFrame.ReplaceAllString(strings.Join(lines, "\n"), "")) + "\n"
	}
	for _, frame := range fault.Frames {
		if _, isCellFrame := b.session.GetSourceLine(frame.File, frame.Line); isCellFrame && testEntry.Position.Line == 0 {
			testEntry.Position = Position{b.session.Demangle(frame.File), frame.Line}
		}
	}
}

var errorPositionPattern = regexp.MustCompile(`^(In\[\d+\]|` + testsDirectory + `/.*?_test\.go):(\d+):`)

// newErroredTest returns the result of a test that cause prevented from running. An interrupt or a worker crash
// also sets b.fatalErr.
func (b *batch) newErroredTest(c Case, position Position, cause error) Test {
	message := cause.Error()
	if outputErr, ok := errors.AsType[*output.Error](cause); ok {
		message = strings.Join(outputErr.Traceback, "\n")
		if match := errorPositionPattern.FindStringSubmatch(message); match != nil {
			position = parsePosition(match)
		}
	}
	switch {
	case errors.Is(cause, context.Canceled), errors.Is(cause, context.DeadlineExceeded):
		b.fatalErr = cause
		message = "the run was interrupted"
	case errors.Is(cause, session.ErrWorkerExited):
		b.fatalErr = cause
		message = "the worker died"
	}
	return Test{Name: c.Name, Outcome: Errored, Message: message, Output: message, Position: position}
}

// StripBenchmarkHeader removes the goos, goarch and cpu lines from the output of benchmarks.
func StripBenchmarkHeader(text string) string { return benchmarkHeader.ReplaceAllString(text, "") }

var (
	benchmarkHeader     = regexp.MustCompile(`(?m)^(goos|goarch|cpu): .*\n`)
	benchmarkStatusLine = regexp.MustCompile(`(?m)^(PASS|FAIL)\n\z`)
	benchmarkName       = regexp.MustCompile(`(?m)^Benchmark\S* *\t`)
)

// printBenchmark prints the output of separately run benchmarks in the format of one go test run.
// faultMessage describes a panic or timeout, which text does not contain.
func (b *batch) printBenchmark(text, faultMessage string) {
	// Package testing prints the header once per process.
	b.benchmarkHeader = cmp.Or(strings.Join(benchmarkHeader.FindAllString(text, -1), ""), b.benchmarkHeader)
	text = benchmarkStatusLine.ReplaceAllString(StripBenchmarkHeader(text), "")
	text = benchmarkName.ReplaceAllStringFunc(text, func(name string) string {
		name = strings.TrimSpace(name)
		b.nameWidth = max(b.nameWidth, len(name))
		return fmt.Sprintf("%-*s\t", b.nameWidth+4, name)
	})
	if len(b.benchmarks) == 0 {
		text = b.benchmarkHeader + text
	}
	b.session.Sink().Stream(output.Stdout, text+indentLines(faultMessage, "    "))
}

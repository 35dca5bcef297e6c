package testrunner

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/output"
	"gotestcell/internal/suggest"
	"gotestcell/internal/wire"
)

const (
	// defaultInputTimeout is the timeout of one generated input, as in go test.
	defaultInputTimeout = 10 * time.Second
	// defaultRequestDuration limits fuzzing for a client that cannot interrupt it.
	defaultRequestDuration = "10s"
	// minProgressInterval is the initial time between two progress lines.
	minProgressInterval = 3 * time.Second
)

// FuzzOptions select the fuzz tests for which inputs are generated. The zero value selects none.
type FuzzOptions struct {
	Pattern string
	Limit   FuzzLimit
	// InputTimeout is the timeout of one input. Zero selects defaultInputTimeout.
	InputTimeout time.Duration
}

// FuzzLimit is the value of the flag -fuzztime. The zero value is no limit.
type FuzzLimit struct {
	duration   time.Duration
	inputCount int64
}

// Set parses a duration such as 30s, or a number of inputs such as 1000x.
func (l *FuzzLimit) Set(text string) (err error) {
	*l = FuzzLimit{}
	if count, isCount := strings.CutSuffix(text, "x"); isCount {
		l.inputCount, err = strconv.ParseInt(count, 10, 64)
	} else {
		l.duration, err = time.ParseDuration(text)
	}
	if err != nil || (l.duration <= 0 && l.inputCount <= 0) {
		return errors.New("expected a positive duration such as 30s, or a number of inputs such as 1000x")
	}
	return nil
}

// parseFuzzRequest returns the options for a client's values of -fuzz and -fuzztime.
func parseFuzzRequest(pattern, limit string) (FuzzOptions, error) {
	options := FuzzOptions{Pattern: pattern}
	if pattern == "" && limit != "" {
		return options, errors.New("fuzztime requires fuzz")
	}
	if err := options.Limit.Set(cmp.Or(limit, defaultRequestDuration)); err != nil {
		return options, fmt.Errorf("invalid value %q for fuzztime: %w", limit, err)
	}
	return options, nil
}

// selectsCase reports whether inputs are generated for c.
func (o FuzzOptions) selectsCase(c Case) bool {
	return c.Kind == Fuzz && o.Pattern != "" && matchesPattern(o.Pattern, c.Name, false)
}

// CheckMatched returns a warning if o has a pattern that matches no fuzz test among tests, and otherwise "".
func (o FuzzOptions) CheckMatched(tests []Test) string {
	isSelected := func(test Test) bool {
		return strings.HasPrefix(test.Name, "Fuzz") && o.selectsCase(Case{Kind: Fuzz, Name: test.Name})
	}
	if o.Pattern == "" || slices.ContainsFunc(tests, isSelected) {
		return ""
	}
	return fmt.Sprintf("-fuzz %s matches no fuzz test that ran", o.Pattern)
}

// Fuzz implements %fuzz: it generates inputs for the fuzz test name, and runs its cell's tests again.
func (c *CellRun) Fuzz(ctx context.Context, name string, options FuzzOptions) error {
	c.commitAndPoll(ctx)
	options.Pattern = "^" + name + "$"
	selection := Selection{Fuzz: options}
	isNamed := func(testCase Case) bool { return testCase.Kind == Fuzz && testCase.Name == name }
	if slices.ContainsFunc(c.cases, isNamed) {
		c.Selection.Fuzz = options // the tests of the current cell run at its end
		return nil
	}
	var knownNames []string
	for _, s := range slices.Backward(c.listSuites()) {
		cases := slices.Concat(s.cases, ScanCases(c.readTestFile(s.execution).source.Code))
		if slices.ContainsFunc(cases, isNamed) {
			var b *batch
			var p *report
			if err := c.runWithSelectedWorker(ctx, nil, selection, []*suite{s}, func() { b, p = c.rerunSuite(ctx, s, selection) }); err != nil {
				return err
			}
			if p != nil {
				c.showBadge(p, c.source.ID, badgeInOtherCell)
			}
			return b.printSummary()
		}
		for _, testCase := range cases {
			if testCase.Kind == Fuzz {
				knownNames = append(knownNames, testCase.Name)
			}
		}
	}
	return fmt.Errorf("%%fuzz: no cell that has run declares the fuzz test %s%s", name, suggest.Hint(name, knownNames))
}

// fuzzCase generates inputs for the loaded fuzz test fn, and saves one that fails as a seed. The result
// is that of an ordinary run of the seeds afterwards, so it is the one that go test would report.
func (b *batch) fuzzCase(ctx context.Context, ns *check.Namespace, c Case, fn *check.Def, declared Position) Test {
	inputTimeout := cmp.Or(b.Fuzz.InputTimeout, defaultInputTimeout)
	var outcome wire.FuzzOutcome
	err := b.session.RunWithFuzzVariants(ctx, ns, fn, func(variant string) (err error) {
		outcome, err = b.generateInputs(ctx, ns, c, fn, variant, inputTimeout)
		return err
	})
	var report string
	if err == nil && outcome.CorpusFile != "" {
		report, err = saveFailingInput(c.Name, outcome)
		b.fuzzReports = append(b.fuzzReports, report)
	}
	if err == nil && ctx.Err() != nil {
		b.isFuzzingInterrupted = true
		b.session.Sink().Stream(output.Stdout, report)
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return b.newErroredTest(c, declared, err)
	}
	if outcome.InputTimedOut {
		defer func(timeout time.Duration) { b.Timeout = timeout }(b.Timeout)
		b.Timeout = inputTimeout
	}
	defer func(pattern string) { b.Run = pattern }(b.Run)
	b.Run = "" // a -run pattern must not exclude the saved input
	test := b.executeCase(ctx, ns, c, fn, fn.Symbol, declared)
	if (test.Outcome == Passed && !outcome.HasReachedLimit) || (report != "" && !test.Outcome.IsFailure()) {
		test.Outcome = Failed
		test.Message = "an input failed while fuzzing, but passed when it ran again: the test is not deterministic"
		test.Output += test.Message + "\n"
	}
	test.Output += report
	return test
}

// generateInputs runs variant, the symbol of the fuzz variant of fn, in a transaction, and prints its progress.
func (b *batch) generateInputs(ctx context.Context, ns *check.Namespace, c Case, fn *check.Def, variant string, inputTimeout time.Duration) (wire.FuzzOutcome, error) {
	printer := fuzzProgressPrinter{testName: c.Name, stream: output.Stdout, start: time.Now()}
	if b.IsBatch {
		printer.stream = output.Stderr
	}
	// The transaction redirects the session's sink, so progress is sent to the underlying sink.
	b.session.RedirectOutput(func(sink output.Sink) output.Sink {
		printer.sink = sink
		return sink
	})()
	pollCtx, stopPolling := context.WithCancel(ctx)
	var poller sync.WaitGroup
	worker := b.session.Worker()
	poller.Go(func() { printer.pollProgress(pollCtx, worker.GetFuzzProgress) })
	outcome, err := b.runInTransaction(ctx, ns, fn, newTranscript(c.Name, false), wire.TestRequest{
		Name: c.Name, Symbol: variant, Timeout: b.Timeout, Flags: b.getTestFlags(Fuzz),
		Fuzz: &wire.FuzzRequest{Duration: b.Fuzz.Limit.duration, InputCount: b.Fuzz.Limit.inputCount, InputTimeout: inputTimeout},
	})
	stopPolling()
	poller.Wait()
	if err == nil {
		printer.printProgress(outcome.Fuzz.FuzzProgress)
	}
	return outcome.Fuzz, err
}

type fuzzProgressPrinter struct {
	sink             output.Sink
	testName, stream string
	start            time.Time
}

// pollProgress prints the progress until ctx is canceled. The interval grows with the elapsed time, so
// that a long run prints few lines.
func (p fuzzProgressPrinter) pollProgress(ctx context.Context, getProgress func(context.Context) (wire.FuzzProgress, error)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(minProgressInterval, time.Since(p.start)/10)):
		}
		if progress, err := getProgress(ctx); err == nil && progress.InputCount > 0 {
			p.printProgress(progress)
		}
	}
}

func (p fuzzProgressPrinter) printProgress(progress wire.FuzzProgress) {
	elapsed := time.Since(p.start)
	p.sink.Stream(p.stream, fmt.Sprintf("fuzz: %s: elapsed: %v, inputs: %d (%.0f/s), corpus: %d\n",
		p.testName, elapsed.Round(100*time.Millisecond), progress.InputCount, float64(progress.InputCount)/elapsed.Seconds(), progress.CorpusSize))
}

// saveFailingInput writes the corpus file of outcome, named by its hash as under go test. The report has
// the input's values and the path. If writing fails, the error has the values.
func saveFailingInput(testName string, outcome wire.FuzzOutcome) (report string, err error) {
	fileName := fmt.Sprintf("%x", sha256.Sum256([]byte(outcome.CorpusFile)))[:16]
	_, values, _ := strings.Cut(outcome.CorpusFile, "\n")
	err = os.MkdirAll(outcome.Directory, 0o777)
	if err == nil {
		err = os.WriteFile(filepath.Join(outcome.Directory, fileName), []byte(outcome.CorpusFile), 0o666)
	}
	if err != nil {
		return "", fmt.Errorf("cannot save the failing input: %w\n%s", err, indentLines(values, "    "))
	}
	return fmt.Sprintf("Failing input written to %s:\n%s", path.Join("testdata/fuzz", testName, fileName), indentLines(truncateMiddle(values), "    ")), nil
}

// addFuzzReports appends the failing inputs that b has saved to the traceback of err.
func (b *batch) addFuzzReports(err error) {
	if failure, ok := errors.AsType[*output.Error](err); ok {
		for line := range strings.Lines(strings.Join(b.fuzzReports, "")) {
			failure.Traceback = append(failure.Traceback, strings.TrimSuffix(line, "\n"))
		}
	}
}

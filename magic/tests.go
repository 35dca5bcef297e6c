package magic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gotestcell/internal/cellsyntax"
	"gotestcell/testrunner"
)

var (
	benchFlags = []string{"-benchtime", "-benchmem", "-count"}
	testFlags  = append([]string{"-run", "-skip", "-v", "-short", "-timeout", "-shuffle", "-failfast", "-cover", "-coverpkg", "-coverprofile", "-race", "-bench"}, benchFlags...)
)

// Without -count and -benchtime, %bench takes the fewest samples that give a 95% confidence interval,
// in about the time of go test's single sample.
const (
	defaultBenchCount = 6
	defaultBenchtime  = "200ms"
	benchtimePrefix   = "-test.benchtime="
)

var testMagics = []*Magic{
	{
		Name: "%tests", Usage: "[run [pattern]]", Options: []string{"run"},
		Help:  "Show every tested cell and why it is stale, or run tests again on the live values.",
		Reads: Names,
		Run:   runTests, Export: exportNothing,
	},
	{
		Name: "%doctests", Usage: "[name]...",
		Help:  "Run the >>> examples in doc comments.",
		Reads: Names, Isolatable: true,
		Run: runDoctests, Export: exportNothing,
	},
	{
		Name: "%bench", Usage: "[pattern] [flag]...", Options: benchFlags,
		Help:  "Run benchmarks, and compare each with its previous run.",
		Reads: Names,
		Run:   runBenchmarks, Export: exportNothing,
	},
	fuzzMagic,
	{
		Name: "%test", Usage: "[flag]...", Options: testFlags,
		Help:   "As in gonb: print the cell's tests as go test -v does, and run its benchmarks too.",
		Syntax: cellsyntax.Syntax{Inline: true},
		Reads:  Names,
		Run:    selectCellTests,
	},
}

// TestContext is the test runner's state for the current cell.
type TestContext struct {
	Cell *testrunner.CellRun
	// RequestSelection is the front end's selection of tests.
	RequestSelection testrunner.Selection
	// NotebookSelection is set by %test. A cell without tests then runs these of the notebook's.
	NotebookSelection *testrunner.Selection
}

func runTests(ctx context.Context, c *Call) error {
	selection, operands, err := testrunner.ParseFlags(c.listTestArguments())
	if err != nil {
		return err
	}
	if err := requireNotebookScope(c.Host.Namespace(), c.Command); err != nil {
		return err
	}
	if c.Args == "" {
		c.Tests.Cell.ShowResults(ctx)
		return nil
	}
	if len(operands) == 0 || operands[0] != "run" {
		return fmt.Errorf("%%tests: unknown argument %q; usage: %%tests [run [pattern]]", c.Args)
	}
	selection.Run = cmp.Or(strings.Join(operands[1:], "|"), selection.Run)
	if err := selection.Validate(); err != nil || c.Tests.RequestSelection.Off {
		return err
	}
	c.Printf("%s", selection.FormatShuffleSeed())
	return c.Tests.Cell.RerunAllTests(ctx, selection)
}

func runDoctests(ctx context.Context, c *Call) error {
	if c.Tests.RequestSelection.Off {
		return nil
	}
	return c.Tests.Cell.RunDoctests(ctx, c.Host.Scope(), strings.Fields(strings.ReplaceAll(c.Args, ",", " ")))
}

func runBenchmarks(ctx context.Context, c *Call) error {
	selection, patterns, err := testrunner.ParseFlags(c.Words())
	selection.Bench = cmp.Or(strings.Join(patterns, "|"), selection.Bench, ".")
	if err := cmp.Or(err, selection.Validate()); err != nil || c.Tests.RequestSelection.Off {
		return err
	}
	if selection.Race {
		return errors.New("%bench: -race would distort the timings; to check benchmarks for races, use %tests run -race -bench PATTERN")
	}
	if selection.Cover.IsEnabled() {
		return errors.New("%bench: -cover would distort the timings; use %tests run -cover -bench PATTERN")
	}
	hasBenchtime := slices.ContainsFunc(selection.Flags, func(flag string) bool { return strings.HasPrefix(flag, benchtimePrefix) })
	if selection.Count == 0 && !hasBenchtime {
		selection.Count = defaultBenchCount
		selection.Flags = append(selection.Flags, benchtimePrefix+defaultBenchtime)
	}
	c.Printf("%s", selection.FormatShuffleSeed())
	return c.Tests.Cell.RunBenchmarks(ctx, c.Host.Scope(), selection)
}

// selectCellTests sets the selection for the tests that run at the end of the cell.
func selectCellTests(_ context.Context, c *Call) error {
	selection, operands, err := testrunner.ParseFlags(c.listTestArguments())
	if err != nil {
		return err
	}
	if len(operands) > 0 && c.Args != `""` { // gonb's syntax for an empty flag list
		return fmt.Errorf("%%test: unexpected argument %q; expected flags only, such as -run=%s", operands[0], operands[0])
	}
	requested := c.Tests.RequestSelection
	if requested.Off {
		return nil
	}
	if c.Args == "" {
		selection = testrunner.Selection{Bench: ".", Verbose: true, Cover: selection.Cover}
	}
	selection.Run = cmp.Or(requested.Run, selection.Run)
	selection.Timeout = cmp.Or(selection.Timeout, requested.Timeout)
	selection.Fuzz = c.Tests.Cell.Selection.Fuzz
	c.Printf("%s", selection.FormatShuffleSeed())
	selection.Count = cmp.Or(selection.Count, requested.Count)
	selection.ShuffleSeed = cmp.Or(selection.ShuffleSeed, requested.ShuffleSeed)
	selection.FailFast = selection.FailFast || requested.FailFast
	if requested.Cover.IsEnabled() {
		selection.Cover = requested.Cover
	}
	selection.Race = selection.Race || requested.Race
	c.Tests.Cell.Selection = selection
	if c.Args == "" {
		selection.Bench = "" // only the cell's own benchmarks run by default
	}
	c.Tests.NotebookSelection = &selection
	return nil
}

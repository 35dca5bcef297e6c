// Package report writes the outcome of notebook tests in the formats that Go's tools and CI servers read.
package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"gotestcell/testrunner"
	"gotestcell/testrunner/service"
)

// NotebookRun is the outcome of testing one notebook, which corresponds to a package in go test.
type NotebookRun struct {
	Notebook string
	// Report is nil if the run could not start. Err is the error that prevented or aborted the run.
	Report *service.Report
	Err    error
	// Skipped is true if Err is not a failure: a directory search found a notebook in another language.
	Skipped bool
}

// Format selects the output format.
type Format int

// The formats are those of go test, go test -v and go test -json.
const (
	Brief Format = iota
	Verbose
	JSON
)

// Printer prints the results of one notebook incrementally.
type Printer struct {
	w          io.Writer
	format     Format
	notebook   string
	nameCounts nameCounts
	// hasBenchmarks is true once the benchmark header has been printed.
	hasBenchmarks bool
}

// NewPrinter returns a Printer for notebook, and emits the start event.
func NewPrinter(w io.Writer, format Format, notebook string) *Printer {
	p := &Printer{w: w, format: format, notebook: notebook, nameCounts: nameCounts{}}
	p.emitEvent(event{Action: "start"})
	return p
}

// event is a line of go test -json. The other formats print only the Output field.
type event struct {
	Time    time.Time
	Action  string
	Package string
	Test    string   `json:",omitempty"`
	Elapsed *float64 `json:",omitempty"`
	Output  string   `json:",omitempty"`
	// OutputType is "frame", "error", "error-continue", or empty for regular output.
	OutputType string `json:",omitempty"`
	// Key and Value belong to an attr event, and Path to an artifacts event.
	Key   string `json:",omitempty"`
	Value string `json:",omitempty"`
	Path  string `json:",omitempty"`
}

func (p *Printer) emitEvent(e event) {
	text := []byte(e.Output)
	if p.format == JSON {
		e.Time = time.Now()
		e.Package = p.notebook
		text, _ = json.Marshal(e) // e contains only strings and finite numbers
		text = append(text, '\n')
	}
	_, _ = p.w.Write(text) // the exit status still reports the outcome
}

// printLines emits each line of text, prefixed with indent, as output of test, or of the notebook if test is
// empty.
func (p *Printer) printLines(test, indent, text string) {
	for line := range strings.Lines(text) {
		p.emitEvent(event{Action: "output", Test: test, Output: indent + strings.TrimSuffix(line, "\n") + "\n"})
	}
}

const indentUnit = "    "

// PrintCell prints the output, tests and benchmarks of an executed cell.
func (p *Printer) PrintCell(cell service.CellReport) {
	if text := formatCellOutput(cell); text != "" && (p.format != Brief || !cell.OK()) {
		p.printLines("", "", "=== CELL  "+cell.Cell().String())
		p.printLines("", indentUnit, text)
	}
	for _, test := range p.nameCounts.prepareTests(cell) {
		switch p.format {
		case Brief:
			p.printFailure(test, "")
		case Verbose:
			test.WriteVerbose(p.w)
		case JSON:
			p.emitTestEvents(test)
		}
	}
	if p.hasBenchmarks {
		cell.Benchmarks = testrunner.StripBenchmarkHeader(cell.Benchmarks)
	}
	p.printLines("", "", cell.Benchmarks)
	p.hasBenchmarks = p.hasBenchmarks || cell.Benchmarks != ""
}

// formatCellOutput returns cell.Output, followed by cell.Error unless the last test has the same message.
func formatCellOutput(cell service.CellReport) string {
	if cell.Error == "" || cell.Tests[len(cell.Tests)-1].Message == cell.Error {
		return cell.Output
	}
	return strings.TrimPrefix(strings.TrimSuffix(cell.Output, "\n")+"\n", "\n") + cell.Error
}

var actionsByOutcome = map[testrunner.Outcome]string{
	testrunner.Passed: "pass", testrunner.Failed: "fail", testrunner.Errored: "fail", testrunner.Skipped: "skip",
}

func formatResultLine(test testrunner.Test) string {
	return fmt.Sprintf("--- %s: %s (%.2fs)", strings.ToUpper(actionsByOutcome[test.Outcome]), test.Name, test.Duration)
}

func (p *Printer) printFailure(test testrunner.Test, indent string) {
	if !test.Outcome.IsFailure() {
		return
	}
	p.printLines(test.Name, indent, formatResultLine(test))
	p.printLines(test.Name, indent+indentUnit, test.Output)
	for _, subtest := range test.Subtests {
		p.printFailure(subtest, indent+indentUnit)
	}
}

func (p *Printer) emitTestEvents(test testrunner.Test) {
	p.emitEvent(event{Action: "run", Test: test.Name})
	p.printFrame(test.Name, "=== RUN   "+test.Name)
	for _, attribute := range test.Attributes {
		p.emitEvent(event{Action: "attr", Test: test.Name, Key: attribute.Key, Value: attribute.Value})
		p.printFrame(test.Name, test.FormatAttribute(attribute))
	}
	if test.ArtifactDir != "" {
		p.emitEvent(event{Action: "artifacts", Test: test.Name, Path: test.ArtifactDir})
		p.printFrame(test.Name, test.FormatArtifactDir())
	}
	p.printOutput(test)
	for _, subtest := range test.Subtests {
		p.emitTestEvents(subtest)
	}
	p.printFrame(test.Name, formatResultLine(test))
	p.emitEvent(event{Action: actionsByOutcome[test.Outcome], Test: test.Name, Elapsed: &test.Duration})
}

// printFrame prints the first line of text as a framing line, and the others as regular output.
func (p *Printer) printFrame(testName, text string) {
	line, rest, _ := strings.Cut(text, "\n")
	p.emitEvent(event{Action: "output", Test: testName, Output: line + "\n", OutputType: "frame"})
	p.printLines(testName, "", rest)
}

// printOutput prints test.Output, with an OutputType on the lines of test.Errors.
func (p *Printer) printOutput(test testrunner.Test) {
	remaining := test.Output
	for _, message := range test.Errors {
		before, after, found := strings.Cut(remaining, message)
		if !found {
			continue // it is in the truncated part of the output
		}
		p.printLines(test.Name, indentUnit, before)
		outputType := "error"
		for line := range strings.Lines(message) {
			p.emitEvent(event{Action: "output", Test: test.Name, Output: indentUnit + line, OutputType: outputType})
			outputType = "error-continue"
		}
		remaining = after
	}
	p.printLines(test.Name, indentUnit, remaining)
}

// Printf prints a line of output that belongs to no test.
func (p *Printer) Printf(format string, args ...any) {
	p.printLines("", "", fmt.Sprintf(format, args...))
}

// PrintSummary prints the warnings and the summary line of run.
func (p *Printer) PrintSummary(run NotebookRun) {
	r := cmp.Or(run.Report, &service.Report{})
	if len(r.ExcludedCells) > 0 {
		var cells []string
		for _, cell := range r.ExcludedCells {
			cells = append(cells, cell.String())
		}
		p.Printf("left out, as not needed (--all-above runs them): %s", strings.Join(cells, ", "))
	}
	for _, warning := range r.Warnings {
		p.Printf("warning: %s", warning)
	}
	action := "fail"
	elapsed := fmt.Sprintf("%.3fs", r.Elapsed.Seconds())
	switch {
	case run.Skipped:
		action = "skip"
		p.Printf("?   \t%s\t[%s]", p.notebook, strings.TrimPrefix(run.Err.Error(), p.notebook+": "))
	case run.Report == nil:
		p.Printf("%v", run.Err)
		p.printFrame("", fmt.Sprintf("FAIL\t%s [setup failed]", p.notebook))
	case run.Err != nil:
		p.printFrame("", fmt.Sprintf("FAIL\t%s\t%s\t[%v]", p.notebook, elapsed, run.Err))
	case r.IsEmpty():
		action = "skip"
		p.Printf("?   \t%s\t[no tests to run]%s", p.notebook, p.formatCoverage(r))
	case !r.OK():
		summary := fmt.Sprintf("FAIL\t%s\t%s%s%s", p.notebook, elapsed, formatCounts(r.AggregateResults()), p.formatCoverage(r))
		p.printFrame("", "FAIL")
		p.printFrame("", summary)
	default:
		action = "pass"
		if p.format != Brief || p.hasBenchmarks {
			p.printFrame("", "PASS")
		}
		p.Printf("ok  \t%s\t%s%s%s", p.notebook, elapsed, formatCounts(r.AggregateResults()), p.formatCoverage(r))
	}
	p.emitEvent(event{Action: action, Elapsed: new(r.Elapsed.Round(time.Millisecond).Seconds())})
}

func formatCounts(totals testrunner.Result) string {
	var parts []string
	for i, count := range []int{totals.Passed, totals.Failed, totals.Errored, totals.Skipped} {
		if count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", []string{"passed", "failed", "errored", "skipped"}[i]))
		}
	}
	return strings.TrimSuffix("\t"+strings.Join(parts, ", "), "\t")
}

// nameCounts counts the tests of each name in a notebook. Cells may repeat a name, but report consumers would
// treat the second test as a retry of the first.
type nameCounts map[string]int

// prepareTests returns the tests of cell with unique names, and prefixes the output of each failure with its
// position.
func (n nameCounts) prepareTests(cell service.CellReport) (tests []testrunner.Test) {
	for _, test := range cell.Tests {
		name := test.Name
		n[name]++
		if n[name] > 1 {
			test = renameTest(test, name, fmt.Sprintf("%s#%02d", name, n[name]-1))
		}
		if test.Outcome.IsFailure() {
			test.Output = fmt.Sprintf("%s in %s, at %s\n%s", test.Outcome, cell.Cell(), test.Position, test.Output)
		}
		tests = append(tests, test)
	}
	return tests
}

func renameTest(test testrunner.Test, oldPrefix, newPrefix string) testrunner.Test {
	subtests := test.Subtests
	test.Name = newPrefix + strings.TrimPrefix(test.Name, oldPrefix)
	test.Subtests = nil
	for _, subtest := range subtests {
		test.Subtests = append(test.Subtests, renameTest(subtest, oldPrefix, newPrefix))
	}
	return test
}

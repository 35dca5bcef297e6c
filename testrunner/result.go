// Package testrunner finds the tests of cells, runs them on the notebook's values, displays and stores the
// results, and marks a result as stale when one of its dependencies changes.
//
// A run of one cell's tests is a batch. The batch selects cases from the cell's declarations, doc
// comments and test file. It runs each case in its own transaction: it snapshots the variables that
// the test may write, runs the test in the worker, and rolls the variables back. It then decodes the
// test2json markers in the output into a tree of tests and subtests, which is the cell's Result.
package testrunner

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"gotestcell/internal/dataflow"
	"gotestcell/internal/output"
)

// Outcome is the final status of a test.
type Outcome string

// The outcomes. A test is errored if it could not be run.
const (
	Passed  Outcome = "passed"
	Failed  Outcome = "failed"
	Errored Outcome = "errored"
	Skipped Outcome = "skipped"
)

// IsFailure reports whether o is Failed or Errored, which stops a run of the notebook.
func (o Outcome) IsFailure() bool { return o == Failed || o == Errored }

// Result is the outcome of one cell's tests. The counts are of top-level tests.
type Result struct {
	CellID string `json:"cell_id"`
	// Label is the In[n] of the cell's run.
	Label   string `json:"label"`
	Passed  int    `json:"passed"`
	Failed  int    `json:"failed"`
	Errored int    `json:"errored"`
	Skipped int    `json:"skipped"`
	Stale   bool   `json:"stale"`
	// Race is true if the tests ran with the race detector.
	Race bool `json:"race,omitempty"`
	// Reason is the reason that the result is stale.
	Reason string    `json:"stale_reason,omitempty"`
	RanAt  time.Time `json:"ran_at"`
	Tests  []Test    `json:"tests"`
	// Behind are the cells to run again, in order, for the tests to see current values. The tested
	// cell may be the last. Only CellRun.ListResults sets it.
	Behind []dataflow.StaleCell `json:"behind,omitempty"`
	// IsFromCurrentBatch is true if a stored result is from a batch run of all cells of the notebook file, as they are now.
	IsFromCurrentBatch bool `json:"-"`
}

// Test is the outcome of a test or subtest.
type Test struct {
	// Name is the full name, as in "TestTable/empty".
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	// Duration is in seconds.
	Duration float64 `json:"duration"`
	// Message is the reason that the test did not pass. It is empty if only subtests failed.
	Message  string   `json:"message"`
	Position Position `json:"position"`
	// Output is the text that the test printed and logged, followed by any panic or failed assertion.
	Output string `json:"output,omitempty"`
	// Errors are the messages of t.Error and t.Fatal in order, each as whole lines of Output.
	Errors []string `json:"errors,omitempty"`
	// Attributes are the arguments of t.Attr, in order.
	Attributes []Attribute `json:"attributes,omitempty"`
	// ArtifactDir is the result of t.ArtifactDir under the -artifacts flag.
	ArtifactDir string `json:"artifact_dir,omitempty"`
	Subtests    []Test `json:"subtests,omitempty"`

	// runID is the wire.TestRequest.RunID of a top-level test of this session, or 0.
	runID int
	// hasStoppedGoroutine is wire.TestOutcome.StoppedGoroutine.
	hasStoppedGoroutine bool
}

// Attribute is a key and value that a test passed to t.Attr.
type Attribute struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// FormatAttribute returns the line that go test -v prints for an attribute of t.
func (t Test) FormatAttribute(attribute Attribute) string {
	return fmt.Sprintf("=== ATTR  %s %s %s\n", t.Name, attribute.Key, attribute.Value)
}

// FormatArtifactDir returns the line that go test -v prints for t.ArtifactDir.
func (t Test) FormatArtifactDir() string {
	return fmt.Sprintf("=== ARTIFACTS %s %s\n", t.Name, t.ArtifactDir)
}

// Position is where a test failed, or else where it is declared.
type Position struct {
	// Source is "In[n]" or the path of a test file.
	Source string `json:"source"`
	Line   int    `json:"line"`
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.Source, p.Line) }

// OK reports whether no test failed or errored.
func (r *Result) OK() bool { return r.Failed+r.Errored == 0 }

// SetTests replaces the tests of a result, and counts them.
func (r *Result) SetTests(tests []Test) {
	r.Tests = append([]Test{}, tests...)
	r.Passed = 0
	r.Failed = 0
	r.Errored = 0
	r.Skipped = 0
	counts := map[Outcome]*int{Passed: &r.Passed, Failed: &r.Failed, Errored: &r.Errored, Skipped: &r.Skipped}
	for _, test := range tests {
		*counts[test.Outcome]++
	}
}

// FailureName is the error name of a cell that succeeded, but whose tests failed.
const FailureName = "test failed"

// IsFailure reports whether err is a test failure, as opposed to an error of the cell's code.
func IsFailure(err error) bool {
	outputErr, ok := errors.AsType[*output.Error](err)
	return ok && outputErr.Name == FailureName
}

// newFailureError returns an error that lists the innermost failed or errored tests, or nil if there are none.
// A test that fails repeatedly at one position, as under -count, is listed once.
func newFailureError(tests []Test) error {
	const maxNames = 20
	var names, lines []string
	isListed := map[string]bool{}
	var visit func([]Test)
	visit = func(tests []Test) {
		for _, test := range tests {
			if slices.ContainsFunc(test.Subtests, func(subtest Test) bool { return subtest.Outcome.IsFailure() }) {
				visit(test.Subtests)
				continue
			}
			heading := fmt.Sprintf("%s %s at %s", test.Name, test.Outcome, test.Position)
			if test.Outcome.IsFailure() && !isListed[heading] {
				isListed[heading] = true
				names = append(names, test.Name)
				lines = append(lines, heading+": "+test.SummarizeMessage())
			}
		}
	}
	visit(tests)
	if len(names) == 0 {
		return nil
	}
	if omittedCount := len(names) - maxNames; omittedCount > 0 {
		summary := fmt.Sprintf("and %d more", omittedCount)
		names = append(names[:maxNames], summary)
		lines = append(lines[:maxNames], summary)
	}
	return &output.Error{Name: FailureName, Value: strings.Join(names, ", "), Traceback: lines}
}

// SummarizeMessage returns t.Message on one line, without its position and stack trace.
func (t Test) SummarizeMessage() string {
	const maxLength = 200
	text, _, _ := strings.Cut(t.Message, "\n  at ")
	if _, after, found := strings.Cut(text, t.Position.String()+": "); found {
		text = after
	}
	if _, after, found := strings.Cut(text, "\tError:"); found { // the format of testify
		text, _, _ = strings.Cut(after, "\tTest:")
	}
	text = joinLines(text)
	if len(text) > maxLength {
		return strings.ToValidUTF8(text[:maxLength], "") + "…"
	}
	return text
}

// joinLines collapses the white space in text. It separates two lines by a semicolon, unless punctuation
// continues the first one.
func joinLines(text string) string {
	var joined string
	for line := range strings.Lines(text) {
		line = strings.Join(strings.Fields(line), " ")
		switch {
		case joined == "" || line == "":
		case strings.ContainsAny(joined[len(joined)-1:], ":;,([{") || strings.ContainsAny(line[:1], ")]}"):
			joined += " "
		default:
			joined += "; "
		}
		joined += line
	}
	return joined
}

// WriteVerbose prints a test as go test -v does.
func (t Test) WriteVerbose(w io.Writer) {
	t.writeOutput(w)
	t.writeResultLine(w, "")
}

func (t Test) writeOutput(w io.Writer) {
	_, _ = fmt.Fprintf(w, "=== RUN   %s\n", t.Name)
	for _, attribute := range t.Attributes {
		_, _ = io.WriteString(w, t.FormatAttribute(attribute))
	}
	if t.ArtifactDir != "" {
		_, _ = io.WriteString(w, t.FormatArtifactDir())
	}
	_, _ = io.WriteString(w, indentLines(t.Output, "    "))
	for _, subtest := range t.Subtests {
		subtest.writeOutput(w)
	}
}

func (t Test) writeResultLine(w io.Writer, prefix string) {
	status := map[Outcome]string{Passed: "PASS", Failed: "FAIL", Errored: "FAIL", Skipped: "SKIP"}[t.Outcome]
	_, _ = fmt.Fprintf(w, "%s--- %s: %s (%.2fs)\n", prefix, status, t.Name, t.Duration)
	for _, subtest := range t.Subtests {
		subtest.writeResultLine(w, prefix+"    ")
	}
}

// indentLines prefixes each line of text with prefix, and ends the last line with a newline.
func indentLines(text, prefix string) string {
	var indented strings.Builder
	for line := range strings.Lines(text) {
		indented.WriteString(prefix + strings.TrimSuffix(line, "\n") + "\n")
	}
	return indented.String()
}

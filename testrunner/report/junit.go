package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"gotestcell/internal/notebook"
	"gotestcell/testrunner"
	"gotestcell/testrunner/service"
)

type junitTotals struct {
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Errors   int     `xml:"errors,attr"`
	Skipped  int     `xml:"skipped,attr"`
	Time     seconds `xml:"time,attr"`
}

// seconds is a duration that is marshaled without an exponent, which JUnit's schema forbids.
type seconds float64

func (s seconds) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%.3f", float64(s)), nil }

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitTotals
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitTotals
	Cases  []junitCase `xml:"testcase"`
	Output string      `xml:"system-out,omitempty"`
}

type junitCase struct {
	Class      string           `xml:"classname,attr"`
	Name       string           `xml:"name,attr"`
	Time       seconds          `xml:"time,attr"`
	Properties *junitProperties `xml:"properties"`
	Failure    *junitMessage    `xml:"failure"`
	Error      *junitMessage    `xml:"error"`
	Skipped    *junitMessage    `xml:"skipped"`
	Output     string           `xml:"system-out,omitempty"`
}

type junitProperties struct {
	List []junitProperty `xml:"property"`
}

type junitProperty struct {
	Key   string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes a suite for each notebook, with a case for each test and subtest. A notebook
// that could not be run has one errored case.
func WriteJUnit(w io.Writer, runs []NotebookRun) error {
	var suites junitSuites
	for _, run := range runs {
		r := cmp.Or(run.Report, &service.Report{})
		suite := junitSuite{Name: run.Notebook}
		seen := nameCounts{}
		var output strings.Builder
		for _, cell := range r.Cells {
			for _, test := range seen.prepareTests(cell) {
				suite.addTest(test, &suites.junitTotals)
			}
			if !cell.OK() {
				output.WriteString(formatCellOutput(cell))
			}
			output.WriteString(cell.Benchmarks)
		}
		if run.Err != nil {
			notebookTest := testrunner.Test{Name: "notebook", Outcome: testrunner.Errored, Message: run.Err.Error(), Output: run.Err.Error()}
			if run.Skipped {
				notebookTest.Outcome = testrunner.Skipped
			}
			suite.addTest(notebookTest, &suites.junitTotals)
		}
		suite.Time = seconds(r.Elapsed.Seconds())
		suite.Output = notebook.StripANSI(output.String())
		suites.Time += suite.Time
		suites.Suites = append(suites.Suites, suite)
	}
	text, err := xml.MarshalIndent(suites, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}

func (s *junitSuite) addTest(test testrunner.Test, totals *junitTotals) {
	c := junitCase{Class: s.Name, Name: test.Name, Time: seconds(test.Duration)}
	if len(test.Attributes) > 0 {
		c.Properties = new(junitProperties)
	}
	for _, attribute := range test.Attributes {
		c.Properties.List = append(c.Properties.List, junitProperty(attribute))
	}
	summary := cmp.Or(test.SummarizeMessage(), string(test.Outcome))
	if test.Position.Line > 0 {
		summary = test.Position.String() + ": " + summary
	}
	// XML cannot represent the escape character.
	message := &junitMessage{Message: notebook.StripANSI(summary), Text: notebook.StripANSI(test.Output)}
	switch test.Outcome {
	case testrunner.Failed:
		c.Failure = message
	case testrunner.Errored:
		c.Error = message
	case testrunner.Skipped:
		c.Skipped = message
	case testrunner.Passed:
		c.Output = message.Text
	}
	s.Cases = append(s.Cases, c)
	s.countCase(c)
	totals.countCase(c)
	for _, subtest := range test.Subtests {
		s.addTest(subtest, totals)
	}
}

func (t *junitTotals) countCase(c junitCase) {
	t.Tests++
	switch {
	case c.Failure != nil:
		t.Failures++
	case c.Error != nil:
		t.Errors++
	case c.Skipped != nil:
		t.Skipped++
	}
}

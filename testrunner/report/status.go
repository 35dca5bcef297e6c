package report

import (
	"encoding/json"
	"fmt"
	"io"
	"time"

	"gotestcell/testrunner"
	"gotestcell/testrunner/service"
)

// WriteStatus prints the stored result of cell; result is nil if there is none. The JSON format is one
// line with the fields of testrunner.Result.
func WriteStatus(w io.Writer, format Format, notebook string, cell service.CellName, result *testrunner.Result) {
	if format == JSON {
		status := struct {
			Notebook string `json:"notebook"`
			Position int    `json:"position,omitempty"`
			testrunner.Result
			// RanAt shadows Result.RanAt, so that it can be null.
			RanAt *time.Time `json:"ran_at"`
		}{Notebook: notebook, Position: cell.Position, Result: testrunner.Result{CellID: cell.ID, Tests: []testrunner.Test{}}}
		if result != nil {
			status.Result = *result
			status.RanAt = &result.RanAt
		}
		_ = json.NewEncoder(w).Encode(status) // the exit status still reports the outcome
		return
	}
	p := &Printer{w: w}
	if result == nil {
		p.Printf("%s\t%s\tnot run", notebook, cell)
		return
	}
	badge := result.Badge()
	if result.Reason != "" {
		badge += ": " + result.Reason
	}
	p.Printf("%s\t%s\t%s\t(ran %s)", notebook, cell, badge, result.RanAt.Local().Format(time.DateTime))
	for _, test := range result.Tests {
		if format == Verbose || test.Outcome.IsFailure() {
			p.printLines("", indentUnit, fmt.Sprintf("%s %s", test.Name, test.Outcome))
		}
	}
}

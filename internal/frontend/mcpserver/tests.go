package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gotestcell/internal/engine/cover"
	"gotestcell/internal/frontend/jupyterclient"
	"gotestcell/internal/frontend/testcomm"
	"gotestcell/testrunner"
	"gotestcell/testrunner/live"
	"gotestcell/testrunner/service"
)

func (t tools) listCells(ctx context.Context, _ *mcp.CallToolRequest, in notebookRef) (*mcp.CallToolResult, any, error) {
	return t.dispatchCall(ctx, in,
		func() (any, error) { return t.Files.ListCells(ctx, in.Notebook) },
		func(session *jupyterclient.Session) (any, error) { return listLiveCells(ctx, session) })
}

func listLiveCells(ctx context.Context, session *jupyterclient.Session) (listing service.Listing, err error) {
	cells, err := session.ListCells(ctx)
	if err != nil {
		return listing, err
	}
	state, err := session.GetState(ctx)
	if err != nil {
		return listing, err
	}
	listing.Cells = []service.CellInfo{}
	if state.Warning != "" {
		listing.Warnings = []string{state.Warning}
	}
	for _, cell := range cells {
		var file testcomm.Source
		if slices.Contains(state.TestFiles, cell.ID) {
			if file, err = session.GetTests(ctx, cell.ID); err != nil {
				listing.Warnings = append(listing.Warnings, err.Error())
			}
		}
		listed := service.CellInfo{
			CellName: service.CellName{ID: cell.ID, Position: cell.Position}, Type: "code", Source: cell.Source, Tags: cell.Tags, TestFile: file.Path, TestSource: file.Source,
		}
		for _, test := range append(testrunner.ScanCases(cell.Source), testrunner.ScanCases(file.Source)...) {
			listed.TestNames = append(listed.TestNames, test.Name)
		}
		if index := slices.IndexFunc(state.Results, func(r testrunner.Result) bool { return r.CellID == cell.ID }); index >= 0 && cell.ID != "" {
			listed.Result = &state.Results[index]
		}
		listing.Cells = append(listing.Cells, listed)
	}
	return listing, ctx.Err()
}

type runTestsInput struct {
	notebookRef
	testrunner.ToolFlags
	CellID  cellRef `json:"cell_id,omitempty" jsonschema:"the cell's id or position; without it all tests of a notebook file run"`
	Run     string  `json:"run,omitempty" jsonschema:"run only the tests that match, as with go test -run"`
	Timeout string  `json:"timeout,omitempty" jsonschema:"the timeout of each test, such as 30s"`
	Race    bool    `json:"race,omitempty" jsonschema:"enable the race detector; its first use builds for a few minutes"`
}

// runTestsOutput is the output of run_tests: a Result, and the cells that were run or skipped for it.
type runTestsOutput struct {
	testrunner.Result
	// Cells is set for a whole notebook, whose tests Result aggregates.
	Cells    []service.CellReport `json:"cells,omitempty"`
	LeftOut  []service.CellName   `json:"left_out,omitempty"`
	Reran    []live.Rerun         `json:"reran,omitempty"`
	Warnings []string             `json:"warnings,omitempty"`
	Coverage *cover.Summary       `json:"coverage,omitempty"`
}

func (t tools) runTests(ctx context.Context, _ *mcp.CallToolRequest, in runTestsInput) (*mcp.CallToolResult, any, error) {
	timeout, err := time.ParseDuration(cmp.Or(in.Timeout, "0"))
	if err != nil || timeout < 0 {
		return nil, nil, fmt.Errorf("invalid value %q for timeout: expected a duration such as 30s", in.Timeout)
	}
	selection := testrunner.Selection{Run: in.Run, Timeout: timeout, Race: in.Race}
	if err := in.ApplyTo(&selection); err != nil {
		return nil, nil, err
	}
	return t.dispatchCall(ctx, in.notebookRef, func() (any, error) {
		report, err := t.Files.Run(ctx, service.Request{Notebook: in.Notebook, Cell: string(in.CellID), Selection: selection})
		if err != nil {
			return nil, err
		}
		run := runTestsOutput{Result: report.AggregateResults(), LeftOut: report.ExcludedCells, Warnings: report.Warnings, Coverage: report.Coverage.Summarize()}
		if len(run.Tests) == 0 {
			return nil, service.Errorf(service.CodeNoTests, "%s: there are no tests to run", in.Notebook)
		}
		if in.CellID == "" {
			run.Cells = report.Cells
		}
		return run, nil
	}, func(session *jupyterclient.Session) (any, error) {
		if in.CellID == "" {
			return nil, errors.New("cell_id is required in a live session")
		}
		results, err := session.RunTests(ctx, string(in.CellID), jupyterclient.RunOptions{Pattern: in.Run, Timeout: timeout, Race: in.Race, Tools: in.ToolFlags})
		return runTestsOutput{Result: results.Result, Reran: results.Reran, Coverage: results.Coverage}, err
	})
}

type setTestsInput struct {
	notebookRef
	CellID cellRef `json:"cell_id" jsonschema:"the cell's id or position"`
	Source string  `json:"source" jsonschema:"the whole test file; an empty one removes the file"`
}

// setTestsOutput is the output of set_tests. Path is relative to the notebook's directory, and empty if the file
// was removed.
type setTestsOutput struct {
	CellID string `json:"cell_id"`
	Path   string `json:"test_file"`
}

func (t tools) setTests(ctx context.Context, _ *mcp.CallToolRequest, in setTestsInput) (*mcp.CallToolResult, any, error) {
	return t.dispatchCall(ctx, in.notebookRef, func() (any, error) {
		if err := service.SetTests(in.Notebook, string(in.CellID), in.Source); err != nil {
			return nil, err
		}
		cell, err := t.Files.GetCell(ctx, in.Notebook, string(in.CellID))
		return setTestsOutput{cell.ID, cell.TestFile}, err
	}, func(session *jupyterclient.Session) (any, error) {
		file, err := session.SetTests(ctx, string(in.CellID), in.Source)
		if file.Source == "" {
			file.Path = ""
		}
		return setTestsOutput{file.CellID, file.Path}, err
	})
}

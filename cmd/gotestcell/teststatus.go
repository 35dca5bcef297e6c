package main

import (
	"context"
	"fmt"
	"os"

	"gotestcell/internal/session"
	"gotestcell/testrunner/report"
	"gotestcell/testrunner/service"
)

// printStatus implements --status. paths holds the command-line arguments from which notebooks were found.
func (f *testFlags) printStatus(ctx context.Context, options session.Options, notebooks, paths []string) error {
	tests := service.New(options)
	defer tests.Close()
	var status exitStatus
	hasTests := false
	for _, path := range notebooks {
		listing, err := f.listCells(ctx, tests, path)
		if err != nil {
			fmt.Fprintln(os.Stderr, "gotestcell:", err)
			if service.GetErrorCode(err) != service.CodeNotGo || isExplicitPath(path, paths) {
				status = 2
			}
		}
		for _, warning := range listing.Warnings {
			fmt.Fprintf(os.Stderr, "%s: warning: %s\n", path, warning)
		}
		for _, cell := range listing.Cells {
			if cell.CompileError != "" {
				fmt.Fprintf(os.Stderr, "%s: %s does not compile:\n%s\n", path, cell.CellName, cell.CompileError)
				status = max(status, 1)
			}
			if cell.Result == nil && !cell.ExpectsResult() {
				continue
			}
			report.WriteStatus(os.Stdout, f.getFormat(), path, cell.CellName, cell.Result)
			hasTests = true
			if !cell.IsGreen() {
				status = max(status, 1)
			}
		}
	}
	return f.getExitError(status, hasTests)
}

func (f *testFlags) listCells(ctx context.Context, tests *service.Service, path string) (service.Listing, error) {
	if f.request.Cell == "" {
		return tests.ListCells(ctx, path)
	}
	cell, err := tests.GetCell(ctx, path, f.request.Cell)
	return service.Listing{Cells: []service.CellInfo{cell}}, err
}

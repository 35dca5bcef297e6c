package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"gotestcell/internal/frontend/jupyterclient"
	"gotestcell/internal/frontend/testcomm"
	"gotestcell/testrunner"
	"gotestcell/testrunner/report"
	"gotestcell/testrunner/service"
)

// testLive implements --server: it runs a cell's tests in a live session.
func (f *testFlags) testLive(ctx context.Context) error {
	session, err := jupyterclient.Dial(ctx, f.live)
	if err != nil {
		return err
	}
	defer session.Close()
	if f.status {
		return f.printLiveStatus(ctx, session)
	}
	if f.testFilePath != "" {
		if err := f.applyTestFile(func(source string) error {
			_, err := session.SetTests(ctx, f.request.Cell, source)
			return err
		}); err != nil {
			return err
		}
	}
	var output strings.Builder
	printer := report.NewPrinter(os.Stdout, f.getFormat(), f.live.Session)
	start := time.Now()
	results, err := session.RunTests(ctx, f.request.Cell, jupyterclient.RunOptions{Pattern: f.request.Selection.Run, Timeout: f.request.Selection.Timeout, Race: f.request.Selection.Race, Output: &output})
	for _, rerun := range results.Reran {
		printer.Printf("ran cell %s first, as %s: %s", rerun.CellID, rerun.Label, rerun.Reason)
	}
	run := report.NotebookRun{Notebook: f.live.Session, Report: &service.Report{Elapsed: time.Since(start)}}
	commErr, _ := errors.AsType[*testcomm.Error](err)
	switch {
	case errors.Is(err, jupyterclient.ErrInterruptFailed):
		fmt.Fprintln(os.Stderr, err)
		run.Err = errInterrupted
	case ctx.Err() != nil || (commErr != nil && commErr.Code == testcomm.Interrupted):
		run.Err = errInterrupted
	case commErr != nil && commErr.Code == testcomm.UpstreamFailed:
		results.CellID = f.request.Cell
		results.SetTests([]testrunner.Test{{Name: "upstream", Outcome: testrunner.Errored, Message: commErr.Message, Output: commErr.Message}})
	case err != nil && (commErr == nil || commErr.Code != testcomm.NoTests):
		run.Report = nil
		run.Err = err
	}
	if cell := (service.CellReport{Result: results.Result, Output: output.String()}); len(cell.Tests) > 0 {
		run.Report.Cells = append(run.Report.Cells, cell)
		printer.PrintCell(cell)
	}
	printer.PrintSummary(run)
	return f.reportRuns([]report.NotebookRun{run})
}

func (f *testFlags) printLiveStatus(ctx context.Context, session *jupyterclient.Session) error {
	state, err := session.GetState(ctx)
	if err != nil {
		return err
	}
	if state.Warning != "" {
		fmt.Fprintln(os.Stderr, "warning:", state.Warning)
	}
	if f.request.Cell != "" {
		cell, err := session.GetTests(ctx, f.request.Cell) // resolves a position to an id
		if err != nil {
			return err
		}
		state.Results = slices.DeleteFunc(state.Results, func(result testrunner.Result) bool { return result.CellID != cell.CellID })
	}
	var status exitStatus
	for _, result := range state.Results {
		report.WriteStatus(os.Stdout, f.getFormat(), f.live.Session, service.CellName{ID: result.CellID}, &result)
		if !result.OK() {
			status = 1
		}
	}
	return f.getExitError(status, len(state.Results) > 0)
}

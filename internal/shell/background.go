package shell

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/history"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
)

// identifyCell identifies the cell of logged by its id or, if the front end sends none, by its source.
func identifyCell(logged *history.Execution) string {
	if logged.CellID == "" {
		return "source " + logged.Hash
	}
	return "id " + logged.CellID
}

func (e *execution) identifyRun() session.CellRun {
	return session.CellRun{Index: e.logged.Index, Count: e.logged.Count, CellKey: identifyCell(e.logged)}
}

// listRuns returns the logged runs of the cell of run.
func (sh *Shell) listRuns(run *history.Execution) []*history.Execution {
	return slices.DeleteFunc(slices.Clone(sh.tracker.Log().Executions()), func(other *history.Execution) bool {
		return identifyCell(other) != identifyCell(run)
	})
}

// explainRejectedRerun adds a hint to err, if fault may be a library's rejection of what an earlier run of cell has done.
func (e *execution) explainRejectedRerun(cell *check.Cell, fault *wire.Fault, err error) {
	formatted, isFormatted := errors.AsType[*output.Error](err)
	if !isFormatted || fault == nil || e.cursor != nil || (!cell.RetriesCalls && !fault.MayBeDuplicate()) {
		return
	}
	importPath := session.FindPanickingLibrary(fault)
	for _, earlier := range slices.Backward(e.shell.listRuns(e.logged)) {
		if importPath != "" && earlier != e.logged && !earlier.Failed {
			formatted.Traceback = append(formatted.Traceback, fmt.Sprintf(
				"This cell has already run, as %s, and %s may still hold what it registered. If that is the cause, run\n"+
					"%%replay except %d, which rebuilds the other cells' variables, and then this cell.", earlier.Label(), importPath, earlier.Count))
			return
		}
	}
}

// stopPreviousRun ends the background work that earlier runs of the cell have left, and prints a notice.
func (e *execution) stopPreviousRun(ctx context.Context) error {
	current := e.identifyRun()
	notice, err := e.shell.Session.StopBackgroundWork(ctx, "this cell's previous run", func(run session.CellRun) bool {
		return run.CellKey == current.CellKey && run.Index != current.Index
	})
	e.shell.Session.Sink().Stream(output.Stderr, notice)
	return err
}

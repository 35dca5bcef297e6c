package nbexec

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"gotestcell/internal/notebook"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
)

// CellError is the failure of the cell that ended a run.
type CellError struct{ Outcome }

func (e *CellError) Error() string {
	lines := e.Err.Traceback
	if len(lines) == 0 {
		lines = []string{e.Err.Error()}
	}
	return fmt.Sprintf("%s failed as In[%d]:\n%s", FormatCellName(e.Cell), e.Count, strings.Join(lines, "\n"))
}

// Options configure Record.
type Options struct {
	session.Options
	// Parameters maps variable names to values in command-line syntax.
	Parameters map[string]string
	// KeepUnreached preserves the saved outputs of the cells after a failure.
	KeepUnreached bool
	// Progress, if not nil, receives the messages of slow builds and downloads.
	Progress io.Writer
}

// A progressSplitter is a sink that sends the progress stream to a writer.
type progressSplitter struct {
	output.Sink
	progress io.Writer
}

func (s progressSplitter) Stream(name, text string) {
	if name == output.Progress && s.progress != nil {
		_, _ = io.WriteString(s.progress, text)
	} else {
		s.Sink.Stream(name, text)
	}
}

// Record runs a notebook up to its first failure, and stores the outputs in file. It also stores
// them if it returns a *CellError or the error of ctx; after any other error, file is unchanged.
func Record(ctx context.Context, file *notebook.Notebook, options Options) error {
	parameters, err := NewParameters(file, options.Parameters)
	if err != nil {
		return err
	}
	runner, err := Open(file, options.Options)
	if err != nil {
		return err
	}
	defer runner.Close()
	if len(options.Parameters) > 0 {
		runner.Shell.TestRunner().DisableResultStorage()
	}
	var (
		recorder     notebook.Recorder
		recording    *notebook.Recording
		parameterErr error
	)
	err = runner.Run(ctx, file.Cells, Hooks{
		Start: func(cell *notebook.Cell, count int) output.Sink {
			recording = recorder.Start(cell, count)
			parameters.BeginCell(runner.Shell.Session, cell)
			return progressSplitter{recording, options.Progress}
		},
		Done: func(outcome Outcome) error {
			if outcome.Err != nil {
				recording.Fail(outcome.Err)
			}
			if outcome.Failed() {
				return &CellError{outcome}
			}
			parameterErr = parameters.ApplyOverrides(context.WithoutCancel(ctx), runner.Shell.Session, outcome.Cell)
			return parameterErr
		},
	})
	if parameterErr != nil {
		return parameterErr
	}
	recorder.Apply(&notebook.Notebook{Cells: slices.DeleteFunc(slices.Clone(file.Cells), func(cell *notebook.Cell) bool {
		return (options.KeepUnreached && IsExecutable(cell)) || slices.Contains(cell.Tags, TagSkip)
	})})
	return err
}

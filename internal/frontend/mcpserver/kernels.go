package mcpserver

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"

	"gotestcell/internal/nbexec"
	"gotestcell/internal/notebook"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/testrunner"
)

// Kernels holds the private kernel of each notebook file that run_cell has used. Calls are serialized.
type Kernels struct {
	options session.Options
	mu      sync.Mutex
	byPath  map[string]*privateKernel
}

type privateKernel struct {
	runner *nbexec.Runner
	// executedSources are the sources of the notebook's leading executable cells that have run.
	executedSources []string
}

// NewKernels returns an empty set of kernels whose sessions use options. The caller must close it.
func NewKernels(options session.Options) *Kernels {
	return &Kernels{options: options, byPath: map[string]*privateKernel{}}
}

// Close terminates the kernels.
func (k *Kernels) Close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, kernel := range k.byPath {
		kernel.runner.Close()
	}
	clear(k.byPath)
}

// executeCode runs the new and edited cells of the notebook at path in its kernel, and then code.
func (k *Kernels) executeCode(ctx context.Context, path, code string, sink output.Sink) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	file, err := nbexec.Read(path)
	if err != nil {
		return err
	}
	if k.byPath[path] == nil {
		runner, err := nbexec.Open(file, k.options)
		if err != nil {
			return err
		}
		k.byPath[path] = &privateKernel{runner: runner}
	}
	kernel := k.byPath[path]
	if err := kernel.runChangedCells(ctx, file); err != nil {
		return err
	}
	return errors.Join(kernel.runner.ExecuteCode(ctx, code, sink), ctx.Err())
}

// runChangedCells runs file from its first cell that differs from executedSources. A failed test does not end the run.
func (k *privateKernel) runChangedCells(ctx context.Context, file *notebook.Notebook) error {
	cells := slices.DeleteFunc(slices.Clone(file.Cells), func(cell *notebook.Cell) bool { return !nbexec.IsExecutable(cell) })
	start := 0
	for start < min(len(cells), len(k.executedSources)) && cells[start].Source == k.executedSources[start] {
		start++
	}
	k.executedSources = k.executedSources[:start]
	return k.runner.Run(ctx, cells[start:], nbexec.Hooks{
		Start: func(*notebook.Cell, int) output.Sink { return &outputRecorder{} },
		Done: func(outcome nbexec.Outcome) error {
			if outcome.Err != nil && ctx.Err() != nil {
				return ctx.Err()
			}
			if outcome.Failed() && !testrunner.IsFailure(outcome.Err) {
				return &nbexec.CellError{Outcome: outcome}
			}
			k.executedSources = append(k.executedSources, outcome.Cell.Source)
			return nil
		},
	})
}

package magic

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/notebook"
	"gotestcell/internal/session"
)

func runNotebook(ctx context.Context, c *Call) error {
	path, err := ResolvePath(ctx, c.Session, c.Args)
	if err != nil {
		return err
	}
	c.Host.RecordSourceFile(path)
	return runNotebookCells(ctx, c.Command, path, c.Host.RunSource)
}

func simulateRunNotebook(ctx context.Context, s *Simulation, command cellsyntax.Command) error {
	path, err := s.addLoadedFile(command.Args)
	if err != nil {
		return err
	}
	return runNotebookCells(ctx, command, path, s.Checker.RunSource)
}

// runNotebookCells passes the code cells of the notebook at path to runSource, up to the first failure.
func runNotebookCells(ctx context.Context, command cellsyntax.Command, path string, runSource func(context.Context, parse.Source) error) error {
	name := cellsyntax.Unquote(command.Args)
	if !strings.HasSuffix(strings.ToLower(name), ".ipynb") {
		return errors.New("%run: expected an .ipynb file; %load puts a file in the cell, and !go run runs a program")
	}
	file, err := notebook.Read(path)
	if err != nil {
		return err
	}
	if file.Language != "" && file.Language != "go" {
		return fmt.Errorf("%s: the notebook's language is %s, not Go", name, file.Language)
	}
	for _, cell := range file.Cells {
		if cell.Type != "code" || slices.Contains(cell.Tags, notebook.TagSkip) {
			continue
		}
		source := parse.NewSource(cell.Source)
		source.Label = fmt.Sprintf("%s[%d]", name, cell.Position)
		isIsolated, err := isIsolatedTestcell(source)
		if err != nil {
			return fmt.Errorf("%s: %w", source.Label, err)
		}
		if isIsolated {
			continue
		}
		err = runSource(ctx, source)
		isFatal := ctx.Err() != nil || session.IsTimeout(err) || errors.Is(err, session.ErrWorkerExited)
		if err != nil && (isFatal || !slices.Contains(cell.Tags, notebook.TagRaises)) {
			return err
		}
	}
	return nil
}

// isIsolatedTestcell reports whether source is a testcell that leaves no change. It returns an error for any other
// testcell, because static analysis models one transaction per cell.
func isIsolatedTestcell(source parse.Source) (bool, error) {
	for line := range strings.Lines(source.Text) {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "//") {
			continue
		}
		if !strings.HasPrefix(line, "%%") {
			break
		}
		command, err := Resolve(line)
		if err != nil {
			return false, err
		}
		if parseTestcell := Lookup(command.Name).ParseTestcell; parseTestcell != nil {
			options, err := parseTestcell(command.Args)
			if err == nil && (options.Shared || len(options.Outputs) > 0) {
				err = errors.New("%run cannot run a testcell that is shared or has outputs")
			}
			return true, err
		}
	}
	return false, nil
}

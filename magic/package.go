package magic

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/cellsyntax"
	"gotestcell/internal/session"
)

func runPackage(ctx context.Context, c *Call) error {
	return importAllNames(ctx, c.Session, c.Host, c.Args)
}

func simulatePackage(ctx context.Context, s *Simulation, command cellsyntax.Command) error {
	return importAllNames(ctx, s.Session, s.Checker, command.Args)
}

// importAllNames dot-imports the package in dir, after it has given exported names to all its members.
func importAllNames(ctx context.Context, s *session.Session, interpreter Interpreter, dir string) error {
	if dir == "" {
		return errors.New("%package: missing directory, as in %package ./p")
	}
	if interpreter.Namespace().IsolatedScope() != nil {
		return errors.New("%package applies to the whole notebook, so it cannot run in a testcell")
	}
	path, err := s.Workspace().ExportAllNames(ctx, dir, s.Progress())
	if err != nil {
		return fmt.Errorf("%%package: %w", err)
	}
	s.ReloadPackages(ctx)
	return interpreter.RunSource(ctx, parse.NewSource("import . "+strconv.Quote(path)))
}

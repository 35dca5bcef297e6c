package session

import (
	"context"
	"errors"
	"fmt"
	"go/types"
	"strconv"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
)

// RegisterSource records source under the current cell's label, so that errors can quote it.
func (s *Session) RegisterSource(source parse.Source) { s.router.registerSource(source) }

// Parse registers and parses source.
func (s *Session) Parse(source parse.Source) (*parse.File, error) {
	s.RegisterSource(source)
	syntax, err := parse.Parse(s.workspace.FileSet(), source)
	return syntax, s.FormatCompileError(err)
}

// Check downloads the imports of source, and type-checks it against ns: the notebook's namespace or a
// fork of it. ns is unchanged until the cell is executed.
func (s *Session) Check(ctx context.Context, ns *check.Namespace, source parse.Source, options check.Options) (*check.Cell, error) {
	s.prefetchGodebug()
	syntax, err := s.Parse(source)
	if err != nil {
		return nil, err
	}
	if err := s.Worker().WaitForStart(ctx); err != nil && !errors.Is(err, errCheckOnly) { // export data is built with the worker
		return nil, err
	}
	if err := s.resolveImports(ctx, syntax); err != nil {
		return nil, err
	}
	s.checkCtx = ctx
	defer func() { s.checkCtx = s.backgroundCtx }()
	cell, err := ns.CheckContext(ctx, syntax, options)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, s.explainCheckError(cell, err)
	}
	return cell, nil
}

func (s *Session) resolveImports(ctx context.Context, syntax *parse.File) error {
	var paths []string
	for _, spec := range syntax.Imports {
		if path, _ := strconv.Unquote(spec.Path.Value); path != "C" {
			paths = append(paths, path)
		}
	}
	err := s.workspace.Resolve(ctx, paths, s.Progress())
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	// Report the import with the longest path in the message: "os" may be a substring of it.
	failed := syntax.Imports[0]
	longest := 0
	for _, spec := range syntax.Imports {
		if path, _ := strconv.Unquote(spec.Path.Value); len(path) > longest && strings.Contains(err.Error(), path) {
			failed = spec
			longest = len(path)
		}
	}
	return s.NewError("import error", fmt.Sprintf("%s: %v", syntax.Position(failed.Pos()), err))
}

// packageImporter resolves the type checker's imports in the session's workspace.
type packageImporter struct{ *Session }

func (p packageImporter) Import(path string) (*types.Package, error) {
	if path == check.AssertPath || path == check.RequirePath {
		if err := p.workspace.Resolve(p.checkCtx, []string{path}, p.Progress()); err != nil {
			return nil, err
		}
	}
	return p.workspace.Import(path)
}

func (p packageImporter) StdPackages(name string) []string {
	return p.options.Toolchain.FindStdPackages(name)
}

package session

import (
	"context"
	"fmt"
	"go/ast"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/engine/cover"
	"gotestcell/internal/symbol"
	"gotestcell/internal/toolchain"
)

// CollectCoverage adds the code that was loaded, and the statements that ran, since the previous call to the
// profile of a session with Options.Cover. getCellName returns the label of a segment's cell, or "" to exclude
// the segment. Isolated code, and the functions for which isTest is true, are excluded too.
func (s *Session) CollectCoverage(ctx context.Context, getCellName func(parse.Source) string, isTest func(*ast.FuncDecl) bool) {
	for _, cell := range s.instrumentedCells {
		if name := getCellName(cell.Syntax.Source); name != "" && cell.Namespace.IsolatedScope() == nil {
			s.profile.AddSegment(name, cell.Syntax, func(statement cover.Statement) bool {
				if statement.Func == nil {
					return len(cell.Steps) == 0 // a replay restored only the declarations
				}
				return isTest(statement.Func) || s.isRedefined(cell, statement.Func)
			})
		}
	}
	s.instrumentedCells = nil
	for _, pkg := range s.workspace.ListCompiledPackages() {
		for _, file := range pkg.Files {
			s.profile.AddPackageFile(file)
		}
	}
	reached, _ := s.Worker().CollectCoverage(ctx) // the next cell reports a crashed worker
	s.profile.MarkCovered(reached)
}

// isRedefined reports whether a later cell has replaced fn, a function of cell.
func (s *Session) isRedefined(cell *check.Cell, fn *ast.FuncDecl) bool {
	return slices.ContainsFunc(cell.Declared, func(def *check.Def) bool {
		return def.FuncDecl() == fn && s.root.Get(def.Key) != nil && s.root.Get(def.Key).Pos != def.Pos
	})
}

// ReportCoverage returns the coverage of the cells and of the local packages that patterns match, relative to
// the notebook's directory. Without patterns, those are the packages that the notebook's code imports.
func (s *Session) ReportCoverage(patterns cover.Patterns) *cover.Report {
	isReported := map[string]bool{}
	for path := range s.worker.imported {
		isReported[symbol.Strip(path)] = len(patterns) == 0
	}
	var warnings []string
	for index, pattern := range patterns.ResolveDirs(s.options.Dir) {
		matches := slices.DeleteFunc(s.workspace.ListCompiledPackages(), func(pkg toolchain.CoveredPackage) bool {
			return !cover.MatchPackage(pattern, pkg.ImportPath, pkg.Dir)
		})
		for _, pkg := range matches {
			isReported[pkg.ImportPath] = true
		}
		if len(matches) == 0 {
			warnings = append(warnings, fmt.Sprintf("-coverpkg %s matches no local package of pure Go that the notebook depends on", patterns[index]))
		}
	}
	report := s.profile.CreateReport(func(importPath string) bool { return isReported[importPath] })
	report.Warnings = warnings
	return report
}

// WithCoverage returns the options for a session that counts statements.
func (o Options) WithCoverage() (Options, error) {
	if err := o.Toolchain.CanCompile(); err != nil {
		return o, fmt.Errorf("coverage requires the compiled engine: %w", err)
	}
	o.Engine = Compile
	o.Cover = true
	return o, nil
}

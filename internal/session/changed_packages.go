package session

import (
	"errors"
	"go/types"
	"maps"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/engine/lower"
	"gotestcell/internal/output"
	"gotestcell/internal/symbol"
)

// checkPackagesUnchanged returns an error if a loaded package among paths has changed on disk and has
// not been reloaded, so that a cell does not run its old code.
func (s *Session) checkPackagesUnchanged(paths []string) error {
	changed := s.workspace.ListChanged(paths)
	if len(changed) == 0 {
		return nil
	}
	for _, path := range changed {
		if err := s.workspace.GetReloadError(path); err != nil {
			return s.NewError("package error", strings.Split(err.Error(), "\n")...)
		}
	}
	return s.NewError("package changed", strings.Join(changed, ", ")+
		" has changed since it was loaded, and could not be reloaded. %replay restarts the worker and rebuilds the notebook's state.")
}

// explainCheckError formats err, the type checker's error for cell. If a name is undefined and a
// package that cell uses has changed on disk, it appends the message of checkPackagesUnchanged.
func (s *Session) explainCheckError(cell *check.Cell, err error) error {
	result := s.FormatCompileError(err)
	if !strings.Contains(err.Error(), "undefined") {
		return result
	}
	paths := listReferencedPackages(cell.Info)
	for _, object := range cell.Info.Uses {
		if name := check.GetBaseTypeName(object.Type()); name != nil && name.Pkg() != nil {
			paths = append(paths, name.Pkg().Path())
		}
	}
	slices.Sort(paths)
	var changed, formatted *output.Error
	if errors.As(s.checkPackagesUnchanged(slices.Compact(paths)), &changed) && errors.As(result, &formatted) {
		formatted.Traceback = append(formatted.Traceback, changed.Value)
	}
	return result
}

// listReferencedPackages returns an import path for each reference to a package name.
func listReferencedPackages(info *types.Info) (paths []string) {
	for _, object := range info.Uses {
		if name, ok := object.(*types.PkgName); ok {
			paths = append(paths, name.Imported().Path())
		}
	}
	return paths
}

// checkReachablePackagesUnchanged applies checkPackagesUnchanged to the packages that cell reaches,
// including through loaded functions and stored closures, for which nothing is compiled.
func (s *Session) checkReachablePackagesUnchanged(cell *check.Cell) error {
	if len(cell.Steps) == 0 || !s.hasChangedPackages() {
		return nil
	}
	used := s.Effects().AnalyzeCell(cell)
	callable := slices.DeleteFunc(slices.Clone(used.Funcs), func(def *check.Def) bool { return def.Err != nil })
	return s.checkJobPackagesUnchanged(lower.Job{Namespace: cell.Namespace, Cell: cell, Defs: callable})
}

func (s *Session) hasChangedPackages() bool {
	return len(s.workspace.ListChanged(slices.Sorted(maps.Keys(s.worker.imported)))) > 0
}

// checkJobPackagesUnchanged applies checkPackagesUnchanged to the packages that job reaches.
func (s *Session) checkJobPackagesUnchanged(job lower.Job) error {
	if !s.hasChangedPackages() {
		return nil
	}
	unit := lower.New().Lower(job)
	paths := unit.Imports
	for _, def := range unit.Defs {
		// An interface or a func value may hold code of the packages that its cell uses.
		if def.Kind == check.Var && def.Info != nil && effects.MayContainCallable(def.Object.Type()) {
			paths = append(paths, listReferencedPackages(def.Info)...)
		}
	}
	isImported := func(path string) bool { return slices.Contains(unit.Imports, path) }
	for _, path := range unit.Imports {
		for _, registrant := range s.Effects().ListRegistrants(job.Namespace, symbol.Strip(path), isImported) {
			if registrant.HasCallees {
				paths = append(paths, registrant.ImportPath)
			}
		}
	}
	slices.Sort(paths)
	return s.checkPackagesUnchanged(slices.Compact(paths))
}

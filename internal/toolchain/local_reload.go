package toolchain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"gotestcell/internal/symbol"
)

// PackageUpdate describes a new version of a loaded local package.
type PackageUpdate struct {
	OldPath, NewPath string
	Dir              string
	// CompatibleTypes and ChangedTypes partition the old version's type names, by whether the new
	// version declares a type of that name and layout.
	CompatibleTypes, ChangedTypes []string
}

// Reload compiles a new version of each loaded local package whose source or dependencies have
// changed. It calls initialize for each, dependencies first, and makes it the current version if that
// succeeds. GetReloadError returns the error of a package that keeps its old version.
func (w *Workspace) Reload(ctx context.Context, progress io.Writer, initialize func(path string) error) (updates []PackageUpdate) {
	w.adoptEditedPackages()
	w.mu.Lock()
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(w.locals)), func(path string) bool { return !w.loaded[path] })
	w.mu.Unlock()
	b := w.newLocalBuilder(progress)
	b.reloads = true
	failures := map[string]error{} // by import path
	for _, path := range paths {
		_, failures[path] = b.ensurePackage(ctx, path)
	}
	for _, update := range b.updates {
		var err error
		for _, imported := range w.getPackage(update.NewPath).Imports {
			err = cmp.Or(err, failures[symbol.Strip(imported)])
		}
		if err == nil {
			err = w.initializeOnce(update.NewPath, initialize)
		}
		path := symbol.Strip(update.NewPath)
		failures[path] = err
		if err == nil {
			w.updateLocal(path, func(local *localPackage) { local.currentPath = update.NewPath })
			updates = append(updates, update)
		}
	}
	for _, path := range paths {
		w.updateLocal(path, func(local *localPackage) { local.reloadErr = failures[path] })
	}
	return updates
}

// InitError reports that the initializers of a new version of a local package did not complete.
type InitError struct {
	Path string
	Err  error
}

func (e *InitError) Error() string {
	return fmt.Sprintf("package %s has changed, but its init cannot run again in this worker: %v\n"+
		"%%replay restarts the worker with the new code, and runs only the cells that the current variables and process state depend on.", e.Path, e.Err)
}

// initializeOnce calls initialize for the version at path, unless that has returned an InitError before.
func (w *Workspace) initializeOnce(path string, initialize func(path string) error) error {
	local, _ := w.lookupLocal(symbol.Strip(path))
	if local.failedPath == path {
		return local.initErr
	}
	err := initialize(path)
	if _, ok := errors.AsType[*InitError](err); ok {
		w.updateLocal(symbol.Strip(path), func(local *localPackage) {
			local.failedPath = path
			local.initErr = err
		})
	}
	return err
}

// GetReloadError returns the reason why the last Reload kept the old version of the package at path,
// or nil.
func (w *Workspace) GetReloadError(path string) error {
	local, _ := w.lookupLocal(symbol.Strip(path))
	return local.reloadErr
}

// adoptEditedPackages makes local each edited package that the go command compiled, and its loaded importers.
// A package whose module has another version is excluded.
func (w *Workspace) adoptEditedPackages() {
	w.mu.Lock()
	candidates := slices.DeleteFunc(slices.Collect(maps.Keys(w.loaded)), func(path string) bool {
		return symbol.IsMangled(path) || w.locals[path].dir != ""
	})
	packages := w.packages
	w.mu.Unlock()
	edited := slices.DeleteFunc(slices.Clone(candidates), func(path string) bool { return !packages[path].isEdited() })
	if len(edited) == 0 {
		return
	}
	w.compareVersions()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, path := range candidates {
		closure := packages.computeClosure(path).listPaths()
		hasEdit := slices.ContainsFunc(closure, func(dependency string) bool { return slices.Contains(edited, dependency) })
		if hasEdit && !slices.ContainsFunc(closure, func(dependency string) bool { return w.outdated[dependency] }) {
			w.locals[path] = localPackage{dir: packages[path].Dir, goVersion: packages[path].goVersion}
		}
	}
}

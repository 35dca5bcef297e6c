package toolchain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

// Resolve fetches and compiles packages, so that Import and Build can use them. A package that
// has changed gets new types, unless it is loaded: then it stays as it is until Reload, and
// ListChanged reports it.
func (w *Workspace) Resolve(ctx context.Context, paths []string, progress io.Writer) error {
	if err := w.resolveModules(ctx, paths, progress); err != nil {
		return err
	}
	b := w.newLocalBuilder(progress)
	for _, path := range paths {
		if _, err := b.ensurePackage(ctx, path); err != nil {
			return err
		}
	}
	return nil
}

// resolveModules is the part of Resolve that needs the go command. It only locates local packages.
func (w *Workspace) resolveModules(ctx context.Context, paths []string, progress io.Writer) error {
	v, err := w.takeSnapshot(ctx, progress)
	if err != nil {
		return err
	}
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return v.index.isFixed(path) || w.isLoaded(path) })
	if len(paths) == 0 {
		return nil
	}
	m, err := w.loadModuleConfig()
	if err != nil {
		return err
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return w.isCurrent(v, m, path) })
	if len(paths) == 0 {
		return nil
	}
	for _, path := range paths {
		if err := m.checkImport(path); err != nil {
			return err
		}
	}
	f, err := w.newFetcher(ctx, m, progress)
	if err != nil {
		return err
	}
	defer f.release()
	built, err := f.buildPackages(ctx, w, paths, progress)
	if err != nil {
		return err
	}
	return w.commitPackages(f, paths, built)
}

// isFixed reports whether a package is the same in every notebook.
func (x *packageIndex) isFixed(path string) bool {
	p := x.Packages[path]
	return path == "unsafe" || (p != nil && (p.Std || hasPathPrefix(path, kernelModule)))
}

func (w *Workspace) isLoaded(path string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.loaded[path]
}

// isCurrent reports whether resolving the package would change nothing.
func (w *Workspace) isCurrent(v snapshot, m *moduleConfig, path string) bool {
	w.mu.Lock()
	key := w.resolved[path]
	conflicts := maps.Clone(w.conflictingPackages)
	isLocal := w.locals[path].dir != ""
	w.mu.Unlock()
	if isLocal {
		return key == m.key
	}
	importClosure := v.packages.computeClosure(path)
	isBundled := len(importClosure) > 0
	for path, p := range importClosure {
		if p.isEdited() {
			return false
		}
		isBundled = isBundled && p == v.index.Packages[path] && !m.referencedModules[p.getModulePath()] && !conflicts[path]
	}
	return isBundled || key == m.key
}

func (m *moduleConfig) checkImport(path string) error {
	if path == "C" {
		return errors.New(`a cell cannot import "C": put the cgo code in a package of a module, and import that`)
	}
	if modfile.IsDirectoryPath(path) {
		return fmt.Errorf("%q is a directory, not an import path: import the package by its module path, or run %%package %[1]s; if it has its own go.mod, first run %%get %[1]s", path)
	}
	if err := module.CheckImportPath(path); err != nil {
		return err
	}
	first, _, _ := strings.Cut(path, "/")
	isReferenced := slices.ContainsFunc(slices.Collect(maps.Keys(m.referencedModules)), func(module string) bool { return hasPathPrefix(path, module) })
	if !strings.Contains(first, ".") && !isReferenced {
		return fmt.Errorf("package %s is not in the standard library", path)
	}
	return nil
}

// buildPackages returns the packages and their dependencies, apart from the fixed ones and the local
// ones, whose locations it records in w.
func (f *fetcher) buildPackages(ctx context.Context, w *Workspace, paths []string, progress io.Writer) (packageSet, error) {
	c, located, err := f.locatePackages(ctx, paths)
	if err != nil {
		return nil, err
	}
	if index := slices.IndexFunc(located, listedPackage.isOriginalGonbui); index >= 0 {
		if err := f.patchGonbui(w, located[index]); err != nil {
			return nil, err
		}
		return f.buildPackages(ctx, w, paths, progress)
	}
	// The sources are read first, so that an edit during the build counts as a change.
	sources := map[string]*sourceFiles{}
	for _, p := range located {
		if p.Name == "main" {
			return nil, fmt.Errorf("%s is a program, not a package that can be imported", p.ImportPath)
		}
		if !p.Standard && (p.getModuleVersion() == "" || f.modules.isInVendorDir(p.Dir)) {
			sources[p.ImportPath] = readSourceFiles(p.Dir, p.EmbedPatterns)
		}
	}
	remaining := f.recordLocalPackages(w, located)
	if len(remaining) == 0 {
		return nil, nil
	}
	sortByCriticalPath(remaining, located)
	listedPackages, err := f.exportPackages(ctx, c, paths, progress, remaining...)
	if err != nil {
		return nil, err
	}
	if index := slices.IndexFunc(listedPackages, listedPackage.hasIncompatibleAssembly); index >= 0 {
		if err := f.makePortable(w, listedPackages[index]); err != nil {
			return nil, err
		}
		reportProgress(progress, "The assembly of %s cannot be linked into a plugin; using its Go implementation", listedPackages[index].ImportPath)
		return f.buildPackages(ctx, w, paths, progress)
	}
	if err := joinPackageErrors(listedPackages); err != nil {
		return nil, err
	}
	built := packageSet{}
	for _, p := range listedPackages {
		if f.index.isFixed(p.ImportPath) {
			continue
		}
		if p.Export == "" {
			return nil, fmt.Errorf("package %s has only test files", p.ImportPath)
		}
		if built[p.ImportPath], err = p.storeArchive(filepath.Join(filepath.Dir(f.dir), "packages")); err != nil {
			return nil, err
		}
		built[p.ImportPath].sources = sources[p.ImportPath]
	}
	return built, nil
}

// exportPackages compiles packages with "go list -export args". Its progress message names requestedPaths.
func (f *fetcher) exportPackages(ctx context.Context, c command, requestedPaths []string, progress io.Writer, args ...string) ([]listedPackage, error) {
	c.stderr = nil
	stop := reportAfter(progress, time.Second, "Compiling "+strings.Join(requestedPaths, ", "))
	defer stop()
	return f.lib.listPackages(ctx, c, slices.Concat([]string{"-export"}, f.lib.listImportFlags(), args)...)
}

func newConflictError(imports []string, path string, requiredPackage *compiledPackage) error {
	hint := ""
	if requiredPackage.Module != "" && requiredPackage.sources == nil {
		hint = fmt.Sprintf(". With `%%get %s` before its first import, the notebook also runs from the top", requiredPackage.Module)
	}
	return fmt.Errorf("importing %s needs another version of %s than the one that is loaded: "+
		"%%replay restarts the worker and rebuilds the state%s", strings.Join(imports, ", "), path, hint)
}

// commitPackages adds built to the workspace's packages. It fails if that would replace a loaded
// package.
func (w *Workspace) commitPackages(f *fetcher, paths []string, built packageSet) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lib != f.lib {
		return errGoChanged
	}
	replaced := map[string]bool{}
	var conflict error
	for _, path := range built.listPaths() {
		old := w.packages[path]
		if old == nil || filepath.Base(old.Archive) == filepath.Base(built[path].Archive) {
			continue
		}
		replaced[path] = true
		if w.loaded[path] {
			w.conflictingPackages[path] = true
			w.hasVendorConflict = w.hasVendorConflict || (f.modules.isInVendorDir(old.Dir) && !f.modules.isInVendorDir(built[path].Dir))
			if conflict == nil || old.Module != built[path].Module {
				conflict = newConflictError(paths, path, built[path])
			}
		}
	}
	if conflict != nil {
		return conflict
	}
	next := maps.Clone(w.packages)
	if len(replaced) > 0 {
		for path := range w.packages {
			if slices.ContainsFunc(w.packages.computeClosure(path).listPaths(), func(dependency string) bool { return replaced[dependency] }) {
				delete(next, path)
				delete(w.types, path)
				delete(w.resolved, path)
			}
		}
	}
	maps.Copy(next, built)
	for path := range built {
		delete(w.locals, path)
		w.resolved[path] = f.modules.key
	}
	w.packages = next
	return nil
}

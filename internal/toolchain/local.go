package toolchain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"gotestcell/internal/symbol"
)

// A local package is one that the workspace instruments and compiles itself. Its first version in a worker
// has its import path, and each later one a path with a suffix, because Go cannot unload a package.
// Workspace.packages holds every version.
//
// The packages of the user's modules are local from the start. A vendored package becomes local at its first
// edit, with the packages that import it. Until then it benefits from the go command's cache.

// localPackage is the location and the state of a local package.
type localPackage struct {
	dir       string
	goVersion string // the go directive of its module
	// currentPath is the path of the version that imports resolve to, or "" for the import path.
	currentPath string
	// exportsAll is true after %package.
	exportsAll bool
	// reloadErr is the reason why the current version is older than the source.
	reloadErr error
	// failedPath is the path of the latest version whose initializers failed, with initErr.
	failedPath string
	initErr    error
}

// getCurrentPath returns the path of the current version of the package at path. The caller holds w.mu.
func (w *Workspace) getCurrentPath(path string) string {
	path = symbol.Strip(path)
	return cmp.Or(w.locals[path].currentPath, path)
}

func (w *Workspace) lookupLocal(path string) (local localPackage, found bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	local = w.locals[path]
	return local, local.dir != ""
}

// IsLocalFile reports whether file is in the directory of a local package.
func (w *Workspace) IsLocalFile(file string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Values(w.locals)), func(local localPackage) bool { return local.dir == filepath.Dir(file) })
}

// RegistersVariables reports whether the package at path registers all its variables with the worker,
// as an instrumented local package does.
func (w *Workspace) RegistersVariables(path string) bool {
	compiled := w.getPackage(path)
	return compiled != nil && compiled.local != nil
}

func (w *Workspace) updateLocal(path string, update func(*localPackage)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	local := w.locals[path]
	update(&local)
	w.locals[path] = local
}

func (w *Workspace) getPackage(path string) *compiledPackage {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.packages[path]
}

// recordLocalPackages adds to w.locals the local packages among listedPackages, which lists dependencies first.
// It returns the import paths that the go command must compile. Those include their own dependencies,
// because the go command cannot import an instrumented package.
func (f *fetcher) recordLocalPackages(w *Workspace, listedPackages []listedPackage) (remaining []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// The go command cannot import the version of a local package that the worker has loaded.
	dependsOnLoaded := map[string]bool{}
	for _, p := range listedPackages {
		dependsOnLoaded[p.ImportPath] = (w.loaded[p.ImportPath] && w.locals[p.ImportPath].dir == p.Dir) ||
			slices.ContainsFunc(p.Imports, func(path string) bool { return dependsOnLoaded[path] })
	}
	needsGoCommand := maps.Clone(w.conflictingPackages)
	for _, p := range slices.Backward(listedPackages) {
		path := p.ImportPath
		if f.index.isFixed(path) {
			continue
		}
		isEditable := p.Module != nil && p.getModuleVersion() == "" && !f.modules.isInVendorDir(p.Dir)
		isLoadedFromGo := w.loaded[path] && w.packages[path].local == nil
		if dependsOnLoaded[path] || (isEditable && !isLoadedFromGo && !needsGoCommand[path]) {
			local := w.locals[path]
			local.dir = p.Dir
			local.goVersion = p.Module.GoVersion
			w.locals[path] = local
			w.resolved[path] = f.modules.key
			continue
		}
		remaining = append(remaining, path)
		for _, imported := range p.Imports {
			needsGoCommand[imported] = true
		}
	}
	return remaining
}

// A localBuilder brings local packages up to date, by a depth-first traversal of their imports.
type localBuilder struct {
	*Workspace
	progress io.Writer
	// reloads is false if loaded packages keep their current versions.
	reloads bool
	results map[string]localResult // by import path
	// updates are the new versions of loaded packages, dependencies first.
	updates []PackageUpdate
}

type localResult struct {
	path string
	err  error
}

func (w *Workspace) newLocalBuilder(progress io.Writer) *localBuilder {
	return &localBuilder{Workspace: w, progress: progress, results: map[string]localResult{}}
}

// ensurePackage returns the path of the version that an import of path must use.
func (b *localBuilder) ensurePackage(ctx context.Context, path string) (string, error) {
	local, isLocal := b.lookupLocal(path)
	if !isLocal || (b.isLoaded(path) && !b.reloads) {
		return cmp.Or(local.currentPath, path), nil
	}
	result, visited := b.results[path]
	if !visited {
		b.results[path] = localResult{err: fmt.Errorf("package %s: import cycle not allowed", path)}
		result.path, result.err = b.buildPackage(ctx, path, local)
		b.results[path] = result
	}
	return result.path, result.err
}

func (b *localBuilder) buildPackage(ctx context.Context, path string, local localPackage) (string, error) {
	currentPath := cmp.Or(local.currentPath, path)
	current := b.getPackage(currentPath)
	job := localJob{localPackage: local, importMap: map[string]string{}}
	if current != nil && current.local != nil && current.Dir == local.dir && !current.isEdited() {
		job.listing = current.local.listing
		job.sources = current.sources
	} else if err := b.listFiles(ctx, &job); err != nil {
		return "", fmt.Errorf("package %s: %w", path, err)
	}
	if err := b.resolveImports(ctx, path, &job); err != nil {
		return "", err
	}
	job.key = b.computeKey(job)
	if current != nil && current.local != nil && current.local.key == job.key {
		return currentPath, nil
	}

	// The suffix includes the previous path, so that reverting an edit initializes a new version too.
	job.path = path
	isLoaded := b.isLoaded(path)
	if isLoaded {
		job.path = symbol.Name(path, currentPath, job.key)
	}
	compiled := b.getPackage(job.path)
	if !isLoaded || compiled == nil {
		var err error
		if hasCCode(job.listing) {
			if job.cgo, err = b.compileCCode(ctx, path, b.progress); err != nil {
				return "", err
			}
		}
		if compiled, err = b.compileLocal(ctx, job); err != nil {
			return "", cmp.Or(ctx.Err(), fmt.Errorf("package %s: %w", path, err))
		}
		b.addPackage(job.path, compiled)
	}
	if isLoaded {
		oldLayouts, err := b.getLayouts(ctx, currentPath)
		if err != nil {
			return "", err
		}
		update := compareLayouts(currentPath, job.path, oldLayouts, compiled.local.layouts)
		update.Dir = current.Dir
		b.updates = append(b.updates, update)
	}
	return job.path, nil
}

// listFiles sets job.listing and job.sources.
func (b *localBuilder) listFiles(ctx context.Context, job *localJob) error {
	v, err := b.takeSnapshot(ctx, b.progress)
	if err != nil {
		return err
	}
	buildContext := v.index.newBuildContext()
	// The sources are hashed first, so that an edit during the build counts as a change.
	job.sources = readSourceFiles(job.dir, nil)
	listing, err := buildContext.ImportDir(job.dir, 0)
	if err != nil {
		return err
	}
	if len(listing.GoFiles)+len(listing.CgoFiles) == 0 {
		return errors.New("it has only test files")
	}
	if len(listing.EmbedPatterns) > 0 {
		job.sources = readSourceFiles(job.dir, listing.EmbedPatterns)
	}
	job.listing = listing
	return nil
}

// resolveImports builds the imports of the package at path, and fills job.importMap.
func (b *localBuilder) resolveImports(ctx context.Context, path string, job *localJob) error {
	// The go command has located the imports of a package, unless an edit has added them.
	imports := listImports(job.listing)
	if err := b.resolveModules(ctx, imports, b.progress); err != nil {
		return fmt.Errorf("package %s: %w", path, err)
	}
	for _, imported := range imports {
		if index := strings.LastIndex("/"+imported+"/", "/internal/"); index >= 0 && (index == 0 || !hasPathPrefix(path, imported[:index-1])) {
			return fmt.Errorf("package %s: use of internal package %s not allowed", path, imported)
		}
		currentPath, err := b.ensurePackage(ctx, imported)
		if err != nil {
			return err
		}
		if imported != "unsafe" {
			job.importMap[imported] = currentPath
		}
	}
	return nil
}

// computeKey returns a hash of the inputs of job.
func (b *localBuilder) computeKey(job localJob) string {
	parts := []string{job.dir, job.goVersion, job.sources.compiledHash, fmt.Sprint(job.exportsAll)}
	for _, path := range slices.Sorted(maps.Values(job.importMap)) {
		if imported := b.getPackage(path); imported != nil {
			parts = append(parts, path, filepath.Base(imported.Archive))
		}
	}
	return computeDigest(parts...)
}

func (w *Workspace) addPackage(path string, compiled *compiledPackage) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.packages = maps.Clone(w.packages)
	w.packages[path] = compiled
	delete(w.types, path)
}

package toolchain

import (
	"context"
	"maps"
	"slices"

	"gotestcell/internal/symbol"
)

// ListChanged returns the loaded packages among paths whose source or version, or that of a
// dependency, differs from the one in the worker. A package counts as loaded once Build has used it.
// ListChanged runs the go command only after go.mod, go.work or a pin has changed.
func (w *Workspace) ListChanged(paths []string) []string {
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !w.isLoaded(path) })
	for i, path := range paths {
		paths[i] = symbol.Strip(path)
	}
	if len(paths) == 0 {
		return nil
	}
	w.compareVersions()
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(paths, func(path string) bool {
		for path, p := range w.packages.computeClosure(w.getCurrentPath(path)) {
			path = symbol.Strip(path)
			if w.outdated[path] || p.isEdited() || w.locals[path].reloadErr != nil {
				return false
			}
		}
		return true
	})
}

// markLoaded records imports and their dependencies as loaded in the worker.
func (w *Workspace) markLoaded(v snapshot, imports []string) {
	dependencies := v.packages.computeClosure(slices.DeleteFunc(slices.Clone(imports), v.index.isFixed)...)
	w.mu.Lock()
	defer w.mu.Unlock()
	for path := range dependencies {
		if !v.index.isFixed(path) {
			if len(w.loaded) == 0 {
				w.comparedKey = w.resolved[path]
			}
			w.loaded[path] = true
		}
	}
}

// compareVersions recomputes w.outdated. If the modules cannot be read, it leaves w.outdated
// unchanged.
func (w *Workspace) compareVersions() {
	m, err := w.loadModuleConfig()
	w.mu.Lock()
	isUpToDate := err != nil || m.key == w.comparedKey || (len(m.referencedModules) == 0 && len(w.outdated) == 0)
	loaded := slices.DeleteFunc(slices.Collect(maps.Keys(w.loaded)), symbol.IsMangled)
	w.mu.Unlock()
	if isUpToDate {
		return
	}
	f, err := w.newFetcher(context.Background(), m, nil)
	if err != nil {
		return
	}
	defer f.release()
	// A version that has not been downloaded is not the loaded one, so no network is needed.
	c := f.withEnv("GOPROXY=off")
	if m.vendored {
		c = f.newVendorCommand()
	}
	listedPackages, _ := f.lib.listPackages(context.Background(), c, loaded...)
	outdated := map[string]bool{}
	for _, path := range loaded {
		old := f.packages[path]
		if index := slices.IndexFunc(listedPackages, func(p listedPackage) bool { return p.ImportPath == path && p.Dir != "" }); index >= 0 {
			outdated[path] = listedPackages[index].getModuleVersion() != old.Module || (old.Module == "" && listedPackages[index].Dir != old.Dir)
		} else {
			// A package that the modules no longer require, as after %cd, counts as unchanged.
			outdated[path] = m.referencedModules[old.getModulePath()]
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.outdated = outdated
	w.comparedKey = m.key
}

// ComputeFingerprint returns a hash of the current sources of the package at path and of its
// dependencies. It is the same on every machine with the same release of Go.
func (w *Workspace) ComputeFingerprint(path string) string {
	v, err := w.takeSnapshot(context.Background(), nil)
	if err != nil {
		return ""
	}
	parts := []string{v.index.GoVersion}
	if !v.index.isFixed(path) {
		w.mu.Lock()
		importClosure := v.packages.computeClosure(w.getCurrentPath(path))
		w.mu.Unlock()
		for _, path := range importClosure.listPaths() {
			if !v.index.isFixed(path) {
				p := importClosure[path]
				parts = append(parts, symbol.Strip(path), p.Module, p.sources.computeHash())
			}
		}
	}
	return computeDigest(parts...)
}

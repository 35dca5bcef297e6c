package toolchain

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"gotestcell/internal/symbol"
	"gotestcell/internal/toolchain/linker"
)

// The fuzzer needs probes in local packages that are loaded without them. A new version of such a package would
// have new types and variables. So the fuzzer's unit links a probed build of the loaded version instead, which
// shares both; see linker.HideProbedSymbols. No other unit uses that code, and no initializer runs again.

// ListProbedPackages returns the current versions of the packages that have a probed build, among paths and
// their dependencies.
func (w *Workspace) ListProbedPackages(paths []string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var roots []string
	for _, path := range paths {
		roots = append(roots, w.getCurrentPath(path))
	}
	return w.packages.computeClosure(roots...).selectProbed(w.packages).listPaths()
}

// selectProbed returns the packages of s that can have a probed build: the local packages of pure Go that no other
// kind of package in allPackages imports. An object file refers to the symbols of its imports by index.
func (s packageSet) selectProbed(allPackages packageSet) packageSet {
	var fixedImports []string
	for _, p := range allPackages {
		if !p.Std && !p.isLocalPureGo() {
			fixedImports = append(fixedImports, p.Imports...)
		}
	}
	fixed := allPackages.computeClosure(fixedImports...)
	probed := maps.Clone(s)
	maps.DeleteFunc(probed, func(path string, p *compiledPackage) bool { return !p.isLocalPureGo() || fixed[path] != nil })
	return probed
}

func (p *compiledPackage) isLocalPureGo() bool {
	return p.local != nil && len(p.local.listing.CgoFiles)+len(p.local.listing.SFiles)+len(p.local.listing.SysoFiles) == 0
}

// BuildProbed is Build for a unit that calls the probed builds of the local packages that it depends on.
func (w *Workspace) BuildProbed(ctx context.Context, unit Unit) (Plugin, error) {
	plugin, err := w.Build(ctx, Unit{Imports: unit.Imports})
	if err != nil {
		return plugin, err
	}
	v, err := w.takeSnapshot(ctx, nil)
	if err != nil {
		return plugin, err
	}
	probed := v.packages.computeClosure(unit.Imports...).selectProbed(v.packages)
	if len(probed) == 0 || w.probes.Fuzz {
		return w.Build(ctx, unit)
	}
	v.packages = maps.Clone(v.packages)
	for _, path := range probed.listPaths() {
		if err := w.substituteProbed(ctx, v, probed, path); err != nil {
			return plugin, err
		}
	}
	worker, err := v.lib.ensureWorker(ctx, nil)
	if err != nil {
		return plugin, err
	}
	j := newPluginJob(v, unit, append([]string{worker}, plugin.Preload...))
	plugin.Path = j.pluginPath
	if touchIntactPlugin(j.pluginPath) {
		return plugin, nil
	}
	return plugin, w.runBuildJob(j, func(j buildJob) error {
		archive, err := j.compile(ctx)
		if err == nil { // the unit has its own instances of the packages' generic functions
			archive, err = linker.HideProbedSymbols(archive, probed.contains)
		}
		if err == nil {
			archive, err = j.link(ctx, archive)
		}
		if err != nil {
			return err
		}
		return j.storePlugin(archive, j.pluginPath)
	})
}

func (s packageSet) contains(path string) bool { return s[path] != nil }

// substituteProbed replaces the package at path in v.packages by its probed build, after its imports.
// originals has the packages to replace.
func (w *Workspace) substituteProbed(ctx context.Context, v snapshot, originals packageSet, path string) error {
	original := originals[path]
	if original == nil || v.packages[path] != original {
		return nil
	}
	for _, imported := range original.Imports {
		if err := w.substituteProbed(ctx, v, originals, imported); err != nil {
			return err
		}
	}
	dependencies := v.packages.computeClosure(original.Imports...)
	dir, err := w.TempDir()
	if err != nil {
		return err
	}
	probed := *original
	probed.Archive = filepath.Join(dir, "probed", computeDigest("probed", filepath.Base(original.Archive), dependencies.computeHash())+".a")
	if !exists(probed.Archive) {
		err = w.runBuildJob(buildJob{snapshot: v, dependencies: dependencies}, func(j buildJob) error {
			return w.compileProbed(ctx, j, originals, path, probed.Archive)
		})
		if err != nil {
			return fmt.Errorf("package %s: %w", symbol.Strip(path), err)
		}
	}
	v.packages[path] = &probed
	return nil
}

// compileProbed writes the probed build of originals[path] to archivePath.
func (w *Workspace) compileProbed(ctx context.Context, j buildJob, originals packageSet, path, archivePath string) error {
	original := originals[path]
	job := original.local.job
	pkg, err := w.checkLocal(job, original.local.readFile)
	if err != nil {
		return err
	}
	pkg.Probes.Fuzz = true
	originalArchive, err := os.ReadFile(original.Archive)
	if err != nil {
		return err
	}
	archive, err := j.compilePackage(ctx, job, pkg)
	if err == nil {
		archive, err = linker.HideProbedSymbols(archive, originals.contains)
	}
	if err == nil {
		archive, err = linker.CopyFingerprint(archive, originalArchive)
	}
	if err != nil {
		return err
	}
	return writeFile(archivePath, archive, 0o600)
}

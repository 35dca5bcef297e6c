package toolchain

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gotestcell/internal/sliceset"
	"gotestcell/internal/symbol"
	"gotestcell/internal/toolchain/linker"
)

// Unit is the Go source of one cell.
type Unit struct {
	Source  []byte   // one file of package main, with no func main or init
	Imports []string // the paths that it imports
	Entry   string   // the name of its func()
	// Reuse is the code that earlier units have loaded. Source must determine it.
	Reuse symbol.Reuse
}

// Plugin is a linked unit. The worker opens each of Preload in order, which initializes the imported
// packages that it has not loaded. Then it opens Path, whose symbol "Run" is a func() that calls the
// unit's entry.
type Plugin struct {
	Path    string
	Preload []string
}

// CompileError holds the compiler's diagnostics for a unit that does not compile.
type CompileError struct{ Output string }

func (e *CompileError) Error() string { return strings.TrimSpace(e.Output) }

// Build compiles and links a unit, or finds it in the cache. A unit without Source has only Preload.
//
// The unit's package-level initializers never run. The compiler does lay out constant ones as
// data, so such a variable may hold its value all the same.
func (w *Workspace) Build(ctx context.Context, unit Unit) (Plugin, error) {
	// A path with a suffix names a version that Reload has compiled.
	if err := w.Resolve(ctx, slices.DeleteFunc(slices.Clone(unit.Imports), symbol.IsMangled), nil); err != nil {
		return Plugin{}, err
	}
	v, err := w.takeSnapshot(ctx, nil)
	if err != nil {
		return Plugin{}, err
	}
	loaded, err := w.buildPreloads(ctx, v, unit.Imports)
	if err != nil {
		return Plugin{}, err
	}
	plugin := Plugin{Preload: loaded[1:]}
	if unit.Source != nil {
		j := newPluginJob(v, unit, loaded)
		if err := w.ensurePlugin(ctx, j); err != nil {
			return Plugin{}, err
		}
		plugin.Path = j.pluginPath
	}
	w.markLoaded(v, unit.Imports)
	return plugin, nil
}

// buildPreloads returns the path of the worker, followed by those of the plugins that initialize imports.
func (w *Workspace) buildPreloads(ctx context.Context, v snapshot, imports []string) ([]string, error) {
	if err := v.lib.tools.checkCanCompile(); err != nil {
		return nil, err
	}
	// ensureWorker verifies every file of a cached library, which takes milliseconds. A worker's start does that.
	if !v.lib.isBuilt() {
		if _, err := v.lib.ensureWorker(ctx, nil); err != nil {
			return nil, err
		}
	}
	worker := v.lib.getWorkerPath()
	loaded := []string{worker}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(imports))) {
		if path == "unsafe" || v.index.IsInWorker[path] {
			continue
		}
		preloads, err := w.buildPreload(ctx, v, worker, path)
		if err != nil {
			return nil, err
		}
		loaded = sliceset.Add(loaded, preloads...)
	}
	return loaded, nil
}

// buildPreload returns the paths of the plugins that initialize the package at path, in order. The C code
// that a local package imports has plugins of its own, so an edit of that package needs no system linker.
func (w *Workspace) buildPreload(ctx context.Context, v snapshot, worker, path string) ([]string, error) {
	unit, err := w.newPreloadUnit(v, path)
	if err != nil {
		return nil, err
	}
	j := newPluginJob(v, unit, []string{worker})
	for _, cPath := range j.listCPackages() {
		if unit.Source != nil || cPath == path {
			j.loadsCCode = true
			continue
		}
		preloads, err := w.buildPreload(ctx, v, worker, cPath)
		if err != nil {
			return nil, err
		}
		j.loaded = sliceset.Add(j.loaded, preloads...)
	}
	if err := w.ensurePlugin(ctx, j); err != nil {
		return nil, err
	}
	return append(slices.Clone(j.loaded[1:]), j.pluginPath), nil
}

// newPreloadUnit returns the unit that initializes the package at path. It references every exported
// symbol of the package, so that units can omit that code. A local package changes often, so its own
// archive is linked instead, which saves a run of the compiler.
func (w *Workspace) newPreloadUnit(v snapshot, path string) (Unit, error) {
	if p := v.packages[path]; p != nil && p.local != nil {
		return Unit{Imports: []string{path}}, nil
	}
	imported, err := w.importVersion(path)
	if err != nil {
		return Unit{}, err
	}
	var references strings.Builder
	for _, name := range imported.Scope().Names() {
		member := imported.Scope().Lookup(name)
		generic, _ := member.Type().(interface{ TypeParams() *types.TypeParamList })
		constraint, _ := member.Type().Underlying().(*types.Interface)
		if !member.Exported() || (generic != nil && generic.TypeParams().Len() > 0) || (constraint != nil && !constraint.IsMethodSet()) {
			continue
		}
		switch member.(type) {
		case *types.Func:
			fmt.Fprintf(&references, "p.%s,\n", name)
		case *types.Var:
			fmt.Fprintf(&references, "&p.%s,\n", name)
		case *types.TypeName:
			fmt.Fprintf(&references, "(*p.%s)(nil),\n", name)
		}
	}
	name := "p"
	if references.Len() == 0 {
		name = "_"
	}
	source := fmt.Appendf(nil, "package main\nimport %s %q\nvar All = []any{\n%s}\n", name, path, &references)
	return Unit{Source: source, Imports: []string{path}}, nil
}

// A buildJob compiles and links one plugin. A unit with no Entry produces a plugin for Preload. If it
// has no Source either, the plugin's main package is its only import.
type buildJob struct {
	snapshot
	Unit
	command
	name         string // the plugin path (the linker's -pluginpath)
	pluginPath   string // its file in the cache
	dependencies packageSet
	loaded       []string             // the worker, and the plugins that it opens before this one
	loadsCCode   bool                 // it is the plugin that loads some package's C code
	archiveCache *linker.ArchiveCache // nil if the built-in linker is unavailable
	compilers    *compilerPool
}

func newPluginJob(v snapshot, unit Unit, loaded []string) buildJob {
	dependencies := v.packages.computeClosure(append([]string{"runtime", "runtime/cgo"}, unit.Imports...)...)
	key := computeDigest(filepath.Base(v.lib.dir), dependencies.computeHash(), os.Getenv(portableVariable), unit.Entry, string(unit.Source), strings.Join(unit.Imports, " "))
	return buildJob{
		snapshot: v, Unit: unit, name: "unit" + key, pluginPath: v.lib.cache.getPath("plugins", key+".so"),
		dependencies: dependencies, loaded: loaded,
	}
}

// ensurePlugin builds the plugin of j, unless the cache has it.
func (w *Workspace) ensurePlugin(ctx context.Context, j buildJob) error {
	for !touchIntactPlugin(j.pluginPath) {
		w.buildCount.Add(1)
		shared := w.toolchain.builds.DoChan(j.name, func() (any, error) {
			err := w.runBuildJob(j, func(j buildJob) error { return j.buildPlugin(ctx) })
			return nil, cmp.Or(ctx.Err(), err)
		})
		select {
		case <-ctx.Done():
			return ctx.Err()
		case result := <-shared:
			// Retry if the shared build failed because another caller's context was canceled.
			if !errors.Is(result.Err, context.Canceled) && !errors.Is(result.Err, context.DeadlineExceeded) {
				return result.Err
			}
			if ctx.Err() != nil {
				return ctx.Err()
			}
		}
	}
	return nil
}

// runBuildJob calls build with j, in a new temporary directory.
func (w *Workspace) runBuildJob(j buildJob, build func(buildJob) error) error {
	w.buildMu.RLock()
	defer func() {
		go func() { // the caller does not wait for the cleanup
			defer w.buildMu.RUnlock()
			_ = os.RemoveAll(j.dir)
		}()
	}()
	var err error
	if j.compilers, err = w.getCompilerPool(); err != nil {
		return err
	}
	if j.dir, err = os.MkdirTemp(j.compilers.dir, "build-"); err != nil {
		return err
	}
	j.archiveCache = w.getArchiveCache(j.lib)
	j.env = slices.Concat(j.lib.buildEnv(nil), j.index.formatSettings(), []string{"GOGC=off", "GOMEMLIMIT=1GiB", "TMPDIR=" + j.dir})
	return build(j)
}

func (j buildJob) buildPlugin(ctx context.Context) error {
	var archive []byte
	var err error
	if j.Source == nil {
		j.name = j.Imports[0]
		archive, err = os.ReadFile(j.dependencies[j.name].Archive)
		j.dependencies = maps.Clone(j.dependencies)
		delete(j.dependencies, j.name)
	} else {
		archive, err = j.compile(ctx)
	}
	if err != nil {
		return err
	}
	linked, err := j.link(ctx, archive)
	if err != nil {
		return err
	}
	defer j.lib.cache.scheduleTrim()
	return j.storePlugin(linked, j.pluginPath)
}

func (j buildJob) getPath(name string) string { return filepath.Join(j.dir, name) }

func (j buildJob) writeFile(name string, data []byte) error {
	return os.WriteFile(j.getPath(name), data, 0o600)
}

// runSourceTool runs the compiler or the assembler at toolPath. It returns their diagnostics as a *CompileError.
func (j buildJob) runSourceTool(ctx context.Context, toolPath string, args ...string) error {
	_, err := j.run(ctx, toolPath, args...)
	if toolErr, ok := errors.AsType[*toolError](err); ok {
		return &CompileError{toolErr.output}
	}
	return err
}

// compile returns the archive of j.Source.
func (j buildJob) compile(ctx context.Context) ([]byte, error) {
	if j.archiveCache == nil && !j.Reuse.IsEmpty() {
		return nil, ErrCannotReuse
	}
	if j.Entry == "" {
		archive, err := j.compilers.compile(ctx, j, j.name, j.Source)
		if err != nil {
			return nil, err
		}
		return linker.PreparePackage(archive)
	}
	archive, err := j.compilers.compile(ctx, j, "main", addEntryPoints(j.Source, j))
	if err != nil {
		return nil, err
	}
	if !linker.MatchesInstances(archive, j.Reuse.Generics) {
		return nil, ErrCannotReuse
	}
	return linker.PrepareUnit(archive)
}

// addEntryPoints returns source with a function for each of jobs, which calls its Entry and has the symbol
// that package plugin looks up for "Run". The last one is the last export.
func addEntryPoints(source []byte, jobs ...buildJob) []byte {
	source = bytes.Replace(source, []byte("package main\n"), []byte("package main; import _ \"unsafe\"\n"), 1)
	for i, j := range jobs {
		name := "Run"
		if i < len(jobs)-1 {
			name = symbol.Name("run", j.name)
		}
		source = fmt.Appendf(source, "\n//line entry.go:1\n//go:linkname %s %s.Run\nfunc %[1]s() { %[3]s() }\n", name, j.name, j.Entry)
	}
	return source
}

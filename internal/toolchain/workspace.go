package toolchain

import (
	"cmp"
	"context"
	"fmt"
	"go/token"
	"go/types"
	"go/version"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/mod/module"
	"golang.org/x/tools/go/gcexportdata"

	"gotestcell/internal/engine/instrument"
	"gotestcell/internal/toolchain/linker"
)

// Workspace is the packages that one notebook can import. It is safe for concurrent use.
type Workspace struct {
	// settings is nil until the first call of ListLibrarySettings.
	settings atomic.Pointer[librarySettings]

	toolchain *Toolchain
	selected  atomic.Pointer[Toolchain] // see getToolchain
	fileSet   *token.FileSet
	probes    instrument.Probes // of local packages
	// fetchSemaphore is held while the go command runs on the notebook's modules.
	fetchSemaphore chan struct{}
	// buildMu is read-locked by each build, which may still write files briefly after it is canceled.
	buildMu    sync.RWMutex
	buildCount atomic.Int64
	// lastChecked is the most recently compiled local package, until CheckLocalVersion takes it.
	lastChecked atomic.Pointer[checkedVersion]

	mu              sync.Mutex
	dir             string
	env             []string
	closed          bool
	lib             *library
	packages        packageSet // copy-on-write
	types           map[string]*types.Package
	scratch         *scratchDir
	archiveCache    *linker.ArchiveCache
	compilers       *compilerPool
	pins            map[string]string       // versions by module path
	addedModuleDirs []string                // the directories that %get has added
	locals          map[string]localPackage // by import path
	resolved        map[string]string       // for each path given to Resolve, the key of the modules at the time
	loaded          map[string]bool         // the loaded packages outside the standard library
	outdated        map[string]bool         // the loaded packages that now resolve to another version or directory
	comparedKey     string                  // the moduleConfig.key for which outdated was computed
	// conflictingPackages are the packages that an import required in a version other than the loaded
	// one. They are no longer resolved from the installation or a vendor directory, or %replay would
	// load the same version again.
	conflictingPackages map[string]bool
	hasVendorConflict   bool
	portable            map[module.Version]string // the directories of the copies that makePortable made
}

// Workspace returns the packages of a notebook in dir.
func (t *Toolchain) Workspace(dir string) *Workspace {
	return &Workspace{
		toolchain: t, dir: dir, fileSet: token.NewFileSet(), fetchSemaphore: make(chan struct{}, 1),
		types: map[string]*types.Package{}, pins: map[string]string{}, locals: map[string]localPackage{}, resolved: map[string]string{},
		loaded: map[string]bool{}, outdated: map[string]bool{}, conflictingPackages: map[string]bool{}, portable: map[module.Version]string{},
	}
}

// Close removes the workspace's temporary files.
func (w *Workspace) Close() error {
	w.buildMu.Lock()
	defer w.buildMu.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	w.closeArchiveCache()
	if w.compilers != nil {
		w.compilers.close()
		w.compilers = nil
	}
	if w.scratch == nil {
		return nil
	}
	defer func() { w.scratch = nil }()
	return w.scratch.remove()
}

// SetToolchain replaces the toolchain of w by another variant of it. It takes effect at the next Reset.
func (w *Workspace) SetToolchain(t *Toolchain) { w.selected.Store(t) }

// getToolchain returns the argument of SetToolchain, or else the toolchain that created w.
func (w *Workspace) getToolchain() *Toolchain { return cmp.Or(w.selected.Load(), w.toolchain) }

// SetDir moves the notebook to another directory, and so perhaps into another module.
func (w *Workspace) SetDir(dir string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.dir = dir
}

// SetEnv sets additional environment variables of the go command, as NAME=value, such as GOPRIVATE or
// CGO_CFLAGS.
func (w *Workspace) SetEnv(env []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.env = slices.Clone(env)
}

// Reset marks all packages as not loaded, because the worker is being replaced. The next Resolve of a
// changed package returns its new version, with new types. After an upgrade of Go that applies to all
// modules, and after a major one to the standard library too.
func (w *Workspace) Reset() {
	lib, err := w.getToolchain().refreshLibrary()
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.loaded)
	clear(w.outdated)
	clear(w.locals)
	clear(w.resolved)               // a later import may have raised the version of a dependency
	if err != nil || lib == w.lib { // EnsureWorker reports the error
		return
	}
	sameAPI := w.lib != nil && version.Lang(w.lib.tools.Version) == version.Lang(lib.tools.Version)
	maps.DeleteFunc(w.types, func(path string, _ *types.Package) bool {
		return !sameAPI || (w.packages != nil && (w.packages[path] == nil || !w.packages[path].Std))
	})
	w.closeArchiveCache()
	w.lib = lib
	w.packages = nil
}

// FileSet holds the positions of imported objects.
func (w *Workspace) FileSet() *token.FileSet { return w.fileSet }

// A snapshot is the immutable state of a workspace at one time.
type snapshot struct {
	lib      *library
	index    *packageIndex
	packages packageSet
}

func (w *Workspace) takeSnapshot(ctx context.Context, progress io.Writer) (snapshot, error) {
	w.mu.Lock()
	if w.lib == nil {
		w.lib = w.getToolchain().library()
	}
	lib := w.lib
	w.mu.Unlock()
	x, err := lib.loadIndex(ctx, progress)
	if err != nil {
		return snapshot{}, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lib != lib {
		return snapshot{lib, x, x.Packages}, nil // Reset was called concurrently
	}
	if w.packages == nil {
		w.packages = x.Packages
	}
	return snapshot{lib, x, w.packages}, nil
}

// TempDir returns a directory that is removed by Close or, if the process is killed, when the next
// kernel starts.
func (w *Workspace) TempDir() (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return "", os.ErrClosed
	}
	if w.scratch == nil {
		var err error
		if w.scratch, err = w.toolchain.cache.newScratchDir(); err != nil {
			return "", err
		}
	}
	return w.scratch.dir, nil
}

// getCompilerPool returns the workspace's compilers. The caller holds a read lock of buildMu.
func (w *Workspace) getCompilerPool() (*compilerPool, error) {
	dir, err := w.TempDir()
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.compilers == nil {
		pool, err := newCompilerPool(dir)
		if err != nil {
			return nil, err
		}
		w.compilers = pool
	}
	return w.compilers, nil
}

// getArchiveCache returns the built-in linker's cache, or nil if that linker is unavailable.
func (w *Workspace) getArchiveCache(lib *library) *linker.ArchiveCache {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.archiveCache == nil && !w.closed {
		w.archiveCache, _ = newArchiveCache(lib) // the self-check reports the error
	}
	return w.archiveCache
}

func (w *Workspace) closeArchiveCache() {
	if w.archiveCache != nil {
		w.archiveCache.Close()
		w.archiveCache = nil
	}
}

// Import returns the types of a standard, bundled or resolved package, or of one that those import.
// For a local package it returns the current version. It implements types.Importer.
func (w *Workspace) Import(path string) (*types.Package, error) {
	w.mu.Lock()
	path = w.getCurrentPath(path)
	w.mu.Unlock()
	return w.importVersion(path)
}

// importVersion returns the types of the package with exactly this path.
func (w *Workspace) importVersion(path string) (*types.Package, error) {
	if path == "unsafe" {
		return types.Unsafe, nil
	}
	if _, err := w.takeSnapshot(context.Background(), nil); err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if cached := w.types[path]; cached != nil && cached.Complete() {
		return cached, nil
	}
	p := w.packages[path]
	if p == nil {
		return nil, fmt.Errorf("package %s is not in the standard library and has not been fetched", path)
	}
	file, err := os.Open(p.Archive)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	exports, err := gcexportdata.NewReader(file) //nolint:staticcheck // its replacement needs Go 1.28
	if err != nil {
		return nil, fmt.Errorf("reading the types of %s: %w", path, err)
	}
	pkg, err := gcexportdata.Read(exports, w.fileSet, w.types, path)
	if err == nil && p.local != nil && p.local.exportsAll {
		addUnexportedMembers(pkg)
	}
	return pkg, err
}

// SourceDir returns the directory of a package's source files, or "" for an unknown package.
func (w *Workspace) SourceDir(path string) string {
	if v, err := w.takeSnapshot(context.Background(), nil); err == nil && v.packages[path] != nil {
		return v.packages[path].Dir
	}
	return ""
}

// ListImports returns the direct imports of a package that Import or Resolve has made available. The
// result must not be modified.
func (w *Workspace) ListImports(path string) []string {
	if pkg := w.getPackage(path); pkg != nil {
		return pkg.Imports
	}
	return nil
}

// IsPreparing reports whether the worker is being built or the notebook's modules are being fetched.
// It is safe for concurrent use, and does not wait.
func (w *Workspace) IsPreparing() bool {
	return len(w.fetchSemaphore) > 0 || w.getToolchain().library().activeBuilds.Load() > 0
}

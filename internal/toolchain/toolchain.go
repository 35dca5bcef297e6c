// Package toolchain runs Go's tools for a notebook: it builds the worker, fetches modules, reads the
// types of packages, and compiles and links units into plugins that the worker can load.
//
// Build artifacts are content-addressed. A library (the worker, the standard library and the bundled
// packages) is keyed by a hash of the Go installation, the build settings and gotestcell's sources. A
// plugin is keyed by a hash of its library, its source and the transitive closure of its imports.
// Concurrent builds of one key are deduplicated, and the cache is trimmed in least-recently-used
// order. Modules are resolved in a generated go.work, so the user's go.mod is never written.
package toolchain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/singleflight"
)

// Options configure Open.
type Options struct {
	// Home is the installation's data directory. If it is empty, Open looks beside the executable,
	// and then for the checkout that the executable was built in.
	Home string
	// Cache is the directory for what is built at run time. If it is empty, Open takes
	// $GOTESTCELL_CACHE, or else a directory in the user's cache.
	Cache string
}

// Toolchain is the Go installation and what has been built with it. It is safe for concurrent use.
type Toolchain struct {
	installation installation
	cache        *cache
	variant      Variant
	variants     *variantSet
	builds       singleflight.Group
	// sources caches the source hash, so that starting a worker does not reread the files.
	sources atomic.Pointer[cachedSourceHash]

	mu      sync.Mutex
	current *library
	// next is the library of the installed Go while current is that of an earlier one, and else nil.
	next *library
}

// A variantSet holds the toolchain of each variant. All of those share it.
type variantSet struct {
	mu         sync.Mutex
	toolchains map[Variant]*Toolchain
}

// Open finds Go, the C compiler and the installation. It builds nothing, and succeeds without them.
func Open(options Options) (*Toolchain, error) {
	installation, err := findInstallation(options.Home)
	if err != nil {
		return nil, err
	}
	cache, err := openCache(options.Cache)
	if err != nil {
		return nil, err
	}
	cache.removeOrphanedDirs()
	cache.scheduleTrim()
	t := &Toolchain{installation: installation, cache: cache}
	t.variants = &variantSet{toolchains: map[Variant]*Toolchain{t.variant: t}}
	if _, err := t.refreshLibrary(); err != nil {
		return nil, err
	}
	return t, nil
}

// refreshLibrary detects the tools again, and selects another library if they or gotestcell's sources
// changed.
func (t *Toolchain) refreshLibrary() (*library, error) {
	found, err := t.findLibrary(findTools(t.installation))
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.next == nil && (t.current == nil || t.current.dir != found.dir || t.current.tools != found.tools) {
		t.current = found
	}
	return t.current, nil
}

func (t *Toolchain) library() *library {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.current
}

// CanCompile returns nil if cells can be compiled, and otherwise an error that names the missing tool.
func (t *Toolchain) CanCompile() error { return t.library().tools.checkCanCompile() }

// EnsureWorker returns the path of the worker's executable. It first builds the worker and its library
// if they are missing, as they are after an upgrade of Go.
func (t *Toolchain) EnsureWorker(ctx context.Context, progress io.Writer) (path string, err error) {
	lib, err := t.refreshLibrary()
	if err != nil {
		return "", err
	}
	return lib.ensureWorker(ctx, progress)
}

// ListStdPaths returns the import paths of the public standard library, sorted.
func (t *Toolchain) ListStdPaths() []string {
	index, err := t.library().loadIndex(context.Background(), nil)
	if err != nil {
		return nil // EnsureWorker and Resolve report the cause
	}
	return slices.Clone(index.public)
}

// FindStdPackages returns the import paths of the public standard packages with the given name, sorted.
func (t *Toolchain) FindStdPackages(name string) []string {
	index, err := t.library().loadIndex(context.Background(), nil)
	if err != nil {
		return nil
	}
	return slices.Clone(index.byName[name])
}

var (
	errNoGo = errors.New("the Go toolchain is missing: no go command of version " + MinimumGo +
		" or later was found (see https://go.dev/dl)")
	errNoCC       = errors.New("a C compiler is missing: $CC, or else gcc or clang, was not found")
	errNoPlatform = fmt.Errorf("compiled cells need Go plugins, which %s/%s lacks", runtime.GOOS, runtime.GOARCH)
)

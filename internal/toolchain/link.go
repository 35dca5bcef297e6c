package toolchain

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"gotestcell/internal/bug"
	"gotestcell/internal/toolchain/linker"
)

// portableVariable names the environment variable that selects the code path of platforms without
// the built-in linker. The worker reads it too, and then patches no itabs.
const portableVariable = "GOTESTCELL_PORTABLE"

const linkedName = "unit.so"

// ErrCannotReuse is the error for a unit that reuses loaded code, if it needs the system linker.
var ErrCannotReuse = errors.New("only the built-in linker can reuse loaded code")

// getFallbackPath returns the cache file that holds the cause of the latest fallback from the
// built-in linker.
func (l *library) getFallbackPath() string { return l.cache.getPath("plugins", l.name+".fallback") }

// getLinkerRejectionPath returns the file that, if it exists, disables the built-in linker and holds the cause.
func (l *library) getLinkerRejectionPath() string { return filepath.Join(l.dir, "linker.rejected") }

// newArchiveCache returns the state of the built-in linker, or why that linker cannot be used.
func newArchiveCache(lib *library) (*linker.ArchiveCache, error) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		return nil, fmt.Errorf("built-in link on %s/%s: %w", runtime.GOOS, runtime.GOARCH, errors.ErrUnsupported)
	}
	if os.Getenv(portableVariable) != "" {
		return nil, errors.New(portableVariable + " is set")
	}
	if cause, err := os.ReadFile(lib.getLinkerRejectionPath()); err == nil {
		return nil, errors.New(string(cause))
	}
	return linker.NewArchiveCache(lib.getCopiedTools().GOROOT)
}

// link returns the plugin whose main package is archive.
func (j buildJob) link(ctx context.Context, archive []byte) ([]byte, error) {
	// The built-in linker rejects unsupported input, such as a new kind of relocation.
	if j.archiveCache != nil && !j.loadsCCode {
		linked, err := j.linkInternal(archive)
		if err == nil {
			return linked, nil
		}
		_ = writeFile(j.lib.getFallbackPath(), []byte(err.Error()), 0o600) // only doctor reads it
	}
	if !j.Reuse.IsEmpty() {
		return nil, ErrCannotReuse
	}
	return j.linkExternal(ctx, archive)
}

// listCPackages returns the sorted paths of the dependencies whose C code is not in the worker.
func (j buildJob) listCPackages() []string {
	return slices.DeleteFunc(j.dependencies.listPaths(), func(path string) bool { return !j.dependencies[path].Cgo || j.index.IsInWorker[path] })
}

// linkExternal links with the system linker, as the go command does. It supports any code on any
// platform.
func (j buildJob) linkExternal(ctx context.Context, archive []byte) ([]byte, error) {
	packages := j.index.Packages.computeClosure("runtime/race") // the linker loads it for -race
	maps.Copy(packages, j.dependencies)
	if err := errors.Join(j.writeFile(archiveName, archive), j.writeFile("linkcfg", packages.formatImportConfig())); err != nil {
		return nil, err
	}
	args := append(j.lib.variant.listToolFlags(), "-o", linkedName, "-buildmode=plugin", "-pluginpath", j.name,
		"-importcfg", "linkcfg", "-s", "-w", "-extld", j.lib.tools.CC, archiveName)
	if _, err := j.run(ctx, j.lib.getCopiedTools().getToolPath("link"), args...); err != nil {
		return nil, fmt.Errorf("linking: %w", err)
	}
	linked, err := os.ReadFile(j.getPath(linkedName))
	if err != nil || runtime.GOOS == "darwin" {
		return linked, err // on macOS the file is signed, so its function names keep their suffixes
	}
	return linked, linker.RestoreFunctionNames(linked)
}

// linkInternal links with the built-in linker, which imports the symbols that the worker has.
func (j buildJob) linkInternal(archive []byte) (linked []byte, err error) {
	defer func() {
		// Object files are parsed without validation, and a new Go release may change their layout.
		if cause := recover(); cause != nil {
			bug.Reportf("the built-in linker panicked: %v", cause)
			err = fmt.Errorf("%w (%v)", linker.ErrFormat, cause)
		}
	}()
	input := linker.Input{Name: j.name, Main: archive, Packages: j.dependencies.listArchives(), Loaded: j.loaded, GOROOT: j.lib.tools.GOROOT}
	input.Reuse = j.Reuse
	input.PrefersLowAddress = !j.lib.variant.Race // the race detector's worker chooses the address
	if j.Entry == "" {                            // the worker hashes the state of libraries in these plugins only
		input.WholePackages = slices.DeleteFunc(j.dependencies.listPaths(), func(path string) bool { return j.index.Packages[path] != nil })
	}
	return j.archiveCache.Link(input)
}

package toolchain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

// fetcher runs the go command on a notebook's modules. A workspace has one at a time.
type fetcher struct {
	snapshot
	command
	modules *moduleConfig
	// inUse is path@version of the worker's modules, and of the bundled ones that the notebook has imported.
	inUse   []string
	release func()
}

var errGoChanged = errors.New("Go was upgraded or removed while this notebook ran: %replay restarts the worker and rebuilds the state") //nolint:staticcheck // Go is a name

func (w *Workspace) newFetcher(ctx context.Context, m *moduleConfig, progress io.Writer) (*fetcher, error) {
	select {
	case w.fetchSemaphore <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	f := &fetcher{modules: m, release: func() { <-w.fetchSemaphore }}
	if err := f.prepare(ctx, w, progress); err != nil {
		f.release()
		return nil, err
	}
	return f, nil
}

func (f *fetcher) prepare(ctx context.Context, w *Workspace, progress io.Writer) (err error) {
	if f.snapshot, err = w.takeSnapshot(ctx, progress); err != nil {
		return err
	}
	tools := f.lib.tools
	if err := tools.checkCanCompile(); err != nil {
		return fmt.Errorf("importing from a module needs the compiled engine: %w", err)
	}
	if inspectGoRoot(tools.GOROOT).stamp != tools.stamp {
		return errGoChanged
	}
	tempDir, err := w.TempDir()
	if err != nil {
		return err
	}
	f.dir = filepath.Join(tempDir, "modules")
	f.stderr = newDownloadFilter(progress)
	w.mu.Lock()
	f.env = slices.Concat(f.lib.buildEnv(w.env), f.index.formatSettings())
	f.command = f.withTempDir(tempDir).withEnv("GOWORK=" + filepath.Join(f.dir, "go.work"))
	for path := range w.loaded {
		if p := f.packages[path]; p == f.index.Packages[path] && p.Module != "" && !slices.Contains(f.inUse, p.Module) {
			f.inUse = append(f.inUse, p.Module)
		}
	}
	w.mu.Unlock()
	for path, version := range f.index.WorkerModules {
		f.inUse = append(f.inUse, path+"@"+version)
	}
	return f.writeWork(w)
}

func (f *fetcher) writeWork(w *Workspace) error {
	w.mu.Lock()
	portable := maps.Clone(w.portable)
	w.mu.Unlock()
	return f.modules.writeWork(f.dir, f.lib.tools.Version, f.index.WorkerModules, portable)
}

// newVendorCommand returns a command that resolves packages from the user's vendor directory.
func (f *fetcher) newVendorCommand() command {
	work := "off"
	if f.modules.isWork {
		work = filepath.Join(f.modules.root, "go.work")
	}
	c := f.withEnv(f.lib.variant.formatGoFlags("-mod=vendor"), "GOWORK="+work)
	c.dir = f.modules.root
	return c
}

// locatePackages lists the packages and their dependencies, after fetching the modules that are missing.
// It returns the command that found them.
func (f *fetcher) locatePackages(ctx context.Context, paths []string) (command, []listedPackage, error) {
	if f.modules.vendored {
		c := f.newVendorCommand()
		if listedPackages, err := f.lib.listPackages(ctx, c, paths...); err == nil && joinPackageErrors(listedPackages) == nil &&
			!slices.ContainsFunc(listedPackages, listedPackage.isOriginalGonbui) { // a vendored module cannot be replaced
			return c, listedPackages, nil
		}
	}
	var attemptedPaths []string
	for {
		listedPackages, err := f.lib.listPackages(ctx, f.command, paths...)
		if err != nil {
			return command{}, nil, err
		}
		var missing []string
		for _, p := range listedPackages {
			if p.isModuleMissing() && f.modules.containsPackage(p.ImportPath) {
				return command{}, nil, fmt.Errorf("the module in %s has no package %s", f.modules.root, p.ImportPath)
			}
			if p.isModuleMissing() && module.CheckPath(strings.Split(p.ImportPath, "/")[0]) == nil && !slices.Contains(attemptedPaths, p.ImportPath) {
				missing = append(missing, p.ImportPath)
			}
		}
		if len(missing) == 0 {
			return f.command, listedPackages, joinPackageErrors(listedPackages)
		}
		if err := f.addRequirements(ctx, missing...); err != nil {
			return command{}, nil, err
		}
		attemptedPaths = append(attemptedPaths, missing...)
	}
}

// addRequirements adds requirements to the notebook's own module.
func (f *fetcher) addRequirements(ctx context.Context, specs ...string) error {
	// Requesting the latest version of a package must not upgrade a module that is pinned or in use.
	for i, spec := range specs {
		for _, linked := range append(f.modules.listPinnedSpecs(), f.inUse...) {
			if path, version, _ := strings.Cut(linked, "@"); hasPathPrefix(spec, path) && !strings.Contains(specs[i], "@") {
				specs[i] += "@" + version
			}
		}
	}
	c := f.withEnv("GOWORK=off")
	args := append([]string{"get"}, specs...)
	_, err := c.run(ctx, f.lib.tools.getGoPath(), args...)
	if err == nil || ctx.Err() != nil {
		return err
	}
	// The network may be unavailable: retry with the module cache as the proxy.
	if downloadDir, lookupErr := f.lib.findDownloadDir(ctx, c); lookupErr == nil {
		if _, retryErr := c.withEnv("GOPROXY="+formatFileURL(downloadDir)).run(ctx, f.lib.tools.getGoPath(), args...); retryErr == nil {
			return nil
		}
	}
	cause := strings.TrimSpace(downloadLine.ReplaceAllString(err.Error()+"\n", ""))
	return fmt.Errorf("cannot fetch %s: %s", strings.Join(specs, ", "), strings.TrimPrefix(cause, "go: "))
}

func (m *moduleConfig) listPinnedSpecs() []string {
	var specs []string
	for path, version := range m.pins {
		specs = append(specs, path+"@"+version)
	}
	return specs
}

// findDownloadDir returns the directory of downloaded modules, which is laid out as a module proxy.
func (l *library) findDownloadDir(ctx context.Context, c command) (string, error) {
	out, err := c.run(ctx, l.tools.getGoPath(), "env", "GOMODCACHE")
	return filepath.Join(strings.TrimSpace(string(out)), "cache", "download"), err
}

func formatFileURL(dir string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(dir), "/")}).String()
}

// PinModule pins a module at a version, as %get does. The spec is a module's or a package's path with an
// optional @version, in any form that `go get` takes, or the directory of a local module.
func (w *Workspace) PinModule(ctx context.Context, spec string, progress io.Writer) error {
	if modfile.IsDirectoryPath(spec) {
		return w.addLocalModule(spec)
	}
	path, version, _ := strings.Cut(spec, "@")
	if err := module.CheckImportPath(path); err != nil {
		return err
	}
	if version == "" {
		version = "latest"
	}
	m, err := w.loadModuleConfig()
	if err != nil {
		return err
	}
	if m.containsPackage(path) {
		return fmt.Errorf("%s is part of the module in %s, which has no other version here", path, m.root)
	}
	f, err := w.newFetcher(ctx, m, progress)
	if err != nil {
		return err
	}
	defer f.release()
	if p := f.packages[path]; p != nil && p.Std {
		return fmt.Errorf("%s is in the standard library, which comes with Go", path)
	}
	for linked, linkedVersion := range f.index.WorkerModules {
		if hasPathPrefix(path, linked) && version != linkedVersion {
			return fmt.Errorf("%s is part of the worker, so only its version %s can be imported", linked, linkedVersion)
		}
	}
	if err := f.addRequirements(ctx, path+"@"+version); err != nil {
		return err
	}
	provider, err := f.findRequirement(path)
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.portable, func(original module.Version, _ string) bool { return original.Path == provider.Path })
	if provider.Path != "" {
		w.pins[provider.Path] = provider.Version
	} else {
		delete(w.pins, path) // @none
	}
	return err
}

// findRequirement returns the module of the notebook's go.mod that provides path, if one does.
func (f *fetcher) findRequirement(path string) (module.Version, error) {
	var found module.Version
	data, err := os.ReadFile(filepath.Join(f.dir, "go.mod"))
	if err != nil {
		return found, err
	}
	file, err := modfile.ParseLax("go.mod", data, nil)
	if err != nil {
		return found, err
	}
	for _, require := range file.Require {
		if hasPathPrefix(path, require.Mod.Path) && len(require.Mod.Path) > len(found.Path) {
			found = require.Mod
		}
	}
	return found, nil
}

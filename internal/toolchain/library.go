package toolchain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/build"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"gotestcell/internal/engine/instrument"
	"gotestcell/internal/toolchain/linker"
)

const (
	// libraryFormat must be incremented whenever the build procedure of a library or plugin changes.
	libraryFormat = "12"
	indexName     = "index.json"
	usersLock     = "users.lock" // shared by the kernels that use the library
	buildLock     = "build.lock"
	workerName    = "gotestcell-worker"
)

// buildSettings are the variables of the go command on which the worker and its plugins must agree.
var buildSettings = []string{"GOEXPERIMENT", "GOAMD64", "GOARM64", "GOFIPS140"}

// A library is a directory with the artifacts that one Go installation builds from one version of
// gotestcell's sources: the standard library and the bundled packages, compiled for plugins, and the
// worker.
type library struct {
	dir          string
	name         string // the base name of dir in an installation
	tools        tools
	variant      Variant
	installation installation
	cache        *cache
	cachedIndex  atomic.Pointer[packageIndex]
	usageLock    *flock.Flock
	// activeBuilds counts the builds in progress.
	activeBuilds atomic.Int32
}

// packageIndex describes a library's packages.
type packageIndex struct {
	GoVersion     string
	Packages      packageSet
	Settings      map[string]string // the values of buildSettings
	BuildTags     []string          // the tags that the go command sets for those, and the tags of the variant
	IsInWorker    map[string]bool   // the packages that are linked into the worker
	WorkerModules map[string]string // the versions of the modules that are linked into the worker

	public []string
	byName map[string][]string
}

// findLibrary chooses the library for the tools. It may not be built yet.
func (t *Toolchain) findLibrary(found tools) (*library, error) {
	sources, err := t.getSourceHash()
	if err != nil {
		return nil, err
	}
	name := computeDigest(libraryFormat, sources, found.GOROOT, found.Version, found.stamp,
		fmt.Sprint(found.checkCanCompile() == nil), found.settings, fmt.Sprint(t.variant))
	// Compiled packages record where their source was, so checkouts cannot share a library.
	lib := &library{dir: t.cache.getPath("libraries", computeDigest(name, t.installation.sourceDir)), name: name, tools: found, variant: t.variant, installation: t.installation, cache: t.cache}
	// Any worker can interpret, but build settings require their own worker if Go can build one.
	acceptsAnyWorker := t.variant == Variant{} && found.checkCanCompile() != nil && (found.settings == "" || found.GOROOT == "")
	installed, _ := filepath.Glob(filepath.Join(t.installation.dir, "libraries", "*", addExeSuffix(workerName)))
	for _, worker := range installed {
		dir := filepath.Dir(worker)
		// An installation can also have the library of the race detector.
		isDefault := slices.Contains([]string{"", filepath.Base(dir)}, t.installation.recordedTools.Library)
		if filepath.Base(dir) == name || (acceptsAnyWorker && isDefault) {
			lib.dir = dir
		}
	}
	return lib, nil
}

// ensureFile calls build if the library's file name is missing or damaged. A file lock ensures that
// only one process builds it.
func (l *library) ensureFile(ctx context.Context, name string, progress io.Writer, step string, build func(command) error) (string, error) {
	path := filepath.Join(l.dir, name)
	isInCache := filepath.Dir(l.dir) == l.cache.getPath("libraries") // an installation may be read-only
	if exists(path) && (!isInCache || l.isIntact(name)) {
		return path, nil
	}
	if l.tools.GOROOT == "" {
		return "", errNoGo
	}
	l.activeBuilds.Add(1)
	defer l.activeBuilds.Add(-1)
	delay := time.Duration(0)
	if exists(path) {
		delay = time.Second // usually only a modification time has changed
	}
	defer reportAfter(progress, delay, step)()
	release, err := acquireLock(ctx, filepath.Join(l.dir, buildLock))
	if err != nil {
		return "", err
	}
	defer release()
	if isInCache {
		if err := l.removeDamagedFiles(); err != nil {
			return "", err
		}
	}
	if exists(path) {
		return path, nil
	}
	tempDir, err := l.cache.newScratchDir()
	if err != nil {
		return "", err
	}
	defer func() { _ = tempDir.remove() }()
	if err := build(l.newSourceCommand().withTempDir(tempDir.dir)); err != nil || !isInCache {
		return path, err
	}
	return path, l.recordFiles()
}

// newSourceCommand returns a command that runs in gotestcell's source directory.
func (l *library) newSourceCommand() command {
	c := command{dir: l.installation.sourceDir, env: l.buildEnv(nil)}.withEnv("GOWORK=off")
	if l.installation.sourceDir != l.installation.dir {
		proxy := filepath.Join(l.installation.dir, "modules")
		return c.withEnv("GOPROXY="+formatFileURL(proxy), "GONOPROXY=none")
	}
	return c
}

// getCopiedTools returns the library's copy of the compiler and the linker, which lets a running
// notebook continue when Go is upgraded in place.
func (l *library) getCopiedTools() tools { return tools{GOROOT: filepath.Join(l.dir, "go")} }

func (l *library) copyTools() error {
	for _, from := range append(linker.ListSourceFiles(l.tools.GOROOT), l.tools.getToolPath("compile"), l.tools.getToolPath("link")) {
		data, err := os.ReadFile(from)
		if errors.Is(err, fs.ErrNotExist) && filepath.Ext(from) == ".go" {
			continue // plugins are then linked with the system linker
		}
		if err != nil {
			return err
		}
		if err := writeFile(filepath.Join(l.getCopiedTools().GOROOT, strings.TrimPrefix(from, filepath.Clean(l.tools.GOROOT))), data, 0o755); err != nil {
			return err
		}
	}
	return nil
}

// loadIndex returns the library's package index, compiling the packages first if necessary.
func (l *library) loadIndex(ctx context.Context, progress io.Writer) (*packageIndex, error) {
	if loaded := l.cachedIndex.Load(); loaded != nil {
		return loaded, nil
	}
	step := "Compiling the worker and the standard library of " + l.formatVersion() + " (once; this can take a few minutes)"
	path, err := l.ensureFile(ctx, indexName, progress, step, func(c command) error { return l.buildPackages(ctx, c) })
	if err != nil {
		return nil, err
	}
	x := &packageIndex{byName: map[string][]string{}}
	if err := readJSON(path, x); err != nil {
		return nil, err
	}
	x.Packages["unsafe"] = &compiledPackage{Name: "unsafe", Std: true}
	for _, path := range x.Packages.listPaths() {
		p := x.Packages[path]
		p.Archive = filepath.Join(l.dir, "packages", p.Archive)
		if p.Std && isPublicStdPath(path) {
			x.public = append(x.public, path)
			x.byName[p.Name] = append(x.byName[p.Name], path)
		}
	}
	delete(x.Packages, "unsafe") // it has no archive
	if l.cachedIndex.CompareAndSwap(nil, x) {
		touch(l.dir)
		l.usageLock = flock.New(filepath.Join(l.dir, usersLock), flock.SetPermissions(0o644))
		_ = l.usageLock.RLock() // the lock only protects the library from trimming
	}
	return l.cachedIndex.Load(), nil
}

// isPublicStdPath reports whether other modules may import the standard package at path.
func isPublicStdPath(path string) bool {
	elements := strings.Split(path, "/")
	return elements[0] != "vendor" && !slices.Contains(elements, "internal")
}

func (l *library) buildPackages(ctx context.Context, c command) error {
	x := packageIndex{GoVersion: l.tools.Version, Packages: packageSet{}, IsInWorker: map[string]bool{}, WorkerModules: map[string]string{}}
	out, err := c.run(ctx, l.tools.getGoPath(), append([]string{"env", "-json"}, buildSettings...)...)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(out, &x.Settings); err != nil {
		return err
	}
	out, err = c.run(ctx, l.tools.getGoPath(), "list", "-f", `{{join context.ToolTags " "}} {{join context.BuildTags " "}}`, "unsafe")
	if err != nil {
		return err
	}
	x.BuildTags = strings.Fields(string(out))
	out, err = c.run(ctx, l.tools.getGoPath(), "list", "std")
	if err != nil {
		return err
	}
	// The internal packages that no public one imports serve only Go's own tools and tests.
	stdPaths := slices.DeleteFunc(strings.Fields(string(out)), func(path string) bool { return !isPublicStdPath(path) })
	if l.tools.checkCanCompile() == nil {
		if err := l.copyTools(); err != nil {
			return err
		}
	}
	linked, listedPackages, err := l.compilePackages(ctx, c, append(stdPaths, bundledPackages...))
	if err != nil {
		return err
	}
	for _, p := range linked {
		x.IsInWorker[p.ImportPath] = true
		if path, version, ok := strings.Cut(p.getModuleVersion(), "@"); ok {
			x.WorkerModules[path] = version
		}
	}
	if err := joinPackageErrors(listedPackages); err != nil {
		return err
	}
	for _, p := range listedPackages {
		if p.Export == "" {
			continue // unsafe, or a package with only test files
		}
		stored, err := p.storeArchive(filepath.Join(l.dir, "packages"))
		if err != nil {
			return err
		}
		if p.ImportPath == instrument.RuntimePath && l.tools.checkCanCompile() == nil {
			if err := prepareRuntimeArchive(stored.Archive); err != nil {
				return err
			}
		}
		stored.Archive = filepath.Base(stored.Archive)
		x.Packages[p.ImportPath] = stored
	}
	return writeJSON(filepath.Join(l.dir, indexName), x)
}

// compilePackages returns the compiled packages of the worker, and those that a plugin which imports paths is
// linked from. Two go commands compile them at the same time, since each alone leaves processors idle.
func (l *library) compilePackages(ctx context.Context, c command, paths []string) (inWorker, forPlugins []listedPackage, err error) {
	var sharedPaths []string
	if l.sharesArchives() {
		sharedPaths = paths
		paths = runtimePackages
	}
	var withWorker []listedPackage
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		withWorker, err = l.listPackages(groupCtx, c, slices.Concat(l.listWorkerFlags(), []string{"-export", workerPackage}, sharedPaths)...)
		return err
	})
	group.Go(func() (err error) {
		forPlugins, err = l.listPackages(groupCtx, c, slices.Concat(l.listPluginFlags(), []string{"-export"}, paths)...)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	for _, p := range selectDependencies(withWorker, sharedPaths) {
		if !slices.ContainsFunc(forPlugins, func(other listedPackage) bool { return other.ImportPath == p.ImportPath }) {
			forPlugins = append(forPlugins, p)
		}
	}
	// The go command lists its first argument after exactly its dependencies.
	workerIndex := slices.IndexFunc(withWorker, func(p listedPackage) bool { return p.ImportPath == workerPackage })
	return withWorker[:workerIndex+1], forPlugins, nil
}

// prepareRuntimeArchive replaces the archive of package rt at path, which is a link into Go's build cache.
func prepareRuntimeArchive(path string) error {
	archive, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if archive, err = linker.PrepareRuntime(archive); err != nil {
		return err
	}
	return writeFile(path, archive, 0o644)
}

// newBuildContext returns the context that selects the same files as the go command. The default one has
// the settings with which gotestcell itself was built.
func (x *packageIndex) newBuildContext() build.Context {
	buildContext := build.Default
	buildContext.CgoEnabled = true
	buildContext.ToolTags = x.BuildTags
	return buildContext
}

func (x *packageIndex) formatSettings() []string {
	var env []string
	for name, value := range x.Settings {
		env = append(env, name+"="+value)
	}
	return env
}

func (l *library) getWorkerPath() string { return filepath.Join(l.dir, addExeSuffix(workerName)) }

func (l *library) isBuilt() bool { return exists(l.getWorkerPath()) }

func (l *library) ensureWorker(ctx context.Context, progress io.Writer) (string, error) {
	x, err := l.loadIndex(ctx, progress)
	if err != nil {
		return "", err
	}
	name := addExeSuffix(workerName)
	return l.ensureFile(ctx, name, progress, "Building the worker with "+l.formatVersion()+" (once)", func(c command) error {
		c.env = append(c.env, x.formatSettings()...)
		partial := filepath.Join(l.dir, "partial-"+name)
		args := slices.Concat([]string{"build", "-ldflags=-w -checklinkname=0", "-o", partial}, l.listWorkerFlags(), []string{workerPackage})
		if _, err := c.run(ctx, l.tools.getGoPath(), args...); err != nil {
			return fmt.Errorf("building the worker: %w", err)
		}
		if _, err := l.checkWorker(ctx, partial); err != nil {
			return err
		}
		return os.Rename(partial, l.getWorkerPath())
	})
}

package toolchain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/module"
)

// Status describes the tools and directories that Open found.
type Status struct {
	GOROOT, GoVersion, CC string // empty if missing
	Home, Cache           string
	Built                 bool // whether the worker is ready
}

// Status returns the tools and directories in use.
func (t *Toolchain) Status() Status {
	lib := t.library()
	return Status{
		GOROOT: lib.tools.GOROOT, GoVersion: lib.tools.Version, CC: lib.tools.CC, Home: t.installation.dir, Cache: t.cache.dir,
		Built: lib.isBuilt(),
	}
}

// CopySources copies the sources and dependencies of the worker and the bundled packages into the data
// directory dir, so that they can be rebuilt offline without a checkout.
func (t *Toolchain) CopySources(ctx context.Context, dir string) error {
	files, err := t.installation.readSources()
	if err != nil {
		return err
	}
	if files["go.sum"], err = os.ReadFile(filepath.Join(t.installation.sourceDir, "go.sum")); err != nil {
		return err
	}
	copied := installation{sourceDir: filepath.Join(dir, "src")}
	if installedFiles, err := copied.readSources(); err == nil && hashSources(installedFiles) == hashSources(files) {
		return nil
	}
	if err := t.copyModules(ctx, string(files["go.sum"]), filepath.Join(dir, "modules")); err != nil {
		return err
	}
	if err := os.RemoveAll(copied.sourceDir); err != nil {
		return err
	}
	for name, data := range files {
		if err := writeFile(filepath.Join(copied.sourceDir, name), data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// copyModules copies the modules that provide our dependencies, and the go.mod files of the rest.
func (t *Toolchain) copyModules(ctx context.Context, sums, dir string) error {
	lib := t.library()
	if lib.tools.GOROOT == "" {
		return errNoGo
	}
	c := lib.newSourceCommand()
	listedPackages, err := lib.listPackages(ctx, c, append([]string{workerPackage}, bundledPackages...)...)
	if err == nil {
		err = joinPackageErrors(listedPackages)
	}
	if err != nil {
		return err
	}
	isRequired := map[string]bool{}
	for _, p := range listedPackages {
		isRequired[p.getModuleVersion()] = true
	}
	downloadDir, err := lib.findDownloadDir(ctx, c)
	if err != nil {
		return err
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	for line := range strings.Lines(sums) {
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		version, isGoMod := strings.CutSuffix(fields[1], "/go.mod")
		path, pathErr := module.EscapePath(fields[0])
		name, versionErr := module.EscapeVersion(version)
		if err := errors.Join(pathErr, versionErr); err != nil {
			return err
		}
		extensions := []string{".mod", ".info"}
		if !isGoMod {
			extensions = nil
			if isRequired[fields[0]+"@"+version] {
				extensions = []string{".zip"}
			}
		}
		for _, extension := range extensions {
			file := filepath.Join(path, "@v", name+extension)
			// The go command has downloaded every go.mod that it needs.
			if err := linkOrCopy(filepath.Join(downloadDir, file), filepath.Join(dir, file)); err != nil && (!isGoMod || !errors.Is(err, fs.ErrNotExist)) {
				return err
			}
		}
	}
	return nil
}

// Install populates the data directory dir, and returns a toolchain that uses it. Files that are up to
// date are not rebuilt. The library for the race detector is built only if includesRace is true.
func (t *Toolchain) Install(ctx context.Context, dir string, includesRace bool, progress io.Writer) (*Toolchain, error) {
	if t.library().tools.GOROOT == "" {
		return nil, errNoGo
	}
	if err := t.CopySources(ctx, dir); err != nil {
		return nil, err
	}
	record := installedTools{tools: t.library().tools}
	if err := writeJSON(filepath.Join(dir, toolsFileName), record); err != nil {
		return nil, err
	}
	installed, err := Open(Options{Home: dir, Cache: t.cache.dir})
	if err != nil {
		return nil, err
	}
	lib := installed.library()
	libraries := filepath.Join(installed.installation.dir, "libraries")
	lib.dir = filepath.Join(libraries, lib.name)
	if _, err := lib.ensureWorker(ctx, progress); err != nil {
		return nil, err
	}
	record.Library = lib.name
	record.SourceStamp = getFileStamp(installed.installation.sourceDir)
	if record.SourceHash, err = installed.getSourceHash(); err != nil {
		return nil, err
	}
	if err := writeJSON(filepath.Join(dir, toolsFileName), record); err != nil {
		return nil, err
	}
	race, err := installed.WithVariant(Variant{Race: true})
	if err != nil {
		return nil, err
	}
	raceLib := race.library()
	if includesRace {
		if err := race.CanCompile(); err != nil {
			return nil, fmt.Errorf("the race detector requires the compiled engine: %w", err)
		}
		raceLib.dir = filepath.Join(libraries, raceLib.name)
		if _, err := raceLib.ensureWorker(ctx, progress); err != nil {
			return nil, err
		}
	}
	for _, old := range listNewestFirst(libraries) {
		if old.Name() != lib.name && old.Name() != raceLib.name {
			removeUnlessLocked(filepath.Join(libraries, old.Name()), usersLock)
		}
	}
	return installed, nil
}

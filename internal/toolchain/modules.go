package toolchain

import (
	"errors"
	"fmt"
	"go/version"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"gotestcell/internal/sliceset"
)

// moduleConfig determines how a notebook's imports are resolved: the enclosing module or Go workspace,
// if any, and the pinned versions.
type moduleConfig struct {
	root              string // the directory of go.work, or else of go.mod
	isWork            bool
	dirs              []string // the directories of the user's modules
	paths             []string // the module path of each of dirs
	referencedModules map[string]bool
	replaces          []*modfile.Replace // of go.work
	godebug           map[string]string  // of go.work, or else of go.mod
	pins              map[string]string
	vendored          bool   // whether packages come from the vendor directory, if it has them
	goDirective       string // the highest go directive among the modules
	key               string // a hash of all of the above
}

func (w *Workspace) loadModuleConfig() (*moduleConfig, error) {
	w.mu.Lock()
	m := &moduleConfig{pins: maps.Clone(w.pins), referencedModules: map[string]bool{}}
	dir, err := filepath.Abs(w.dir)
	work := os.Getenv("GOWORK")
	conflicts := w.hasVendorConflict
	addedDirs := slices.Clone(w.addedModuleDirs)
	for _, entry := range w.env {
		if value, ok := strings.CutPrefix(entry, "GOWORK="); ok {
			work = value
		}
	}
	w.mu.Unlock()
	if err != nil {
		return nil, err
	}
	var parts []string
	read := func(path string) ([]byte, error) {
		data, err := os.ReadFile(path)
		parts = append(parts, path, string(data))
		return data, err
	}
	if err := m.readWork(dir, work, read); err != nil {
		return nil, err
	}
	for _, dir := range addedDirs {
		m.dirs = sliceset.Add(m.dirs, dir)
	}
	for _, dir := range m.dirs {
		if err := m.readModule(filepath.Join(dir, "go.mod"), read); err != nil {
			return nil, err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(m.pins)) {
		parts = append(parts, path, m.pins[path])
		m.referencedModules[path] = true
	}
	if m.root != "" && len(m.pins)+len(addedDirs) == 0 && !conflicts {
		_, err := read(filepath.Join(m.root, "vendor", "modules.txt"))
		m.vendored = err == nil
	}
	m.key = computeDigest(parts...)
	return m, nil
}

// findInAncestors returns the path of the file called name in dir or its nearest ancestor, or "".
func findInAncestors(dir, name string) string {
	for ; !exists(filepath.Join(dir, name)); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
	return filepath.Join(dir, name)
}

func (m *moduleConfig) readWork(dir, work string, read func(string) ([]byte, error)) error {
	if work == "" || work == "auto" {
		work = findInAncestors(dir, "go.work")
	}
	goModPath := findInAncestors(dir, "go.mod")
	if filepath.Dir(goModPath) == filepath.Clean(os.TempDir()) {
		goModPath = "" // the go command ignores a go.mod in the temporary directory
	}
	if work != "" && work != "off" {
		data, err := read(work)
		if err != nil {
			return err
		}
		file, err := modfile.ParseWork(work, data, nil)
		if err != nil {
			return err
		}
		m.root = filepath.Dir(work)
		m.isWork = true
		m.replaces = file.Replace
		m.godebug = parseGodebug(file.Syntax)
		for _, use := range file.Use {
			m.dirs = append(m.dirs, m.resolvePath(use.Path))
		}
		for _, replace := range file.Replace {
			m.referencedModules[replace.Old.Path] = true
		}
	}
	// A module that go.work does not list is used without the workspace.
	if goModPath != "" && !slices.Contains(m.dirs, filepath.Dir(goModPath)) {
		m.root = filepath.Dir(goModPath)
		m.isWork = false
		m.replaces = nil
		m.dirs = []string{filepath.Dir(goModPath)}
	}
	return nil
}

func (m *moduleConfig) resolvePath(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(m.root, path)
}

func (m *moduleConfig) readModule(name string, read func(string) ([]byte, error)) error {
	data, err := read(name)
	if err != nil {
		return err
	}
	file, err := modfile.ParseLax(name, data, nil)
	if err != nil {
		return err
	}
	if file.Module == nil {
		return errors.New(name + " has no module directive")
	}
	if file.Go != nil && version.Compare("go"+file.Go.Version, m.goDirective) > 0 {
		m.goDirective = "go" + file.Go.Version
	}
	if !m.isWork && filepath.Dir(name) == m.root {
		m.godebug = parseGodebug(file.Syntax)
	}
	m.paths = append(m.paths, file.Module.Mod.Path)
	m.referencedModules[file.Module.Mod.Path] = true
	for _, require := range file.Require {
		m.referencedModules[require.Mod.Path] = true
	}
	return nil
}

func hasPathPrefix(path, module string) bool {
	return path == module || strings.HasPrefix(path, module+"/")
}

// containsPackage reports whether the import path is within one of the user's modules.
func (m *moduleConfig) containsPackage(path string) bool {
	return slices.ContainsFunc(m.paths, func(module string) bool { return hasPathPrefix(path, module) })
}

func (m *moduleConfig) isInVendorDir(dir string) bool {
	return m.root != "" && hasPathPrefix(filepath.ToSlash(dir), filepath.ToSlash(filepath.Join(m.root, "vendor")))
}

// writeWork creates in dir a Go workspace of the user's modules and a generated module, which receives
// the requirements that the notebook adds. In a workspace the go command writes to none of the user's
// files.
func (m *moduleConfig) writeWork(dir, goVersion string, forced map[string]string, portable map[module.Version]string) error {
	if version.Compare(m.goDirective, goVersion) > 0 {
		return fmt.Errorf("the module in %s needs %s, and this notebook runs %s: start Jupyter with a later Go on its PATH or in GOTOOLCHAIN",
			m.root, m.goDirective, goVersion)
	}
	header := "go " + strings.TrimPrefix(goVersion, "go") + "\n"
	if name := filepath.Join(dir, "go.mod"); !exists(name) {
		if err := writeFile(name, []byte("module gotestcell.invalid/notebook\n"+header), 0o600); err != nil {
			return err
		}
	}
	work, err := modfile.ParseWork("go.work", []byte(header+"use .\n"), nil)
	if err != nil {
		return err
	}
	for _, used := range m.dirs {
		err = errors.Join(err, work.AddUse(used, ""))
	}
	for _, r := range m.replaces {
		target := r.New.Path
		if r.New.Version == "" {
			target = m.resolvePath(target)
		}
		err = errors.Join(err, work.AddReplace(r.Old.Path, r.Old.Version, target, r.New.Version))
	}
	// A requirement is only a lower bound.
	for _, versions := range []map[string]string{m.pins, forced} {
		for path, version := range versions {
			err = errors.Join(err, work.AddReplace(path, "", path, version))
		}
	}
	for original, dir := range portable {
		err = errors.Join(err, work.AddReplace(original.Path, original.Version, dir, ""))
	}
	work.Cleanup()
	return errors.Join(err, m.copySums(dir), writeFile(filepath.Join(dir, "go.work"), modfile.Format(work.Syntax), 0o600))
}

func (m *moduleConfig) copySums(dir string) error {
	if !m.isWork {
		return nil
	}
	sums, err := os.ReadFile(filepath.Join(m.root, "go.work.sum"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(err, writeFile(filepath.Join(dir, "go.work.sum"), sums, 0o600))
}

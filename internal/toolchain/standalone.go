package toolchain

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"go/version"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

// Standalone is a module that is exported from a notebook.
type Standalone struct {
	// Path is the module path, and Dir its absolute output directory.
	Path, Dir string
	// Imports are the notebook's packages that Files import.
	Imports []string
	// Files maps slash-separated file names to their content.
	Files map[string][]byte
	// Godebug holds the notebook's //go:debug settings, which override the enclosing module's.
	Godebug map[string]string
}

// FindInternalParent returns the path prefix that a module needs in order to import the internal
// packages among imports, or "".
func FindInternalParent(imports []string) (parent string) {
	for _, path := range imports {
		if index := strings.LastIndex(path+"/", "/internal/"); index > len(parent) {
			parent = path[:index]
		}
	}
	return parent
}

// CompleteModule adds go.mod and go.sum to m.Files, with the versions that the notebook uses. It
// returns the diagnostics of go vet, and writes nothing in m.Dir.
func (w *Workspace) CompleteModule(ctx context.Context, m Standalone) (diagnostics string, err error) {
	v, err := w.takeSnapshot(ctx, nil)
	if err != nil {
		return "", err
	}
	if v.lib.tools.GOROOT == "" {
		return "", errNoGo
	}
	tempDir, err := w.TempDir()
	if err != nil {
		return "", err
	}
	c := command{dir: filepath.Join(tempDir, "standalone"), env: v.lib.buildEnv(nil)}.withTempDir(tempDir).withEnv("GOWORK=off")
	if m.Files["go.mod"], err = w.generateGoMod(v, m); err != nil {
		return "", err
	}
	// Resolving also detects a module path that conflicts with a standard package.
	stdPaths := w.toolchain.ListStdPaths()
	if slices.Contains(stdPaths, m.Path) || slices.ContainsFunc(m.Imports, func(path string) bool { return !slices.Contains(stdPaths, path) }) {
		err = v.lib.resolveRequirements(ctx, c, m.Files)
	}
	if err == nil {
		diagnostics, err = v.lib.vetModule(ctx, c, m)
	}
	if failure, ok := errors.AsType[*toolError](err); ok {
		return failure.Error(), nil
	} else if err != nil {
		return "", err
	}
	m.Files["go.mod"], err = relativizeReplacements(m.Dir, m.Files["go.mod"])
	return diagnostics, err
}

// resolveRequirements completes go.mod in files, and adds go.sum. It writes the module in c.dir.
func (l *library) resolveRequirements(ctx context.Context, c command, files map[string][]byte) error {
	for name, data := range files {
		if err := writeFile(filepath.Join(c.dir, name), data, 0o600); err != nil {
			return err
		}
	}
	downloadDir, err := l.findDownloadDir(ctx, c)
	if err != nil {
		return err
	}
	// Try the local module cache first. Its modules were verified when they were downloaded.
	offline := c.withEnv("GOPROXY="+formatFileURL(downloadDir)+","+formatFileURL(filepath.Join(l.installation.dir, "modules")), "GONOPROXY=none", "GOSUMDB=off")
	list := []string{"list", "-mod=mod", "-deps", "-test", "./..."}
	if _, err = offline.run(ctx, l.tools.getGoPath(), list...); err != nil {
		_, err = c.run(ctx, l.tools.getGoPath(), list...)
	}
	if err != nil {
		return err
	}
	if sums, err := os.ReadFile(filepath.Join(c.dir, "go.sum")); err == nil {
		files["go.sum"] = sums
	}
	files["go.mod"], err = os.ReadFile(filepath.Join(c.dir, "go.mod"))
	return err
}

// vetModulePath is the path under which exported modules are vetted.
const vetModulePath = "gotestcell.invalid/exported"

// vetModule returns the diagnostics of go vet for m. Go's build cache is keyed by a package's directory
// and import path. All exports are vetted under the same ones, so their support packages are compiled once.
func (l *library) vetModule(ctx context.Context, c command, m Standalone) (diagnostics string, err error) {
	c.dir = l.cache.getPath("export")
	release, err := acquireLock(ctx, c.dir+".lock")
	if err != nil {
		return "", err
	}
	defer release()
	defer func() { _ = os.RemoveAll(c.dir) }()
	if err := os.RemoveAll(c.dir); err != nil { // a killed export leaves its files
		return "", err
	}
	path := vetModulePath
	if FindInternalParent(m.Imports) != "" {
		path = m.Path // it decides which internal packages are visible
	}
	for name, data := range m.Files {
		data = bytes.ReplaceAll(data, []byte(`"`+m.Path+"/internal/"), []byte(`"`+path+"/internal/"))
		if name == "go.mod" {
			data = bytes.Replace(data, []byte("module "+m.Path), []byte("module "+path), 1)
		}
		if err := writeFile(filepath.Join(c.dir, name), data, 0o600); err != nil {
			return "", err
		}
	}
	_, err = c.run(ctx, l.tools.getGoPath(), "vet", "./...")
	if failure, ok := errors.AsType[*toolError](err); ok {
		return strings.ReplaceAll(failure.Error(), path, m.Path), nil
	}
	return "", err
}

func readModfile(name string) (*modfile.File, error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return modfile.Parse(name, data, nil)
}

func (w *Workspace) generateGoMod(v snapshot, m Standalone) ([]byte, error) {
	file := &modfile.File{}
	errs := []error{file.AddModuleStmt(m.Path), file.AddGoStmt(strings.TrimPrefix(version.Lang(v.lib.tools.Version), "go") + ".0")}
	replaced, err := w.listReplacements()
	if err != nil {
		return nil, err
	}
	godebug, err := w.MergeGodebug(m.Godebug)
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(godebug)) {
		errs = append(errs, file.AddGodebug(key, godebug[key]))
	}
	required := map[string]*modfile.Require{}
	closure := v.packages.computeClosure(m.Imports...)
	replaces := false
	for _, path := range closure.listPaths() {
		p := closure[path]
		if p.Std {
			continue
		}
		provider, release, _ := strings.Cut(p.Module, "@")
		if !hasPathPrefix(path, provider) {
			provider = ""
			replaces = true
			for old := range replaced {
				if hasPathPrefix(path, old) && len(old) > len(provider) {
					provider = old
				}
			}
			_, major, _ := module.SplitPathVersion(provider)
			release = cmp.Or(module.PathMajorPrefix(major), "v0") + ".0.0"
		}
		isDirect := slices.Contains(m.Imports, path) || (required[provider] != nil && !required[provider].Indirect)
		required[provider] = &modfile.Require{Mod: module.Version{Path: provider, Version: release}, Indirect: !isDirect}
	}
	delete(required, "") // the go command reports a package that has no module
	file.SetRequireSeparateIndirect(slices.Collect(maps.Values(required)))
	for _, old := range slices.Sorted(maps.Keys(replaced)) {
		if replaces { // the user's modules may require any of the others
			errs = append(errs, file.AddReplace(old, "", replaced[old].Path, replaced[old].Version))
		}
	}
	file.Cleanup()
	return modfile.Format(file.Syntax), errors.Join(errs...)
}

// listReplacements returns the replacement of each module path: the user's modules, their replace
// directives, and the pins. Directories are absolute.
func (w *Workspace) listReplacements() (map[string]module.Version, error) {
	m, err := w.loadModuleConfig()
	if err != nil {
		return nil, err
	}
	found := map[string]module.Version{}
	add := func(dir string, replaces []*modfile.Replace) {
		for _, r := range replaces {
			found[r.Old.Path] = r.New
			if r.New.Version == "" && !filepath.IsAbs(r.New.Path) {
				found[r.Old.Path] = module.Version{Path: filepath.Join(dir, r.New.Path)}
			}
		}
	}
	for _, dir := range m.dirs {
		file, err := readModfile(filepath.Join(dir, "go.mod"))
		if err != nil {
			return nil, err
		}
		add(dir, file.Replace)
	}
	add(m.root, m.replaces)
	for i, dir := range m.dirs {
		found[m.paths[i]] = module.Version{Path: dir}
	}
	for path, pinned := range m.pins {
		found[path] = module.Version{Path: path, Version: pinned}
	}
	return found, nil
}

// relativizeReplacements returns goMod with its replacement directories relative to
// dir, so that they can be moved together.
func relativizeReplacements(dir string, goMod []byte) ([]byte, error) {
	file, err := modfile.Parse("go.mod", goMod, nil)
	if err != nil {
		return nil, err
	}
	for _, r := range file.Replace {
		if relative, relErr := filepath.Rel(dir, r.New.Path); relErr == nil && r.New.Version == "" {
			relative = filepath.ToSlash(relative)
			if !modfile.IsDirectoryPath(relative) {
				relative = "./" + relative
			}
			err = errors.Join(err, file.AddReplace(r.Old.Path, "", relative, ""))
		}
	}
	return modfile.Format(file.Syntax), err
}

package toolchain

import (
	"cmp"
	"errors"
	"fmt"
	"go/build"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/mod/module"

	"gotestcell/internal/display/interop"
)

// Plugin code addresses its globals through R15, which some assembly clobbers, such as that of
// github.com/cespare/xxhash. Such a package has a build tag that selects a Go implementation, but a
// tag applies to all packages and would make the standard library differ from the worker's. So the
// package's module is replaced by a copy in which the tag is already applied. gonb's module is likewise
// replaced, by a copy whose display functions work here.

// portableDir contains the copies, each in the subdirectory path@version.
const portableDir = "gotestcell-portable"

var (
	portableTags   = []string{"purego", "noasm", "nosimd", "generic"}
	constraintLine = regexp.MustCompile(`(?m)^//(go:build|\s*\+build)\s.*$`)
)

func (p listedPackage) hasIncompatibleAssembly() bool {
	return p.Error != nil && strings.Contains(p.Error.Err, "when dynamic linking, R15 is clobbered")
}

// makePortable makes later commands use the Go implementation of p instead of its assembly.
func (f *fetcher) makePortable(w *Workspace, p listedPackage) error {
	errIncompatible := fmt.Errorf("cannot link package %s into a plugin: its assembly clobbers R15, and none of the build tags %s "+
		"selects a Go implementation in a fetched module; try a newer version with %%get\n%w",
		p.ImportPath, strings.Join(portableTags, ", "), joinPackageErrors([]listedPackage{p}))
	if p.getModuleVersion() == "" || p.Module.Dir == "" {
		return errIncompatible
	}
	return f.editModuleCopy(w, p, func(packageDir string) error {
		changed, err := applyPortableTags(f.index.newBuildContext(), packageDir)
		if err == nil && !changed && p.Dir == packageDir {
			return errIncompatible
		}
		return err
	})
}

// isOriginalGonbui reports whether p is gonbui, in a module that can be replaced and is not a copy yet.
func (p listedPackage) isOriginalGonbui() bool {
	return p.ImportPath == interop.GonbuiPath && p.Module != nil && p.Module.Version != "" &&
		!strings.Contains(filepath.ToSlash(p.Dir), "/"+portableDir+"/")
}

// patchGonbui makes later commands use a copy of p whose output reaches the worker.
func (f *fetcher) patchGonbui(w *Workspace, p listedPackage) error {
	const fileName = "gonbui.go"
	source, err := os.ReadFile(filepath.Join(p.Dir, fileName))
	if err != nil {
		return err
	}
	return f.editModuleCopy(w, p, func(packageDir string) error {
		return writeFile(filepath.Join(packageDir, fileName), []byte(interop.PatchGonbui(string(source))), 0o600)
	})
}

// editModuleCopy replaces the module of p by a copy, after calling edit with the directory of p in it.
func (f *fetcher) editModuleCopy(w *Workspace, p listedPackage, edit func(packageDir string) error) error {
	copied := filepath.Join(f.dir, portableDir, cmp.Or(p.getModuleVersion(), p.Module.Path+"@"+p.Module.Version))
	if !exists(copied) {
		if err := copyModule(copied, p.Module.Dir, p.Module.Path); err != nil {
			return errors.Join(err, os.RemoveAll(copied))
		}
	}
	if err := edit(filepath.Join(copied, strings.TrimPrefix(p.Dir, p.Module.Dir))); err != nil {
		return err
	}
	w.mu.Lock()
	w.portable[module.Version{Path: p.Module.Path, Version: p.Module.Version}] = copied
	w.mu.Unlock()
	return f.writeWork(w)
}

func copyModule(to, from, path string) error {
	if err := os.CopyFS(to, os.DirFS(from)); err != nil || exists(filepath.Join(to, "go.mod")) {
		return err
	}
	return writeFile(filepath.Join(to, "go.mod"), []byte("module "+path+"\n"), 0o600)
}

// applyPortableTags edits dir so that it builds the files that portableTags would select.
func applyPortableTags(defaultContext build.Context, dir string) (changed bool, err error) {
	portable := defaultContext
	portable.BuildTags = portableTags
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		before, _ := defaultContext.MatchFile(dir, entry.Name()) // the go command reports a file that cannot be read
		after, _ := portable.MatchFile(dir, entry.Name())
		switch name := filepath.Join(dir, entry.Name()); {
		case before && !after:
			changed = true
			err = errors.Join(err, os.Remove(name))
		case after && !before:
			source, readErr := os.ReadFile(name)
			err = errors.Join(err, readErr, writeFile(name, constraintLine.ReplaceAll(source, []byte("//")), 0o600))
		}
	}
	return changed, err
}

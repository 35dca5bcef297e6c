package toolchain

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// makeAbsolute resolves dir against the notebook's directory.
func (w *Workspace) makeAbsolute(dir string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(w.dir, dir)
	}
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return dir
	}
	return absolute
}

// addLocalModule adds the module in dir to the notebook's workspace, as %get ./dir does.
func (w *Workspace) addLocalModule(dir string) error {
	absolute := w.makeAbsolute(dir)
	if !exists(filepath.Join(absolute, "go.mod")) {
		return fmt.Errorf("%s is not a module: %s does not exist", dir, filepath.Join(absolute, "go.mod"))
	}
	m, err := w.loadModuleConfig()
	if err != nil || slices.Contains(m.dirs, absolute) {
		return err
	}
	if err := m.readModule(filepath.Join(absolute, "go.mod"), os.ReadFile); err != nil {
		return err
	}
	modulePath := m.paths[len(m.dirs)]
	if index := slices.Index(m.paths, modulePath); index < len(m.dirs) {
		return fmt.Errorf("cannot add %s: the module %s is already in %s", dir, modulePath, m.dirs[index])
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.pins, modulePath)
	w.addedModuleDirs = append(w.addedModuleDirs, absolute)
	return nil
}

// findImportPath returns the import path of the package in dir, which is absolute.
func (m *moduleConfig) findImportPath(dir string) (string, error) {
	if !exists(dir) {
		return "", fmt.Errorf("the directory %s does not exist", dir)
	}
	moduleDir := filepath.Dir(findInAncestors(dir, "go.mod"))
	index := slices.Index(m.dirs, moduleDir)
	if index < 0 {
		return "", fmt.Errorf("%s is not in the notebook's module; add the directory of its go.mod with %%get", dir)
	}
	relative, err := filepath.Rel(moduleDir, dir)
	return path.Join(m.paths[index], filepath.ToSlash(relative)), err
}

package toolchain

import (
	"go/ast"
	"go/types"

	"gotestcell/internal/bug"
	"gotestcell/internal/engine/instrument"
)

// checkedVersion is a version of a local package with its syntax and types.
type checkedVersion struct {
	version *localVersion
	pkg     *instrument.Package
}

// ListLocalVersions returns a hash of the inputs of each local package's current version, by the path of
// that version. It omits the packages that have not been compiled.
func (w *Workspace) ListLocalVersions() map[string]string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var versions map[string]string
	for importPath := range w.locals {
		path := w.getCurrentPath(importPath)
		if compiled := w.packages[path]; compiled != nil && compiled.local != nil {
			if versions == nil {
				versions = map[string]string{}
			}
			versions[path] = compiled.local.key
		}
	}
	return versions
}

// CheckLocalVersion returns the syntax and the types of the source from which the version at path was
// compiled. Keeping those of every version would take far more memory than its text.
func (w *Workspace) CheckLocalVersion(path string) (files []*ast.File, info *types.Info) {
	compiled := w.getPackage(path)
	if compiled == nil || compiled.local == nil {
		return nil, &types.Info{}
	}
	pkg, err := w.takeCheckedPackage(compiled.local)
	if err != nil {
		bug.Reportf("checking the compiled package %s again: %v", path, err)
		return nil, &types.Info{}
	}
	for _, file := range pkg.Files {
		files = append(files, file.Syntax)
	}
	return files, pkg.Info
}

// takeCheckedPackage returns the syntax and the types of version. It checks the source again unless w.lastChecked has them.
func (w *Workspace) takeCheckedPackage(version *localVersion) (*instrument.Package, error) {
	if last := w.lastChecked.Load(); last != nil && last.version == version {
		w.lastChecked.CompareAndSwap(last, nil)
		return last.pkg, nil
	}
	return w.checkLocal(version.job, version.readFile)
}

// readFile returns the text that the file at path had when v was compiled.
func (v *localVersion) readFile(path string) ([]byte, error) { return []byte(v.texts[path]), nil }

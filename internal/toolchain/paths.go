package toolchain

import (
	"context"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"gotestcell/internal/symbol"
)

// maxVisitedFiles bounds the search for a module's packages, because its directory may contain any
// number of data files.
const maxVisitedFiles = 20_000

// Paths returns sorted import paths, without fetching: the public packages that are compiled, the
// pinned modules, and the packages of the enclosing module.
func (w *Workspace) Paths() []string {
	v, err := w.takeSnapshot(context.Background(), nil)
	if err != nil {
		return nil // Resolve reports the cause
	}
	paths := slices.Clone(v.index.public)
	for path, p := range v.packages {
		if !p.Std && !symbol.IsMangled(path) && !strings.Contains("/"+path+"/", "/internal/") && !strings.HasPrefix(path, "gotestcell/") {
			paths = append(paths, path)
		}
	}
	if m, err := w.loadModuleConfig(); err == nil {
		for pinned := range m.pins {
			paths = append(paths, pinned)
		}
		for i, dir := range m.dirs {
			paths = append(paths, findPackages(os.DirFS(dir), m.paths[i])...)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func findPackages(module fs.FS, modulePath string) (paths []string) {
	visitedCount := 0
	_ = fs.WalkDir(module, ".", func(file string, entry fs.DirEntry, err error) error {
		visitedCount++
		if visitedCount > maxVisitedFiles {
			return fs.SkipAll
		}
		switch name := path.Base(file); {
		case err != nil || file == ".":
		case entry.IsDir() && (strings.ContainsAny(name[:1], "._") || name == "testdata" || name == "vendor"):
			return fs.SkipDir
		case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			paths = append(paths, path.Join(modulePath, path.Dir(file)))
		}
		return nil
	})
	return paths
}

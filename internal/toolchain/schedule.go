package toolchain

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
)

// sortByCriticalPath sorts paths, which are among listedPackages, so that the longest chain of compilations
// starts first. The go command compiles the earliest argument whose imports are ready. With -dynlink a compiler
// uses one processor, so a large package that started last would leave the others idle.
//
// The cost of a package is the size of its source, plus the highest cost among its importers.
func sortByCriticalPath(paths []string, listedPackages []listedPackage) {
	costs := map[string]int64{}
	for _, p := range slices.Backward(listedPackages) { // importers first
		if p.Standard {
			continue // the library has compiled it
		}
		costs[p.ImportPath] += p.measureSourceSize()
		for _, imported := range p.Imports {
			costs[imported] = max(costs[imported], costs[p.ImportPath])
		}
	}
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(costs[b], costs[a]) })
}

// measureSourceSize returns the total size of the Go files of p, in bytes.
func (p listedPackage) measureSourceSize() (size int64) {
	for _, name := range slices.Concat(p.GoFiles, p.CgoFiles) {
		if info, err := os.Stat(filepath.Join(p.Dir, name)); err == nil { // the go command reports an error
			size += info.Size()
		}
	}
	return size
}

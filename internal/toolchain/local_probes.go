package toolchain

import (
	"maps"
	"slices"

	"gotestcell/internal/engine/cover"
	"gotestcell/internal/engine/instrument"
)

// SetProbes selects the optional instrumentation of local packages. It must precede the first import.
func (w *Workspace) SetProbes(probes instrument.Probes) { w.probes = probes }

// CoveredPackage is a local package with the statements that its counters report.
type CoveredPackage struct {
	ImportPath, Dir string
	Files           []cover.File
}

// ListCompiledPackages returns the current version of each local package. Its Files are empty without counters.
func (w *Workspace) ListCompiledPackages() (packages []CoveredPackage) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, path := range slices.Sorted(maps.Keys(w.locals)) {
		if compiled := w.packages[w.getCurrentPath(path)]; compiled != nil && compiled.local != nil {
			packages = append(packages, CoveredPackage{path, compiled.Dir, compiled.local.coverFiles})
		}
	}
	return packages
}

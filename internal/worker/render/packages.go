package render

import (
	"sync"

	"gotestcell/internal/symbol"
)

// localPackages is the set of the import paths of the loaded local packages.
var localPackages sync.Map

// RegisterLocalPackage makes the unexported fields that the package importPath declares visible.
func RegisterLocalPackage(importPath string) { localPackages.Store(symbol.Strip(importPath), true) }

// IsUserPackage reports whether importPath is the notebook or a local package, as opposed to a library.
func IsUserPackage(importPath string) bool {
	_, isLocal := localPackages.Load(symbol.Strip(importPath))
	return isLocal || importPath == "main"
}

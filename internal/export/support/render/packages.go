package render

import (
	"path"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
)

// IsUserPackage reports whether importPath is in this module or in one that a directory replaces, as
// opposed to a library.
func IsUserPackage(importPath string) bool {
	type marker struct{}
	modules := []string{"main", path.Dir(path.Dir(reflect.TypeFor[marker]().PkgPath()))}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dependency := range info.Deps {
			if dependency.Replace != nil && !strings.HasPrefix(dependency.Replace.Version, "v") {
				modules = append(modules, dependency.Path)
			}
		}
	}
	return slices.ContainsFunc(modules, func(module string) bool { return strings.HasPrefix(importPath+"/", module+"/") })
}

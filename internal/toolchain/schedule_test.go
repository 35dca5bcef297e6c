package toolchain

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheLongestChainIsCompiledFirst(t *testing.T) {
	dir := t.TempDir()
	newPackage := func(path string, size int, imports ...string) listedPackage {
		fileTree{path + ".go": strings.Repeat("\n", size)}.writeTo(t, dir)
		return listedPackage{ImportPath: path, Dir: dir, GoFiles: []string{path + ".go"}, Imports: imports}
	}
	listedPackages := []listedPackage{
		newPackage("small", 10), newPackage("medium", 300), newPackage("base", 5), newPackage("large", 900, "base"),
		newPackage("root", 20, "small", "medium", "large", "base"),
	}
	paths := []string{"root", "small", "medium", "large", "base"}
	sortByCriticalPath(paths, listedPackages)
	assert.Equal(t, []string{"base", "large", "medium", "small", "root"}, paths)
}

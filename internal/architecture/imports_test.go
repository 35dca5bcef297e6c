// Package architecture_test checks the module's import graph against its layers, and that knowledge of libraries
// and of the runtime stays in its package.
package architecture_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	modulePrefix = "gotestcell/"
	moduleRoot   = "../.."
	yaegiPrefix  = "github.com/traefik/yaegi/"
)

// A layer is a set of directory trees. A package belongs to the layer with its longest prefix.
type layer []string

// kernelLayers are those of the kernel process, from the top. A package may import its own layer,
// lower layers and sharedLayer.
var kernelLayers = []layer{
	{"cmd/gotestcell", "internal/bench", "internal/conformance", "internal/frontend/jupyterclient/jupytertest", "kernelspec"},
	{"internal/frontend"},
	{"kernel", "internal/export", "testrunner/report", "testrunner/live", "testrunner/service", "internal/shell/shelltest"},
	{"internal/upstream"},
	{"internal/nbexec"},
	{"internal/shell"},
	{"magic"},
	{"testrunner"},
	{"internal/debugger"},
	{"isolate"},
	{"internal/dataflow"},
	{"internal/history"},
	{"internal/session"},
	{"internal/workerclient", "internal/engine", "internal/toolchain", "internal/cellsyntax", "internal/fingerprint", "internal/notebook"},
	{"internal/analysis", "internal/lazyregexp", "internal/sliceset", "internal/suggest", "internal/tempfile", "internal/profiler", "internal/benchcompare"},
}

// workerLayer may import only itself, sharedLayer and yaegi: a plugin cannot be loaded beside another
// version of one of its packages, so any other module would be unavailable to cells.
var workerLayer = layer{"cmd/gotestcell-worker", "internal/worker"}

// sharedLayer is linked into both processes, or into cells. It may import only itself.
var sharedLayer = layer{
	"internal/wire", "internal/output", "internal/symbol", "internal/graph", "internal/procgroup", "internal/bug",
	"internal/display", "internal/rt", "internal/engine/yaegi/instances", "internal/worker/render", "internal/worker/goruntime/traceback",
	"internal/worker/procstate/settings",
}

var (
	allLayers   = append(slices.Clone(kernelLayers), workerLayer, sharedLayer)
	workerIndex = len(kernelLayers)
	sharedIndex = workerIndex + 1
)

// findLayer returns the index in allLayers of the package in dir, or -1.
func findLayer(dir string) int {
	index := -1
	longest := 0
	for i, trees := range allLayers {
		for _, tree := range trees {
			if len(tree) > longest && strings.HasPrefix(dir+"/", tree+"/") {
				index = i
				longest = len(tree)
			}
		}
	}
	return index
}

// checkImport returns the rule that the package in dir breaks by importing importPath, or "".
func checkImport(dir, importPath string) string {
	from := findLayer(dir)
	if from < 0 {
		return "the package is in no layer"
	}
	importedDir, isInModule := strings.CutPrefix(importPath, modulePrefix)
	if !isInModule {
		host, _, _ := strings.Cut(importPath, "/")
		isAllowed := from < workerIndex || (from == workerIndex && strings.HasPrefix(importPath, yaegiPrefix))
		if strings.Contains(host, ".") && !isAllowed {
			return "the worker links no third-party module but yaegi"
		}
		return ""
	}
	switch to := findLayer(importedDir); {
	case to == from || to == sharedIndex:
		return ""
	case from >= workerIndex:
		return "the worker and the shared packages import only shared packages"
	case to == workerIndex:
		return "the kernel does not import the worker's packages"
	case to < from:
		return "imports point to lower layers"
	}
	return ""
}

// forEachSourceFile parses the files of every platform, except test files. name is relative to the module's root.
func forEachSourceFile(t *testing.T, visit func(name string, file *ast.File)) {
	fileCount := 0
	err := filepath.WalkDir(moduleRoot, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		isIgnored := slices.Contains([]string{"testdata", "node_modules", "examples"}, entry.Name()) || strings.ContainsAny(entry.Name()[:1], "._")
		if entry.IsDir() && isIgnored && name != moduleRoot {
			return filepath.SkipDir
		}
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		visit(strings.TrimPrefix(filepath.ToSlash(name), moduleRoot+"/"), file)
		fileCount++
		return nil
	})
	require.NoError(t, err)
	require.NotZero(t, fileCount)
}

func TestImportsFollowLayers(t *testing.T) {
	forEachSourceFile(t, func(name string, file *ast.File) {
		for _, spec := range file.Imports {
			importPath, _ := strconv.Unquote(spec.Path.Value) // the parser has validated it
			if rule := checkImport(path.Dir(name), importPath); rule != "" {
				t.Errorf("%s imports %s: %s", name, importPath, rule)
			}
		}
	})
}

func TestCheckImportRejectsViolations(t *testing.T) {
	for _, edge := range [][2]string{
		{"magic", "gotestcell/internal/shell"},
		{"internal/shell", "gotestcell/internal/frontend/console"},
		{"internal/session", "gotestcell/internal/worker/snapshot"},
		{"internal/worker", "gotestcell/internal/analysis/parse"},
		{"internal/worker/snapshot", "golang.org/x/sys/unix"},
		{"internal/wire", "gotestcell/internal/worker"},
		{"internal/wire", "github.com/google/uuid"},
		{"internal/unlisted", "fmt"},
	} {
		assert.NotEmpty(t, checkImport(edge[0], edge[1]), "%s imports %s", edge[0], edge[1])
	}
}

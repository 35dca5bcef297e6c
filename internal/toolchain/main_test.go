package toolchain

import (
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gotestcell/internal/symbol"
)

// sharedToolchain is a toolchain whose worker is the small one in testdata.
var sharedToolchain *Toolchain

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "toolchain-test-")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	source := filepath.Join(dir, "checkout")
	for from, to := range map[string]string{
		"../../go.mod":            "go.mod",
		"../../go.sum":            "go.sum",
		"../symbol/symbol.go":     "internal/symbol/symbol.go",
		"testdata/worker/main.go": "cmd/gotestcell-worker/main.go",
		"testdata/rt/rt.go":       "internal/rt/rt.go",
		"testdata/display/doc.go": "internal/display/doc.go",
	} {
		data, err := os.ReadFile(from)
		if err == nil {
			err = writeFile(filepath.Join(source, to), data, 0o644)
		}
		if err != nil {
			log.Panic(err)
		}
	}
	if sharedToolchain, err = Open(Options{Home: source, Cache: filepath.Join(dir, "cache")}); err != nil {
		log.Panic(err)
	}
	m.Run()
}

func newWorkspace(t testing.TB, dir string) *Workspace {
	return newWorkspaceWithToolchain(t, sharedToolchain, dir)
}

func newWorkspaceWithToolchain(t testing.TB, tools *Toolchain, dir string) *Workspace {
	w := tools.Workspace(dir)
	t.Cleanup(func() { require.NoError(t, w.Close()) })
	return w
}

var suffixMark = regexp.MustCompile(`@\w+`)

// newUnit returns a unit whose entry is run@0. In source, @x represents a suffix.
func newUnit(source string) Unit {
	addSuffixes := func(text string) string {
		return suffixMark.ReplaceAllStringFunc(text, func(index string) string { return symbol.Name("", index) })
	}
	entry := symbol.Name("run", source)
	text := []byte("package main\n" + addSuffixes(strings.ReplaceAll(source, "run@0", entry)))
	return Unit{Source: text, Imports: parseImports(text), Entry: entry}
}

// runUnits builds the units, loads them into one worker, and returns what they print.
func runUnits(t testing.TB, w *Workspace, sources ...string) string {
	t.Helper()
	worker, err := w.toolchain.EnsureWorker(t.Context(), nil)
	require.NoError(t, err)
	var paths []string
	for _, source := range sources {
		unit := newUnit(source)
		require.NoError(t, w.Resolve(t.Context(), unit.Imports, nil))
		plugin, err := w.Build(t.Context(), unit)
		require.NoError(t, err)
		paths = append(append(paths, plugin.Preload...), plugin.Path)
	}
	out, err := exec.CommandContext(t.Context(), worker, paths...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

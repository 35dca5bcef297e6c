// Package checktest runs golden tests on type-checked cells, without a worker.
//
// A golden file is a txtar archive. Each NAME.go section is a cell, and the NAME.out section after
// it is the expected output. With the -update flag, the tests rewrite the .out sections.
package checktest

import (
	"bytes"
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/symbol"
)

var update = flag.Bool("update", false, "rewrite the expected output in golden files")

// Packages implements check.Packages with export data from the go command.
type Packages struct{ types.Importer }

// NewPackages returns Packages whose positions are in fset.
func NewPackages(fset *token.FileSet) Packages {
	return Packages{importer.ForCompiler(fset, "gc", openExportData)}
}

// exportFiles caches the path of each package's export data, because one run of the go command costs more than a test.
var exportFiles sync.Map

// LocateExportData finds the export data of the packages that match patterns, and of their dependencies, with one go command.
func LocateExportData(patterns ...string) error {
	args := append([]string{"list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, patterns...)
	output, err := exec.Command("go", args...).Output()
	if err != nil {
		return fmt.Errorf("go list %s: %w", strings.Join(patterns, " "), err)
	}
	for line := range strings.Lines(string(output)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exportFiles.Store(path, file)
	}
	return nil
}

func openExportData(path string) (io.ReadCloser, error) {
	if _, ok := exportFiles.Load(path); !ok {
		if err := LocateExportData(path); err != nil {
			return nil, err
		}
	}
	file, _ := exportFiles.Load(path)
	return os.Open(fmt.Sprint(file))
}

// StdPackages implements check.Packages for the packages that golden files import implicitly.
func (Packages) StdPackages(name string) []string {
	return map[string][]string{
		"fmt":     {"fmt"},
		"list":    {"container/list"},
		"os":      {"os"},
		"rand":    {"crypto/rand", "math/rand", "math/rand/v2"},
		"scanner": {"go/scanner", "text/scanner"},
		"strings": {"strings"},
	}[name]
}

// NewNamespace returns an empty namespace that imports from Packages.
func NewNamespace() *check.Namespace {
	fset := token.NewFileSet()
	return check.NewNamespace(fset, NewPackages(fset))
}

// CheckCell parses code and checks it against ns. A syntax error fails the test.
func CheckCell(t testing.TB, ns *check.Namespace, code string) (*check.Cell, error) {
	t.Helper()
	file, err := parse.Parse(ns.FileSet(), parse.NewSource(code))
	require.NoError(t, err)
	return ns.Check(file, check.Options{})
}

// CommitCell checks code, which must be valid, and commits its definitions to ns.
func CommitCell(t testing.TB, ns *check.Namespace, code string) *check.Cell {
	t.Helper()
	cell, err := CheckCell(t, ns, code)
	require.NoError(t, err)
	cell.Namespace.Commit()
	return cell
}

// RunGoldenFiles runs a subtest for each testdata/*.txtar file. It calls formatCell for each cell
// in order, with one namespace per file, and compares the result with the expected output.
// Hashes are replaced by numbers, which are equal within a file exactly if the hashes are.
func RunGoldenFiles(t *testing.T, formatCell func(t *testing.T, ns *check.Namespace, code string) string) {
	paths, err := filepath.Glob("testdata/*.txtar")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
			expected := txtar.Parse(data)
			actual := &txtar.Archive{Comment: expected.Comment}
			ns := NewNamespace()
			numbers := hashNumbers{}
			for _, section := range expected.Files {
				if name, isCell := strings.CutSuffix(section.Name, ".go"); isCell {
					output := numbers.replaceHashes(formatCell(t, ns, string(section.Data)))
					actual.Files = append(actual.Files, section, txtar.File{Name: name + ".out", Data: []byte(output)})
				}
			}
			require.NotEmpty(t, actual.Files, "%s has no .go section", path)
			if *update {
				require.NoError(t, os.WriteFile(path, txtar.Format(actual), 0o600))
				return
			}
			assert.Equal(t, string(data), string(txtar.Format(actual)), "run with -update to accept the new output")
		})
	}
}

// hashNumbers maps each symbol suffix to its rank in order of first occurrence.
type hashNumbers map[string]int

func (h hashNumbers) replaceHashes(text string) string {
	return symbol.Suffix.ReplaceAllStringFunc(text, func(suffix string) string {
		if h[suffix] == 0 {
			h[suffix] = len(h) + 1
		}
		return fmt.Sprintf("#%d", h[suffix])
	})
}

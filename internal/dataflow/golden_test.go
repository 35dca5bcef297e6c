package dataflow_test

import (
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"gotestcell/internal/dataflow"
	"gotestcell/internal/history"
	"gotestcell/internal/nbexec"
	"gotestcell/internal/notebook"
	"gotestcell/internal/session"
	"gotestcell/internal/shell/shelltest"
	"gotestcell/internal/upstream"
)

var update = flag.Bool("update", false, "rewrite the golden section of each file in testdata")

// newNotebook returns a notebook in a new directory, whose cells have the IDs c1, c2 and so on.
func newNotebook(t testing.TB, sources []string) *notebook.Notebook {
	file := &notebook.Notebook{Path: filepath.Join(t.TempDir(), "notebook.ipynb")}
	for i, source := range sources {
		file.Cells = append(file.Cells, &notebook.Cell{ID: fmt.Sprint("c", i+1), Position: i + 1, Type: "code", Source: source})
	}
	return file
}

// analyzeNotebook builds the static log of file. It starts no worker.
func analyzeNotebook(t testing.TB, file *notebook.Notebook) *upstream.Analysis {
	tools, err := shelltest.Toolchain()
	require.NoError(t, err)
	analyzer, err := nbexec.NewAnalyzer(file, session.Options{Toolchain: tools}, io.Discard)
	require.NoError(t, err)
	t.Cleanup(analyzer.Close)
	analysis, err := upstream.Analyze(t.Context(), analyzer, file)
	require.NoError(t, err)
	for _, cell := range analysis.Cells {
		require.NoError(t, cell.Err, cell.Source)
	}
	return analysis
}

// TestGoldenLogs compares the log, the slices and the dependents of each notebook in testdata with
// the last section of its file. The other sections are the cells.
func TestGoldenLogs(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txtar")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := txtar.ParseFile(path)
			require.NoError(t, err)
			golden := &archive.Files[len(archive.Files)-1]
			var sources []string
			for _, section := range archive.Files[:len(archive.Files)-1] {
				sources = append(sources, string(section.Data))
			}
			actual := formatAnalysis(analyzeNotebook(t, newNotebook(t, sources)))
			if *update {
				golden.Data = []byte(actual)
				require.NoError(t, os.WriteFile(path, txtar.Format(archive), 0o666))
			}
			assert.Equal(t, string(golden.Data), actual)
		})
	}
}

// formatAnalysis writes a read as the resource and the number of the cell that wrote it.
func formatAnalysis(analysis *upstream.Analysis) string {
	var executions []*history.Execution
	for _, cell := range analysis.Cells {
		executions = append(executions, cell.Execution)
	}
	var text strings.Builder
	for _, execution := range executions {
		fields := map[string][]string{}
		for _, read := range execution.Reads {
			if read.Version != nil && (read.Def == nil || read.Kind == history.Definition) {
				fields["reads"] = append(fields["reads"], fmt.Sprintf("%s@%d", formatResource(read.Version.Resource), read.Version.Writer.Index))
			}
		}
		slices.Sort(fields["reads"])
		for _, version := range execution.Writes {
			field := "writes"
			if version.IsDeclaration {
				field = "declares"
			}
			fields[field] = append(fields[field], formatResource(version.Resource))
		}
		for _, member := range dataflow.Slice(analysis.Log, execution) {
			if member != execution {
				fields["slice"] = append(fields["slice"], fmt.Sprint(member.Index))
			}
		}
		for _, dependent := range dataflow.Dependents(executions, execution) {
			fields["dependents"] = append(fields["dependents"], fmt.Sprint(dependent.Index))
		}
		fmt.Fprint(&text, execution.Index)
		for _, field := range []string{"declares", "writes", "reads", "slice", "dependents"} {
			if values := slices.Compact(fields[field]); len(values) > 0 {
				fmt.Fprintf(&text, " %s[%s]", field, strings.Join(values, " "))
			}
		}
		text.WriteString("\n")
	}
	return text.String()
}

func formatResource(resource history.Resource) string {
	switch resource.Kind {
	case history.Variable, history.Definition:
		return resource.Name
	case history.Heap:
		return "heap"
	}
	return resource.Kind.String() + ":" + resource.Name
}

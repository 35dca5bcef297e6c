package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"gotestcell/internal/notebook"
)

// getMagicPattern matches the %get magic, which requires the network.
var getMagicPattern = regexp.MustCompile(`(?m)^%get\b`)

func TestExamplesPassTheirTests(t *testing.T) {
	dir := t.TempDir() // the examples write files
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join("..", "..", "examples"))))
	paths, err := notebook.Find(dir)
	require.NoError(t, err)
	paths = slices.DeleteFunc(paths, func(path string) bool {
		file, err := notebook.Read(path)
		require.NoError(t, err)
		fetchesModule := slices.ContainsFunc(file.Cells, func(cell *notebook.Cell) bool {
			return cell.Type == "code" && getMagicPattern.MatchString(cell.Source)
		})
		if fetchesModule {
			t.Logf("%s is skipped, because it fetches a module", filepath.Base(path))
		}
		return fetchesModule
	})
	require.NotEmpty(t, paths)
	command := exec.CommandContext(t.Context(), "gotestcell", append([]string{"test"}, paths...)...) // TestMain has added it to PATH
	command.Env = append(os.Environ(), "GOPROXY=off")
	output, err := command.CombinedOutput()
	t.Logf("%s", output)
	require.NoError(t, err)
}

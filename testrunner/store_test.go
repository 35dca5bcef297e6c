package testrunner

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// testdata/store_v1/result.json has the encoding and the hashes of the first release. Never regenerate it.
func TestVersion1ResultLoadsCompletely(t *testing.T) {
	t.Setenv("SALES_FIXTURE_SET", "north")
	directory := t.TempDir()
	require.NoError(t, os.CopyFS(directory, os.DirFS("testdata/store_v1")))
	fixture, err := os.ReadFile(filepath.Join(directory, "result.json"))
	require.NoError(t, err)
	resultPath := filepath.Join(directory, ".testcell", "sales", "check.json")
	require.NoError(t, os.MkdirAll(filepath.Dir(resultPath), 0o777))
	require.NoError(t, os.WriteFile(resultPath, fixture, 0o666))
	notebookPath := filepath.Join(directory, "sales.ipynb")
	loadResult := func() Result {
		results, warning := LoadStoredResults(notebookPath)
		require.NoError(t, warning)
		require.Len(t, results, 1)
		return results[0]
	}

	result := loadResult()
	assert.False(t, result.Stale, result.Reason)
	assert.Equal(t, "✗ 1/2", result.Badge())

	// Saving it again gives the same bytes, so no field was lost or renamed.
	entry, err := readStoredResult(resultPath)
	require.NoError(t, err)
	require.NoError(t, os.Remove(resultPath))
	require.NoError(t, store{dir: directory, notebook: notebookPath}.save(entry))
	saved, err := os.ReadFile(resultPath)
	require.NoError(t, err)
	assert.Equal(t, string(fixture), string(saved))

	t.Setenv("SALES_FIXTURE_SET", "south")
	assert.Equal(t, "$SALES_FIXTURE_SET changed", loadResult().Reason)
	require.NoError(t, os.WriteFile(filepath.Join(directory, "data", "sales.csv"), nil, 0o666))
	assert.Equal(t, "the file data changed", loadResult().Reason)
}

package export

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestManifestRecordsFilesWrittenAfterAFailure(t *testing.T) {
	dir := t.TempDir()
	e := &exporter{options: Options{Out: dir}}
	manifestPath := filepath.Join(dir, manifestName)
	// The file system rejects this name, but only once its directory exists.
	longName := "data/" + strings.Repeat("a", 300)
	files := map[string][]byte{longName: []byte("a"), "b.go": []byte("b")}
	require.Error(t, e.writeFiles(files, nil, manifestPath))

	delete(files, longName)
	files["b.go"] = []byte("edited")
	require.NoError(t, e.writeFiles(files, nil, manifestPath))
	require.Empty(t, e.rejections)
	actual, err := os.ReadFile(filepath.Join(dir, "b.go"))
	require.NoError(t, err)
	require.Equal(t, "edited", string(actual))
}

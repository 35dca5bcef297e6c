package toolchain

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDamagedPluginIsRebuilt(t *testing.T) {
	source := "func run@0() { println(\"intact\") }"
	for name, corrupt := range map[string]func([]byte) []byte{
		"truncated": func(data []byte) []byte { return data[:len(data)/2] },
		"zeroed":    func(data []byte) []byte { return make([]byte, len(data)) },
	} {
		plugin, err := newWorkspace(t, t.TempDir()).Build(t.Context(), newUnit(source))
		require.NoError(t, err)
		data, err := os.ReadFile(plugin.Path)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(plugin.Path, corrupt(data), 0o600))
		assert.Equal(t, "intact\n", runUnits(t, newWorkspace(t, t.TempDir()), source), name)
	}
}

func TestDamagedLibraryFileIsRebuilt(t *testing.T) {
	lib := &library{tools: sharedToolchain.library().tools, cache: &cache{dir: t.TempDir()}}
	lib.dir = lib.cache.getPath("libraries", "a")
	files := fileTree{indexName: "index", "packages/a.a": "archive"}
	buildCount := 0
	ensureIndex := func() {
		_, err := lib.ensureFile(t.Context(), indexName, nil, "", func(command) error {
			buildCount++
			files.writeTo(t, lib.dir)
			return nil
		})
		require.NoError(t, err)
	}
	ensureIndex()
	require.True(t, touch(filepath.Join(lib.dir, "packages/a.a")))
	ensureIndex()
	assert.Equal(t, 1, buildCount, "a new modification time is no damage")
	for i, name := range []string{"packages/a.a", indexName, manifestName} {
		fileTree{name: "{"}.writeTo(t, lib.dir)
		ensureIndex()
		assert.Equal(t, 2+i, buildCount, name)
	}
}

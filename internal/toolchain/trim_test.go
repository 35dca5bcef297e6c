package toolchain

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCacheIsPrivate(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Chmod(dir, 0o777))
	_, err := openCache(dir)
	require.NoError(t, err)
	info, err := os.Stat(dir)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())
}

func TestCacheNeedsNoHome(t *testing.T) {
	tempDir := t.TempDir()
	for name, value := range map[string]string{"HOME": "", "XDG_CACHE_HOME": "", "GOTESTCELL_CACHE": "", "TMPDIR": tempDir} {
		t.Setenv(name, value)
	}
	c, err := openCache("")
	require.NoError(t, err)
	assert.Equal(t, tempDir, filepath.Dir(c.dir))
}

func TestOnlyOrphanedDirsAreRemoved(t *testing.T) {
	c := &cache{dir: t.TempDir()}
	locked, err := c.newScratchDir()
	require.NoError(t, err)
	orphaned, err := c.newScratchDir()
	require.NoError(t, err)
	require.NoError(t, orphaned.lock.Unlock())
	c.removeOrphanedDirs()
	assert.DirExists(t, locked.dir)
	assert.NoDirExists(t, orphaned.dir)
	require.NoError(t, locked.remove())
}

func TestTrimRemovesTheOldestThatIsNotInUse(t *testing.T) {
	c := &cache{dir: t.TempDir()}
	names := []string{"a", "b", "c", "d", "e"}
	for _, name := range names {
		fileTree{"plugins/" + name: "ten bytes.", "libraries/" + name + "/" + usersLock: ""}.writeTo(t, c.dir)
	}
	for age, name := range names {
		modTime := time.Now().Add(-time.Duration(age+1) * time.Hour)
		require.NoError(t, os.Chtimes(c.getPath("plugins", name), modTime, modTime))
		require.NoError(t, os.Chtimes(c.getPath("libraries", name), modTime, modTime))
	}
	user := flock.New(c.getPath("libraries", "e", usersLock))
	require.NoError(t, user.RLock())
	defer func() { require.NoError(t, user.Unlock()) }()

	c.trim(25)
	listRemaining := func(dir string) (names []string) {
		for _, info := range listNewestFirst(c.getPath(dir)) {
			names = append(names, info.Name())
		}
		return names
	}
	assert.Equal(t, []string{"a", "b"}, listRemaining("plugins"))
	assert.Equal(t, []string{"a", "b", "c", "e"}, listRemaining("libraries"))
}

func TestCachePreservesUnrelatedFiles(t *testing.T) {
	dir := fileTree{"tmp/thesis/draft.txt": "mine"}.writeTo(t, t.TempDir())
	require.NoError(t, os.Chmod(dir, 0o755))
	for range 2 {
		c, err := openCache(dir)
		require.NoError(t, err)
		c.removeOrphanedDirs()
		assert.Equal(t, filepath.Join(dir, "gotestcell"), c.dir)
	}
	assert.FileExists(t, filepath.Join(dir, "tmp", "thesis", "draft.txt"))
	info, err := os.Stat(dir)
	require.NoError(t, err)
	assert.EqualValues(t, 0o755, info.Mode().Perm())
}

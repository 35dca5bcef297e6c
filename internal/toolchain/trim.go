package toolchain

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

// The bounds of the cache. What is in use may exceed them.
const (
	maxPluginBytes = 1 << 30
	maxLibraries   = 3
	trimInterval   = 10 * time.Minute
	// gracePeriod protects a file from trimming between its creation or lookup and its use.
	gracePeriod = 5 * time.Minute
)

// A scratchDir is a temporary directory that is locked until it is removed or its process exits.
type scratchDir struct {
	dir  string
	lock *flock.Flock
}

const (
	ownerLock = "owner.lock"
	sweepLock = "tmp.lock" // the first file that is created in a cache
)

func (c *cache) newScratchDir() (*scratchDir, error) {
	// Hold sweepLock, so that removeOrphanedDirs cannot see the directory before it is locked.
	release, err := acquireLock(context.Background(), c.getPath(sweepLock))
	if err != nil {
		return nil, err
	}
	defer release()
	if err := os.MkdirAll(c.getPath("tmp"), 0o700); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(c.getPath("tmp"), "")
	if err != nil {
		return nil, err
	}
	s := &scratchDir{dir, flock.New(filepath.Join(dir, ownerLock))}
	return s, s.lock.Lock()
}

func (s *scratchDir) remove() error { return errors.Join(s.lock.Unlock(), os.RemoveAll(s.dir)) }

// removeOrphanedDirs removes the temporary directories of processes that have exited.
func (c *cache) removeOrphanedDirs() {
	guard := flock.New(c.getPath(sweepLock))
	if guard.Lock() != nil {
		return
	}
	defer func() { _ = guard.Unlock() }()
	for _, entry := range listNewestFirst(c.getPath("tmp")) {
		removeUnlessLocked(c.getPath("tmp", entry.Name()), ownerLock)
	}
}

func removeUnlessLocked(dir, lockName string) {
	owner := flock.New(filepath.Join(dir, lockName))
	if acquired, _ := owner.TryLock(); acquired {
		_ = os.RemoveAll(dir) // a failed removal is retried at the next start
		_ = owner.Unlock()
	}
}

// scheduleTrim trims the cache in the background, at most once per trimInterval.
func (c *cache) scheduleTrim() {
	marker := c.getPath("trimmed")
	if info, err := os.Stat(marker); err == nil && time.Since(info.ModTime()).Abs() < trimInterval {
		return
	}
	if os.WriteFile(marker, nil, 0o600) == nil {
		go c.trim(maxPluginBytes)
	}
}

func (c *cache) trim(pluginBytes int64) {
	for _, plugin := range listNewestFirst(c.getPath("plugins")) {
		pluginBytes -= plugin.Size()
		if pluginBytes < 0 && time.Since(plugin.ModTime()) > gracePeriod {
			_ = os.Remove(c.getPath("plugins", plugin.Name()))
		}
	}
	for i, library := range listNewestFirst(c.getPath("libraries")) {
		if i >= maxLibraries && time.Since(library.ModTime()) > gracePeriod {
			removeUnlessLocked(c.getPath("libraries", library.Name()), usersLock)
		}
	}
}

func listNewestFirst(dir string) []fs.FileInfo {
	entries, _ := os.ReadDir(dir) // dir may not exist yet
	var fileInfos []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			fileInfos = append(fileInfos, info)
		}
	}
	slices.SortFunc(fileInfos, func(a, b fs.FileInfo) int { return cmp.Compare(b.ModTime().UnixNano(), a.ModTime().UnixNano()) })
	return fileInfos
}

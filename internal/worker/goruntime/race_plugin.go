package goruntime

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"plugin"
	"runtime"
	"sync"
)

// The race detector has shadow memory only for the executable's data and for the heap's address range. It
// ignores a variable anywhere else, and also a lock, so a plugin's package-level variables would have both
// false negatives and false positives. The dynamic linker loads a library at the address that it was linked
// for, if that is free. So a race-built worker opens a copy that is linked for the upper half of that range.
const (
	raceHeapStart   = 0xc0 << 32
	racePluginStart = 0xd0 << 32
	raceHeapEnd     = 0xe0 << 32
	// pluginAlignment is the largest alignment of a segment.
	pluginAlignment = 2 << 20
)

// racePlugins is the allocator of that range.
var racePlugins struct {
	sync.Mutex
	copyPaths   map[string]string // by the path of the original
	nextAddress uint64
}

// OpenPlugin is plugin.Open. In a race-built worker on Linux, it also exposes the plugin's variables to
// the detector, for which it writes a file in tempDir.
func OpenPlugin(path, tempDir string) (*plugin.Plugin, error) {
	if !IsRaceEnabled || runtime.GOOS != "linux" {
		return plugin.Open(path)
	}
	copyPath, err := ensureRebasedCopy(path, tempDir)
	if err != nil {
		return nil, fmt.Errorf("rebasing %s for the race detector: %w", path, err)
	}
	return plugin.Open(copyPath)
}

// ensureRebasedCopy returns the path of the copy of the plugin at path.
func ensureRebasedCopy(path, tempDir string) (string, error) {
	racePlugins.Lock()
	defer racePlugins.Unlock()
	if copyPath := racePlugins.copyPaths[path]; copyPath != "" {
		return copyPath, nil
	}
	if racePlugins.copyPaths == nil {
		// The detector requires increasing addresses, and skips a later request for a part of this range.
		mapShadowMemory(raceHeapStart, raceHeapEnd-raceHeapStart)
		racePlugins.copyPaths = map[string]string{}
		racePlugins.nextAddress = racePluginStart
	}

	// The access log ignores a goroutine without a label.
	defer SetLabel(GetLabel())
	SetLabel(nil)
	image, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	end, err := rebaseLibrary(image, racePlugins.nextAddress)
	if err != nil {
		return "", err
	}
	if end > raceHeapEnd {
		return "", errors.New("the address range for plugins is full; %replay starts a new worker")
	}
	copyPath := filepath.Join(tempDir, fmt.Sprintf("%d-%x.so", os.Getpid(), racePlugins.nextAddress))
	if err := os.WriteFile(copyPath, image, 0o600); err != nil {
		return "", err
	}
	racePlugins.nextAddress = (end + 2*pluginAlignment) &^ (pluginAlignment - 1)
	racePlugins.copyPaths[path] = copyPath
	return copyPath, nil
}

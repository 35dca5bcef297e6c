package snapshot

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"runtime/debug"
	"strconv"
	"strings"
)

// TooLargeError reports that a snapshot would not fit in memory.
type TooLargeError struct {
	Name      string // the root that was being saved
	Needed    int64  // bytes, at least, for it and the roots before it
	Available int64
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("saving %s needs at least %d MB of memory, and %d MB is available", e.Name, e.Needed>>20, e.Available>>20)
}

// maxUncheckedBytes is the snapshot size up to which available memory is not queried.
const maxUncheckedBytes = 16 << 20

// memoryBudget counts a snapshot's bytes against limit. If limit is 0, it is measured on demand.
type memoryBudget struct {
	used, limit int64
	measured    bool // limit was measured, and can be measured again after a garbage collection
}

func (a *memoryBudget) reserve(size int64) bool {
	previouslyUsed := a.used
	a.used += size
	if a.limit == 0 {
		if a.used <= maxUncheckedBytes {
			return true
		}
		if isPaused { // measuring makes system calls
			return false
		}
		a.limit = previouslyUsed + GetUsableMemory()
		a.measured = true
	}
	if a.used > a.limit && a.measured {
		debug.FreeOSMemory()
		a.limit = previouslyUsed + GetUsableMemory()
		a.measured = false
	}
	return a.used <= a.limit
}

// GetUsableMemory returns 7/8 of the available memory; the rest is reserved for the cell.
func GetUsableMemory() int64 { return max(getAvailableMemory(os.DirFS("/"))/8*7, 1) }

// getAvailableMemory returns the minimum of the memory available in Linux and in the process's
// cgroups. Other systems swap instead of killing the process, and have no limit.
func getAvailableMemory(system fs.FS) int64 {
	available := int64(math.MaxInt64)
	if kilobytes, ok := readNumber(system, "proc/meminfo", "MemAvailable:"); ok {
		available = kilobytes << 10
	}
	groups, _ := fs.ReadFile(system, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) < 3 {
			continue
		}
		files, ok := cgroupFiles[parts[1]]
		for group := path.Clean("/" + parts[2]); ok; group, ok = path.Dir(group), group != "/" {
			directory := path.Join(files.mount, group) + "/"
			if limit, limited := readNumber(system, directory+files.limit, ""); limited {
				used, _ := readNumber(system, directory+files.usage, "")
				inactive, _ := readNumber(system, directory+"memory.stat", files.prefix+"inactive_file ")
				activeBytes, _ := readNumber(system, directory+"memory.stat", files.prefix+"active_file ")
				available = min(available, limit-max(used-inactive-activeBytes, 0)) // the page cache is reclaimable
			}
		}
	}
	return available
}

// cgroupFiles names the files of version 2 and version 1 control groups, by their controller.
var cgroupFiles = map[string]struct{ mount, limit, usage, prefix string }{
	"":       {"sys/fs/cgroup", "memory.max", "memory.current", ""},
	"memory": {"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"},
}

// readNumber returns the number after the label that starts one of the file's lines.
func readNumber(system fs.FS, file, label string) (int64, bool) {
	content, _ := fs.ReadFile(system, file)
	for line := range strings.Lines(string(content)) {
		if rest, ok := strings.CutPrefix(line, label); ok {
			number, err := strconv.ParseInt(strings.Trim(rest, " kB\n"), 10, 64)
			return number, err == nil
		}
	}
	return 0, false
}

// Package tempfile provides atomic writes. The name of a temporary file contains the id of its
// process, so that the next process to write in the directory can remove the files of one that was killed.
package tempfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

const prefix = ".gotestcell-partial-"

// cleanedDirs is the set of directories for which this process has called removeOrphans.
var cleanedDirs sync.Map

// NewName returns an unused file name in dir. The first call for dir removes its orphaned files.
func NewName(dir string) string {
	if _, isClean := cleanedDirs.LoadOrStore(dir, true); !isClean {
		removeOrphans(dir)
	}
	return fmt.Sprint(prefix, os.Getpid(), "-", rand.Text())
}

// WriteAtomically replaces the file at the slash-separated path name in root, and creates its directories.
func WriteAtomically(root *os.Root, name string, content []byte) error {
	dir := path.Dir(name)
	if err := root.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	tempName := path.Join(dir, NewName(filepath.Join(root.Name(), dir)))
	err := root.WriteFile(tempName, content, 0o666)
	if err == nil {
		err = root.Rename(tempName, name)
	}
	if err != nil {
		_ = root.Remove(tempName) // otherwise the next process removes it
	}
	return err
}

// removeOrphans removes the temporary files in dir whose processes have exited.
func removeOrphans(dir string) {
	entries, _ := os.ReadDir(dir) // the write reports an unusable directory
	for _, entry := range entries {
		suffix, isTemporary := strings.CutPrefix(entry.Name(), prefix)
		digits, _, _ := strings.Cut(suffix, "-")
		if pid, err := strconv.Atoi(digits); isTemporary && err == nil && hasExited(pid) {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // the next process retries
		}
	}
}

func hasExited(pid int) bool {
	process, err := os.FindProcess(pid)
	if err != nil {
		return true
	}
	defer func() { _ = process.Release() }()
	return errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}

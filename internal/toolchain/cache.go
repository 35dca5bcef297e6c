package toolchain

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"gotestcell/internal/tempfile"
)

// cache is the user's private directory of build artifacts:
//
//	export/     the module that an export is vetting
//	libraries/  the worker and the standard library, for each Go installation
//	plugins/    linked units
//	tmp/        a directory for each open workspace
type cache struct {
	dir            string
	noUserCacheDir bool // neither gotestcell nor the go command has a user cache directory
}

func openCache(dir string) (*cache, error) {
	if dir == "" {
		dir = os.Getenv("GOTESTCELL_CACHE")
	}
	// A cache is trimmed and made private, so use a subdirectory if dir contains unrelated files.
	if entries, _ := os.ReadDir(dir); len(entries) > 0 && !exists(filepath.Join(dir, sweepLock)) {
		dir = filepath.Join(dir, "gotestcell")
	}
	noUserCacheDir := false
	if dir == "" {
		parent, err := os.UserCacheDir()
		dir = filepath.Join(parent, "gotestcell")
		if err != nil || os.MkdirAll(dir, 0o700) != nil {
			noUserCacheDir = true
			dir = filepath.Join(os.TempDir(), "gotestcell-cache-"+strconv.Itoa(os.Getuid()))
		}
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = makePrivate(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the cache (set GOTESTCELL_CACHE to choose another directory): %w", err)
	}
	return &cache{dir, noUserCacheDir}, nil
}

// makePrivate creates dir with mode 0700 and checks its owner, because the worker executes code from
// it.
func makePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if !isOwnedByUser(info) {
		return fmt.Errorf("%s belongs to another user", dir)
	}
	return os.Chmod(dir, 0o700)
}

func (c *cache) getPath(parts ...string) string { return filepath.Join(c.dir, filepath.Join(parts...)) }

// computeDigest returns a hash of parts. Each part is prefixed with its length.
func computeDigest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// acquireLock takes an exclusive file lock on path, which is held until release is called or the
// process exits.
func acquireLock(ctx context.Context, path string) (release func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	file := flock.New(path)
	if _, err := file.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, err
	}
	return func() { _ = file.Unlock() }, nil
}

// writeFile replaces the file at path atomically.
func writeFile(path string, data []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(filepath.Dir(path), tempfile.NewName(filepath.Dir(path))))
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Chmod(mode), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}

// linkOrCopy hard-links the immutable file from as to, or copies it if it cannot be linked.
func linkOrCopy(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	// A link shares the file's mode, and an installation must be readable by all.
	if info.Mode()&0o044 == 0o044 {
		if err := os.Link(from, to); err == nil || errors.Is(err, fs.ErrExist) {
			return nil
		}
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return writeFile(to, data, 0o644)
}

// touch updates the modification time of path, and reports whether that succeeded.
func touch(path string) bool { return os.Chtimes(path, time.Time{}, time.Now()) == nil }

package fingerprint

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"gotestcell/internal/symbol"
)

// Missing is the fingerprint of a file or environment variable that does not exist.
const Missing = "missing"

// StoreDirectory holds the stored test results, and is excluded from directory fingerprints.
const StoreDirectory = ".testcell"

// Kind selects the properties of a file that its fingerprint covers. The values are stored.
type Kind string

// The kinds of fingerprint.
const (
	// Stamp covers a file's size, modification time and mode, and only the existence of a directory.
	Stamp Kind = "stamp"
	// Content covers a file's bytes, or the entry names of a directory.
	Content Kind = "content"
	// Mode covers the type and the permission bits. ContentAndMode covers those, the Content, and the
	// types of a directory's entries.
	Mode           Kind = "mode"
	ContentAndMode Kind = "content+mode"
	// Link covers the target of a symbolic link, or else the type of the file.
	Link Kind = "link"
	// Tree covers the content of every file under a path or glob pattern.
	Tree Kind = "tree"
	// Source covers the tokens of a Go file; see HashCell.
	Source Kind = "source"
	// GoFiles covers the Source of each Go file in a directory, except tests.
	GoFiles Kind = "go files"
)

const (
	// MaxContentSize is the size in bytes above which a Stamp fingerprint replaces a content hash.
	MaxContentSize = 32 << 20
	// coarseResolution is the timestamp resolution of a file system without subsecond timestamps.
	coarseResolution = 2 * time.Second
)

// File is the fingerprint of a path at one point in time.
type File struct {
	Path        string `json:"path"`
	Kind        Kind   `json:"kind"`
	Fingerprint string `json:"print"`
}

// Compute returns the current fingerprint of path.
func Compute(path string, kind Kind) File { return new(Cache).Compute(path, kind) }

// Cache memoizes content hashes by file identity, size and change time. The zero value is ready to use.
type Cache struct{ entries map[File]cacheEntry }

type cacheEntry struct {
	info        fs.FileInfo
	fingerprint string
}

// Compute returns the current fingerprint of path.
func (c *Cache) Compute(path string, kind Kind) File {
	file := File{Path: path, Kind: kind, Fingerprint: Missing}
	switch kind {
	case Tree:
		file.Fingerprint = c.hashTree(path)
		return file
	case GoFiles:
		file.Fingerprint = c.hashGoFiles(path)
		return file
	}
	getInfo := os.Stat
	if kind == Link {
		getInfo = os.Lstat
	}
	if info, err := getInfo(path); err == nil {
		file.Fingerprint = c.hashFile(File{Path: path, Kind: kind}, info)
		if kind == ContentAndMode {
			file.Fingerprint += " " + info.Mode().String()
		}
	}
	if kind == Stamp || kind == Mode || kind == Link {
		target, _ := os.Readlink(path) // empty unless path is a symbolic link, which may be dangling
		file.Fingerprint += target
	}
	return file
}

// HasChanged reports whether the current fingerprint of file.Path differs from file.Fingerprint.
func (c *Cache) HasChanged(file File) bool { return c.Compute(file.Path, file.Kind) != file }

func (c *Cache) hashFile(key File, info fs.FileInfo) string {
	switch {
	case key.Kind == Mode:
		return info.Mode().String()
	case key.Kind == Link, !info.Mode().IsRegular() && (key.Kind == Stamp || !info.IsDir()):
		return info.Mode().Type().String()
	case key.Kind == Stamp || info.Size() > MaxContentSize:
		return fmt.Sprint(info.Size(), "@", info.ModTime().UnixNano(), " ", info.Mode())
	}
	if old, ok := c.entries[key]; ok && os.SameFile(old.info, info) && old.info.Mode() == info.Mode() &&
		old.info.Size() == info.Size() && old.info.ModTime().Equal(info.ModTime()) && getChangeTime(old.info).Equal(getChangeTime(info)) {
		return old.fingerprint
	}
	// A second write within the timestamp resolution would not change the cache key.
	isCacheable := time.Since(getChangeTime(info)).Abs() > estimateResolution(getChangeTime(info))
	hash, err := hashContent(key, info)
	if err != nil {
		return "unreadable"
	}
	if isCacheable {
		if c.entries == nil {
			c.entries = map[File]cacheEntry{}
		}
		c.entries[key] = cacheEntry{info, hash}
	}
	return hash
}

// estimateResolution returns an upper bound on the resolution of the file system that produced timestamp.
func estimateResolution(timestamp time.Time) time.Duration {
	if timestamp.Nanosecond() == 0 {
		return coarseResolution
	}
	return 20 * time.Millisecond
}

func hashContent(key File, info fs.FileInfo) (string, error) {
	if info.IsDir() {
		entries, err := os.ReadDir(key.Path)
		var names []string
		for _, entry := range entries {
			if isMetadataDirectory(entry.Name()) {
				continue
			}
			names = append(names, entry.Name())
			if key.Kind == ContentAndMode {
				names = append(names, entry.Type().String())
			}
		}
		return symbol.Hash(names...), err
	}
	if key.Kind == Source {
		text, err := os.ReadFile(key.Path)
		return HashCell(string(text)), err
	}
	file, err := os.Open(key.Path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return fmt.Sprintf("%.16x", sum.Sum(nil)), err
}

func isMetadataDirectory(name string) bool {
	return name == StoreDirectory || name == ".ipynb_checkpoints"
}

func (c *Cache) hashGoFiles(directory string) string {
	entries, _ := os.ReadDir(directory) // a missing directory has no entries
	var parts []string
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			parts = append(parts, name, c.Compute(filepath.Join(directory, name), Source).Fingerprint)
		}
	}
	return symbol.Hash(parts...)
}

func (c *Cache) hashTree(pattern string) string {
	roots := []string{pattern}
	if _, err := os.Stat(pattern); err != nil {
		roots, _ = filepath.Glob(pattern)
		if len(roots) == 0 {
			return Missing
		}
	}
	var parts []string
	for _, root := range roots {
		if target, err := filepath.EvalSymlinks(root); err == nil {
			root = target
		}
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() && isMetadataDirectory(entry.Name()) {
				return fs.SkipDir
			}
			name, _ := filepath.Rel(filepath.Dir(root), path)
			parts = append(parts, name, c.Compute(path, Content).Fingerprint)
			return nil
		})
	}
	return symbol.Hash(parts...)
}

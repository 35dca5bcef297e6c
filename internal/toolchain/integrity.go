package toolchain

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// The worker maps cached files into memory, so a damaged one would crash it. Each plugin has a
// checksum file, and each library a manifest. A file that does not match is built again.

const (
	checksumSuffix = ".sum"
	manifestName   = "manifest.json"
)

// computeChecksum returns the size and CRC-32C of the file at path, or "" if it cannot be read.
func computeChecksum(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	return hashContents(file)
}

func hashContents(contents io.Reader) string {
	hash := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	size, err := io.Copy(hash, contents)
	if err != nil {
		return ""
	}
	return fmt.Sprint(size, " ", hash.Sum32())
}

// storePlugin writes the plugin linked to path in the cache, atomically.
func (j buildJob) storePlugin(linked []byte, path string) error {
	temporary := j.getPath(filepath.Base(path))
	err := errors.Join(
		os.MkdirAll(filepath.Dir(path), 0o700),
		os.WriteFile(temporary, linked, 0o700),
		os.WriteFile(temporary+checksumSuffix, []byte(hashContents(bytes.NewReader(linked))), 0o600))
	if err != nil {
		return err
	}
	return errors.Join(os.Rename(temporary+checksumSuffix, path+checksumSuffix), os.Rename(temporary, path))
}

// touchIntactPlugin reports whether the plugin at path matches its checksum, and marks it as used.
func touchIntactPlugin(path string) bool {
	expected, err := os.ReadFile(path + checksumSuffix)
	return err == nil && touch(path) && touch(path+checksumSuffix) && string(expected) == computeChecksum(path)
}

// A manifest describes the files of a library, by relative path.
type manifest map[string]manifestEntry

type manifestEntry struct {
	// Stamp is the result of getFileStamp. A library has hundreds of megabytes, so a file is read only
	// if that has changed.
	Stamp    string
	Checksum string
}

// readManifest returns an empty manifest if that of l is missing or damaged.
func (l *library) readManifest() manifest {
	entries := manifest{}
	if readJSON(filepath.Join(l.dir, manifestName), &entries) != nil {
		return manifest{}
	}
	return entries
}

// recordFiles adds the new files of l to its manifest. The caller holds the library's build lock.
func (l *library) recordFiles() error {
	entries := l.readManifest()
	err := fs.WalkDir(os.DirFS(l.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		path := filepath.Join(l.dir, name)
		isArtifact := name == indexName || name == addExeSuffix(workerName) || strings.Contains(name, "/")
		if stamp := getFileStamp(path); isArtifact && !entry.IsDir() && entries[name].Stamp != stamp {
			entries[name] = manifestEntry{Stamp: stamp, Checksum: computeChecksum(path)}
		}
		return nil
	})
	return errors.Join(err, writeJSON(filepath.Join(l.dir, manifestName), entries))
}

// removeDamagedFiles removes each file of l that does not match the manifest, and the file whose
// absence makes ensureFile build it again. The caller holds the library's build lock.
func (l *library) removeDamagedFiles() error {
	entries := l.readManifest()
	worker := addExeSuffix(workerName)
	var err error
	remove := func(name string) {
		delete(entries, name)
		err = errors.Join(err, os.RemoveAll(filepath.Join(l.dir, name)))
	}
	for name, entry := range entries {
		path := filepath.Join(l.dir, name)
		stamp := getFileStamp(path)
		switch {
		case stamp == entry.Stamp:
		case computeChecksum(path) == entry.Checksum:
			entries[name] = manifestEntry{Stamp: stamp, Checksum: entry.Checksum}
		case name == worker:
			remove(name)
		default:
			// An archive is a hard link into Go's build cache, which checks only the sizes of its files.
			_ = os.Truncate(path, 0)
			remove(name)
			remove(indexName)
		}
	}
	for _, name := range []string{indexName, worker} {
		if _, isRecorded := entries[name]; !isRecorded {
			remove(name)
		}
	}
	return errors.Join(err, writeJSON(filepath.Join(l.dir, manifestName), entries))
}

// isIntact reports whether the manifest of l lists name, and no file has changed since it was recorded.
func (l *library) isIntact(name string) bool {
	entries := l.readManifest()
	for name, entry := range entries {
		if getFileStamp(filepath.Join(l.dir, name)) != entry.Stamp {
			return false
		}
	}
	_, isRecorded := entries[name]
	return isRecorded
}

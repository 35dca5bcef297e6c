package dataflow

import (
	"os"
	"path/filepath"
	"slices"

	"gotestcell/internal/fingerprint"
	"gotestcell/internal/history"
	"gotestcell/internal/wire"
)

// The worker logs every file that package os opens. It does not log a removal, a rename, or a write
// by a subprocess or by C code, and its log is lost if it exits. To detect those, the tracker
// compares the stamps of the paths that the source names before and after a segment.

// maxFileProbes bounds the cost of literals that are data and not paths.
const maxFileProbes = 1024

// fileProbe is the state of a path before code that may write it.
type fileProbe struct {
	stamp string
	// mayRemove is true if the code may remove the path. That has no observable effect on a path
	// that does not exist yet, but it would have one in a replay.
	mayRemove bool
}

// probeFiles stamps the paths that names can describe.
func (t *Tracker) probeFiles(names *history.OutputNames) {
	literals := slices.Clone(names.Literals)
	for _, source := range names.Sources {
		literals = append(literals, source.Writer.Literals...)
	}
	for _, literal := range literals {
		for _, word := range wire.ListPathWords(literal) {
			path := t.resolvePath(word)
			if volatilePath.MatchString(path) || len(t.fileProbes) == maxFileProbes {
				continue
			}
			probe, found := t.fileProbes[path]
			if !found {
				probe.stamp = wire.StampFile(path)
			}
			probe.mayRemove = probe.mayRemove || (names.Removes && word == literal)
			t.fileProbes[path] = probe
		}
	}
}

// compareFiles records the writes that the file probes detect.
func (t *Tracker) compareFiles(execution *history.Execution) {
	for path, probe := range t.fileProbes {
		// Creating an entry changes the stamp of its directory, and loses no data.
		if probe.mayRemove || (wire.StampFile(path) != probe.stamp && !isDirectory(path)) {
			t.recordFileWrite(execution, wire.FileWrite{Path: path, StampBefore: probe.stamp})
		}
	}
	clear(t.fileProbes)
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// recordFileWrite adds write to execution, unless that already wrote the same path.
func (t *Tracker) recordFileWrite(execution *history.Execution, write wire.FileWrite) {
	t.recordFirstAccess(write.Path, write.Replaces || write.StampBefore == "")
	resource := history.Resource{Kind: history.File, Name: write.Path}
	if current := t.log.CurrentVersion(resource); current != nil && current.Writer == execution {
		return
	}
	execution.FileWrites = append(execution.FileWrites, t.newFileWrite(write))
	t.log.AddExternalWrite(execution, resource, write.Replaces)
}

// recordFirstAccess records whether an access to path creates or replaces the file, unless an earlier one is known.
func (t *Tracker) recordFirstAccess(path string, isCreation bool) {
	if _, found := t.isGenerated[path]; !found {
		t.isGenerated[path] = isCreation
	}
}

// AcceptRemovals returns the files of a result for a notebook in directory. It replaces the fingerprint
// of each one that a cell created and that no longer exists: a new run starts as this one did.
func (t *Tracker) AcceptRemovals(files []fingerprint.File, directory string) []fingerprint.File {
	files = slices.Clone(files)
	for i, file := range files {
		path := file.Path
		if !filepath.IsAbs(path) {
			path = filepath.Join(directory, path)
		}
		if t.isGenerated[path] && wire.StampFile(path) == "" {
			files[i].Fingerprint = fingerprint.Missing
		}
	}
	return files
}

// newFileWrite treats the replacement of a file that is too large to compare as an update.
func (t *Tracker) newFileWrite(write wire.FileWrite) history.FileWrite {
	info, err := os.Stat(write.Path)
	if !write.Replaces || err != nil || info.Size() > fingerprint.MaxContentSize {
		return history.FileWrite{Path: write.Path, StampBefore: write.StampBefore}
	}
	return history.FileWrite{Path: write.Path, Replaces: true, After: t.fileCache.Compute(write.Path, fingerprint.Content)}
}

// isRepeatable reports whether repeating write cannot lose or duplicate data: the file does not
// exist, it holds exactly what the write replaced it with, or nothing has modified it at all.
func (t *Tracker) isRepeatable(write history.FileWrite) bool {
	stamp := wire.StampFile(write.Path)
	if stamp == "" {
		return true
	}
	if write.Replaces {
		return !t.fileCache.HasChanged(write.After)
	}
	return stamp == write.StampBefore
}

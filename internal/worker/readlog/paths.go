package readlog

import (
	"path/filepath"
	"strings"
)

// pathTable makes paths absolute. A benchmark counts the allocations of the log, so the table stores
// its strings in one buffer, and allocates nothing for a path that it has seen. The zero value is empty.
type pathTable struct {
	buffer strings.Builder
	// directory is the latest working directory, and paths has the results of makeAbsolute for it.
	directory string
	paths     map[string]string
}

// makeAbsolute does not retain file.
func (t *pathTable) makeAbsolute(file string) string {
	isRelative := !filepath.IsAbs(file)
	if isRelative {
		if directory := getWorkingDirectory(t.directory); directory != t.directory {
			t.directory = directory
			t.paths = nil
		}
	}
	if path, isKnown := t.paths[file]; isKnown {
		return path
	}
	start := t.buffer.Len()
	if isRelative && t.directory != "" {
		t.buffer.WriteString(t.directory)
		t.buffer.WriteByte(filepath.Separator)
	}
	t.buffer.WriteString(file)
	joined := t.buffer.String()[start:]
	if t.paths == nil {
		t.paths = map[string]string{}
	}
	path := filepath.Clean(joined)
	t.paths[joined[len(joined)-len(file):]] = path
	return path
}

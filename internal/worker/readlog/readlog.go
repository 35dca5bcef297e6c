// Package readlog records the files and environment variables that notebook code and libraries access.
// Package os reports most accesses through the hook that go test uses for its cache, and goruntime
// observes the others in package syscall.
package readlog

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
)

// Log collects the accesses of notebook goroutines.
type Log struct {
	// IsExcluded reports whether to ignore the accesses of the calling goroutine. Set it before Start.
	IsExcluded func() bool
	// OnChdir is called after a notebook goroutine has changed the working directory. Set it before Start.
	OnChdir func()

	mu     goruntime.UntrackedMutex
	files  map[string]wire.FileRead
	writes map[string]wire.FileWrite
	env    map[string]bool
	links  map[string]bool
	paths  pathTable
	// arguments holds the stamp of each path in the arguments of a child process, at its start.
	arguments map[string]string
}

// fileNamePattern selects the arguments that are tracked although no such file exists.
var fileNamePattern = regexp.MustCompile(`^[\w.-]+\.[a-z]\w*$`)

// Start makes the log the process's access logger.
func (l *Log) Start() {
	l.TakeAccesses()
	goruntime.SetAccessLogger(l)
	goruntime.SetSyscallLogger(l)
}

// TakeAccesses returns what was accessed since the last call. The caller must not be a notebook goroutine.
func (l *Log) TakeAccesses() (files []wire.FileRead, writes []wire.FileWrite, env []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for path, stamp := range l.arguments {
		_, isWritten := l.writes[path]
		switch {
		case isWritten:
		case wire.StampFile(path) != stamp:
			l.writes[path] = wire.FileWrite{Path: path, IsArgument: true, StampBefore: stamp}
		case l.files[path].Path != "" && (stamp == "" || l.files[path].Opened):
		case stamp != "" || fileNamePattern.MatchString(filepath.Base(path)):
			l.files[path] = wire.FileRead{Path: path, Opened: true, IsMissingArgument: stamp == ""}
		}
	}
	files = slices.Collect(maps.Values(l.files))
	for path := range l.links {
		files = append(files, wire.FileRead{Path: path, IsLink: true})
	}
	l.links = map[string]bool{}
	l.paths = pathTable{}
	l.arguments = map[string]string{}
	env = slices.Collect(maps.Keys(l.env))
	l.files = map[string]wire.FileRead{}
	l.env = map[string]bool{}
	writes = slices.Collect(maps.Values(l.writes))
	l.writes = map[string]wire.FileWrite{}
	return files, writes, env
}

// IsEmpty reports whether TakeAccesses would return nothing.
func (l *Log) IsEmpty() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.files)+len(l.writes)+len(l.env)+len(l.links)+len(l.arguments) == 0
}

// isNotebookGoroutine reports whether the caller descends from a cell or a test. Its task group may
// have no member left, as when a library started the goroutine of a server.
func (l *Log) isNotebookGoroutine() bool {
	return goruntime.GetLabel() != nil && !l.IsExcluded()
}

// Getenv is called by package os.
func (l *Log) Getenv(key string) {
	if l.isNotebookGoroutine() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.env[key] = true
	}
}

// Chdir is called by package os.
func (l *Log) Chdir(string) {
	if l.isNotebookGoroutine() {
		l.OnChdir()
	}
}

// Stat is called by package os.
func (l *Log) Stat(file string) {
	if l.isNotebookGoroutine() {
		l.recordFile(file, nil)
	}
}

// Open is called by package os, which does not pass the flags. The mode is inferred from its callers.
func (l *Log) Open(file string) {
	if !l.isNotebookGoroutine() {
		return
	}
	switch mode := goruntime.GetOpenMode(); mode {
	case goruntime.OpenHandle:
	case goruntime.OpenTemporary:
		l.mu.Lock()
		defer l.mu.Unlock()
		l.addWrite(wire.FileWrite{Path: l.paths.makeAbsolute(file), HasHandle: true, IsTemporary: true})
	case goruntime.OpenTruncate, goruntime.OpenCreate:
		l.mu.Lock()
		defer l.mu.Unlock()
		path := l.paths.makeAbsolute(file)
		read, wasAccessed := l.files[path]
		if wasAccessed {
			read.At = time.Time{}
			l.files[path] = read
		}
		l.addWrite(wire.FileWrite{Path: path, Replaces: !read.Opened, HasHandle: mode == goruntime.OpenCreate})
	case goruntime.OpenRead:
		l.recordFile(file, markOpened)
	default:
		path := l.recordFile(file, func(read wire.FileRead) wire.FileRead {
			read.Opened = true
			read.At = time.Time{}
			return read
		})
		if l.isWritten(path) {
			return
		}
		stamp := wire.StampFile(file) // calls l.Stat, so l.mu must not be held
		l.mu.Lock()
		defer l.mu.Unlock()
		l.addWrite(wire.FileWrite{Path: path, StampBefore: stamp})
	}
}

func markOpened(read wire.FileRead) wire.FileRead {
	if !read.Opened {
		read.Opened = true
		read.At = time.Now()
	}
	return read
}

// ReadPath implements goruntime.SyscallLogger.
func (l *Log) ReadPath(file string, access goruntime.PathAccess) {
	if !l.isNotebookGoroutine() {
		return
	}
	switch access {
	case goruntime.ReadsMetadata:
		l.recordFile(file, nil)
	case goruntime.ReadsContent:
		l.recordFile(file, markOpened)
	case goruntime.ReadsLinkTarget:
		l.mu.Lock()
		defer l.mu.Unlock()
		l.links[l.paths.makeAbsolute(file)] = true
	}
}

// ReadEnvironment implements goruntime.SyscallLogger.
func (l *Log) ReadEnvironment() { l.Getenv(wire.WholeEnvironment) }

// StartProcess implements goruntime.SyscallLogger. A regular file that an argument names, or a word of a
// shell command in one, is an output of the process if it changes, and otherwise an input.
func (l *Log) StartProcess(argv []string, directory string) {
	if l.IsExcluded() { // the goroutine that runs a shell command has no label
		return
	}
	defer goruntime.SetLabel(goruntime.GetLabel())
	goruntime.SetLabel(nil) // the calls of os.Stat below are not the notebook's
	stamps := map[string]string{}
	for _, argument := range argv {
		for _, file := range wire.ListPathWords(argument) {
			if !filepath.IsAbs(file) {
				file = filepath.Join(directory, file)
			}
			matches, _ := filepath.Glob(file) // a malformed pattern has none
			for _, match := range append(matches, file) {
				if info, err := os.Stat(match); err != nil || info.Mode().IsRegular() {
					stamps[match] = wire.StampFile(match)
				}
			}
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for file, stamp := range stamps {
		path := l.paths.makeAbsolute(file)
		if _, found := l.arguments[path]; !found {
			l.arguments[path] = stamp
		}
	}
}

// addWrite keeps only the first write of a path, which determines its previous state. l.mu must be held.
func (l *Log) addWrite(write wire.FileWrite) {
	if _, found := l.writes[write.Path]; !found {
		l.writes[write.Path] = write
	}
}

// recordFile replaces the record of file by the result of update, which may be nil. It returns the absolute path.
func (l *Log) recordFile(file string, update func(wire.FileRead) wire.FileRead) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	path := l.paths.makeAbsolute(file)
	read := l.files[path]
	read.Path = path
	if update != nil {
		read = update(read)
	}
	l.files[path] = read
	return path
}

func (l *Log) isWritten(path string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, found := l.writes[path]
	return found
}

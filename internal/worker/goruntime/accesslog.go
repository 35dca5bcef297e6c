package goruntime

import (
	"runtime"
	"strings"
)

// AccessLogger mirrors internal/testlog.Interface. Package os reports to it each file and
// environment variable that is accessed.
type AccessLogger interface {
	Getenv(key string)
	Stat(file string)
	Open(file string)
	Chdir(dir string)
}

// SyscallLogger receives the accesses that package os does not report to an AccessLogger.
type SyscallLogger interface {
	// ReadPath reports an access by a system call. path is valid only during the call.
	ReadPath(path string, access PathAccess)
	// ReadEnvironment reports a read of the whole environment, or of a variable whose name is unknown.
	ReadEnvironment()
	// StartProcess reports a child process that is about to start in directory, which may be "".
	StartProcess(argv []string, directory string)
}

// PathAccess is what a system call reads of a path.
type PathAccess int

// The kinds of PathAccess.
const (
	ReadsMetadata PathAccess = iota
	ReadsContent
	ReadsLinkTarget
)

// SetAccessLogger installs the logger of the process. A second call panics.
func SetAccessLogger(logger AccessLogger) { setTestLogger(logger) }

// OpenMode is the purpose for which a file is opened.
type OpenMode int

// The purposes of opening a file.
const (
	OpenUnknown OpenMode = iota // by os.OpenFile, whose flags are not reported
	OpenRead
	OpenTruncate
	OpenCreate    // truncates the file, and returns a handle that can read it
	OpenTemporary // creates a file with a new name, and returns a handle that can read it
	OpenHandle    // a directory that is opened and not listed
)

// GetOpenMode infers the purpose of the current AccessLogger.Open call, which must be its direct
// caller, from the function that called os.OpenFile or os.openDir.
func GetOpenMode() OpenMode {
	var stack [8]uintptr
	callers := stack[:runtime.Callers(3, stack[:])]
	for index := 0; index+2 < len(callers); index++ {
		if name := getCallerName(callers[index]); name != "os.OpenFile" && name != "os.openDir" {
			continue
		}
		caller := getCallerName(callers[index+1])
		if outer := getCallerName(callers[index+2]); caller == "os.Open" && strings.HasPrefix(outer, "testing.") {
			return openModes[outer]
		}
		return openModes[caller]
	}
	return OpenUnknown
}

var openModes = map[string]OpenMode{
	"os.Open": OpenRead, "os.ReadFile": OpenRead, "os.ReadDir": OpenRead,
	"os.Create": OpenCreate, "os.WriteFile": OpenTruncate,
	"os.CreateTemp": OpenTemporary, "os.removeAll": OpenHandle, "testing.(*common).Chdir": OpenHandle,
}

//go:build linkname

package goruntime

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

// Package os reports neither Readlink, nor Environ, nor the arguments of a child process, and nothing
// that bypasses it. Those accesses are observed in package syscall: every system call that reads a path
// goes through Syscall6, whose entry is overwritten with a jump to observeSyscall6.

//go:linkname enterSyscall runtime.entersyscall
func enterSyscall()

// enterBlockingSyscall releases the processor at once, where enterSyscall would leave that to the runtime's monitor.
//
//go:linkname enterBlockingSyscall runtime.entersyscallblock
func enterBlockingSyscall()

//go:linkname exitSyscall runtime.exitsyscall
func exitSyscall()

//go:linkname checkAccess syscall.faccessat
func checkAccess(directory int, path string, mode uint32) error

//go:linkname forkExec syscall.forkExec
func forkExec(argv0 string, argv []string, attributes *syscall.ProcAttr) (pid int, err error)

//go:linkname startProcess os.startProcess
func startProcess(name string, argv []string, attributes *os.ProcAttr) (*os.Process, error)

// copyEnvironment is called first by each function of package syscall that accesses the environment.
//
//go:linkname copyEnvironment syscall.copyenv
var copyEnvironment func()

// Package syscall exports none of these constants.
const (
	statxTrap, faccessat2Trap = 332, 439
	currentDirectory          = -100 // AT_FDCWD
	openPathFlag              = 0x200000
)

var syscallLogger SyscallLogger

func init() {
	checks = append(checks, check{"system calls (syscall.Syscall6, forkExec, copyenv)", checkSyscallLog})
}

// SetSyscallLogger reports to logger the accesses of goroutines that have a label. Call it once, before
// other goroutines make system calls. If the system forbids writable code, only the environment is observed.
func SetSyscallLogger(logger SyscallLogger) {
	syscallLogger = logger
	copyOnce := copyEnvironment
	copyEnvironment = func() {
		copyOnce()
		if GetLabel() != nil && isUnloggedEnvironmentRead() {
			logger.ReadEnvironment()
		}
	}
	writeBranch(getEntry(syscall.Syscall6), jumpOpcode, observeSyscall6)
	writeBranch(getEntry(checkAccess), jumpOpcode, checkAccessWithSyscall6)
	for _, caller := range []any{startProcess, syscall.StartProcess, syscall.ForkExec} { // the second may be inlined
		redirectCall(caller, forkExec, observeForkExec)
	}
}

// observeSyscall6 replaces syscall.Syscall6. An argument may be an address on the caller's stack, so the
// stack must not move before the call has returned and that address is in a pointer.
//
//go:nosplit
//go:norace
func observeSyscall6(trap, a1, a2, a3, a4, a5, a6 uintptr) (r1, r2 uintptr, err syscall.Errno) {
	enterSyscall()
	r1, r2, err = syscall.RawSyscall6(trap, a1, a2, a3, a4, a5, a6)
	exitSyscall()
	switch trap {
	case syscall.SYS_OPENAT, syscall.SYS_NEWFSTATAT, syscall.SYS_READLINKAT, syscall.SYS_FACCESSAT, statxTrap, faccessat2Trap:
		if a2 != 0 && err != syscall.EFAULT {
			logPathAccess(trap, int32(a1), *(**byte)(unsafe.Pointer(&a2)), a3)
		}
	}
	return r1, r2, err
}

// sleepWithoutTimer blocks the calling thread for duration, or until a signal arrives.
//
//go:nosplit
//go:norace
func sleepWithoutTimer(duration time.Duration) {
	timeout := syscall.NsecToTimespec(int64(duration))
	enterBlockingSyscall()
	_, _, _ = syscall.RawSyscall6(syscall.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&timeout)), 0, 0, 0, 0, 0)
	exitSyscall()
}

// checkAccessWithSyscall6 replaces syscall.faccessat, which calls Syscall.
func checkAccessWithSyscall6(directory int, path string, mode uint32) error {
	name, err := syscall.BytePtrFromString(path)
	if err != nil {
		return err
	}
	if _, _, errno := syscall.Syscall6(syscall.SYS_FACCESSAT, uintptr(directory), uintptr(unsafe.Pointer(name)), uintptr(mode), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// logPathAccess reports the system call trap on the NUL-terminated path name, which is relative to the
// descriptor directory. flags are those of openat.
//
//go:nocheckptr
func logPathAccess(trap uintptr, directory int32, name *byte, flags uintptr) {
	const writeFlags = syscall.O_WRONLY | syscall.O_RDWR | syscall.O_CREAT | syscall.O_TRUNC
	// An os.Root reports a path under its name, which is wrong after a change of the working directory.
	opensInRoot := trap == syscall.SYS_OPENAT && directory != currentDirectory && flags&syscall.O_DIRECTORY == 0
	access := ReadsMetadata
	switch {
	case GetLabel() == nil || *name == 0:
		return
	case trap == syscall.SYS_READLINKAT:
		access = ReadsLinkTarget
	case trap == syscall.SYS_OPENAT && flags&writeFlags != 0:
		return
	case !opensInRoot && strings.HasPrefix(findCallerOutside("syscall.", "internal/"), "os."): // it has called the AccessLogger
		return
	case trap == syscall.SYS_OPENAT && flags&openPathFlag == 0:
		access = ReadsContent
	}
	length := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(name), length)) != 0 {
		length++
	}
	path := unsafe.String(name, length)
	if directory != currentDirectory && !filepath.IsAbs(path) {
		pathBuffer.mu.Lock()
		defer pathBuffer.mu.Unlock()
		joined := append(append(readDescriptorPath(directory, &pathBuffer.bytes), '/'), path...)
		path = unsafe.String(&joined[0], len(joined))
	}
	syscallLogger.ReadPath(path, access)
}

// pathBuffer lets logPathAccess join a path without an allocation.
var pathBuffer struct {
	mu    UntrackedMutex
	bytes [syscall.PathMax]byte
}

// readDescriptorPath returns the path of descriptor, in buffer, or "." if that is unknown.
func readDescriptorPath(descriptor int32, buffer *[syscall.PathMax]byte) []byte {
	link := append(strconv.AppendInt(append(make([]byte, 0, 32), "/proc/self/fd/"...), int64(descriptor), 10), 0)
	length, _, errno := syscall.RawSyscall(syscall.SYS_READLINK, uintptr(unsafe.Pointer(&link[0])), uintptr(unsafe.Pointer(buffer)), syscall.PathMax)
	if errno != 0 {
		return append(buffer[:0], '.')
	}
	return buffer[:length]
}

// isUnloggedEnvironmentRead reports whether the caller of copyEnvironment reads variables that package os
// does not name, for code other than the worker's own. Package time reads its variables only once.
func isUnloggedEnvironmentRead() bool {
	switch findCallerOutside() {
	case "syscall.Environ":
		return !strings.HasPrefix(findCallerOutside("syscall.", "os."), workerPrefix)
	case "syscall.Getenv":
		caller := findCallerOutside("syscall.")
		return !strings.HasPrefix(caller, "os.") && !strings.HasPrefix(caller, "time.")
	}
	return false
}

// workerPrefix starts the names of the worker's functions, and ownPrefix those of this package.
const (
	workerPrefix = "gotestcell/internal/worker"
	ownPrefix    = workerPrefix + "/goruntime."
)

// findCallerOutside returns the name of the innermost caller that is outside this package and has none
// of prefixes, or "".
func findCallerOutside(prefixes ...string) string {
	var stack [10]uintptr
	for _, pc := range stack[:runtime.Callers(2, stack[:])] {
		name := getCallerName(pc)
		if !strings.HasPrefix(name, ownPrefix) && !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			return name
		}
	}
	return ""
}

func observeForkExec(argv0 string, argv []string, attributes *syscall.ProcAttr) (pid int, err error) {
	if GetLabel() != nil && attributes != nil {
		syscallLogger.StartProcess(argv, attributes.Dir)
	}
	return forkExec(argv0, argv, attributes)
}

// syscallRecorder keeps the latest event for each argument.
type syscallRecorder struct{ events sync.Map }

func (r *syscallRecorder) ReadPath(path string, access PathAccess) {
	r.events.Store(strings.Clone(path), access)
}
func (r *syscallRecorder) ReadEnvironment()                     { r.events.Store("environment", true) }
func (r *syscallRecorder) StartProcess(argv []string, _ string) { r.events.Store(argv[0], true) }

func checkSyscallLog() error {
	recorder := new(syscallRecorder)
	SetSyscallLogger(recorder)
	SetLabel(NewLabel())
	// An access is reported even if it fails, so these calls need no real files.
	_ = os.Environ()
	_, _ = os.Readlink("/dev/null/Readlink")
	_, _ = syscall.Open("/dev/null/Open", syscall.O_RDONLY, 0)
	_ = syscall.Access("/dev/null/Access", 0)
	_, _ = os.StartProcess("/dev/null/StartProcess", []string{"StartProcess"}, &os.ProcAttr{})
	expectedEvents := map[string]any{"environment": true}
	if *(*byte)(getEntry(syscall.Syscall6)) == jumpOpcode {
		expectedEvents["/dev/null/Readlink"] = ReadsLinkTarget
		expectedEvents["/dev/null/Open"] = ReadsContent
		expectedEvents["/dev/null/Access"] = ReadsMetadata
		expectedEvents["StartProcess"] = true
	}
	var err error
	for argument, expected := range expectedEvents {
		actual, _ := recorder.events.Load(argument)
		err = errors.Join(err, expectEqual("the event for "+argument, actual, expected))
	}
	return err
}

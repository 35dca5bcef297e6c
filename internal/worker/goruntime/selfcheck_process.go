package goruntime

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime/traceback"
)

func checkLabels() error {
	label := NewLabel()
	SetLabel(label)
	defer SetLabel(nil)
	inherited := make(chan Label)
	go func() { inherited <- GetLabel() }()
	return errors.Join(
		expectEqual("the label of a new goroutine", <-inherited, label),
		expectEqual("uniqueness of a new label", label != nil && label != NewLabel(), true))
}

func checkGoroutineLayout() error {
	if !CanExitWithoutDefers {
		return nil
	}
	other := make(chan uintptr)
	go func() { other <- GetGoroutineAddress() }()
	size := measureDeepStack(1000)
	return errors.Join(
		expectEqual("uniqueness of a goroutine's address", <-other != GetGoroutineAddress(), true),
		expectEqual(fmt.Sprintf("plausibility of stack size %d under 1000 frames of 1 KiB", size), size >= 1<<20 && size <= 8<<20, true))
}

//go:noinline
func measureDeepStack(depth int) uintptr {
	var frame [1024]byte
	if depth == 0 {
		return GetStackSize()
	}
	frame[depth%len(frame)] = 1
	return measureDeepStack(depth-1) + uintptr(frame[(depth+1)%len(frame)])
}

// waitForGoroutine polls until condition accepts the goroutine with this id, which is nil if it has exited.
func waitForGoroutine(id uint64, condition func(*traceback.Goroutine) bool) error {
	deadline := time.Now().Add(checkTimeout / 2)
	for {
		goroutines, _ := traceback.DumpGoroutines(1 << 20)
		var found *traceback.Goroutine
		if index := slices.IndexFunc(goroutines, func(g traceback.Goroutine) bool { return g.ID == id }); index >= 0 {
			found = &goroutines[index]
		}
		if condition(found) {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("goroutine %d did not reach the expected state; it is %+v", id, found)
		}
		time.Sleep(time.Millisecond)
	}
}

func checkExitWithoutDefers() error {
	if !CanExitWithoutDefers {
		return nil
	}
	if err := expectEqual("the outermost function", runtime.FuncForPC(goexitAddress).Name(), "runtime.goexit"); err != nil {
		return err
	}
	var deferredCallRan atomic.Bool
	id := make(chan uint64)
	go func() {
		defer deferredCallRan.Store(true)
		id <- traceback.GetGoroutineID()
		ExitWithoutDefers()
	}()
	err := waitForGoroutine(<-id, func(g *traceback.Goroutine) bool { return g == nil })
	runtime.GC() // it scans what the goroutine left behind
	return errors.Join(err, expectEqual("deferredCallRan", deferredCallRan.Load(), false))
}

// waiter runs a blocking operation in a method, whose receiver a traceback shows.
type waiter struct{ id chan uint64 }

//go:noinline
func (w *waiter) run(operation func()) {
	w.id <- traceback.GetGoroutineID()
	operation()
	runtime.KeepAlive(w)
}

func checkGoroutineTracebacks() error {
	var mutex sync.Mutex
	mutex.Lock()
	for _, c := range []struct {
		state     string
		blocked   bool
		operation func()
	}{
		{"chan receive", true, func() { <-make(chan int) }},
		{"select", true, func() { select {} }},
		{"sync.Mutex.Lock", true, mutex.Lock},
		{"sleep", false, func() { time.Sleep(time.Hour) }},
	} {
		w := &waiter{id: make(chan uint64)}
		go w.run(c.operation)
		err := waitForGoroutine(<-w.id, func(g *traceback.Goroutine) bool {
			return g != nil && strings.HasPrefix(g.State, c.state) && g.IsWaiting() && g.IsBlocked() == c.blocked &&
				g.HasMethodCall("goruntime.(*waiter).run", uintptr(unsafe.Pointer(w)))
		})
		if err != nil {
			return fmt.Errorf("state %q: %w", c.state, err)
		}
	}
	return nil
}

// crashArgument makes RunSelfCheck end with a fatal error, in the child process of checkCrashReport.
const crashArgument = "--crash"

func causeFatalError() { new(sync.Mutex).Unlock() }

func checkCrashReport() error {
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	child := exec.Command(executable, wire.SelfCheckFlag, crashArgument)
	child.Env = append(os.Environ(), "GOTRACEBACK=single")
	output, err := child.CombinedOutput()
	if len(output) == 0 {
		return fmt.Errorf("the child process printed no crash report: %w", err)
	}
	cause, frames := traceback.ParseCrash(string(output))
	hasFrame := slices.ContainsFunc(frames, func(frame traceback.Frame) bool {
		return strings.HasSuffix(frame.Function, ".causeFatalError") && strings.HasSuffix(frame.File, ".go") && frame.Line > 0
	})
	return errors.Join(
		expectEqual("FindCrashStart", traceback.FindCrashStart(string(output)) >= 0, true),
		expectEqual("the cause's prefix", strings.HasPrefix(cause, "fatal error: "), true),
		expectEqual("presence of the frame of causeFatalError", hasFrame, true))
}

func checkExitHook() error {
	if !hasRestrictedLinknames {
		return nil
	}
	statuses := make(chan int)
	InterceptExit(func(status int) {
		statuses <- status
		select {}
	})
	// The second exit depends on the hook's reinstallation and on the release of the lock.
	for _, status := range []int{7, 42} {
		go func() { os.Exit(status) }()
		if err := expectEqual("the intercepted status", <-statuses, status); err != nil {
			return err
		}
	}
	return nil
}

// accessRecorder keeps the latest event for each argument.
type accessRecorder struct{ events sync.Map }

func (r *accessRecorder) Getenv(key string) { r.events.Store(key, "getenv") }
func (r *accessRecorder) Stat(file string)  { r.events.Store(file, "stat") }
func (r *accessRecorder) Open(file string)  { r.events.Store(file, GetOpenMode()) }
func (r *accessRecorder) Chdir(string)      {}

func checkAccessLog() error {
	if !hasRestrictedLinknames {
		return nil
	}
	recorder := new(accessRecorder)
	SetAccessLogger(recorder)
	// Package os logs an access before it fails, so these calls need no real files.
	getPath := func(name string) string { return filepath.Join(os.DevNull, name) }
	_ = os.Getenv(getPath("Getenv"))
	_, _ = os.Stat(getPath("Stat"))
	_, _ = os.Open(getPath("Open"))
	_, _ = os.ReadFile(getPath("ReadFile"))
	_, _ = os.ReadDir(getPath("ReadDir"))
	_, _ = os.Create(getPath("Create"))
	_ = os.WriteFile(getPath("WriteFile"), nil, 0o600)
	var err error
	for function, expected := range map[string]any{
		"Getenv": "getenv", "Stat": "stat", "Open": OpenRead, "ReadFile": OpenRead, "ReadDir": OpenRead,
		"Create": OpenCreate, "WriteFile": OpenTruncate,
	} {
		actual, _ := recorder.events.Load(getPath(function))
		err = errors.Join(err, expectEqual("the event for os."+function, actual, expected))
	}
	return err
}

//go:build linkname

package goruntime

import (
	"runtime"
	"unsafe"
)

//go:linkname addCleanup runtime.addCleanup
func addCleanup(object unsafe.Pointer, call cleanupCall) uint64

func init() {
	checks = append(checks, check{"cleanups (runtime.addCleanup, runtime.Cleanup)", checkCleanups})
}

// InterceptCleanups passes to interceptor the calls of runtime.AddCleanup and Cleanup.Stop that a goroutine with a
// label makes, if isSelected is true for the name of the calling function. It reports false if the system forbids
// writable code. Call it once, before other goroutines add cleanups.
func InterceptCleanups(interceptor CleanupInterceptor, isSelected func(function string) bool) bool {
	if !CanPatchItabs { // as on the other platforms
		return false
	}
	type addFunc = func(unsafe.Pointer, cleanupCall) uint64
	wrapAdd := func(add addFunc) addFunc {
		return func(object unsafe.Pointer, original cleanupCall) uint64 {
			if GetLabel() == nil || !isSelected(findCallerOutside("runtime.")) {
				return add(object, original)
			}
			register := func(callback func()) runtime.Cleanup {
				id := add(object, cleanupCall{call: func(_, _ unsafe.Pointer) { callback() }})
				return *(*runtime.Cleanup)(unsafe.Pointer(&cleanupHandle{id, uintptr(object)}))
			}
			handle := interceptor.AddCleanup(object, func() { original.call(original.fn, original.arg) }, register)
			return (*cleanupHandle)(unsafe.Pointer(&handle)).id
		}
	}
	wrapStop := func(stop func(runtime.Cleanup)) func(runtime.Cleanup) {
		return func(handle runtime.Cleanup) {
			if GetLabel() == nil || !isSelected(findCallerOutside("runtime.")) || !interceptor.StopCleanup(handle) {
				stop(handle)
			}
		}
	}
	return InterceptCalls(addCleanup, wrapAdd) && InterceptCalls(runtime.Cleanup.Stop, wrapStop)
}

// cleanupRecorder has the handles that its methods have seen.
type cleanupRecorder struct{ added, stopped runtime.Cleanup }

func (r *cleanupRecorder) AddCleanup(_ unsafe.Pointer, callback func(), register func(func()) runtime.Cleanup) runtime.Cleanup {
	r.added = register(callback)
	return r.added
}

func (r *cleanupRecorder) StopCleanup(handle runtime.Cleanup) bool {
	r.stopped = handle
	return true
}

func checkCleanups() error {
	recorder := new(cleanupRecorder)
	if !InterceptCleanups(recorder, func(string) bool { return true }) {
		return nil
	}
	SetLabel(NewLabel())
	handle := runtime.AddCleanup(new(string), func(int) {}, 0)
	handle.Stop()
	return expectEqual("the handles of the cleanup", *recorder, cleanupRecorder{handle, handle})
}

package goruntime

import (
	"iter"
	"reflect"
	"runtime"
)

// IterateFrames yields the frames of stack, a result of runtime.Callers, innermost first.
func IterateFrames(stack []uintptr) iter.Seq[runtime.Frame] {
	return func(yield func(runtime.Frame) bool) {
		frames := runtime.CallersFrames(stack)
		for hasNext := len(stack) > 0; hasNext; {
			var frame runtime.Frame
			frame, hasNext = frames.Next()
			if !yield(frame) {
				return
			}
		}
	}
}

// callerNames caches getCallerName.
var callerNames struct {
	mu        UntrackedMutex
	byAddress map[uintptr]string
}

// getCallerName returns the name of the function of an element of runtime.Callers. Package runtime would
// allocate each time, which a benchmark of the caller would count.
func getCallerName(returnAddress uintptr) string {
	callerNames.mu.Lock()
	defer callerNames.mu.Unlock()
	name, isCached := callerNames.byAddress[returnAddress]
	if !isCached {
		if callerNames.byAddress == nil {
			callerNames.byAddress = map[uintptr]string{}
		}
		name = runtime.FuncForPC(returnAddress - 1).Name()
		callerNames.byAddress[returnAddress] = name
	}
	return name
}

// NewStackAt returns a stack whose frames are those at the code address pc, including inlined calls.
func NewStackAt(pc uintptr) []uintptr {
	// The first element is a return address. Inlined calls are expanded only if there is a second.
	return []uintptr{pc + 1, 0}
}

// GetStartLine returns the line of the func keyword of the function of frame.
func GetStartLine(frame runtime.Frame) int {
	return int(reflect.ValueOf(frame).FieldByName("startLine").Int())
}

// GetFuncStart returns the name of the function whose code starts at entry, and the position of its func keyword.
func GetFuncStart(entry uintptr) (name, file string, line int) {
	// The first instruction may belong to an inlined callee, and the last frame is the outermost one.
	for frame := range IterateFrames(NewStackAt(entry)) {
		if frame.Function != "" {
			name = frame.Function
			file = frame.File
			line = GetStartLine(frame)
		}
	}
	return name, file, line
}

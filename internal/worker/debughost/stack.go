package debughost

import (
	"reflect"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"gotestcell/internal/rt"
	"gotestcell/internal/worker/goruntime"
)

// maxListedFrames and maxListedStacks bound the reply to wire.ListStacks.
const (
	maxListedFrames = 200
	maxListedStacks = 100
)

// maxCallerCount limits the return addresses that are read from a goroutine's stack.
const maxCallerCount = 1024

// A stackEntry is the state of a frame while the world was stopped.
type stackEntry struct {
	frame *frame
	site  int
	// variables has each local, or an invalid value.
	variables []reflect.Value
}

type stackCopy struct {
	thread *thread
	// frames are innermost first.
	frames []stackEntry
	// callers is the goroutine's own stack, or nil if that is unknown.
	callers []uintptr
}

// copyStacksLocked returns the stacks of the threads that have a frame. The first is that of the stop, if there is one.
func (d *Debugger) copyStacksLocked() (stacks []stackCopy) {
	threads := d.listStoppableThreadsLocked()
	runQuiescent(func(bool) {
		if d.stop != nil {
			stacks = append(stacks, copyStack(d.stop.top))
		}
		for _, t := range threads {
			if len(stacks) < maxListedStacks && (d.stop == nil || t != d.stop.thread) && !t.hasExited() {
				stacks = append(stacks, copyStack(t.getTop()))
			}
		}
	})
	for i := range stacks {
		stacks[i].dropAbandonedFrames()
	}
	return slices.DeleteFunc(stacks, func(stack stackCopy) bool {
		return len(stack.frames) == 0 && (d.stop == nil || stack.thread != d.stop.thread)
	})
}

// copyStack returns top and its callers. The world must be stopped.
func copyStack(top *frame) stackCopy {
	t := top.thread
	copied := stackCopy{thread: t}
	for f := top; f.depth > 0 && len(copied.frames) < maxListedFrames; f = f.getCaller() {
		if f.isInUse() {
			copied.frames = append(copied.frames, stackEntry{f, int(f.header.Site), f.listVariables()})
		}
	}
	if !t.hasExited() {
		callers := make([]uintptr, maxCallerCount)
		if count := t.goroutine.GetCallers(callers); count < maxCallerCount {
			copied.callers = callers[:count]
		}
	}
	return copied
}

// listVariables returns the addressable locals of f. One that has not been stored is invalid or has an earlier value.
func (f *frame) listVariables() (variables []reflect.Value) {
	entry := reflect.NewAt(reflect.TypeOf(f.function.Frame).Elem(), unsafe.Pointer(f.header)).Elem()
	for index := 1; index < entry.NumField()-1; index++ {
		variable := entry.Field(index)
		if strings.HasPrefix(entry.Type().Field(index).Name, rt.PointerPrefix) {
			variable = reflect.Indirect(reflect.ValueOf(variable.Interface()))
		}
		variables = append(variables, variable)
	}
	return variables
}

// dropAbandonedFrames removes the frames that a panic has unwound before a library recovered from it. They remain on the shadow
// stack until a caller reaches its next statement. So a function keeps only as many frames as it has calls on the goroutine's stack.
func (s *stackCopy) dropAbandonedFrames() {
	if len(s.callers) == 0 {
		return
	}
	calls := slices.Collect(goruntime.IterateFrames(s.callers))
	frameCounts := map[*rt.Function]int{}
	s.frames = slices.DeleteFunc(s.frames, func(entry stackEntry) bool {
		function := entry.frame.function
		frameCounts[function]++
		return function.File != "" && frameCounts[function] > countCalls(calls, function)
	})
}

// countCalls returns the number of calls that are at a line of function.
func countCalls(calls []runtime.Frame, function *rt.Function) (count int) {
	for _, call := range calls {
		if call.File == function.File && function.FirstLine <= call.Line && call.Line <= function.LastLine {
			count++
		}
	}
	return count
}

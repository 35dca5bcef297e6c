package taskgroup

import "runtime"

// FaultKind classifies an abnormal termination of notebook code.
type FaultKind int

// The kinds of fault.
const (
	Panic FaultKind = iota
	Exited
	Overflowed
)

// Fault is an event that would terminate a compiled program.
type Fault struct {
	Kind   FaultKind
	Value  any // of a panic
	Status int // of an exit
	Stack  []uintptr
}

// NewPanicFault returns the fault for value, which the calling deferred function has recovered.
func NewPanicFault(value any) *Fault {
	return &Fault{Kind: Panic, Value: value, Stack: captureStack()}
}

// FilterPanic returns the recovered value, or nil if the exit of a canceled goroutine caused the panic:
// sync.OnceFunc and its variants panic with nil when their function exits.
func (group *Group) FilterPanic(value any) any {
	if _, isNilPanic := value.(*runtime.PanicNilError); isNilPanic && group.IsStopped() {
		return nil
	}
	return value
}

const maxFrames = 200

func captureStack() []uintptr {
	stack := make([]uintptr, maxFrames)
	return stack[:runtime.Callers(3, stack)]
}

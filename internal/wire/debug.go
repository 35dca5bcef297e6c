package wire

import "gotestcell/internal/output"

// The operations of the debugger that the worker serves.
const (
	// ConfigureDebugger replaces the breakpoints.
	ConfigureDebugger Op[DebugSettings, None] = "configure debugger"
	// Pause requests a stop at the next statement of any goroutine.
	Pause Op[None, None] = "pause"
	// Resume ends a stop.
	Resume Op[ResumeRequest, None] = "resume"
	// ListStacks returns the shadow stacks of a stop, starting with that of the goroutine that caused it.
	ListStacks Op[None, []Stack] = "list stacks"
	// ListUninstrumentedCalls returns the notebook functions that goroutines are running without the debugger's hooks.
	ListUninstrumentedCalls Op[None, []RunningFunc] = "list uninstrumented calls"
	// DescribeValues formats values without calling their methods.
	DescribeValues Op[DescribeRequest, []Value] = "describe values"
	// RenderValue formats the first value of the request as the result of a cell.
	RenderValue Op[DescribeRequest, output.Bundle] = "render value"
	// DropHandles invalidates all handles, unless there is a stop.
	DropHandles Op[None, None] = "drop handles"
	// FormatLocalType returns the candidates for the type of a handle in an expression, best first.
	FormatLocalType Op[int, []string] = "format local type"
	// BindLocals makes locals available as notebook variables, until they are released.
	BindLocals Op[[]LocalBinding, None] = "bind locals"
	// CallEvaluator calls a loaded func(ShowFunc), which no breakpoint stops.
	CallEvaluator Op[EvaluateRequest, Evaluation] = "call evaluator"
)

// ReportDebugEvent is a notification that the kernel serves.
const ReportDebugEvent Op[DebugEvent, None] = "report debug event"

// DebugSettings are the conditions on which instrumented code stops.
type DebugSettings struct {
	// Breakpoints are line numbers, by source id.
	Breakpoints map[string][]int
	// StopsOnPanic applies to a panic that is not recovered, and StopsOnAssertion to assert and to the
	// first failure of a test.
	StopsOnPanic, StopsOnAssertion bool
}

// StopReason is the cause of a stop. Its values are those of the Debug Adapter Protocol.
type StopReason string

// The reasons for a stop.
const (
	StopBreakpoint StopReason = "breakpoint"
	StopStep       StopReason = "step"
	StopPause      StopReason = "pause"
	StopException  StopReason = "exception"
)

// DebugEvent is the start of a stop or, if Reason is empty, its end.
type DebugEvent struct {
	// StopID numbers the stops of one worker, from 1.
	StopID      int
	GoroutineID int
	Reason      StopReason
	// Message describes a StopException.
	Message string
	// DeclaredVars is the running cell's Outcome.DeclaredVars so far.
	DeclaredVars int
}

// Step selects the next stop of the goroutine that is resumed.
type Step int

// The kinds of step.
const (
	NoStep Step = iota
	StepOver
	StepInto
	StepOut
)

// ResumeRequest ends the stop StopID, if that is still the current one.
type ResumeRequest struct {
	StopID int
	Step   Step
}

// Stack is the shadow stack of a goroutine. Its Frames are innermost first.
type Stack struct {
	GoroutineID int
	Frames      []ShadowFrame
}

// ShadowFrame is a call of an instrumented function, at the statement with the index Site.
type ShadowFrame struct {
	Function uint64
	Site     int
	// Variables has a ValueRef.Handle for each of the function's locals, or 0 if it has no value.
	Variables []int
}

// RunningFunc is a function on a goroutine's stack. Name is that in tracebacks, and Line that of its func keyword.
type RunningFunc struct {
	Name, File string
	Line       int
}

// ValueRef identifies a notebook variable or, if Handle is not 0, a value that the worker has
// described. A handle is valid until the next stop begins or ends, or DropHandles.
type ValueRef struct {
	Variable Variable
	Handle   int
}

// DescribeRequest lists values to format.
type DescribeRequest struct {
	Values []ValueRef
	// ListsChildren selects the fields, elements or entries of Values[0] in place of Values.
	ListsChildren bool
	// Concurrent are the variables that goroutines may write. Background is the subset that goroutines of
	// earlier cells may write, which may be running without instrumentation.
	Concurrent, Background []Variable
}

// Value is the description of a value.
type Value struct {
	// Name is set only for a child.
	Name       string
	Type, Text string
	// Handle is 0 if the value has no children.
	Handle int
}

// LocalBinding makes the local Handle the storage of Variable. If IsBoxed is true, the storage is an
// interface that holds a copy.
type LocalBinding struct {
	Variable Variable
	Handle   int
	IsBoxed  bool
}

// EvaluateRequest names an evaluator, and the bound locals that it uses.
type EvaluateRequest struct {
	Symbol string
	Locals []Variable
}

// Evaluation is the values that an evaluator showed, as handles, or its fault.
type Evaluation struct {
	Handles []int
	Fault   *Fault
}

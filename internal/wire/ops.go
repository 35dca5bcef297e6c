package wire

import "gotestcell/internal/output"

// The operations that the worker serves. Those of one feature are in that feature's file.
const (
	// Load opens a plugin and calls its entry function. Its body runs only on Run.
	Load Op[LoadRequest, Outcome] = "load"
	// Run runs the body of the most recently loaded plugin.
	Run Op[RunRequest, Outcome] = "run"
	// Retype migrates interface values to new versions of their types. It returns the names of the
	// variables that still hold an old version.
	Retype Op[RetypeRequest, []string] = "retype"
	// FindHolders returns the names of the variables that hold a value of the given types in an interface.
	FindHolders Op[FindHoldersRequest, []string] = "find holders"
	// ReleaseVariables frees variables.
	ReleaseVariables Op[ReleaseRequest, None] = "release variables"
	// RunCommand runs an argv with the worker's working directory, environment and streams.
	RunCommand Op[[]string, None] = "run command"
	// Configure changes the worker's working directory and environment, and returns their new values.
	Configure Op[Environment, Environment] = "configure"
)

// The operations that the kernel serves.
const (
	Display Op[output.Bundle, None] = "display"
	Update  Op[output.Bundle, None] = "update"
	Clear   Op[bool, None]          = "clear"
	// Input prompts the user. Its reply is nil at the end of input.
	Input Op[string, *string] = "input"
	// RunMagic runs the running cell's inline magic with the given index, and reports whether the cell
	// may continue.
	RunMagic Op[int, bool] = "run magic"
	// ReportFault reports a fault in a goroutine whose cell has finished.
	ReportFault Op[Fault, None] = "report fault"
	// SetProcessGroups lists the process groups to kill when the worker exits.
	SetProcessGroups Op[[]int, None] = "set process groups"
)

// Variable identifies a variable in the worker's table. Symbol selects the version of its type.
type Variable struct{ Name, ID, Symbol string }

// LoadRequest lists the plugins to open and the functions to publish. Plugin is empty if all of those
// functions are already loaded.
type LoadRequest struct {
	Preload []string
	Plugin  string
	Publish []Publication
}

// Publication makes the loaded function Symbol the current version in Slot.
type Publication struct {
	Slot, Symbol string
	Version      uint64
}

// RunRequest describes a cell to the worker.
type RunRequest struct {
	// GroupID is the id of the task group of the cell's goroutines.
	GroupID int
	// IsProgram gives the cell a new flag set, and stops its goroutines when it returns.
	IsProgram bool
	// DetectDeadlock is true if only the program's own goroutines can unblock each other.
	DetectDeadlock bool
	// Flags are the names of the flags that the cell's statements define or redefine.
	Flags []string
	// UnreadErrors are reported on standard error, unless they are nil.
	UnreadErrors []UnreadError
	// SkipFirst hides the first value of the result. A nil error is hidden at any index.
	SkipFirst bool
	// LastResult, if not nil, is assigned the first value of the result when that is displayed.
	LastResult *Variable
	// Save, if not nil, is a snapshot to take first. If it is too large and has no Limit, nothing runs.
	Save *SaveRequest
	// DigestBefore and DigestAfter, if not nil, are served before and after the statements.
	DigestBefore, DigestAfter *FingerprintRequest
}

// UnreadError is a variable of type error that the cell assigns and does not read.
type UnreadError struct {
	Variable Variable
	// DeclaredVarCount identifies the declaration after which it is inspected. 0 is the end of the cell.
	DeclaredVarCount int
}

// Outcome is the result of running notebook code.
type Outcome struct {
	// DeclaredVars is the number of the cell's variables that were declared, including the last
	// result.
	DeclaredVars int
	Result       *output.Bundle
	Fault        *Fault
	// Abandoned is true if a stopped goroutine is still inside a library call.
	Abandoned bool
	// RunningGroups are the ids of the task groups that have goroutines.
	RunningGroups []int
	// LiveGroups are the ids of the cells' task groups that have or can start a goroutine, including a
	// library's. It is nil if no statement ran.
	LiveGroups []int
	Saved      *SaveReply
	// Diff compares a RunRequest.Save that has a Limit with the state after the run. It is nil if the run
	// left goroutines.
	Diff *DiffReply
	// DigestsBefore and DigestsAfter are the replies to the RunRequest's. DigestsAfter is nil if the run
	// failed or has background work.
	DigestsBefore, DigestsAfter []VariableFingerprint
	// HasBackgroundWork is true if the run's task group is live or has an open listener.
	HasBackgroundWork bool
	// Elapsed is the time that the statements of a cell took.
	Elapsed Elapsed
	// NoPendingReads is true if CollectReads would return nothing new.
	NoPendingReads bool
	// HasDuplicateTypes is true if a loaded type is identical to one that package reflect created, whose
	// values need a Retype.
	HasDuplicateTypes bool
}

// FaultKind classifies a Fault. Its value is also the error name that users see.
type FaultKind string

// The kinds of fault.
const (
	Panic       FaultKind = "panic"
	Assertion   FaultKind = "assertion failed"
	Returned    FaultKind = "error"
	Exit        FaultKind = "exit"
	Overflow    FaultKind = "fatal error"
	Interrupted FaultKind = "interrupted"
)

// Fault is the cause of an abnormal termination of notebook code.
type Fault struct {
	Kind    FaultKind
	Message string
	// Frames are innermost first.
	Frames []Frame
}

// Frame is a stack frame. Function and File are generated names.
type Frame struct {
	Function, File string
	Line           int
}

// RetypeRequest maps the symbols of old types to those of new ones.
type RetypeRequest struct {
	Migrations map[string]string
	Heap       Heap
	// RepeatsEarlier also applies the migrations of all earlier requests.
	RepeatsEarlier bool
}

// FindHoldersRequest lists the symbols of types.
type FindHoldersRequest struct {
	Types []string
	Heap  Heap
	// PackageDirs maps the import paths of reloaded packages to their directories. The types and func values
	// of their earlier versions also count. It must follow a RetypeRequest.
	PackageDirs map[string]string
}

// Heap lists the variables from which the worker searches for values of a type.
type Heap struct {
	Variables []Variable
	// Background lists the variables that running goroutines may write.
	Background []GroupAccess
}

// ReleaseRequest lists variable ids. Those in Drop are removed. Those in Zero are set to the zero
// value, because loaded code may still use them.
type ReleaseRequest struct{ Drop, Zero []string }

// Environment is a working directory and a list of KEY=value entries. In a request, a KEY without "="
// unsets the variable, and an empty Dir keeps the current directory.
type Environment struct {
	Dir string
	Env []string
}

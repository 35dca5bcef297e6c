package rt

import "unsafe"

// Flag is a condition that instrumented code polls. A poll reads the field, since the compiler does not always
// inline an atomic load into the body of a range loop. It guards a call, so no earlier load can be reused.
type Flag struct{ IsSet bool }

// Load returns IsSet. Any goroutine may call it.
//
//go:norace
func (f *Flag) Load() bool { return f.IsSet }

// Store sets IsSet. Any goroutine may call it.
//
//go:norace
func (f *Flag) Store(isSet bool) { f.IsSet = isSet }

// A CopyGuard selects one of the copies of some code.
type CopyGuard struct {
	// NeedsHooks is set while a statement may have to stop. NeedsFrames is also set while a panic would be a stop.
	NeedsHooks, NeedsFrames Flag
	// MayPanic is true if the code can panic, and HasAssertion if it calls assert.
	MayPanic, HasAssertion bool
}

// Function describes an instrumented function.
type Function struct {
	// ID has FunctionIDBit set. Modulo CalleeCount, it is the function's index in Frame.Callees.
	ID uint64
	// Source is the key of the cell in the debugger's settings.
	Source              string
	FirstLine, LastLine int
	// File is the name of the cell in tracebacks. It is empty if they may omit a call, or show it in generated code.
	File string
	// StopLines has the line of each site, or 0 if that cannot stop. IteratedSites are the sites in the body of a range over a func.
	StopLines, IteratedSites []int
	// Frame is a nil pointer to the type of the function's frames. That is a struct of a Frame, a field for each local, and a
	// blank field. A field points to its local if its name starts with PointerPrefix, and is otherwise a copy of it.
	Frame any
	// UsesTest is true if a local is a value of package testing or of testify.
	UsesTest bool
}

const (
	// FunctionIDBit distinguishes a Function.ID from the index of a statement.
	FunctionIDBit = 1 << 63
	// CalleeCount is the length of Frame.Callees.
	CalleeCount = 32
	// PointerPrefix is described at Function.Frame.
	PointerPrefix = "Pointer"
)

// Debugger is called by units that were instrumented for the debugger. Package debughost sets it.
var Debugger interface {
	// RegisterFunction precedes the first call of function. flags has an element for each site, which is set while that may
	// have to stop.
	RegisterFunction(function Function, flags []Flag)
	// RegisterGuard adds the statements of source from firstLine to lastLine to the code of guard.
	RegisterGuard(guard *CopyGuard, source string, firstLine, lastLine int)
	// Enter pushes a frame for a call of the function functionID on the calling goroutine's shadow stack.
	Enter(functionID uint64) *Frame
	// StopOnAssertion is called before a failed assertion panics, also in code without instrumentation.
	StopOnAssertion(*Assertion)
}

// UnsafePointer is for generated code, which does not import package unsafe.
type UnsafePointer = unsafe.Pointer

// Uint is for generated code, in which a local name can shadow uint.
type Uint = uint

// FrameAddress is a *Frame whose stores have no write barrier. Package debughost keeps the frame alive.
type FrameAddress uintptr

// GetFrame returns the frame at a.
func (a FrameAddress) GetFrame() *Frame { return *(**Frame)(unsafe.Pointer(&a)) }

// A Frame is the header of an entry of a shadow stack. An entry is on the heap, and never points into a goroutine's
// stack, so any goroutine can read it.
type Frame struct {
	// Site is the index, in its function, of the statement that is running. In a frame that is not in use, it is
	// the Function.ID, so one comparison validates an element of Callees.
	Site   uint64
	Caller FrameAddress
	// Top is ShadowStack.Top.
	Top *FrameAddress
	// IsWatched makes the pop of the frame call TraceReturn.
	IsWatched Flag
	Tracer    FrameTracer
	// Callees is a direct-mapped cache of the frames that this one's calls reuse. An empty entry has a frame without a function.
	Callees [CalleeCount]*Frame
}

// FrameTracer receives the events of one frame.
type FrameTracer interface {
	// Hit is called before the statement site if its flag is set, or if it is about to panic. It blocks during a stop.
	Hit(site int)
	// TraceReturn is called before a frame that is watched is popped.
	TraceReturn()
	// Leave is the general case of the function Leave, which calls it directly.
	Leave()
}

// A ShadowStack has the frames of one goroutine.
type ShadowStack struct {
	GoroutineID uint64
	// Top points to the innermost frame. A panic leaves that unchanged, so a function stores its frame there again after a call.
	// If IsTopInDescriptor, it points into the goroutine's descriptor.
	Top *FrameAddress
}

// ShadowStacks is a direct-mapped cache, by goroutine id. Package debughost maintains it, and stores no nil.
var ShadowStacks [256]*ShadowStack

// Leave is the first deferred call of a function that cannot pop f in its return statements. It pops nothing during a panic
// or a Goexit that ends the function.
func Leave(f *Frame, functionID uint64) {
	if isInnermostWithoutPanic(f) && !f.IsWatched.IsSet {
		Pop(f, functionID)
	} else {
		f.Tracer.Leave()
	}
}

// The inlining costs of the following functions offset those of the generated code around their calls; see
// linker.PrepareRuntime. An instrumented function is thus inlined about as often as a plain one.

// Enter is Debugger.Enter.
func Enter(functionID uint64) *Frame { return Debugger.Enter(functionID) }

// Hit is FrameTracer.Hit.
func Hit(f *Frame, site int) { f.Tracer.Hit(site) }

// TraceReturn is FrameTracer.TraceReturn.
func TraceReturn(f *Frame) { f.Tracer.TraceReturn() }

// SetTop makes f the innermost frame.
func SetTop(f *Frame) { storeTop(f, FrameAddress(unsafe.Pointer(f))) }

// Pop pops f, a frame of the function functionID.
func Pop(f *Frame, functionID uint64) {
	f.Site = functionID
	storeTop(f, f.Caller)
}

// AfterYield makes f the innermost frame again, after a call that may have run the body of a range loop. It returns result.
func AfterYield(f *Frame, result bool) bool {
	SetTop(f)
	return result
}

// OffsetHookCost offsets an inlining cost of HookCostUnit.
func OffsetHookCost() {}

// HookCostUnit is the inlining cost of the store of a local.
const HookCostUnit = 4

// Local is a pointer to a local variable, or to a copy of it that Store maintains. It is the field of a local whose
// type cannot be named outside its function.
type Local = any

// Store copies value to slot. It allocates only for a new type.
func Store[T any](slot *Local, value T) {
	pointer, ok := (*slot).(*T)
	if !ok {
		pointer = new(T)
		*slot = pointer
	}
	*pointer = value
}

// Package rt is the runtime support that generated code calls. Every unit links it, so it has minimal
// imports: the worker implements the operations, through Host and Goroutines.
package rt

import "unsafe"

// Host holds the state that outlives a unit. The worker sets it before any unit runs.
var Host UnitHost

// UnitHost is a named type because a unit would otherwise compile its descriptor, and that of each method.
type UnitHost interface {
	// BindVar sets *pointer, where pointer is a **T, to the address of variable id, which is allocated on
	// first use.
	BindVar(id, symbol string, pointer any)
	// RegisterFunc registers the compiled function fn under symbol.
	RegisterFunc(symbol string, fn any)
	// RegisterMethods registers the slot and the code of each method.
	RegisterMethods([]Method)
	// RegisterInstance adds one instantiation of a generic function; see Slot.
	RegisterInstance(symbol string, typeArgs, fn any)
	// RegisterType registers a type under symbol. pointer is a nil pointer to that type.
	RegisterType(symbol string, pointer any)
	// RegisterSlot registers slot under id.
	RegisterSlot(id string, slot *Slot)
	// RegisterOutdatedFlag registers the flag of one version of a function literal, after its slot. The flag is
	// nonzero while the closures of that version must call the slot's function.
	RegisterOutdatedFlag(slotID string, version uint64, flag *uint64)
	// RegisterMeasuredFlag clears the flag of a measured copy. The next redefinition sets it.
	RegisterMeasuredFlag(flag *uint64)
	// RegisterBody registers the statements of the unit that is being loaded.
	RegisterBody(func())

	// SetZero clears the variable that pointer points to.
	SetZero(pointer any)
	// SetDeclaredCount records that the cell's first n variables have been declared.
	SetDeclaredCount(n int)
	// SetResult records the values of the cell's last expression.
	SetResult(values ...any)
	// ReturnError records the operand of a top-level return statement, which fails the cell unless it is nil.
	ReturnError(err error)
	// RunMagic runs the cell's nth inner magic line.
	RunMagic(n int)
	// RetryCall must be deferred by a function that calls a library. If that rejects a registration which an earlier run of
	// the cell has made, RetryCall recovers, and repeats it with call.
	RetryCall(isBatch bool, call func())
	// BeginBatchCall precedes such a call if it is a batch: it has several variadic arguments, and may panic after it has
	// registered the first.
	BeginBatchCall()
	// GetReplacement returns the replacement of a library function that would exit or block the worker.
	GetReplacement(name string) any
	// WrapLogger returns the replacements of a logger's Fatal methods.
	WrapLogger(logger Logger) FatalLogger
	// Retype changes the version of the type in the interface that pointer points to; see MigrateForCases.
	Retype(pointer, cases any)
	// ListVersions returns value with each other version of its dynamic type.
	ListVersions(value any) []any
	// GetInterner returns the func value of the first instance of unique.Make for any version of the
	// parameter type of interner.
	GetInterner(interner any) unsafe.Pointer
	// FormatAssertion describes a failed assertion.
	FormatAssertion(*Assertion) string
	// ReportAssertion is called before a failed assertion panics, since a caller may recover the panic.
	ReportAssertion(*Assertion)
}

// Method describes one version of a method that is not generic. A unit's table of them is static data.
type Method struct {
	SlotID string
	Slot   *Slot
	Symbol string
	// Body is the method expression of the version. PointerForwarder and PointerBody are those of the
	// forwarder and of the version, as methods of the pointer type.
	Body, PointerForwarder, PointerBody any
}

// Logger is the part of log.Logger that the Fatal methods call.
type Logger interface {
	Output(depth int, text string) error
}

// FatalLogger has the methods of log.Logger that exit.
type FatalLogger interface {
	Fatal(v ...any)
	Fatalf(format string, v ...any)
	Fatalln(v ...any)
}

// A Wrapper is a replacement that is computed from the original function.
type Wrapper = func(original any) (replacement any)

// Intercept returns the replacement of a library function, with that function's type. It panics if
// the replacement is an error, which marks an unsupported function.
func Intercept[F any](name string, original F) F {
	value := Host.GetReplacement(name)
	if err, isUnsupported := value.(error); isUnsupported {
		panic(err)
	}
	if wrap, isWrapper := value.(Wrapper); isWrapper {
		value = wrap(original)
	}
	replacement, _ := value.(F)
	return replacement
}

// Pointer returns a nil pointer to the type of its argument, for types that source code cannot name.
func Pointer[T any](T) *T { return nil }

// NewCopy returns a pointer to a copy of value.
func NewCopy[T any](value T) *T { return &value }

// Call calls fn without inlining it into the enclosing function.
//
//go:noinline
func Call(fn func()) { fn() }

// OffsetAddressCost does nothing. Its inlining cost offsets that of a local with the address of a notebook
// variable; see linker.PrepareRuntime.
func OffsetAddressCost() {}

// ExecutionMarks is never read. A region of generated code starts with a store to the element at its id, and
// the worker replaces that instruction; see goruntime.InstallMarks.
var ExecutionMarks [1 << 24]byte

// OffsetMarkCost does nothing. Its inlining cost offsets that of an execution mark.
func OffsetMarkCost() {}

// KeepSymbol makes the linker include the variable at pointer in the caller's plugin.
//
//go:noinline
func KeepSymbol(pointer any) {}

// PanicInvalidMethod panics with reason. It is the body of a method that no longer compiles after a redefinition.
func PanicInvalidMethod(reason string) { panic(InvalidMethodError(reason)) }

// InvalidMethodError is the reason why a method no longer compiles.
type InvalidMethodError string

func (e InvalidMethodError) Error() string { return string(e) }

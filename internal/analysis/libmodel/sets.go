package libmodel

import (
	"go/types"
	"slices"
	"strings"
)

// A Set is a set of library members that one stage treats specially. A property that several stages
// share is a trait instead.
type Set struct{ selectors []selector }

// allSets has every Set, for the test that each selector resolves.
var allSets []Set

func newSet(selectors ...selector) Set {
	set := Set{selectors}
	allSets = append(allSets, set)
	return set
}

// Contains reports whether object is in s. object may be nil, or a nil *types.Func.
func (s Set) Contains(object types.Object) bool {
	if fn, isFunc := object.(*types.Func); isFunc && fn == nil {
		return false
	}
	return IsLibrary(object) && s.matches(identifyMember(object))
}

// ContainsType reports whether typ is a named type in s.
func (s Set) ContainsType(typ types.Type) bool {
	named, isNamed := types.Unalias(typ).(*types.Named)
	return isNamed && s.Contains(named.Obj())
}

func (s Set) matches(key member) bool {
	return slices.ContainsFunc(s.selectors, func(row selector) bool { return row.matches(key) })
}

// Goroutines and cancellation.
var (
	// GoroutineStarters call their argument once, on a new goroutine. Only the runtime retains it.
	GoroutineStarters = newSet(selector{"sync", "WaitGroup.Go"})
	// TimerStarters call their argument on a new goroutine when a timer fires. Only the runtime retains it.
	TimerStarters = newSet(selector{"time", "AfterFunc"})
	// TimerStoppers cancel the call of a TimerStarters function.
	TimerStoppers = newSet(selector{"time", "Timer.Stop"})
	// CallbackSchedulers call their argument on a new goroutine after an event.
	CallbackSchedulers = newSet(selector{"time context", "AfterFunc"})
	// DeadlineSetters return a context that expires without a call from the notebook.
	DeadlineSetters = newSet(selector{"context", "WithTimeout* WithDeadline*"})
	// ContextTypes are the types of such a context.
	ContextTypes = newSet(selector{"context", "Context"})
	// MutexLocks acquire a mutex.
	MutexLocks = newSet(selector{"sync", "Mutex.Lock RWMutex.Lock RWMutex.RLock"})
	// AtomicOperations access only their receiver, or the target of their first argument.
	AtomicOperations = newSet(selector{"sync/atomic", allMembers})
	// LockerUnlocks release a mutex or a sync.Locker.
	LockerUnlocks = newSet(selector{"sync", "*.Unlock *.RUnlock"})
	// GoroutinePollers do not block, but let a loop wait for another goroutine.
	GoroutinePollers = newSet(selector{"runtime sync/atomic", allMembers})
	// ClockFuncs let a loop wait for a point in time.
	ClockFuncs = newSet(selector{"time", allMembers})
	// SlowPrimitives do not block, but can take time in proportion to the size of the heap.
	SlowPrimitives = newSet(selector{"runtime", allMembers})
	// Searches neither block nor call back, and take time in proportion to the length of their operands.
	Searches = newSet(selector{"bytes strings", "Compare Contains* Count Cut* Equal* Index* LastIndex* Trim* -*Func"})
	// BooleanReaders report a failed read by a boolean result, not by an error.
	BooleanReaders = newSet(selector{"bufio", "Scanner.Scan"})
	// CollectionFuncs return only iterators that traverse a collection or an argument.
	CollectionFuncs = newSet(selector{"bytes maps slices strings", allMembers})
	// ContainerFuncs are the CollectionFuncs of slices and maps.
	ContainerFuncs = newSet(selector{"maps slices", allMembers})
)

// NonPanickingFuncs cannot panic, if they are NonBlocking or return an iterator.
var NonPanickingFuncs = newSet(
	selector{"cmp maps math math/cmplx slices", allMembers},
	selector{"math/bits", "* -Div* -Rem*"},
)

// Calls that lowering and instrumentation rewrite.
var (
	// StdoutPrinters have a counterpart of the same name in package rt.
	StdoutPrinters = newSet(selector{"fmt", "Print Printf Println"})
	// RouteRegistrars add a pattern to their receiver.
	RouteRegistrars = newSet(selector{"net/http", "ServeMux.Handle ServeMux.HandleFunc"})
	// ContextLookups and Interners compare the dynamic types of their argument and of stored values.
	ContextLookups = newSet(selector{"context", "Context.Value"})
	Interners      = newSet(selector{"unique", "Make"})
	// ReflectMembers includes the fields of reflect.Value, which holds a value of a dynamic type.
	ReflectMembers = newSet(selector{"reflect", "*"})
	// ErrorConstructors return an error that is equal to no other.
	ErrorConstructors = newSet(selector{"errors", "New"}, selector{"fmt", "Errorf"})
	// StringComparisons compare or search their first two arguments, if they have two.
	StringComparisons = newSet(selector{"bytes strings", "* -Repeat"})
	// FlagFuncs define a flag if they have a parameter "name" and a usage text.
	FlagFuncs = newSet(selector{"flag", "*"})
)

// The arguments of these functions guide the fuzzer, as do those of StringComparisons.
var (
	// ValueComparisons compare their two arguments.
	ValueComparisons = newSet(selector{"cmp", "Compare Less"}, selector{"slices", "Compare Equal"}, selector{"reflect", "DeepEqual"})
	// SliceLookups compare their second argument with the elements of the first.
	SliceLookups = newSet(selector{"slices", "BinarySearch Contains Index"})
)

// The interpreter's limits.
var (
	// InterpretableGenerics are the generic functions of which the worker may have a compiled instance.
	InterpretableGenerics = newSet(selector{"slices", "*"})
	// InterpretableIntercepts are the Intercepted functions whose replacement interpreted code can call.
	InterpretableIntercepts = newSet(selector{"time", "Sleep"})
	// Formatters write no variable of the notebook unless they receive its address.
	Formatters = newSet(selector{"fmt", allMembers})
	// IteratorTypes are generic, so yaegi cannot import them.
	IteratorTypes = newSet(selector{"iter", "*"})
	// JSONEncoders and JSONDecoders call the JSONEncodeMethods or the JSONDecodeMethods of an argument.
	JSONEncoders = newSet(selector{"encoding/json", "Marshal MarshalIndent Encoder.Encode"})
	JSONDecoders = newSet(selector{"encoding/json", "Unmarshal Decoder.Decode"})
)

// UniqueRegistrars panic on a second call with the same first argument, and their registry has no removal.
var UniqueRegistrars = newSet(
	selector{"archive/zip", "Register*ompressor"},
	selector{"database/sql", "Register"},
	selector{"expvar", "Publish New*"},
	selector{"runtime/pprof", "NewProfile"},
)

// FixedMethodCallers call only the methods of their parameters' interfaces, or use others only in messages.
var FixedMethodCallers = newSet(selector{"sort " + testifyPackages, allMembers})

// Tests.
var (
	// TestHandles are the types through which code can fail a test.
	TestHandles = newSet(selector{"testing " + testifyPackages, "*"})
	// NonFailingTestMethods are the methods of a test that cannot fail it.
	NonFailingTestMethods = newSet(selector{"testing", "*.Log *.Logf *.Output *.Context *.Name *.Helper"})
	// ParallelMarkers let a test run concurrently with others.
	ParallelMarkers = newSet(selector{"testing", "T.Parallel"})
	// MeasuringMembers are the names by which code measures its time or allocations.
	MeasuringMembers = newSet(selector{"testing", "B AllocsPerRun"})
	// NonNilSelections are the fields and methods of contexts, timers and tests, whose operand is rarely nil.
	NonNilSelections = newSet(selector{"context testing time", allMembers})
)

// ImmutableTypes contain pointers, but no code writes through those.
var ImmutableTypes = newSet(selector{"time", "Time"})

// EnvironmentEnumerators, if they read the Environment, do so without an entry in the access log of package os.
var EnvironmentEnumerators = newSet(selector{"os", "Environ"}, selector{"os/exec", "Cmd.Environ"}, selector{"syscall", allMembers})

// InertPackages have no state but time.Local, write no files, and have a name that no other standard package has.
var InertPackages = strings.Fields(`bytes cmp container/heap container/list context errors fmt iter maps math math/big math/bits
	regexp slices sort strconv strings sync sync/atomic testing time unicode unicode/utf8`)

package rt

import (
	"sync/atomic"
	"unsafe"
)

// This file has the probes that the fuzz variants of notebook functions call.

// edgeCount is the number of edge counters. An edge's id is a hash, so edges may share a counter.
const edgeCount = 1 << 16

// The counters are not synchronized: a lost increment only makes the fuzzer's feedback less precise.
var (
	edgeCounters [edgeCount]uint8
	// hitEdges holds the ids of the nonzero counters in its first hitEdgeCount elements.
	hitEdges     [edgeCount]uint16
	hitEdgeCount atomic.Uint32
)

// CountEdge increments the saturating counter of an edge. It returns true, so that it can precede a
// condition.
func CountEdge(id uint16) bool {
	count := edgeCounters[id]
	if count == 0 {
		hitEdges[uint16(hitEdgeCount.Add(1)-1)] = id
	}
	if count < 255 {
		edgeCounters[id] = count + 1
	}
	return true
}

// DrainEdges calls visit for each nonzero edge counter, and resets it.
func DrainEdges(visit func(id uint16, count uint8)) {
	for _, id := range hitEdges[:min(hitEdgeCount.Swap(0), edgeCount)] {
		if count := edgeCounters[id]; count > 0 {
			edgeCounters[id] = 0
			visit(id, count)
		}
	}
}

// OperandTracer, if not nil, receives the operands of comparisons. site identifies the comparison.
var OperandTracer atomic.Pointer[func(site uint16, operand any)]

// TraceOperand returns operand, and reports it with each of the constants that it is compared with.
func TraceOperand[T any](site uint16, operand T, constants ...any) T {
	if OperandTracer.Load() != nil {
		reportOperand(site, operand, constants)
	}
	return operand
}

//go:noinline
func reportOperand(site uint16, operand any, constants []any) {
	tracer := OperandTracer.Load()
	if tracer == nil {
		return
	}
	if len(constants) == 0 {
		(*tracer)(site, operand)
	}
	for _, constant := range constants {
		(*tracer)(site, operand)
		(*tracer)(site, constant)
	}
}

// ProbedFunc is a func value of the probed build of a local package. MethodName is "" unless it is a method expression.
type ProbedFunc struct {
	MethodName string
	Func       any
}

// ProbedFuncs has the registrations of the unit of the next fuzz run, which clears it.
var ProbedFuncs []ProbedFunc

// RegisterProbed appends to ProbedFuncs.
func RegisterProbed(methodName string, fn any) {
	ProbedFuncs = append(ProbedFuncs, ProbedFunc{methodName, fn})
}

// Zero returns the address of a new zero value.
func Zero[T any]() *T { return new(T) }

// FuncRedirector, if not nil, returns the func value with probes that is equivalent to fn, or nil.
var FuncRedirector atomic.Pointer[func(fn any) unsafe.Pointer]

// RedirectFunc returns the func value fn, or its equivalent with probes.
func RedirectFunc[F any](fn F) F {
	if redirect := FuncRedirector.Load(); redirect != nil {
		if probed := (*redirect)(fn); probed != nil {
			return *(*F)(unsafe.Pointer(&probed))
		}
	}
	return fn
}

// Int64 and Uint64 are the types of integer constants in a call of TraceOperand. A cell can shadow the
// predeclared names.
type (
	Int64  = int64
	Uint64 = uint64
)

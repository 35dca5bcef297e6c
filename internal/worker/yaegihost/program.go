// Package yaegihost is the worker's side of yaegi: it resolves a program's symbols and runs it.
//
// A program is three-address code. Load rejects one whose loops would cost more than a compilation, and
// memoizes each statement's compiled form by its text and operand types. Run then executes the statements
// as threaded code: it stores each one's operands in its slots, and calls it. A PersistentInterpreter
// instead evaluates whole files, for --engine yaegi.
package yaegihost

import (
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"

	"gotestcell/internal/rt"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
)

// maxLoopStatements limits the statements that a program's loops execute, to about a tenth of the time
// of a compilation.
const maxLoopStatements = 30_000

// SymbolTable provides the worker's variables, functions and types.
type SymbolTable interface {
	// GetOrCreateVariable returns a pointer to v, and allocates v with type typ on first use.
	GetOrCreateVariable(v wire.Variable, typ reflect.Type) reflect.Value
	// LookupFunction and LookupNamedType return nil for a symbol that is not loaded.
	LookupFunction(symbol string) any
	LookupNamedType(symbol string) reflect.Type
}

// LoadedProgram is a program that is ready for one call of Run or Discard.
type LoadedProgram struct {
	program  *wire.Program
	symbols  SymbolTable
	types    []reflect.Type
	bindings []reflect.Value

	cache        *statementCache
	instructions []instruction

	tracer
	assertion *rt.Assertion
	// iterators holds the iterator of each range loop, keyed by the address of its operand.
	iterators map[any]func() bool
}

// PanicError is a panic during Load. The translator should not have produced such a program.
type PanicError struct {
	Value any
	Stack string
}

func (e *PanicError) Error() string { return fmt.Sprintf("%v: %v", errUnsupported, e.Value) }

// Load resolves and compiles program. It returns an error if the interpreter cannot run it.
func Load(program *wire.Program, table SymbolTable) (m *LoadedProgram, err error) {
	defer func() {
		if panicValue := recover(); panicValue != nil {
			err = &PanicError{Value: panicValue, Stack: string(debug.Stack())}
		}
	}()
	m = &LoadedProgram{program: program, symbols: table, iterators: map[any]func() bool{}}
	m.positions = program.Positions
	if err := m.resolveSymbols(); err != nil {
		return nil, err
	}
	if err := m.checkLoops(); err != nil {
		return nil, err
	}
	m.cache = acquireCache()
	if m.instructions, err = m.cache.compileProgram(m); err != nil {
		m.Discard()
		return nil, err
	}
	return m, nil
}

// getOperand returns the symbol for yaegi of a type or a binding.
func (m *LoadedProgram) getOperand(prefix byte, index int) reflect.Value {
	if prefix == typePrefix {
		return reflect.Zero(reflect.PointerTo(m.types[index]))
	}
	return m.bindings[index]
}

// Run executes the program on the calling goroutine.
func (m *LoadedProgram) Run() {
	goruntime.GrowStack()
	defer m.Discard()
	m.cache.running = m
	for _, next := range m.instructions {
		for i, slot := range next.slots {
			slot.Set(next.operands[i])
		}
		next.run()
	}
}

// Discard lets other programs use the compiled statements, which then keep no value of m alive.
func (m *LoadedProgram) Discard() {
	for _, next := range m.instructions {
		for _, slot := range next.slots {
			slot.SetZero()
		}
	}
	m.cache.release()
}

var errUnsupported = errors.New("the interpreter rejected the program")

func (m *LoadedProgram) checkLoops() error {
	totalCost := 0.0
	for _, loop := range m.program.Loops {
		cost := float64(loop.Statements)
		for _, iterations := range loop.Iterations {
			if iterations.Count >= 0 {
				cost *= float64(iterations.Count)
			} else {
				cost *= getIterationCount(m.bindings[iterations.Binding].Elem())
			}
		}
		totalCost += cost
		if !(totalCost <= maxLoopStatements) {
			position := m.program.Positions[loop.PositionIndex]
			return fmt.Errorf("%s:%d: a long loop", position.File, position.Line)
		}
	}
	return nil
}

func getIterationCount(v reflect.Value) float64 {
	switch {
	case v.CanInt():
		return float64(max(v.Int(), 0))
	case v.CanUint():
		return float64(v.Uint())
	case v.CanFloat():
		return max(v.Float(), 0)
	}
	return float64(v.Len())
}

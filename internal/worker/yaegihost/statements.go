package yaegihost

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/traefik/yaegi/interp"

	"gotestcell/internal/worker/goruntime"
)

// Compiling a short program takes yaegi far longer than running it. But three-address code has few
// distinct statements once their operands are abstracted: an assignment of an int, a call of a
// func(string) bool. So each top-level statement is compiled once for its operand types, to a function
// that reads its bindings from slots, and a program is a sequence of calls of such functions.

// A compiledStatement has one slot for each occurrence of a binding.
type compiledStatement struct {
	run   func()
	slots []reflect.Value
}

// An instruction is a statement of one program, and the values of its slots.
type instruction struct {
	*compiledStatement
	operands []reflect.Value
}

// A statementCache belongs to one program at a time, because its slots are shared.
type statementCache struct {
	// statements are keyed by their source, with the address of each operand's type in place of its index.
	statements map[string]*compiledStatement
	// size is proportional to the memory of the interpreters that compiled them.
	size int
	// operations is the result of getOperations.
	operations map[string]reflect.Value
	// running is the program whose state the operations use.
	running *LoadedProgram
}

// Sizes are in bytes of source. yaegi keeps about 300 bytes for each.
const (
	maxCacheSize    = 32 << 10
	interpreterSize = 256
)

// idleCache is nil while a program is loaded. A nested program, or one after an abandoned one, starts a new cache.
var idleCache atomic.Pointer[statementCache]

func acquireCache() *statementCache {
	if cache := idleCache.Swap(nil); cache != nil {
		return cache
	}
	cache := &statementCache{statements: map[string]*compiledStatement{}}
	cache.operations = cache.getOperations()
	return cache
}

func (c *statementCache) release() {
	c.running = nil
	if c.size <= maxCacheSize {
		idleCache.Store(c)
	}
}

// compileProgram returns the instructions of m, and compiles the statements that c lacks.
func (c *statementCache) compileProgram(m *LoadedProgram) ([]instruction, error) {
	instructions := make([]instruction, 0, strings.Count(m.program.Source, "\n"))
	operands := make([]reflect.Value, 0, strings.Count(m.program.Source, string(bindingPrefix)))
	key := make([]byte, 0, 128)
	unit := compilationUnit{statements: map[string]*compiledStatement{}, symbols: map[string]reflect.Value{}}
	for source := range splitStatements(m.program.Source) {
		firstOperand := len(operands)
		key = appendWithOperands(key[:0], source, func(key []byte, kind byte, index int) []byte {
			operand := m.getOperand(kind, index)
			if kind == bindingPrefix {
				operands = append(operands, operand)
			}
			return binary.AppendUvarint(append(key, kind), uint64(reflect.ValueOf(operand.Type()).Pointer()))
		})
		next := instruction{operands: operands[firstOperand:]}
		next.compiledStatement = cmp.Or(c.statements[string(key)], unit.statements[string(key)])
		if next.compiledStatement == nil {
			next.compiledStatement = unit.addStatement(string(key), source, m)
		}
		instructions = append(instructions, next)
	}
	if len(unit.statements) == 0 {
		return instructions, nil
	}
	if err := unit.compile(c.operations); err != nil {
		return nil, err
	}
	maps.Copy(c.statements, unit.statements)
	c.size += interpreterSize + len(unit.source)
	return instructions, nil
}

// A compilationUnit collects statements for a new interpreter.
type compilationUnit struct {
	statements map[string]*compiledStatement
	// source declares the function Sn for functions[n].
	source    []byte
	functions []*compiledStatement
	symbols   map[string]reflect.Value
}

func (u *compilationUnit) addStatement(key, source string, m *LoadedProgram) *compiledStatement {
	statement := &compiledStatement{}
	u.source = fmt.Appendf(u.source, "func S%d() {\n", len(u.functions))
	u.source = appendWithOperands(u.source, source, func(text []byte, kind byte, index int) []byte {
		name := string(kind) + strconv.Itoa(len(u.symbols))
		operand := m.getOperand(kind, index)
		if kind == typePrefix {
			u.symbols[name] = operand
			return append(text, name...)
		}
		// yaegi treats a symbol as a constant, so the symbol is the address of the slot.
		u.symbols[name] = reflect.New(operand.Type())
		statement.slots = append(statement.slots, u.symbols[name].Elem())
		return append(text, "(*"+name+")"...)
	})
	u.source = append(u.source, "}\n"...)
	u.statements[key] = statement
	u.functions = append(u.functions, statement)
	return statement
}

func (u *compilationUnit) compile(operations map[string]reflect.Value) error {
	goruntime.GrowStackForRecursion()
	for name, operation := range operations {
		if bytes.Contains(u.source, []byte(name)) { // yaegi builds a type for each imported symbol
			u.symbols[name] = operation
		}
	}
	interpreter := interp.New(interp.Options{Stderr: io.Discard})
	if err := interpreter.Use(interp.Exports{"b/b": u.symbols}); err != nil {
		return err
	}
	if _, err := interpreter.Eval("package main\nimport . \"b\"\n" + string(u.source)); err != nil {
		return fmt.Errorf("%w: %w", errUnsupported, err)
	}
	declared := interpreter.Symbols("main")["main"]
	for i, statement := range u.functions {
		statement.run, _ = declared["S"+strconv.Itoa(i)].Interface().(func())
	}
	return nil
}

// splitStatements yields the top-level statements of a wire.Program's source.
func splitStatements(source string) iter.Seq[string] {
	return func(yield func(string) bool) {
		var start, end, depth int
		for line := range strings.Lines(source) {
			end += len(line)
			if strings.HasPrefix(line, "}") {
				depth--
			}
			if strings.HasSuffix(line, "{\n") {
				depth++
			}
			if depth > 0 {
				continue
			}
			if !yield(source[start:end]) {
				return
			}
			start = end
		}
	}
}

// The name of an operand is its prefix and its index.
const (
	typePrefix    = 'T'
	bindingPrefix = 'V'
)

// appendWithOperands appends source to text, and calls appendOperand in place of each operand.
func appendWithOperands(text []byte, source string, appendOperand func(text []byte, kind byte, index int) []byte) []byte {
	for offset := 0; offset < len(source); {
		kind := source[offset]
		offset++
		start := offset
		index := 0
		for (kind == typePrefix || kind == bindingPrefix) && offset < len(source) && '0' <= source[offset] && source[offset] <= '9' {
			index = 10*index + int(source[offset]-'0')
			offset++
		}
		if offset > start {
			text = appendOperand(text, kind, index)
		} else {
			text = append(text, kind)
		}
	}
	return text
}

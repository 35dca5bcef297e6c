// Package yaegi translates the cells in a verified subset of Go into programs for the yaegi
// interpreter.
//
// yaegi evaluates much ordinary Go incorrectly, so it never receives a cell as written. The cell is
// lowered to three-address code: one operation per statement, on operands that go/types has typed and
// that are stored in the worker. An effect analysis rejects statements that depend on an unspecified
// order of evaluation, and a cost estimate rejects long loops. A construct without a translation rule
// is an UnsupportedError, and the cell is compiled instead.
package yaegi

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"reflect"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/bug"
	"gotestcell/internal/symbol"
	"gotestcell/internal/wire"
)

// maxStatements is the approximate program size at which yaegi becomes slower than the compiler.
const maxStatements = 2000

// A Translation is the yaegi program of a cell.
type Translation struct {
	Program wire.Program
	// Dependencies are the functions and types that the worker must load in compiled form.
	Dependencies []*check.Def
	// HasDynamicCall is true if the cell calls a function value or an interface method.
	HasDynamicCall bool
}

// IsFallbackCompatible reports whether the program can share its variables with cells that package
// fallback generates. Those have their own representation of the notebook's types, and may store such
// a value in an empty interface.
func (t *Translation) IsFallbackCompatible() bool {
	var containsInterface func(index int) bool
	containsInterface = func(index int) bool {
		typ := t.Program.Types[index]
		return typ.Kind == reflect.Interface || slices.ContainsFunc(typ.Components, containsInterface)
	}
	return len(t.Dependencies) == 0 && !slices.ContainsFunc(t.Program.Bindings, func(binding wire.Binding) bool {
		return binding.Kind == wire.NotebookVar && containsInterface(binding.Type)
	})
}

// An UnsupportedError describes a construct that is outside the translatable subset.
type UnsupportedError struct {
	Position  token.Position
	Construct string
}

func (r *UnsupportedError) Error() string { return r.Position.String() + ": " + r.Construct }

type translator struct {
	Translation
	cell *check.Cell
	info *types.Info

	source         strings.Builder
	statementCount int
	// pos is the position of the current statement, and lastFrame the position last emitted.
	pos       token.Pos
	lastFrame wire.Frame

	// internedTypes holds the types of Program.Types, by their hash.
	internedTypes map[uint64][]internedType
	// variables holds the notebook's variables by storage id and symbol, and all others by object.
	variables   map[any]value
	bodyEffects map[*check.Def]effect
	orderState
	loopState
	// assertOperands are the operands that the current assertion prints; see check.AssertOperands.
	assertOperands map[ast.Expr]ast.Expr
}

// Translate returns the program of cell, or an *UnsupportedError. If yaegiOnly is true, there is no
// compiler to fall back to, so loops of any length are accepted.
func Translate(cell *check.Cell, yaegiOnly bool) (translation *Translation, err error) {
	t := &translator{cell: cell, info: cell.Info, variables: map[any]value{}, assertOperands: map[ast.Expr]ast.Expr{}}
	t.yaegiOnly = yaegiOnly
	// These capacities suffice for a cell of a few lines.
	t.Program.Bindings = make([]wire.Binding, 0, 16)
	t.Program.Types = make([]wire.Type, 0, 8)
	t.source.Grow(256)
	t.internedTypes = map[uint64][]internedType{}
	t.lengths = map[int]int{}
	t.bodyEffects = map[*check.Def]effect{}
	defer func() {
		if panicValue := recover(); panicValue != nil {
			unsupported, ok := panicValue.(*UnsupportedError)
			if !ok { // the cell falls back to the compiler
				bug.Reportf("translating a cell for yaegi panicked: %v", panicValue)
				unsupported = &UnsupportedError{Position: cell.Syntax.Position(t.pos), Construct: fmt.Sprint("it could not be translated: ", panicValue)}
			}
			translation = nil
			err = unsupported
		}
	}()
	for _, def := range cell.Declared {
		if def.Kind != check.Const {
			t.rejectf(def.Pos, "it declares %s %s", def.Kind, def.Name)
		}
	}
	for i, step := range cell.Steps {
		t.beginStatement(step.Pos)
		if cell.Result != nil && i == len(cell.Steps)-1 {
			t.translateResult(cell.Result)
		} else {
			t.translateStep(step)
		}
	}
	t.Program.Source = t.source.String()
	return &t.Translation, nil
}

func (t *translator) rejectf(pos token.Pos, format string, args ...any) {
	panic(&UnsupportedError{Position: t.cell.Syntax.Position(pos), Construct: fmt.Sprintf(format, args...)})
}

func (t *translator) emit(format string, args ...any) {
	t.statementCount++
	if t.statementCount > maxStatements {
		t.rejectf(t.pos, "the cell needs more than %d statements", maxStatements)
	}
	fmt.Fprintf(&t.source, format+"\n", args...)
}

// emitBranch emits a line that is a control-flow join or split, after which the current position is
// unknown.
func (t *translator) emitBranch(format string, args ...any) {
	t.emit(format, args...)
	t.lastFrame = wire.Frame{}
}

// emitPosition sets pos as the position that is reported for a panic in the following statements.
func (t *translator) emitPosition(pos token.Pos) {
	if frame := t.newFrame(pos); frame != t.lastFrame {
		t.emit("At(%d)", t.addFrame(frame))
		t.lastFrame = frame
	}
}

func (t *translator) newFrame(pos token.Pos) wire.Frame {
	position := t.cell.Syntax.Position(pos)
	return wire.Frame{Function: "main." + symbol.BodyName, File: position.Filename, Line: position.Line}
}

func (t *translator) addFrame(frame wire.Frame) int {
	t.Program.Positions = append(t.Program.Positions, frame)
	return len(t.Program.Positions) - 1
}

func (t *translator) translateStep(step check.Step) {
	switch {
	case step.Stmt != nil:
		t.translateStatement(step.Stmt)
	case step.Call != nil:
		t.rejectf(step.Pos, "it runs %s", step.Call.Name)
	case step.Magic > 0:
		t.emit("Magic(%d)", step.Magic-1)
	default:
		t.translateVarSpec(step.Targets, step.Type, step.Values)
		t.emit("SetDeclaredCount(%d)", step.DeclaredVarCount)
	}
}

func (t *translator) translateResult(result *check.Result) {
	if result.Text != "" {
		return
	}
	var values []value
	if constant := t.info.Types[result.Expr].Value; constant != nil {
		values = []value{t.bindConstant(constant, result.Types[0])}
	} else {
		values = t.translateExprList([]ast.Expr{result.Expr})
	}
	var pointers []string
	for _, v := range values {
		if v.binding == 0 || t.Program.Bindings[v.binding-1].Kind != wire.Temporary {
			v = t.copyValue(v)
		}
		pointers = append(pointers, v.pointer)
	}
	t.emit("Result(%s)", strings.Join(pointers, ", "))
}

package yaegi

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/wire"
)

// loopState estimates the iteration counts of loops. Every loop can be interrupted, so a wrong
// estimate affects only speed.
type loopState struct {
	yaegiOnly bool
	// enclosingLoops holds the iteration counts of the loops that enclose the current statement.
	enclosingLoops []wire.IterationCount
	// lengths maps each binding that the cell has assigned to the iteration count of a loop over it,
	// or to unknownLength.
	lengths map[int]int
}

const unknownLength = -1

func (t *translator) recordLength(location, v value) {
	if length, ok := t.lengths[v.binding]; ok && v.binding != 0 && len(t.enclosingLoops) == 0 {
		t.lengths[location.binding] = length
	} else {
		t.lengths[location.binding] = unknownLength
	}
}

func countConstantIterations(c constant.Value) (iterations int, ok bool) {
	if c.Kind() == constant.String {
		return len(constant.StringVal(c)), true
	}
	count, isExact := constant.Int64Val(constant.ToInt(c))
	return int(max(count, 0)), isExact
}

// estimateIterations estimates the iteration count of a loop up to bound, or ranging over it.
func (t *translator) estimateIterations(bound ast.Expr) (iterations wire.IterationCount, ok bool) {
	typed := t.info.Types[bound]
	if typed.Value != nil {
		iterations.Count, ok = countConstantIterations(typed.Value)
		return iterations, ok
	}
	if array, ok := typed.Type.Underlying().(*types.Array); ok {
		return wire.IterationCount{Count: int(array.Len())}, true
	}
	switch n := ast.Unparen(bound).(type) {
	case *ast.CompositeLit:
		return wire.IterationCount{Count: len(n.Elts)}, true
	case *ast.SliceExpr:
		if n.High != nil {
			return t.estimateIterations(n.High)
		}
		return t.estimateIterations(n.X)
	case *ast.CallExpr:
		if check.FindCallee(t.info, n) == types.Universe.Lookup("len") {
			return t.estimateIterations(n.Args[0])
		}
	case *ast.Ident:
		v, _ := t.translateVariable(n)
		if length, assigned := t.lengths[v.binding]; assigned {
			return wire.IterationCount{Count: length}, length != unknownLength
		}
		return wire.IterationCount{Count: unknownLength, Binding: v.binding - 1}, true
	}
	return iterations, false
}

// findUpperBound returns n in for i := c; i < n; i++, with a constant c that is not negative.
func (t *translator) findUpperBound(n *ast.ForStmt) ast.Expr {
	start, isStart := n.Init.(*ast.AssignStmt)
	test, isTest := n.Cond.(*ast.BinaryExpr)
	step, isStep := n.Post.(*ast.IncDecStmt)
	if !isStart || !isTest || !isStep || step.Tok != token.INC || (test.Op != token.LSS && test.Op != token.LEQ) {
		return nil
	}
	counter := types.ExprString(start.Lhs[0])
	first := t.info.Types[start.Rhs[0]].Value
	if types.ExprString(test.X) != counter || types.ExprString(step.X) != counter ||
		first == nil || first.Kind() != constant.Int || constant.Sign(first) < 0 {
		return nil
	}
	return test.Y
}

// emitLoop emits a for statement without a condition around body, and records its cost.
func (t *translator) emitLoop(pos token.Pos, bound ast.Expr, body func()) {
	var iterations wire.IterationCount
	hasBound := bound != nil
	if hasBound {
		iterations, hasBound = t.estimateIterations(bound)
	}
	if !hasBound && !t.yaegiOnly {
		t.rejectf(pos, "a loop that may be long")
	}
	start := t.statementCount
	t.enclosingLoops = append(t.enclosingLoops, iterations)
	t.emitBranch("for {")
	t.emitPosition(pos)
	t.emit("Poll()")
	body()
	t.emitBranch("}")
	if !t.yaegiOnly {
		cost := wire.Loop{Statements: t.statementCount - start, Iterations: slices.Clone(t.enclosingLoops), PositionIndex: t.addFrame(t.newFrame(pos))}
		t.Program.Loops = append(t.Program.Loops, cost)
	}
	t.enclosingLoops = t.enclosingLoops[:len(t.enclosingLoops)-1]
}

func (t *translator) translateFor(n *ast.ForStmt) {
	t.translateStatement(n.Init)
	started := t.emitOperation(boolType, "false")
	t.emitLoop(n.Pos(), t.findUpperBound(n), func() {
		t.emitBranch("if %s {", started)
		t.translateStatement(n.Post)
		t.emitBranch("}")
		t.emit("%s = true", started)
		if n.Cond != nil {
			t.emit("if !%s { break }", t.translateCondition(n.Cond))
		}
		t.translateStatement(n.Body)
	})
}

func (t *translator) translateRange(n *ast.RangeStmt) {
	var key, element types.Type
	switch typ := types.Default(t.info.TypeOf(n.X)); under := typ.Underlying().(type) {
	case *types.Map:
		key = under.Key()
		element = under.Elem()
	case *types.Slice:
		key = intType
		element = under.Elem()
	case *types.Array:
		// Without an element variable, the operand may not be evaluated at all.
		if _, isName := n.X.(*ast.Ident); isName || (n.Value != nil && types.ExprString(n.Value) != "_") {
			key = intType
			element = under.Elem()
		}
	case *types.Basic:
		key = typ
		element = types.Typ[types.Rune]
		if hasBasicInfo(typ, types.IsString) {
			key = intType
		}
	}
	if key == nil || n.Tok == token.ASSIGN {
		t.rejectf(n.Pos(), "this kind of range loop")
	}
	operand := t.copyValue(t.translateExpr(n.X))
	current := []value{t.newTemporary(key), t.newTemporary(element)}
	t.emit("Range(%s, %s, %s)", operand.pointer, current[0].pointer, current[1].pointer)
	t.emitLoop(n.Pos(), n.X, func() {
		t.emit("if !%s { break }", t.emitOperation(boolType, "Next(%s)", operand.pointer))
		for i, target := range []ast.Expr{n.Key, n.Value} {
			t.beginStatement(n.Pos())
			if target != nil {
				t.emitAssignment([]ast.Expr{target}, current[i:i+1])
			}
		}
		t.translateStatement(n.Body)
	})
}

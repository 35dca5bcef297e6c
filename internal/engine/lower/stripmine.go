package lower

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
)

// A poll in each iteration can double the time of a loop that takes one or two cycles. So a counted loop whose
// body takes bounded time is strip-mined, and polls once for each chunk of iterations:
//
//	for start, end, limit := 0, 0, n; start < limit; start = end {
//		end = rt.BeginChunk(start, limit)
//		for i := start; i < end; i++ { body }
//	}

// A countedLoop increments an int by one, from a non-negative constant to a limit that does not change.
type countedLoop struct {
	counterName string
	first       int64
	limit       ast.Expr
	// operator is token.LSS, or token.LEQ if the limit is included.
	operator token.Token
}

// matchCountedLoop describes loop, or returns nil if it cannot be strip-mined.
func (e *emitter) matchCountedLoop(loop ast.Stmt, body *ast.BlockStmt) *countedLoop {
	_, isLabeled := e.findFlowGraph(loop).parents[loop].(*ast.LabeledStmt)
	if isLabeled || e.Debug != nil || e.fuzzProbes != nil || e.inUnboundedLoop || e.lateBound || !e.isBoundedTime(body) {
		return nil
	}
	counter := e.findInductionVar(loop, body)
	switch n := loop.(type) {
	case *ast.RangeStmt:
		if !isInt(e.Info.TypeOf(n.X)) {
			return nil
		}
		if n.Key == nil {
			return &countedLoop{makeTempName("counter", 0), 0, n.X, token.LSS}
		}
		if counter != nil {
			return &countedLoop{counter.Name(), 0, n.X, token.LSS}
		}
	case *ast.ForStmt:
		init, hasInit := n.Init.(*ast.AssignStmt)
		condition, hasCondition := n.Cond.(*ast.BinaryExpr)
		if counter == nil || !isInt(counter.Type()) || !hasInit || len(init.Lhs) != 1 || !hasCondition {
			return nil
		}
		start := e.Info.Types[init.Rhs[0]].Value
		isComparison := (condition.Op == token.LSS || condition.Op == token.LEQ) && e.findObject(condition.X) == counter
		if start == nil || !isComparison || !e.isLoopInvariant(condition.Y, loop) {
			return nil
		}
		if first, _ := constant.Int64Val(start); 0 <= first && first <= maxUnpolledIterations {
			return &countedLoop{counter.Name(), first, condition.Y, condition.Op}
		}
	}
	return nil
}

func isInt(typ types.Type) bool { return types.Identical(types.Default(typ), types.Typ[types.Int]) }

// isLoopInvariant reports whether expr is a constant, or a local variable from outside loop that is never assigned.
func (e *emitter) isLoopInvariant(expr ast.Expr, loop ast.Stmt) bool {
	if e.Info.Types[expr].Value != nil {
		return true
	}
	variable, isVariable := e.findObject(expr).(*types.Var)
	if !isVariable || (variable.Kind() != types.LocalVar && variable.Kind() != types.ParamVar) || e.Uses[variable] != nil {
		return false
	}
	return !containsPos(variable.Pos(), loop) && !e.findMutableVars(e.findEnclosingItem(loop))[variable]
}

func (e *emitter) emitStripMinedLoop(loop ast.Stmt, body *ast.BlockStmt, counted *countedLoop) {
	label := makeTempName("loop", e.Syntax.Offset(loop.Pos()))
	breaks := listUnlabeledBreaks(body)
	for _, stmt := range breaks {
		e.replacements[stmt] = "break " + label
	}
	if len(breaks) > 0 {
		e.write(label + ": ")
	}
	start := makeTempName("start", 0)
	end := makeTempName("end", 0)
	limit := makeTempName("limit", 0)
	next := end
	if counted.operator == token.LEQ {
		next += " + 1"
	}
	// The mask lets the compiler prove that the counter is not negative.
	e.printf("for %s, %s, %s := %d, 0, %s.Int(%s); %[1]s %[7]s %[3]s; %[1]s = %[8]s { ",
		start, end, limit, counted.first, rt, e.formatNode(counted.limit), counted.operator, next)
	e.setPosition(loop.Pos())
	// The comparison is never true, and lets the compiler prove that the counter is within the limit.
	e.printf("%s = %s.BeginChunk(%s, %s); if %[1]s > %[4]s { break }; for %[5]s := %[3]s & %[2]s.MaxInt; %[5]s %[6]s %[1]s; %[5]s++ ",
		end, rt, start, limit, counted.counterName, counted.operator)
	e.setPosition(body.Pos())
	e.emit(body)
	e.write(" }")
}

// listUnlabeledBreaks returns the statements in body that break its loop. body contains no other loop.
func listUnlabeledBreaks(body *ast.BlockStmt) (breaks []ast.Stmt) {
	ast.Inspect(body, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.SwitchStmt, *ast.TypeSwitchStmt, *ast.SelectStmt:
			return false
		case *ast.BranchStmt:
			if n.Tok == token.BREAK && n.Label == nil {
				breaks = append(breaks, n)
			}
		}
		return true
	})
	return breaks
}

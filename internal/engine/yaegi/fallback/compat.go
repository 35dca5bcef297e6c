package fallback

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"strings"

	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/engine/yaegi/instances"
	"gotestcell/internal/symbol"
)

// This file rewrites loops and generic library calls that yaegi does not support into older Go.

// rangeOverFunc is an undeclared name. It causes an error with a position, which yaegi's own error
// lacks.
var rangeOverFunc = symbol.Name("rangeOverFunc")

func (c *rewriter) rewriteLoop(n ast.Node) string {
	c.loopDepth++
	defer func() { c.loopDepth-- }()
	if loop, ok := n.(*ast.RangeStmt); ok {
		switch rangeType := c.Info.TypeOf(loop.X).Underlying().(type) {
		case *types.Basic:
			if rangeType.Info()&types.IsInteger != 0 {
				return c.rewriteIntegerRange(loop)
			}
		case *types.Signature:
			return "_ = " + rangeOverFunc
		}
	}
	return c.rewriteChildren(n, func(child ast.Node) string {
		body, ok := child.(*ast.BlockStmt)
		if !ok {
			return c.rewriteNode(child)
		}
		if copies := c.formatLoopVarCopies(n, body); copies != "" {
			return "{ " + copies + c.rewriteWithPoll(body) + " }"
		}
		return c.rewriteWithPoll(body)
	})
}

// rewriteIntegerRange rewrites a range over an integer as a three-clause loop.
func (c *rewriter) rewriteIntegerRange(n *ast.RangeStmt) string {
	typ := types.Default(c.Info.TypeOf(n.X))
	limit := symbol.Name("limit")
	iteration := symbol.Name("iteration")
	key := ""
	if name, _ := n.Key.(*ast.Ident); n.Key != nil && (name == nil || name.Name != "_") {
		key = fmt.Sprintf("%s %s %s; ", c.rewriteNode(n.Key), n.Tok, iteration)
	}
	return fmt.Sprintf("for %s, %s := %s(0), %[3]s(%s); %[1]s < %[2]s; %[1]s++ { %[5]s%s }", iteration, limit, c.formatType(typ), c.rewriteNode(n.X), key, c.rewriteWithPoll(n.Body))
}

// formatLoopVarCopies returns statements that give each iteration its own copy of the loop variables
// that body captures. A variable that the body of a three-clause loop assigns stays shared, because
// the next iteration reads it.
func (c *rewriter) formatLoopVarCopies(loop ast.Node, body *ast.BlockStmt) (copies string) {
	var declared []ast.Expr
	switch n := loop.(type) {
	case *ast.RangeStmt:
		declared = []ast.Expr{n.Key, n.Value}
	case *ast.ForStmt:
		if init, ok := n.Init.(*ast.AssignStmt); ok {
			declared = init.Lhs
		}
	}
	for _, expr := range declared {
		name, _ := expr.(*ast.Ident)
		if c.Info.Defs[name] == nil || name.Name == "_" {
			continue
		}
		_, isRange := loop.(*ast.RangeStmt)
		if captured, assigned := c.analyzeLoopVar(c.Info.Defs[name], body); captured && (isRange || !assigned) {
			copies += name.Name + " := " + name.Name + "; "
		}
	}
	return copies
}

// analyzeLoopVar reports whether body may capture variable beyond the iteration, and whether it may
// assign it.
func (c *rewriter) analyzeLoopVar(variable types.Object, body *ast.BlockStmt) (captured, assigned bool) {
	_, isBasic := variable.Type().Underlying().(*types.Basic)
	assigned = !isBasic || types.NewMethodSet(types.NewPointer(variable.Type())).Len() > 0
	ast.PreorderStack(body, nil, func(node ast.Node, stack []ast.Node) bool {
		if name, ok := node.(*ast.Ident); !ok || c.Info.Uses[name] != variable {
			return true
		}
		for _, outer := range stack {
			_, isClosure := outer.(*ast.FuncLit)
			captured = captured || isClosure
		}
		switch parent := stack[len(stack)-1].(type) {
		case *ast.UnaryExpr:
			captured = captured || parent.Op == token.AND
			assigned = assigned || parent.Op == token.AND
		case *ast.AssignStmt:
			assigned = assigned || node.Pos() < parent.TokPos
		case *ast.IncDecStmt, *ast.ParenExpr:
			assigned = true
		case *ast.RangeStmt:
			assigned = assigned || node != parent.X
		}
		return true
	})
	return captured, assigned
}

// wrapClosure evaluates literal in a separate stack frame. Otherwise, in yaegi, the closures that a
// loop passes or assigns would share their variables across iterations.
func (c *rewriter) wrapClosure(typ, literal string) string {
	if c.loopDepth == 0 {
		return literal
	}
	return fmt.Sprintf("func() (%s) { %s := %s; return %[2]s }()", typ, symbol.Name("closure"), literal)
}

// formatInstance returns an expression for the instance of the generic library function callee in
// call, or "".
func (c *rewriter) formatInstance(callee types.Object, call *ast.CallExpr) string {
	if callee == nil || callee.Pkg() == nil || !instances.IsSupported(callee.Pkg().Path()+"."+callee.Name()) {
		return ""
	}
	formatTuple := func(tuple *types.Tuple, variadic bool) string {
		var texts []string
		for v := range tuple.Variables() {
			typ := v.Type()
			if named, ok := typ.(*types.Named); ok && libmodel.IteratorTypes.Contains(named.Obj()) {
				typ = typ.Underlying()
			}
			texts = append(texts, c.formatType(typ))
		}
		if variadic {
			last := len(texts) - 1
			texts[last] = "..." + strings.TrimPrefix(texts[last], "[]")
		}
		return "(" + strings.Join(texts, ", ") + ")"
	}
	signature := c.Info.TypeOf(call.Fun).(*types.Signature)
	typ := "func" + formatTuple(signature.Params(), signature.Variadic()) + formatTuple(signature.Results(), false)
	name := symbol.Name("instance")
	return fmt.Sprintf("func() (%s) { var %s %[1]s; %[3]s.Instantiate(%q, &%[2]s); return %[2]s }()",
		typ, name, host, callee.Pkg().Path()+"."+callee.Name())
}

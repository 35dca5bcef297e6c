package lower

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/region"
)

// A statement needs a current frame only if a callee can stop, if it can block, or if it panics. So a statement that has
// no such call is lazy: its hook tests whether it is about to panic, and only then updates the frame.
//
//	if flags[2].IsSet || !(p != nil && uint(i) < uint(len(p.items))) { push the frame; store the locals; rt.Hit(frame, 2) }
//	sum += p.items[i]

// A precondition is false exactly if some code panics. Evaluating it neither panics nor writes.
type precondition struct {
	// terms are formats, whose conjunction has a verb for each of operands. There are none if the code cannot panic.
	terms    []string
	operands []ast.Expr
	// parts are the expressions and the simple statements of the code that have terms.
	parts []ast.Node
}

func (p *precondition) addTerm(format string, operands ...ast.Expr) {
	p.terms = append(p.terms, format)
	p.operands = append(p.operands, operands...)
}

func (e *emitter) formatPrecondition(p precondition) string {
	var operands []any
	for _, operand := range p.operands {
		operands = append(operands, e.fork().formatNode(operand))
	}
	return fmt.Sprintf(strings.Join(p.terms, " && "), operands...)
}

// formatFailure returns statements that panic as the code of p does, if p is false.
func (e *emitter) formatFailure(p precondition) (text string) {
	defer e.setPlainCopy(true)()
	for _, part := range p.parts {
		forked := e.fork()
		delete(forked.replacements, part) // it may be the condition of a loop
		if _, isExpr := part.(ast.Expr); isExpr {
			text += "_ = "
		}
		position := e.Syntax.Position(part.Pos())
		text += fmt.Sprintf("/*line :%d:%d*/%s; ", position.Line, max(position.Column, 1), forked.formatNode(part))
	}
	return text + "panic(0)"
}

// findPrecondition returns the precondition of the part of code that precedes the next hook. code is a statement or a
// loop's condition. isLazy is false if that part needs a frame in any case.
func (e *emitter) findPrecondition(code ast.Node) (p precondition, isLazy bool) {
	parts, laterParts := splitHeader(code)
	if loop, isRange := code.(*ast.RangeStmt); isRange && check.HasCoreType[*types.Array](e.Info.TypeOf(loop.X)) { // its operand may not be evaluated
		laterParts = append(laterParts, loop.X)
	}
	if region.IsChannelOperation(e.Info, code) || e.isHookedRange(code) || (!slices.Contains(parts, code) && e.mayNodePanic(code, nil)) {
		return precondition{}, false
	}
	for _, part := range slices.Concat(parts, laterParts) {
		termCount := len(p.terms)
		if !e.addPrecondition(&p, part) || (len(p.terms) > termCount && slices.Contains(laterParts, part)) {
			return precondition{}, false
		}
		if len(p.terms) > termCount {
			p.parts = append(p.parts, part)
		}
	}
	if slices.ContainsFunc(p.operands, func(operand ast.Expr) bool { return !e.canEvaluateEarly(operand) }) {
		return precondition{}, false
	}
	return p, true
}

// splitHeader returns the expressions and the simple statements of code that have no hook of their own. parts always run, and
// declare nothing. laterParts may not run, or may depend on a declaration of code.
func splitHeader(code ast.Node) (parts, laterParts []ast.Node) {
	addExprs := func(nodes []ast.Node, exprs ...ast.Expr) []ast.Node {
		for _, expr := range exprs {
			if expr != nil {
				nodes = append(nodes, expr)
			}
		}
		return nodes
	}
	splitAfterInit := func(init ast.Stmt, expr ast.Expr) {
		if init == nil {
			parts = addExprs(nil, expr)
			return
		}
		parts, laterParts = splitHeader(init)
		laterParts = addExprs(laterParts, expr)
	}
	switch n := code.(type) {
	case *ast.BlockStmt, *ast.SelectStmt:
	case *ast.IfStmt:
		splitAfterInit(n.Init, n.Cond)
	case *ast.ForStmt:
		splitAfterInit(n.Init, nil)
	case *ast.RangeStmt:
		return addExprs(nil, n.X), addExprs(nil, n.Key, n.Value)
	case *ast.TypeSwitchStmt:
		splitAfterInit(n.Init, nil)
		laterParts = append(laterParts, n.Assign)
	case *ast.SwitchStmt:
		splitAfterInit(n.Init, n.Tag)
		for _, clause := range n.Body.List {
			laterParts = addExprs(laterParts, clause.(*ast.CaseClause).List...)
		}
	case *ast.ReturnStmt:
		return addExprs(nil, n.Results...), nil
	case *ast.DeclStmt:
		return nil, []ast.Node{n}
	case *ast.AssignStmt:
		if n.Tok == token.DEFINE {
			return addExprs(nil, n.Rhs...), nil
		}
		return []ast.Node{n}, nil
	default:
		return []ast.Node{code}, nil
	}
	return parts, laterParts
}

// addPrecondition adds the terms of node to p, those of its operands first. It reports whether node has a precondition.
func (e *emitter) addPrecondition(p *precondition, node ast.Node) bool {
	if expr, isExpr := node.(ast.Expr); isExpr && (e.Info.Types[expr].Value != nil || e.Info.Types[expr].IsType()) {
		return true
	}
	switch n := node.(type) {
	case *ast.FuncLit:
		return true
	case *ast.GoStmt, *ast.DeferStmt:
		return false
	case *ast.CallExpr:
		_, callsValue := check.FindCallee(e.Info, n).(*types.Var)
		if (callsValue && !e.isInTracedCopy) || (!callsValue && e.classifyCall(n) != nonBlockingCall) { // see isHookedRange
			return false
		}
	case *ast.BinaryExpr:
		if n.Op == token.LAND || n.Op == token.LOR {
			return e.addConditionalPrecondition(p, n)
		}
	}
	if region.IsChannelOperation(e.Info, node) || slices.ContainsFunc(listChildren(node), func(child ast.Node) bool { return !e.addPrecondition(p, child) }) {
		return false
	}
	return !e.mayNodePanic(node, nil) || e.addOperationTerms(p, node)
}

// addConditionalPrecondition is addPrecondition for the operators && and ||.
func (e *emitter) addConditionalPrecondition(p *precondition, n *ast.BinaryExpr) bool {
	if e.Info.Types[n.X].Value != nil || e.Info.Types[n.Y].Value != nil { // terms could be dead code; see debughook.go
		return false
	}
	var right precondition
	if !e.addPrecondition(p, n.X) || !e.addPrecondition(&right, n.Y) {
		return false
	}
	if len(right.terms) > 0 {
		skipsRight := "(%s)"
		if n.Op == token.LAND {
			skipsRight = "!(%s)"
		}
		p.addTerm("("+skipsRight+" || "+strings.Join(right.terms, " && ")+")", append([]ast.Expr{n.X}, right.operands...)...)
	}
	return true
}

// addOperationTerms is addPrecondition for the operation of node, which may panic.
func (e *emitter) addOperationTerms(p *precondition, node ast.Node) bool {
	const isNotNil = "(%s) != nil"
	unsigned := rt + ".Uint(%s)"
	switch n := node.(type) {
	case *ast.StarExpr:
		p.addTerm(isNotNil, n.X)
	case *ast.SelectorExpr:
		p.addTerm(isNotNil, n.X)
		selection := e.Info.Selections[n]
		return selection.Kind() == types.FieldVal && len(selection.Index()) == 1
	case *ast.IndexExpr:
		p.addTerm(unsigned+" < "+rt+".Uint(len(%s))", n.Index, n.X)
		return e.isSequence(n.X)
	case *ast.SliceExpr:
		limit := "len"
		if _, isSlice := check.GetCoreType(e.Info.TypeOf(n.X)).(*types.Slice); isSlice && n.High != nil {
			limit = "cap"
		}
		if n.Low != nil && n.High != nil {
			p.addTerm(unsigned+" <= "+unsigned, n.Low, n.High)
		}
		if bound := cmp.Or(n.High, n.Low); bound != nil {
			p.addTerm(unsigned+" <= "+rt+".Uint("+limit+"(%s))", bound, n.X)
		}
		return !n.Slice3 && e.isSequence(n.X)
	case *ast.BinaryExpr:
		return e.addOperatorTerm(p, n.Op, n.Y)
	case *ast.AssignStmt, *ast.IncDecStmt:
		for _, target := range check.ListAssignTargets(n) {
			if element := e.findMapElement(target); element != nil {
				p.addTerm(isNotNil, element.X)
			}
		}
		assign, isAssign := n.(*ast.AssignStmt)
		return !isAssign || !e.mayOperatorPanic(assign.Tok, assign.Lhs[0], assign.Rhs[0]) || e.addOperatorTerm(p, assign.Tok, assign.Rhs[0])
	default:
		return false
	}
	return true
}

// addOperatorTerm is addOperationTerms for the operator op, whose right operand is y.
func (e *emitter) addOperatorTerm(p *precondition, op token.Token, y ast.Expr) bool {
	if _, isTypeParam := types.Unalias(e.Info.TypeOf(y)).(*types.TypeParam); isTypeParam { // it may be a floating-point type
		return false
	}
	switch op {
	case token.QUO, token.REM, token.QUO_ASSIGN, token.REM_ASSIGN:
		p.addTerm("(%s) != 0", y)
	case token.SHL, token.SHR, token.SHL_ASSIGN, token.SHR_ASSIGN:
		p.addTerm("(%s) >= 0", y)
	default:
		return false
	}
	return true
}

// isSequence reports whether expr is a slice, an array or a string.
func (e *emitter) isSequence(expr ast.Expr) bool {
	switch check.GetCoreType(e.Info.TypeOf(expr)).(type) {
	case *types.Slice, *types.Array, *types.Basic:
		return true
	}
	return false
}

// canEvaluateEarly reports whether operand is cheap, and has the same value and type in a precondition.
func (e *emitter) canEvaluateEarly(operand ast.Expr) bool {
	for node := range ast.Preorder(operand) {
		switch n := node.(type) {
		case *ast.FuncLit, *ast.CompositeLit:
			return false
		case *ast.CallExpr:
			builtin, isBuiltin := check.FindCallee(e.Info, n).(*types.Builtin)
			isCheap := isBuiltin && slices.Contains([]string{"len", "cap", "min", "max"}, builtin.Name())
			if !isCheap && (!e.Info.Types[n.Fun].IsType() || !isNumeric(e.Info.TypeOf(n))) {
				return false
			}
		case *ast.IndexExpr:
			if !e.isSequence(n.X) {
				return false
			}
		case *ast.BinaryExpr: // the type of an untyped left operand of a shift depends on its context
			if n.Op == token.SHL && e.Info.Types[n.X].Value != nil && e.Info.Types[n].Value == nil {
				return false
			}
		}
	}
	return true
}

// shadowsCheckedName reports whether root declares a predeclared name that preconditions use.
func (e *emitter) shadowsCheckedName(root ast.Node) bool {
	for node := range ast.Preorder(root) {
		name, isName := node.(*ast.Ident)
		if !isName || !slices.Contains([]string{"len", "cap", "nil", "panic"}, name.Name) {
			continue
		}
		variable, isVariable := e.Info.ObjectOf(name).(*types.Var)
		if e.Info.ObjectOf(name) != types.Universe.Lookup(name.Name) && (!isVariable || !variable.IsField()) {
			return true
		}
	}
	return false
}

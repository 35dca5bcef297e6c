package lower

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
)

// needsLoopPoll reports whether loop must check for cancellation. A short loop whose body takes bounded time
// need not.
func (e *emitter) needsLoopPoll(loop ast.Stmt, body *ast.BlockStmt) bool {
	if n, ok := loop.(*ast.RangeStmt); ok && e.isFuncRange(n) && e.isPollingParam(n.X) {
		return false
	}
	// The cell's outermost loop always polls, because no enclosing loop does.
	return (e.isTopLevel && e.loopDepth == 0) || !e.isBoundedTimeLoop(loop, body)
}

// isBoundedTimeLoop reports whether loop is short, and each iteration takes bounded time.
func (e *emitter) isBoundedTimeLoop(loop ast.Stmt, body *ast.BlockStmt) bool {
	return e.isBoundedTime(body) && e.isShortLoop(loop, e.findInductionVar(loop, body), body)
}

// isPollingParam reports whether expr is a parameter that holds an iterator with checks of its own.
func (e *emitter) isPollingParam(expr ast.Expr) bool {
	fn, isDeclared := e.findEnclosingItem(expr).(*ast.FuncDecl)
	source := e.findObject(expr)
	return e.variant.hasPollingParams && isDeclared && source != nil && containsPos(source.Pos(), fn.Type.Params)
}

// isPollingIterator reports whether the iterator expr checks for cancellation itself, or only traverses a
// collection. A notebook iterator does unless it relies on its arguments, which then do.
func (e *emitter) isPollingIterator(expr ast.Expr) bool {
	expr = e.resolveLocal(expr)
	call, isCall := expr.(*ast.CallExpr)
	if !isCall {
		def := e.Uses[e.Info.Uses[check.FindCalleeIdent(e.Info, expr)]]
		return (def != nil && def.FuncDecl() != nil) || e.isPollingParam(expr)
	}
	return libmodel.CollectionFuncs.Contains(check.FindCallee(e.Info, call)) || e.callsIteratorConstructor(call)
}

// hasPollingArguments reports whether isPollingIterator is true for each iterator among the arguments of call.
func (e *emitter) hasPollingArguments(call *ast.CallExpr) bool {
	return !slices.ContainsFunc(call.Args, func(arg ast.Expr) bool {
		if _, isTuple := e.Info.TypeOf(arg).(*types.Tuple); isTuple {
			return true
		}
		sig, isFunc := check.GetCoreType(e.Info.TypeOf(arg)).(*types.Signature)
		return isFunc && sig.Params().Len() == 1 && sig.Results().Len() == 0 && !e.isPollingIterator(arg)
	})
}

// hasBoundedArguments reports whether each func value among the arguments of call takes bounded time.
func (e *emitter) hasBoundedArguments(call *ast.CallExpr) bool {
	return !slices.ContainsFunc(call.Args, func(arg ast.Expr) bool {
		_, isTuple := e.Info.TypeOf(arg).(*types.Tuple)
		return isTuple || (e.isFuncTyped(arg) && !e.isBoundedTimeValue(arg))
	})
}

// isBoundedTimeValue reports whether a call of the func value expr takes bounded time.
func (e *emitter) isBoundedTimeValue(expr ast.Expr) bool {
	expr = e.resolveLocal(expr)
	if literal, isLiteral := expr.(*ast.FuncLit); isLiteral {
		return e.isBoundedTime(literal.Body)
	}
	if def := e.Uses[e.Info.Uses[check.FindCalleeIdent(e.Info, expr)]]; def != nil && def.FuncDecl() != nil {
		return def.Err == nil && e.isBoundedTimeFunc(def)
	}
	return e.isBoundedParam(expr)
}

// isBoundedParam reports whether expr is a parameter that holds a func value which takes bounded time.
func (e *emitter) isBoundedParam(expr ast.Expr) bool {
	variable := e.findObject(expr)
	if !e.variant.hasBoundedParams || variable == nil {
		return false
	}
	fn, isDeclared := e.findEnclosingItem(expr).(*ast.FuncDecl)
	return isDeclared && containsPos(variable.Pos(), fn.Type.Params) && !e.findMutableVars(fn)[variable]
}

// insertEntryPoll inserts a cancellation check on each path of body to a call of minKind or a later kind. So the
// base case of a recursion has none.
func (e *emitter) insertEntryPoll(body *ast.BlockStmt, minKind callKind) {
	if e.containsCall(body, minKind) {
		e.insertPollBeforeCalls(body.List, minKind)
	} else { // the recursion is through a func value or a closure
		e.prologues[body] += pollStmt
	}
}

func (e *emitter) insertPollBeforeCalls(stmts []ast.Stmt, minKind callKind) {
	for _, stmt := range stmts {
		if !e.containsCall(stmt, minKind) || e.pollsBeforeCalls(stmt, minKind) {
			continue
		}
		header, branches := splitConditional(stmt)
		if branches == nil || slices.ContainsFunc(header, func(node ast.Node) bool { return e.containsCall(node, minKind) }) {
			e.wrappers[stmt] = [2]string{pollStmt, ""}
			return
		}
		for _, branch := range branches {
			e.insertPollBeforeCalls(branch, minKind)
		}
	}
}

// pollsBeforeCalls reports whether stmt is a loop that checks for cancellation before its calls of minKind or a later kind.
func (e *emitter) pollsBeforeCalls(stmt ast.Stmt, minKind callKind) bool {
	body := getLoopBody(stmt)
	return body != nil && !e.isFuncRange(stmt) && !e.hasOnlyBoundedCalls(body) &&
		!slices.ContainsFunc(listChildren(stmt), func(child ast.Node) bool { return child != body && e.containsCall(child, minKind) })
}

// splitConditional returns the nodes that select a branch of stmt, and the statements of each branch. Both are
// nil unless stmt is an if or a switch statement.
func splitConditional(stmt ast.Stmt) (header []ast.Node, branches [][]ast.Stmt) {
	switch stmt.(type) {
	case *ast.IfStmt, *ast.SwitchStmt, *ast.TypeSwitchStmt:
	default:
		return nil, nil
	}
	_, isIf := stmt.(*ast.IfStmt)
	for _, child := range listChildren(stmt) {
		switch n := child.(type) {
		case *ast.IfStmt:
			elseHeader, elseBranches := splitConditional(n)
			header = append(header, elseHeader...)
			branches = append(branches, elseBranches...)
		case *ast.BlockStmt:
			if isIf {
				branches = append(branches, n.List)
				continue
			}
			for _, clause := range n.List {
				branches = append(branches, clause.(*ast.CaseClause).Body)
			}
			for _, value := range listCaseExprs(n) {
				header = append(header, value)
			}
		default:
			header = append(header, child)
		}
	}
	return header, branches
}

// insertLoopPoll adds a cancellation check to each iteration of loop.
func (e *emitter) insertLoopPoll(loop ast.Stmt, body *ast.BlockStmt) {
	if e.pollFollowsBody(loop, body) {
		e.wrappers[body.List[len(body.List)-1]] = [2]string{"", "; " + pollStmt}
	} else {
		e.prologues[body] += pollStmt
	}
}

// pollFollowsBody reports whether the poll of loop is at the end of its body. The compiler loads memory again after
// a poll, so one after the condition would keep it from eliminating bounds checks, and loads in inner loops.
func (e *emitter) pollFollowsBody(loop ast.Stmt, body *ast.BlockStmt) bool {
	n, isFor := loop.(*ast.ForStmt)
	return isFor && n.Cond != nil && len(body.List) > 0 && e.Debug == nil && e.hasOnlyBoundedCalls(body) && !mayContinue(body)
}

// mayContinue reports whether a statement in body may continue its loop.
func mayContinue(body *ast.BlockStmt) (found bool) {
	isLoop := func(node ast.Node) bool { return getLoopBody(node) != nil }
	ast.PreorderStack(body, nil, func(node ast.Node, stack []ast.Node) bool {
		if branch, isBranch := node.(*ast.BranchStmt); isBranch && branch.Tok == token.CONTINUE {
			found = found || branch.Label != nil || !slices.ContainsFunc(stack, isLoop)
		}
		return !found
	})
	return found
}

// markYieldParam records the parameter of sig, if that is the signature of an iterator.
func (e *emitter) markYieldParam(sig *types.Signature) {
	if sig.Params().Len() == 1 && sig.Results().Len() == 0 && sig.Params().At(0).Name() == "yield" {
		e.yieldParams[sig.Params().At(0)] = true
	}
}

// maxUnpolledIterations is the largest constant bound of a loop that has no cancellation check.
const maxUnpolledIterations = 1 << 16

// isBoundedTime reports whether body has no loop, and calls only functions that take bounded time.
func (e *emitter) isBoundedTime(body ast.Node) bool {
	for node := range ast.Preorder(body) {
		if getLoopBody(node) != nil {
			return false
		}
	}
	return e.hasOnlyBoundedCalls(body)
}

// hasOnlyBoundedCalls reports whether body calls only functions that take bounded time.
func (e *emitter) hasOnlyBoundedCalls(body ast.Node) bool {
	for node := range ast.Preorder(body) {
		if call, isCall := node.(*ast.CallExpr); e.isFuncRange(node) || (isCall && !e.isBoundedTimeCall(call)) {
			return false
		}
	}
	return true
}

func (e *emitter) isBoundedTimeCall(call *ast.CallExpr) bool {
	callee := check.FindCallee(e.Info, call)
	if def := e.Uses[callee]; def != nil && def.FuncDecl() != nil {
		return e.isBoundedTimeFunc(def)
	}
	return (e.classifyCall(call) == nonBlockingCall || e.isBoundedParam(call.Fun)) && !isSlowPrimitive(callee)
}

// isSlowPrimitive reports whether callee, which does not block, takes time in proportion to a size in memory.
func isSlowPrimitive(callee types.Object) bool {
	if builtin, ok := callee.(*types.Builtin); ok {
		return slices.Contains([]string{"clear", "copy", "make"}, builtin.Name())
	}
	return libmodel.SlowPrimitives.Contains(callee) || libmodel.Searches.Contains(callee)
}

func (u *unitBuilder) isBoundedTimeFunc(def *check.Def) bool {
	bounded, isCached := u.boundedTime[def]
	if !isCached {
		bounded = !def.Recursive && u.newEmitter(&def.TypedSyntax, def.Symbol).isBoundedTime(def.FuncDecl().Body)
		u.boundedTime[def] = bounded
	}
	return bounded
}

// findInductionVar returns the local integer that each iteration of loop increments by one, or nil.
func (e *emitter) findInductionVar(loop ast.Stmt, body *ast.BlockStmt) types.Object {
	var counter types.Object
	switch n := loop.(type) {
	case *ast.RangeStmt:
		switch typ := check.GetCoreType(e.Info.TypeOf(n.X)).(type) {
		case *types.Slice, *types.Array, *types.Pointer:
			counter = e.findObject(n.Key)
		case *types.Basic:
			if typ.Info()&types.IsInteger != 0 {
				counter = e.findObject(n.Key)
			}
		}
	case *ast.ForStmt:
		if step, ok := n.Post.(*ast.IncDecStmt); ok && step.Tok == token.INC {
			counter = e.findObject(step.X)
		}
	}
	if counter == nil || counter.Name() == "_" || counter.Pos() < loop.Pos() || counter.Pos() > loop.End() {
		return nil
	}
	typ, _ := counter.Type().Underlying().(*types.Basic)
	if typ == nil || typ.Info()&types.IsInteger == 0 || typ.Kind() == types.Int8 || typ.Kind() == types.Uint8 {
		return nil
	}
	for node := range ast.Preorder(body) {
		targets := check.ListAssignTargets(node)
		if n, ok := node.(*ast.UnaryExpr); ok && n.Op == token.AND {
			targets = []ast.Expr{n.X}
		}
		if slices.ContainsFunc(targets, func(target ast.Expr) bool { return e.findObject(ast.Unparen(target)) == counter }) {
			return nil
		}
	}
	return counter
}

// isShortLoop reports whether the iteration count of loop is bounded by a small constant, or by the
// length of a slice, array or string, or whether loop ranges over an iterator that needs no
// further check.
func (e *emitter) isShortLoop(loop ast.Stmt, counter types.Object, body *ast.BlockStmt) bool {
	if n, ok := loop.(*ast.RangeStmt); ok {
		switch typ := check.GetCoreType(e.Info.TypeOf(n.X)).(type) {
		case *types.Slice, *types.Array, *types.Pointer:
			return true
		case *types.Signature:
			return e.isPollingIterator(n.X)
		case *types.Basic:
			if value := e.Info.Types[n.X].Value; typ.Info()&types.IsString != 0 ||
				(value != nil && constant.Compare(value, token.LEQ, constant.MakeInt64(maxUnpolledIterations))) {
				return true
			}
		}
	}
	return counter != nil && (e.isIndexedByCounter(body, counter) || e.isBoundedByLength(loop, counter))
}

// isBoundedByLength reports whether the condition of loop is counter < len(x) or counter <= len(x),
// and its body cannot extend x.
func (e *emitter) isBoundedByLength(loop ast.Stmt, counter types.Object) bool {
	n, ok := loop.(*ast.ForStmt)
	if !ok {
		return false
	}
	condition, ok := n.Cond.(*ast.BinaryExpr)
	if !ok || (condition.Op != token.LSS && condition.Op != token.LEQ) || e.findObject(condition.X) != counter {
		return false
	}
	length, ok := condition.Y.(*ast.CallExpr)
	if !ok || check.FindCallee(e.Info, length) != types.Universe.Lookup("len") {
		return false
	}
	// An append, here or in a callee, could extend x indefinitely.
	for node := range ast.Preorder(n.Body) {
		if call, ok := node.(*ast.CallExpr); ok && (e.classifyCall(call) != nonBlockingCall || check.FindCallee(e.Info, call) == types.Universe.Lookup("append")) {
			return false
		}
	}
	return !check.HasCoreType[*types.Map](e.Info.TypeOf(length.Args[0]))
}

func (e *emitter) findObject(expr ast.Expr) types.Object {
	name, _ := expr.(*ast.Ident)
	return e.Info.ObjectOf(name)
}

// isIndexedByCounter reports whether every iteration indexes a slice by counter, so that the bounds
// check limits the iteration count.
func (e *emitter) isIndexedByCounter(body *ast.BlockStmt, counter types.Object) (found bool) {
	var hasTerm func(ast.Expr) bool
	hasTerm = func(index ast.Expr) bool {
		if sum, ok := index.(*ast.BinaryExpr); ok && sum.Op == token.ADD {
			return hasTerm(sum.X) || hasTerm(sum.Y)
		}
		return e.findObject(index) == counter
	}
	for _, stmt := range body.List {
		if _, isAssignment := stmt.(*ast.AssignStmt); !isAssignment {
			break
		}
		ast.Inspect(stmt, func(node ast.Node) bool {
			switch n := node.(type) {
			case *ast.IndexExpr:
				if hasTerm(n.Index) {
					found = found || !check.HasCoreType[*types.Map](e.Info.TypeOf(n.X))
				}
			case *ast.BinaryExpr:
				return n.Op != token.LAND && n.Op != token.LOR // an operand may not be evaluated
			case *ast.FuncLit:
				return false
			}
			return true
		})
	}
	return found
}

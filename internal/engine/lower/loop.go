package lower

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/analysis/region"
	"gotestcell/internal/graph"
)

func (e *emitter) emitLoop(loop ast.Stmt) {
	outer := e.emitContext
	defer func() { e.emitContext = outer }()
	body := getLoopBody(loop)
	switch n := loop.(type) {
	case *ast.ForStmt:
		e.prepareHeader(body, n.Init, n.Post)
	case *ast.RangeStmt:
		e.prologues[body] += e.formatBlankUses("", n, "; ")
	}
	needsPoll := e.needsLoopPoll(loop, body)
	e.loopDepth++
	if e.isGoroutineBody {
		e.isGoroutineBody = false
		e.lateBound = false
	}
	e.inUnboundedLoop = !e.lateBound && !e.isTransient && !e.endsWithCell && e.isUnboundedLoop(loop)
	e.lateBound = e.lateBound || (!e.isTopLevel && e.inUnboundedLoop)
	if needsPoll {
		if counted := e.matchCountedLoop(loop, body); counted != nil {
			e.emitStripMinedLoop(loop, body, counted)
			return
		}
		e.insertLoopPoll(loop, body)
	}
	e.copyNode(loop)
}

func (e *emitter) isFuncRange(node ast.Node) bool {
	loop, ok := node.(*ast.RangeStmt)
	if !ok {
		return false
	}
	_, isFunc := check.GetCoreType(e.Info.TypeOf(loop.X)).(*types.Signature)
	return isFunc
}

func (e *emitter) isChannel(expr ast.Expr) bool {
	return check.HasCoreType[*types.Chan](e.Info.TypeOf(expr))
}

// isUnboundedLoop reports whether loop may run indefinitely: it has no condition and is not a pure
// computation, polls a library method, uses a channel or sleeps.
func (e *emitter) isUnboundedLoop(loop ast.Stmt) bool {
	if n, ok := loop.(*ast.ForStmt); ok && ((n.Cond == nil && !e.isComputation(n.Body)) || (n.Cond != nil && n.Post == nil && e.callsLibraryMethod(n.Cond))) {
		return true
	}
	for node := range ast.Preorder(loop) {
		name, _ := node.(*ast.Ident)
		if fn, isFunc := e.Info.Uses[name].(*types.Func); (isFunc && fn.Name() == "Sleep") || region.IsChannelOperation(e.Info, node) {
			return true
		}
	}
	return false
}

// isComputation reports whether body can exit its loop, and calls nothing that could wait for an event.
func (e *emitter) isComputation(body *ast.BlockStmt) bool {
	hasExit := false
	for node := range ast.Preorder(body) {
		branch, isBranch := node.(*ast.BranchStmt)
		_, isReturn := node.(*ast.ReturnStmt)
		hasExit = hasExit || isReturn || (isBranch && branch.Tok == token.BREAK)
	}
	if !hasExit || e.callsLibraryMethod(body) || e.mayWait(body) {
		return false
	}
	var callees []*check.Def
	for node := range ast.Preorder(body) {
		name, _ := node.(*ast.Ident)
		callees = append(callees, e.Uses[e.Info.Uses[name]])
	}
	isNotFunc := func(def *check.Def) bool { return def == nil || def.FuncDecl() == nil }
	listCallees := func(def *check.Def) []*check.Def { return slices.DeleteFunc(slices.Clone(def.Deps), isNotFunc) }
	return !slices.ContainsFunc(graph.Reach(slices.DeleteFunc(callees, isNotFunc), listCallees), e.mayFuncWait)
}

// mayFuncWait is mayWait for the body of def.
func (u *unitBuilder) mayFuncWait(def *check.Def) bool {
	mayWait, isKnown := u.waitingFuncs[def]
	if !isKnown {
		mayWait = def.Err != nil || u.newEmitter(&def.TypedSyntax, def.Symbol).mayWait(def.Node)
		u.waitingFuncs[def] = mayWait
	}
	return mayWait
}

// mayWait reports whether root uses a channel, or calls anything other than notebook functions and
// library functions that only compute.
func (e *emitter) mayWait(root ast.Node) bool {
	for node := range ast.Preorder(root) {
		if region.IsChannelOperation(e.Info, node) || e.isFuncRange(node) {
			return true
		}
		call, isCall := node.(*ast.CallExpr)
		if !isCall {
			continue
		}
		kind := e.classifyCall(call)
		fn, _ := check.FindCallee(e.Info, call).(*types.Func)
		switch {
		case kind == dynamicCall:
			return true
		case fn == nil || !libmodel.IsLibrary(fn):
		case libmodel.GoroutinePollers.Contains(fn):
			return true
		case kind == libraryCall && (libmodel.ClockFuncs.Contains(fn) || !libmodel.Lookup(fn).Has(libmodel.Pure)):
			return true
		}
	}
	return false
}

// callsLibraryMethod reports whether root refers to a library or interface method, as
// !stopped.Load() does.
func (e *emitter) callsLibraryMethod(root ast.Node) bool {
	for node := range ast.Preorder(root) {
		if name, ok := node.(*ast.Ident); ok {
			if fn, ok := e.Info.Uses[name].(*types.Func); ok && fn.Signature().Recv() != nil && e.Uses[fn] == nil {
				return true
			}
		}
	}
	return false
}

// getLoopBody returns the body of node, or nil if that is not a loop.
func getLoopBody(node ast.Node) *ast.BlockStmt {
	switch n := node.(type) {
	case *ast.ForStmt:
		return n.Body
	case *ast.RangeStmt:
		return n.Body
	}
	return nil
}

// mayRunIndefinitely reports whether root has a go statement or an unbounded loop, outside excluded.
func (e *emitter) mayRunIndefinitely(root, excluded ast.Node) (found bool) {
	ast.Inspect(root, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.GoStmt:
			found = true
		case *ast.ForStmt:
			found = found || e.isUnboundedLoop(n)
		case *ast.RangeStmt:
			found = found || e.isUnboundedLoop(n)
		}
		return !found && node != excluded
	})
	return found
}

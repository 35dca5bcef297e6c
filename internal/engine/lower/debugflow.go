package lower

import (
	"go/ast"
	"go/token"
	"slices"

	"gotestcell/internal/analysis/parse"
)

// visitStatements adds a hook to each statement of list.
func (b *frameBuilder) visitStatements(list []ast.Stmt) {
	for _, stmt := range list {
		stmt = parse.SkipGotoLabels(stmt)
		if isNonEmptyStmt(stmt) {
			b.emitter.debug.hooks[stmt] = b.addStatementSite(stmt)
			b.visitChildren(stmt)
			b.addEffects(stmt)
		}
	}
}

// visitBlock is visitStatements for a block that may not run. The caller adds its effects.
func (b *frameBuilder) visitBlock(list []ast.Stmt) {
	outer := b.frameState
	b.visitStatements(list)
	b.frameState = outer
}

// visitChildren visits the blocks of stmt, and declares the names that it adds to the enclosing block.
func (b *frameBuilder) visitChildren(stmt ast.Stmt) {
	outer := b.frameState
	switch n := stmt.(type) {
	case *ast.LabeledStmt:
		b.visitChildren(n.Stmt)
		delete(b.emitter.debug.iteratorGuards, n.Stmt) // two copies cannot have one label
		return
	case *ast.BlockStmt:
		b.visitStatements(n.List)
	case *ast.IfStmt:
		b.visitIf(n)
	case *ast.ForStmt:
		b.visitFor(n)
	case *ast.RangeStmt:
		b.visitRange(n)
	case *ast.SwitchStmt:
		b.declareNames(n.Init)
		b.visitClauses(n, n.Body)
	case *ast.TypeSwitchStmt:
		b.declareNames(n.Init)
		b.visitClauses(n, n.Body)
	case *ast.SelectStmt:
		b.visitClauses(n, n.Body)
	default:
		b.declareNames(n)
		return
	}
	b.frameState = outer
}

func (b *frameBuilder) visitIf(stmt *ast.IfStmt) {
	b.declareNames(stmt.Init)
	b.addEffects(stmt.Init)
	b.addEffects(stmt.Cond)
	b.visitBlock(stmt.Body.List)
	switch alternative := stmt.Else.(type) {
	case *ast.BlockStmt:
		b.visitBlock(alternative.List)
	case *ast.IfStmt:
		hook := b.addStatementSite(alternative)
		hook.isElseIf = true
		b.emitter.debug.hooks[alternative] = hook
		b.visitChildren(alternative)
	}
}

func (b *frameBuilder) visitClauses(stmt ast.Stmt, body *ast.BlockStmt) {
	b.addEffects(stmt) // a clause can fall through
	outer := b.frameState
	for _, clause := range body.List {
		switch n := clause.(type) {
		case *ast.CaseClause:
			b.declareVariable(b.emitter.Info.Implicits[n])
			b.visitStatements(n.Body)
		case *ast.CommClause:
			b.declareNames(n.Comm)
			b.visitStatements(n.Body)
		}
		b.frameState = outer
	}
}

// visitFor gives the condition and the post statement of loop a site each, if they can stop, block or panic.
func (b *frameBuilder) visitFor(loop *ast.ForStmt) {
	e := b.emitter
	needsSite := func(code ast.Node) bool {
		if code == nil {
			return false
		}
		p, isLazy := e.findPrecondition(code)
		return !isLazy || len(p.terms) > 0
	}
	b.declareNames(loop.Init)
	b.addEffects(loop)
	block := debugBlock{isLoop: true}
	if needsSite(loop.Post) {
		outer := b.frameState
		block.trailer = b.addSite(loop.Pos(), false, loop.Post)
		b.frameState = outer
		b.hasTrailer = true
	}
	call, isCall := loop.Cond.(*ast.CallExpr)
	isBenchmarkLoop := isCall && e.isTransient && e.classifyCall(call) == nonBlockingCall // the compiler recognizes only an unwrapped b.Loop()
	if needsSite(loop.Cond) && !isBenchmarkLoop {
		block.condition = debugCondition{expr: loop.Cond, hook: b.addSite(loop.Pos(), false, loop.Cond)}
		b.addEffects(loop.Cond)
	}
	b.visitLoopBody(loop, block)
}

// visitRange gives loop a trailer, if an iterator can stop or a channel can block between two iterations.
func (b *frameBuilder) visitRange(loop *ast.RangeStmt) {
	e := b.emitter
	outerVarCount := len(b.function.Variables)
	b.declareNames(loop)
	b.addEffects(loop)
	block := debugBlock{isLoop: true}
	if e.isHookedRange(loop) || e.isChannel(loop.X) {
		e.debug.iteratorGuards[loop] = e.requireIteratorGuard(loop)
		b.hasTrailer = true
		b.isIterated = b.isIterated || e.isFuncRange(loop)
		// The trailer omits the variables of the iteration that has ended. An iterator restores Frame.Top itself.
		isLoopVar := func(index int) bool { return index >= outerVarCount }
		outer := b.frameState
		b.dirty = slices.DeleteFunc(slices.Clone(b.dirty), isLoopVar)
		b.mayBeCovered = !e.isFuncRange(loop)
		block.trailer = b.addSite(loop.Pos(), false, nil)
		site := &b.function.Sites[block.trailer.site]
		site.Visible = slices.DeleteFunc(site.Visible, isLoopVar)
		b.frameState = outer
	}
	b.visitLoopBody(loop, block)
}

// visitLoopBody completes block, for the body of loop. Each iteration has a site that can stop, even if the body is empty or
// on the line of loop.
func (b *frameBuilder) visitLoopBody(loop ast.Stmt, block debugBlock) {
	e := b.emitter
	body := getLoopBody(loop)
	defer func() { e.debug.blocks[body] = block }()
	b.lastLine = 0
	if !slices.ContainsFunc(body.List, isNonEmptyStmt) {
		block.firstHook = b.addSite(loop.Pos(), true, body)
		return
	}
	if block.trailer.layout == nil && b.usesTest() && e.mayPushFrames(body) { // it detects a failure before the locals change
		outer := b.frameState
		block.trailer = b.addSite(loop.Pos(), false, body)
		b.frameState = outer
	}
	b.visitBlock(body.List)
	if containsNode(body, b.needsHookBeforeJump) { // a plain copy has no hooks
		return
	}
	if condition := block.condition.expr; condition != nil {
		block.guard = e.requireGuard(&ast.BlockStmt{Lbrace: condition.Pos(), List: []ast.Stmt{&ast.ExprStmt{X: condition}, body}, Rbrace: body.Rbrace})
		block.condition.isGuarded = block.guard.name != ""
	}
	if block.guard.name == "" {
		block.guard = e.requireGuard(body)
	}
}

// needsHookBeforeJump reports whether node is a jump that must update the frame, since it may skip a trailer or run a deferred call.
func (b *frameBuilder) needsHookBeforeJump(node ast.Node) bool {
	switch node.(type) {
	case *ast.BranchStmt:
		return b.hasTrailer
	case *ast.ReturnStmt:
		return b.layout.defersLeave
	}
	return false
}

func isNonEmptyStmt(stmt ast.Stmt) bool {
	_, isEmpty := stmt.(*ast.EmptyStmt)
	return !isEmpty
}

// redeclaresOuterVar reports whether a short variable declaration in body assigns to an
// earlier variable, which it would shadow in a nested block.
func (b *frameBuilder) redeclaresOuterVar(body *ast.BlockStmt) bool {
	for _, stmt := range body.List {
		if assign, ok := stmt.(*ast.AssignStmt); ok && assign.Tok == token.DEFINE {
			for _, target := range assign.Lhs {
				if object := b.emitter.findObject(target); object != nil && object.Pos() < body.Pos() {
					return true
				}
			}
		}
	}
	return false
}

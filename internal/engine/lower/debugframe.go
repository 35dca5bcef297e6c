package lower

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strconv"

	"gotestcell/internal/analysis/check"
	rtpackage "gotestcell/internal/rt"
)

// frameBuilder computes the sites and the locals of one function, in one traversal of its statements.
// It identifies a variable by its position, since a parameter has two objects.
type frameBuilder struct {
	emitter  *emitter
	function *DebugFunction
	layout   *frameLayout
	frameState
	// addressed is the set of the locals whose address the frame holds.
	addressed map[token.Pos]bool
	// hasGoto is true if a hook can be reached from any other.
	hasGoto bool
	// canBeLazy is false if no hook can be lazy.
	canBeLazy bool
	// stopLines is rt.Function.StopLines, and iteratedSites its IteratedSites.
	stopLines, iteratedSites []int
	// lastLine is the line of the previous site. Only the first site of a line can stop.
	lastLine int
}

// frameState describes a point of a function, on all paths to it. It ignores what lazy hooks may have stored.
type frameState struct {
	// scope has the indexes of the locals that have been declared in the open blocks, outermost first.
	scope []int
	// dirty are the indexes of the locals whose field may be outdated.
	dirty    []int
	isPushed bool
	// mayBeCovered is true if the frame may not be the innermost one. A call leaves another one on top if it has recovered
	// from a panic, or if it is that of an iterator.
	mayBeCovered bool
	// hasTrailer is true in a loop that has a debugBlock.trailer, and isIterated in a range over a func.
	hasTrailer, isIterated bool
}

// maxSmallNodeCount is the size of the syntax tree of a function that is too large to be inlined.
const maxSmallNodeCount = 120

func (e *emitter) newFrameBuilder(body *ast.BlockStmt) *frameBuilder {
	b := &frameBuilder{
		emitter: e, function: &DebugFunction{Syntax: e.Syntax}, layout: &frameLayout{},
		addressed: map[token.Pos]bool{}, hasGoto: e.mayContainGoto(), mayBeCovered: true,
	}
	b.canBeLazy = !b.hasGoto && !e.shadowsCheckedName(body)
	// An expression can modify a variable only through its address, or in a function literal.
	ast.Inspect(body, func(node ast.Node) bool {
		expr, isExpr := node.(ast.Expr)
		if isExpr {
			maps.Copy(b.addressed, b.findMutated(expr))
		}
		return !isExpr
	})
	return b
}

// deferLeave makes the function push its frame on entry, and pop it in a deferred call.
func (b *frameBuilder) deferLeave() {
	b.layout.defersLeave = true
	b.isPushed = true
	b.mayBeCovered = false
}

// visitFunc visits the body of the function name, whose parameters are declared. It returns the statements that precede and
// follow those of body, and sets the debugContext of the emitter.
func (b *frameBuilder) visitFunc(name string, body *ast.BlockStmt) (prologue, epilogue string) {
	e := b.emitter
	if !slices.ContainsFunc(body.List, isNonEmptyStmt) {
		return "", ""
	}
	// A failure of a test ends its function with a Goexit. A deferred call or an iterator runs after a return statement.
	nodeCount := 0
	ast.PreorderStack(body, nil, func(node ast.Node, ancestors []ast.Node) bool {
		nodeCount++
		_, isDefer := node.(*ast.DeferStmt)
		_, isReturn := node.(*ast.ReturnStmt)
		if isDefer || (isReturn && slices.ContainsFunc(ancestors, e.isHookedRange)) || e.canFailTest(node) {
			b.deferLeave()
		}
		_, isLiteral := node.(*ast.FuncLit)
		return !isLiteral
	})
	b.layout.isSmall = nodeCount < maxSmallNodeCount && !b.layout.defersLeave
	b.visitStatements(body.List)
	var lastHook debugHook
	if b.layout.defersLeave && e.results.Len() == 0 {
		lastHook = b.addSite(body.List[len(body.List)-1].Pos(), false, nil)
	}
	b.register(name, body)
	prologue = b.layout.formatDeclaration()
	if b.layout.defersLeave {
		return prologue, "\n" + e.formatHook(lastHook)
	}
	e.popped = b.layout
	if e.results.Len() == 0 {
		epilogue = "\n" + b.layout.formatPop("return")
	}
	return prologue + e.formatResultVars(), epilogue
}

func (b *frameBuilder) findMutated(root ast.Node) map[token.Pos]bool {
	mutated := map[token.Pos]bool{}
	for object, isMutable := range b.emitter.findMutableVarsFunc(root, func(*ast.SelectorExpr) bool { return false }) {
		if object != nil && isMutable {
			mutated[object.Pos()] = true
		}
	}
	return mutated
}

// declareVariable adds object to the innermost scope, if it is a local variable with a name. It omits the parameter of
// an iterator, whose store would allocate a closure for each loop.
func (b *frameBuilder) declareVariable(object types.Object) {
	variable, ok := object.(*types.Var)
	if !ok || variable.Name() == "_" || b.emitter.Uses[variable] != nil {
		return
	}
	if variable.Kind() == types.ParamVar && variable.Name() == "yield" && mayBeYield(variable.Type()) {
		return
	}
	if mayBeLarge(variable.Type()) {
		b.addressed[variable.Pos()] = true
	}
	index := len(b.function.Variables)
	b.function.Variables = append(b.function.Variables, variable)
	b.scope = append(slices.Clip(b.scope), index)
	b.dirty = append(slices.Clip(b.dirty), index)
}

// mayBeLarge reports whether a value of typ contains an array.
func mayBeLarge(typ types.Type) bool {
	switch t := typ.Underlying().(type) {
	case *types.Array:
		return true
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(field *types.Var) bool { return mayBeLarge(field.Type()) })
	}
	return false
}

// declareCaptures declares the free variables of literal. Other variables of the enclosing function are
// omitted, since capturing them would change the closure.
func (b *frameBuilder) declareCaptures(literal *ast.FuncLit) {
	e := b.emitter
	mutated := b.findMutated(e.findEnclosingItem(literal))
	for _, variable := range e.listFreeVars(literal) {
		b.addressed[variable.Pos()] = mutated[variable.Pos()] || variable.Kind() == types.ResultVar
		// A lifted function may receive an address that is hidden from escape analysis.
		if literal == e.liftedNode && e.canHideAddress(variable, literal) {
			b.addressed[variable.Pos()] = false
		}
		b.declareVariable(variable)
	}
}

// declareFields declares the parameters or results in fields, which may be nil, of the function with body.
func (b *frameBuilder) declareFields(fields *ast.FieldList, body *ast.BlockStmt) {
	if fields == nil {
		return
	}
	e := b.emitter
	for _, field := range fields.List {
		for _, name := range field.Names {
			variable, ok := e.Info.Defs[name].(*types.Var)
			if !ok {
				continue
			}
			// A lifted function may receive a closure that is hidden from escape analysis.
			_, isFunc := variable.Type().Underlying().(*types.Signature)
			if !isFunc || e.liftedNode == nil || e.liftedNode.Body != body || !isOnlyCalled(e.Info, variable, body, nil) {
				b.declareVariable(variable)
			}
		}
	}
}

// declareNames declares the names that stmt, which may be nil, adds to its block.
func (b *frameBuilder) declareNames(stmt ast.Stmt) {
	var names []ast.Expr
	switch n := stmt.(type) {
	case *ast.AssignStmt:
		names = n.Lhs
	case *ast.RangeStmt:
		names = []ast.Expr{n.Key, n.Value}
	case *ast.DeclStmt:
		for _, child := range listChildren(n.Decl) {
			if spec, ok := child.(*ast.ValueSpec); ok {
				for _, name := range spec.Names {
					names = append(names, name)
				}
			} else if spec, ok := child.(*ast.TypeSpec); ok {
				names = append(names, spec.Name)
			}
		}
	}
	for _, expr := range names {
		name, _ := expr.(*ast.Ident)
		switch object := b.emitter.Info.Defs[name].(type) {
		case *types.Const, *types.TypeName: // it shadows a variable of the same name
			b.scope = slices.DeleteFunc(slices.Clone(b.scope), func(index int) bool { return b.function.Variables[index].Name() == object.Name() })
		default:
			b.declareVariable(object)
		}
	}
}

// listVisible returns the indexes of the locals that are in scope and not shadowed.
func (b *frameBuilder) listVisible() (visible []int) {
	seen := map[string]bool{}
	for _, index := range slices.Backward(b.scope) {
		name := b.function.Variables[index].Name()
		if !seen[name] {
			visible = append(visible, index)
		}
		seen[name] = true
	}
	slices.Reverse(visible)
	return visible
}

// addEffects records that executed, which may be nil, may have run.
func (b *frameBuilder) addEffects(executed ast.Node) {
	if executed == nil {
		return
	}
	mutated := b.findMutated(executed)
	for _, index := range b.scope {
		pos := b.function.Variables[index].Pos()
		if mutated[pos] && !b.addressed[pos] && !slices.Contains(b.dirty, index) {
			b.dirty = append(slices.Clip(b.dirty), index)
		}
	}
	b.mayBeCovered = b.mayBeCovered || b.emitter.mayPushFrames(executed)
}

// mayPushFrames reports whether root has a call that can run notebook code.
func (e *emitter) mayPushFrames(root ast.Node) bool {
	return containsNode(root, func(node ast.Node) bool {
		call, isCall := node.(*ast.CallExpr)
		return e.isFuncRange(node) || (isCall && (e.classifyCall(call) != nonBlockingCall || e.yieldParams[check.FindCallee(e.Info, call)]))
	})
}

// isHookedRange reports whether node is a range over a func that can stop. In a traced copy, each func value is a plain
// copy or the body of a loop, so it needs no frame of its caller.
func (e *emitter) isHookedRange(node ast.Node) bool { return !e.isInTracedCopy && e.isFuncRange(node) }

// listStores returns the statements that update the fields of the locals that are visible and dirty. If isLazy, they
// rarely run, so they minimize the inlining cost.
func (b *frameBuilder) listStores(isLazy bool) (stores []string) {
	for _, index := range b.listVisible() {
		if !b.hasGoto && !slices.Contains(b.dirty, index) {
			continue
		}
		variable := b.function.Variables[index]
		field := frameVar + "." + b.formatFieldName(index)
		switch name := b.emitter.formatLocal(variable); {
		case b.addressed[variable.Pos()]:
			stores = append(stores, fmt.Sprintf("%s = &%s; ", field, name))
		case b.emitter.ns.IsGlobalType(variable.Type()):
			stores = append(stores, fmt.Sprintf("%s = %s; ", field, name))
		case isLazy:
			stores = append(stores, fmt.Sprintf("%s = %s.NewCopy(%s); %s", field, rt, name, b.layout.formatCostOffset(newCopyCost)))
		default:
			stores = append(stores, fmt.Sprintf("%s.Store(&%s, %s); ", rt, field, name))
		}
	}
	return stores
}

// formatFieldName returns the name of the frame's field for the local at index.
func (b *frameBuilder) formatFieldName(index int) string {
	variable := b.function.Variables[index]
	if b.addressed[variable.Pos()] || !b.emitter.ns.IsGlobalType(variable.Type()) {
		return rtpackage.PointerPrefix + strconv.Itoa(index)
	}
	return "Copy" + strconv.Itoa(index)
}

// requireFrameType returns the name of the type that rt.Function.Frame describes.
func (b *frameBuilder) requireFrameType() string {
	e := b.emitter
	fields := rt + ".Frame"
	for index, variable := range b.function.Variables {
		fields += "; " + b.formatFieldName(index) + " "
		switch {
		case !e.ns.IsGlobalType(variable.Type()):
			fields += rt + ".Local"
		case b.addressed[variable.Pos()]:
			fields += "*" + e.formatType(variable.Type())
		default:
			fields += e.formatType(variable.Type())
		}
	}
	// The last field makes the type incomparable, so the compiler generates no equality function.
	return e.requireAlias("struct{ " + fields + "; _ [0]func() }")
}

// maxLazyStoreCount limits the stores of a lazy hook. The next hook repeats them, so the size of a function would otherwise
// be quadratic in the number of its locals.
const maxLazyStoreCount = 12

// addSite returns the hook of code, which is at pos. It is not lazy if code is nil.
func (b *frameBuilder) addSite(pos token.Pos, canStop bool, code ast.Node) debugHook {
	position := b.emitter.Syntax.Position(pos)
	hook := debugHook{layout: b.layout, site: len(b.function.Sites), needsPush: !b.isPushed}
	b.function.Sites = append(b.function.Sites, DebugSite{Line: position.Line, Column: max(position.Column, 1), Visible: b.listVisible()})
	if b.isIterated {
		b.iteratedSites = append(b.iteratedSites, hook.site)
	}
	b.stopLines = append(b.stopLines, 0)
	if canStop && position.Line != b.lastLine {
		b.lastLine = position.Line
		b.stopLines[hook.site] = position.Line
	}
	// A failure of a test stops at the previous site, so the flag is tested before that is replaced.
	hook.testsFlag = b.stopLines[hook.site] != 0 || b.usesTest()
	if code != nil && b.canBeLazy && len(b.dirty) <= maxLazyStoreCount {
		hook.precondition, hook.isLazy = b.emitter.findPrecondition(code)
	}
	hook.stores = b.listStores(hook.isLazy)
	if hook.isLazy {
		return hook
	}
	if b.mayBeCovered || !b.isPushed || b.hasGoto {
		hook.stores = append(hook.stores, topStore)
	}
	b.dirty = nil
	b.isPushed = true
	b.mayBeCovered = false
	return hook
}

// addStatementSite is addSite for stmt.
func (b *frameBuilder) addStatementSite(stmt ast.Stmt) debugHook {
	var code ast.Node = stmt
	for labeled, isLabeled := code.(*ast.LabeledStmt); isLabeled; labeled, isLabeled = code.(*ast.LabeledStmt) {
		code = labeled.Stmt
	}
	// The iterations of a loop that has pushed the frame store only what they assign.
	isCallingLoop := getLoopBody(code) != nil && !b.emitter.isInTracedCopy && b.emitter.mayPushFrames(code)
	if isCallingLoop || b.needsHookBeforeJump(code) {
		code = nil
	}
	return b.addSite(stmt.Pos(), true, code)
}

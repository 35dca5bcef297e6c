package lower

import (
	"go/ast"
	"go/token"
	"go/types"
	"strings"
	"sync"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/symbol"
)

// While Lowerer.Debug is set, each function is emitted as its debug variant, which has a symbol and a
// slot version of its own. The variant has a frame on a shadow stack, which it pushes and updates only where that can be
// observed: before a call, a stop or a panic.
//
//	type frameType = struct{ rt.Frame; Copy0, Copy1 int }
//
//	func sum(n int) int {
//		var frame *frameType
//		if flags[0].IsSet { if frame == nil { frame = rt.Enter(id) }; frame.Copy0 = n; rt.Hit(frame, 0) }
//		half := n / 2
//		if frame == nil { push }; frame.Copy0 = n; frame.Copy1 = half; if flags[1].IsSet { rt.Hit(frame, 1) }; frame.Site = 1
//		returned = work(half)
//		if frame != nil { pop }
//		return returned
//	}
//
// The frame has a copy of each local, or its address if an expression can modify it. A push takes the frame from a cache in
// that of the caller, so it usually has no call. A panic pops nothing, so its frames remain.

// DebugFunction describes an instrumented function, function literal or cell body.
type DebugFunction struct {
	// Name is empty for a cell body.
	Name      string
	Syntax    *parse.File
	Variables []*types.Var
	Sites     []DebugSite
}

// DebugSite is a statement of a DebugFunction.
type DebugSite struct {
	Line, Column int
	// Visible are the indexes in DebugFunction.Variables of the locals in scope.
	Visible []int
}

// DebugTable holds the instrumented functions by id. It is safe for concurrent use.
type DebugTable struct {
	mu        sync.Mutex
	functions map[uint64]*DebugFunction
}

func (t *DebugTable) add(id uint64, function *DebugFunction) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.functions == nil {
		t.functions = map[uint64]*DebugFunction{}
	}
	t.functions[id] = function
}

// Lookup returns the function whose rt.Function.ID is id.
func (t *DebugTable) Lookup(id uint64) *DebugFunction {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.functions[id]
}

// GetSourceID returns the worker's key for the lines of the cell whose normalized source is text.
func GetSourceID(text string) string { return symbol.Hash(text) }

// GetVersion returns the version number under which a slot stores the function def. Instrumented code
// describes def itself, so no other function can substitute for it.
func (l *Lowerer) GetVersion(def *check.Def) uint64 {
	switch {
	case l.Debug != nil:
		return ParseVersion(def.Symbol) | 1<<63
	case l.Counters != nil:
		return ParseVersion(def.Symbol)
	}
	return ParseVersion(def.CodeHash)
}

// getCodeName returns the name under which the unit declares def. A method without a slot has no
// variant, since its name is part of its type.
func (u *unitBuilder) getCodeName(def *check.Def) string {
	if (u.Debug == nil && !u.isMeasuredCopy()) || def.FuncDecl() == nil || (def.Kind == check.Method && def.Slot == "") {
		return def.Symbol
	}
	if u.isMeasuredCopy() {
		return symbol.Name(symbol.Strip(def.Symbol), u.measured.suffix, def.Symbol)
	}
	if u.debug.isInPlainCopy {
		return u.requirePlainCopy(def)
	}
	return symbol.Name(symbol.Strip(def.Symbol), "debug", def.Symbol)
}

// mayNeedBreakpoint reports whether literal, which has no dependencies, checks its version only so that the
// debugger and the fuzzer can replace its stored closures. That would keep an iterator, or a one-line literal that
// a function returns, from being inlined.
func (e *emitter) mayNeedBreakpoint(literal *ast.FuncLit) bool {
	sig, _ := e.Info.TypeOf(literal).Underlying().(*types.Signature)
	e.markYieldParam(sig)
	isIterator := sig.Params().Len() == 1 && e.yieldParams[sig.Params().At(0)]
	_, isInFunc := e.findEnclosingItem(literal).(*ast.FuncDecl)
	return !isIterator && (!isInFunc || e.Syntax.Position(literal.Pos()).Line != e.Syntax.Position(literal.End()).Line)
}

// debugUnit is the instrumentation of one unit.
type debugUnit struct {
	// hooks maps a statement to the statements before it, and blocks a body to its instrumentation.
	hooks  map[ast.Stmt]debugHook
	blocks map[*ast.BlockStmt]debugBlock
	// iteratorGuards maps a range loop to the guard of the copy of its iterator.
	iteratorGuards map[ast.Stmt]copyGuard
	// panickingFuncs caches mayFuncPanic.
	panickingFuncs map[calleeKey]bool
	// registered is the set of the names of the guards and the frames that the unit has registered.
	registered map[string]bool
	// isInPlainCopy is true while code is emitted without instrumentation; see debugguard.go.
	isInPlainCopy bool
}

func newDebugUnit() debugUnit {
	return debugUnit{
		hooks: map[ast.Stmt]debugHook{}, blocks: map[*ast.BlockStmt]debugBlock{},
		iteratorGuards: map[ast.Stmt]copyGuard{}, panickingFuncs: map[calleeKey]bool{}, registered: map[string]bool{},
	}
}

// debugContext is the part of emitContext that describes the frame of the enclosing function. It is zero if that has none.
type debugContext struct {
	// hasCurrentFrame is true in a statement whose hook is not lazy.
	hasCurrentFrame bool
	// popped is the layout of the frame that a return statement pops, or nil.
	popped *frameLayout
}

// debugCondition is the condition of a loop, if a stop or a panic during its evaluation needs a current frame. It
// moves to the start of the body, as a conditional break.
type debugCondition struct {
	expr ast.Expr
	hook debugHook
	// isGuarded is true if it is part of each copy of the body, and false if it precedes them.
	isGuarded bool
}

// debugBlock is the instrumentation of a function's or a loop's body.
type debugBlock struct {
	// prologue and firstHook precede the instrumented statements, and epilogue follows them.
	prologue, epilogue string
	firstHook          debugHook
	// guard, if not zero, selects between them and their copies.
	guard copyGuard
	// trailer follows both copies of a loop's body, outside the scope of their declarations.
	trailer   debugHook
	isLoop    bool
	condition debugCondition
}

func (e *emitter) isInstrumenting() bool {
	return e.Debug != nil && !e.debug.isInPlainCopy && e.fuzzProbes == nil
}

// instrumentFunc prepares the hooks of the function whose body is body.
func (e *emitter) instrumentFunc(body *ast.BlockStmt) {
	if !e.isInstrumenting() {
		return
	}
	name := ""
	var fieldLists []*ast.FieldList
	var literal *ast.FuncLit
	switch enclosing := e.findEnclosingItem(body).(type) {
	case *ast.FuncDecl:
		if isNoSplit(e.Syntax, enclosing) {
			return
		}
		name = enclosing.Name.Name
		if enclosing.Recv != nil {
			name = check.GetBaseTypeName(e.Info.TypeOf(enclosing.Recv.List[0].Type)).Name() + "." + name
		}
		fieldLists = []*ast.FieldList{enclosing.Recv, enclosing.Type.Params, enclosing.Type.Results}
		literal = findLiteral(enclosing, body)
	default:
		literal = findLiteral(enclosing, body)
		if literal == nil {
			return
		}
	}
	builder := e.newFrameBuilder(body)
	if literal != nil {
		name = strings.TrimSuffix("func literal in "+name, " in ")
		fieldLists = []*ast.FieldList{literal.Type.Params, literal.Type.Results}
		builder.declareCaptures(literal)
	}
	for _, fields := range fieldLists {
		builder.declareFields(fields, body)
	}
	// A function that has neither a call nor a loop is about as fast as a plain copy.
	var block debugBlock
	hasLoop := containsNode(body, func(node ast.Node) bool { return getLoopBody(node) != nil })
	if (hasLoop || e.containsCall(body, notebookCall)) && !e.isInTracedCopy && !builder.redeclaresOuterVar(body) {
		block.guard = e.requireGuard(body)
	}
	block.prologue, block.epilogue = builder.visitFunc(symbol.Strip(name), body)
	e.debug.blocks[body] = block
}

// containsNode reports whether root has a node that matches.
func containsNode(root ast.Node, matches func(ast.Node) bool) bool {
	for node := range ast.Preorder(root) {
		if matches(node) {
			return true
		}
	}
	return false
}

// isNoSplit reports whether fn has a stack limit, which the hooks could exceed.
func isNoSplit(syntax *parse.File, fn *ast.FuncDecl) bool {
	return fn.Doc != nil && strings.Contains(syntax.GetText(fn.Doc), "//go:nosplit")
}

func findLiteral(root ast.Node, body *ast.BlockStmt) *ast.FuncLit {
	for node := range ast.Preorder(root) {
		if literal, ok := node.(*ast.FuncLit); ok && literal.Body == body {
			return literal
		}
	}
	return nil
}

// instrumentSteps prepares the hooks of the statements of cell, and returns the text before each step.
func (e *emitter) instrumentSteps(cell *check.Cell) []string {
	texts := make([]string, len(cell.Steps))
	if !e.isInstrumenting() || len(texts) == 0 {
		return texts
	}
	body := &ast.BlockStmt{Lbrace: cell.Steps[0].Pos, List: cell.Syntax.Stmts}
	builder := e.newFrameBuilder(body)
	builder.deferLeave()
	var hooks []debugHook
	for _, step := range cell.Steps {
		builder.mayBeCovered = true
		hooks = append(hooks, builder.addSite(step.Pos, step.Call == nil, nil))
		if step.Stmt != nil {
			builder.visitChildren(step.Stmt)
		}
	}
	builder.register("", body)
	for i, hook := range hooks {
		texts[i] = e.formatHook(hook)
	}
	texts[0] = builder.layout.formatDeclaration() + texts[0]
	e.hasCurrentFrame = true
	return texts
}

// requireRegistration adds declaration and registration to the unit, unless it has those of name. pos is their source.
func (e *emitter) requireRegistration(pos token.Pos, name, declaration, registration string) {
	if e.debug.registered[name] {
		return
	}
	e.debug.registered[name] = true
	added := fragment{def: &check.Def{TypedSyntax: *e.TypedSyntax, Pos: pos}, text: declaration, registration: registration}
	e.worklist = append(e.worklist, func() fragment { return added })
}

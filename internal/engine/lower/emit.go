package lower

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/engine/instrument"
	"gotestcell/internal/symbol"
)

// emitter copies the source of one declaration or cell body, and rewrites selected nodes. A rewrite
// preserves line breaks or emits a line directive.
type emitter struct {
	*unitBuilder
	*check.TypedSyntax
	out *strings.Builder
	// ownerSymbol is the symbol from which the names of local types are derived.
	ownerSymbol string
	// isTransient is true in a test, a benchmark or timed code, none of which outlives its cell.
	isTransient bool
	// mayStoreFuncs, if not nil, reports whether that code can store a func value in memory that outlives it.
	mayStoreFuncs func() bool
	// generic is the enclosing function if that has type parameters, or nil.
	generic *check.Def
	// scope is the isolated scope of the cell whose statements are emitted, or nil.
	scope *check.IsolatedScope
	// liftedNode is the function literal that is being lifted, or nil. liftedVars are its captured
	// variables.
	liftedNode *ast.FuncLit
	liftedVars map[types.Object]liftedVar
	// variant is that of the function that is emitted.
	variant variant
	// fuzzProbes is nil outside a fuzz variant.
	fuzzProbes *instrument.FuzzProbes
	// isInTracedCopy is true in instrumented code that tests no flag; see debugguard.go.
	isInTracedCopy bool
	emitContext

	// replacements maps a node to the text that is emitted instead.
	replacements map[ast.Node]string
	// prologues maps a block or clause to the statements inserted at its start.
	prologues map[ast.Node]string
	// inHeader is the set of statements in if, for, switch and select headers, which must remain
	// single statements.
	inHeader map[ast.Node]bool
	// noWrap is the set of the calls that must not be wrapped, of the function literals that are invoked
	// immediately, and of the types of the literals whose capture list declareCaptures has declared.
	noWrap map[ast.Node]bool
	// wrappers maps an expression to the prefix and suffix emitted around it.
	wrappers map[ast.Node][2]string
	// deferredCall is the call of the latest defer statement.
	deferredCall *ast.CallExpr
	// yieldParams is the set of the parameters of iterators.
	yieldParams map[types.Object]bool
	// goOperands has the function literals that a new goroutine calls.
	goOperands map[ast.Node]goOperand
}

// emitContext describes the code that encloses the current node.
type emitContext struct {
	// lateBound is true in code that may execute after a later cell redefines its callees.
	lateBound bool
	// endsWithCell is variant.endsWithCell, outside function literals.
	endsWithCell bool
	// isGoroutineBody is true in the function literal that starts a goroutine, outside its loops.
	isGoroutineBody bool
	// inStoredLiteral is true in a function literal that may be called after its cell has ended.
	inStoredLiteral bool
	// isTopLevel is true in the cell's statements, outside function literals.
	isTopLevel bool
	loopDepth  int
	// inUnboundedLoop is true in a loop for which isUnboundedLoop is true.
	inUnboundedLoop bool
	// inGuardedCall is true in the fallback of a guarded call.
	inGuardedCall bool
	// varAddresses maps a notebook variable to the local that holds its address.
	varAddresses map[*check.Def]string
	// results are the result variables of the enclosing function.
	results *types.Tuple
	// cachedVars maps each variable that a top-level loop caches to the index of its local.
	cachedVars map[*check.Def]int
	// regionIDs maps the first statement of each region of the enclosing function to the region's id.
	regionIDs map[ast.Node]uint32
	debugContext
}

func (u *unitBuilder) newEmitter(typed *check.TypedSyntax, ownerSymbol string) *emitter {
	return &emitter{
		unitBuilder: u, TypedSyntax: typed, out: &strings.Builder{}, ownerSymbol: ownerSymbol,
		replacements: map[ast.Node]string{}, prologues: map[ast.Node]string{},
		inHeader: map[ast.Node]bool{}, noWrap: map[ast.Node]bool{}, wrappers: map[ast.Node][2]string{},
		yieldParams: map[types.Object]bool{},
		goOperands:  map[ast.Node]goOperand{}, liftedVars: map[types.Object]liftedVar{},
	}
}

// makeTempName returns a local name that cannot collide with a cell's identifiers.
func makeTempName(name string, n int) string { return fmt.Sprintf("%s%s%d", name, symbol.Mark, n) }

func (e *emitter) write(text string) { e.out.WriteString(text) }

func (e *emitter) printf(format string, args ...any) { fmt.Fprintf(e.out, format, args...) }

// startLine emits a newline and a line directive for pos.
func (e *emitter) startLine(pos token.Pos) {
	position := e.Syntax.Position(pos)
	e.printf("\n//line %s:%d:%d\n", position.Filename, position.Line, max(position.Column, 1))
}

// setPosition emits an inline line directive for pos.
func (e *emitter) setPosition(pos token.Pos) {
	position := e.Syntax.Position(pos)
	e.printf("/*line :%d:%d*/", position.Line, max(position.Column, 1))
}

// formatNode returns the text that emit would write for node.
func (e *emitter) formatNode(node ast.Node) string {
	out := e.out
	e.out = &strings.Builder{}
	e.emit(node)
	text := e.out.String()
	e.out = out
	return text
}

func listChildren(node ast.Node) []ast.Node {
	var nodes []ast.Node
	ast.Inspect(node, func(child ast.Node) bool {
		if _, isComment := child.(*ast.CommentGroup); child != nil && child != node && !isComment {
			nodes = append(nodes, child)
		}
		return child == node
	})
	return nodes
}

// copyRange copies the source in [from, to), and calls emit for nodes, which lie in that range.
func (e *emitter) copyRange(from, to token.Pos, nodes []ast.Node) {
	for _, node := range nodes {
		e.write(e.Syntax.GetTextBetween(from, node.Pos()))
		e.emit(node)
		from = node.End()
	}
	e.write(e.Syntax.GetTextBetween(from, to))
}

func (e *emitter) copyNode(node ast.Node) { e.copyRange(node.Pos(), node.End(), listChildren(node)) }

func (e *emitter) emit(node ast.Node) {
	e.emitExecutionMark(node)
	defer e.write(e.emitFuzzProbe(node))
	e.trackProcessState(node)
	if wrapper, ok := e.wrappers[node]; ok {
		e.write(wrapper[0])
		defer e.write(wrapper[1])
	}
	if text, ok := e.replacements[node]; ok {
		e.write(text)
		return
	}
	e.wrapInterfaceConversions(node)
	if e.emitUnexportedAccess(node) {
		return
	}
	switch n := node.(type) {
	case *ast.Ident:
		e.emitIdent(n)
	case *ast.BasicLit:
		e.write(n.Value)
	case *ast.SelectorExpr:
		e.emitSelector(n)
	case *ast.CallExpr:
		e.recordTypeInstance(e.Info.TypeOf(n))
		e.emitCall(n)
	case *ast.FuncLit:
		e.emitFuncLit(n)
	case ast.Stmt:
		defer e.write(e.emitCounter(n))
		if !e.emitDebugStatement(n) {
			e.declareCaptures(n)
			e.emitStatement(n)
		}
	default:
		e.copyNode(n)
	}
}

func (e *emitter) emitIdent(ident *ast.Ident) {
	object := e.Info.Uses[ident]
	if object == nil {
		object = e.Info.Defs[ident]
	}
	if e.lateBound {
		e.recordLateBoundUse(object)
	}
	if def := e.Uses[object]; def != nil && def.Kind != check.Method {
		e.recordReference(def, ident)
		if def.Kind == check.Type {
			e.registerMigratableType(e.Info.Instances[ident].Type)
		}
		if def.Kind == check.Func && e.canBindValue(ident) {
			e.write(e.requireDef(def))
		} else {
			e.write(e.formatReference(def))
		}
		return
	}
	field, _ := object.(*types.Var)
	name, _ := object.(*types.TypeName)
	switch {
	case object == nil || object.Pkg() == nil || ident.Name == "_":
		e.write(ident.Name)
	case check.IsAssert(object):
		e.write(rt + ".Assert")
	case object.Pkg() != e.ns.Package() && object.Pkg().Scope().Lookup(ident.Name) == object:
		e.emitPackageMember(object)
	case e.liftedVars[object].expr != "":
		e.write(e.formatLocal(object))
	case name != nil:
		e.write(e.formatTypeName(name))
	case field != nil && field.Embedded():
		e.write(e.formatEmbeddedName(field))
	case e.Uses[object] != nil: // a method, whose name may be mangled
		e.recordReference(e.Uses[object], ident)
		if e.canBindValue(ident) {
			e.write(e.requireMethodName(e.Uses[object]))
		} else {
			e.measured.storesFuncs = e.measured.storesFuncs || (e.isMeasuredCopy() && !e.isCallee(ident))
			e.recordLateBoundUse(object)
			e.write(object.Name())
		}
	default:
		e.write(ident.Name)
	}
}

// canBindValue reports whether the function or method that name refers to needs no forwarder, which would
// make its operands escape.
func (e *emitter) canBindValue(name *ast.Ident) bool {
	return e.endsWithTransientCode(name) || (!e.lateBound && e.getFlow(name) == flowLocal)
}

// formatReference returns the expression for the value of def.
func (e *emitter) formatReference(def *check.Def) string {
	if n, ok := e.cachedVars[def]; ok {
		return makeTempName("copy", n)
	}
	switch {
	case e.varAddresses[def] != "":
		return "(*" + e.varAddresses[def] + ")"
	case def.Kind == check.Var:
		return "(*" + e.requireDef(def) + ")"
	case def.Kind == check.Func && def.Slot != "":
		return e.requireForwarder(def)
	}
	return e.requireDef(def)
}

func (e *emitter) formatTypeName(name *types.TypeName) string {
	if name.Pkg() != e.ns.Package() {
		return e.requireImport(name.Pkg().Path()) + "." + check.GetImportedName(name)
	}
	if def := e.ns.LookupTypeDef(name); def != nil {
		return e.requireDef(def)
	}
	if _, ok := name.Type().(*types.TypeParam); ok {
		return e.formatTypeParamName(name)
	}
	if e.isHoisted(name) {
		return e.requireHoistedType(name)
	}
	return name.Name() + e.ownerSymbol[strings.LastIndex(e.ownerSymbol, symbol.Mark):]
}

// formatEmbeddedName returns the name of an embedded field, which is the generated name of its type.
func (e *emitter) formatEmbeddedName(field *types.Var) string {
	if name := check.GetBaseTypeName(field.Origin().Type()); name != nil && name.Pkg() == e.ns.Package() {
		fieldName, _, _ := strings.Cut(e.formatTypeName(name), "[") // a hoisted type may have type arguments
		return fieldName
	}
	return field.Name()
}

func (e *emitter) formatType(typ types.Type) string {
	text, _ := e.ns.FormatType(typ, e.formatTypeName)
	return text
}

func (e *emitter) emitSelector(n *ast.SelectorExpr) {
	if first, ok := n.X.(*ast.Ident); ok {
		if _, isPackage := e.Info.Uses[first].(*types.PkgName); isPackage {
			e.emit(n.Sel) // emitIdent adds the qualifier; in cell.x, x is a notebook name
			e.restoreLine(n)
			return
		}
	}
	if !e.emitFatalMethod(n) {
		e.copyNode(n)
	}
}

// restoreLine emits a line directive after a rewrite that may have removed line breaks from node.
func (e *emitter) restoreLine(node ast.Node) {
	if e.Syntax.Position(node.Pos()).Line != e.Syntax.Position(node.End()).Line {
		e.setPosition(node.End())
	}
}

// formatTypedExpr formats expr with an explicit conversion if its type depends on its context, as
// for the untyped 1<<n and a<b.
func (e *emitter) formatTypedExpr(expr ast.Expr) string {
	switch ast.Unparen(expr).(type) {
	case *ast.BinaryExpr, *ast.UnaryExpr:
		typ := types.Default(e.Info.TypeOf(expr))
		if _, basic := typ.Underlying().(*types.Basic); basic && e.isDenotable(typ) {
			return "(" + e.formatType(typ) + ")(" + e.formatNode(expr) + ")"
		}
	}
	return e.formatNode(expr)
}

func (e *emitter) isDenotable(typ types.Type) bool {
	_, denotable := e.ns.FormatType(typ, (*types.TypeName).Name)
	return denotable
}

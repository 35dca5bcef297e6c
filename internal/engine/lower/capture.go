package lower

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/analysis/libmodel"
)

// declareCaptures emits, before a simple statement, the capture list of each closure in it; see
// rt.Captures.
func (e *emitter) declareCaptures(stmt ast.Stmt) {
	switch stmt.(type) {
	case *ast.ReturnStmt, *ast.AssignStmt, *ast.DeclStmt, *ast.ExprStmt, *ast.SendStmt:
	default:
		return
	}
	ast.Inspect(stmt, func(node ast.Node) bool {
		literal, ok := node.(*ast.FuncLit)
		if ok && !e.inHeader[stmt] && !e.mayContainGoto() { // goto cannot jump over a declaration
			if list, lastDeclPos := e.formatCaptureList(literal); list != "" && lastDeclPos < stmt.Pos() {
				e.printf("%s := %s; ", e.formatCapturesName(literal), list)
				e.setPosition(stmt.Pos())
				e.noWrap[literal.Type] = true
			}
		}
		return !ok
	})
}

func (e *emitter) formatCapturesName(literal *ast.FuncLit) string {
	return makeTempName("captures", e.Syntax.Offset(literal.Pos()))
}

// beginCaptures precedes the emission of literal, and end follows it. If declareCaptures did not declare its capture
// list, a wrapper function does.
func (e *emitter) beginCaptures(literal *ast.FuncLit) (end func()) {
	vars, byReference := e.listCaptures(literal)
	if len(vars) == 0 {
		return func() {}
	}
	name := e.formatCapturesName(literal)
	closing := ""
	if !e.noWrap[literal.Type] {
		list, _ := e.formatCaptureList(literal)
		e.printf("func() %s { %s := %s; return ", e.formatNode(literal.Type), name, list)
		e.setPosition(literal.Pos())
		closing = " }()"
	}
	e.prologues[literal.Body] = "_ = " + name + "; " + e.prologues[literal.Body]

	// Migration changes the dynamic types of the copy in the list, so the closure must read that one.
	outerVars := e.liftedVars
	e.liftedVars = maps.Clone(outerVars)
	for index, v := range vars {
		if !byReference[v] && hasDynamicType(v.Type()) {
			expr := name + ".Vars"
			if len(vars) > 1 {
				expr += "." + string(rune('A'+index))
			}
			e.liftedVars[v] = liftedVar{expr: expr}
		}
	}
	return func() {
		e.liftedVars = outerVars
		e.write(closing)
	}
}

// hasDynamicType reports whether typ is an interface or a reflect.Value, or has one as a field or an array element.
func hasDynamicType(typ types.Type) bool {
	switch underlying := typ.Underlying().(type) {
	case *types.Array:
		return hasDynamicType(underlying.Elem())
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(underlying.Fields()), func(field *types.Var) bool {
			return libmodel.ReflectMembers.Contains(field) || hasDynamicType(field.Type())
		})
	}
	return isInterface(typ)
}

// maxCaptureFields is the number of fields of the largest capture list. If there are more variables, the last
// field is a slice.
const maxCaptureFields = 4

// listCaptures returns the variables in the capture list of literal, and those of them that it has the address
// of. vars is empty if the closure cannot be stored or has no mutable state.
func (e *emitter) listCaptures(literal *ast.FuncLit) (vars []*types.Var, byReference map[*types.Var]bool) {
	vars = e.listFreeVars(literal)
	if len(vars) == 0 {
		return nil, nil
	}
	mutable := e.findMutableVars(e.findEnclosingItem(literal))
	if !slices.ContainsFunc(vars, func(v *types.Var) bool { return mutable[v] || effects.HasMutablePointers(v.Type()) }) || e.getFlow(literal) != flowStored {
		return nil, nil
	}
	byReference = map[*types.Var]bool{}
	for index, v := range vars {
		isInSlice := len(vars) > maxCaptureFields && index >= maxCaptureFields-1
		byReference[v] = mutable[v] || v.Kind() == types.ResultVar || !isCheapToCopy(v.Type()) || (isInSlice && hasDynamicType(v.Type()))
	}
	return vars, byReference
}

// formatCaptureList returns the call that builds the capture list of literal, or "" if it has none, and the
// position of the last variable's declaration.
func (e *emitter) formatCaptureList(literal *ast.FuncLit) (list string, lastDeclPos token.Pos) {
	vars, byReference := e.listCaptures(literal)
	var args []string
	for _, v := range vars {
		lastDeclPos = max(lastDeclPos, v.Pos())
		if byReference[v] {
			args = append(args, "&"+e.formatLocal(v))
		} else {
			args = append(args, e.formatLocal(v))
		}
	}
	function := ".Capture4("
	switch len(args) {
	case 0:
		return "", 0
	case 1:
		function = ".Capture1("
	case 2:
		function = ".Capture2("
	case 3:
		args = append(args, "0")
	case maxCaptureFields:
	default:
		args = append(args[:maxCaptureFields-1], rt+".CaptureRest("+strings.Join(args[maxCaptureFields-1:], ", ")+")")
	}
	return rt + function + strings.Join(args, ", ") + ")", lastDeclPos
}

func isCheapToCopy(typ types.Type) bool {
	switch typ.Underlying().(type) {
	case *types.Struct, *types.Array:
		return false
	}
	_, isParam := types.Unalias(typ).(*types.TypeParam)
	return !isParam
}

func containsPos(pos token.Pos, node ast.Node) bool { return node.Pos() <= pos && pos < node.End() }

// listFreeVars returns the locals that a literal uses and does not declare.
func (e *emitter) listFreeVars(literal *ast.FuncLit) (vars []*types.Var) {
	for node := range ast.Preorder(literal.Body) {
		name, _ := node.(*ast.Ident)
		if v, ok := e.Info.Uses[name].(*types.Var); ok && !v.IsField() && v.Pkg() == e.ns.Package() &&
			e.Uses[v] == nil && !containsPos(v.Pos(), literal) && !slices.Contains(vars, v) {
			vars = append(vars, v)
		}
	}
	return vars
}

// findEnclosingItem returns the top-level declaration or statement that contains node.
func (e *emitter) findEnclosingItem(node ast.Node) ast.Node {
	if e.liftedNode != nil {
		return e.liftedNode
	}
	for _, decl := range e.Syntax.Decls {
		if containsPos(node.Pos(), decl) {
			return decl
		}
	}
	for _, stmt := range e.Syntax.Stmts {
		if containsPos(node.Pos(), stmt) {
			return stmt
		}
	}
	return node
}

// findMutableVars returns the variables that root assigns to or takes the address of.
func (e *emitter) findMutableVars(root ast.Node) map[types.Object]bool {
	return e.findMutableVarsFunc(root, e.mayTakeAddressLater)
}

// findMutableVarsFunc is findMutableVars. mayTakeAddress reports the selectors that count although they take no address now.
func (e *emitter) findMutableVarsFunc(root ast.Node, mayTakeAddress func(*ast.SelectorExpr) bool) map[types.Object]bool {
	mutable := map[types.Object]bool{}
	for variable, lifted := range e.liftedVars {
		mutable[variable] = lifted.byReference
	}
	var markMutable func(ast.Expr)
	markMutable = func(expr ast.Expr) {
		var container ast.Expr
		switch n := ast.Unparen(expr).(type) {
		case *ast.Ident:
			mutable[e.Info.Uses[n]] = true
		case *ast.SelectorExpr:
			container = n.X
		case *ast.IndexExpr:
			container = n.X
		case *ast.SliceExpr:
			container = n.X
		}
		if typ := e.Info.TypeOf(container); typ != nil && !isCheapToCopy(typ) {
			markMutable(container)
		}
	}
	for node := range ast.Preorder(root) {
		switch n := node.(type) {
		case *ast.UnaryExpr:
			if n.Op == token.AND {
				markMutable(n.X)
			}
		case *ast.SelectorExpr:
			if check.TakesAddress(e.Info.Selections[n]) || mayTakeAddress(n) {
				markMutable(n.X)
			}
		case *ast.SliceExpr:
			markMutable(n)
		}
		for _, target := range check.ListAssignTargets(node) {
			markMutable(target)
		}
	}
	return mutable
}

// mayTakeAddressLater reports whether a redefinition with a pointer receiver would make the method
// selector take the address of its operand.
func (e *emitter) mayTakeAddressLater(selector *ast.SelectorExpr) bool {
	if def := e.Uses[e.Info.Uses[selector.Sel]]; def == nil || def.Kind != check.Method {
		return false
	}
	_, isPointer := e.Info.TypeOf(selector.X).Underlying().(*types.Pointer)
	return !isPointer
}

// isOnlyCalled reports whether root only assigns to and calls the func variable v, and no closure
// other than value captures v.
func isOnlyCalled(info *types.Info, v *types.Var, root ast.Node, value *ast.FuncLit) bool {
	nonEscaping := map[ast.Expr]bool{}
	var closureEnd token.Pos // the end of the enclosing function literal
	for node := range ast.Preorder(root) {
		switch n := node.(type) {
		case *ast.FuncLit:
			if n != value && !containsPos(v.Pos(), n) {
				closureEnd = max(closureEnd, n.End())
			}
		case *ast.CallExpr:
			nonEscaping[n.Fun] = true
		case *ast.RangeStmt:
			nonEscaping[n.X] = true
		case *ast.AssignStmt:
			for _, target := range n.Lhs {
				nonEscaping[target] = true
			}
		case *ast.Ident:
			// A function's signature and its body are checked separately, and have distinct objects.
			if used := info.Uses[n]; used != nil && used.Pos() == v.Pos() && (!nonEscaping[n] || n.Pos() < closureEnd) {
				return false
			}
		}
	}
	return true
}

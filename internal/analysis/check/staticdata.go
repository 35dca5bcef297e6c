package check

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// staticClassifier identifies the initializers that the compiler evaluates into the executable's
// data, as cmd/compile/internal/staticinit does.
type staticClassifier struct {
	*TypedSyntax
	// inlined is the function whose result is being classified, or nil. Its arguments are static.
	inlined *ast.FuncDecl
}

func (r *checker) isStaticInitializer(expr ast.Expr) bool {
	typed := r.collectUses(TypedSyntax{Info: r.Info}, expr)
	return staticClassifier{TypedSyntax: &typed}.isStatic(expr)
}

func (c staticClassifier) isStatic(expr ast.Expr) bool {
	typed := c.Info.Types[expr]
	if typed.Value != nil || typed.IsNil() {
		return true
	}
	switch expr := ast.Unparen(expr).(type) {
	case *ast.FuncLit:
		return c.inlined == nil
	case *ast.Ident:
		object := c.Info.Uses[expr]
		_, isFunc := object.(*types.Func)
		isParameter := c.inlined != nil && c.Uses[object] == nil
		return isFunc || isParameter
	case *ast.SelectorExpr:
		_, isFunc := c.Info.Uses[expr.Sel].(*types.Func)
		selection := c.Info.Selections[expr]
		return isFunc && (selection == nil || selection.Kind() == types.MethodExpr)
	case *ast.UnaryExpr:
		_, isLiteral := ast.Unparen(expr.X).(*ast.CompositeLit)
		return expr.Op == token.AND && (c.hasStaticAddress(expr.X) || (isLiteral && c.isStatic(expr.X)))
	case *ast.KeyValueExpr:
		return c.isStatic(expr.Value)
	case *ast.CompositeLit:
		_, isMap := c.Info.TypeOf(expr).Underlying().(*types.Map)
		return !isMap && c.areStatic(expr.Elts)
	case *ast.CallExpr:
		return c.areStatic(expr.Args) && c.isStaticCall(expr)
	}
	return false
}

func (c staticClassifier) areStatic(exprs []ast.Expr) bool {
	return !slices.ContainsFunc(exprs, func(expr ast.Expr) bool { return !c.isStatic(expr) })
}

// hasStaticAddress reports whether expr is a package-level variable, or a field or array element of one.
func (c staticClassifier) hasStaticAddress(expr ast.Expr) bool {
	switch expr := ast.Unparen(expr).(type) {
	case *ast.Ident:
		return c.Uses[c.Info.Uses[expr]] != nil
	case *ast.SelectorExpr:
		selection := c.Info.Selections[expr]
		return selection == nil || (!selection.Indirect() && c.hasStaticAddress(expr.X))
	case *ast.IndexExpr:
		_, isArray := c.Info.TypeOf(expr.X).Underlying().(*types.Array)
		return isArray && c.Info.Types[expr.Index].Value != nil && c.hasStaticAddress(expr.X)
	}
	return false
}

// isStaticCall reports whether call, whose arguments are static, is a conversion or an inlined
// constructor: errors.New, or a notebook function that only returns a static expression.
func (c staticClassifier) isStaticCall(call *ast.CallExpr) bool {
	if c.Info.Types[call.Fun].IsType() {
		return true
	}
	callee, isFunc := FindCallee(c.Info, call).(*types.Func)
	if !isFunc || c.inlined != nil || callee.Signature().Recv() != nil {
		return false
	}
	def := c.Uses[callee]
	if def == nil {
		return callee.FullName() == "errors.New"
	}
	decl := def.FuncDecl()
	if def.Err != nil || decl.Body == nil || len(decl.Body.List) != 1 {
		return false
	}
	result, isReturn := decl.Body.List[0].(*ast.ReturnStmt)
	body := staticClassifier{TypedSyntax: &def.TypedSyntax, inlined: decl}
	return isReturn && len(result.Results) == 1 && body.isStatic(result.Results[0])
}

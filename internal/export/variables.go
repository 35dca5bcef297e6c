package export

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/history"
	"gotestcell/internal/nbexec"
)

// A variable holds what a test needs to reset a notebook variable.
type variable struct {
	*entity
	// value is the initializer, if the declaration has one.
	value string
}

func (e *exporter) declareVariable(n *entity, def *check.Def) {
	if def.Name == check.LastResult {
		n.preferredName = "lastResult"
		n.rank = rankGenerated
		n.mayBeShadowed = true
	}
	typ, denotable := e.formatType(def.Object.Type())
	n.code = "var " + n.formatPlaceholder() + " " + typ
	e.variables = append(e.variables, &variable{entity: n})
	if denotable {
		return
	}
	// Only its initializer can give it the type, and that is evaluated when the program starts.
	if w := def.TypeSource; w != nil && w.Count == 1 && !containsCall(w.Value) {
		n.code = "var " + n.formatPlaceholder() + " = " + e.rewriteNode(w.TypedSyntax, w.Value)
	} else {
		e.rejectf("%s has the type %s, which no other package can name; declare it with an interface type, or inside a function", def.Name, def.Object.Type())
	}
}

func containsCall(expr ast.Expr) bool {
	return slices.ContainsFunc(slices.Collect(ast.Preorder(expr)), func(node ast.Node) bool {
		_, isCall := node.(*ast.CallExpr)
		return isCall
	})
}

// generateDeclaration converts a declaration to an assignment, unless package initialization can
// assign the variable.
func (e *exporter) generateDeclaration(step check.Step) string {
	typed := &e.segment.TypedSyntax
	var targets, values []string
	isFirstAssignment := true
	typeSuffix := ""
	for _, target := range step.Targets {
		if target.Name == "_" {
			targets = append(targets, "_")
			isFirstAssignment = false
			continue
		}
		def := typed.Uses[typed.Info.ObjectOf(target)]
		n := e.declareEntity(def)
		targets = append(targets, n.formatPlaceholder())
		isFirstAssignment = isFirstAssignment && !e.assigned[n]
		e.assigned[n] = true
		if len(step.Values) == 0 {
			values = append(values, e.formatZeroValue(def.Object.Type()))
		}
	}
	for _, value := range step.Values {
		values = append(values, e.rewriteNode(typed, value))
	}
	if step.Type != nil {
		typeSuffix = " " + e.rewriteNode(typed, step.Type)
	}
	left := strings.Join(targets, ", ")
	right := strings.Join(values, ", ")
	switch {
	case len(step.Values) == 0 && (isFirstAssignment || len(values) == 0):
		for i, n := range e.findReferences(left) {
			n.code = e.addCommentsOnce(typed.Syntax, step.Pos, "var "+n.formatPlaceholder()+typeSuffix)
			e.packageInitializers = append(e.packageInitializers, packageInitializer{n, values[i]})
		}
		return ""
	case len(step.Values) == 0:
		return strings.Join(slices.DeleteFunc(targets, func(t string) bool { return t == "_" }), ", ") + " = " + right
	case isFirstAssignment && len(targets) == len(values) && e.isPackageInitializer(step):
		for i, n := range e.findReferences(left) {
			n.code = e.addCommentsOnce(typed.Syntax, step.Pos, "var "+n.formatPlaceholder()+typeSuffix+" = "+values[i])
			e.variables[slices.IndexFunc(e.variables, func(v *variable) bool { return v.entity == n })].value = values[i]
			e.packageInitializers = append(e.packageInitializers, packageInitializer{n, values[i]})
		}
		return ""
	case left == right:
		return ""
	case step.Type != nil && len(e.findReferences(left)) == 0:
		return "var " + left + typeSuffix + " = " + right
	default:
		return left + " = " + right
	}
}

// isPackageInitializer reports whether step becomes a package-level declaration: its values are
// independent of evaluation time, and it uses var or declares a captured variable.
func (e *exporter) isPackageInitializer(step check.Step) bool {
	typed := &e.segment.TypedSyntax
	isShortDeclaration := slices.ContainsFunc(typed.Syntax.Stmts, func(stmt ast.Stmt) bool {
		_, assigns := stmt.(*ast.AssignStmt)
		return assigns && stmt.Pos() == step.Pos
	})
	captured := slices.ContainsFunc(step.Targets, func(target *ast.Ident) bool {
		return typed.Uses[typed.Info.ObjectOf(target)].Storage.Captured
	})
	if e.forTests || (isShortDeclaration && !captured) || slices.Contains(e.cell.Tags, nbexec.TagRaises) {
		return false
	}
	for _, root := range history.StepNodes(step)[len(step.Targets):] {
		for node := range ast.Preorder(root) {
			if !e.isTimeInvariant(typed, node) {
				return false
			}
		}
	}
	return true
}

func (e *exporter) isTimeInvariant(typed *check.TypedSyntax, node ast.Node) bool {
	switch node := node.(type) {
	case *ast.FuncLit:
		return false
	case *ast.UnaryExpr:
		return node.Op != token.ARROW
	case *ast.CallExpr:
		fn, _ := check.FindCallee(typed.Info, node).(*types.Func)
		return (fn != nil && libmodel.Lookup(fn).Has(libmodel.ConstructsValue)) || typed.Info.Types[node.Fun].IsType() || typed.Info.Types[node.Fun].IsBuiltin()
	case *ast.Ident:
		switch object := typed.Info.Uses[node].(type) {
		case *types.Var:
			return object.IsField()
		case *types.Func:
			return object.Pkg() != e.ns.Package()
		}
	}
	return true
}

func (e *exporter) formatZeroValue(typ types.Type) string {
	switch under := typ.Underlying().(type) {
	case *types.Struct, *types.Array:
		text, _ := e.formatType(typ)
		return text + "{}"
	case *types.Basic:
		for info, zero := range map[types.BasicInfo]string{types.IsBoolean: "false", types.IsString: `""`, types.IsNumeric: "0"} {
			if under.Info()&info != 0 {
				return zero
			}
		}
	}
	return "nil"
}

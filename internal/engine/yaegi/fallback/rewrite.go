package fallback

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/symbol"
)

// A rewriter copies source text, replacing the notebook's names and inserting cancellation checks.
type rewriter struct {
	*File
	*check.TypedSyntax
	// lateBound is true in code that may run after a later cell has redefined a function that it
	// calls.
	lateBound bool
	// loopDepth is the number of loops that enclose the current node.
	loopDepth int
	// assertOperands are the operands that the current assertion prints.
	assertOperands map[ast.Expr]ast.Expr
}

func (f *File) newRewriter(typed *check.TypedSyntax) *rewriter {
	return &rewriter{File: f, TypedSyntax: typed}
}

func makeTempNames(n int) (names []string) {
	for i := range n {
		names = append(names, "value"+symbol.Mark+strconv.Itoa(i))
	}
	return names
}

// rewriteChildren returns the source of node, with each child replaced by rewrite(child).
func (c *rewriter) rewriteChildren(node ast.Node, rewrite func(ast.Node) string) string {
	var text strings.Builder
	from := node.Pos()
	ast.Inspect(node, func(child ast.Node) bool {
		if _, isComment := child.(*ast.CommentGroup); child != nil && child != node && !isComment {
			text.WriteString(c.Syntax.GetTextBetween(from, child.Pos()) + rewrite(child))
			from = child.End()
		}
		return child == node
	})
	return text.String() + c.Syntax.GetTextBetween(from, node.End())
}

func (c *rewriter) rewriteList(exprs []ast.Expr) string {
	texts := make([]string, len(exprs))
	for i, expr := range exprs {
		texts[i] = c.rewriteNode(expr)
	}
	return strings.Join(texts, ", ")
}

func (c *rewriter) rewriteFunc(def *check.Def) string {
	fn := def.FuncDecl()
	header := "func "
	lists := []*ast.FieldList{fn.Type.TypeParams, fn.Type.Params, fn.Type.Results}
	c.lateBound = fn.Recv != nil
	switch {
	case def.IsGenericMethod():
		header += c.getVersionedName(def) + c.formatMethodParams(def)
		lists = []*ast.FieldList{fn.Type.Results}
	case fn.Recv != nil:
		header += c.rewriteNode(fn.Recv) + " " + def.Object.Name()
	default:
		header += c.getVersionedName(def)
	}
	for _, fields := range lists {
		if fields != nil {
			header += c.rewriteNode(fields) + " "
		}
	}
	if def.Err != nil {
		return fmt.Sprintf("%s{ panic(%q) }", header, def.FormatError())
	}
	return header + c.rewriteWithPoll(fn.Body)
}

func (c *rewriter) rewriteWithPoll(body *ast.BlockStmt) string {
	return "{ " + host + ".Poll();" + c.rewriteNode(body)[1:]
}

func (c *rewriter) rewriteNode(node ast.Node) string {
	expr, _ := node.(ast.Expr)
	if _, ok := c.assertOperands[expr]; ok {
		delete(c.assertOperands, expr)
		typ := c.formatType(types.Default(c.Info.TypeOf(expr)))
		return fmt.Sprintf("func(v %s) %[1]s { %s.RecordOperand(%s, %q, v); return v }(%s)", typ, host, assertionVar, c.Syntax.GetText(expr), c.rewriteNode(expr))
	}
	_, isLiteral := node.(*ast.BasicLit)
	if typed := c.Info.Types[expr]; typed.Value != nil && !isLiteral {
		return c.formatConstant(typed.Value, typed.Type)
	}
	if selector := check.FindCalleeSelector(c.Info, expr); c.isGenericMethod(selector) {
		return c.formatMethodValue(selector)
	}
	switch n := node.(type) {
	case *ast.ReturnStmt:
		if slices.Contains(parse.ListValueReturns(c.Syntax.Stmts...), n) {
			return fmt.Sprintf("{ var %s error = %s; if %[1]s != nil { panic(%[1]s) }; return }", makeTempNames(1)[0], c.rewriteNode(n.Results[0]))
		}
	case *ast.CompositeLit:
		if !c.hasPromotedKey(n) {
			break
		}
		if isPointer(c.Info.TypeOf(n)) { // an element whose & is omitted
			return c.formatPromotedLiteral(n)
		}
		return "(*" + c.formatPromotedLiteral(n) + ")"
	case *ast.UnaryExpr:
		if literal, ok := ast.Unparen(n.X).(*ast.CompositeLit); ok && n.Op == token.AND && c.hasPromotedKey(literal) {
			return c.formatPromotedLiteral(literal)
		}
	case *ast.BasicLit:
		return n.Value
	case *ast.Ident:
		return c.rewriteIdent(n)
	case *ast.SelectorExpr:
		if first, _ := n.X.(*ast.Ident); c.Info.Selections[n] == nil && first != nil {
			return c.rewriteNode(n.Sel) // rewriteIdent adds the package qualifier
		}
	case *ast.CallExpr:
		return c.rewriteCall(n)
	case *ast.FuncLit:
		outer := c.lateBound
		defer func() { c.lateBound = outer }()
		c.lateBound = true
		return c.rewriteNode(n.Type) + c.rewriteWithPoll(n.Body)
	case *ast.AssignStmt:
		return c.rewriteChildren(n, c.rewriteOperand)
	case *ast.ForStmt, *ast.RangeStmt:
		return c.rewriteLoop(n)
	case *ast.BlockStmt, *ast.CaseClause:
		return c.rewriteChildren(n, c.rewriteStatement)
	case *ast.GoStmt:
		return c.rewriteGoStatement(n)
	case *ast.GenDecl:
		if n.Tok == token.CONST { // every use has been folded
			return strings.Repeat("\n", strings.Count(c.Syntax.GetText(n), "\n"))
		}
	}
	return c.rewriteChildren(node, c.rewriteNode)
}

// rewriteStatement is like rewriteNode for an element of a statement list, which may become several
// statements.
func (c *rewriter) rewriteStatement(node ast.Node) string {
	switch n := node.(type) {
	case *ast.ExprStmt:
		return c.rewriteNode(n) + "; " + host + ".CheckCancelAfterCall()"
	case *ast.AssignStmt:
		if n.Tok == token.ASSIGN && len(n.Rhs) == 1 && c.mayBlock(n.Rhs[0]) {
			return c.formatAssignment(n.Lhs, nil, n.Rhs)
		}
	}
	return c.rewriteNode(node)
}

// mayBlock reports whether expr is a function call or a receive, which can outlast the cell's
// cancellation.
func (c *rewriter) mayBlock(expr ast.Expr) bool {
	switch n := ast.Unparen(expr).(type) {
	case *ast.CallExpr:
		typed := c.Info.Types[n.Fun]
		return !typed.IsType() && (!typed.IsBuiltin() || c.Info.Types[n].IsVoid())
	case *ast.UnaryExpr:
		return n.Op == token.ARROW
	}
	return false
}

// formatAssignment assigns through temporaries, so that a cell that is canceled while it evaluates
// values assigns nothing.
func (c *rewriter) formatAssignment(targets []ast.Expr, typ ast.Expr, values []ast.Expr) string {
	names := makeTempNames(len(targets))
	define := func(names []string, value string) string {
		if typ == nil {
			return strings.Join(names, ", ") + " := " + value + "; "
		}
		return strings.TrimSuffix("var "+strings.Join(names, ", ")+" "+c.rewriteNode(typ)+" = "+value, " = ") + "; "
	}
	text := "{ "
	if len(values) < len(targets) {
		text += define(names, c.rewriteList(values))
	} else {
		for i, value := range values { // yaegi can lose values that are defined together
			if typed := c.Info.Types[value]; typed.IsNil() || (typed.Value != nil && typ == nil) {
				names[i] = c.rewriteNode(value)
			} else {
				text += define(names[i:i+1], c.rewriteNode(value))
			}
		}
	}
	text += host + ".CheckCancelAfterCall()"
	for i, target := range targets {
		text += "; " + c.rewriteNode(target) + " = " + names[i]
	}
	return text + " }"
}

// formatConstant formats a value that go/types has computed, because yaegi's constant arithmetic is
// inexact.
func (c *rewriter) formatConstant(value constant.Value, typ types.Type) string {
	formatFloat := func(part constant.Value) string {
		f, _ := constant.Float64Val(part)
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	text := value.ExactString()
	basic, isBasic := typ.Underlying().(*types.Basic)
	if !isBasic { // a type parameter
		return text
	}
	switch info := basic.Info(); {
	case info&types.IsComplex != 0:
		text = "complex(" + formatFloat(constant.Real(value)) + ", " + formatFloat(constant.Imag(value)) + ")"
	case info&types.IsFloat != 0:
		text = formatFloat(value)
	case info&types.IsInteger != 0:
		text = constant.ToInt(value).ExactString()
	}
	if basic.Info()&types.IsUntyped != 0 || typ == types.Typ[types.Int] || typ == types.Typ[types.String] {
		return " " + text
	}
	return c.formatType(typ) + "(" + text + ")"
}

func (c *rewriter) rewriteIdent(ident *ast.Ident) string {
	object := cmp.Or(c.Info.Uses[ident], c.Info.Defs[ident])
	field, _ := object.(*types.Var)
	name, _ := object.(*types.TypeName)
	switch def := c.Uses[object]; {
	case object == nil || object.Pkg() == nil || (ident.Name == "_" && def == nil):
	case def != nil && def.Kind == check.Method:
		return object.Name() // differs from the source if a testcell's method has been mangled
	case def != nil && def.Kind == check.Var:
		return "(*" + c.requireDef(def) + ")"
	case def != nil && def.Kind == check.Func && c.lateBound && def.Slot != "" && !def.IsGeneric():
		return c.declareHook(c.ns.FindLatestDef(def))
	case def != nil:
		return c.requireDef(def)
	case check.IsAssert(object):
		return host + ".Assert"
	case object.Pkg() != c.ns.Package() && object.Pkg().Scope().Lookup(ident.Name) == object:
		return c.formatQualifiedName(object)
	case name != nil:
		return c.formatTypeName(name)
	case field != nil && field.Embedded():
		return c.formatFieldName(field)
	}
	return ident.Name
}

var assertionVar = symbol.Name("assertion")

func (c *rewriter) rewriteCall(n *ast.CallExpr) string {
	callee := check.FindCallee(c.Info, n)
	skippedMethod := c.findUnreachableJSONMethod(callee, n)
	switch instance := c.formatInstance(callee, n); {
	case instance != "":
		return c.rewriteChildren(n, func(child ast.Node) string {
			if child == n.Fun {
				return instance
			}
			return c.rewriteNode(child)
		})
	case skippedMethod != nil:
		return c.formatJSONError(callee, skippedMethod, n)
	case callee == types.Universe.Lookup("clear"):
		return host + ".Clear(" + c.rewriteList(n.Args) + ")"
	case check.IsAssert(callee):
		c.assertOperands = maps.Collect(check.AssertOperands(c.Info, n.Args[0]))
		rest := c.Syntax.GetTextBetween(n.Args[len(n.Args)-1].End(), n.Rparen)
		return fmt.Sprintf("func() { %s := %s.Assertion(%q); %[1]s.Check(%[4]s%s) }()", assertionVar, host, c.Syntax.GetText(n.Args[0]), c.rewriteList(n.Args), rest)
	case callee == types.Universe.Lookup("min") || callee == types.Universe.Lookup("max"):
		operator := map[string]string{"min": "<", "max": ">"}[callee.Name()]
		return fmt.Sprintf("func(best %s, rest ...%[1]s) %[1]s { for _, v := range rest { if v %s best || v != v { best = v } }; return best }(%s)",
			c.formatType(c.Info.TypeOf(n)), operator, c.rewriteList(n.Args))
	}
	return c.rewriteChildren(n, func(child ast.Node) string {
		if child == n.Fun {
			return c.rewriteNode(child)
		}
		return c.rewriteOperand(child)
	})
}

// rewriteOperand is rewriteNode for a value that is passed or assigned.
func (c *rewriter) rewriteOperand(node ast.Node) string {
	if literal, ok := node.(*ast.FuncLit); ok {
		return c.wrapClosure(c.rewriteNode(literal.Type), c.rewriteNode(literal))
	}
	return c.rewriteNode(node)
}

// rewriteGoStatement evaluates the function and its arguments, and starts the call in the current task
// group.
func (c *rewriter) rewriteGoStatement(n *ast.GoStmt) string {
	call := n.Call
	names := makeTempNames(len(call.Args))
	text := "{ "
	for i, arg := range call.Args {
		if _, isTuple := c.Info.TypeOf(arg).(*types.Tuple); isTuple {
			return c.rewriteChildren(n, c.rewriteNode)
		}
		if typed := c.Info.Types[arg]; typed.Value != nil || typed.IsNil() {
			names[i] = c.rewriteNode(arg)
		} else {
			text += names[i] + " := " + c.rewriteNode(arg) + "; "
		}
	}
	args := strings.Join(names, ", ")
	if call.Ellipsis.IsValid() {
		args += "..."
	}
	fn := c.rewriteNode(call.Fun)
	if _, isVariable := check.FindCallee(c.Info, call).(*types.Var); isVariable {
		name := symbol.Name("started")
		text += name + " := " + fn + "; "
		fn = name
	}
	return fmt.Sprintf("%s%s.Go(%s) }", text, host, c.wrapClosure("func()", "func() { "+fn+"("+args+") }"))
}

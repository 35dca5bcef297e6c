package fallback

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/symbol"
)

// yaegi has neither promoted fields as keys of a struct literal nor generic methods. Such a literal
// becomes a series of assignments, and such a method a generic function that takes the receiver first.

func (c *rewriter) hasPromotedKey(literal *ast.CompositeLit) bool {
	return slices.ContainsFunc(literal.Elts, func(element ast.Expr) bool {
		pair, ok := element.(*ast.KeyValueExpr)
		return ok && len(check.FindFieldPath(c.Info, stripPointer(c.Info.TypeOf(literal)), pair)) > 1
	})
}

func stripPointer(typ types.Type) types.Type {
	if pointer, ok := typ.Underlying().(*types.Pointer); ok {
		return pointer.Elem()
	}
	return typ
}

// formatPromotedLiteral returns a pointer to the value of literal. The elements keep their order and lines.
func (c *rewriter) formatPromotedLiteral(literal *ast.CompositeLit) string {
	variable := symbol.Name("literal")
	typ := stripPointer(c.Info.TypeOf(literal))
	var body strings.Builder
	from := literal.Pos()
	keepLines := func(source string) { body.WriteString(strings.Repeat("\n", strings.Count(source, "\n"))) }
	for _, element := range literal.Elts {
		pair, _ := element.(*ast.KeyValueExpr)
		keepLines(c.Syntax.GetTextBetween(from, pair.Value.Pos()))
		fmt.Fprintf(&body, "%s.%s = %s; ", variable, c.rewriteNode(pair.Key), c.rewriteNode(pair.Value))
		from = pair.End()
	}
	keepLines(c.Syntax.GetTextBetween(from, literal.End()))
	return fmt.Sprintf("func() *%s { %s := new(%[1]s); %[3]sreturn %[2]s }()", c.formatType(typ), variable, &body)
}

// isGenericMethod reports whether selector, which may be nil, names a generic method of the notebook.
func (c *rewriter) isGenericMethod(selector *ast.SelectorExpr) bool {
	if selector == nil {
		return false
	}
	def := c.Uses[c.Info.Uses[selector.Sel]]
	return def != nil && def.IsGenericMethod()
}

// formatMethodParams returns the type parameters and parameters of the function for a generic method.
// The constraints are omitted, since go/types has verified them.
func (c *rewriter) formatMethodParams(def *check.Def) string {
	fn, _ := def.Object.(*types.Func)
	sig := fn.Signature()
	var typeParams, params []string
	for _, list := range []*types.TypeParamList{sig.RecvTypeParams(), sig.TypeParams()} {
		for param := range list.TypeParams() {
			typeParams = append(typeParams, nameBlank(param.Obj().Name(), "T", len(typeParams)))
		}
	}
	receiverType := c.requireDef(def.Receiver)
	if count := sig.RecvTypeParams().Len(); count > 0 {
		receiverType += "[" + strings.Join(typeParams[:count], ", ") + "]"
	}
	if isPointer(sig.Recv().Type()) {
		receiverType = "*" + receiverType
	}
	params = append(params, nameBlank(sig.Recv().Name(), "receiver", 0)+" "+receiverType)
	for i, typ := range c.formatParams(sig) {
		params = append(params, nameBlank(sig.Params().At(i).Name(), "arg", i)+" "+typ)
	}
	return "[" + strings.Join(typeParams, " any, ") + " any](" + strings.Join(params, ", ") + ") "
}

// nameBlank returns name, or a generated one if name is blank or empty.
func nameBlank(name, prefix string, index int) string {
	if name == "" || name == "_" {
		return prefix + symbol.Mark + strconv.Itoa(index)
	}
	return name
}

func isPointer(typ types.Type) bool {
	_, ok := typ.Underlying().(*types.Pointer)
	return ok
}

func (c *rewriter) formatParams(sig *types.Signature) (params []string) {
	for param := range sig.Params().Variables() {
		params = append(params, c.formatType(param.Type()))
	}
	if sig.Variadic() {
		last := len(params) - 1
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	return params
}

// formatMethodValue returns a function literal for the method value or method expression of a generic method.
func (c *rewriter) formatMethodValue(selector *ast.SelectorExpr) string {
	var typeArgs, params, results []string
	for _, arg := range check.ListTypeArgs(c.Info, selector.Sel) {
		typeArgs = append(typeArgs, c.formatType(arg))
	}
	sig, _ := c.Info.Instances[selector.Sel].Type.(*types.Signature)
	args := makeTempNames(sig.Params().Len())
	for i, typ := range c.formatParams(sig) {
		params = append(params, args[i]+" "+typ)
	}
	for result := range sig.Results().Variables() {
		results = append(results, c.formatType(result.Type()))
	}
	selection := c.Info.Selections[selector]
	receiver := symbol.Name("receiver")
	receiverArg := receiver
	if selection.Kind() == types.MethodExpr {
		params = slices.Insert(params, 0, receiver+" "+c.formatType(selection.Recv()))
		receiverArg = c.formatReceiver(receiver, selection)
	}
	args = slices.Insert(args, 0, receiverArg)
	if sig.Variadic() {
		args[len(args)-1] += "..."
	}
	method, _ := c.Info.Uses[selector.Sel].(*types.Func)
	call := fmt.Sprintf("%s[%s](%s)", c.requireDef(c.Uses[method]), strings.Join(typeArgs, ", "), strings.Join(args, ", "))
	if len(results) > 0 {
		call = "return " + call
	}
	literal := fmt.Sprintf("func(%s) (%s) { %s }", strings.Join(params, ", "), strings.Join(results, ", "), call)
	if selection.Kind() == types.MethodExpr {
		return literal
	}
	return fmt.Sprintf("func(%s %s) %s { return %s }(%s)", receiver, c.formatType(method.Signature().Recv().Type()),
		c.formatType(sig), literal, c.formatReceiver(c.rewriteNode(selector.X), selection))
}

// formatReceiver makes explicit the embedded fields, and the & or *, between operand and the receiver.
func (c *rewriter) formatReceiver(operand string, selection *types.Selection) string {
	typ := selection.Recv()
	path := selection.Index()
	for _, index := range path[:len(path)-1] {
		structure, _ := stripPointer(typ).Underlying().(*types.Struct)
		field := structure.Field(index)
		operand += "." + c.formatFieldName(field)
		typ = field.Type()
	}
	method, _ := selection.Obj().(*types.Func)
	switch needsPointer := isPointer(method.Signature().Recv().Type()); {
	case needsPointer && !isPointer(typ):
		return "&" + operand
	case !needsPointer && isPointer(typ):
		return "*" + operand
	}
	return operand
}

// formatFieldName returns the name of an embedded field, which follows that of its type.
func (c *rewriter) formatFieldName(field *types.Var) string {
	if name := check.GetBaseTypeName(field.Origin().Type()); name != nil && name.Pkg() == c.ns.Package() {
		return c.formatTypeName(name)
	}
	return field.Name()
}

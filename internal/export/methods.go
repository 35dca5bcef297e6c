package export

import (
	"go/ast"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/graph"
)

// A compiled type always has all its methods, whereas a notebook's type gains them cell by cell. The
// difference is observable where a library checks dynamically for a method. So a value that is printed
// or encoded before its type has such a method is converted to a structurally equal type without
// methods.

// findMethods records the methods that each type has in any cell.
func (e *exporter) findMethods() {
	for _, cell := range e.cells {
		for _, def := range e.listDefs(cell.Inside) {
			for _, method := range def.Methods {
				if name := method.Object.Name(); !method.IsGenericMethod() && !slices.Contains(e.methods[def.Layout], name) {
					e.methods[def.Layout] = append(e.methods[def.Layout], name)
				}
			}
		}
	}
}

// partitionMethods returns the methods of the notebook type typ that satisfy isRelevant: those that it
// has, and those that only its other versions have.
func (e *exporter) partitionMethods(typ types.Type, isRelevant func(string) bool) (present, missing []string) {
	named, ok := types.Unalias(typ).(*types.Named)
	if !ok || e.ns.LookupTypeDef(named.Obj()) == nil {
		return nil, nil
	}
	for method := range named.Methods() {
		if method.Signature().TypeParams().Len() == 0 { // a generic method cannot satisfy an interface
			present = append(present, method.Name())
		}
	}
	present = slices.DeleteFunc(present, func(name string) bool { return !isRelevant(name) })
	return present, slices.DeleteFunc(slices.Clone(e.methods[e.ns.LookupTypeDef(named.Obj()).Layout]), func(name string) bool {
		return !isRelevant(name) || slices.Contains(present, name)
	})
}

// listPrintedTypes returns the component types of typ that a formatter traverses.
func (e *exporter) listPrintedTypes(typ types.Type) []types.Type {
	if t, ok := types.Unalias(typ).(*types.Named); ok {
		if present, _ := e.partitionMethods(t, libmodel.IsCodecMethod); len(present) == 0 && t.Obj().Pkg() == e.ns.Package() {
			return []types.Type{t.Underlying()}
		}
	}
	return listComponentTypes(types.Unalias(typ))
}

// listComponentTypes returns the key, element or field types of the unnamed type typ.
func listComponentTypes(typ types.Type) (parts []types.Type) {
	switch t := typ.(type) {
	case *types.Map:
		return []types.Type{t.Key(), t.Elem()}
	case *types.Chan:
	case interface{ Elem() types.Type }:
		return []types.Type{t.Elem()}
	case *types.Struct:
		for field := range t.Fields() {
			parts = append(parts, field.Type())
		}
	}
	return parts
}

// findMissingMethod returns a type reachable from typ that lacks a dynamically checked method of its
// other versions, and that method.
func (e *exporter) findMissingMethod(typ types.Type) (name, method string) {
	for _, part := range graph.Reach([]types.Type{typ}, e.listPrintedTypes) {
		if _, missing := e.partitionMethods(part, libmodel.IsCodecMethod); len(missing) > 0 {
			return check.GetBaseTypeName(types.Unalias(part)).Name(), missing[0]
		}
	}
	return "", ""
}

func (e *exporter) lacksMethods(typ types.Type) bool {
	name, _ := e.findMissingMethod(typ)
	return name != ""
}

func (e *exporter) warnMissingMethod(typ types.Type) {
	if name, method := e.findMissingMethod(typ); name != "" {
		e.warnf("%s has no method %s here, but in the exported package it always has; it may print or encode differently", name, method)
	}
}

// formatMethodlessConversion returns the function that converts a value of typ to its methodless type.
func (e *exporter) formatMethodlessConversion(typ types.Type) string {
	return e.useNotebookSupport("as.go", "As") + "[" + e.formatMethodlessType(typ) + "]"
}

func (e *exporter) formatMethodlessType(typ types.Type) string {
	original, _ := e.formatType(typ)
	if !e.lacksMethods(typ) {
		return original
	}
	switch t := types.Unalias(typ).(type) {
	case *types.Pointer:
		return "*" + e.formatMethodlessType(t.Elem())
	case *types.Slice:
		return "[]" + e.formatMethodlessType(t.Elem())
	case *types.Array:
		return "[" + strconv.FormatInt(t.Len(), 10) + "]" + e.formatMethodlessType(t.Elem())
	case *types.Map:
		return "map[" + e.formatMethodlessType(t.Key()) + "]" + e.formatMethodlessType(t.Elem())
	case *types.Struct:
		return e.formatMethodlessStruct(t)
	case *types.Named:
		if present, _ := e.partitionMethods(t, libmodel.IsCodecMethod); len(present) > 0 {
			break
		}
		n, isNew := e.internEntity("methodless "+original+e.ns.LookupTypeDef(t.Obj()).Symbol, t.Obj().Name()+"Plain")
		if isNew {
			n.cell = e.cell
			n.mayBeShadowed = true
			n.forTests = true
			n.code = "// " + n.formatPlaceholder() + " is " + original + " without the methods of later cells.\ntype " + n.formatPlaceholder() + " " + e.formatMethodlessType(t.Underlying())
		}
		return n.formatPlaceholder()
	}
	e.warnMissingMethod(typ)
	return original
}

func (e *exporter) formatMethodlessStruct(t *types.Struct) string {
	var fields []string
	for i := range t.NumFields() {
		field := t.Field(i)
		text := field.Name() + " " + e.formatMethodlessType(field.Type())
		if field.Embedded() { // the field would take the name of the methodless type
			text, _ = e.formatType(field.Type())
			e.warnMissingMethod(field.Type())
		}
		if t.Tag(i) != "" {
			text += " " + strconv.Quote(t.Tag(i))
		}
		fields = append(fields, text)
	}
	return "struct {\n" + strings.Join(fields, "\n") + "\n}"
}

// hideLaterMethods returns edits that convert each argument of call whose type gains, in a later cell,
// a method that the callee checks for.
func (e *exporter) hideLaterMethods(typed *check.TypedSyntax, call *ast.CallExpr) (edits []edit) {
	signature, ok := typed.Info.TypeOf(call.Fun).(*types.Signature)
	if !ok || typed.Info.Types[call.Fun].IsType() || signature.Params().Len() == 0 {
		return nil
	}
	callee := check.FindCallee(typed.Info, call)
	checksMethods := libmodel.LookupTraits(callee).Has(libmodel.CallsCodecMethods)
	if e.recordTypeNames(typed, call) {
		checksMethods = false
	}
	for i, arg := range call.Args {
		last := signature.Params().Len() - 1
		param := signature.Params().At(min(i, last)).Type()
		typ := typed.Info.TypeOf(arg)
		if list, ok := param.(*types.Slice); ok && signature.Variadic() && i >= last && !call.Ellipsis.IsValid() {
			param = list.Elem()
		}
		if paramInterface, ok := param.Underlying().(*types.Interface); !ok || !e.lacksMethods(typ) {
			continue
		} else if checksMethods && paramInterface.Empty() {
			edits = append(edits, newInsertion(arg.Pos(), e.formatMethodlessConversion(typ)+"("), newInsertion(arg.End(), ")"))
		} else if !libmodel.FixedMethodCallers.Contains(callee) {
			e.warnMissingMethod(typ)
		}
	}
	return edits
}

// checkInterfaceUses warns of the interface conversions and assertions in node that can observe a
// method of a later cell.
func (e *exporter) checkInterfaceUses(typed *check.TypedSyntax, node ast.Node) {
	checkStore := func(targetType types.Type, values ...ast.Expr) {
		for _, value := range values {
			if pair, ok := value.(*ast.KeyValueExpr); ok {
				value = pair.Value
			}
			if targetType != nil && types.IsInterface(targetType) {
				e.warnMissingMethod(typed.Info.TypeOf(value))
			}
		}
	}
	var assertedTypes []ast.Expr
	switch node := node.(type) {
	case *ast.AssignStmt:
		for i, value := range node.Rhs {
			checkStore(typed.Info.TypeOf(node.Lhs[i]), value)
		}
	case *ast.CompositeLit:
		if list, ok := typed.Info.TypeOf(node).Underlying().(interface{ Elem() types.Type }); ok {
			checkStore(list.Elem(), node.Elts...)
		}
	case *ast.TypeAssertExpr:
		assertedTypes = []ast.Expr{node.Type}
	case *ast.CaseClause:
		assertedTypes = node.List
	}
	for _, expr := range assertedTypes {
		if value := typed.Info.Types[expr]; value.IsType() && types.IsInterface(value.Type) {
			e.checkAssertion(types.NewMethodSet(value.Type))
		}
	}
}

func (e *exporter) checkAssertion(required *types.MethodSet) {
	for _, def := range e.listDefs(e.ns) {
		if def.Kind != check.Type || def.Object == nil {
			continue
		}
		if _, missing := e.partitionMethods(def.Object.Type(), func(name string) bool { return required.Lookup(e.ns.Package(), name) != nil }); len(missing) > 0 {
			e.warnf("%s has no method %s here, but in the exported package it always has; a type assertion may differ", def.Name, missing[0])
		}
	}
}

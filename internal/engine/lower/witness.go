package lower

import (
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"gotestcell/internal/symbol"
)

// A unit cannot name an unexported type of a library, but the compiler can infer it. A witness of a type T is an
// expression of type *T, which generic code takes as an argument.
//
// Each such type reaches the notebook through the exported API of its package. So a breadth-first search from the
// package's members, along fields, methods and the components of composite types, finds an expression of that type. It
// becomes the initializer of a package-level variable, which a unit compiles but never executes. A type that the
// notebook composes of such types has a generic constructor.

// A witness returns its expression, and adds the declarations that this needs to the unit.
type witness func() string

// hasWitness reports whether findWitness succeeds.
func (e *emitter) hasWitness(typ types.Type) bool { return e.findWitness(typ) != nil }

// findWitness returns a witness of typ, or nil.
func (e *emitter) findWitness(typ types.Type) witness {
	if e.ns.IsDenotableInUnit(typ) {
		return func() string { return "(*" + e.formatType(typ) + ")(nil)" }
	}
	typ = types.Unalias(typ)
	pattern := e.newTypePattern(typ)
	if len(pattern.components) == 0 {
		return e.searchPackage(typ)
	}
	return e.applyToWitnesses(pattern.components, func() string {
		typeParams, text := pattern.format()
		var params []string
		for index := range pattern.components {
			params = append(params, "*"+makeTempName("T", index))
		}
		return e.requireGenericFunc(fmt.Sprintf("%s(%s) *%s { return nil }", typeParams, strings.Join(params, ", "), text))
	})
}

// applyToWitnesses returns a call of the result of formatCallee with a witness of each of list, or nil if one has none.
func (e *emitter) applyToWitnesses(list []types.Type, formatCallee func() string) func() string {
	var witnesses []witness
	for _, typ := range list {
		found := e.findWitness(typ)
		if found == nil {
			return nil
		}
		witnesses = append(witnesses, found)
	}
	return func() string {
		var args []string
		for _, format := range witnesses {
			args = append(args, format())
		}
		return formatCallee() + "(" + strings.Join(args, ", ") + ")"
	}
}

// requireGenericFunc adds a function to the unit, and returns its name. declaration is the text after the name.
func (u *unitBuilder) requireGenericFunc(declaration string) string {
	name := symbol.Name("infer", declaration)
	u.witnessDecls[name] = "func " + name + declaration
	return name
}

// A typePattern is a composite type or an instance, with a type parameter in place of each component.
type typePattern struct {
	components []types.Type
	// format returns the declaration of the type parameters, and the type.
	format func() (typeParams, text string)
}

// newTypePattern returns the pattern of typ. It has no components if the rest of typ is not denotable.
func (e *emitter) newTypePattern(typ types.Type) (pattern typePattern) {
	var declarations []string
	addParam := func(component types.Type, constraint string) string {
		name := makeTempName("T", len(declarations))
		declarations = append(declarations, name+" "+constraint)
		pattern.components = append(pattern.components, component)
		return name
	}
	var text string
	switch t := typ.(type) {
	case *types.Pointer:
		text = "*" + addParam(t.Elem(), "any")
	case *types.Slice:
		text = "[]" + addParam(t.Elem(), "any")
	case *types.Array:
		text = fmt.Sprintf("[%d]%s", t.Len(), addParam(t.Elem(), "any"))
	case *types.Chan:
		text = strings.TrimSuffix(types.NewChan(t.Dir(), types.Typ[types.Int]).String(), "int") + addParam(t.Elem(), "any")
	case *types.Map:
		text = "map[" + addParam(t.Key(), "comparable") + "]" + addParam(t.Elem(), "any")
	case *types.Signature:
		var params, results []string
		for param := range t.Params().Variables() {
			if slice, isSlice := param.Type().(*types.Slice); isSlice && t.Variadic() && len(params) == t.Params().Len()-1 {
				params = append(params, "..."+addParam(slice.Elem(), "any"))
			} else {
				params = append(params, addParam(param.Type(), "any"))
			}
		}
		for result := range t.Results().Variables() {
			results = append(results, addParam(result.Type(), "any"))
		}
		text = fmt.Sprintf("func(%s) (%s)", strings.Join(params, ", "), strings.Join(results, ", "))
	case *types.Named:
		return e.newInstancePattern(t)
	}
	pattern.format = func() (string, string) { return formatTypeArgs(declarations), text }
	return pattern
}

func (e *emitter) newInstancePattern(instance *types.Named) typePattern {
	params := slices.Collect(instance.TypeParams().TypeParams())
	hasHiddenConstraint := slices.ContainsFunc(params, func(param *types.TypeParam) bool { return !e.ns.IsDenotableInUnit(param.Constraint()) })
	if hasHiddenConstraint || !e.ns.IsDenotableInUnit(instance.Origin()) {
		return typePattern{}
	}
	formatName := func(name *types.TypeName) string {
		if param, isParam := name.Type().(*types.TypeParam); isParam {
			return makeTempName("T", param.Index())
		}
		return e.formatTypeName(name)
	}
	return typePattern{slices.Collect(instance.TypeArgs().Types()), func() (string, string) {
		var declarations, args []string
		for _, param := range params {
			constraint, _ := e.ns.FormatType(param.Constraint(), formatName)
			args = append(args, formatName(param.Obj()))
			declarations = append(declarations, formatName(param.Obj())+" "+constraint)
		}
		return formatTypeArgs(declarations), e.formatTypeName(instance.Obj()) + formatTypeArgs(args)
	}}
}

// A searchNode is a type that the API of a package exposes. Its witness must not be executed.
type searchNode struct {
	typ    types.Type
	format witness
}

// searchPackage returns a witness of target from the members of the package that declares it, or nil.
func (e *emitter) searchPackage(target types.Type) witness {
	pkg := e.ns.ImportDeclaringPackage(target)
	var typeArgs []types.Type
	if named, isNamed := target.(*types.Named); isNamed {
		typeArgs = slices.Collect(named.TypeArgs().Types())
	}
	if _, isGlobal := e.makeInstanceKey(typeArgs); pkg == nil || !isGlobal {
		return nil
	}
	visited := map[string]bool{}
	for queue := e.listMemberNodes(pkg, typeArgs); len(queue) > 0; queue = queue[1:] {
		node := queue[0]
		if types.Identical(node.typ, target) {
			return func() string {
				value := node.format()
				name := symbol.Name("witness", value)
				e.witnessDecls[name] = "var " + name + " = " + value
				return name
			}
		}
		// A package that pkg imports cannot expose its types.
		named, isNamed := types.Unalias(node.typ).(*types.Named)
		isForeign := isNamed && named.Obj().Pkg() != pkg && named.TypeArgs().Len() == 0
		if key := node.typ.String(); !isForeign && !visited[key] && len(key) < maxSearchedTypeLength {
			visited[key] = true
			queue = append(queue, e.listSuccessors(node)...)
		}
	}
	return nil
}

// maxSearchedTypeLength ends the search in a generic type whose methods return ever larger instances.
const maxSearchedTypeLength = 4096

// listMemberNodes returns the exported members of pkg. The generic ones are instantiated with typeArgs.
func (e *emitter) listMemberNodes(pkg *types.Package, typeArgs []types.Type) (nodes []searchNode) {
	for _, name := range pkg.Scope().Names() {
		member := pkg.Scope().Lookup(name)
		typ := member.Type()
		if !member.Exported() || isConstraint(typ) {
			continue
		}
		_, isType := member.(*types.TypeName)
		_, isFunc := member.(*types.Func)
		var memberArgs []types.Type
		if generic, ok := typ.(interface{ TypeParams() *types.TypeParamList }); ok && (isType || isFunc) && generic.TypeParams().Len() > 0 {
			if generic.TypeParams().Len() != len(typeArgs) {
				continue
			}
			var err error
			if typ, err = types.Instantiate(nil, typ, typeArgs, true); err != nil {
				continue
			}
			memberArgs = typeArgs
		}
		nodes = append(nodes, searchNode{typ, func() string {
			var args []string
			for _, arg := range memberArgs {
				args = append(args, e.formatType(arg))
			}
			reference := e.requireImport(pkg.Path()) + "." + name + formatTypeArgs(args)
			if isType {
				return "new(" + reference + ")"
			}
			return rt + ".Pointer(" + reference + ")"
		}})
	}
	return nodes
}

// listSuccessors returns the exported fields and methods of node, and the components of its underlying type.
func (e *emitter) listSuccessors(node searchNode) (successors []searchNode) {
	for _, name := range listSelectorNames(node.typ, map[types.Type]bool{}) {
		selection, isFound := types.LookupSelection(node.typ, true, nil, name)
		if !isFound {
			continue
		}
		if method, isMethod := selection.Obj().(*types.Func); !isMethod || method.Signature().TypeParams().Len() == 0 {
			successors = append(successors, searchNode{selection.Type(), func() string { return rt + ".Pointer((*" + node.format() + ")." + name + ")" }})
		}
	}
	pattern := e.newTypePattern(node.typ.Underlying())
	for index, component := range pattern.components {
		successors = append(successors, searchNode{component, func() string {
			typeParams, text := pattern.format()
			selector := e.requireGenericFunc(fmt.Sprintf("%s(%s) *%s { return nil }", typeParams, text, makeTempName("T", index)))
			return selector + "(*" + node.format() + ")"
		}})
	}
	return successors
}

// listSelectorNames returns the exported names of the fields and methods of typ and of its embedded types.
func listSelectorNames(typ types.Type, visited map[types.Type]bool) (names []string) {
	if pointer, isPointer := types.Unalias(typ).(*types.Pointer); isPointer {
		typ = pointer.Elem()
	}
	if visited[typ] {
		return nil
	}
	visited[typ] = true
	for _, selection := range typeutil.IntuitiveMethodSet(typ, nil) {
		names = append(names, selection.Obj().Name())
	}
	if structType, isStruct := typ.Underlying().(*types.Struct); isStruct {
		for field := range structType.Fields() {
			names = append(names, field.Name())
			if field.Embedded() {
				names = append(names, listSelectorNames(field.Type(), visited)...)
			}
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !token.IsExported(name) })
}

// formatZeroConstant returns an operand and an operator that convert the untyped constant after them to typ, which is not
// denotable. A constant of that type derives from an exported one.
func (e *emitter) formatZeroConstant(typ types.Type) string {
	pkg := e.ns.ImportDeclaringPackage(typ)
	if pkg == nil {
		return ""
	}
	for _, name := range pkg.Scope().Names() {
		if member, isConstant := pkg.Scope().Lookup(name).(*types.Const); isConstant && member.Exported() && types.Identical(member.Type(), typ) {
			reference := e.requireImport(pkg.Path()) + "." + name
			switch member.Val().Kind() {
			case constant.Bool:
				return reference + " && false || "
			case constant.String:
				return "min(" + reference + `, "") + `
			}
			return reference + "*0 + "
		}
	}
	return ""
}

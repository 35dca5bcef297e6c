package lower

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
)

// The compiler numbers local types by their order in the unit, so they would be distinct types in each unit.
// They are hoisted to package level instead, where a lifted literal or a generic instance can also name them.
// A local type of a generic function takes that function's type parameters.

// hoistTypes emits the local types of root at package level, and removes them from root.
func (e *emitter) hoistTypes(root ast.Node) {
	var decls []*ast.GenDecl
	for node := range ast.Preorder(root) {
		if decl, ok := node.(*ast.GenDecl); ok && decl.Tok == token.TYPE {
			decls = append(decls, decl)
		}
	}
	typeParams := e.listTypeParams()
	if len(decls) == 0 || !e.canHoistTypes(root, typeParams) {
		return
	}
	var specs []*ast.TypeSpec
	for _, decl := range decls {
		e.replacements[decl] = e.formatVarUses(root, decl) + strings.Repeat("\n", strings.Count(e.Syntax.GetText(decl), "\n"))
		for node := range ast.Preorder(decl) {
			switch n := node.(type) {
			case *ast.TypeSpec:
				specs = append(specs, n)
				e.hoistedTypes[n.Name.Pos()] = typeParams
			case *ast.ArrayType:
				if length := e.Info.Types[n.Len].Value; length != nil { // it may be a local constant
					e.replacements[n.Len] = constant.ToInt(length).ExactString()
				}
			}
		}
	}
	for _, spec := range specs {
		name, _ := e.Info.Defs[spec.Name].(*types.TypeName)
		if hoistedName := e.ns.GetLocalTypeSymbol(name); !e.hoistedNames[hoistedName] {
			e.hoistedNames[hoistedName] = true
			e.replacements[spec.Name] = hoistedName + e.formatTypeParams(typeParams)
			e.startLine(spec.Pos())
			e.write("type ")
			e.emit(spec)
		}
	}
}

// formatVarUses returns statements that use the variables of root that the array lengths in decl refer to. Without
// decl, those may have no other use.
func (e *emitter) formatVarUses(root ast.Node, decl *ast.GenDecl) (statements string) {
	for node := range ast.Preorder(decl) {
		name, _ := node.(*ast.Ident)
		variable, isVariable := e.Info.Uses[name].(*types.Var)
		if isVariable && !variable.IsField() && e.isLocalVar(variable) && containsPos(variable.Pos(), root) && !containsPos(variable.Pos(), decl) {
			statements += "_ = " + name.Name + "; "
		}
	}
	return statements
}

// listTypeParams returns the type parameters of the enclosing function.
func (e *emitter) listTypeParams() (typeParams []*types.TypeName) {
	if e.generic == nil {
		return nil
	}
	for _, ident := range listTypeParamIdents(e.generic.FuncDecl()) {
		name, _ := e.generic.Info.Defs[ident].(*types.TypeName)
		typeParams = append(typeParams, name)
	}
	return typeParams
}

// formatTypeParamName returns the name that nameTypeParams gives to a type parameter of the enclosing function.
func (e *emitter) formatTypeParamName(param *types.TypeName) string {
	if param.Name() != "_" || e.generic == nil {
		return param.Name()
	}
	return makeTempName("T", slices.IndexFunc(e.listTypeParams(), func(name *types.TypeName) bool { return name.Pos() == param.Pos() }))
}

// canHoistTypes reports whether the local types of root keep their meaning and their names at package level.
func (e *emitter) canHoistTypes(root ast.Node, typeParams []*types.TypeName) bool {
	if e.Syntax.HasPackage { // in a program, the name of an instance shows the numbers of its local type arguments
		for _, instance := range e.Info.Instances {
			if len(e.ns.ComputeTypeClosure(slices.Collect(instance.TypeArgs.Types())).LocalTypes) > 0 {
				return false
			}
		}
	}
	for node := range ast.Preorder(root) {
		spec, isSpec := node.(*ast.TypeSpec)
		ident, _ := node.(*ast.Ident)
		for _, name := range typeParams {
			isShadowed := e.Info.Defs[ident] != nil && ident.Name == name.Name() && ident.Name != "_"
			if isShadowed || (isSpec && spec.TypeParams != nil) {
				return false
			}
		}
	}
	return !slices.ContainsFunc(typeParams, func(name *types.TypeName) bool { return !e.isDenotable(getConstraint(name)) })
}

func getConstraint(typeParam *types.TypeName) types.Type {
	param, _ := typeParam.Type().(*types.TypeParam)
	return param.Constraint()
}

// formatTypeParams returns the declaration of typeParams, with its brackets.
func (e *emitter) formatTypeParams(typeParams []*types.TypeName) string {
	var declarations []string
	for _, name := range typeParams {
		declarations = append(declarations, e.formatTypeName(name)+" "+e.formatType(getConstraint(name)))
	}
	return formatTypeArgs(declarations)
}

func (u *unitBuilder) isHoisted(name *types.TypeName) bool {
	_, isHoisted := u.hoistedTypes[name.Pos()]
	return isHoisted
}

// isGlobalLocalType reports whether name is a local type that any function of any unit can refer to.
func (u *unitBuilder) isGlobalLocalType(name *types.TypeName) bool {
	return u.isHoisted(name) && len(u.hoistedTypes[name.Pos()]) == 0 && u.ns.ComputeTypeClosure(nil, name).IsDenotable
}

// canNameLocalInstance reports whether any unit can refer to the local type origin of a generic function with typeArgs.
func (u *unitBuilder) canNameLocalInstance(origin *types.TypeName, typeArgs []types.Type) bool {
	_, isGlobal := u.makeInstanceKey(typeArgs)
	hasBlankParam := slices.ContainsFunc(u.hoistedTypes[origin.Pos()], func(param *types.TypeName) bool { return param.Name() == "_" })
	return isGlobal && u.isHoisted(origin) && !hasBlankParam && u.ns.ComputeTypeClosure(nil, origin).IsDenotable
}

// requireHoistedType returns a reference to the hoisted type name. It also prepares a declaration, for a unit
// that lacks the function that declares this version.
func (e *emitter) requireHoistedType(name *types.TypeName) string {
	typeParams := e.hoistedTypes[name.Pos()]
	var typeArgs []string
	if origin, instanceArgs := check.GetLocalInstance(name); origin != nil {
		name = origin
		for _, arg := range instanceArgs {
			typeArgs = append(typeArgs, e.formatType(arg))
		}
	} else {
		for _, param := range typeParams {
			typeArgs = append(typeArgs, e.formatTypeName(param))
		}
	}
	hoistedName := e.ns.GetLocalTypeSymbol(name)
	if _, isPrepared := e.liftedTypes[hoistedName]; !isPrepared && !e.hoistedNames[hoistedName] && e.ns.ComputeTypeClosure(nil, name).IsDenotable {
		e.liftedTypes[hoistedName] = "" // the definition may refer to name
		if generic, ok := name.Type().(interface{ TypeParams() *types.TypeParamList }); ok {
			for param := range generic.TypeParams().TypeParams() {
				typeParams = append(typeParams, param.Obj())
			}
		}
		declaration := e.formatTypeParams(typeParams)
		if name.IsAlias() {
			declaration += " ="
		}
		e.liftedTypes[hoistedName] = declaration + " " + e.formatType(check.GetDefinition(name))
	}
	return hoistedName + formatTypeArgs(typeArgs)
}

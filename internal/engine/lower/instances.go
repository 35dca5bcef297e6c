package lower

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
)

// A generic function has no single body to store in a slot. So the Lowerer records the type arguments that
// units use, and a redefinition registers one instance for each recorded list.

// recordReference is recordInstance for a name that refers to def.
func (e *emitter) recordReference(def *check.Def, name *ast.Ident) {
	e.recordInstance(def, check.ListTypeArgs(e.Info, name))
}

// recordInstance records typeArgs for a generic function, method or type, if they do not depend on
// type parameters. A redefinition of generic is instantiated with each recorded list. The instances of a method
// with no type parameters of its own are those of its receiver type.
func (u *unitBuilder) recordInstance(generic *check.Def, typeArgs []types.Type) {
	if generic == nil || len(typeArgs) == 0 {
		return
	}
	if generic.Kind == check.Method && !generic.IsGenericMethod() {
		generic = generic.Receiver
	}
	// The function of a local instance may not have been emitted yet, so it is unknown whether its types are hoisted.
	key, isClosed := u.encodeTypeArgs(typeArgs, func(*types.TypeName, []types.Type) bool { return true })
	if !isClosed || u.visitedInstances[generic.Symbol+key] {
		return
	}
	u.visitedInstances[generic.Symbol+key] = true
	if u.instances[generic.Key] == nil {
		u.instances[generic.Key] = map[string][]types.Type{}
	}
	u.instances[generic.Key][key] = typeArgs
	u.addTypeInstance(generic, typeArgs)
	for _, def := range append([]*check.Def{generic}, generic.Methods...) {
		u.recordNestedInstances(def, typeArgs)
	}
}

// recordNestedInstances records the instances that the body of def uses when it has typeArgs.
func (u *unitBuilder) recordNestedInstances(def *check.Def, typeArgs []types.Type) {
	if def.FuncDecl() == nil || def.Err != nil {
		return
	}
	params := listTypeParamIdents(def.FuncDecl())
	if len(params) != len(typeArgs) {
		return
	}
	var positions []token.Pos
	for _, param := range params {
		positions = append(positions, param.Pos())
	}
	for node := range ast.Preorder(def.FuncDecl().Body) {
		name, _ := node.(*ast.Ident)
		if used := def.Uses[def.Info.Uses[name]]; used != nil {
			u.recordInstance(used, u.ns.SubstituteTypeParams(check.ListTypeArgs(def.Info, name), positions, typeArgs))
		}
	}
}

// makeInstanceKey returns the key of args, and whether any unit can name them.
func (u *unitBuilder) makeInstanceKey(args []types.Type) (key string, isGlobal bool) {
	key, isClosed := u.encodeTypeArgs(args, u.canNameLocalInstance)
	return key, isClosed && !slices.ContainsFunc(args, func(arg types.Type) bool { return !u.ns.IsDenotableInUnit(arg) })
}

// encodeTypeArgs returns the key of args. isClosed is false if they have a type parameter, a local type that is not
// global, or a local instance for which isAllowed is false.
func (u *unitBuilder) encodeTypeArgs(args []types.Type, isAllowed func(origin *types.TypeName, typeArgs []types.Type) bool) (key string, isClosed bool) {
	isClosed = true
	for _, arg := range args {
		text, _ := u.ns.FormatType(arg, func(name *types.TypeName) string {
			if name.Pkg() != u.ns.Package() {
				return name.Pkg().Path() + "." + name.Name()
			}
			def := u.ns.LookupTypeDef(name)
			origin, typeArgs := check.GetLocalInstance(name)
			switch {
			case def != nil:
				return def.Symbol
			case origin != nil && isAllowed(origin, typeArgs):
				argsKey, _ := u.encodeTypeArgs(typeArgs, isAllowed)
				return u.ns.GetLocalTypeSymbol(origin) + "[" + argsKey + "]"
			case u.isGlobalLocalType(name):
				return u.ns.GetLocalTypeSymbol(name)
			}
			isClosed = false
			return ""
		})
		key += text + ";"
	}
	return key, isClosed
}

func (e *emitter) recordTypeInstance(typ types.Type) {
	if pointer, ok := typ.(*types.Pointer); ok {
		typ = pointer.Elem()
	}
	if named, ok := types.Unalias(typ).(*types.Named); ok && named.TypeArgs().Len() > 0 {
		e.recordInstance(e.ns.LookupTypeDef(named.Obj()), slices.Collect(named.TypeArgs().Types()))
		e.registerMigratableType(named)
	}
}

func (u *unitBuilder) formatInstanceRegistrations(def *check.Def) string {
	e := u.newEmitter(&def.TypedSyntax, def.Symbol)
	return e.formatInstances(def, def.Symbol, func(typeArgs []string) string { return e.formatFuncValue(def, typeArgs) })
}

// formatInstances returns statements that register, under name, the result of instantiate for each
// recorded list of type arguments of def.
func (e *emitter) formatInstances(def *check.Def, name string, instantiate func(typeArgs []string) string) (registration string) {
	generic := def
	if def.Receiver != nil && !def.IsGenericMethod() {
		generic = def.Receiver
	}
	instances := e.instances[generic.Key]
	for _, key := range slices.Sorted(maps.Keys(instances)) {
		var args []types.Type
		for _, arg := range instances[key] {
			args = append(args, e.ns.SubstituteTypes(arg))
		}
		if _, isClosed := e.encodeTypeArgs(args, e.canNameLocalInstance); !isClosed || !canInstantiate(def, args) {
			continue
		}
		e.recordNestedInstances(def, args)
		e.addTypeInstance(generic, args)
		registration += e.formatInstance(def, name, args, instantiate)
	}
	return registration
}

// formatInstance is formatInstances for one list. If that is not denotable, a generic function infers it from witnesses.
func (e *emitter) formatInstance(def *check.Def, name string, args []types.Type, instantiate func(typeArgs []string) string) string {
	formatRegistration := func(typeArgs []string) string {
		return fmt.Sprintf("RegisterInstance(%q, (*func(%s))(nil), %s)", name, strings.Join(typeArgs, ", "), instantiate(typeArgs))
	}
	var typeArgs []string
	if _, isGlobal := e.makeInstanceKey(args); isGlobal {
		for _, arg := range args {
			typeArgs = append(typeArgs, e.formatType(arg))
		}
		return "host." + formatRegistration(typeArgs) + "\n"
	}
	formatCall := e.applyToWitnesses(args, func() string {
		generic := e.newEmitter(&def.TypedSyntax, def.Symbol)
		generic.generic = def
		typeParams := generic.listTypeParams()
		for _, param := range typeParams {
			typeArgs = append(typeArgs, generic.formatTypeName(param))
		}
		return e.requireGenericFunc(fmt.Sprintf("%s(*%s) { %s.Host.%s }",
			generic.formatTypeParams(typeParams), strings.Join(typeArgs, ", *"), rt, formatRegistration(typeArgs)))
	})
	if formatCall == nil {
		return ""
	}
	return formatCall() + "\n"
}

// canInstantiate reports whether args satisfy the type parameters of a function or method: the
// receiver's, then its own. The arguments may be those of an earlier version with other constraints.
func canInstantiate(def *check.Def, args []types.Type) bool {
	fn, _ := def.Object.(*types.Func)
	if !def.IsGeneric() || fn.Signature().RecvTypeParams().Len()+fn.Signature().TypeParams().Len() != len(args) {
		return false
	}
	receiverCount := fn.Signature().RecvTypeParams().Len()
	if receiverCount > 0 {
		receiver, err := types.Instantiate(nil, def.Receiver.Object.Type(), args[:receiverCount], true)
		if err != nil {
			return false
		}
		// The method's constraints may refer to the receiver's type parameters.
		method, _, _ := types.LookupFieldOrMethod(receiver, true, fn.Pkg(), fn.Name())
		fn, _ = method.(*types.Func)
	}
	if receiverCount == len(args) {
		return true
	}
	_, err := types.Instantiate(nil, fn.Signature(), args[receiverCount:], true)
	return err == nil
}

// exposeTypeArgs lets the worker find the type arguments of a stored closure in its dictionary. That has only the types
// of variables, so literal declares one for each type parameter that the enclosing function's signature omits.
func (e *emitter) exposeTypeArgs(literal *ast.FuncLit) {
	omitted := e.listTypeParams()
	if len(omitted) == 0 || (e.generic.Receiver != nil && !e.generic.IsGenericMethod()) {
		return
	}
	fn, _ := e.generic.Object.(*types.Func)
	for param := range fn.Signature().Params().Variables() {
		e.ns.FormatType(param.Type(), func(name *types.TypeName) string {
			omitted = slices.DeleteFunc(omitted, func(typeParam *types.TypeName) bool { return typeParam.Pos() == name.Pos() })
			return ""
		})
	}
	for index, typeParam := range omitted {
		if isVisible(typeParam, literal.Body.Lbrace+1) {
			e.prologues[literal.Body] += fmt.Sprintf("var %s *%s; _ = %[1]s; ", makeTempName("typeArg", index), typeParam.Name())
		}
	}
}

// isVisible reports whether the name of the local object refers to it at position.
func isVisible(object types.Object, position token.Pos) bool {
	if object.Parent() == nil { // it is blank
		return false
	}
	_, found := object.Parent().Innermost(position).LookupParent(object.Name(), position)
	return found == object
}

package check

import (
	"go/token"
	"go/types"
	"slices"
	"strconv"

	"gotestcell/internal/sliceset"
	"gotestcell/internal/symbol"
)

// A local type is one that a function or a block declares. Like a notebook type, it has a version for each
// version of the types that it refers to.

// IsLocalType reports whether name is a local type of the notebook. A type parameter is not.
func (n *Namespace) IsLocalType(name *types.TypeName) bool {
	_, isParam := name.Type().(*types.TypeParam)
	return !isParam && name.Pkg() == n.pkg && name.Parent() != nil && name.Parent().Parent() != types.Universe
}

// GetDefinition returns the underlying type of name or, for an alias, the type that it denotes.
func GetDefinition(name *types.TypeName) types.Type {
	if alias, isAlias := name.Type().(*types.Alias); isAlias {
		return alias.Rhs()
	}
	return name.Type().Underlying()
}

// TypeClosure is the set of the names that some types refer to, directly or through local types.
type TypeClosure struct {
	LocalTypes []*types.TypeName
	Deps       []*Def
	// IsDenotable is false if one of the names is inaccessible.
	IsDenotable bool
	// encoding has the positions and definitions of LocalTypes.
	encoding []string
}

// ComputeTypeClosure returns the closure of list and localTypes.
func (n *Namespace) ComputeTypeClosure(list []types.Type, localTypes ...*types.TypeName) TypeClosure {
	return n.encodeTypeClosure(list, localTypes, getSymbol)
}

// encodeTypeClosure is ComputeTypeClosure, and encodes each type that is not local with encodeRef.
func (n *Namespace) encodeTypeClosure(list []types.Type, localTypes []*types.TypeName, encodeRef func(*Def) string) TypeClosure {
	closure := TypeClosure{LocalTypes: slices.Clone(localTypes), IsDenotable: true}
	encodeType := func(typ types.Type) string {
		text, isDenotable := n.FormatType(typ, func(name *types.TypeName) string {
			switch def := n.LookupTypeDef(name); {
			case def != nil:
				closure.Deps = sliceset.Add(closure.Deps, def)
				return encodeRef(def)
			case name.Pkg() != n.pkg:
				return encodeRef(n.describeImportedType(name))
			case n.IsLocalType(name):
				closure.LocalTypes = sliceset.Add(closure.LocalTypes, name)
			default:
				_, isParam := name.Type().(*types.TypeParam)
				closure.IsDenotable = closure.IsDenotable && isParam
			}
			return name.Name()
		})
		closure.IsDenotable = closure.IsDenotable && isDenotable
		return text
	}
	for _, typ := range list {
		encodeType(typ)
	}
	for index := 0; index < len(closure.LocalTypes); index++ {
		name := closure.LocalTypes[index]
		closure.encoding = append(closure.encoding, n.fset.PositionFor(name.Pos(), false).String(), encodeType(GetDefinition(name)))
	}
	return closure
}

// GetLocalTypeSymbol returns the name of a local type in generated code.
func (n *Namespace) GetLocalTypeSymbol(name *types.TypeName) string {
	return symbol.Name(name.Name(), n.ComputeTypeClosure(nil, name).encoding...)
}

// substituteLocalType returns the version of the local type old in which s has replaced the other types.
func (s substituter) substituteLocalType(old *types.TypeName) *types.TypeName {
	if generic, ok := old.Type().(interface{ TypeParams() *types.TypeParamList }); ok && generic.TypeParams().Len() > 0 {
		return old
	}
	if s.localTypes[old] != nil {
		return s.localTypes[old]
	}
	name := types.NewTypeName(old.Pos(), old.Pkg(), old.Name(), nil)
	s.newLocalScope(old).Insert(name)
	if old.IsAlias() {
		types.NewAlias(name, s.substituteType(GetDefinition(old)))
		s.localTypes[old] = name
		return name
	}
	named := types.NewNamed(name, GetDefinition(old), nil) // a recursive type needs a provisional definition
	s.localTypes[old] = name
	named.SetUnderlying(s.substituteType(GetDefinition(old)))
	return name
}

// A local type of a generic function is a distinct type for each list of the function's type arguments. Substituting those
// gives a local instance. The parent of its scope has an alias of the original type, and one of each type argument.

const originAliasName = "origin"

// newLocalScope returns the scope for the result of substituteLocalType(old).
func (s substituter) newLocalScope(old *types.TypeName) *types.Scope {
	origin, typeArgs := GetLocalInstance(old)
	switch {
	case origin != nil:
		origin = s.newSubstituter(nil, nil).substituteLocalType(origin)
		typeArgs = s.substituteList(typeArgs)
	case len(s.typeArgs) > 0:
		origin = old
		typeArgs = s.typeArgs
	default:
		return types.NewScope(s.pkg.Scope(), token.NoPos, token.NoPos, "local")
	}
	parent := types.NewScope(s.pkg.Scope(), token.NoPos, token.NoPos, "instance")
	parent.Insert(types.NewTypeName(token.NoPos, s.pkg, originAliasName, origin.Type()))
	for index, arg := range typeArgs {
		parent.Insert(types.NewTypeName(token.NoPos, s.pkg, strconv.Itoa(index), arg))
	}
	return types.NewScope(parent, token.NoPos, token.NoPos, "local")
}

// GetLocalInstance returns the local type and the type arguments of which name is an instance, or nil.
func GetLocalInstance(name *types.TypeName) (origin *types.TypeName, typeArgs []types.Type) {
	if name.Parent() == nil || name.Parent().Parent() == nil {
		return nil, nil
	}
	scope := name.Parent().Parent()
	for scope.Lookup(strconv.Itoa(len(typeArgs))) != nil {
		typeArgs = append(typeArgs, scope.Lookup(strconv.Itoa(len(typeArgs))).Type())
	}
	if len(typeArgs) == 0 {
		return nil, nil
	}
	return GetBaseTypeName(scope.Lookup(originAliasName).Type()), typeArgs
}

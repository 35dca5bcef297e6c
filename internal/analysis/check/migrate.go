package check

import (
	"go/token"
	"go/types"
	"slices"
)

// migrateVar rebinds old with the current versions of its types, where their layouts are unchanged.
func (r *checker) migrateVar(old *Def) {
	typ := r.ns.SubstituteTypes(old.Object.Type())
	if old.TypeSource != nil || types.Identical(typ, old.Object.Type()) {
		return
	}
	r.rebindVar(old, types.NewVar(old.Pos, r.ns.pkg, old.Name, typ))
}

// rebindVar replaces the variable old by a definition that has object, and depends on the current definitions of its types.
func (r *checker) rebindVar(old *Def, object types.Object) {
	def := *old
	r.setObject(&def, object)
	r.assignValueSymbol(&def)
	r.ns.defs[def.Key] = &def
}

// FindCompatibleType returns the current version of the type old if it has the same layout, or nil.
func (n *Namespace) FindCompatibleType(old *Def) *Def {
	if current := n.Get(old.Key); current != nil && current.Kind == Type && current.Object != nil && current.Layout == old.Layout {
		return current
	}
	return nil
}

// SubstituteTypes replaces each notebook type in typ with its compatible current version, if any.
func (n *Namespace) SubstituteTypes(typ types.Type) types.Type {
	return n.newSubstituter(nil, nil).substituteType(typ)
}

// SubstituteTypeParams applies SubstituteTypes to list, in place, and also replaces the type parameters that are
// declared at paramPositions by typeArgs.
func (n *Namespace) SubstituteTypeParams(list []types.Type, paramPositions []token.Pos, typeArgs []types.Type) []types.Type {
	return n.newSubstituter(paramPositions, typeArgs).substituteList(list)
}

type substituter struct {
	*Namespace
	// typeArgs replace the type parameters at paramPositions.
	paramPositions []token.Pos
	typeArgs       []types.Type
	// localTypes maps each local type to its new version.
	localTypes map[*types.TypeName]*types.TypeName
}

func (n *Namespace) newSubstituter(paramPositions []token.Pos, typeArgs []types.Type) substituter {
	return substituter{n, paramPositions, typeArgs, map[*types.TypeName]*types.TypeName{}}
}

func (s substituter) substituteType(typ types.Type) types.Type {
	switch t := typ.(type) {
	case *types.Alias:
		if t.Obj().Pkg() == s.pkg {
			if substituted := s.substituteNamed(t, t.Origin(), t.TypeArgs()); substituted != t {
				return substituted
			}
			return s.substituteType(t.Rhs())
		}
		return s.substituteNamed(t, t.Origin(), t.TypeArgs())
	case *types.Named:
		return s.substituteNamed(t, t.Origin(), t.TypeArgs())
	case *types.TypeParam:
		if index := slices.Index(s.paramPositions, t.Obj().Pos()); index >= 0 {
			return s.typeArgs[index]
		}
	case *types.Pointer:
		return types.NewPointer(s.substituteType(t.Elem()))
	case *types.Slice:
		return types.NewSlice(s.substituteType(t.Elem()))
	case *types.Array:
		return types.NewArray(s.substituteType(t.Elem()), t.Len())
	case *types.Map:
		return types.NewMap(s.substituteType(t.Key()), s.substituteType(t.Elem()))
	case *types.Chan:
		return types.NewChan(t.Dir(), s.substituteType(t.Elem()))
	case *types.Signature:
		return s.substituteSignature(t)
	case *types.Struct:
		fields := make([]*types.Var, t.NumFields())
		tags := make([]string, t.NumFields())
		for i := range fields {
			f := t.Field(i)
			fields[i] = types.NewField(f.Pos(), f.Pkg(), f.Name(), s.substituteType(f.Type()), f.Embedded())
			tags[i] = t.Tag(i)
		}
		return types.NewStruct(fields, tags)
	case *types.Interface:
		var methods []*types.Func
		for m := range t.ExplicitMethods() {
			methods = append(methods, types.NewFunc(m.Pos(), m.Pkg(), m.Name(), s.substituteSignature(m.Signature())))
		}
		return types.NewInterfaceType(methods, s.substituteList(slices.Collect(t.EmbeddedTypes()))).Complete()
	}
	return typ
}

func (s substituter) substituteNamed(typ, origin types.Type, args *types.TypeList) types.Type {
	if def := s.LookupTypeDef(GetBaseTypeName(origin)); def != nil && s.FindCompatibleType(def) != nil {
		origin = s.FindCompatibleType(def).Object.Type()
	}
	if name := GetBaseTypeName(origin); s.IsLocalType(name) {
		origin = s.substituteLocalType(name).Type()
	}
	origin = s.substituteImportedType(origin)
	if args.Len() == 0 {
		return origin
	}
	instance, err := types.Instantiate(nil, origin, s.substituteList(slices.Collect(args.Types())), true)
	if err != nil {
		return typ // a type argument no longer satisfies its constraint
	}
	return instance
}

func (s substituter) substituteList(list []types.Type) []types.Type {
	for i, typ := range list {
		list[i] = s.substituteType(typ)
	}
	return list
}

func (s substituter) substituteSignature(sig *types.Signature) *types.Signature {
	substituteTuple := func(tuple *types.Tuple) *types.Tuple {
		var vars []*types.Var
		for v := range tuple.Variables() {
			vars = append(vars, types.NewParam(v.Pos(), v.Pkg(), v.Name(), s.substituteType(v.Type())))
		}
		return types.NewTuple(vars...)
	}
	return types.NewSignatureType(nil, nil, nil, substituteTuple(sig.Params()), substituteTuple(sig.Results()), sig.Variadic())
}

package check

import (
	"cmp"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"weak"

	"gotestcell/internal/graph"
)

// A definition reaches its receiver type, all methods of that version, and their type information. A type that gains
// one method per cell has as many versions as methods, so retaining every version takes quadratic memory. Long-lived
// tables therefore hold a Declaration instead of a Def, and the namespace holds superseded types weakly.

// A Declaration refers to the last committed of the equivalent definitions that rechecks of one declaration yield.
type Declaration struct{ *Def }

// GetDeclaration returns a reference to d that does not retain d after a recheck.
func (d *Def) GetDeclaration() *Declaration {
	if d.declaration == nil || d.Err != nil {
		return &Declaration{d}
	}
	return d.declaration
}

// IsRecheckOf reports whether d and old are equivalent definitions of one declaration. Either may be nil.
func (d *Def) IsRecheckOf(old *Def) bool {
	return d != nil && old != nil && d.GetDeclaration() == old.GetDeclaration()
}

// assignDeclarations gives a new Declaration to each new definition that is not equivalent to the one that it replaces.
func (r *checker) assignDeclarations() {
	for _, def := range r.sourceDefs {
		if !isEquivalent(def, def.declaration.Def) {
			def.declaration = &Declaration{def}
		}
	}
}

// isEquivalent reports whether two definitions of one declaration are valid and have the same layout, signature or value.
func isEquivalent(a, b *Def) bool {
	hasSameValue := a.Kind != Const || a.CodeHash == b.CodeHash
	hasSameSlot := a.FuncDecl() == nil || (a.Slot != "" && a.Slot == b.Slot)
	return a.Err == nil && b.Err == nil && a.source == b.source && a.Layout == b.Layout && hasSameSlot && hasSameValue
}

// releaseSupersededDefs drops the references to the definitions of the root namespace n that defs is about to replace.
func (n *Namespace) releaseSupersededDefs(defs map[string]*Def) {
	superseded := map[*Def]bool{}
	for key, def := range defs {
		if def != nil {
			def.GetDeclaration().Def = def
		}
		old := n.defs[key]
		if old != nil && old.Kind == Type && old.Object != nil && (def == nil || def.Object != old.Object) {
			superseded[old] = true
		}
	}
	listReferencedTypes := func(def *Def) []*Def {
		name, _ := def.Object.(*types.TypeName)
		deps := n.ComputeTypeClosure([]types.Type{GetDefinition(name)}).Deps
		return slices.DeleteFunc(deps, func(dep *Def) bool { return !superseded[dep] })
	}
	// A type retains the types that it refers to, so the method of any of them can own its definition. A component
	// follows those that it refers to, and each of its members reaches the others.
	owners := map[*Def]*Def{}
	for _, component := range graph.Components(slices.Collect(maps.Keys(superseded)), listReferencedTypes) {
		var owner *Def
		for _, def := range component {
			for _, dep := range listReferencedTypes(def) {
				owner = cmp.Or(owner, owners[dep])
			}
			if len(def.Methods) > 0 {
				owner = def
			}
		}
		if owner == nil {
			continue
		}
		for _, def := range component {
			owners[def] = owner
			n.weakenTypeDef(def, owner)
		}
	}
}

// weakenTypeDef moves def from typeDefs to weakTypeDefs. To keep def alive while its type is reachable (an ephemeron),
// it stores def in the scope of a method of owner, which is that type or one that it refers to.
func (n *Namespace) weakenTypeDef(def, owner *Def) {
	name, _ := def.Object.(*types.TypeName)
	named, _ := owner.Object.Type().(*types.Named)
	scope := types.NewScope(named.Method(0).Scope(), token.NoPos, token.NoPos, "superseded")
	scope.Insert(types.NewVar(token.NoPos, n.pkg, def.Name, defHolder{name.Type(), def}))
	n.weakTypeDefs[weak.Make(name)] = weak.Make(def)
	delete(n.typeDefs, name)
}

// defHolder is a types.Type that retains a definition.
type defHolder struct {
	types.Type
	def *Def
}

// lookupWeakTypeDef returns the definition of the superseded type name, or nil.
func (s *sharedState) lookupWeakTypeDef(name *types.TypeName) *Def {
	if len(s.weakTypeDefs) == 0 || name == nil || name.Pkg() != s.pkg {
		return nil
	}
	return s.weakTypeDefs[weak.Make(name)].Value()
}

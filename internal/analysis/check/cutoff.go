package check

import (
	"go/ast"
	"go/types"
	"slices"
)

// A cell that changes only the bodies of methods changes no type. Its dependents, which include all methods and users of
// the receiver types, still get new definitions and symbols. But they keep their objects, and so need no type check
// (early cutoff). A redefined method has a new object, for its positions, while its receiver type lists the old one.

// keepObjects sets the object of each of pending without a type check of the dependents, if the cell changes only the
// bodies of methods. It reports whether it did.
func (r *checker) keepObjects(pending []*Def) bool {
	if !r.redefinesOnlyMethods() {
		return false
	}
	newObjects := map[*Def]types.Object{}
	for def := range r.ownDefs {
		signature := r.checkUnchangedSignature(def, r.ns.parent.Get(def.Key))
		if signature == nil {
			return false
		}
		newObjects[def] = types.NewFunc(def.Pos, r.ns.pkg, def.FuncDecl().Name.Name, signature)
	}
	for _, def := range r.sourceDefs {
		if r.ownDefs[def] {
			r.setObject(def, newObjects[def])
			r.Info.Defs[def.FuncDecl().Name] = def.Object
		} else {
			r.keepSignature(def, r.ns.parent.Get(def.Key))
		}
	}
	isSuperseded := func(dep *Def) bool { return r.defs[dep.Object] != nil }
	for _, def := range pending {
		switch {
		case def.Kind == Type:
			r.bindListedMethods(def)
		case def.Kind == Const:
			r.assignValueSymbol(def)
		case def.Kind == Var && def.TypeSource == nil && slices.ContainsFunc(def.Deps, isSuperseded):
			r.rebindVar(def, def.Object)
		}
	}
	return true
}

// keepSignature gives def the object of old, its previous definition.
func (r *checker) keepSignature(def, old *Def) {
	if def.FuncDecl() == nil {
		def.TypedSyntax = old.TypedSyntax
		def.Symbol = old.Symbol
		def.CodeHash = old.CodeHash
		def.Layout = old.Layout
	}
	r.setObject(def, old.Object)
}

// bindListedMethods maps the objects that the type def lists to the current definitions of its methods.
func (r *checker) bindListedMethods(def *Def) {
	if named, isNamed := def.Object.Type().(*types.Named); isNamed {
		for fn := range named.Methods() {
			r.defs[fn] = r.ns.Get(def.Key + "." + fn.Name())
		}
	}
}

// redefinesOnlyMethods reports whether the cell declares only existing methods, and all their dependents are valid.
func (r *checker) redefinesOnlyMethods() bool {
	// PromoteDefs requires the objects of an isolated scope's methods to be those that the type lists.
	if len(r.ownDefs) == 0 || r.ns.isolatedScope != nil {
		return false
	}
	for def := range r.ownDefs {
		if def.Kind != Method {
			return false
		}
	}
	for key, def := range r.ns.defs {
		// A new import has no dependents, unless it replaces a definition of another kind.
		if old := r.ns.parent.Get(key); def == nil || (old != nil && old.Kind != def.Kind) {
			return false
		}
	}
	return !slices.ContainsFunc(r.sourceDefs, func(def *Def) bool {
		old := r.ns.parent.Get(def.Key)
		return old == nil || old.Object == nil || old.Err != nil
	})
}

// checkUnchangedSignature returns the signature of the unchecked method def, or nil if it differs from that of old.
func (r *checker) checkUnchangedSignature(def, old *Def) *types.Signature {
	fn := def.FuncDecl()
	oldFn := old.FuncDecl()
	if fn.Body == nil || hasUintptrEscapes(fn) || hasUintptrEscapes(oldFn) {
		return nil
	}
	if def.Syntax.GetTextBetween(fn.Pos(), fn.Type.End()) != old.Syntax.GetTextBetween(oldFn.Pos(), oldFn.Type.End()) {
		return nil
	}
	// The same text has another meaning if an import binds one of its names differently.
	blank := *fn
	blank.Name = &ast.Ident{Name: "_", NamePos: fn.Name.Pos()}
	blank.Body = emptyBody
	scratch := r.ns.parent.newChecker(r.Syntax, Options{})
	errs := scratch.checkFiles(scratch.Info, nil, declFile{decl: &blank, imports: def.source.imports, referrer: def})
	checked, _ := scratch.Info.Defs[blank.Name].(*types.Func)
	oldChecked, _ := old.Object.(*types.Func)
	if len(errs) > 0 || scratch.encodeSignature(checked, getSymbol) != scratch.encodeSignature(oldChecked, getSymbol) {
		return nil
	}
	return checked.Signature()
}

// keepBody gives the function def the type information of its previous definition, if that has the same object and
// refers only to current objects. It reports whether it did.
func (r *checker) keepBody(def *Def) bool {
	old := r.ns.parent.Get(def.Key)
	if r.ownDefs[def] || old == nil || old.Node != def.Node || old.Object != def.Object || old.Err != nil {
		return false
	}
	for _, dep := range old.Deps {
		if current := r.ns.Get(dep.Key); current == nil || current.Object != dep.Object || (dep.Kind == Var && current.Err != nil) {
			return false
		}
	}
	def.TypedSyntax = old.TypedSyntax
	return true
}

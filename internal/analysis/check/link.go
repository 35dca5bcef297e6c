package check

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/graph"
)

// linkDefs records the dependencies of each new definition, and propagates errors to callers.
func (r *checker) linkDefs() {
	for _, def := range r.sourceDefs {
		r.linkMethods(def)
	}
	groups := map[ast.Node]TypedSyntax{}
	for _, def := range r.sourceDefs {
		switch {
		case def.Object == nil:
		case def.Kind == Const:
			if _, exists := groups[def.Node]; !exists {
				groups[def.Node] = r.collectUses(def.TypedSyntax, def.Node)
				r.recordRefs(def, groups[def.Node])
			}
		default:
			def.TypedSyntax = r.collectUses(def.TypedSyntax, def.Node)
			r.recordRefs(def, def.TypedSyntax)
		}
	}
	functions := slices.DeleteFunc(slices.Clone(r.sourceDefs), func(def *Def) bool { return def.FuncDecl() == nil })
	for _, group := range graph.Components(functions, func(def *Def) []*Def { return def.Deps }) {
		r.propagateDefError(group)
	}
	if r.Syntax == nil {
		return
	}
	var nodes []ast.Node
	for _, spec := range r.hoisted {
		nodes = append(nodes, spec)
	}
	for _, stmt := range r.stmts {
		nodes = append(nodes, stmt)
	}
	r.TypedSyntax = r.collectUses(r.TypedSyntax, nodes...)
	for _, node := range nodes {
		r.rejectInvalidUses(node)
	}
	for _, def := range r.sourceDefs {
		if r.ownDefs[def] {
			r.rejectInvalidUses(def.Node)
		}
	}
}

func (r *checker) linkMethods(def *Def) {
	if def.Kind != Type || def.Object == nil {
		return
	}
	named, ok := def.Object.Type().(*types.Named)
	if !ok {
		return
	}
	for fn := range named.Methods() {
		if method := r.defs[fn]; method != nil {
			method.Receiver = def
			def.Methods = append(def.Methods, method)
		}
	}
}

// findDef returns the definition of a notebook object, or nil.
func (r *checker) findDef(object types.Object) *Def {
	if object == nil || object.Pkg() != r.ns.pkg {
		return nil
	}
	if def := r.defs[object]; def != nil {
		return def
	}
	switch object := object.(type) {
	case *types.TypeName:
		return r.ns.LookupTypeDef(object)
	case *types.Func:
		return r.ns.LookupMethodDef(object)
	}
	return nil
}

// LookupMethodDef returns the definition of a method of a notebook type, or nil.
func (n *Namespace) LookupMethodDef(fn *types.Func) *Def {
	fn = fn.Origin()
	if fn.Signature().Recv() == nil {
		return nil
	}
	name := GetBaseTypeName(fn.Signature().Recv().Type())
	if name == nil {
		return nil
	}
	if alias, ok := name.Type().(*types.Alias); ok {
		name = GetBaseTypeName(types.Unalias(alias))
	}
	if def := n.LookupTypeDef(name); def != nil {
		if index := slices.IndexFunc(def.Methods, func(m *Def) bool { return m.Object.Name() == fn.Name() }); index >= 0 {
			return def.Methods[index]
		}
	}
	return nil
}

// collectUses returns base with Uses and Deps computed from nodes. An object that was not checked
// again keeps its definition from base.Uses.
func (r *checker) collectUses(base TypedSyntax, nodes ...ast.Node) TypedSyntax {
	old := base.Uses
	base.Uses = map[types.Object]*Def{}
	base.Deps = nil
	seen := map[*Def]bool{}
	for _, node := range nodes {
		for n := range ast.Preorder(node) {
			name, ok := n.(*ast.Ident)
			if !ok {
				continue
			}
			object := base.Info.Uses[name]
			if local, ok := base.Info.Defs[name].(*types.Var); ok && object == nil {
				object = local
			}
			def := r.findDef(object)
			if def == nil {
				def = old[object]
			}
			if def != nil {
				base.Uses[object] = def
				if !seen[def] {
					seen[def] = true
					base.Deps = append(base.Deps, def)
				}
			}
		}
	}
	return base
}

// recordRefs records the key that each free identifier of def resolves to. Only the first check of a
// declaration records them.
func (r *checker) recordRefs(def *Def, typed TypedSyntax) {
	if def.source.refs != nil {
		return
	}
	def.source.refs = map[string]string{}
	for _, dep := range typed.Deps {
		if dep.Kind != Method && !dep.isShadowing() {
			def.source.refs[dep.Name] = dep.Key
		}
	}
	for _, dep := range typed.Deps {
		if dep.isShadowing() { // the declaration depends on both the variable and the shadowed definition
			def.source.refs[dep.Name] = dep.Key
			def.source.refs[mangleName(dep.Name)] = strings.TrimSuffix(dep.Key, shadowSuffix)
		}
	}
}

func (r *checker) propagateDefError(group []*Def) {
	var defError *DefError
	for _, def := range group {
		def.Recursive = len(group) > 1 || slices.Contains(def.Deps, def)
		for _, dep := range def.Deps {
			if defError == nil {
				defError = dep.Err
			}
		}
	}
	for _, def := range group {
		if def.Err == nil && !r.ownDefs[def] {
			def.Err = defError
		}
		if def.Err != nil && def.Object != nil {
			def.TypedSyntax = r.collectUses(TypedSyntax{Syntax: def.Syntax, Info: def.Info, Unused: def.Unused}, r.buildSignatureDecl(def))
		}
	}
}

func (r *checker) rejectInvalidUses(node ast.Node) {
	for n := range ast.Preorder(node) {
		if name, ok := n.(*ast.Ident); ok {
			if def := r.findDef(r.Info.Uses[name]); def != nil && def.Err != nil {
				r.errorf(name.Pos(), "%s", def.FormatError())
			}
		}
	}
}

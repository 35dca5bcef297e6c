package check

import (
	"errors"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"gotestcell/internal/sliceset"
	"gotestcell/internal/symbol"
)

// Literal is one version of a function literal whose closures can outlive a redefinition. It is
// checked apart from its enclosing declaration, which a later cell may have replaced. Literals are
// immutable, and are not part of any namespace.
type Literal struct {
	// TypedSyntax describes Node alone.
	TypedSyntax
	Node *ast.FuncLit
	// Captures are the free local variables, in order of first reference in the first version.
	Captures []*types.Var
	// TypeParams are those of the enclosing function, its receiver's first.
	TypeParams []*types.TypeName
	// LocalTypes are the types of the enclosing function that the literal depends on.
	LocalTypes []*types.TypeName
	// CanBeLifted is false if no other function can name those types, or infer those of the captured variables.
	CanBeLifted bool

	// typeNames are the LocalTypes that the literal refers to by name.
	typeNames []*types.TypeName
	// constants are the free local constants. Like captured values, they belong to the closure, and
	// follow no redefinition.
	constants []*types.Const
	imports   []importBinding
}

// NewLiteral returns the first version of node, which is part of enclosing. isShared reports whether
// another function can name a local type, and isInferable whether it can declare a variable of a type.
func (n *Namespace) NewLiteral(enclosing *TypedSyntax, node *ast.FuncLit, typeParams []*types.TypeName,
	isShared func(*types.TypeName) bool, isInferable func(types.Type) bool,
) *Literal {
	r := n.newChecker(nil, Options{})
	literal := &Literal{TypedSyntax: r.collectUses(*enclosing, node), Node: node, TypeParams: typeParams}
	forEachFreeIdent(node, func(name *ast.Ident, _ *ast.SelectorExpr) {
		object := literal.Info.Uses[name]
		if object == nil || object.Pkg() == nil || IsAssert(object) || literal.Uses[object] != nil {
			return
		}
		if pkg, ok := object.(*types.PkgName); ok {
			literal.imports = sliceset.Add(literal.imports, importBinding{name: name.Name, path: pkg.Imported().Path()})
			return
		}
		if object.Pkg() != n.pkg {
			if object.Pkg().Scope().Lookup(name.Name) == object {
				literal.imports = sliceset.Add(literal.imports, importBinding{name.Name, object.Pkg().Path(), object})
			}
			return
		}
		if node.Pos() <= object.Pos() && object.Pos() < node.End() {
			return
		}
		switch object := object.(type) {
		case *types.TypeName:
			if !slices.Contains(typeParams, object) {
				literal.typeNames = sliceset.Add(literal.typeNames, object)
			}
		case *types.Const:
			literal.constants = sliceset.Add(literal.constants, object)
		case *types.Var:
			if !object.IsField() {
				literal.Captures = sliceset.Add(literal.Captures, object)
			}
		}
	})
	n.addTypeClosure(literal)
	literal.CanBeLifted = n.ComputeTypeClosure(nil, literal.LocalTypes...).IsDenotable &&
		!slices.ContainsFunc(literal.LocalTypes, func(name *types.TypeName) bool { return !isShared(name) }) &&
		!slices.ContainsFunc(literal.listLocalTypes(), func(typ types.Type) bool { return !isInferable(typ) })
	return literal
}

// addTypeClosure adds the closure of the types of the free locals of literal to its Deps and LocalTypes.
func (n *Namespace) addTypeClosure(literal *Literal) {
	closure := n.ComputeTypeClosure(literal.listLocalTypes(), literal.typeNames...)
	for _, dep := range closure.Deps {
		literal.Deps = sliceset.Add(literal.Deps, dep)
	}
	literal.LocalTypes = closure.LocalTypes
}

// DependsOnDefs reports whether a redefinition can change what a closure of l does. It cannot if l only
// accesses values of notebook types, as a comparison of two fields does: their layouts stay fixed.
func (l *Literal) DependsOnDefs() bool {
	if len(l.Deps) == 0 {
		return false
	}
	for node := range ast.Preorder(l.Node.Body) {
		name, _ := node.(*ast.Ident)
		selector, _ := node.(*ast.SelectorExpr)
		selection := l.Info.Selections[selector]
		isPromoted := selection != nil && len(selection.Index()) > 1 // a new method could shadow it
		if isPromoted || l.Uses[l.Info.Uses[name]] != nil {
			return true
		}
	}
	sig, _ := l.Info.TypeOf(l.Node).Underlying().(*types.Signature)
	usesIdentity := false
	isComplete := forEachIdentityUse(l.Info, l.Node.Body, sig.Results(), func(types.Type) { usesIdentity = true })
	return usesIdentity || !isComplete || slices.ContainsFunc(l.Deps, func(dep *Def) bool { return dep.Kind != Type })
}

// listLocalTypes returns the types of the free locals, and the constraints of the type parameters.
func (l *Literal) listLocalTypes() (list []types.Type) {
	for _, variable := range l.Captures {
		list = append(list, variable.Type())
	}
	for _, constant := range l.constants {
		list = append(list, constant.Type())
	}
	for _, name := range l.TypeParams {
		param, _ := name.Type().(*types.TypeParam)
		list = append(list, param.Constraint())
	}
	return list
}

// EncodeInterface returns a text that is equal for two versions of a literal if a closure of one can
// run the other: it has the layouts of the signature and the captured variables and their local types, the
// imports, and the values of the local constants.
func (n *Namespace) EncodeInterface(literal *Literal) string {
	r := n.newChecker(nil, Options{})
	text := r.encodeType(literal.Info.TypeOf(literal.Node), getLayout)
	for _, variable := range literal.Captures {
		text += ";" + r.encodeType(variable.Type(), getLayout)
	}
	text += strings.Join(n.encodeTypeClosure(literal.listLocalTypes(), literal.typeNames, getLayout).encoding, ";")
	for _, constant := range literal.constants {
		text += ";" + constant.Val().ExactString()
	}
	for _, binding := range literal.imports {
		text += ";" + symbol.Strip(binding.path)
	}
	return text
}

// RecheckLiteral returns the version of old that uses the definitions of n. If there is none, it
// keeps old's versions of the functions whose signatures and the types whose layouts have changed.
func (n *Namespace) RecheckLiteral(old *Literal) (*Literal, error) {
	if !old.CanBeLifted {
		return old, n.CheckDepsUnchanged(old)
	}
	n = n.ForkWithTypes(old.Deps)
	current := map[string]*Def{}
	compatible := map[string]*Def{}
	hasNewLayout := slices.ContainsFunc(old.Deps, func(dep *Def) bool { return dep.Kind == Type && n.FindCompatibleType(dep) == nil })
	for _, dep := range old.Deps {
		if other := current[dep.Name]; dep.Kind == Method || (other != nil && other.isShadowing()) {
			continue
		}
		successor := n.findSuccessor(dep)
		current[dep.Name] = successor
		compatible[dep.Name] = successor
		if successor.Kind == dep.Kind && (successor.Slot != dep.Slot || successor.Layout != dep.Layout || (hasNewLayout && dep.Kind == Var)) {
			compatible[dep.Name] = dep
		}
	}
	literal, err := n.checkLiteral(old, current)
	if err != nil && !maps.Equal(current, compatible) {
		literal, err = n.checkLiteral(old, compatible)
	}
	// A method that ended with its isolated scope, or was removed, stays callable as a function does.
	if err != nil && slices.ContainsFunc(old.Deps, func(dep *Def) bool { return dep.Kind == Method && n.Get(dep.Key) == nil }) {
		return old, nil
	}
	return literal, err
}

// CheckDepsUnchanged returns an error if literal has a dependency whose redefinition its own code does not follow.
// That code calls functions through their slots.
func (n *Namespace) CheckDepsUnchanged(literal *Literal) error {
	const reason = "depends on a type that other cells cannot name, so it cannot follow the change of "
	for _, dep := range literal.Deps {
		current := n.findSuccessor(dep)
		if current.Layout != dep.Layout || current.Storage != dep.Storage || (dep.Kind == Const && current.Symbol != dep.Symbol) {
			return errors.New(reason + dep.Name)
		}
	}
	for _, path := range literal.ListPackagePaths() {
		if n.getCurrentPath(path) != path {
			return errors.New(reason + symbol.Strip(path))
		}
	}
	return nil
}

// findSuccessor returns the definition that replaces dep in a literal, which may be dep itself.
func (n *Namespace) findSuccessor(dep *Def) *Def {
	current := n.Get(dep.Key)
	switch {
	case current == nil || current.Kind == Import:
		return dep
	case current.IsPrivate() && current.owner != dep.owner: // a later scope has reused the key
		return dep
	case dep.Kind == Var && current.Storage != dep.Storage && current.Syntax == dep.Syntax && current.Pos != dep.Pos:
		return dep // one cell declares both variables
	}
	return current
}

// checkLiteral checks the syntax of old with its free notebook names resolved by bindings.
func (n *Namespace) checkLiteral(old *Literal, bindings map[string]*Def) (*Literal, error) {
	r := n.newChecker(nil, Options{})
	literal := &Literal{Node: old.Node, TypeParams: old.TypeParams, CanBeLifted: true, imports: n.updateImports(old.imports)}
	s := n.newSubstituter(nil, nil)
	for _, name := range old.typeNames {
		literal.typeNames = append(literal.typeNames, s.substituteLocalType(name))
	}
	bindings = maps.Clone(bindings)
	for _, constant := range old.constants {
		rebound := types.NewConst(constant.Pos(), n.pkg, constant.Name(), s.substituteType(constant.Type()), constant.Val())
		literal.constants = append(literal.constants, rebound)
		def := &Def{Kind: Const, Name: rebound.Name(), Pos: rebound.Pos(), Object: rebound, TypedSyntax: TypedSyntax{Syntax: old.Syntax}}
		r.assignValueSymbol(def)
		bindings[def.Name] = def
	}
	for _, variable := range old.Captures {
		rebound := types.NewVar(variable.Pos(), n.pkg, variable.Name(), s.substituteType(variable.Type()))
		rebound.SetKind(variable.Kind())
		literal.Captures = append(literal.Captures, rebound)
		bindings[rebound.Name()] = &Def{Kind: Var, Name: rebound.Name(), Object: rebound}
	}
	for _, name := range slices.Concat(literal.TypeParams, literal.typeNames) {
		if bindings[name.Name()] == nil { // otherwise a captured variable shadows it
			bindings[name.Name()] = &Def{Kind: Type, Name: name.Name(), Object: name}
		}
	}
	pos := old.Node.Pos()
	spec := &ast.ValueSpec{Names: []*ast.Ident{{Name: "_", NamePos: pos}}, Values: []ast.Expr{old.Node}}
	errs := r.checkFiles(r.Info, nil, declFile{
		decl:     &ast.GenDecl{TokPos: pos, Tok: token.VAR, Specs: []ast.Spec{spec}},
		imports:  literal.imports,
		referrer: &Def{source: &declSource{bindings: bindings}},
	})
	if len(errs) > 0 {
		return nil, errors.New(r.formatRecheckError(errs[0]))
	}
	for _, variable := range literal.Captures {
		delete(r.defs, variable)
	}
	for _, name := range slices.Concat(literal.TypeParams, literal.typeNames) {
		delete(r.defs, name)
	}
	literal.TypedSyntax = r.collectUses(TypedSyntax{Syntax: old.Syntax, Info: r.Info, Unused: r.Unused}, old.Node)
	n.addTypeClosure(literal)
	for _, dep := range literal.Deps {
		if dep.Err != nil {
			return nil, errors.New("is invalid: " + dep.FormatError())
		}
	}
	if n.EncodeInterface(literal) != n.EncodeInterface(old) {
		return nil, errors.New("has a parameter or result whose type was redefined")
	}
	markVarAccess(&literal.TypedSyntax, old.Node)
	return literal, nil
}

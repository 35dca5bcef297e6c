package lower

import (
	"go/ast"
	"go/types"
	"slices"

	"gotestcell/internal/analysis/check"
)

// codeUses over-approximates the methods and types that the compiler looks up when it compiles a unit.
type codeUses struct {
	unit *unitBuilder
	// names has the names in selectors, and those of the methods of the interfaces that the unit's types refer to.
	names map[string]bool
	// embeddedTypes has the names of the types of embedded fields, whose methods are all promoted.
	embeddedTypes map[string]bool
	// typeSymbols has the notebook types that the unit refers to, other than as the elements of opaque fields.
	typeSymbols map[string]bool
	// instances has the instances of generic notebook types, by symbol and then by methodTable.typeArgs. It may omit some.
	instances     map[string]map[string]*types.Named
	instanceCount int
	visitedDefs   map[*check.Def]bool
	visitedTypes  map[types.Type]bool
}

func newCodeUses(u *unitBuilder) *codeUses {
	return &codeUses{
		unit: u, names: map[string]bool{}, embeddedTypes: map[string]bool{}, typeSymbols: map[string]bool{},
		instances: map[string]map[string]*types.Named{}, visitedDefs: map[*check.Def]bool{}, visitedTypes: map[types.Type]bool{},
	}
}

// addJob adds the uses in the parts of the unit that are not definitions.
func (m *codeUses) addJob(job Job) {
	m.addType(types.Universe.Lookup("error").Type()) // a top-level return converts to it
	if job.Cell != nil {
		for _, stmt := range job.Cell.Syntax.Stmts {
			m.addSyntax(job.Cell.Info, stmt)
		}
	}
	for _, version := range job.Lifted {
		m.addSyntax(version.Info, version.Node)
		for _, name := range slices.Concat(version.LocalTypes, version.TypeParams) {
			m.addType(name.Type())
		}
	}
	for _, instances := range m.unit.instances {
		for _, typeArgs := range instances {
			for _, typeArg := range typeArgs {
				m.addType(typeArg)
			}
		}
	}
}

func (m *codeUses) addDefs() {
	u := m.unit
	for _, instance := range u.typeInstances {
		m.addInstance(instance)
	}
	for _, key := range u.registeredTypes {
		m.addType(u.compositeTypes[key])
	}
	for _, def := range u.defs {
		if m.visitedDefs[def] {
			continue
		}
		m.visitedDefs[def] = true
		m.addType(def.Object.Type())
		if def.Kind == check.Method {
			m.names[def.Object.Name()] = true // its registration refers to its forwarder
		}
		if fn := def.FuncDecl(); fn != nil && def.Err == nil {
			m.addSyntax(def.Info, fn.Body)
		}
		if def.TypeSource != nil {
			m.addSyntax(def.TypeSource.Info, def.TypeSource.Value)
		}
		if spec, isType := def.Node.(*ast.TypeSpec); isType {
			m.addSyntax(def.Info, spec)
		}
	}
}

func (m *codeUses) addSyntax(info *types.Info, root ast.Node) {
	ast.Inspect(root, func(node ast.Node) bool {
		if expr, isExpr := node.(ast.Expr); isExpr {
			m.addType(info.TypeOf(expr))
		}
		if name, isName := node.(*ast.Ident); isName && info.Uses[name] != nil {
			m.names[name.Name] = true
			m.addType(info.Uses[name].Type()) // a generic function has its constraints only here
			for typeArg := range info.Instances[name].TypeArgs.Types() {
				m.addType(typeArg)
			}
		}
		field, _ := node.(*ast.Field)
		return !m.unit.reuse.opaqueFields[field]
	})
}

func (m *codeUses) addType(typ types.Type) {
	if _, isBasic := typ.(*types.Basic); isBasic || typ == nil || m.visitedTypes[typ] {
		return
	}
	m.visitedTypes[typ] = true
	if generic, ok := typ.(interface{ TypeParams() *types.TypeParamList }); ok {
		for param := range generic.TypeParams().TypeParams() {
			m.addType(param)
		}
	}
	if instance, ok := typ.(interface{ TypeArgs() *types.TypeList }); ok {
		for typeArg := range instance.TypeArgs().Types() {
			m.addType(typeArg)
		}
	}
	switch t := typ.(type) {
	case *types.Alias:
		m.addType(t.Rhs())
	case *types.Named:
		m.addType(t.Origin().Underlying())
		if def := m.unit.ns.LookupTypeDef(t.Obj()); def != nil {
			m.typeSymbols[def.Symbol] = true
			m.addInstance(t)
		}
	case *types.TypeParam:
		m.addType(t.Constraint())
	case *types.Map:
		m.addType(t.Key())
		m.addType(t.Elem())
	case interface{ Elem() types.Type }:
		m.addType(t.Elem())
	case *types.Signature:
		m.addType(t.Params())
		m.addType(t.Results())
	case *types.Tuple:
		for variable := range t.Variables() {
			m.addType(variable.Type())
		}
	case *types.Struct:
		for field := range t.Fields() {
			m.addField(field)
		}
	case *types.Union:
		for term := range t.Terms() {
			m.addType(term.Type())
		}
	case *types.Interface:
		for embedded := range t.EmbeddedTypes() {
			m.addType(embedded)
		}
		for method := range t.ExplicitMethods() {
			m.names[method.Name()] = true
			m.addType(method.Type())
		}
	}
}

// addInstance adds named, if it is an instance of a notebook type, and the instances in its fields.
func (m *codeUses) addInstance(named *types.Named) {
	def := m.unit.ns.LookupTypeDef(named.Obj())
	typeArgs, ok := m.unit.formatLinkerArgs(named.TypeArgs())
	if def == nil || !ok || typeArgs == "" || m.instances[def.Symbol][typeArgs] != nil {
		return
	}
	if m.instances[def.Symbol] == nil {
		m.instances[def.Symbol] = map[string]*types.Named{}
	}
	m.instances[def.Symbol][typeArgs] = named
	m.instanceCount++
	m.addType(named.Underlying())
}

func (m *codeUses) addField(field *types.Var) {
	if m.unit.findOpaqueElement(field) != nil {
		return
	}
	m.addType(field.Type())
	if !field.Embedded() {
		return
	}
	typ := types.Unalias(field.Type())
	if pointer, isPointer := typ.(*types.Pointer); isPointer {
		typ = types.Unalias(pointer.Elem())
	}
	if name := check.GetBaseTypeName(typ); name != nil {
		m.embeddedTypes[name.Name()] = true
	}
}

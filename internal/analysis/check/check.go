package check

import (
	"context"
	"fmt"
	"go/ast"
	"go/scanner"
	"go/token"
	"go/types"
	"maps"
	"slices"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/bug"
	"gotestcell/internal/graph"
)

// Options configure the type check of one cell.
type Options struct {
	// NoResult disables the cell's result, even if its last statement is an expression.
	NoResult bool
	// LocalVars excludes the variables that statements declare from the namespace.
	LocalVars bool
	// Transient declares that the cell is timed code, whose last variable is a function that no later cell calls.
	Transient bool
}

// Cell is a type-checked cell. Its TypedSyntax describes its steps.
type Cell struct {
	TypedSyntax
	// Namespace is a fork that contains the cell's definitions.
	Namespace *Namespace
	// Declared are the cell's constants, types, functions and methods, in source order.
	Declared []*Def
	// Steps are the operations that the cell executes, in order.
	Steps []Step
	// Vars are the variables that Steps declare, in order. A name may occur more than once.
	Vars []*Def
	// Result is the value of the last step, or nil if the cell has no result.
	Result *Result
	// Imports are the paths of the cell's import declarations.
	Imports []string
	// IsProgram is true if the cell declares func main and its last step calls it.
	IsProgram bool
	// IsTransient is Options.Transient.
	IsTransient bool
	// RetriesCalls, which the caller sets, is true if an earlier run of the cell may have filled a library's registry.
	RetriesCalls bool

	// previousDefs[i] is the definition that was bound to Vars[i].Key before that declaration.
	previousDefs []*Def
}

// Step is a variable declaration, a call of init or main, a magic line or a statement.
type Step struct {
	Pos token.Pos
	// Targets are assigned Values, or zero values if Values is empty. Type is the explicit type, or
	// nil.
	Targets []*ast.Ident
	Values  []ast.Expr
	Type    ast.Expr
	// DeclaredVarCount is the number of Cell.Vars that exist after this declaration executes.
	DeclaredVarCount int

	Call *Def
	// Magic is 1 + the index in parse.Source.Magics.
	Magic int
	Stmt  ast.Stmt
}

// checker holds the state of one call of Check or Rebind.
type checker struct {
	*Cell
	ns      *Namespace
	options Options
	// defs maps each notebook object that was inserted into a scope to its definition.
	defs map[types.Object]*Def
	// sourceDefs are the definitions with a declSource that this checker created. ownDefs is the set
	// of definitions that the cell itself declares.
	sourceDefs []*Def
	ownDefs    map[*Def]bool
	// migratingVars is the set of variables whose types may have new versions.
	migratingVars map[*Def]bool
	errors        scanner.ErrorList

	cellItems
	importChoices map[string]importChoice // implicit imports, by package name
}

func (n *Namespace) newChecker(syntax *parse.File, options Options) *checker {
	fork := n.Fork()
	return &checker{
		Cell: &Cell{Namespace: fork, IsTransient: options.Transient, TypedSyntax: TypedSyntax{Syntax: syntax, Info: newTypesInfo(), Unused: map[token.Pos]bool{}}},
		ns:   fork, options: options,
		defs: map[types.Object]*Def{}, ownDefs: map[*Def]bool{}, migratingVars: map[*Def]bool{},
	}
}

func newTypesInfo() *types.Info {
	return &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{}, Instances: map[*ast.Ident]types.Instance{},
		Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
		Implicits: map[ast.Node]types.Object{}, Selections: map[*ast.SelectorExpr]*types.Selection{},
	}
}

// Check type-checks syntax against n, which it does not modify. err is a scanner.ErrorList, unless
// go/types panics. For completion, cell is also returned with an error; then only cell.Info is
// valid, and it may be incomplete.
func (n *Namespace) Check(syntax *parse.File, options Options) (cell *Cell, err error) {
	return n.CheckContext(context.Background(), syntax, options)
}

// CheckContext is Check, but returns the error of ctx between the passes that are slow on a large cell.
func (n *Namespace) CheckContext(ctx context.Context, syntax *parse.File, options Options) (cell *Cell, err error) {
	r := n.newChecker(syntax, options)
	defer func() {
		if panicValue := recover(); panicValue != nil {
			bug.Reportf("the type checker panicked: %v", panicValue) // completion and prediction discard err
			cell = r.Cell
			err = fmt.Errorf("the type checker failed on this cell: %v", panicValue)
		}
	}()
	r.classifyItems()
	r.declareImports()
	r.declareItems()
	pending := r.invalidateDependents(append(r.listChangedKeys(), r.listResizedKeys()...))
	provisionalVars := r.bindProvisionalVars()
	r.checkSignatures(append(pending, provisionalVars...))
	r.unbindProvisionalVars(provisionalVars)
	signaturesFailed := len(r.errors) > 0
	if ctx.Err() != nil {
		return r.Cell, ctx.Err()
	}
	r.checkStatements()
	if ctx.Err() != nil {
		return r.Cell, ctx.Err()
	}
	r.invalidateBodies()
	r.checkBodies()
	if ctx.Err() != nil {
		return r.Cell, ctx.Err()
	}
	if !signaturesFailed {
		r.linkDefs()
	}
	if len(r.errors) == 0 {
		r.checkCalls()
		r.orderSteps()
	}
	if len(r.errors) > 0 {
		r.errors.Sort()
		return r.Cell, slices.CompactFunc(r.errors, func(a, b *scanner.Error) bool { return *a == *b })
	}
	r.finalizeDefs()
	return r.Cell, nil
}

// Rebind returns a fork in which each key of defs is bound to its value, or unbound if the value is
// nil. Dependents of those keys are checked again, and marked invalid if they no longer compile.
func (n *Namespace) Rebind(defs map[string]*Def) *Namespace {
	return n.rebindWithTypes(defs, nil)
}

func (n *Namespace) rebindWithTypes(defs map[string]*Def, typeDefs []*Def) *Namespace {
	r := n.newChecker(nil, Options{})
	r.ns.addTypeDefs(typeDefs)
	var keys []string
	for key, def := range defs {
		if old := n.Get(key); old != nil && old.Kind == Method {
			keys = append(keys, old.source.receiver)
		}
		if def == nil && n.Get(key+shadowSuffix) != nil {
			r.ns.defs[key+shadowSuffix] = nil
			keys = append(keys, key+shadowSuffix)
		}
		r.ns.defs[key] = def
		keys = append(keys, key)
	}
	slices.Sort(keys)
	r.checkSignatures(r.invalidateDependents(keys))
	r.checkBodies()
	r.linkDefs()
	r.finalizeDefs()
	return r.ns
}

// PromoteDefs returns a fork of n that contains defs and their private dependencies. from is the
// isolated scope of n that declared them. No identifier resolves to a private dependency.
func (n *Namespace) PromoteDefs(from *Namespace, defs []*Def) *Namespace {
	// A method that the isolated scope added to a notebook type is promoted only if it is
	// referenced.
	reachable := graph.Reach(defs, func(def *Def) []*Def {
		deps := slices.Clone(def.Deps)
		if def.owner == from.isolatedScope {
			deps = def.Dependencies()
		}
		for _, key := range def.listReferencedKeys() {
			if dep := from.Get(key); dep != nil {
				deps = append(deps, dep)
			}
		}
		return deps
	})
	promoted := map[string]*Def{}
	// The last result retains its types through its Deps, so promoting it alone promotes no
	// dependency.
	if len(defs) > 1 || (len(defs) == 1 && defs[0].Key != LastResult) {
		for _, def := range reachable {
			if def.owner == from.isolatedScope && from.Get(def.Key) != nil {
				promoted[def.Key] = from.Get(def.Key)
			}
		}
	}
	for _, def := range defs {
		promoted[def.Key] = def
	}
	typeDefs := graph.Reach(reachable, (*Def).Dependencies)
	if mangledDefs := mangleMethods(from, promoted, defs); mangledDefs != nil {
		// If a mangled name invalidates a definition, an interface requires the method: keep the
		// names.
		fork := n.rebindWithTypes(mangledDefs, typeDefs)
		if !slices.ContainsFunc(slices.Collect(maps.Keys(mangledDefs)), func(key string) bool { return fork.Get(key).Err != nil }) {
			return fork
		}
	}
	return n.rebindWithTypes(promoted, typeDefs)
}

// InvalidateVars returns a fork in which vars are invalid until they are redeclared. reason becomes
// the DefError.Reason of each.
func (n *Namespace) InvalidateVars(vars []*Def, reason string) *Namespace {
	invalidated := map[string]*Def{}
	for _, def := range vars {
		invalid := *def
		invalid.Err = &DefError{Cause: def.Name, Reason: reason}
		invalidated[def.Key] = &invalid
	}
	return n.Rebind(invalidated)
}

// TruncateVars returns a fork of c.Namespace that contains only the first declaredCount of c.Vars.
// It is the namespace after an execution that stopped early.
func (c *Cell) TruncateVars(declaredCount int) *Namespace {
	restored := map[string]*Def{}
	for i := len(c.Vars) - 1; i >= declaredCount; i-- {
		if key := c.Vars[i].Key; c.Namespace.Get(key) != c.previousDefs[i] {
			restored[key] = c.previousDefs[i]
		}
	}
	return c.Namespace.Rebind(restored)
}

func (r *checker) listChangedKeys() []string {
	var keys []string
	for _, change := range r.ns.ListChanges() {
		// A variable's dependents are invalidated later, when its type is known.
		if change.New == nil {
			keys = append(keys, change.Old.Key)
		} else if change.New.Kind != Var {
			keys = append(keys, change.New.Key)
		}
	}
	return keys
}

// invalidateDependents replaces the definitions of keys and of their transitive dependents with
// unchecked ones. It returns every definition whose signature must be checked.
func (r *checker) invalidateDependents(keys []string) []*Def {
	var migrating []*Def
	for _, key := range graph.Reach(keys, r.ns.listDependents) {
		switch def := r.ns.Get(key); {
		case def == nil || r.ownDefs[def]:
		case def.Kind == Var:
			r.migratingVars[def] = true
			migrating = append(migrating, def)
		case def.source != nil:
			r.newUncheckedDef(def)
		}
	}
	return slices.Concat(r.sourceDefs, r.hoistedVars, migrating)
}

// invalidateBodies schedules a new check of the function bodies that depend on a variable whose type
// the cell changed. Signatures are kept, because the statements were checked against them.
func (r *checker) invalidateBodies() {
	var keys []string
	for _, change := range r.ns.ListChanges() {
		old := change.Old
		current := change.New
		if current != nil && current.source == nil && current.Kind != Import &&
			(old == nil || old.Symbol != current.Symbol || old.Err != current.Err) {
			keys = append(keys, current.Key)
		}
	}
	for _, key := range graph.Reach(keys, r.ns.listDependents) {
		old := r.ns.Get(key)
		if _, exists := r.ns.defs[key]; exists || old == nil || old.source == nil || old.Object == nil {
			continue
		}
		def := r.newUncheckedDef(old)
		r.keepSignature(def, old)
	}
}

func (r *checker) newUncheckedDef(old *Def) *Def {
	def := &Def{
		Kind: old.Kind, Name: old.Name, Key: old.Key, Pos: old.Pos, Node: old.Node, source: old.source, owner: old.owner, declaration: old.declaration,
		TypedSyntax: TypedSyntax{Syntax: old.Syntax, Info: r.Info, Unused: r.Unused},
	}
	r.ns.defs[def.Key] = def
	r.sourceDefs = append(r.sourceDefs, def)
	return def
}

func (r *checker) setObject(def *Def, object types.Object) {
	def.Object = object
	r.defs[object] = def
	if name, ok := object.(*types.TypeName); ok {
		r.ns.typeDefs[name] = def
	}
}

// finalizeDefs assigns function symbols and declarations, sets storage flags and updates the reverse
// dependency index.
func (r *checker) finalizeDefs() {
	r.assignFuncSymbols()
	r.assignDeclarations()
	r.markCheckedVarAccess()
	for key, def := range r.ns.defs {
		if def != nil {
			for _, used := range def.listReferencedKeys() {
				r.ns.addDependent(used, key)
			}
		}
	}
}

func (r *checker) errorf(pos token.Pos, format string, args ...any) {
	r.errors.Add(r.ns.fset.Position(pos), fmt.Sprintf(format, args...))
}

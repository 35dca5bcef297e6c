package check

import (
	"go/ast"
	"slices"

	"gotestcell/internal/graph"
)

// initializer is a step for package-level variables.
type initializer struct {
	Step
	vars []*Def
}

// orderSteps sorts r.Steps: variable initializers, init functions, statements, then main.
func (r *checker) orderSteps() {
	steps := r.Steps
	vars := r.Vars
	previousDefs := r.previousDefs
	r.Steps = nil
	r.Vars = nil
	r.previousDefs = nil
	for _, next := range r.sortInitializers(r.collectInitializers()) {
		for i, def := range next.vars {
			if def.Name != "_" {
				r.recordTypeSource(def, next.Step, i)
				r.Vars = append(r.Vars, def)
				r.previousDefs = append(r.previousDefs, r.ns.parent.Get(def.Key))
			}
		}
		next.DeclaredVarCount = len(r.Vars)
		r.Steps = append(r.Steps, next.Step)
	}
	for _, init := range r.inits {
		r.addCall(init)
	}
	for _, step := range steps {
		step.DeclaredVarCount += len(r.Vars)
		r.Steps = append(r.Steps, step)
	}
	r.Vars = append(r.Vars, vars...)
	r.previousDefs = append(r.previousDefs, previousDefs...)
	if r.IsProgram {
		r.addCall(r.Declared[slices.IndexFunc(r.Declared, func(def *Def) bool { return def.Name == "main" })])
	}
	for _, def := range r.Vars {
		if typeSource := def.TypeSource; typeSource != nil && typeSource.TypedSyntax == nil {
			typed := r.collectUses(TypedSyntax{Syntax: r.Syntax, Info: r.Info, Unused: r.Unused}, typeSource.Value)
			typeSource.TypedSyntax = &typed
		}
	}
}

func (r *checker) addCall(fn *Def) {
	r.Steps = append(r.Steps, Step{Pos: fn.Pos, Call: fn})
	r.Deps = append(r.Deps, fn)
}

// collectInitializers returns the hoisted declarations in source order.
func (r *checker) collectInitializers() (initializers []*initializer) {
	vars := r.hoistedVars
	addInitializer := func(spec *ast.ValueSpec, targets []*ast.Ident, values []ast.Expr) {
		step := Step{Pos: targets[0].Pos(), Targets: targets, Values: values, Type: spec.Type}
		initializers = append(initializers, &initializer{Step: step, vars: vars[:len(targets)]})
		vars = vars[len(targets):]
	}
	for _, spec := range r.hoisted {
		if len(spec.Values) != len(spec.Names) {
			addInitializer(spec, spec.Names, spec.Values)
			continue
		}
		for i := range spec.Names {
			addInitializer(spec, spec.Names[i:i+1], spec.Values[i:i+1])
		}
	}
	return initializers
}

// variableNode is a package-level variable in the dependency graph.
type variableNode struct {
	initializer *initializer
	// pendingCount is the number of dependencies that are not scheduled yet.
	pendingCount int
	dependents   []*variableNode
}

// sortInitializers returns initializers in the compiler's order, or reports a cycle and returns nil.
//
// As in go/types, it repeatedly schedules the first variable in source order that has no pending
// dependency. Each variable is a node, even if it has no value or shares its value with another.
// Zero values and static data then move to the front: in a program they precede all code.
func (r *checker) sortInitializers(initializers []*initializer) []*initializer {
	var static, dynamic []*initializer
	scheduled := map[*initializer]bool{}
	for pending := r.buildVariableGraph(initializers); len(pending) > 0; {
		index := slices.IndexFunc(pending, func(node *variableNode) bool { return node.pendingCount == 0 })
		if index < 0 {
			first := pending[0].initializer
			r.errorf(first.Pos, "initialization cycle: the value of %s depends on itself", first.Targets[0].Name)
			return nil
		}
		next := pending[index]
		copy(pending[1:], pending[:index])
		pending = pending[1:]
		for _, dependent := range next.dependents {
			dependent.pendingCount--
		}
		switch init := next.initializer; {
		case scheduled[init]:
		case len(init.Values) == 0 || r.isStaticInitializer(init.Values[0]):
			static = append(static, init)
		default:
			dynamic = append(dynamic, init)
		}
		scheduled[next.initializer] = true
	}
	return append(static, dynamic...)
}

// buildVariableGraph returns a node for each variable of initializers, in source order. A variable
// depends on the variables that its declaration refers to, directly or through functions and
// methods.
func (r *checker) buildVariableGraph(initializers []*initializer) (nodes []*variableNode) {
	nodeByDef := map[*Def]*variableNode{}
	for _, init := range initializers {
		for _, def := range init.vars {
			nodeByDef[def] = &variableNode{initializer: init}
			nodes = append(nodes, nodeByDef[def])
		}
	}
	for _, node := range nodes {
		var syntax []ast.Node
		if node.initializer.Type != nil {
			syntax = append(syntax, node.initializer.Type)
		}
		for _, value := range node.initializer.Values {
			syntax = append(syntax, value)
		}
		for _, dep := range graph.Reach(r.collectUses(TypedSyntax{Info: r.Info}, syntax...).Deps, getFunctionDeps) {
			if dependency := nodeByDef[dep]; dependency != nil {
				node.pendingCount++
				dependency.dependents = append(dependency.dependents, node)
			}
		}
	}
	return nodes
}

func getFunctionDeps(def *Def) []*Def {
	if def.FuncDecl() == nil {
		return nil
	}
	return def.Deps
}

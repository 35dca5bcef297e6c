package lower

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
)

// A func value that is stored needs a version check or a forwarder, and a capture list. Those prevent
// inlining and make variables escape, so an escape analysis finds the values that need none. It follows a
// value through local variables, enclosing closures, conversions, and the parameters and results of
// notebook functions. Any other use counts as a store.

// A flow is the farthest destination of a func value.
type flow int

const (
	// flowLocal means that the value is only called, before the enclosing function returns.
	flowLocal flow = iota
	flowResult
	// flowRunning means that the value is not stored, but a goroutine or an unbounded loop may call it.
	flowRunning
	flowStored
)

// flowGraph has the uses of the values in one top-level declaration or statement.
type flowGraph struct {
	*emitter
	root    ast.Node
	parents map[ast.Node]ast.Node
	// uses and flows are keyed by the position of a variable's declaration. A function's signature and its
	// body are checked separately, so a parameter has two objects.
	uses  map[token.Pos][]*ast.Ident
	flows map[token.Pos]flow
}

// flowGraphKey includes the type information, because each version of a function shares its syntax.
type flowGraphKey struct {
	root ast.Node
	info *types.Info
}

func (u *unitBuilder) getFlowGraph(typed *check.TypedSyntax, root ast.Node) *flowGraph {
	key := flowGraphKey{root, typed.Info}
	if u.flowGraphs[key] != nil {
		return u.flowGraphs[key]
	}
	g := &flowGraph{u.newEmitter(typed, ""), root, map[ast.Node]ast.Node{}, map[token.Pos][]*ast.Ident{}, map[token.Pos]flow{}}
	ast.PreorderStack(root, nil, func(node ast.Node, stack []ast.Node) bool {
		if len(stack) > 0 {
			g.parents[node] = stack[len(stack)-1]
		}
		name, _ := node.(*ast.Ident)
		if variable, isVariable := typed.Info.Uses[name].(*types.Var); isVariable {
			g.uses[variable.Pos()] = append(g.uses[variable.Pos()], name)
		}
		return true
	})
	u.flowGraphs[key] = g
	return g
}

// findFlowGraph returns the graph that contains node.
func (e *emitter) findFlowGraph(node ast.Node) *flowGraph {
	return e.getFlowGraph(e.TypedSyntax, e.findEnclosingItem(node))
}

// getFlow returns the flow of the func value expr: flowLocal, flowRunning or flowStored.
func (e *emitter) getFlow(expr ast.Expr) flow {
	result := e.findFlowGraph(expr).traceValue(expr)
	switch {
	case result != flowResult:
		return result
	case e.variant.hasLocalResult:
		return flowLocal
	}
	return flowStored
}

// joinFlows returns the flow of a value that has both a and b.
func joinFlows(a, b flow) flow {
	if min(a, b) == flowResult && max(a, b) == flowRunning {
		return flowStored
	}
	return max(a, b)
}

func (g *flowGraph) traceValue(expr ast.Expr) flow {
	switch parent := g.parents[expr].(type) {
	case *ast.ParenExpr:
		return g.traceValue(parent)
	case *ast.SelectorExpr: // expr names a method
		if expr == parent.Sel {
			return g.traceValue(parent)
		}
	case *ast.IndexExpr, *ast.IndexListExpr: // an instantiation
		if instance, _ := parent.(ast.Expr); g.isGenericName(instance) {
			return g.traceValue(instance)
		}
	case *ast.RangeStmt:
		if expr == parent.X {
			return flowLocal
		}
	case *ast.BinaryExpr: // a comparison with nil
		return flowLocal
	case *ast.CallExpr:
		return g.traceOperand(parent, slices.Index(parent.Args, expr))
	case *ast.AssignStmt:
		index := slices.Index(parent.Rhs, expr)
		if index < 0 {
			return flowLocal
		}
		if len(parent.Lhs) == len(parent.Rhs) {
			return g.traceLocal(parent.Lhs[index], expr)
		}
	case *ast.ValueSpec:
		if index := slices.Index(parent.Values, expr); index >= 0 && len(parent.Names) == len(parent.Values) {
			return g.traceLocal(parent.Names[index], expr)
		}
	case *ast.ReturnStmt:
		// A deferred call can store a named result.
		fn, isDeclared := g.root.(*ast.FuncDecl)
		if isDeclared && g.findEnclosingLiteral(parent) == nil && len(parent.Results) == 1 && len(fn.Type.Results.List[0].Names) == 0 {
			return flowResult
		}
	}
	return flowStored
}

// traceOperand returns the flow of the argument of call at index, or of its function if index is -1.
func (g *flowGraph) traceOperand(call *ast.CallExpr, index int) flow {
	result := flowLocal
	if _, startsGoroutine := g.parents[call].(*ast.GoStmt); startsGoroutine {
		result = flowRunning
	}
	if index < 0 {
		return result
	}
	fn, _ := check.FindCallee(g.Info, call).(*types.Func)
	_, returnsFunc := check.GetCoreType(g.Info.TypeOf(call)).(*types.Signature)
	paramFlow := flowStored
	switch def := g.Uses[fn]; {
	case def != nil:
		paramFlow = g.traceParam(def, call, index)
	case g.Info.Types[call.Fun].IsType() && returnsFunc:
		paramFlow = flowResult
	case libmodel.GoroutineStarters.Contains(fn) || libmodel.TimerStarters.Contains(fn):
		paramFlow = flowRunning
	case fn == nil || libmodel.Lookup(fn).RetainsArguments():
	case libmodel.Lookup(fn).Has(libmodel.StartsGoroutines):
		paramFlow = flowRunning
	case returnsFunc:
		paramFlow = flowResult
	default:
		paramFlow = flowLocal
	}
	if paramFlow == flowResult {
		paramFlow = g.traceValue(call)
	}
	return joinFlows(result, paramFlow)
}

func (g *flowGraph) traceParam(def *check.Def, call *ast.CallExpr, index int) flow {
	if def.Err != nil || def.FuncDecl() == nil {
		return flowStored
	}
	sig, _ := def.Object.Type().(*types.Signature)
	if len(call.Args) != sig.Params().Len() || (sig.Variadic() && index == len(call.Args)-1) {
		return flowStored
	}
	return g.getFlowGraph(&def.TypedSyntax, def.Node).traceVariable(sig.Params().At(index), nil)
}

// traceLocal returns the flow of value, which is assigned to target.
func (g *flowGraph) traceLocal(target, value ast.Expr) flow {
	variable, isVariable := g.findObject(target).(*types.Var)
	if !isVariable || variable.Kind() != types.LocalVar || g.Uses[variable] != nil || !containsPos(variable.Pos(), g.root) {
		return flowStored
	}
	// A variable of an enclosing function outlives the closure that assigns to it.
	if literal := g.findEnclosingLiteral(target); literal != nil && !containsPos(variable.Pos(), literal) {
		return flowStored
	}
	return g.traceVariable(variable, value)
}

// traceVariable returns the flow of the values in variable. Loops inside value, which may be nil, are ignored.
func (g *flowGraph) traceVariable(variable *types.Var, value ast.Expr) flow {
	result, isKnown := g.flows[variable.Pos()]
	if _, isFunc := check.GetCoreType(variable.Type()).(*types.Signature); !isFunc {
		return flowStored
	}
	if isKnown {
		return result
	}
	g.flows[variable.Pos()] = flowStored // the result for a cycle
	for _, use := range g.uses[variable.Pos()] {
		if g.isRecursiveArgument(use, variable) {
			continue
		}
		result = joinFlows(result, g.traceValue(use))
		for literal := g.findEnclosingLiteral(use); literal != nil && !containsPos(variable.Pos(), literal); literal = g.findEnclosingLiteral(literal) {
			if !g.isAssignedTo(literal, variable) {
				result = joinFlows(result, g.traceValue(literal))
			}
		}
	}
	if g.mayRunIndefinitely(g.root, value) {
		result = joinFlows(result, flowRunning)
	}
	g.flows[variable.Pos()] = result
	return result
}

// isRecursiveArgument reports whether use passes the parameter variable to itself, in a call whose
// result cannot hold it.
func (g *flowGraph) isRecursiveArgument(use *ast.Ident, variable *types.Var) bool {
	call, isCall := g.parents[use].(*ast.CallExpr)
	if !isCall || g.findEnclosingLiteral(use) != nil {
		return false
	}
	def := g.Uses[check.FindCallee(g.Info, call)]
	if def == nil || def.Node != g.root {
		return false
	}
	sig, _ := def.Object.Type().(*types.Signature)
	_, returnsFunc := check.GetCoreType(g.Info.TypeOf(call)).(*types.Signature)
	index := slices.Index(call.Args, ast.Expr(use))
	return !returnsFunc && index >= 0 && index < sig.Params().Len() && sig.Params().At(index).Pos() == variable.Pos()
}

// isAssignedTo reports whether literal is the value of an assignment to variable, as a recursive closure is.
func (g *flowGraph) isAssignedTo(literal *ast.FuncLit, variable *types.Var) bool {
	assignment, isAssigned := g.parents[literal].(*ast.AssignStmt)
	return isAssigned && len(assignment.Lhs) == 1 && g.findObject(assignment.Lhs[0]) == variable
}

func (g *flowGraph) findEnclosingLiteral(node ast.Node) *ast.FuncLit {
	for node = g.parents[node]; node != nil; node = g.parents[node] {
		if literal, isLiteral := node.(*ast.FuncLit); isLiteral {
			return literal
		}
	}
	return nil
}

// resolveLocal returns the initializer of expr, if that is a local variable that is never assigned again.
// Otherwise it returns expr.
func (e *emitter) resolveLocal(expr ast.Expr) ast.Expr {
	expr = ast.Unparen(expr)
	variable, isVariable := e.findObject(expr).(*types.Var)
	if !isVariable || variable.Kind() != types.LocalVar || e.Uses[variable] != nil {
		return expr
	}
	root := e.findEnclosingItem(expr)
	if e.findMutableVars(root)[variable] {
		return expr
	}
	for node := range ast.Preorder(root) {
		if assignment, ok := node.(*ast.AssignStmt); ok && len(assignment.Lhs) == len(assignment.Rhs) {
			if index := slices.IndexFunc(assignment.Lhs, func(target ast.Expr) bool { return target.Pos() == variable.Pos() }); index >= 0 {
				return e.resolveLocal(assignment.Rhs[index])
			}
		}
	}
	return expr
}

package history

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/analysis/libmodel"
)

// addStateAccesses records the package state that a segment with cellEffects can read and write.
// runnable is its statements and the functions that they can call.
//
// The library model assumes that an unknown function writes its package's state, which gives a
// use-def edge to later readers of that state. An explicit write also sets Execution.ChangesProcess,
// because code can read state such as time.Local without naming its package. A write that a rollback
// reverts is not recorded.
func (l *Log) addStateAccesses(execution *Execution, cellEffects effects.Effects, runnable []code, scope *check.IsolatedScope) {
	l.addStateReads(execution, cellEffects, Executed)
	isExplicit := map[libmodel.State]bool{}
	isNamed := map[libmodel.State]bool{}
	hasGetter := map[libmodel.State]bool{}
	for _, part := range runnable {
		literalEnd := token.NoPos
		for node := range ast.Preorder(part.root) {
			switch node := node.(type) {
			case *ast.FuncLit:
				literalEnd = max(literalEnd, node.End())
			case *ast.Ident:
				function, _ := part.typed.Info.Uses[node].(*types.Func)
				for _, state := range libmodel.Lookup(function).Writes {
					if libmodel.IsGetter(function) {
						hasGetter[state] = true
					} else {
						isNamed[state] = true
					}
				}
			}
			for _, target := range check.ListAssignTargets(node) { // a field of a getter's result
				if selector, isSelector := ast.Unparen(target).(*ast.SelectorExpr); isSelector && libmodel.IsLibrary(part.typed.Info.Uses[selector.Sel]) {
					isNamed[libmodel.State(part.typed.Info.Uses[selector.Sel].Pkg().Path())] = true
				}
			}
			for _, state := range FindExplicitWrites(part.typed.Info, node) {
				isExplicit[state] = true
				l.isSetByClosure[state] = l.isSetByClosure[state] || node.Pos() < literalEnd
			}
		}
	}

	// The model also assumes that a non-standard package writes the state of the standard packages
	// that it imports. Recording that would make every cell that prints depend on every such call.
	callsNonStandard := slices.ContainsFunc(cellEffects.StateWrites, func(state libmodel.State) bool { return !IsStandardState(string(state)) })
	for _, state := range cellEffects.StateWrites {
		if scope != nil && scope.RollsBackProcess && l.isRestorable(state) {
			continue
		}
		setsExplicitly := (isExplicit[state] || l.isSetByClosure[state]) && state != libmodel.Stdin
		if (callsNonStandard || hasGetter[state]) && IsStandardState(string(state)) && !setsExplicitly && !isNamed[state] {
			continue
		}
		version := l.AddExternalWrite(execution, Resource{PackageState, string(state)}, false)
		version.IsExplicit = version.IsExplicit || setsExplicitly
		execution.ChangesProcess = execution.ChangesProcess || setsExplicitly
	}
}

// isRestorable reports whether a rollback restores all of state. It cannot unread the standard input,
// and does not see the unexported variables of a third-party package.
func (l *Log) isRestorable(state libmodel.State) bool {
	if IsStandardState(string(state)) {
		return state != libmodel.Stdin
	}
	return l.IsPackageRestorable != nil && l.IsPackageRestorable(string(state))
}

// IsStandardState reports whether the PackageState resource name belongs to a standard package.
func IsStandardState(name string) bool { return libmodel.State(name).IsStandard() }

func (l *Log) addStateReads(execution *Execution, codeEffects effects.Effects, mode ReadMode) {
	for _, state := range codeEffects.StateReads {
		l.AddExternalRead(execution, Resource{PackageState, string(state)}, mode)
	}
}

// FindExplicitWrites returns the state that node writes explicitly: by assigning to a library
// variable, by calling a mutating method on one, or by calling a function that has no other purpose
// because it returns at most an error.
func FindExplicitWrites(info *types.Info, node ast.Node) []libmodel.State {
	var states []libmodel.State
	for _, target := range check.ListAssignTargets(node) {
		if variable := findLibraryVariable(info, target); variable != nil {
			states = append(states, libmodel.LookupVar(variable).State)
		}
	}
	call, isCall := node.(*ast.CallExpr)
	if !isCall {
		return states
	}
	callee, _ := check.FindCallee(info, call).(*types.Func)
	if callee == nil || !libmodel.IsLibrary(callee) {
		return states
	}
	results := callee.Signature().Results()
	if results.Len() > 1 || (results.Len() == 1 && !libmodel.IsErrorType(results.At(0).Type())) {
		return states
	}
	model := libmodel.Lookup(callee)
	if callee.Signature().Recv() == nil {
		return append(states, model.Writes...)
	}
	if receiver := findLibraryVariable(info, call.Fun); receiver != nil && model.Arguments != libmodel.ReadOnly && !libmodel.LookupVar(receiver).IsLeaf {
		states = append(states, libmodel.LookupVar(receiver).State)
	}
	return states
}

// findLibraryVariable returns pkg.V for an expression such as pkg.V.f[i], and otherwise nil.
func findLibraryVariable(info *types.Info, expr ast.Expr) *types.Var {
	switch expr := ast.Unparen(expr).(type) {
	case *ast.Ident:
		if variable, isVariable := info.Uses[expr].(*types.Var); isVariable && libmodel.IsLibrary(variable) && variable.Parent() == variable.Pkg().Scope() {
			return variable
		}
	case *ast.SelectorExpr:
		if info.Selections[expr] == nil {
			return findLibraryVariable(info, expr.Sel)
		}
		return findLibraryVariable(info, expr.X)
	case *ast.IndexExpr:
		return findLibraryVariable(info, expr.X)
	case *ast.StarExpr:
		return findLibraryVariable(info, expr.X)
	}
	return nil
}

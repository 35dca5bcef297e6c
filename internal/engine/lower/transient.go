package lower

import (
	"go/ast"
	"go/types"
	"slices"
	"sync"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/graph"
)

// Tests and timed code are transient: their func values have no version check and no forwarder, so they cost
// what they cost under go test. The exception is a value that is stored by code that can reach memory which
// outlives it. A table of functions in a local variable is thus exempt.

// beginTransient marks the code of root as transient. sig is its signature, or nil. It discards ownVars when it ends.
func (e *emitter) beginTransient(root ast.Node, sig *types.Signature, ownVars []*check.Def) {
	e.isTransient = true
	e.mayStoreFuncs = sync.OnceValue(func() bool {
		if e.fuzzProbes != nil {
			return false
		}
		return (sig != nil && mayPassFuncsOut(sig)) || mayPassFuncsToLibrary(e.Info, root) ||
			slices.ContainsFunc(graph.Reach(e.Deps, (*check.Def).Dependencies), func(def *check.Def) bool {
				if def.Kind == check.Var {
					return !slices.Contains(ownVars, def) && effects.MayContainCallable(def.Object.Type())
				}
				return def.FuncDecl() != nil && mayPassFuncsToLibrary(def.Info, def.Node)
			})
	})
}

// endsWithTransientCode reports whether the func value expr is in transient code, and cannot outlive it.
func (e *emitter) endsWithTransientCode(expr ast.Expr) bool {
	return e.isTransient && (e.mayStoreFuncs == nil || e.noWrap[expr] || e.getFlow(expr) != flowStored || !e.mayStoreFuncs())
}

// mayPassFuncsOut reports whether a function of type sig can give a func value to its caller.
func mayPassFuncsOut(sig *types.Signature) bool {
	variables := slices.AppendSeq(slices.Collect(sig.Params().Variables()), sig.Results().Variables())
	return slices.ContainsFunc(append(variables, sig.Recv()), func(variable *types.Var) bool {
		return variable != nil && !check.IsTestingType(variable.Type()) && effects.MayContainCallable(variable.Type())
	})
}

// mayPassFuncsToLibrary reports whether root refers to a library's variable or function that can retain a func value.
func mayPassFuncsToLibrary(info *types.Info, root ast.Node) bool {
	for node := range ast.Preorder(root) {
		ident, _ := node.(*ast.Ident)
		if !libmodel.IsLibrary(info.Uses[ident]) {
			continue
		}
		switch object := info.Uses[ident].(type) {
		case *types.Var:
			if !object.IsField() && effects.MayContainCallable(object.Type()) {
				return true
			}
		case *types.Func:
			if libmodel.Lookup(object).RetainsArguments() && mayPassFuncsOut(object.Signature()) {
				return true
			}
		}
	}
	return false
}

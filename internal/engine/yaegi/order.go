package yaegi

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/graph"
)

// orderState detects the statements whose result depends on an unspecified order of evaluation: calls
// happen from left to right, but an operand to the left of a call may be evaluated after it.
type orderState struct {
	// pending holds the effects of the operands that no call has consumed yet.
	pending operandEffects
	// maxEffect is the greatest effect of the statement's calls so far, and callCount their number.
	maxEffect effect
	callCount int
}

type operandEffects struct{ readShared, mayPanic bool }

// effect is what a call may do other than return its results.
type effect int

const (
	pure effect = iota
	// performsIO is the effect of a call that may do I/O but modifies nothing that the cell can read.
	performsIO
	writes
)

func (t *translator) beginStatement(pos token.Pos) {
	t.pos = pos
	t.orderState = orderState{}
}

// recordMayPanic records that the next operation, at pos, may panic.
func (t *translator) recordMayPanic(pos token.Pos) {
	t.emitPosition(pos)
	t.pending.mayPanic = true
}

// recordCall records a call after its arguments are translated. before is t.pending from before the
// arguments.
func (t *translator) recordCall(pos token.Pos, before operandEffects, callEffect effect) {
	if (before.readShared && callEffect == writes) || (before.mayPanic && callEffect != pure) {
		t.rejectOrder(pos)
	}
	t.pending = before
	t.maxEffect = max(t.maxEffect, callEffect)
	t.callCount++
}

func (t *translator) rejectOrder(pos token.Pos) {
	t.rejectf(pos, "the order of a call and another operand may matter")
}

// isBundled reports whether pkg may be linked into the worker, so that its source cannot change.
func isBundled(pkg *types.Package) bool {
	first, _, _ := strings.Cut(pkg.Path(), "/")
	return !strings.Contains(first, ".")
}

// InspectsCallStack reports whether cell refers to runtime.Caller or a similar function.
func InspectsCallStack(cell *check.Cell) bool {
	for _, used := range cell.Info.Uses {
		if fn, ok := used.(*types.Func); ok && libmodel.Lookup(fn).Has(libmodel.InspectsCallStack) {
			return true
		}
	}
	return false
}

// computeCallEffect returns the effect of a call of fn, which is nil for a function value, with
// arguments of the types args.
func (t *translator) computeCallEffect(pos token.Pos, fn *types.Func, args []types.Type) effect {
	callEffect := writes
	if def := t.cell.Uses[fn]; def != nil {
		if t.bodyEffects[def] == pure { // not computed yet: no body has the effect pure
			t.bodyEffects[def] = t.computeBodyEffect(pos, def)
		}
		callEffect = t.bodyEffects[def]
	} else if libmodel.Lookup(fn).Has(libmodel.Pure) {
		callEffect = pure
	}
	if slices.ContainsFunc(args, func(arg types.Type) bool { return !isPointerFree(arg, callEffect == pure) }) {
		return writes
	}
	return callEffect
}

func (t *translator) computeBodyEffect(pos token.Pos, fn *check.Def) effect {
	callEffect := performsIO
	for _, def := range graph.Reach([]*check.Def{fn}, (*check.Def).Dependencies) {
		if def.Kind == check.Var {
			callEffect = writes
		}
		if def.FuncDecl() == nil {
			continue
		}
		for node := range ast.Preorder(def.Node) {
			name, _ := node.(*ast.Ident)
			used := def.Info.Uses[name]
			if used == nil || used.Pkg() == nil || used.Pkg() == t.cell.Namespace.Package() {
				continue
			}
			library, isFunc := used.(*types.Func)
			if libmodel.Lookup(library).Has(libmodel.ObservesCaller) {
				t.rejectf(pos, "%s uses %s, which may inspect the call stack", def.Name, library.FullName())
			}
			if _, isVar := used.(*types.Var); isVar || (isFunc && !libmodel.Lookup(library).Has(libmodel.Pure) && !libmodel.Formatters.Contains(used)) {
				callEffect = writes
			}
		}
	}
	return callEffect
}

// isPointerFree reports whether no mutable memory is reachable from a value of typ. If strict is true,
// typ must also have no methods of the notebook, which a library might call.
func isPointerFree(typ types.Type, strict bool) bool {
	if named, ok := types.Unalias(typ).(*types.Named); ok && named.Obj().Pkg() != nil {
		if libmodel.ImmutableTypes.ContainsType(named) {
			return true
		}
		if strict && named.NumMethods() > 0 && !libmodel.LookupTraits(named.Obj()).Has(libmodel.Pure) {
			return false
		}
	}
	switch under := typ.Underlying().(type) {
	case *types.Basic:
		return true
	case *types.Array:
		return isPointerFree(under.Elem(), strict)
	case *types.Struct:
		for field := range under.Fields() {
			if !isPointerFree(field.Type(), strict) {
				return false
			}
		}
		return true
	}
	return false
}

package testrunner

import (
	"go/types"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/analysis/libmodel"
)

// This file relates a test to what outlives it: the goroutines of cells, and third-party packages.

// listSharedUses returns the uses in testEffects of the variables that a cell's goroutine can access.
func (r *Runner) listSharedUses(testEffects effects.Effects) []effects.Use {
	isShared := map[*check.Storage]bool{}
	for _, use := range r.session.BackgroundUses() {
		isShared[use.Var.Storage] = isShared[use.Var.Storage] || use.Async != 0
	}
	return slices.DeleteFunc(slices.Clone(testEffects.Uses), func(use effects.Use) bool { return !isShared[use.Var.Storage] })
}

// waitsForBackground reports whether a test with testEffects shares a channel, a WaitGroup or a Cond with
// a cell's goroutine.
func (r *Runner) waitsForBackground(testEffects effects.Effects) bool {
	return slices.ContainsFunc(r.listSharedUses(testEffects), func(use effects.Use) bool {
		return !use.ViaDynamicCall && containsType(use.Var.Object.Type(), maxStructDepth, isWaitable)
	})
}

func isWaitable(typ types.Type) bool {
	_, isChannel := typ.Underlying().(*types.Chan)
	return isChannel || hasMethod(typ, "Wait")
}

// mayRetainInBackground reports whether a test with testEffects can pass a closure or a pointer to a
// third-party package or to a cell's goroutine. Its rollback does not revert that.
func (r *Runner) mayRetainInBackground(testEffects effects.Effects) bool {
	isThirdParty := func(state libmodel.State) bool {
		return !state.IsStandard() && !r.session.Workspace().RegistersVariables(string(state))
	}
	return slices.ContainsFunc(testEffects.StateWrites, isThirdParty) ||
		slices.ContainsFunc(r.listSharedUses(testEffects), func(use effects.Use) bool { return use.Access&effects.Write != 0 })
}

// maxStructDepth is the number of nested structs that containsType searches.
const maxStructDepth = 3

// containsType reports whether matches is true for typ, or for the type of a field within depth structs.
func containsType(typ types.Type, depth int, matches func(types.Type) bool) bool {
	if matches(typ) {
		return true
	}
	if pointer, isPointer := typ.Underlying().(*types.Pointer); isPointer {
		typ = pointer.Elem()
	}
	structure, isStruct := typ.Underlying().(*types.Struct)
	return isStruct && depth > 0 && slices.ContainsFunc(slices.Collect(structure.Fields()), func(field *types.Var) bool {
		return containsType(field.Type(), depth-1, matches)
	})
}

func hasMethod(typ types.Type, name string) bool {
	member, _, _ := types.LookupFieldOrMethod(typ, true, nil, name)
	return member != nil
}

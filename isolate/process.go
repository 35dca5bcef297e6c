package isolate

import (
	"slices"

	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/sliceset"
	"gotestcell/internal/wire"
)

// processScope is the part of a Transaction that covers the state of the process: the environment, the
// working directory, packages' variables and open resources.
type processScope struct {
	// isExcluded is true if later snapshots omit that state.
	isExcluded bool
	// writtenPackages, directWrites, storedValues and librarySettings are as in wire.ProcessSaveRequest.
	writtenPackages, directWrites, storedValues, librarySettings []libmodel.State
	// includesAllStandard is true for a checkpoint, since it precedes unknown code.
	includesAllStandard bool
	// mayWriteUnlisted is true if the code can write a standard state that is not in writtenPackages.
	mayWriteUnlisted bool
	// environment is the session's record of %env and %cd at the first snapshot, or nil.
	environment *wire.Environment
}

// magicStates is the process state that magics can write.
var magicStates = []libmodel.State{libmodel.Environment, libmodel.WorkingDirectory}

// newStateEffects returns the effects of code that writes states directly.
func newStateEffects(states []libmodel.State) effects.Effects {
	return effects.Effects{StateWrites: states, DirectStateWrites: states}
}

func mayOpenResources(cellEffects effects.Effects) bool {
	return cellEffects.Files != 0 || cellEffects.OpensFiles || cellEffects.AccessesEscaped
}

// includeState adds the package state that codeEffects write to later snapshots. Without it they omit the
// variables of non-standard packages, the larger standard registries, and the values that libraries store.
func (t *Transaction) includeState(codeEffects effects.Effects) {
	for _, state := range codeEffects.DirectStateWrites {
		if state.IsIrreversible() {
			t.unrestorable = append(t.unrestorable, wire.SavedVariable{Name: string(state), SkipReasons: []string{state.DescribeIrreversible()}})
		}
	}
	runsUnknownCode := codeEffects.AccessesEscaped || codeEffects.StartsGoroutines
	t.process.mayWriteUnlisted = t.process.mayWriteUnlisted || runsUnknownCode || len(codeEffects.ListVars(effects.IndirectWrite)) > 0
	t.process.writtenPackages = sliceset.Add(t.process.writtenPackages, slices.Concat(codeEffects.StateWrites, codeEffects.DynamicStateWrites)...)
	t.process.directWrites = sliceset.Add(t.process.directWrites, codeEffects.DirectStateWrites...)
	t.process.storedValues = sliceset.Add(t.process.storedValues, codeEffects.StoredValues...)
}

// mayConflict reports whether an outside goroutine may write the process state that p covers. The kernel
// does not track the goroutines of packages' initializers.
func (p *processScope) mayConflict(background []wire.GroupAccess) bool {
	hasUnknownWriters := func(state libmodel.State) bool {
		return !state.IsStandard() || slices.Contains(magicStates, state) || slices.Contains(p.librarySettings, state)
	}
	return slices.ContainsFunc(p.writtenPackages, hasUnknownWriters) ||
		slices.ContainsFunc(background, func(group wire.GroupAccess) bool { return len(group.StandardWrites) > 0 })
}

// newProcessRequest returns nil if the transaction excludes the process state.
func (t *Transaction) newProcessRequest() *wire.ProcessSaveRequest {
	if t.process.isExcluded {
		return nil
	}
	if t.process.environment == nil {
		t.process.environment = new(t.session.Environment())
	}
	t.process.librarySettings = t.session.Workspace().ListLibrarySettings()
	return &wire.ProcessSaveRequest{
		Packages: libmodel.FormatStates(t.process.writtenPackages), DirectWrites: libmodel.FormatStates(t.process.directWrites),
		StoredValues: libmodel.FormatStates(t.process.storedValues), IncludesAllStandard: t.process.includesAllStandard,
		LibrarySettings: libmodel.FormatStates(t.process.librarySettings),
		IsExact:         t.limit > 0 && !t.process.mayWriteUnlisted && !t.process.includesAllStandard,
	}
}

// listBackgroundAccess returns what the task groups of earlier cells can access.
func (t *Transaction) listBackgroundAccess() []wire.GroupAccess {
	return t.session.AddPackageAccess(t.session.ListBackgroundAccess())
}

// restoreEnvironment reverts the transaction's %env and %cd for later workers and builds.
func (t *Transaction) restoreEnvironment() {
	if t.process.environment != nil {
		t.session.ResetEnvironment(*t.process.environment)
	}
}

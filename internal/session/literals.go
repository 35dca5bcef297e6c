package session

import (
	"maps"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/engine/lower"
	"gotestcell/internal/wire"
)

// loadedLiteral is a function literal whose closures may exist in the worker.
type loadedLiteral struct {
	current *lower.LiteralVersion
	// inlineSymbols is the set of versions that units contain as closures.
	inlineSymbols map[string]bool
	// isMeasured is true if a measured copy contains it. The closures of that call the slot after any redefinition.
	isMeasured bool
}

// literalTable holds the loaded function literals, by slot.
type literalTable map[string]*loadedLiteral

// recheckLiterals returns the new versions of the literals that depend on changes, or that differ
// from isInstrumented, in order of slot.
func (t literalTable) recheckLiterals(ns *check.Namespace, changes []check.Change, isInstrumented bool) (versions []*lower.LiteralVersion) {
	changedKeys := map[string]bool{}
	for _, change := range changes {
		if change.New != nil && (change.Old == nil || change.Old.Symbol != change.New.Symbol || change.Old.Err != change.New.Err) {
			changedKeys[change.New.Key] = true
		}
	}
	isSwitched := false
	for _, literal := range t {
		isSwitched = isSwitched || literal.current.IsInstrumented != isInstrumented
	}
	if len(changedKeys) == 0 && !ns.ReplacesPackages() && !isSwitched {
		return nil
	}
	for _, slot := range slices.Sorted(maps.Keys(t)) {
		old := *t[slot].current
		old.IsInstrumented = isInstrumented
		// The cause of an error may be a definition that the last valid version does not refer to.
		if old.Err != nil || isSwitched || ns.ReplacesPackages() || slices.ContainsFunc(old.Deps, func(dep *check.Def) bool { return changedKeys[dep.Key] }) {
			if version := old.Recheck(ns); version.Symbol != old.Symbol {
				versions = append(versions, version)
			}
		}
	}
	return versions
}

// needsLifting reports whether a closure may exist whose own code is not version.
func (t literalTable) needsLifting(version *lower.LiteralVersion) bool {
	inline := t[version.Slot].inlineSymbols
	return t[version.Slot].isMeasured || len(inline) > 1 || !inline[version.Symbol]
}

// listPublications returns the slot updates for the rechecked versions, and for the literals that a
// unit adds. Version 0 makes each closure run its own code.
func (t literalTable) listPublications(rechecked, added []*lower.LiteralVersion) (publications []wire.Publication) {
	for _, version := range rechecked {
		publication := wire.Publication{Slot: version.Slot, Symbol: version.Symbol}
		if t.needsLifting(version) {
			publication.Version = lower.ParseVersion(version.Symbol)
		}
		publications = append(publications, publication)
	}
	for _, version := range added {
		if t[version.Slot] == nil { // the slot may hold a version from before removeScope
			publications = append(publications, wire.Publication{Slot: version.Slot})
		}
	}
	return publications
}

// recordVersions records the arguments of listPublications as loaded.
func (t literalTable) recordVersions(rechecked, added []*lower.LiteralVersion) {
	for _, version := range rechecked {
		t[version.Slot].current = version
	}
	for _, version := range added {
		if t[version.Slot] == nil {
			t[version.Slot] = &loadedLiteral{current: version, inlineSymbols: map[string]bool{}}
		}
		t[version.Slot].inlineSymbols[version.Symbol] = true
	}
}

// removeScope removes the stored code of scope, which has become unreachable, from the effects
// analysis and from the literals that follow redefinitions.
func (s *Session) removeScope(scope *check.IsolatedScope) {
	s.Effects().ForgetScope(scope)
	maps.DeleteFunc(s.worker.literals, func(_ string, literal *loadedLiteral) bool { return literal.current.Scope == scope })
}

package effects

import (
	"maps"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
)

// escapeSet holds the alias classes of the notebook's variables over all recorded cells. It only
// grows, because the analysis cannot determine when a library drops a reference.
type escapeSet struct {
	// classes has an entry for each origin that occurred in an aliasGroup.
	classes map[origin]*aliasClass[variableOrigin]
	// escapedVars holds the members of the escaped classes, which keep no list of their own.
	escapedVars map[origin]variableOrigin
	// retainingStates is the package state in which an escaped value may be stored.
	retainingStates map[libmodel.State]bool
}

// variableOrigin is the direct or indirect origin of a notebook variable.
type variableOrigin struct {
	origin origin
	key    string
	// scope is nil unless the variable is private to an isolated scope.
	scope *check.IsolatedScope
	// hasPointers is true if the variable has an indirect origin.
	hasPointers bool
}

func newEscapeSet() escapeSet {
	return escapeSet{
		classes:         map[origin]*aliasClass[variableOrigin]{},
		escapedVars:     map[origin]variableOrigin{},
		retainingStates: map[libmodel.State]bool{},
	}
}

// recordEscapes adds the alias groups of sum, which is the summary of code in scope, to a.escapes.
func (a *Analyzer) recordEscapes(sum *summary, scope *check.IsolatedScope) {
	for source, access := range sum.marks {
		if source.isLibrary && !source.isLeaf && access.all&written != 0 {
			for _, state := range a.listAccessedState(source, access.all) {
				a.escapes.retainingStates[state] = true
			}
		}
	}
	for _, group := range sum.aliasGroups {
		class := &aliasClass[variableOrigin]{}
		class.labels.merge(group.labels)
		for _, source := range group.origins {
			if source.variable == nil {
				continue
			}
			def := sum.vars[source.variable]
			member := variableOrigin{origin: source, key: def.Key, hasPointers: HasMutablePointers(def.Object.Type())}
			if def.IsPrivate() {
				member.scope = scope
			}
			class = class.unify(a.escapes.getClass(member))
		}
		a.escapes.propagateEscape(class)
	}
}

// listAccessedState returns the package state that access to the library memory source affects.
func (a *Analyzer) listAccessedState(source origin, access Access) []libmodel.State {
	switch {
	case source.state == "":
		return nil
	case access&importsReached != 0:
		return libmodel.ReachableState(string(source.state), a.packages.ListImports)
	}
	return []libmodel.State{source.state}
}

func (e *escapeSet) getClass(member variableOrigin) *aliasClass[variableOrigin] {
	if e.classes[member.origin] == nil {
		e.classes[member.origin] = &aliasClass[variableOrigin]{members: []variableOrigin{member}}
	}
	return e.classes[member.origin].findRoot()
}

// propagateEscape moves the members of class to e.escapedVars if it has escaped. The referents of
// an escaped variable escape too.
func (e *escapeSet) propagateEscape(class *aliasClass[variableOrigin]) {
	if !class.labels.isEscaped {
		return
	}
	members := class.members
	class.members = nil
	for _, member := range members {
		e.escapedVars[member.origin] = member
		if !member.origin.isIndirect && member.hasPointers {
			member.origin.isIndirect = true
			referents := e.getClass(member)
			referents.labels.isEscaped = true
			e.propagateEscape(referents)
		}
	}
}

// findLabels returns the labels of the alias class of source.
func (e *escapeSet) findLabels(source origin) aliasLabels {
	if class := e.classes[source]; class != nil {
		return class.findRoot().labels
	}
	return aliasLabels{}
}

// isHeldBy reports whether source, or the variable that points to it, may be stored in a state that
// isReachable accepts.
func (e *escapeSet) isHeldBy(source origin, isReachable func(libmodel.State) bool) bool {
	for _, member := range []origin{source, {variable: source.variable}} {
		for holder := range e.findLabels(member).holders {
			if isReachable(holder) {
				return true
			}
		}
	}
	return false
}

// ListValueHolders returns the standard states that may store a value of the notebook.
func (a *Analyzer) ListValueHolders() []libmodel.State {
	states := append(slices.Collect(maps.Keys(a.escapes.retainingStates)), "net")
	return a.escapes.selectRetaining(libmodel.ListValueHolders(states))
}

// selectRetaining returns those of holders in which a recorded cell may have stored a value.
func (e *escapeSet) selectRetaining(holders []libmodel.State) []libmodel.State {
	return slices.DeleteFunc(holders, func(state libmodel.State) bool { return state != libmodel.ServerHandlers && !e.retainingStates[state] })
}

// removeScope drops the escaped variables that are private to scope.
func (e *escapeSet) removeScope(scope *check.IsolatedScope) {
	maps.DeleteFunc(e.escapedVars, func(source origin, member variableOrigin) bool {
		isPrivate := scope != nil && member.scope == scope
		if isPrivate {
			delete(e.classes, source)
		}
		return isPrivate
	})
}

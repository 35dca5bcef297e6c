package isolate

import (
	"slices"

	"gotestcell/internal/analysis/check"
)

// A step that adds a method has a binding for each other method and user of the type, which retains that version of
// the type. An old step that only adds names drops those bindings, and its undo checks the dependents again. That yields
// equal symbols but new go/types objects, so the nearest earlier step with complete bindings must restore these keys too.

// completeStepCount is the number of newest steps that are not compacted, and so are undone without a type check.
const completeStepCount = 8

// canCompact reports whether unbinding the names that step has just declared reverts all its other changes of the namespace.
func (u *UndoStack) canCompact(step *UndoStep) bool {
	namespace := u.session.Namespace()
	var hasRecheck, hasRecheckedType bool
	for key, old := range step.bindings {
		if old == nil {
			continue
		}
		if !namespace.Get(key).IsRecheckOf(old) {
			return false
		}
		hasRecheck = true
		hasRecheckedType = hasRecheckedType || old.Kind == check.Type
	}
	if !hasRecheckedType {
		return !hasRecheck // a recheck then has another cause than a new method, such as a reloaded package
	}
	// A variable with a TypeSource does not migrate, so it needs the objects of its types back.
	isSuperseded := func(dep *check.Def) bool { return step.bindings[dep.Key] == dep }
	for def := range namespace.AllDefs() {
		if def.TypeSource != nil && def.Key != check.LastResult && slices.ContainsFunc(def.Deps, isSuperseded) {
			return false
		}
	}
	return true
}

// compactOldStep compacts the newest step before the last completeStepCount, if it can.
func (u *UndoStack) compactOldStep() {
	index := len(u.steps) - 1 - completeStepCount
	if index < 0 || !u.steps[index].isCompactable || u.steps[index].isCompacted {
		return
	}
	step := u.steps[index]
	for _, earlier := range slices.Backward(u.steps[:index]) {
		if !earlier.isCompacted {
			for key, def := range step.bindings {
				u.addBinding(&earlier.savepoint, key, def)
			}
			break
		}
	}
	u.releaseBindings(&step.savepoint)
	addedKeys := map[string]*check.Def{} // a map does not shrink, so this is a new one
	for key, def := range step.bindings {
		if def == nil {
			addedKeys[key] = nil
		}
	}
	step.isCompacted = true
	step.needsCheck = len(addedKeys) < len(step.bindings)
	step.bindings = addedKeys
}

package check

import "slices"

// applyOverride makes the new definition def a redefinition of the notebook's function of the same
// name, if n's scope overrides it. It then has no owner, so that no output promotes it.
func (n *Namespace) applyOverride(def *Def) {
	scope := n.isolatedScope
	if scope == nil || !scope.Overrides || def.Kind != Func || slices.Contains(scope.Outputs, def.Name) {
		return
	}
	if overridden := n.Get(def.Name); overridden != nil && overridden.Kind == Func {
		def.Key = def.Name
		def.owner = nil
		scope.Inputs = append(slices.Clip(scope.Inputs), def.Name) // in scope even with HidesParent
	}
}

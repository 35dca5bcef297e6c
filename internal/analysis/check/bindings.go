package check

import (
	"go/types"
	"maps"
)

// DiffBindings returns, for each key whose definition in the root namespace n differs from the one in
// bindings, the latter. bindings is an earlier result of CopyBindings.
func (n *Namespace) DiffBindings(bindings map[string]*Def) map[string]*Def {
	differences := maps.Clone(bindings)
	for key, def := range n.defs {
		differences[key] = bindings[key]
		if def == bindings[key] {
			delete(differences, key)
		}
	}
	return differences
}

// CopyBindings returns the definitions of the root namespace n, by key.
func (n *Namespace) CopyBindings() map[string]*Def { return maps.Clone(n.defs) }

// ForkWithBindings is Rebind without a type check. The result must be a state that n has had before.
func (n *Namespace) ForkWithBindings(bindings map[string]*Def) *Namespace {
	fork := n.Fork()
	maps.Copy(fork.defs, bindings)
	// The definitions of a type share their object if they differ only in the bodies of methods.
	for _, def := range bindings {
		if def == nil {
			continue
		}
		if name, isType := def.Object.(*types.TypeName); isType && def.Kind == Type {
			fork.typeDefs[name] = def
		}
	}
	return fork
}

package check

import (
	"cmp"
	"go/token"
	"go/types"
	"iter"
	"maps"
	"slices"
	"weak"

	"gotestcell/internal/graph"
)

// Packages resolves imports.
type Packages interface {
	types.Importer
	// StdPackages returns the paths of the standard packages with this name.
	StdPackages(name string) []string
}

// Namespace is the notebook's symbol table. A fork stores its changes separately from its parent,
// which must not change while the fork is in use. Forks of one namespace are not safe for concurrent
// use.
type Namespace struct {
	*sharedState
	parent        *Namespace
	isolatedScope *IsolatedScope
	// replacesPackages is true for a result of ReplacePackages.
	replacesPackages bool

	defs map[string]*Def // by key; a nil value deletes the parent's entry
	// committedKeys are those that forks have committed to this namespace since TakeCommittedKeys.
	committedKeys map[string]bool
	// dependents maps a key to the keys whose current or earlier definitions refer to it.
	dependents map[string]map[string]bool
	// typeDefs and weakTypeDefs include superseded types, because their values may still exist.
	typeDefs map[*types.TypeName]*Def

	// summary is set by Summarize. In a summary, summarizedCount is the number of summarized namespaces that it covers.
	summary         *Namespace
	summarizedCount int
}

// sharedState is the state common to all forks of a namespace.
type sharedState struct {
	fset     *token.FileSet
	packages Packages
	// pkg is the package of every notebook object, so that unexported names are accessible across
	// cells. Each go/types pass repopulates its scope.
	pkg      *types.Package
	storages map[string]*Storage
	// layoutOrigins maps the qualified name of a type in a reloaded package to that of its earliest
	// version with the same layout.
	layoutOrigins map[string]string
	// weakTypeDefs has the superseded types of the root namespace that have or refer to methods.
	weakTypeDefs map[weak.Pointer[types.TypeName]]weak.Pointer[Def]
}

// IsolatedScope is a child scope whose declarations are private, and may shadow the notebook's.
type IsolatedScope struct {
	// ID is the key prefix that distinguishes the scope's definitions from others of the same name.
	ID string
	// Outputs are the names that are declared in the notebook's scope instead.
	Outputs []string
	// HidesParent makes the notebook's names inaccessible, except for Inputs.
	HidesParent bool
	Inputs      []string
	// Overrides makes a function that has the name of one of the notebook's replace it for all callers.
	Overrides bool
	// RollsBackProcess is true if closing the scope restores the state of the process.
	RollsBackProcess bool
}

// NewNamespace returns an empty namespace. Cells and packages must have their positions in fset.
func NewNamespace(fset *token.FileSet, packages Packages) *Namespace {
	shared := &sharedState{
		fset: fset, packages: packages, pkg: types.NewPackage("main", "main"), storages: map[string]*Storage{},
		weakTypeDefs: map[weak.Pointer[types.TypeName]]weak.Pointer[Def]{},
	}
	empty := (&Namespace{sharedState: shared}).Fork()
	empty.parent = nil
	return empty
}

// Fork returns a child namespace that is initially equal to n.
func (n *Namespace) Fork() *Namespace {
	return &Namespace{
		sharedState: n.sharedState, parent: n, isolatedScope: n.isolatedScope,
		defs: map[string]*Def{}, dependents: map[string]map[string]bool{}, typeDefs: map[*types.TypeName]*Def{},
	}
}

// NewIsolatedScope returns a fork in which declarations are private to isolatedScope.
func (n *Namespace) NewIsolatedScope(isolatedScope IsolatedScope) *Namespace {
	fork := n.Fork()
	fork.isolatedScope = &isolatedScope
	return fork
}

// Parent returns the namespace that n was forked from.
func (n *Namespace) Parent() *Namespace { return n.parent }

// IsolatedScope returns n's isolated scope, or nil for the notebook's scope.
func (n *Namespace) IsolatedScope() *IsolatedScope { return n.isolatedScope }

// TakeCommittedKeys returns the keys that may have been rebound in n since the last call.
func (n *Namespace) TakeCommittedKeys() map[string]bool {
	keys := n.committedKeys
	n.committedKeys = nil
	return keys
}

// Commit merges a fork's changes into its parent.
func (n *Namespace) Commit() {
	n.parent.summary = nil
	if n.parent.parent == nil {
		n.parent.releaseSupersededDefs(n.defs)
	}
	if n.parent.committedKeys == nil {
		n.parent.committedKeys = map[string]bool{}
	}
	for key, def := range n.defs {
		n.parent.defs[key] = def
		n.parent.committedKeys[key] = true
		if def == nil && n.parent.parent == nil {
			delete(n.parent.defs, key)
		}
	}
	for key, dependents := range n.dependents {
		for referrer := range dependents {
			n.parent.addDependent(key, referrer)
		}
	}
	maps.Copy(n.parent.typeDefs, n.typeDefs)
}

// FileSet holds the positions of all cells and packages.
func (n *Namespace) FileSet() *token.FileSet { return n.fset }

// Package is the package of every object that the notebook declares.
func (n *Namespace) Package() *types.Package { return n.pkg }

// Lookup returns the definition that name resolves to in a cell, or nil.
func (n *Namespace) Lookup(name string) *Def {
	if scope := n.isolatedScope; scope != nil {
		if def := n.Get(n.makeKey(name)); def != nil && def.owner == scope {
			return n.resolveShadowing(def)
		}
		if scope.HidesParent && !slices.Contains(scope.Inputs, name) {
			return nil
		}
	}
	return n.resolveShadowing(n.Get(name))
}

// Get returns the current definition under a key, or nil.
func (n *Namespace) Get(key string) *Def {
	for layer := n.getLayer(); layer != nil; layer = layer.parent.getLayer() {
		if def, ok := layer.defs[key]; ok {
			return def
		}
	}
	return nil
}

// FindLatestDef returns the current definition under def.Key if it is valid and has the symbol of def, and
// otherwise def. Two versions of a type with one symbol can differ in the bodies of their methods.
func (n *Namespace) FindLatestDef(def *Def) *Def {
	if latest := n.Get(def.Key); latest != nil && latest.Symbol == def.Symbol && latest.Err == nil {
		return latest
	}
	return def
}

// makeKey returns the key under which a cell declares name.
func (n *Namespace) makeKey(name string) string {
	if scope := n.isolatedScope; scope != nil && name != LastResult && !slices.Contains(scope.Outputs, name) {
		return scope.ID + ":" + name
	}
	return name
}

// AllDefs yields every current definition, methods and private ones included, in unspecified order.
func (n *Namespace) AllDefs() iter.Seq[*Def] {
	return func(yield func(*Def) bool) {
		seen := map[string]bool{}
		for layer := n.getLayer(); layer != nil; layer = layer.parent.getLayer() {
			for key, def := range layer.defs {
				if !seen[key] && def != nil && def.Name != "" && !yield(def) {
					return
				}
				if layer.parent != nil {
					seen[key] = true
				}
			}
		}
	}
}

// ListDefs returns AllDefs in order of key.
func (n *Namespace) ListDefs() []*Def {
	return slices.SortedFunc(n.AllDefs(), func(a, b *Def) int { return cmp.Compare(a.Key, b.Key) })
}

// ListVisibleDefs returns the definitions that an identifier in a cell can resolve to.
func (n *Namespace) ListVisibleDefs() []*Def {
	return slices.DeleteFunc(n.ListDefs(), func(def *Def) bool { return def.Kind == Method || n.Lookup(def.Name) != def })
}

// Change is a key whose definition differs between a fork and its parent. Either side may be nil.
type Change struct{ Old, New *Def }

// ListChanges returns the differences between a fork and its parent, sorted by key.
func (n *Namespace) ListChanges() []Change {
	var changes []Change
	for _, key := range slices.Sorted(maps.Keys(n.defs)) {
		if old := n.parent.Get(key); old != n.defs[key] {
			changes = append(changes, Change{Old: old, New: n.defs[key]})
		}
	}
	return changes
}

// LookupTypeDef returns the definition of a notebook type, current or not, and nil for any other type.
func (n *Namespace) LookupTypeDef(name *types.TypeName) *Def {
	for layer := n.getLayer(); layer != nil; layer = layer.parent.getLayer() {
		if def := layer.typeDefs[name]; def != nil {
			return def
		}
	}
	return n.lookupWeakTypeDef(name)
}

// ForkWithTypes returns a fork in which LookupTypeDef finds the types that defs depend on, even those
// of a fork that has been discarded.
func (n *Namespace) ForkWithTypes(defs []*Def) *Namespace {
	fork := n.Fork()
	fork.addTypeDefs(graph.Reach(defs, (*Def).Dependencies))
	return fork
}

func (n *Namespace) addTypeDefs(defs []*Def) {
	for _, def := range defs {
		if name, ok := def.Object.(*types.TypeName); ok && n.LookupTypeDef(name) == nil {
			n.typeDefs[name] = def
		}
	}
}

func (n *Namespace) addDependent(key, referrer string) {
	if n.dependents[key] == nil {
		n.dependents[key] = map[string]bool{}
	}
	n.dependents[key][referrer] = true
}

// listDependents returns the keys whose current definition refers to key. A type is a dependent of
// its methods, because a new method creates a new version of the type.
func (n *Namespace) listDependents(key string) []string {
	var dependents []string
	for layer := n.getLayer(); layer != nil; layer = layer.parent.getLayer() {
		for referrer := range layer.dependents[key] {
			if def := n.Get(referrer); def != nil && slices.Contains(def.listReferencedKeys(), key) {
				dependents = append(dependents, referrer)
			}
		}
	}
	if def := n.Get(key); def != nil && def.Kind == Method {
		dependents = append(dependents, def.source.receiver)
	}
	slices.Sort(dependents)
	return dependents
}

// listReferencedKeys returns the keys that d depends on.
func (d *Def) listReferencedKeys() []string {
	if d.source != nil {
		return slices.Collect(maps.Values(d.source.refs))
	}
	keys := make([]string, len(d.Deps))
	for i, dep := range d.Deps {
		keys[i] = dep.Key
	}
	return keys
}

func (s *sharedState) internStorage(id string) *Storage {
	if s.storages[id] == nil {
		s.storages[id] = &Storage{ID: id}
	}
	return s.storages[id]
}

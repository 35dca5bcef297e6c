package effects

import (
	"maps"
	"math/bits"

	"gotestcell/internal/analysis/libmodel"
)

// aliasLabels are the properties that all members of an alias class share.
type aliasLabels struct {
	// isEscaped is true if library code can reach the class.
	isEscaped bool
	// holders is the package state that may store the class, so that a goroutine can reach it through no
	// variable. It has anyHolder if that state is unknown.
	holders map[libmodel.State]bool
	// states is the package state that the class points into.
	states map[libmodel.State]bool
	// files is the access that the file handles in the class permit.
	files libmodel.FileAccess
}

const anyHolder libmodel.State = ""

func (l *aliasLabels) addHolder(state libmodel.State) {
	if l.holders == nil {
		l.holders = map[libmodel.State]bool{}
	}
	l.holders[state] = true
}

func (l *aliasLabels) merge(other aliasLabels) {
	l.isEscaped = l.isEscaped || other.isEscaped
	for state := range other.holders {
		l.addHolder(state)
	}
	l.files |= other.files
	for state := range other.states {
		l.addState(state)
	}
}

func (l *aliasLabels) addState(state libmodel.State) {
	if l.states == nil {
		l.states = map[libmodel.State]bool{}
	}
	l.states[state] = true
}

func (l *aliasLabels) count() int {
	count := len(l.states) + len(l.holders) + bits.OnesCount8(uint8(l.files))
	if l.isEscaped {
		count++
	}
	return count
}

// aliasGroup is a set of origins that some code can make reachable from each other.
type aliasGroup struct {
	origins []origin
	labels  aliasLabels
}

// aliasClass is a node of a union-find forest. Only the members and labels of a root are valid.
type aliasClass[M any] struct {
	parent  *aliasClass[M]
	members []M
	labels  aliasLabels
}

func (c *aliasClass[M]) findRoot() *aliasClass[M] {
	for c.parent != nil {
		if c.parent.parent != nil { // path halving
			c.parent = c.parent.parent
		}
		c = c.parent
	}
	return c
}

// unify merges the smaller of the two classes into the larger, and returns the root.
func (c *aliasClass[M]) unify(other *aliasClass[M]) *aliasClass[M] {
	root := c.findRoot()
	child := other.findRoot()
	if root == child {
		return root
	}
	if len(root.members) < len(child.members) {
		root, child = child, root
	}
	root.members = append(root.members, child.members...)
	root.labels.merge(child.labels)
	*child = aliasClass[M]{parent: root}
	return root
}

// markEscaped records that library code can reach value from now on, and may store it in holders.
func markEscaped(value pointsToSet, holders ...libmodel.State) {
	for loc := range value {
		loc.labels.isEscaped = true
		for _, state := range holders {
			loc.labels.addHolder(state)
		}
		loc.isAliasRoot = true
	}
}

func (l *location) addAliases(aliases pointsToSet) {
	if l.aliases == nil {
		l.aliases = pointsToSet{}
	}
	maps.Copy(l.aliases, aliases)
}

// aliasKey is the key of a location that only connects aliases. A call site can have several.
type aliasKey struct {
	site  any
	index int
}

// linkAliases records that the call at key.site may store the memory of values in each other.
func (s *solver) linkAliases(key aliasKey, values pointsToSet) *location {
	link := s.getLocation(key)
	link.isAliasRoot = true
	link.addAliases(values)
	link.addAliases(load(values))
	return link
}

// computeAliasGroups partitions the origins by the connected components of the points-to graph.
// It traverses the graph from the origins, the results and the alias roots, so a temporary that
// merely points to two values does not connect them. Library memory labels a component without
// joining it, and unknown memory does neither.
func (s *solver) computeAliasGroups() []aliasGroup {
	classes := map[*location]*aliasClass[origin]{}
	var queue []*location
	getClass := func(loc *location) *aliasClass[origin] {
		if classes[loc] == nil {
			class := &aliasClass[origin]{}
			class.labels.merge(loc.labels)
			if loc == s.results {
				class.members = []origin{{param: resultParam}}
			} else if loc.origin.variable != nil || (loc.origin.param > 0 && !loc.origin.isIndirect) {
				class.members = []origin{loc.origin}
			}
			classes[loc] = class
			queue = append(queue, loc)
		}
		return classes[loc].findRoot()
	}
	connect := func(from *location, targets pointsToSet) {
		for target := range targets {
			switch {
			case target.origin.isLibrary:
				labels := &getClass(from).labels
				labels.isEscaped = true
				if target.origin.state != "" {
					labels.addState(target.origin.state)
					labels.addHolder(target.origin.state)
				}
			case s.isAliasTracked(target):
				getClass(from).unify(getClass(target))
			}
		}
	}

	for _, loc := range s.locations {
		if (loc == s.results || loc.isAliasRoot || !loc.isLocal()) && s.isAliasTracked(loc) {
			getClass(loc)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		loc := queue[0]
		connect(loc, loc.aliases)
		// A variable does not escape with its referents, so those connect to its indirect location.
		if indirect := s.locationsByKey[loc]; indirect != nil && loc.origin.variable != nil {
			connect(indirect, loc.targets)
		} else {
			connect(loc, loc.targets)
		}
	}

	var groups []aliasGroup
	for _, loc := range s.locations {
		class := classes[loc]
		if class != nil && class.parent == nil && (len(class.members) > 1 || (len(class.members) == 1 && class.labels.count() > 0)) {
			groups = append(groups, aliasGroup{class.members, class.labels})
		}
	}
	return groups
}

// isAliasTracked reports whether loc can be a member of an alias class. A variable of type error
// cannot: one err is assigned by unrelated calls, and would connect all of their results.
func (s *solver) isAliasTracked(loc *location) bool {
	if loc.origin.variable != nil {
		return !libmodel.IsErrorType(s.summary.vars[loc.origin.variable].Object.Type())
	}
	return loc.isLocal() || loc.origin.param > 0
}

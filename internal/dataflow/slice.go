// Package dataflow answers which executions depend on which, from a history.Log.
//
// Slice computes a backward program slice: the transitive closure of the use-def edges from some
// root executions. Dependents computes the forward slice. Both visit each version once, so they
// take time linear in the size of the log. Everything else in the package is a client of the two:
//
//   - Replay slices a live log from the current variables and process state, and removes the
//     dependents of any execution that cannot safely run again.
//   - A Watch is the slice of a test result. The Tracker invalidates it when a resource in it
//     changes, and compares digests of the written variables first (early cutoff), so that a write
//     of equal values invalidates nothing.
//   - Dependencies is the stored form of a Watch, which is validated without a session.
//   - A CellGraph orders the cells as the notebook does, and its scheduler runs the stale ones: all of
//     them, or those in the static slice of one cell.
package dataflow

import (
	"slices"

	"gotestcell/internal/history"
)

// Slice returns roots and the executions that they depend on, in order. Running their cells in a
// new session gives the roots the same values as running all cells. Where the log cannot show that
// an execution is irrelevant, the slice includes it.
func Slice(log *history.Log, roots ...*history.Execution) []*history.Execution {
	fileNames := newFileNameIndex()
	hasUnchecked := false
	closure := newClosure(func(history.Read) bool { return true })
	closure.onAdd = func(execution *history.Execution) {
		fileNames.add(execution.Literals)
		hasUnchecked = hasUnchecked || execution.IsUnchecked
	}
	isRemovedFromSlice := func(declaration *history.Version) bool { return closure.contains(declaration.Writer) }
	// An implicit dependency has no use-def edge. An unchecked cell may depend on another one, and
	// on any file, such as the source of a package.
	isImplicitDependency := func(execution *history.Execution) bool {
		writesFiles := execution.OutputNames != nil
		return execution.ChangesProcess ||
			(hasUnchecked && (execution.IsUnchecked || writesFiles)) ||
			(writesFiles && fileNames.matchesAny(execution.OutputNames)) ||
			slices.ContainsFunc(execution.Removals, isRemovedFromSlice)
	}

	isRoot := map[*history.Execution]bool{}
	for _, root := range roots {
		isRoot[root] = true
	}
	candidates := slices.Compact(sortByIndex(slices.Concat(log.Executions(), roots)))
	for _, execution := range slices.Backward(candidates) {
		if isRoot[execution] || (len(closure.members) > 0 && isImplicitDependency(execution)) {
			closure.addExecution(execution)
			closure.expand()
		}
	}
	return closure.listMembers()
}

// closure is a worklist traversal of use-def edges, to which roots can be added at any time.
type closure struct {
	// follows selects the edges to traverse. onAdd, if set, is called once for each member, and may
	// add more roots.
	follows func(history.Read) bool
	onAdd   func(*history.Execution)

	members  map[*history.Execution]bool
	visited  map[*history.Version]bool
	worklist []*history.Execution
}

func newClosure(follows func(history.Read) bool) *closure {
	return &closure{follows: follows, members: map[*history.Execution]bool{}, visited: map[*history.Version]bool{}}
}

func (c *closure) contains(execution *history.Execution) bool { return c.members[execution] }

func (c *closure) addExecution(execution *history.Execution) {
	if execution != nil && !c.members[execution] {
		c.members[execution] = true
		c.worklist = append(c.worklist, execution)
	}
}

// addVersion adds the writers of version, which may be nil, and of the versions that it updates.
func (c *closure) addVersion(version *history.Version) {
	for ; version != nil && !c.visited[version]; version = version.Previous {
		c.visited[version] = true
		c.addExecution(version.Writer)
	}
}

// expand adds the dependencies of all members.
func (c *closure) expand() {
	for len(c.worklist) > 0 {
		execution := c.worklist[0]
		c.worklist = c.worklist[1:]
		for _, read := range execution.Reads {
			if c.follows(read) {
				c.addVersion(read.Version)
			}
		}
		if c.onAdd != nil {
			c.onAdd(execution)
		}
	}
}

// listMembers returns the members in order of execution.
func (c *closure) listMembers() []*history.Execution {
	members := make([]*history.Execution, 0, len(c.members))
	for member := range c.members {
		members = append(members, member)
	}
	return sortByIndex(members)
}

func sortByIndex(executions []*history.Execution) []*history.Execution {
	slices.SortFunc(executions, func(a, b *history.Execution) int { return a.Index - b.Index })
	return executions
}

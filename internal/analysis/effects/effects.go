// Package effects computes which notebook variables, package state and files code can read and write.
// The result is an over-approximation, and no code runs.
//
// The algorithm has three parts.
//
// An inclusion-based points-to analysis (solver.go) runs over one function or cell. It is
// flow-insensitive and field-insensitive, has one abstract location per variable and allocation
// site, and iterates to a fixed point.
//
// Its result is a summary (summary.go) in terms of the memory that exists on entry. Summaries are
// computed bottom-up over the strongly connected components of the call graph, cached by symbol,
// and instantiated at each call site. Package libmodel supplies those of library functions.
//
// A query (query.go) adds what no summary can resolve. A dynamic call is matched by signature or
// method name against the closures and methods of the recorded cells (callees.go), and those of the
// local packages (local_packages.go). A call that libmodel does not constrain may read, write or call
// the escape set (escape.go): all that was passed to a library that may retain it, stored in a
// library's variable, or sent on a channel.
// Aliases of an escaped value escape with it; a union-find over the recorded cells tracks them.
//
// Recording a cell costs time proportional to the code that it can call. A query is linear in the
// number of summaries and escaped variables that it reaches.
package effects

import (
	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
)

// Access is a set of operations on a variable.
type Access uint64

// The kinds of access.
const (
	Read Access = 1 << iota
	// Assign writes the variable itself, or a field or array element in it. A declaration assigns.
	Assign
	// IndirectWrite writes memory that is reachable from the variable, and so possibly from its aliases.
	IndirectWrite

	// The remaining bits occur only in summaries.

	// formatted passes the memory to a library that only reads it, but calls methods such as String.
	formatted
	// dispatched makes a dynamic call through the memory. If that has escaped, the callee is unknown library code.
	dispatched
	// importsReached is set on the state of a non-standard package whose code is called.
	importsReached
	// resourcesUsed lets a library use the files and connections in the memory, or overwrites their owners.
	resourcesUsed
	// skippedRead and skippedWrite replace the accesses of a region that has not run, and delayed is set on
	// those that can happen after their call; see FindUnused.
	skippedRead
	skippedWrite
	delayed

	Write = Assign | IndirectWrite
)

// Use is the access of some code to one variable.
type Use struct {
	// Var is the namespace's version of the variable. A stored closure may use one that no name is bound to.
	Var    *check.Def
	Access Access
	// Async is the subset of Access that goroutines started by the code can perform.
	Async Access
	// ViaDynamicCall is true if the code uses the variable only through the escape set, or through a
	// closure or method that merely matches the signature or name of a dynamic call.
	ViaDynamicCall bool
	// WritesViaDynamicCall is ViaDynamicCall for the writes alone.
	WritesViaDynamicCall bool
	// UsesResources is false if the code leaves the files and connections that the variable holds as they are.
	UsesResources bool
	// WritesNoFiles is true if the code can only read the files and databases that the variable holds.
	WritesNoFiles bool
}

// Effects is the result of a query.
type Effects struct {
	// Uses are sorted by key.
	Uses []Use
	// Funcs are the functions and methods that can be called, directly or dynamically, sorted by key.
	Funcs []*check.Def
	// StateReads and StateWrites are the package state that can be read and written, sorted.
	StateReads, StateWrites []libmodel.State
	// DirectStateWrites is the subset of StateWrites that the code writes other than through the imports
	// of a non-standard package, unsorted. AsyncStateWrites is the part of it that its goroutines write.
	DirectStateWrites, AsyncStateWrites []libmodel.State
	// DynamicStateWrites are the third-party packages whose exported variables the notebook has named, if the code
	// makes a dynamic call. Their source is not analyzed, so any such call may write them. Only a rollback uses it.
	DynamicStateWrites []libmodel.State
	// StoredValues is the standard state that may hold the only reference to a value that the code writes.
	StoredValues []libmodel.State
	// External is the union of the libmodel.ExternalTraits of the functions that it can call.
	External libmodel.Traits
	// Files is the file access, including that through handles that earlier cells opened.
	Files libmodel.FileAccess
	// OpensFiles is true if the model knows that the code can open a file or a pipe.
	OpensFiles bool
	// StartsGoroutines is true if the code, or a library that it calls, can start a goroutine.
	StartsGoroutines bool
	// AccessesEscaped is true if the code can run unknown library code, which may read, write or call
	// the escape set. Uses and Funcs include that set.
	AccessesEscaped bool
}

// ListVars returns the variables whose use includes any bit of access.
func (e Effects) ListVars(access Access) []*check.Def {
	var vars []*check.Def
	for _, use := range e.Uses {
		if use.Access&access != 0 {
			vars = append(vars, use.Var)
		}
	}
	return vars
}

// ListConcurrentlyAccessed returns the variables that must not be written while the code's
// goroutines run: those that they write, and those that contain a map that they read.
func (e Effects) ListConcurrentlyAccessed() []*check.Def {
	var vars []*check.Def
	for _, use := range e.Uses {
		if use.Async&Write != 0 || (use.Async != 0 && mayContainMap(use.Var.Object.Type())) {
			vars = append(vars, use.Var)
		}
	}
	return vars
}

// Analyzer answers queries about one notebook. It is not safe for concurrent use.
type Analyzer struct {
	packages Packages
	// summaries are keyed by symbol, which is a hash of a function and all that it calls.
	summaries map[string]*summary
	// funcVars is the set of the variables in summaries.
	funcVars map[*check.Storage]bool
	// namedPackages is the set of the third-party packages of which a summary names a variable.
	namedPackages map[libmodel.State]bool
	// assignmentCounts counts the recorded cells that assign each variable.
	assignmentCounts map[*check.Storage]int
	// lastCell caches the summary of the most recently analyzed cell.
	lastCell *summary
	// synchronousOrigins is empty except during the analysis of a backgroundPart, whose otherOrigins it is.
	synchronousOrigins []string
	// observation is nil except during FindUnused.
	observation *observation
	// backgroundCells caches the summaries for ListAsyncAccess.
	backgroundCells map[*check.Cell]*backgroundCell
	callees         calleeIndex
	locals          localPackages
	escapes         escapeSet
}

// New returns an analyzer with no recorded cells.
func New(packages Packages) *Analyzer {
	return &Analyzer{
		packages: packages, summaries: map[string]*summary{}, funcVars: map[*check.Storage]bool{},
		callees: newCalleeIndex(), locals: localPackages{calleeIndex: newCalleeIndex()}, escapes: newEscapeSet(),
		namedPackages: map[libmodel.State]bool{}, assignmentCounts: map[*check.Storage]int{},
	}
}

// RecordCell adds the closures, methods and escaping values of a cell that is about to run, so that later queries reach them.
func (a *Analyzer) RecordCell(cell *check.Cell) {
	summaries := a.collectSummaries(cell)
	a.countAssignments(summaries[0])
	a.callees.add(a.collectCallees(cell, summaries))
	for _, sum := range summaries {
		a.recordEscapes(sum, cell.Namespace.IsolatedScope())
	}
	if cell.Namespace.IsolatedScope() == nil {
		a.evictSupersededSummaries(cell.Namespace.ListChanges())
	}
}

// evictSupersededSummaries removes from the cache the functions that changes replace, since a summary retains its definition.
func (a *Analyzer) evictSupersededSummaries(changes []check.Change) {
	for _, change := range changes {
		if change.New.IsRecheckOf(change.Old) && change.New.Symbol != change.Old.Symbol {
			delete(a.summaries, change.Old.Symbol)
		}
	}
}

// RecordTest adds the closures and escaping values of test, which has run in ns and whose rollback may
// have left some of them reachable.
func (a *Analyzer) RecordTest(ns *check.Namespace, test *check.Def) {
	summaries := a.collectTestSummaries([]*check.Def{test})
	a.callees.add(a.addFuncValues(newCalleeSet(test.Symbol, ns.IsolatedScope()), summaries))
	for _, sum := range summaries {
		a.recordEscapes(sum, ns.IsolatedScope())
	}
}

// RecordLiteral adds a new version of a function literal, which its existing closures run from now on.
// symbol identifies the version, and scope is that of the cell that contains the literal.
func (a *Analyzer) RecordLiteral(literal *check.Literal, symbol string, scope *check.IsolatedScope) {
	set := newCalleeSet(symbol, scope)
	set.addFuncValue(a.summarizeFuncValue(&literal.TypedSyntax, literal.Node), literal.Info.TypeOf(literal.Node))
	a.callees.add(set)
}

// ForgetScope drops the closures, methods and private variables of the cells of scope, none of which is reachable any more.
func (a *Analyzer) ForgetScope(scope *check.IsolatedScope) {
	a.callees.removeScope(scope)
	a.escapes.removeScope(scope)
}

// AnalyzeCell returns the effects of running the statements of cell and displaying its result.
func (a *Analyzer) AnalyzeCell(cell *check.Cell) Effects {
	return a.AnalyzeCellIn(cell.Namespace, cell)
}

// AnalyzeCellIn is AnalyzeCell for a cell that is still running, and so calls the current functions of ns.
func (a *Analyzer) AnalyzeCellIn(ns *check.Namespace, cell *check.Cell) Effects {
	q := a.newQuery(ns)
	q.cell = cell
	q.addSummary(a.summarizeCell(cell), callPath{})
	return q.computeEffects()
}

// AnalyzeFuncs returns the effects of calling the functions and methods in defs. It skips other kinds of definition.
func (a *Analyzer) AnalyzeFuncs(ns *check.Namespace, defs []*check.Def) Effects {
	q := a.newQuery(ns)
	q.testSummaries = a.collectTestSummaries(defs)
	for _, def := range defs {
		if hasBody(def) {
			q.funcs[def.Symbol] = def
			q.addSummary(a.summarizeFunc(def), callPath{})
		}
	}
	return q.computeEffects()
}

// AnalyzeStoredCode returns the effects of every closure and method that a value may hold. Uses omits
// the variables that only library code can access.
func (a *Analyzer) AnalyzeStoredCode(ns *check.Namespace) Effects {
	q := a.newQuery(ns)
	q.omitsEscapedVars = true
	q.enqueueCall(dynamicCall{target: anyCallee})
	return q.computeEffects()
}

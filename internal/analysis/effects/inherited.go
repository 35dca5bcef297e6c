package effects

import (
	"maps"
	"slices"

	"gotestcell/internal/analysis/check"
)

// A summary omits the variables that only its static callees use. Otherwise a chain of functions that
// each have their own variable would take quadratic time and space. The marks of a variable that it
// does have include those of its callees.

// A staticCallee is a function that some code can reach by static calls.
type staticCallee struct {
	def *check.Def
	summaryVisit
}

// listStaticCallees returns the transitive static callees of root, each with the path of root, made asynchronous
// by any goroutine in between. It lists a callee for which isBoundary is true, but does not follow its calls.
func (a *Analyzer) listStaticCallees(root summaryVisit, isBoundary func(summaryVisit) bool) (callees []staticCallee) {
	visited := map[summaryVisit]bool{}
	addCallees := func(caller summaryVisit) {
		for symbol, def := range caller.summary.funcs {
			callee := summaryVisit{a.summarizeFunc(def), caller.path}
			callee.path.isAsync = callee.path.isAsync || caller.summary.asyncFuncs[symbol]
			if !visited[callee] {
				visited[callee] = true
				callees = append(callees, staticCallee{def, callee})
			}
		}
	}
	addCallees(root)
	for i := 0; i < len(callees); i++ {
		if !isBoundary(callees[i].summaryVisit) {
			addCallees(callees[i].summaryVisit)
		}
	}
	return callees
}

// listNewCallees returns the static callees of root that q must add. It omits those below a callee that q has
// added on the same path, so a query of many functions takes linear time.
func (q *query) listNewCallees(root summaryVisit) []staticCallee {
	callees := q.analyzer.listStaticCallees(root, func(callee summaryVisit) bool { return q.addedCallees[callee] })
	isRedefined := func(callee staticCallee) bool { return q.findCurrentVersion(callee.def).Symbol != callee.def.Symbol }
	if slices.ContainsFunc(callees, isRedefined) { // that affects all variables of root
		return q.analyzer.listStaticCallees(root, func(summaryVisit) bool { return false })
	}
	for _, callee := range callees {
		q.addedCallees[callee.summaryVisit] = true
	}
	return callees
}

// forEachVariableMark calls visit for each access of c to a notebook variable.
func (c staticCallee) forEachVariableMark(visit func(origin, marks)) {
	for source, access := range c.summary.marks {
		if c.path.isAsync {
			access.async = access.all
		}
		if source.variable != nil {
			visit(source, access)
		}
	}
}

// includeCalleeVars returns sum, or a copy that also has the variables of callees.
func includeCalleeVars(sum *summary, callees []staticCallee) *summary {
	if len(callees) == 0 {
		return sum
	}
	complete := *sum
	complete.marks = maps.Clone(sum.marks)
	complete.vars = map[*check.Storage]*check.Def{}
	for _, callee := range callees {
		callee.forEachVariableMark(func(source origin, access marks) {
			complete.marks[source] = complete.marks[source].union(access)
			complete.vars[source.variable] = callee.summary.vars[source.variable]
		})
	}
	maps.Copy(complete.vars, sum.vars)
	return &complete
}

// applyCalleeMarks adds the marks of the static callees to the variables that the solver has a location
// for, and so to the memory that the analyzed code stores in them.
func (s *solver) applyCalleeMarks() {
	var shared []*check.Storage
	for variable := range s.summary.vars {
		if s.analyzer.funcVars[variable] {
			shared = append(shared, variable)
		}
	}
	if shared == nil {
		return
	}
	hasAllShared := func(callee summaryVisit) bool {
		return !slices.ContainsFunc(shared, func(variable *check.Storage) bool { return callee.summary.vars[variable] == nil })
	}
	inherited := map[origin]marks{}
	for _, callee := range s.analyzer.listStaticCallees(summaryVisit{summary: s.summary}, hasAllShared) {
		callee.forEachVariableMark(func(source origin, access marks) {
			if s.summary.vars[source.variable] != nil {
				inherited[source] = inherited[source].union(access)
			}
		})
	}
	for source, access := range inherited {
		bound := s.getVariableLocation(s.summary.vars[source.variable]).asSet()
		if source.isIndirect {
			bound = collectReachable(load(bound))
		}
		if access.all&everWritten != 0 {
			s.storeUnknown(bound)
		}
		s.addMarks(bound, access)
	}
}

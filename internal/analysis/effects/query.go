package effects

import (
	"cmp"
	"maps"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/sliceset"
)

// query accumulates the summary of some code, and those of all that it can call dynamically, with a worklist.
type query struct {
	analyzer *Analyzer
	ns       *check.Namespace
	// cell, if not nil, is searched for callees along with the recorded cells.
	cell *check.Cell
	// testSummaries are those of the test code that the query starts from, which no cell has recorded.
	testSummaries    []*summary
	omitsEscapedVars bool

	result           Effects
	uses             map[*check.Storage]*Use
	funcs            map[string]*check.Def
	stateReads       map[libmodel.State]bool
	stateWrites      map[libmodel.State]bool
	asyncStateWrites map[libmodel.State]bool
	// escapedAccess is the access to the escape set.
	escapedAccess marks
	// startsLibraryGoroutines is true if a library that the code calls can start a goroutine.
	startsLibraryGoroutines bool
	// formatterWrites is true if a method that a read-only library calls may write its receiver.
	formatterWrites bool

	worklist []dynamicCall
	enqueued map[dynamicCall]bool
	visited  map[summaryVisit]bool
	// addedCallees is the set of the static callees that have been added with all of theirs; see listNewCallees.
	addedCallees map[summaryVisit]bool
}

// callPath describes how a query reached a summary. The zero value is a static call.
type callPath struct {
	// isDynamic is true if the caller is unknown, and so may write to whatever it gets as a result.
	isDynamic bool
	isAsync   bool
	// isSpeculative becomes Use.ViaDynamicCall.
	isSpeculative bool
}

type summaryVisit struct {
	summary *summary
	path    callPath
}

func (a *Analyzer) newQuery(ns *check.Namespace) *query {
	return &query{
		analyzer: a, ns: ns, uses: map[*check.Storage]*Use{}, funcs: map[string]*check.Def{},
		stateReads: map[libmodel.State]bool{}, stateWrites: map[libmodel.State]bool{}, asyncStateWrites: map[libmodel.State]bool{},
		enqueued: map[dynamicCall]bool{}, visited: map[summaryVisit]bool{}, addedCallees: map[summaryVisit]bool{},
	}
}

// findCurrentVersion returns the version of the function def that its callers reach now.
func (q *query) findCurrentVersion(def *check.Def) *check.Def {
	if current := q.ns.Get(def.Key); current != nil && def.Slot != "" && current.Slot == def.Slot && hasBody(current) {
		return current
	}
	return def
}

func (q *query) addSummary(sum *summary, path callPath) {
	if q.visited[summaryVisit{sum, path}] {
		return
	}
	q.visited[summaryVisit{sum, path}] = true
	callees := q.listNewCallees(summaryVisit{sum, path})
	sum = includeCalleeVars(sum, callees)
	q.result.StartsGoroutines = q.result.StartsGoroutines || sum.startsGoroutines
	q.result.Files |= sum.files
	q.result.OpensFiles = q.result.OpensFiles || sum.external.Has(libmodel.OpensFile)
	q.result.External |= sum.external & libmodel.ExternalTraits
	q.startsLibraryGoroutines = q.startsLibraryGoroutines || sum.external.Has(libmodel.StartsGoroutines)

	callsRedefined := false
	for _, callee := range callees {
		current := q.findCurrentVersion(callee.def)
		q.funcs[current.Symbol] = current
		if current.Symbol != callee.def.Symbol {
			callsRedefined = true
			q.enqueueCall(dynamicCall{redefined: current, isAsync: path.isAsync || sum.startsGoroutines})
		}
	}

	for source, access := range sum.marks {
		if path.isDynamic && (sum.resultTargets[source] || sum.resultContents[source]) {
			access.all |= written
		}
		if path.isAsync {
			access.async = access.all
		}
		switch {
		case source.isLibrary:
			q.addLibraryAccess(source, access)
		case source.variable != nil:
			def := sum.vars[source.variable]
			// The summary does not show what a redefined callee does with its arguments.
			if callsRedefined && HasMutablePointers(def.Object.Type()) {
				q.addUse(def, access.replace(Write|resourcesUsed), path)
			}
			q.addUse(def, access.convertToVariable(source), path)
			q.addAliasAccess(source, access)
		}
	}

	for call := range sum.dynamicCalls {
		call.isAsync = call.isAsync || path.isAsync
		q.enqueueCall(call)
	}
}

func (q *query) addUse(def *check.Def, access marks, path callPath) {
	use := q.uses[def.Storage]
	if use == nil {
		if current := q.ns.Get(def.Key); current != nil && current.Storage == def.Storage {
			def = current
		}
		use = &Use{Var: def, ViaDynamicCall: true, WritesViaDynamicCall: true}
		q.uses[def.Storage] = use
	}
	use.Access |= access.all
	use.Async |= access.async
	use.ViaDynamicCall = use.ViaDynamicCall && path.isSpeculative
	use.WritesViaDynamicCall = use.WritesViaDynamicCall && (path.isSpeculative || access.all&(Write|formatted) == 0)
}

// addLibraryAccess adds an access to the memory of a library.
func (q *query) addLibraryAccess(source origin, access marks) {
	for _, state := range q.analyzer.listAccessedState(source, access.all) {
		if access.all&Read != 0 {
			q.stateReads[state] = true
		}
		if access.all&written != 0 {
			q.stateWrites[state] = true
		}
	}
	if source.state != "" && access.all&written != 0 {
		q.addDirectWrite(source.state)
	}
	if source.state != "" && access.async&written != 0 {
		q.asyncStateWrites[source.state] = true
	}
	switch {
	case source.isLeaf:
	case source.isIndirect:
		q.accessEscaped(access.filter(written | dispatched))
	case q.analyzer.escapes.retainingStates[source.state]:
		q.accessEscaped(access.filter(dispatched))
		q.escapedAccess = q.escapedAccess.union(access.filter(Read))
	}
}

func (q *query) addDirectWrite(state libmodel.State) {
	q.result.DirectStateWrites = sliceset.Add(q.result.DirectStateWrites, state)
}

// addAliasAccess adds what an access to a variable implies if earlier cells made it an alias of
// library memory or of an open file.
func (q *query) addAliasAccess(source origin, access marks) {
	labels := q.analyzer.escapes.findLabels(source)
	if labels.isEscaped {
		q.accessEscaped(access.filter(dispatched))
	}
	isWritten := access.all&written != 0
	for state := range labels.states {
		q.stateReads[state] = true
		if isWritten {
			q.stateWrites[state] = true
			q.addDirectWrite(state)
		}
		if access.async&written != 0 {
			q.asyncStateWrites[state] = true
		}
	}
	if isWritten { // reading a file advances the handle's offset, so it is a write too
		q.result.Files |= labels.files
	}
}

// accessEscaped lets unknown library code read, write and call the escape set, unless cause is empty.
func (q *query) accessEscaped(cause marks) {
	if cause.all == 0 {
		return
	}
	q.result.AccessesEscaped = true
	q.escapedAccess = q.escapedAccess.union(cause.replace(Read | written))
	q.enqueueCall(dynamicCall{target: escapedCallees, isAsync: cause.async != 0})
}

func (q *query) enqueueCall(call dynamicCall) {
	if !q.enqueued[call] {
		q.enqueued[call] = true
		q.worklist = append(q.worklist, call)
	}
}

// resolveCalls empties the worklist, and adds the summary of every possible callee.
func (q *query) resolveCalls() {
	own := newCalleeIndex()
	if q.cell != nil {
		own.add(q.analyzer.collectCallees(q.cell, q.analyzer.collectSummaries(q.cell)))
	}
	own.add(q.analyzer.addFuncValues(newCalleeSet("", nil), q.testSummaries))
	indexes := []calleeIndex{q.analyzer.callees, own}
	locals := q.analyzer.getLocalCallees()

	// A callee is speculative unless the code statically uses a variable of the cell that stored it.
	staticUses := maps.Clone(q.uses)
	isSpeculative := map[*calleeSet]bool{}
	for len(q.worklist) > 0 {
		call := q.worklist[0]
		q.worklist = q.worklist[1:]
		path := callPath{isDynamic: true, isAsync: call.isAsync}
		if call.redefined != nil {
			q.addSummary(q.analyzer.summarizeFunc(call.redefined), path)
			continue
		}
		for _, index := range indexes {
			for set, callees := range index.bySelector[call.target] {
				if _, ok := isSpeculative[set]; !ok {
					isSpeculative[set] = !slices.ContainsFunc(set.vars, func(v *check.Storage) bool { return staticUses[v] != nil })
				}
				path.isSpeculative = isSpeculative[set]
				for _, target := range callees {
					q.addCallee(target, call, path)
				}
			}
			if call.target == escapedCallees {
				for target := range index.escaped {
					q.enqueueCall(dynamicCall{target: target, isAsync: call.isAsync})
				}
			}
		}
		q.addLocalCallees(locals, call)
		// The callee may be a library's value that wraps an escaped one.
		if !call.isReadOnly && call.target.receiver == "" {
			q.enqueueCall(dynamicCall{target: escapedCallees, isAsync: call.isAsync})
		}
	}
}

// addLocalCallees adds the callees in locals that call can reach. What a local package lets escape is its
// own, since the notebook's values escape when they are passed to it.
func (q *query) addLocalCallees(locals calleeIndex, call dynamicCall) {
	selectors := []calleeSelector{call.target}
	if call.target == escapedCallees {
		selectors = slices.Collect(maps.Keys(locals.escaped))
	}
	for _, selector := range selectors {
		for _, callees := range locals.bySelector[selector] {
			for _, target := range callees {
				q.addCallee(target, call, callPath{isDynamic: true, isAsync: call.isAsync, isSpeculative: true})
			}
		}
	}
}

func (q *query) addCallee(target callee, call dynamicCall, path callPath) {
	sum := q.analyzer.summarizeClosure(target)
	if target.def != nil {
		def := q.findCurrentVersion(target.def.Def)
		q.funcs[def.Symbol] = def
		sum = q.analyzer.summarizeFunc(def)
	}
	q.formatterWrites = q.formatterWrites || (call.isReadOnly && sum.writesReceiver())
	q.addSummary(sum, path)
}

// addEscapedVars applies q.escapedAccess to each escaped variable that q.ns binds.
func (q *query) addEscapedVars() {
	holders := libmodel.ListValueHolders(slices.AppendSeq(slices.Collect(maps.Keys(q.stateReads)), maps.Keys(q.stateWrites)))
	isReachable := q.newHolderPredicate(holders)
	for source, member := range q.analyzer.escapes.escapedVars {
		def := q.ns.Get(member.key)
		if def == nil || def.Storage != source.variable || def.Object == nil {
			continue
		}
		access := q.escapedAccess
		if !q.analyzer.escapes.isHeldBy(source, isReachable) {
			access.async = 0 // a goroutine can reach the variable only as an alias of one that it uses
		}
		q.addUse(def, access.convertToVariable(source), callPath{isSpeculative: true})
	}
	if q.result.AccessesEscaped {
		q.result.StoredValues = q.analyzer.escapes.selectRetaining(holders)
	}
	for _, sum := range q.testSummaries {
		for _, group := range sum.aliasGroups {
			q.addEscapedGroup(sum, group)
		}
	}
}

// addEscapedGroup applies q.escapedAccess to the variables of group, which belongs to sum and is not
// recorded, if it or one of them has escaped.
func (q *query) addEscapedGroup(sum *summary, group aliasGroup) {
	labels := aliasLabels{}
	labels.merge(group.labels)
	for _, source := range group.origins {
		labels.merge(q.analyzer.escapes.findLabels(source))
	}
	access := q.escapedAccess
	if len(labels.holders) == 0 {
		access.async = 0
	}
	for _, source := range group.origins {
		if !labels.isEscaped || source.variable == nil {
			continue
		}
		def := sum.vars[source.variable]
		q.addUse(def, access.convertToVariable(source), callPath{isSpeculative: true})
		if HasMutablePointers(def.Object.Type()) { // its referents escape too
			q.addUse(def, access.convertToVariable(origin{isIndirect: true}), callPath{isSpeculative: true})
		}
	}
}

func (q *query) computeEffects() Effects {
	if len(q.worklist) > 0 {
		q.resolveCalls()
		q.result.DynamicStateWrites = slices.Sorted(maps.Keys(q.analyzer.namedPackages))
	}
	if q.escapedAccess.all != 0 && !q.omitsEscapedVars {
		q.addEscapedVars()
	}
	for _, use := range q.uses {
		q.analyzer.observation.addFields(use)
		use.UsesResources = use.Access&(resourcesUsed|formatted) != 0
		use.Access = q.clearInternalBits(use.Access)
		use.Async = q.clearInternalBits(use.Async)
		use.WritesNoFiles = q.result.Files&libmodel.WritesFiles == 0
		if use.Access != 0 {
			q.result.Uses = append(q.result.Uses, *use)
		}
	}
	slices.SortFunc(q.result.Uses, func(a, b Use) int { return compareDefs(a.Var, b.Var) })
	q.result.Funcs = slices.SortedFunc(maps.Values(q.funcs), compareDefs)
	q.result.StateReads = slices.Sorted(maps.Keys(q.stateReads))
	q.result.StateWrites = slices.Sorted(maps.Keys(q.stateWrites))
	q.result.AsyncStateWrites = slices.Sorted(maps.Keys(q.asyncStateWrites))
	return q.result
}

func (q *query) clearInternalBits(access Access) Access {
	if access&formatted != 0 && q.formatterWrites {
		access |= Write
	}
	return access & (Read | Write)
}

func compareDefs(a, b *check.Def) int {
	return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Symbol, b.Symbol))
}

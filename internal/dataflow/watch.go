package dataflow

import (
	"context"
	"go/ast"
	"go/types"
	"maps"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/fingerprint"
	"gotestcell/internal/graph"
	"gotestcell/internal/history"
	"gotestcell/internal/symbol"
)

// Watch is the backward slice of one test result, with the resources that the slice read.
type Watch struct {
	// Reason is why the result is stale, or "" while it is valid.
	Reason string

	tracker *Tracker
	root    *history.Execution
	// testedAt is the Index of the last execution when the tests ran.
	testedAt int
	// slice holds the executions that computed the values, and declarers those that declared the code.
	slice     *closure
	declarers map[*history.Execution]bool
	// names and inputs are the keys under which the tracker indexes the watch.
	names  map[string]bool
	inputs map[history.Input]bool
	// speculative holds those of names that only a dynamic call or library code may use. They are not
	// followed into slice.
	speculative map[string]bool
	// extendsSlices is true if mayExtendSlice is for the code of the tests.
	extendsSlices bool
	// visitedDefs is nil except while the slice grows.
	visitedDefs map[*check.Def]bool
	// changedNames and changedInputs are those that an undo must restore for the result to be valid
	// again. The tracker no longer indexes the watch under them.
	changedNames  map[string]testedValue
	changedInputs map[history.Input]*history.Version
}

type watchSet map[*Watch]bool

// watchedName is the definition that some valid watches depend on under a key.
type watchedName struct {
	key string
	def *check.Def
	// hash is hashDefinition(def), or "" if only the removal of key invalidates the watches.
	hash    string
	watches watchSet
	// sample is the variable's digest at the last sample. It is valid if isSampled is true.
	sample    string
	isSampled bool
}

// isVariable reports whether n, which may be nil, is bound to a variable.
func (n *watchedName) isVariable() bool { return n != nil && n.def != nil && n.def.Kind == check.Var }

// listCertainWatches omits the watches that use the name only speculatively.
func (n *watchedName) listCertainWatches() watchSet {
	definiteWatches := maps.Clone(n.watches)
	maps.DeleteFunc(definiteWatches, func(watch *Watch, _ bool) bool { return watch.speculative[n.key] })
	return definiteWatches
}

// testPrefix starts the name under which a test function is watched. Only its removal matters:
// another cell may declare a test of the same name, and running its own cell replaces the result.
const testPrefix = "test "

// Watch starts to watch the result of the tests that just ran for root, which is committed. code
// holds the tests and the helpers of their test file, and inputs are what they were observed to read.
func (t *Tracker) Watch(root *history.Execution, code []*check.Def, inputs []history.Input) *Watch {
	t.sampleBackground(context.Background()) // an earlier write invalidates only the older watches
	clear(t.packageDigests)                  // a rollback does not restore all variables
	watch := t.newWatch(root)
	watch.extendsSlices = root == t.extendingTestcell
	for _, def := range code {
		if def.Kind == check.Func {
			watch.addName(testPrefix+def.Key, t.namespace.Get(def.Key))
		}
		watch.addDependenciesOf(def)
		// code also has the notebook's definitions that the statements of a test file use.
		declaration := t.log.FindDeclaration(def)
		if declaration != nil && (def.Kind != check.Func || declaration.Writer != root) && t.namespace.Get(def.Key) == def {
			watch.addDefinition(def)
		}
	}
	watch.addInputs(inputs)
	for _, input := range inputs {
		if input.ResourceKind == history.EnvironmentVariable {
			watch.slice.addVersion(t.log.CurrentVersion(input.Resource()))
		}
	}
	testEffects := t.session.Effects().AnalyzeFuncs(t.namespace, code)
	watch.addStateInputs(testEffects.StateReads)
	if testEffects.Files&libmodel.WritesFiles != 0 || (root.IsIsolated() && root.OutputNames != nil) {
		watch.addStateInputs([]libmodel.State{"syscall"}) // the umask
	}
	if t.mayCallServers(testEffects) {
		watch.addInputs([]history.Input{serverState})
	}
	if root.IsIsolated() { // the statements of a testcell are its test
		watch.addStateInputs(root.StateReads)
	}
	watch.slice.addExecution(root)
	watch.expand()
	watch.addSpeculativeUses(listDynamicUses(testEffects))
	if root.IsIsolated() {
		watch.addSpeculativeUses(root.DynamicUses)
	}
	watch.addCreatedFiles(testEffects.Files != 0)
	watch.addIndirectFiles()
	t.findFormatterWrites(watch)
	t.sampleBackground(context.Background())
	if stale := watch.findStaleCells(t.log.LastIndex()); len(stale) > 0 {
		watch.Stop(stale[0].Label + " has not been run since " + stale[0].Reason)
	}
	return watch
}

func (t *Tracker) newWatch(root *history.Execution) *Watch {
	watch := &Watch{
		tracker:  t,
		root:     root,
		testedAt: t.log.LastIndex(),
		// addReads selects the versions, because it skips writes that changed nothing.
		slice:         newClosure(func(history.Read) bool { return false }),
		declarers:     map[*history.Execution]bool{},
		names:         map[string]bool{},
		inputs:        map[history.Input]bool{},
		speculative:   map[string]bool{},
		changedNames:  map[string]testedValue{},
		changedInputs: map[history.Input]*history.Version{},
	}
	watch.slice.onAdd = watch.addReads
	t.watches[watch] = true
	return watch
}

func (w *Watch) expand() {
	w.slice.expand()
	w.visitedDefs = nil
}

// listDynamicUses returns the functions and variables that code with codeEffects can use through
// library code. The slice covers the closures that notebook variables hold.
func listDynamicUses(codeEffects effects.Effects) []*check.Def {
	if !codeEffects.AccessesEscaped {
		return nil
	}
	defs := slices.Clone(codeEffects.Funcs)
	for _, use := range codeEffects.Uses {
		if use.ViaDynamicCall && use.Access&(effects.Read|effects.IndirectWrite) != 0 {
			defs = append(defs, use.Var)
		}
	}
	return defs
}

// addSpeculativeUses watches those of defs and their dependencies that the slice does not use.
func (w *Watch) addSpeculativeUses(defs []*check.Def) {
	for _, def := range graph.Reach(defs, (*check.Def).Dependencies) {
		if !w.names[def.Key] && !w.names[testPrefix+def.Key] {
			w.addName(def.Key, w.tracker.namespace.Get(def.Key))
			w.speculative[def.Key] = true
		}
	}
}

// addCreatedFiles watches the files that the slice opened with os.Create, if the tests or another
// member can use such a handle. The worker does not log the reads through one.
func (w *Watch) addCreatedFiles(testsAccessFiles bool) {
	accessorCount := 0
	for execution := range w.slice.members {
		if execution.OutputNames != nil {
			accessorCount++
		}
	}
	if !testsAccessFiles && accessorCount < 2 {
		return
	}
	for execution := range w.slice.members {
		for _, path := range execution.CreatedPaths {
			w.addInputs([]history.Input{w.tracker.newFileInput(path, fingerprint.Content)})
		}
	}
}

// addReads watches what execution, a new member of the slice, read.
func (w *Watch) addReads(execution *history.Execution) {
	w.addInputs(execution.Inputs)
	w.addInputs(execution.DeclaredInputs)
	w.addInputs(w.tracker.log.LatestOf(execution).SourceFiles)
	for _, read := range execution.Reads {
		switch {
		case read.Def != nil:
			w.addDefinition(read.Def.Def)
		case isValueRead(read):
			w.addName(read.Name, w.tracker.namespace.Get(read.Name))
			w.slice.addVersion(skipUnchanged(read.Version, read.Name))
		case read.Kind == history.EnvironmentVariable:
			w.slice.addVersion(read.Version)
		}
	}
	w.slice.addExecution(w.tracker.log.LatestOf(execution))
}

// addDefinition watches the definition that the key of def is bound to now, and its dependencies.
func (w *Watch) addDefinition(def *check.Def) {
	tracker := w.tracker
	current := tracker.namespace.Get(def.Key)
	if current != nil {
		def = current
	}
	if w.visitedDefs[def] {
		return
	}
	if w.visitedDefs == nil {
		w.visitedDefs = map[*check.Def]bool{}
	}
	w.visitedDefs[def] = true
	w.addName(def.Key, current)
	if def.Kind == check.Var {
		for _, version := range tracker.log.VariableVersions(def.Key) {
			w.slice.addVersion(skipUnchanged(version, def.Key))
		}
	} else if declaration := tracker.log.FindDeclaration(def); declaration != nil && !w.declarers[declaration.Writer] {
		w.declarers[declaration.Writer] = true
		w.addInputs(declaration.Writer.SourceFiles)
		// A function reads the declared inputs of its cell when it is called, which is now.
		for _, input := range declaration.Writer.DeclaredInputs {
			w.addInputs([]history.Input{tracker.newFileInput(input.Path, input.Kind)})
		}
	}
	w.addDependenciesOf(def)
}

func (w *Watch) addDependenciesOf(def *check.Def) {
	if def.Node != nil && def.Info != nil {
		w.addInputs(w.tracker.findPackageInputs(def.Info, def.Node))
		w.extendsSlices = w.extendsSlices || (def.Kind != check.Var && mayExtendSlice(def.Info, def.Node))
	}
	for _, dependency := range def.Dependencies() {
		w.addDefinition(dependency)
	}
}

// addStateInputs watches package state. The environment and the working
// directory are observed instead, which is more precise.
func (w *Watch) addStateInputs(states []libmodel.State) {
	for _, state := range states {
		if state != libmodel.Environment && state != libmodel.WorkingDirectory {
			w.addInputs([]history.Input{w.tracker.observeState(state)})
		}
	}
}

// addName indexes the watch under name, unless def is nil or name has changed.
func (w *Watch) addName(name string, def *check.Def) {
	if _, hasChanged := w.changedNames[name]; hasChanged || def == nil {
		return
	}
	entry := w.tracker.watchedNames[name]
	if entry == nil {
		entry = &watchedName{key: def.Key, def: def, watches: watchSet{}}
		if name == def.Key {
			entry.hash = hashDefinition(def)
		}
		w.tracker.watchedNames[name] = entry
	}
	entry.watches[w] = true
	w.names[name] = true
	delete(w.speculative, name)
}

func (w *Watch) addInputs(inputs []history.Input) {
	index := w.tracker.watchedInputs
	for _, input := range inputs {
		if _, hasChanged := w.changedInputs[input]; hasChanged {
			continue
		}
		if index[input] == nil {
			index[input] = watchSet{}
		}
		index[input][w] = true
		w.inputs[input] = true
	}
}

// Stop marks the result as permanently stale with reason, and removes the watch from the tracker. It
// does nothing if the watch is already stopped.
func (w *Watch) Stop(reason string) {
	if !w.tracker.watches[w] {
		return
	}
	w.Reason = reason
	delete(w.tracker.watches, w)
	for name := range w.names {
		w.unindexName(name)
	}
	for input := range w.inputs {
		w.unindexInput(input)
	}
}

func (w *Watch) unindexName(name string) {
	index := w.tracker.watchedNames
	if entry := index[name]; entry != nil {
		delete(entry.watches, w)
		if len(entry.watches) == 0 {
			delete(index, name)
		}
	}
}

func (w *Watch) unindexInput(input history.Input) {
	index := w.tracker.watchedInputs
	delete(index[input], w)
	if len(index[input]) == 0 {
		delete(index, input)
	}
}

// hashDefinition hashes def without its dependencies, which are watched separately.
func hashDefinition(def *check.Def) string {
	parts := []string{def.Kind.String(), identifyCode(def)}
	if def.Err != nil {
		parts = append(parts, def.FormatError())
	}
	for _, method := range def.Methods {
		parts = append(parts, method.Name)
	}
	slices.Sort(parts[2:])
	return symbol.Hash(parts...)
}

// identifyCode returns a string that is equal for equivalent declarations, ignoring a type's methods.
func identifyCode(def *check.Def) string {
	switch {
	case def.Kind == check.Var && def.Storage != nil:
		return def.Storage.ID
	case def.Node == nil || def.Kind == check.Const:
		return def.Symbol
	}
	var identity strings.Builder
	identity.WriteString(fingerprint.HashCode(def.Syntax.GetText(def.Node)))
	// The same identifier can resolve to another package after an import or a declaration.
	for node := range ast.Preorder(def.Node) {
		ident, _ := node.(*ast.Ident)
		object := def.Info.Uses[ident]
		if _, isPackage := object.(*types.PkgName); object != nil && object.Pkg() != nil && !isPackage {
			identity.WriteString(" " + object.Pkg().Path())
		}
	}
	return identity.String()
}

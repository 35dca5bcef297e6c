package dataflow

import (
	"maps"
	"slices"

	"gotestcell/internal/history"
)

// A result also depends on executions outside its slice: those that computed what only library code or a
// dynamic call uses, and those that wrote a file or set package state that it reads. A later change of
// their variables cannot affect the live values, but an edit of their source affects a new run.

// findIndirectSlice returns those executions, and the keys of the definitions that they use.
func (w *Watch) findIndirectSlice() (members map[*history.Execution]bool, keys []string) {
	tracker := w.tracker
	indirect := newClosure(isValueRead)
	visited := map[string]bool{}
	var addKey func(string)
	addKey = func(key string) {
		def := tracker.namespace.Get(key)
		if def == nil || visited[key] || (w.names[key] && !w.speculative[key]) {
			return
		}
		visited[key] = true
		indirect.addVersion(tracker.log.FindDeclaration(def))
		for _, version := range tracker.log.VariableVersions(key) {
			indirect.addVersion(skipUnchanged(version, key))
		}
		for _, dependency := range def.Dependencies() {
			addKey(dependency.Key)
		}
	}
	indirect.onAdd = func(execution *history.Execution) {
		for _, def := range execution.DynamicUses {
			addKey(def.Key)
		}
		for _, read := range execution.Reads {
			if read.Def != nil {
				addKey(read.Def.Key)
			} else if isValueRead(read) && !w.names[read.Name] {
				keys = append(keys, read.Name)
			}
		}
		for _, input := range execution.Inputs {
			tracker.addWriters(indirect, input)
		}
	}
	for key := range w.speculative {
		addKey(key)
	}
	for input := range w.inputs {
		tracker.addWriters(indirect, input)
	}
	for execution := range w.slice.members {
		indirect.onAdd(execution)
	}
	indirect.expand()
	return indirect.members, slices.AppendSeq(keys, maps.Keys(visited))
}

// addWriters adds to writers the executions that wrote input, if it is a file, or that set it explicitly,
// if it is package state.
func (t *Tracker) addWriters(writers *closure, input history.Input) {
	version := t.log.CurrentVersion(input.Resource())
	switch input.ResourceKind {
	case history.File:
		writers.addVersion(version)
		writers.addExecution(t.commandWriters[input.Path])
	case history.PackageState:
		for ; version != nil; version = version.Previous {
			if version.IsExplicit {
				writers.addExecution(version.Writer)
			}
		}
	}
}

// addIndirectFiles watches the files that the indirect slice read, such as the source of a converted file.
// It takes their current fingerprints, because a later cell may have replaced one, as it would in a new run.
func (w *Watch) addIndirectFiles() {
	members, _ := w.findIndirectSlice()
	for execution := range members {
		for _, input := range slices.Concat(execution.Inputs, execution.DeclaredInputs) {
			if input.ResourceKind == history.File && !w.slice.contains(execution) {
				w.addInputs([]history.Input{w.tracker.newFileInput(input.Path, input.Kind)})
			}
		}
	}
}

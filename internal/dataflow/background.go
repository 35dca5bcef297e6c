package dataflow

import (
	"context"
	"go/types"
	"maps"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
)

// Code also runs between segments: the goroutines, timers and handlers of earlier cells, the deadlines
// of contexts, and the String methods that an inspection calls. The tracker keeps a digest of each watched variable that such code
// can write, and compares it at every poll. Without such code, a poll makes no call to the worker.

// sampleBackground invalidates the watches of the variables that changed since the last sample.
func (t *Tracker) sampleBackground(ctx context.Context) {
	if len(t.watchedNames) == 0 {
		t.backgroundWrites = nil
		return
	}
	// A task group that has ended since the last sample may have written before it did.
	current := t.session.ListBackgroundWrites()
	groupIDsByKey := map[string][]int{}
	for _, writes := range []map[int][]*check.Def{t.backgroundWrites, current} {
		for groupID, defs := range writes {
			for _, key := range t.listWatchedAliases(listKeys(defs)) {
				groupIDsByKey[key] = append(groupIDsByKey[key], groupID)
			}
		}
	}
	t.backgroundWrites = current
	needsDigest := map[string]bool{}
	hasFormatted := t.session.Worker().TakeHasFormatted()
	for key := range t.formatterWrites {
		if name := t.watchedNames[key]; name.isVariable() && (hasFormatted || !name.isSampled) {
			needsDigest[key] = true
			groupIDsByKey[key] = slices.Clip(groupIDsByKey[key]) // creates the entry
		}
	}
	for key := range t.deadlineKeys {
		if name := t.watchedNames[key]; name.isVariable() {
			needsDigest[key] = true
			groupIDsByKey[key] = slices.Clip(groupIDsByKey[key])
		}
	}
	if len(groupIDsByKey) == 0 {
		return
	}

	var request wire.SampleRequest
	var names []*watchedName
	for _, key := range slices.Sorted(maps.Keys(groupIDsByKey)) {
		name := t.watchedNames[key]
		names = append(names, name)
		request.Variables = append(request.Variables, wire.SampledVariable{
			Variable: session.Variable(name.def), GroupIDs: groupIDsByKey[key], NeedsDigest: !name.isSampled || needsDigest[key],
		})
	}
	samples, _ := t.session.Worker().SampleVariables(ctx, request) // the exit of the worker resets the notebook
	for i, sample := range samples {
		name := names[i]
		switch {
		case !name.isSampled:
			name.sample = sample.Digest
			name.isSampled = true
		case sample.HasRun && (sample.Digest == "" || name.sample == ""):
			t.invalidate(name.watches, "a goroutine may have changed "+name.def.Name)
		case (sample.HasRun || request.Variables[i].NeedsDigest) && sample.Digest != name.sample:
			t.invalidate(name.watches, name.def.Name+" changed")
		}
	}
}

// guardPrefix starts the name under which a guard watches a variable. The cell's own writes, which
// are committed after its tests, do not match it.
const guardPrefix = "guard "

// GuardUses starts to sample the variables that a test with uses is about to read, until EndGuard.
// The watch of its result starts only after the test, so it cannot detect a goroutine's earlier write.
func (t *Tracker) GuardUses(ctx context.Context, uses []effects.Use) {
	if len(t.session.ListLiveGroups()) == 0 {
		return
	}
	if t.testGuard == nil {
		t.testGuard = t.newWatch(nil)
	}
	guard := t.testGuard
	nameCount := len(guard.names)
	for _, use := range uses {
		def := t.namespace.Get(use.Var.Key)
		if guard.Reason == "" && def != nil && def.Storage == use.Var.Storage && use.Access&(effects.Read|effects.IndirectWrite) != 0 {
			guard.addName(guardPrefix+def.Key, def)
		}
	}
	if len(guard.names) > nameCount {
		t.sampleBackground(ctx)
	}
}

// EndGuard describes a write that a sample has detected since GuardUses, or returns "".
func (t *Tracker) EndGuard() (reason string) {
	if guard := t.testGuard; guard != nil {
		reason = guard.Reason
		guard.Stop("")
	}
	t.testGuard = nil
	return reason
}

// listWatchedAliases returns the keys of the watched variables that are among keys or can alias one.
func (t *Tracker) listWatchedAliases(keys []string) (watched []string) {
	if len(keys) == 0 {
		return nil
	}
	aliases := t.log.FindAliases(keys)
	for watchedKey, name := range t.watchedNames {
		if name.isVariable() && (aliases.Contains(name.key) || slices.Contains(keys, name.key)) {
			watched = append(watched, watchedKey)
		}
	}
	return watched
}

// findFormatterWrites adds to t.formatterWrites the variables that a String or Error method can write
// by name, and those of watch that such a method gets a pointer to.
func (t *Tracker) findFormatterWrites(watch *Watch) {
	isFormatter := func(def *check.Def) bool {
		return def.Object != nil && (def.Object.Name() == "String" || def.Object.Name() == "Error")
	}
	var formatters []*check.Def
	hasFormatter := map[types.Object]bool{}
	for def := range t.namespace.AllDefs() {
		for _, method := range def.Methods {
			if isFormatter(method) {
				formatters = append(formatters, method)
				hasFormatter[def.Object] = true
			}
		}
	}
	if len(formatters) == 0 {
		return
	}
	for _, def := range t.session.Effects().AnalyzeFuncs(t.namespace, formatters).ListVars(effects.Write) {
		t.formatterWrites[def.Key] = true
	}
	for key := range watch.names {
		def := t.namespace.Get(key)
		if def == nil || def.Kind != check.Var || def.Object == nil {
			continue
		}
		if pointer, isPointer := def.Object.Type().(*types.Pointer); isPointer {
			if named, isNamed := pointer.Elem().(*types.Named); isNamed && hasFormatter[named.Obj()] {
				t.formatterWrites[key] = true
			}
		}
	}
}

// findDeadlines adds to t.deadlineKeys the contexts that cell declares, once any cell has set a deadline.
func (t *Tracker) findDeadlines(cell *check.Cell) {
	for _, object := range cell.Info.Uses {
		if libmodel.DeadlineSetters.Contains(object) {
			t.hasDeadlines = true
		}
	}
	for _, def := range cell.Vars {
		if t.hasDeadlines && libmodel.ContextTypes.ContainsType(def.Object.Type()) {
			t.deadlineKeys[def.Key] = true
		}
	}
}

// serverState represents the variables of the handlers that cells serve, which need not be the notebook's.
// A test can reach them by an address alone.
var serverState = newStateInput("the notebook's servers")

// mayCallServers reports whether code with codeEffects can send a request to a server that a cell started.
func (t *Tracker) mayCallServers(codeEffects effects.Effects) bool {
	return codeEffects.External.Has(libmodel.UsesNetwork) && t.session.MayServe()
}

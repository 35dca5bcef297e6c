package dataflow

import (
	"context"
	"os"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/fingerprint"
	"gotestcell/internal/history"
	"gotestcell/internal/session"
	"gotestcell/internal/wire"
)

// Tracker records the executions of a live session in a log, and invalidates watches. It computes
// digests only of watched variables, so an unrelated cell costs one pass over the watched
// file timestamps. It is not safe for concurrent use.
type Tracker struct {
	session *session.Session
	log     *history.Log
	// namespace is the session's at the last call. The session replaces it on a reset.
	namespace *check.Namespace

	fileCache fingerprint.Cache
	// environment is the worker's at the last observation, and environmentHash is its hash.
	environment     map[string]string
	environmentHash string
	// isStandard caches whether a package is distributed with Go or with the kernel.
	isStandard map[string]bool
	// isImported holds the paths that a cell has imported explicitly.
	isImported map[string]bool
	// readsModTime is true once the notebook's code may use a file's modification time.
	readsModTime bool
	// extendingTestcell is the last testcell for whose statements mayExtendSlice is true.
	extendingTestcell *history.Execution

	// probes and fileProbes hold the state before the uncommitted segments.
	probes     []*probe
	fileProbes map[string]fileProbe
	// commandWriters maps a path to the last execution whose child process changed it.
	commandWriters map[string]*history.Execution
	// isGenerated is true for a path whose first access created or replaced the file.
	isGenerated map[string]bool

	// watches are those that are valid or suspended. watchedNames and watchedInputs index them by dependency.
	watches       watchSet
	watchedNames  map[string]*watchedName
	watchedInputs map[history.Input]watchSet
	// changedWatches are those that became stale or valid again since the last Poll.
	changedWatches []*Watch
	// hasReverted is true from a Revert until the next Poll.
	hasReverted bool
	// testGuard, if not nil, samples the variables that the running tests read. See GuardUses.
	testGuard *Watch
	// backgroundWrites is the session's ListBackgroundWrites at the last sample, and formatterWrites
	// holds the keys of the variables that a String method can write.
	backgroundWrites map[int][]*check.Def
	formatterWrites  map[string]bool
	// deadlineKeys holds the keys of the contexts that can expire. hasDeadlines is true if a cell has set a deadline.
	deadlineKeys map[string]bool
	hasDeadlines bool
	// opaqueKeys holds the variables that the uncommitted segments can have changed only in state that
	// no digest covers.
	opaqueKeys   map[string]bool
	lateFailures []wire.LateFailure
	// libraryDigests are those before the uncommitted segments, if hasProbedLibraries is true.
	libraryDigests     []uint64
	hasProbedLibraries bool
	// packageDigests caches digestPackage until code runs that can write a package's variables.
	packageDigests map[string]string
	// knownCells holds the last execution of each cell that has run or was skipped, by ID or else by hash.
	knownCells map[string]*knownCell
	// inertSymbols holds the functions that were found not to be ambient. Only a dynamic call can change that.
	inertSymbols map[string]bool

	// hashesByIdentifier maps an identifier to the hashes of the known cells that contain it.
	hashesByIdentifier map[string]map[string]bool
	// unindexedCells has the code, by hash, of the cells that hashesByIdentifier lacks. Only a test result needs them.
	unindexedCells map[string]string
}

// NewTracker returns a tracker of liveSession with an empty log.
func NewTracker(liveSession *session.Session) *Tracker {
	return &Tracker{
		session:            liveSession,
		log:                history.NewLog(),
		namespace:          liveSession.Namespace(),
		environment:        parseEnvironment(os.Environ()),
		isStandard:         map[string]bool{},
		isImported:         map[string]bool{},
		formatterWrites:    map[string]bool{},
		opaqueKeys:         map[string]bool{},
		packageDigests:     map[string]string{},
		knownCells:         map[string]*knownCell{},
		inertSymbols:       map[string]bool{},
		fileProbes:         map[string]fileProbe{},
		commandWriters:     map[string]*history.Execution{},
		isGenerated:        map[string]bool{},
		deadlineKeys:       map[string]bool{},
		watches:            watchSet{},
		watchedNames:       map[string]*watchedName{},
		watchedInputs:      map[history.Input]watchSet{},
		hashesByIdentifier: map[string]map[string]bool{},
		unindexedCells:     map[string]string{},
	}
}

// Log returns the session's log.
func (t *Tracker) Log() *history.Log { return t.log }

// Begin starts the execution of a cell. See history.Log.Begin.
func (t *Tracker) Begin(cellID, code string, count int) *history.Execution {
	t.detectReset()
	return t.log.Begin(cellID, code, count)
}

// AddSegment records that cell is about to run as part of execution, and takes the digests of the
// watched variables that it can change. It returns the error of ctx between the passes that are slow on a
// large cell, and cell must then not run.
func (t *Tracker) AddSegment(ctx context.Context, execution *history.Execution, cell *check.Cell, persistence history.Persistence) (*history.Segment, error) {
	cellEffects := t.session.Effects().AnalyzeCell(cell)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	segment := t.log.AddSegment(execution, cell, cellEffects, persistence)
	if ctx.Err() != nil {
		execution.DiscardSegment(segment)
		return nil, ctx.Err()
	}
	execution.Inputs = append(execution.Inputs, t.findPackageInputs(cell.Info, history.StatementBlock(cell))...)
	execution.DynamicUses = append(execution.DynamicUses, listDynamicUses(cellEffects)...)
	execution.StateReads = append(execution.StateReads, cellEffects.StateReads...)
	t.probeTargets(ctx, segment)
	t.probeLibraries(ctx, cellEffects.StateWrites)
	t.findDeadlines(cell)
	t.detectModTime(cell.Syntax.Source.Text)
	if persistence == history.Persistent {
		t.addRegistrations(execution, cell)
	} else if mayExtendSlice(cell.Info, history.StatementBlock(cell)) {
		t.extendingTestcell = execution
	}
	if persistence == history.Persistent && t.mayCallServers(cellEffects) {
		t.invalidate(t.watchedInputs[serverState], "a request may have changed the state of a server")
	}
	if mayWritePackages(segment, cellEffects.StateWrites) {
		clear(t.packageDigests)
	}
	if persistence == history.RolledBack { // the statements of a testcell are its test
		t.GuardUses(ctx, cellEffects.Uses)
	}
	if segment.OutputNames != nil {
		t.Observe(ctx, execution) // an earlier line may have changed the working directory
		t.probeFiles(segment.OutputNames)
	}
	return segment, nil
}

// AddUnloggedCode records the writes of cell, which a magic is about to run for execution outside the
// log's segments.
func (t *Tracker) AddUnloggedCode(ctx context.Context, execution *history.Execution, cell *check.Cell) {
	cellEffects := t.session.Effects().AnalyzeCell(cell)
	clear(t.packageDigests)
	t.probeLibraries(ctx, cellEffects.StateWrites)
	writtenVars := slices.DeleteFunc(cellEffects.ListVars(effects.Write), func(def *check.Def) bool { return t.log.StorageVersions(def.Storage.ID) == nil })
	keys := listKeys(cellEffects.ListVars(effects.Write))
	aliases := t.log.FindAliases(keys)
	if probe := t.takeDigests(ctx, keys, keys, aliases, aliases); probe != nil {
		probe.isPersistent = true
		t.probes = append(t.probes, probe)
	}
	if len(writtenVars) > 0 {
		t.log.AddCalls(execution, cellEffects)
	}
	for _, def := range writtenVars {
		t.log.AddUnknownWrite(execution, def)
		execution.UnloggedWriteCount++
	}
	for _, state := range cellEffects.StateWrites {
		t.log.AddExternalWrite(execution, history.Resource{Kind: history.PackageState, Name: string(state)}, false)
	}
}

func listKeys(defs []*check.Def) []string {
	var keys []string
	for _, def := range defs {
		keys = append(keys, def.Key)
	}
	return keys
}

// Commit records what execution has read and written so far, and invalidates the watches that
// depend on a changed variable or package state. Any isolated scope must be closed.
func (t *Tracker) Commit(ctx context.Context, execution *history.Execution) {
	ctx = context.WithoutCancel(ctx)
	t.detectReset()
	t.Observe(ctx, execution)
	t.compareFiles(execution)

	if len(t.probes) > 0 {
		t.sampleBackground(ctx) // first, so that no write falls between a probe and the first sample
	}
	clear(t.opaqueKeys)
	evidence := history.Evidence{IsRepeat: t.isRepeat(execution), Differs: map[string]bool{}}
	for _, probe := range t.probes {
		t.compareDigests(ctx, probe, evidence, t.log.LastPersistentOfCell(execution.CellID))
	}
	values := t.listProbedValues()
	t.probes = nil
	committed := t.log.Commit(execution, t.namespace, evidence)
	areLibrariesUnchanged := t.compareLibraries(ctx)
	for _, version := range committed {
		if version.Kind == history.PackageState && t.changesWatchedState(version, areLibrariesUnchanged) {
			t.suspendInput(newStateInput(version.Name), version.Previous)
		}
	}
	t.invalidateWatches(execution, committed, evidence, values)
}

// End appends execution, which must be committed, to the log.
func (t *Tracker) End(execution *history.Execution) {
	t.log.End(execution)
	t.unindexedCells[execution.Hash] = execution.Code
	t.addKnownCell(execution)
}

// isRepeat reports whether execution has the source and the inputs of its cell's previous execution.
func (t *Tracker) isRepeat(execution *history.Execution) bool {
	previous := t.log.LastPersistentOfCell(execution.CellID)
	if previous == nil || previous == execution || previous.Hash != execution.Hash || !execution.HasPendingWrites() {
		return false
	}
	// A cell such as x := x + 1 changes its own input.
	readsOwnOutput := slices.ContainsFunc(execution.Reads, func(read history.Read) bool {
		return isValueRead(read) && read.Version.Writer == previous
	})
	return !readsOwnOutput && t.newStalenessQuery(0).findReason(previous) == ""
}

// isValueRead reports whether read is of the value of a variable that the statements use.
func isValueRead(read history.Read) bool {
	return read.Kind == history.Variable && read.Def == nil && read.Mode == history.Executed
}

// invalidateWatches applies the versions of variables that execution committed to the watches.
// previousValues has the variables before execution, by key.
func (t *Tracker) invalidateWatches(execution *history.Execution, committed []*history.Version, evidence history.Evidence, previousValues map[string]testedValue) {
	extended := watchSet{}
	for _, version := range committed {
		name := t.watchedNames[version.Name]
		current := t.namespace.Get(version.Name)
		if version.Kind != history.Variable || name == nil || current == nil || current.Kind != check.Var {
			continue
		}
		differs, wasCompared := evidence.Differs[version.Name]
		switch {
		case t.opaqueKeys[version.Name] && !version.IsDeclaration:
			t.invalidate(name.listCertainWatches(), current.Name+" changed")
		case differs || !wasCompared || hashDefinition(current) != name.hash:
			t.suspendName(version.Name, previousValues[version.Name], current.Name+" changed")
		case version.IsDeclaration: // the value is equal, but it now depends on execution
			name.def = current
			name.isSampled = false
			for watch := range name.watches {
				extended[watch] = true
			}
		}
	}
	for watch := range extended {
		if t.watches[watch] {
			watch.slice.addExecution(execution)
			watch.expand()
		}
	}
}

func (t *Tracker) detectReset() {
	if namespace := t.session.Namespace(); namespace != t.namespace {
		t.namespace = namespace
		t.backgroundWrites = nil
		clear(t.formatterWrites)
		clear(t.isImported)
		clear(t.packageDigests)
		t.invalidate(t.watches, "the notebook was reset")
	}
}

// Poll checks the rebound definitions and every input, and returns the watches that became stale or valid
// again since the last call. It checks the versions of modules only if checkModules is true.
func (t *Tracker) Poll(checkModules bool) []*Watch {
	t.detectReset()
	t.EndGuard()
	for key := range t.namespace.TakeCommittedKeys() {
		current := t.namespace.Get(key)
		for _, watchedKey := range []string{key, testPrefix + key} {
			if name := t.watchedNames[watchedKey]; name != nil && current != name.def {
				t.compareDefinition(watchedKey, current)
			}
		}
	}
	t.sampleBackground(context.Background())
	listings := directoryListings{}
	for input := range t.watchedInputs {
		if (checkModules || input.ResourceKind != history.Module) && t.hasChanged(input, listings) {
			t.suspendInput(input, nil)
		}
	}
	if t.hasReverted {
		t.hasReverted = false
		t.resumeWatches()
	}
	changed := t.changedWatches
	t.changedWatches = nil
	return changed
}

// compareDefinition invalidates the watches under watchedKey unless its new definition, current, is equivalent.
func (t *Tracker) compareDefinition(watchedKey string, current *check.Def) {
	name := t.watchedNames[watchedKey]
	previous := name.def
	switch {
	case current == nil:
		t.suspendName(watchedKey, testedValue{}, previous.Name+" was removed")
	case name.hash == "":
	case current.Err != nil && previous.Err == nil:
		t.suspendName(watchedKey, testedValue{}, t.session.Demangle(current.FormatError()))
	case hashDefinition(current) != name.hash || (current.Kind == check.Var && current.Syntax != previous.Syntax):
		t.suspendName(watchedKey, testedValue{}, current.Name+" changed")
	}
	name.def = current
}

// invalidate makes watches stale permanently.
func (t *Tracker) invalidate(watches watchSet, reason string) {
	for watch := range watches {
		watch.Stop(reason)
		t.changedWatches = append(t.changedWatches, watch)
	}
}

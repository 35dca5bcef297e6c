package worker

import (
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"gotestcell/internal/rt"
	"gotestcell/internal/symbol"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/procstate"
	"gotestcell/internal/worker/resources"
	"gotestcell/internal/worker/taskgroup"
)

// processState is the part of transactions that lies outside the notebook's variables. It implements
// rt.Process.
type processState struct {
	worker      *worker
	resources   resources.Registry
	sqlLog      resources.SQLLog
	inits       packageInits
	runningInit *initRun
	// lastInitGroupID is relative to packageGroupIDLimit.
	lastInitGroupID int
	// logsEnvironment is true if procstate's write log has all writes of the environment.
	logsEnvironment bool
	// interceptsCleanups is true if a rollback reverts the calls of runtime.Cleanup.Stop.
	interceptsCleanups bool

	// mu guards the fields below.
	mu     sync.Mutex
	states map[wire.SnapshotID]*savedProcess
	// packageVariables are the snapshot roots of the packages outside the standard library, by import
	// path and variable name.
	packageVariables map[string]map[string][]wire.Variable
	// localModules is the set of the plugins that have a version of a local package.
	localModules map[goruntime.Module]bool
	// thirdPartyInits are the loads whose third-party initializers have left goroutines.
	thirdPartyInits []initGroup
}

func (w *worker) trackProcessState() {
	p := &processState{worker: w, inits: packageInits{}, states: map[wire.SnapshotID]*savedProcess{}, packageVariables: map[string]map[string][]wire.Variable{}}
	p.localModules = map[goruntime.Module]bool{}
	w.process = p
	rt.Process = p
	procstate.AddTable(procstate.Table{Name: "the default mux", Package: "net/http", Load: loadRoutes, Store: storeRoutes})
	p.logsEnvironment = goruntime.ObserveEnvironmentWrites(func(name string, value any) { logProcessWrite(procstate.Environment, name, value) })
	w.accesses.OnChdir = func() {
		directory, _ := syscall.Getwd() // as the table reads it
		logProcessWrite(procstate.WorkingDirectory, nil, directory)
	}
	p.trackResources()
}

// logProcessWrite attributes a write to the task group of the calling goroutine. A goroutine that a package's
// initializer or timer has started has none, and gets initGroupID.
func logProcessWrite(owner string, key, value any) {
	goruntime.BeginUntracked()
	defer goruntime.EndUntracked()
	if groupID, isMonitored := backgroundGroups.findGroupID(goruntime.GetLabel()); isMonitored {
		procstate.LogWrite(owner, key, value, groupID)
	} else if group := taskgroup.Current(); group == nil || !group.IsRunning() { // a running test or initializer is no outside writer
		procstate.LogWrite(owner, key, value, initGroupID)
	}
}

func (p *processState) findCallerGroupID() (groupID int, found bool) {
	caller := taskgroup.GetOwner()
	goruntime.BeginUntracked()
	defer goruntime.EndUntracked()
	p.worker.mu.Lock()
	defer p.worker.mu.Unlock()
	for id, group := range p.worker.groups {
		if group == caller {
			return id, true
		}
	}
	return 0, false
}

// RegisterPackageVariable implements rt.Process. A variable outside the standard library enters the
// symbol table, so that snapshots treat it as one of the notebook's.
func (p *processState) RegisterPackageVariable(importPath, name string, isStandard bool, pointer any) {
	if isStandard {
		procstate.AddVariable(importPath+"."+name, pointer)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	table := p.worker.symbolTable
	table.mu.Lock()
	defer table.mu.Unlock()
	address := reflect.ValueOf(pointer)
	if roots := p.packageVariables[importPath][name]; roots != nil && table.vars[roots[0].ID].pointer.Equal(address) {
		return
	}
	var roots []wire.Variable
	for index, object := range procstate.ListStaticObjects(address) {
		root := wire.Variable{Name: symbol.Strip(path.Base(importPath)) + "." + name, ID: importPath + "." + name + "#" + strconv.Itoa(index)}
		table.vars[root.ID] = &variable{pointer: object}
		roots = append(roots, root)
	}
	if p.packageVariables[importPath] == nil {
		p.packageVariables[importPath] = map[string][]wire.Variable{}
	}
	p.packageVariables[importPath][name] = roots
}

// listPackageVariables returns the roots of the packages at importPaths.
func (p *processState) listPackageVariables(importPaths []string) (roots []wire.Variable) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, importPath := range importPaths {
		byName := p.packageVariables[importPath]
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			roots = append(roots, byName[name]...)
		}
	}
	return roots
}

// savedProcess is the process state of one snapshot.
type savedProcess struct {
	*procstate.State
	// packages is the state that the transaction can write.
	packages []string
	// directWrites and librarySettings are as in wire.ProcessSaveRequest.
	directWrites, librarySettings []string
	// deepVariables are those of wire.SaveRequest.Deep.
	deepVariables []wire.Variable
	// writers are the outside task groups that can write package state, observed as groupStates.
	writers     []wire.GroupAccess
	groupStates map[int]groupState
}

// observeWriters returns the current states of s.writers.
func (s *savedProcess) observeWriters() (states map[int]groupState) {
	var ids []int
	for _, group := range s.writers {
		ids = append(ids, group.GroupID)
	}
	backgroundGroups.observe(ids, func(observed map[int]groupState) { states = observed })
	return states
}

// save stores the process state for request, whose Process must not be nil.
func (p *processState) save(request wire.SaveRequest) {
	saved := &savedProcess{packages: request.Process.Packages, directWrites: request.Process.DirectWrites, deepVariables: request.Deep}
	for _, group := range request.Background {
		if len(group.Packages) > 0 {
			saved.writers = append(saved.writers, group)
		}
	}
	saved.librarySettings = request.Process.LibrarySettings
	if len(saved.librarySettings) > 0 {
		for _, group := range p.listInitGroups() {
			saved.writers = append(saved.writers, wire.GroupAccess{GroupID: group.id, Packages: saved.librarySettings})
		}
	}
	saved.groupStates = saved.observeWriters()
	if request.Process.IsExact {
		saved.State = procstate.SaveOnly(saved.packages)
	} else {
		saved.State = procstate.Save(saved.packages, request.Process.IncludesAllStandard)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.states[request.ID] = saved
}

// listStates returns the process states of the snapshots ids, newest first.
func (p *processState) listStates(ids ...wire.SnapshotID) (states []*savedProcess) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, id := range slices.Backward(ids) {
		if state := p.states[id]; state != nil {
			states = append(states, state)
		}
	}
	return states
}

func (p *processState) release(ids []wire.SnapshotID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, id := range ids {
		delete(p.states, id)
	}
}

// restore applies request to the process state.
func (p *processState) restore(request wire.RestoreRequest) (reply wire.RestoreReply) {
	states := p.listStates(request.Restore...)
	if len(states) == 0 {
		return reply
	}
	kept := resources.NewReachable(p.worker.listPointers(request.Keep))
	var ownWrites, ownDirectWrites []string
	for _, state := range states {
		ownWrites = append(ownWrites, state.packages...)
		ownDirectWrites = append(ownDirectWrites, state.directWrites...)
	}
	for _, state := range states {
		writerIDs, possibleWrites, directWrites := state.listOutsideWrites(request.StopGroups)
		// The goroutines of packages' initializers, whose ids are negative, are outside every transaction.
		for _, kept := range state.KeepWrites(func(id int) bool { return id < 0 || slices.Contains(writerIDs, id) }) {
			if kept.BelongsTo(ownWrites) {
				reply.Conflicts = append(reply.Conflicts, newConflict(kept.Name, ""))
			}
		}
		if p.logsEnvironment { // each remaining change is the transaction's own
			isEnvironment := func(state string) bool { return state == procstate.Environment }
			possibleWrites = slices.DeleteFunc(possibleWrites, isEnvironment)
			directWrites = slices.DeleteFunc(directWrites, isEnvironment)
		}
		state.ForEachChange(func(change procstate.Change) {
			isOwn := change.BelongsTo(ownWrites)
			// An import alone is too weak a reason to keep what the transaction's own code sets.
			mayBeOutsideWrite := change.BelongsTo(possibleWrites) && (change.BelongsTo(state.librarySettings) || !change.BelongsTo(ownDirectWrites))
			switch {
			case goruntime.IsOnHeap(change.Address) && kept.ContainsAddress(change.Address):
				// An output keeps its value, but not that of a package's variable that it points to.
			case !isOwn && change.BelongsTo(possibleWrites):
			case change.BelongsTo(directWrites), mayBeOutsideWrite:
				reply.Conflicts = append(reply.Conflicts, newConflict(change.Name, ""))
			default:
				change.Revert()
				reply.Changed = append(reply.Changed, change.Name)
			}
		})
	}
	slices.Sort(reply.Changed)
	reply.Changed = slices.Compact(reply.Changed)
	return reply
}

// listOutsideWrites returns the ids, the Packages and the StandardWrites of the writers that have run since s was
// saved, except those in stoppedGroupIDs.
func (s *savedProcess) listOutsideWrites(stoppedGroupIDs []int) (ids []int, possible, direct []string) {
	current := s.observeWriters()
	for _, group := range s.writers {
		if !slices.Contains(stoppedGroupIDs, group.GroupID) && current[group.GroupID].hasRunSince(s.groupStates[group.GroupID]) {
			ids = append(ids, group.GroupID)
			possible = append(possible, group.Packages...)
			direct = append(direct, group.StandardWrites...)
		}
	}
	return ids, possible, direct
}

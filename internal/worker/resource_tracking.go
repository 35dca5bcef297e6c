package worker

import (
	"io"
	"reflect"
	"runtime"
	"slices"
	"time"
	"unsafe"

	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/procstate"
	"gotestcell/internal/worker/resources"
	"gotestcell/internal/worker/snapshot"
	"gotestcell/internal/worker/taskgroup"
)

// trackResources makes p record what each task group opens.
func (p *processState) trackResources() {
	p.resources.ObservesDescriptors = goruntime.ObserveResources(p)
	p.sqlLog.IsComplete = p.resources.ObservesDescriptors
	p.interceptsCleanups = goruntime.InterceptCleanups(p, isUserFunction)
	p.interceptSystemCalls()
	interceptedFuncs["runtime.SetFinalizer"] = func(object, finalizer any) {
		groupID, _ := p.findCallerGroupID() // no rollback closes the resources of id 0
		p.resources.SetFinalizer(groupID, object, finalizer)
	}
	goruntime.ObserveListeners(func(descriptor int) {
		if groupID, found := p.findCallerGroupID(); found {
			p.resources.AddListeningSocket(groupID, descriptor)
		}
	})
	procstate.AddTable(procstate.Table{Name: "a time zone", Package: "time", Load: loadZones, Store: storeZones})
}

// TrackResource implements rt.Process.
func (p *processState) TrackResource(value any) {
	if zone, isZone := value.(*time.Location); isZone {
		addZone(zone)
	} else if groupID, found := p.findCallerGroupID(); found {
		p.resources.Add(groupID, value)
	}
}

// TrackClosable implements rt.Process. Only a call that has opened a descriptor matters.
func (p *processState) TrackClosable(typ any, address unsafe.Pointer) {
	if !goruntime.IsOnHeap(address) || !p.resources.TakeNewDescriptor() {
		return
	}
	if groupID, found := p.findCallerGroupID(); found {
		p.resources.AddLibraryValue(groupID, reflect.NewAt(reflect.TypeOf(typ).Elem(), address))
	}
}

// ExposeValue implements rt.Process.
func (*processState) ExposeValue(address unsafe.Pointer) {
	goruntime.BeginUntracked()
	defer goruntime.EndUntracked()
	snapshot.ExposeValue(*(*reflect.Value)(address))
}

// AddCleanup implements goruntime.CleanupInterceptor.
func (p *processState) AddCleanup(object unsafe.Pointer, callback func(), register func(func()) runtime.Cleanup) runtime.Cleanup {
	groupID, _ := p.findCallerGroupID() // no rollback closes the resources of id 0
	return p.resources.AddCleanup(groupID, object, callback, register)
}

// StopCleanup implements goruntime.CleanupInterceptor.
func (p *processState) StopCleanup(handle runtime.Cleanup) bool {
	groupID, _ := p.findCallerGroupID()
	return p.resources.StopCleanup(groupID, handle)
}

// Expose implements rt.Process.
func (*processState) Expose(typ any, address unsafe.Pointer, size uintptr) bool {
	return snapshot.Expose(reflect.TypeOf(typ), address, size)
}

// OpenDescriptor implements goruntime.ResourceObserver.
func (p *processState) OpenDescriptor(owner, finalizer any) {
	if groupID, found := p.findCallerGroupID(); found {
		p.resources.AddDescriptor(groupID, owner, finalizer)
	}
}

// CloseDescriptor implements goruntime.ResourceObserver.
func (p *processState) CloseDescriptor(owner any) { p.resources.RemoveDescriptor(owner) }

// OpenSQLHandle implements goruntime.ResourceObserver.
func (p *processState) OpenSQLHandle(handle any) {
	if groupID, found := p.findCallerGroupID(); found {
		p.resources.AddSQLHandle(groupID, handle)
	}
}

// OpenResponse implements goruntime.ResourceObserver.
func (p *processState) OpenResponse(body io.Closer) {
	if groupID, found := p.findCallerGroupID(); found {
		p.resources.AddResponseBody(groupID, body)
	}
}

// RunSQL implements goruntime.ResourceObserver.
func (p *processState) RunSQL(query string) {
	goruntime.BeginUntracked()
	defer goruntime.EndUntracked()
	p.sqlLog.Add(query)
}

// newResourceRollback returns the rollback of what request.StopGroups have opened, or nil if request has none. It
// must precede the release of the snapshots.
func (p *processState) newResourceRollback(request wire.RestoreRequest) *resources.Rollback {
	states := p.listStates(request.Restore...)
	if len(request.StopGroups) == 0 || len(states) == 0 {
		return nil
	}
	var savedVariables []wire.Variable
	for _, state := range states {
		savedVariables = append(savedVariables, state.deepVariables...)
	}
	rollback := &resources.Rollback{Registry: &p.resources, GroupIDs: request.StopGroups, NewSuccessor: newSuccessor}
	rollback.ListHolders = func() resources.Holders {
		return resources.Holders{
			Outputs:   resources.NewReachable(p.worker.listPointers(request.Keep)),
			Libraries: newUntypedReachable(func() untypedRoots { return untypedRoots{modules: p.listThirdPartyModules()} }),
			Saved:     newUntypedReachable(func() untypedRoots { return untypedRoots{pointers: p.worker.listPointers(savedVariables)} }),
			Shared:    newUntypedReachable(func() untypedRoots { return untypedRoots{pointers: p.worker.snapshots.listSharedPointers(request)} }),
		}
	}
	rollback.FindReachable = func(pointer reflect.Value) *resources.Reachable {
		return newUntypedReachable(func() untypedRoots { return untypedRoots{pointers: []reflect.Value{pointer}} })
	}
	rollback.HasGoroutines = func() bool {
		goroutines := backgroundGroups.listGoroutines()
		return slices.ContainsFunc(request.StopGroups, func(id int) bool { return len(goroutines[id]) > 0 })
	}
	return rollback
}

// newSuccessor returns the successor of the stopped task group groupID, which is then monitored under that id. It
// returns nil if the group is unknown or still runs its callbacks.
func newSuccessor(groupID int) *taskgroup.Group {
	group := backgroundGroups.findGroup(groupID)
	if group == nil || !group.IsStopped() {
		return nil
	}
	successor := group.NewSuccessor()
	backgroundGroups.addGroup(groupID, successor)
	return successor
}

// listThirdPartyModules returns the plugins that hold neither a unit nor a local package.
func (p *processState) listThirdPartyModules() []goruntime.Module {
	modules := p.worker.listLibraryModules()
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(modules, func(module goruntime.Module) bool { return p.localModules[module] })
}

// untypedRoots are the variables of modules, and the targets of pointers.
type untypedRoots struct {
	modules  []goruntime.Module
	pointers []reflect.Value
}

// newUntypedReachable returns what the collector's pointer bitmaps reach from the result of getRoots, which it
// calls on first use.
func newUntypedReachable(getRoots func() untypedRoots) *resources.Reachable {
	return resources.NewLazyReachable(func() (contains func(unsafe.Pointer) bool, isComplete bool) {
		roots := getRoots()
		hasher := &goruntime.ModuleHasher{MaxObjects: maxRegionValues, MaxBytes: maxDigestBytes}
		snapshot.Pause(func() {
			isComplete = hasher.VisitPointers(roots.pointers)
			for _, module := range roots.modules {
				if isComplete {
					_, isComplete = hasher.HashModule(module)
				}
			}
		})
		return hasher.HasVisited, isComplete
	})
}

// A variableWatch detects a change of the resources that one saved variable holds.
type variableWatch struct {
	variableID string
	memory     *snapshot.Watch
	// external is nil if a change cannot be detected.
	external *resources.Watch
}

// startWatches returns a watch for each of roots that has IsWatched. saved is their snapshot.
func (p *processState) startWatches(roots []snapshot.Root, saved *storedSnapshot) (watches []variableWatch) {
	for index, report := range saved.Reports {
		watch := variableWatch{variableID: saved.variableIDs[index], memory: report.Watch}
		switch {
		case !roots[index].IsWatched || len(report.SkipReasons) == 0:
			continue
		case report.Watch == nil:
		case report.Watch.HasDatabase:
			watch.external = resources.StartWatch(report.Watch.Descriptors, report.Watch.HasServer, &p.sqlLog)
		default:
			watch.external = resources.StartWatch(report.Watch.Descriptors, report.Watch.HasServer, nil)
		}
		watches = append(watches, watch)
	}
	return watches
}

// endWatches ends the watches of snapshots, which have been restored. It returns the ids of the variables
// whose resources none of them finds changed.
func endWatches(snapshots []*storedSnapshot) (unchangedIDs []string) {
	hasChanged := map[string]bool{}
	for _, stored := range snapshots {
		for _, watch := range stored.watches {
			if watch.external == nil || watch.external.End() || watch.memory.HasChanged() {
				hasChanged[watch.variableID] = true
			}
			unchangedIDs = append(unchangedIDs, watch.variableID)
		}
		stored.watches = nil
	}
	return slices.DeleteFunc(unchangedIDs, func(id string) bool { return hasChanged[id] })
}

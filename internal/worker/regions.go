package worker

import (
	"context"
	"maps"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"gotestcell/internal/rt"
	"gotestcell/internal/symbol"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/snapshot"
)

// A snapshot of memory that outside goroutines can write starts an observation: it arms the execution marks of all
// regions, and records the goroutines' stacks. If one of them runs, the restore sends both to the kernel, whose
// analysis finds the variables that only the other regions use.

// executionMarks is guarded by backgroundGroups.mu.
var executionMarks = markTable{byRegionID: map[uint32][]armedMark{}}

// markTable holds the execution marks of the loaded units.
type markTable struct {
	// byRegionID has a mark for each compiled copy of a region.
	byRegionID map[uint32][]armedMark
	// isIncomplete is true if some unit has a mark that is not in byRegionID.
	isIncomplete bool
	// epoch counts the observations. Those up to invalidEpoch have seen a function replaced, and so may have
	// seen code that the kernel no longer analyzes.
	epoch, invalidEpoch uint64
}

type armedMark struct {
	goruntime.Mark
	// epoch is that of the observation that last armed it.
	epoch uint64
}

// installMarks adds the marks of unit, whose code is not reachable yet.
func installMarks(unit goruntime.Module) {
	marks, isComplete := goruntime.InstallMarks(unit, unsafe.Pointer(&rt.ExecutionMarks))
	backgroundGroups.mu.Lock()
	defer backgroundGroups.mu.Unlock()
	t := &executionMarks
	t.isIncomplete = t.isIncomplete || !isComplete
	for _, mark := range marks {
		added := armedMark{Mark: mark}
		// An observation that is in progress continues with the new copy.
		if copies := t.byRegionID[mark.RegionID]; len(copies) > 0 && copies[0].IsArmed() && len(backgroundGroups.groups) > 0 {
			added.Arm()
		}
		t.byRegionID[mark.RegionID] = append(t.byRegionID[mark.RegionID], added)
	}
}

// invalidateObservations precedes the replacement of a function or a function literal.
func invalidateObservations() {
	backgroundGroups.mu.Lock()
	defer backgroundGroups.mu.Unlock()
	executionMarks.invalidEpoch = executionMarks.epoch
}

// An observation is the state of the outside goroutines at a snapshot. Its methods require a stopped world.
type observation struct {
	epoch uint64
	// stacks has an entry for each task group, by id.
	stacks map[int][]goroutineStack
}

type goroutineStack struct {
	// wait is zero if the goroutine was not blocked.
	wait    goruntime.WaitMark
	callers []uintptr
}

// maxObservedFrames is the length from which a stack counts as truncated.
const maxObservedFrames = 512

// beginObservation returns nil unless one of groups can write one of roots. backgroundGroups.observe must be in progress.
func beginObservation(roots []snapshot.Root, groups []groupRoots) *observation {
	t := &executionMarks
	isShared := func(group groupRoots) bool { return sharesRoot(group.Exclusive, roots) }
	if !slices.ContainsFunc(groups, isShared) || t.isIncomplete || len(t.byRegionID) == 0 {
		return nil
	}
	t.epoch++
	goruntime.ExemptFromMarks(nil)
	for _, copies := range t.byRegionID {
		for i := range copies {
			if !copies[i].IsArmed() {
				copies[i].Arm()
				copies[i].epoch = t.epoch
			}
		}
	}

	o := &observation{epoch: t.epoch, stacks: map[int][]goroutineStack{}}
	idsByLabel := map[goruntime.Label]int{}
	for _, group := range groups {
		if monitored := backgroundGroups.groups[group.id]; monitored != nil && group.id > 0 {
			idsByLabel[monitored.label] = group.id
			o.stacks[group.id] = nil
		}
	}
	interrupted := map[uintptr]bool{}
	buffer := make([]uintptr, maxObservedFrames)
	goruntime.ForEachLabeledGoroutine(func(g goruntime.Goroutine, label goruntime.Label) {
		if id, isOutside := idsByLabel[label]; isOutside {
			wait, _ := g.MarkWait()
			callers := slices.Clone(buffer[:g.GetCallers(buffer)])
			o.stacks[id] = append(o.stacks[id], goroutineStack{wait, callers})
			if g.IsInterrupted() {
				interrupted[findInterruptedFunc(callers)] = true
			}
		}
	})
	t.disarmFuncs(interrupted) // the line of an arbitrary instruction can be that of another region
	return o
}

func sharesRoot(roots, others []snapshot.Root) bool {
	addresses := map[unsafe.Pointer]bool{}
	for _, root := range roots {
		addresses[root.Pointer.UnsafePointer()] = true
	}
	return slices.ContainsFunc(others, func(other snapshot.Root) bool { return addresses[other.Pointer.UnsafePointer()] })
}

// findInterruptedFunc returns the entry of the function that a signal has preempted.
func findInterruptedFunc(callers []uintptr) (entry uintptr) {
	callee := ""
	for frame := range goruntime.IterateFrames(callers) {
		if callee == "runtime.asyncPreempt" {
			return frame.Entry
		}
		callee = frame.Function
	}
	return unknownEntry
}

// unknownEntry represents every function.
const unknownEntry = 0

// disarmFuncs makes the regions in the machine code of the functions with these entries count as entered.
func (t *markTable) disarmFuncs(entries map[uintptr]bool) {
	if len(entries) == 0 {
		return
	}
	for _, copies := range t.byRegionID {
		for _, mark := range copies {
			if entries[unknownEntry] || entries[mark.GetFuncEntry()] {
				mark.Disarm()
			}
		}
	}
}

// isUnentered reports whether no outside goroutine has passed a mark of the region with regionID since o began.
func (o *observation) isUnentered(regionID uint32) bool {
	isEntered := func(mark armedMark) bool { return !mark.IsArmed() || mark.epoch > o.epoch }
	return !slices.ContainsFunc(executionMarks.byRegionID[regionID], isEntered)
}

// listResumedStacks returns the stacks of the goroutines that have run since o began, by group id, and their number.
func (o *observation) listResumedStacks() (stacks map[int][][]uintptr, count int) {
	isCurrent := map[goruntime.WaitMark]bool{}
	goruntime.ForEachLabeledGoroutine(func(g goruntime.Goroutine, _ goruntime.Label) {
		wait, isBlocked := g.MarkWait()
		isCurrent[wait] = isBlocked
	})
	stacks = map[int][][]uintptr{}
	for id, recorded := range o.stacks {
		for _, stack := range recorded {
			if !isCurrent[stack.wait] {
				stacks[id] = append(stacks[id], stack.callers)
				count++
			}
		}
	}
	return stacks, count
}

// memberEntryName is the callee of the function with which a go statement starts its goroutine.
var memberEntryName = runtime.FuncForPC(reflect.ValueOf(rt.RunMember).Pointer()).Name()

// listCallSites returns the distinct frames of notebook code in stacks. isComplete is false if a stack is truncated.
func listCallSites(stacks [][]uintptr) (sites []wire.CallSite, isComplete bool) {
	distinct := map[wire.CallSite]bool{}
	for _, callers := range stacks {
		if len(callers) == maxObservedFrames {
			return nil, false
		}
		callee := ""
		for frame := range goruntime.IterateFrames(callers) {
			file := path.Base(frame.File)
			isGenerated := frame.Line == symbol.WrapperLine || callee == memberEntryName
			if strings.HasPrefix(file, symbol.CellFilePrefix) && !isGenerated {
				distinct[wire.CallSite{File: file, Line: frame.Line, Callee: callee}] = true
			}
			callee = frame.Function
		}
	}
	return slices.Collect(maps.Keys(distinct)), true
}

// A refinement is one request to the kernel about an observation, and its reply.
type refinement struct {
	*observation
	groupIDs         []int
	unenteredRegions []uint32
	stacks           map[int][][]uintptr
	stackCount       int

	assumedRegions []uint32
	// unused is wire.UnusedVariables.ByGroupID.
	unused map[int][]snapshot.UnusedRoot
}

// newRefinement returns a request about those of groups for which isActive is true, or nil if there is none. o may be nil.
func (o *observation) newRefinement(groups []groupRoots, isActive func(groupRoots) bool) *refinement {
	if o == nil || o.epoch <= executionMarks.invalidEpoch || executionMarks.isIncomplete {
		return nil
	}
	r := &refinement{observation: o}
	for _, group := range groups {
		_, isObserved := o.stacks[group.id]
		if isObserved && !slices.Contains(r.groupIDs, group.id) && isActive(group) {
			r.groupIDs = append(r.groupIDs, group.id)
		}
	}
	if r.groupIDs == nil {
		return nil
	}
	for regionID := range executionMarks.byRegionID {
		if o.isUnentered(regionID) {
			r.unenteredRegions = append(r.unenteredRegions, regionID)
		}
	}
	r.stacks, r.stackCount = o.listResumedStacks()
	return r
}

// requestUnused completes r with the kernel's reply. After an error, no variable is unused.
func (w *worker) requestUnused(r *refinement) {
	request := wire.RegionActivity{UnenteredRegions: r.unenteredRegions, CallSites: map[int][]wire.CallSite{}}
	for _, id := range r.groupIDs {
		if sites, isComplete := listCallSites(r.stacks[id]); isComplete {
			request.CallSites[id] = sites
		}
	}
	reply, _ := w.conn.Call(context.Background(), wire.FindUnused, request)
	r.assumedRegions = reply.AssumedRegions
	r.unused = map[int][]snapshot.UnusedRoot{}
	for id, variables := range reply.ByGroupID {
		for _, unused := range variables {
			if pointer, isAllocated := w.lookupVariable(unused.Variable); isAllocated {
				r.unused[id] = append(r.unused[id], snapshot.UnusedRoot{Pointer: pointer, WrittenFields: unused.WrittenFields})
			}
		}
	}
}

// isCurrent reports whether the reply to r still holds, and covers each group of latest.
func (r *refinement) isCurrent(latest *refinement) bool {
	isEntered := func(regionID uint32) bool { return !r.isUnentered(regionID) }
	isNew := func(groupID int) bool { return !slices.Contains(r.groupIDs, groupID) }
	return r.stackCount == latest.stackCount && !slices.ContainsFunc(latest.groupIDs, isNew) && !slices.ContainsFunc(r.assumedRegions, isEntered)
}

// maxRefinements bounds the requests of observeRefined. Each further one follows a goroutine's first entry into a region.
const maxRefinements = 16

// A refiner is worker.requestUnused, or nil if the kernel does not serve that.
type refiner func(*refinement)

func (w *worker) getRefiner(canRefine bool) refiner {
	if !canRefine {
		return nil
	}
	return w.requestUnused
}

// observeRefined calls fn as backgroundGroups.observe does, with a copy of groups that lists their unused variables.
// The goroutines run while the kernel answers a result of newRefinement, so that repeats until an answer is current.
func observeRefined(groups []groupRoots, refine refiner, newRefinement func(map[int]groupState) *refinement, fn func([]groupRoots, map[int]groupState)) {
	groups = slices.Clone(groups)
	var answered *refinement
	for requestCount := 0; ; requestCount++ {
		var pending *refinement
		backgroundGroups.observe(listGroupIDs(groups), func(states map[int]groupState) {
			switch latest := newRefinement(states); {
			case latest == nil || refine == nil:
			case answered != nil && answered.isCurrent(latest):
				for i := range groups {
					groups[i].Unused = answered.unused[groups[i].id]
				}
			case requestCount < maxRefinements:
				pending = latest
				return
			}
			fn(groups, states)
		})
		if pending == nil {
			return
		}
		refine(pending)
		answered = pending
	}
}

// observeForSave calls observeRefined for a snapshot of roots, and begins its observation. A goroutine that is
// running may have left its memory inconsistent, so only its unused variables can be saved.
func (s *storedSnapshot) observeForSave(roots []snapshot.Root, refine refiner, fn func([]groupRoots, map[int]groupState)) {
	observeRefined(s.background, refine, func(states map[int]groupState) *refinement {
		if s.observation == nil {
			s.observation = beginObservation(roots, s.background)
		}
		return s.observation.newRefinement(s.background, func(group groupRoots) bool {
			return group.selectState(states).isRunning && sharesRoot(group.Exclusive, roots)
		})
	}, fn)
}

// observeForRestore calls observeRefined for the task groups outside the transaction that request ends.
func (w *worker) observeForRestore(snapshots []*storedSnapshot, request wire.RestoreRequest, fn func([]groupRoots, map[int]groupState)) {
	groups := w.listOutsideGroups(snapshots, request)
	observeRefined(groups, w.getRefiner(request.CanRefine), func(states map[int]groupState) *refinement {
		// The oldest observation covers the intervals of the later snapshots.
		index := slices.IndexFunc(snapshots, func(stored *storedSnapshot) bool { return stored.observation != nil })
		if index < 0 {
			return nil
		}
		oldest := snapshots[index]
		return oldest.observation.newRefinement(groups, func(group groupRoots) bool {
			return group.selectState(states).hasRunSince(group.selectState(oldest.states))
		})
	}, fn)
}

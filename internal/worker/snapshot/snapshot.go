// Package snapshot saves the memory reachable from variables, and later restores it in place, so that
// aliases and pointer identities are preserved.
//
// Save is a depth-first traversal of the heap, directed by per-type metadata, with a sparse bitmap
// of addresses as its visited set. It copies each unvisited range and the entries of each map. Restore
// compares each range with its copy and rewrites the blocks that differ.
//
// Only the heap and anonymous mappings are saved: package-level variables, constants, C memory and mapped files
// are never written. Resources, and the unexported fields of the library values that own them, are skipped. In a
// struct type of the notebook, only the field that holds the resource is skipped.
//
// Outside Pause, only the goroutines of the concurrent roots may write to the variables during a call.
// Exclude removes from a restore the memory that other goroutines have used since Save.
package snapshot

import (
	"bytes"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
)

// Root is a variable of the notebook.
type Root struct {
	Name    string
	Pointer reflect.Value // to the variable
	Shallow bool          // save only the variable, not the memory reachable from it
	// IsIndirect is true for the values that a library stores. A change is attributed to such a root only
	// if no earlier root reaches it.
	IsIndirect bool
	// IsWatched requests Report.Watch.
	IsWatched bool
	// isField is true if Pointer is to a part of a variable; see Accessor.ListWritten.
	isField bool
	// targets, if not nil, is saved in place of the variable; see narrowRoots.
	targets *writeTargets
}

func (r Root) toObject() object {
	return object{r.Pointer.UnsafePointer(), getTypeInfo(r.Pointer.Type().Elem()), 1}
}

// Options configures Save.
type Options struct {
	// Concurrent lists the variables that running goroutines may write. Memory reachable from them is
	// skipped, even if other roots share it.
	Concurrent []Root
	// Limit is the maximum size of the snapshot in bytes. If it is 0, the limit is the available
	// memory, or 16 MiB during Pause.
	Limit int64
	// IsQuiescent is true if no goroutine runs notebook code. A held lock was then left by a cell, and is saved.
	IsQuiescent bool
	// Overflows is not nil if exceeding Limit is ordinary. Save then measures large roots before it copies
	// them, and fails at once for those that have exceeded Limit before.
	Overflows *OverflowCache
	// Paths, if not empty, are all that the code writes in the roots. PathVariables has the pointer to each
	// allocated variable that they name.
	Paths         []wire.WritePath
	PathVariables map[wire.Variable]reflect.Value
}

// Report describes what was saved of a root. Shared memory is attributed to the first root that
// reaches it.
type Report struct {
	Name        string
	ObjectCount int
	Bytes       int64
	SkipReasons []SkipReason // why parts will not be restored; empty if all will
	// Watch is nil unless the root has resources, and a change of them can be detected.
	Watch *Watch
}

// Snapshot is saved memory. It keeps that memory alive until it is itself dropped.
type Snapshot struct {
	// Reports has an entry for each root, in order.
	Reports []Report

	roots   []Root
	regions [][]region // in chunks, so that growing copies nothing
	maps    []*mapCopy
	timers  []timerCopy
	pools   []object
	// mappings is the set of those that regions overlap.
	mappings map[*goruntime.Mapping]bool
	// idleOwners are the values in regions that have no resource yet, but may acquire one.
	idleOwners []object
	// deadlineContexts are also in regions.
	deadlineContexts []object
	owners           []region // library structs of which only public fields are restored
	// rootEnds has, for each root, the number of regions and maps that it and the roots before it reach.
	rootEnds   []savedCount
	concurrent *addressSet
	excluded   addressSet // resources and outputs inside regions
	outputs    addressSet
}

type savedCount struct{ regions, maps int }

// region is live memory and its copy.
type region struct {
	object
	saved unsafe.Pointer
}

func (r region) slice(from, to int) region {
	return region{r.object.slice(from, to), unsafe.Add(r.saved, uintptr(from)*r.info.size)}
}

func (r region) getField(f field) region {
	return region{object{unsafe.Add(r.address, f.offset), f.info, 1}, unsafe.Add(r.saved, f.offset)}
}

func (r region) savedBytes() []byte { return unsafe.Slice((*byte)(r.saved), r.size()) }

func (r region) hasChanged() bool { return !bytes.Equal(r.bytes(), r.savedBytes()) }

// maxTrialBytes is the size up to which Save copies memory before it knows that all of it fits.
const maxTrialBytes = 256 << 10

// Save copies roots and the memory reachable from them. Its only error is a *TooLargeError.
func Save(roots []Root, options Options) (*Snapshot, error) {
	concurrent := &addressSet{}
	if len(roots) > 0 {
		concurrent = findConcurrentMemory(options.Concurrent)
	}
	roots = narrowRoots(roots, concurrent, options)
	if err := options.Overflows.findOverflow(roots, concurrent, options.Limit); err != nil {
		return nil, err
	}
	// Copying takes several times as long as measuring, and is wasted if the limit is exceeded.
	if options.Overflows != nil && options.Limit > maxTrialBytes {
		trial := Options{Limit: maxTrialBytes, IsQuiescent: options.IsQuiescent}
		if s, err := saveRoots(roots, concurrent, trial, false); err == nil {
			return s, nil
		}
		if options.Overflows.heapSnapshotBytes > uint64(options.Limit) {
			if _, err := saveRoots(roots, concurrent, options, true); err != nil {
				return nil, err
			}
		}
	}
	return saveRoots(roots, concurrent, options, false)
}

// saveRoots is one traversal for Save. If isDryRun is true, it copies nothing, and only its error is valid.
func saveRoots(roots []Root, concurrent *addressSet, options Options, isDryRun bool) (*Snapshot, error) {
	s := &Snapshot{Reports: make([]Report, len(roots)), roots: slices.Clone(roots), concurrent: concurrent}
	v := newSaver(s, options)
	v.isDryRun = isDryRun
	for i, root := range roots {
		v.skipped = nil
		v.isWatching = root.IsWatched
		v.report = &s.Reports[i]
		v.report.Name = root.Name
		switch variable := root.toObject(); {
		case root.targets != nil:
			v.saveTargets(root.targets)
		case variable.size() == 0:
		case !root.Shallow:
			v.walker.walk(variable)
		case s.concurrent.overlapsRange(variable.start(), variable.end()):
			v.recordSkipped(object{}, ConcurrentlyWritten)
		default:
			v.saveMemory(variable)
		}
		if v.walker.stopped {
			err := &TooLargeError{Name: root.Name, Needed: v.budget.used, Available: v.budget.limit}
			options.Overflows.addOverflow(roots[:i+1], s.concurrent, err)
			return nil, err
		}
		if len(v.skipped) > 0 {
			v.report.Watch = newWatch(v.skipped, concurrent)
		}
		s.rootEnds = append(s.rootEnds, savedCount{v.regionCount, len(s.maps)})
	}
	return s, nil
}

// newSaver returns a saver that fills s.
func newSaver(s *Snapshot, options Options) *saver {
	v := &saver{Snapshot: s, walker: newStateWalker(s.concurrent), budget: memoryBudget{limit: options.Limit}, arenas: map[*typeInfo]*arena{}}
	v.walker.maxObjectSize = uintptr(options.Limit)
	v.walker.entersHeldLocks = options.IsQuiescent
	v.walker.onMemory = v.saveMemory
	v.walker.onMap = v.saveMap
	v.walker.onTimer = v.saveTimer
	v.walker.onPool = v.savePool
	v.walker.onIdleOwner = v.saveIdleOwner
	v.walker.onOwner = v.saveOwner
	v.walker.onSkip = v.recordSkipped
	return v
}

type saver struct {
	*Snapshot
	walker      *walker
	report      *Report
	budget      memoryBudget
	arenas      map[*typeInfo]*arena
	cachedArena *arena
	regionCount int
	isDryRun    bool
	// skipped are the resources of the current root, and their owners, if isWatching is true.
	skipped    []object
	isWatching bool
}

// arena is a bump allocator for small copies of one type, so that the garbage collector can scan them.
type arena struct {
	chunk object
	used  int
}

const (
	maxChunkBytes   = 64 << 10 // bytes of an arena's chunk
	regionsPerChunk = 4096
	// regionOverhead is the size of the bookkeeping for one object.
	regionOverhead = unsafe.Sizeof(region{}) + unsafe.Sizeof(object{})
)

// reserveMemory charges a copy of size bytes plus overhead to the budget, and reports whether to make it.
func (v *saver) reserveMemory(size, overhead uintptr) bool {
	v.report.ObjectCount++
	v.report.Bytes += int64(size)
	if !v.budget.reserve(int64(size + overhead)) {
		v.walker.stopped = true
	}
	return !v.walker.stopped && !v.isDryRun
}

func (v *saver) saveMemory(o object) {
	if !v.reserveMemory(o.size(), regionOverhead) {
		return
	}
	v.retainMapping(o)
	if o.info.hasDeadline {
		v.deadlineContexts = append(v.deadlineContexts, o)
	}
	last := len(v.regions) - 1
	if last < 0 || len(v.regions[last]) == regionsPerChunk {
		v.regions = append(v.regions, make([]region, 0, min(last+1, 1)*regionsPerChunk))
		last++
	}
	v.regions[last] = append(v.regions[last], region{o, v.copyObject(o)})
	v.regionCount++
}

func (v *saver) saveOwner(o object) {
	if v.reserveMemory(o.size(), unsafe.Sizeof(region{})) {
		v.owners = append(v.owners, region{o, v.copyObject(o)})
	}
}

func (v *saver) copyObject(o object) unsafe.Pointer {
	if o.size() > maxChunkBytes/8 {
		return cloneObject(o).address
	}
	if v.cachedArena == nil || v.cachedArena.chunk.info != o.info {
		v.cachedArena = v.arenas[o.info]
		if v.cachedArena == nil {
			v.cachedArena = &arena{}
			v.arenas[o.info] = v.cachedArena
		}
	}
	a := v.cachedArena
	if a.used+o.count > a.chunk.count {
		*a = arena{chunk: allocateObject(o.info, max(o.count, min(2*a.chunk.count, int(maxChunkBytes/o.info.size))))}
	}
	destination := a.chunk.slice(a.used, a.used+o.count)
	a.used += o.count
	destination.copyFrom(o.address)
	return destination.address
}

func cloneObject(o object) object {
	copied := o
	if o.info.hasPointers || o.size() <= maxChunkBytes {
		copied = allocateObject(o.info, o.count)
	} else {
		copied.address = goruntime.AllocateUninitialized(o.size())
	}
	if !isPaused {
		adviseHugePages(copied.bytes())
	}
	if o.info.hasPointers || isPaused {
		copied.copyFrom(o.address)
	} else {
		copyInParallel(copied.bytes(), o.bytes())
	}
	return copied
}

// copyInParallel distributes the page faults of new memory over goroutines; they take longer than the
// copy.
func copyInParallel(to, from []byte) {
	const minChunkBytes = 8 << 20
	chunkBytes := max(len(from)/runtime.GOMAXPROCS(0)+1, minChunkBytes)
	var group sync.WaitGroup
	for start := chunkBytes; start < len(from); start += chunkBytes {
		group.Go(func() {
			goruntime.BeginIgnoreAccesses()
			defer goruntime.EndIgnoreAccesses()
			copy(to[start:], from[start:min(start+chunkBytes, len(from))])
		})
	}
	copy(to, from[:min(chunkBytes, len(from))])
	group.Wait()
}

func (v *saver) saveMap(t *mapCopy) {
	if v.reserveMemory(t.size(), unsafe.Sizeof(*t)) {
		t.copyEntries()
		v.maps = append(v.maps, t)
	}
}

func (v *saver) recordSkipped(o object, reason SkipReason) {
	if o.address != nil {
		excludeObject(&v.excluded, o)
	}
	if v.isWatching && (reason == Resource || reason == Database) {
		v.skipped = append(v.skipped, o)
	}
	if reason != "" && !slices.Contains(v.report.SkipReasons, reason) {
		v.report.SkipReasons = append(v.report.SkipReasons, reason)
	}
}

package snapshot

import (
	"iter"
	"reflect"
	"slices"
	"sync"
	"unsafe"
)

// waitGroupType has the locks of a typeInfo, but guards nothing.
var waitGroupType = reflect.TypeFor[sync.WaitGroup]()

// An Accessor is a set of goroutines from outside the transaction.
type Accessor struct {
	// Exclusive are the variables that they write, or whose maps they read. Read are the others that
	// they read.
	Exclusive, Read []Root
	// Unused are variables that they have at most read, even if Exclusive has them.
	Unused []UnusedRoot
	// IsRunning is false if all of them are blocked.
	IsRunning bool
}

// ListRoots returns the variables that must not be written because of a. A held lock may guard the
// variables that a only reads.
func (a Accessor) ListRoots() []Root {
	if len(a.Read)+len(a.Unused) == 0 {
		return a.Exclusive
	}
	w := concurrentWalker{isStable: !a.IsRunning}
	w.walkRoots(a.Exclusive)
	if w.hasHeldLock {
		return slices.Concat(a.Exclusive, a.Read)
	}
	return a.ListWritten()
}

// An UnusedRoot is a variable of which goroutines have written at most the fields with the indexes WrittenFields.
type UnusedRoot struct {
	Pointer       reflect.Value // to a variable; if it has fields, to a struct or to a pointer to one
	WrittenFields []int
}

// ListWritten returns a.Exclusive, with the written fields in place of each of a.Unused.
func (a Accessor) ListWritten() (roots []Root) {
	unusedByAddress := map[unsafe.Pointer]UnusedRoot{}
	for _, unused := range a.Unused {
		unusedByAddress[unused.Pointer.UnsafePointer()] = unused
	}
	for _, root := range a.Exclusive {
		unused, isUnused := unusedByAddress[root.Pointer.UnsafePointer()]
		if !isUnused {
			roots = append(roots, root)
		}
		for _, index := range unused.WrittenFields {
			if target := reflect.Indirect(unused.Pointer.Elem()); target.IsValid() {
				roots = append(roots, Root{Pointer: target.Field(index).Addr(), isField: true})
			}
		}
	}
	return roots
}

// Exclude returns a view of s that does not restore the memory that accessors can reach now, or could
// reach when it was saved. It also returns the indexes of the roots that reach a change in that memory.
// Neither Exclude nor a call of Detach on the view changes s.
func (s *Snapshot) Exclude(accessors []Accessor) (view *Snapshot, conflicts []int) {
	view = new(*s)
	view.excluded = addressSet{}
	view.excluded.addSet(&s.excluded)
	view.outputs = addressSet{}
	view.excludeUsedConfiguration()
	used := s.findExpired()
	if len(accessors) > 0 {
		used.addSet(s.findUsedMemory(accessors))
	}
	if len(s.idleOwners) > 0 {
		used.addSet(s.findNewOwners(used))
	}
	if used.isEmpty() {
		return view, nil
	}
	changed := s.findChanges().computeIntersection(used)
	used.addSet(view.concurrent)
	view.concurrent = used

	isStable := !slices.ContainsFunc(accessors, func(a Accessor) bool { return a.IsRunning })
	for i, root := range s.roots {
		// A path that an accessor may have redirected can have written memory that was not saved.
		if root.targets.dependsOn(used) || (!changed.isEmpty() && s.findRootMemory(i, isStable).intersects(changed)) {
			conflicts = append(conflicts, i)
		}
	}
	return view, conflicts
}

// findRootMemory returns the memory that the root with index rootIndex reaches now, or reached when it was saved.
func (s *Snapshot) findRootMemory(rootIndex int, isStable bool) *addressSet {
	w := concurrentWalker{isStable: isStable}
	if root := s.roots[rootIndex]; !root.Shallow && !root.IsIndirect {
		w.walkRoots([]Root{root})
	}
	reached := w.finishWalk()
	s.addSavedMemory(reached, rootIndex)
	return reached
}

// findUsedMemory returns the memory that Exclude excludes.
func (s *Snapshot) findUsedMemory(accessors []Accessor) *addressSet {
	// Running accessors come first, so that the memory that they share is never read as stable.
	isRunning := func(a Accessor) bool { return a.IsRunning }
	blocked := slices.DeleteFunc(slices.Clone(accessors), isRunning)
	running := slices.DeleteFunc(slices.Clone(accessors), func(a Accessor) bool { return !isRunning(a) })
	var w concurrentWalker
	var variables addressSet
	for _, accessor := range slices.Concat(running, blocked) {
		roots := accessor.ListRoots()
		w.isStable = !accessor.IsRunning
		w.walkRoots(roots)
		for _, root := range roots {
			if !root.isField {
				variables.addUnvisited(root.toObject())
			}
		}
	}
	used := w.finishWalk()
	for i, root := range s.roots {
		if variables.contains(root.toObject().start()) {
			s.addSavedMemory(used, i)
		}
	}
	for _, t := range s.maps {
		if t.isBeingWritten() {
			used.addRange(t.live.start(), t.live.start()+1)
		}
	}
	return used
}

// addSavedMemory adds to set the memory that was saved for the root with index rootIndex.
func (s *Snapshot) addSavedMemory(set *addressSet, rootIndex int) {
	for from, to := range s.yieldSavedRanges(rootIndex) {
		set.addRange(from, to)
	}
}

// overlapsSavedMemory reports whether set has any memory that was saved for the root with index rootIndex.
func (s *Snapshot) overlapsSavedMemory(set *addressSet, rootIndex int) bool {
	for from, to := range s.yieldSavedRanges(rootIndex) {
		if set.overlapsRange(from, to) {
			return true
		}
	}
	return false
}

func (s *Snapshot) yieldSavedRanges(rootIndex int) iter.Seq2[uintptr, uintptr] {
	var start savedCount
	if rootIndex > 0 {
		start = s.rootEnds[rootIndex-1]
	}
	end := s.rootEnds[rootIndex]
	return func(yield func(from, to uintptr) bool) {
		for i := start.regions; i < end.regions; i++ {
			r := s.regions[i/regionsPerChunk][i%regionsPerChunk]
			if !yield(r.start(), r.end()) {
				return
			}
		}
		for _, t := range s.maps[start.maps:end.maps] {
			if !yield(t.live.start(), t.live.start()+1) {
				return
			}
		}
	}
}

// NewRestorePredicate returns a function that reports whether Restore rewrites a change at an address.
func (s *Snapshot) NewRestorePredicate() func(unsafe.Pointer) bool {
	var saved addressSet
	for i := range s.roots {
		s.addSavedMemory(&saved, i)
	}
	return func(pointer unsafe.Pointer) bool {
		address := uintptr(pointer)
		return saved.contains(address) && !s.excluded.contains(address) && !s.concurrent.contains(address)
	}
}

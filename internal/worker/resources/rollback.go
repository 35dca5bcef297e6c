package resources

import (
	"reflect"
	"runtime"
	"slices"
	"time"

	"gotestcell/internal/wire"
	"gotestcell/internal/worker/taskgroup"
)

// Holders has what keeps a resource open after a rollback.
type Holders struct {
	// Outputs are the variables that keep their values, and Libraries those of third-party packages.
	Outputs, Libraries *Reachable
	// Saved are the variables that the rollback restores, except for the library values that own resources.
	Saved *Reachable
	// Shared are the variables that it leaves to outside goroutines. They keep only files and sockets open, since a
	// shared sql.DB also refers to its open rows.
	Shared *Reachable
}

func (h Holders) listSets() []*Reachable {
	return []*Reachable{h.Outputs, h.Libraries, h.Saved, h.Shared}
}

// A Rollback closes what some stopped task groups have opened. Begin precedes the restore of the variables, which
// closing a resource may write, and End follows it.
type Rollback struct {
	Registry *Registry
	GroupIDs []int
	// ListHolders returns the holders in the current state of the memory.
	ListHolders func() Holders
	// FindReachable returns what pointer reaches, beside running goroutines.
	FindReachable func(pointer reflect.Value) *Reachable
	// HasGoroutines reports whether a goroutine of the groups remains, which then runs a library's code.
	HasGoroutines func() bool
	// NewSuccessor returns the task group for the callbacks of the stopped group groupID, or nil.
	NewSuccessor func(groupID int) *taskgroup.Group

	// orphans are the descriptors that Begin has left to CollectOrphans.
	orphans []*descriptor
	// shared is Holders.Shared, which End cannot compute. It is nil unless a goroutine may hold an orphan.
	shared *Reachable
}

// Begin closes the resources that the holders lack. It leaves the descriptors that a library has opened or holds,
// or that are shared, to CollectOrphans.
func (rb *Rollback) Begin() {
	r := rb.Registry
	holders := rb.ListHolders()
	isOrphan := map[Resource]bool{}
	r.Close(rb.GroupIDs, func(resource Resource) bool {
		if _, isChange := resource.(callbackChange); isChange {
			// An object that an output's closure may hold is new, unless a restored variable reaches it.
			return !resource.IsReachable(holders.Outputs) && (!holders.Outputs.MayContain(resource) || resource.IsReachable(holders.Saved))
		}
		opener := r.findOpener(resource)
		if opener == internalOpener || holders.Outputs.MayContain(resource) {
			return false
		}
		orphan, isDescriptor := resource.(*descriptor)
		switch {
		case isDescriptor && (opener == libraryOpener || resource.IsReachable(holders.Libraries) || resource.IsReachable(holders.Shared)):
			isOrphan[resource] = true
			rb.orphans = append(rb.orphans, orphan)
			return false
		case isFileHandle(resource) && resource.IsReachable(holders.Shared):
			return false
		case opener == libraryOpener:
			return !holders.Libraries.MayContain(resource) && !holders.Saved.MayContain(resource)
		}
		return !resource.IsReachable(holders.Libraries)
	})
	if len(rb.orphans) > 0 && rb.HasGoroutines() {
		rb.shared = holders.Shared
		rb.shared.traverse()
		rb.closeLibraryValues(holders)
	}
	rb.transferCallbacks()
	if len(rb.orphans) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// Tests share one group id, so a later rollback must not select the orphans again.
	r.entries = slices.DeleteFunc(r.entries, func(e entry) bool { return isOrphan[e.Resource] })
	r.orphans = append(r.orphans, rb.orphans...)
	time.AfterFunc(orphanDelay, r.CollectOrphans)
}

// isFileHandle reports whether resource is the handle of an open file or socket.
func isFileHandle(resource Resource) bool {
	h, isHandle := resource.(*handle)
	return isHandle && hasOpenDescriptor(h.getWeakValue())
}

// listEntries returns the remaining entries of the groups.
func (rb *Rollback) listEntries() (entries []entry) {
	rb.Registry.mu.Lock()
	defer rb.Registry.mu.Unlock()
	for _, e := range rb.Registry.entries {
		if slices.Contains(rb.GroupIDs, e.groupID) {
			entries = append(entries, e)
		}
	}
	return entries
}

// transferCallbacks lets the finalizers and cleanups of the outputs run, although their groups are stopped.
func (rb *Rollback) transferCallbacks() {
	successors := map[int]*taskgroup.Group{}
	for _, e := range rb.listEntries() {
		change, isChange := e.Resource.(callbackChange)
		if !isChange || !e.isOpen() {
			continue
		}
		if successors[e.groupID] == nil {
			successors[e.groupID] = rb.NewSuccessor(e.groupID)
		}
		change.transferTo(successors[e.groupID])
	}
}

// closeDelay is the time that a library's goroutine has to close a descriptor after a call of Close.
const closeDelay = 50 * time.Millisecond

// closeLibraryValues closes the results of third-party functions that own an orphan, if no holder has either. The
// garbage collector cannot close that orphan while a goroutine refers to it.
func (rb *Rollback) closeLibraryValues(holders Holders) {
	isHeld := func(resource Resource) bool {
		return slices.ContainsFunc(holders.listSets(), func(set *Reachable) bool { return set.MayContain(resource) })
	}
	for _, e := range slices.Backward(rb.listEntries()) {
		value, isValue := e.Resource.(*libraryValue)
		if !isValue || isHeld(value) {
			continue
		}
		pointer := reflect.ValueOf(value.getValue())
		if !pointer.IsValid() {
			continue
		}
		parts := rb.FindReachable(pointer)
		index := slices.IndexFunc(rb.orphans, func(orphan *descriptor) bool { return orphan.isOpen() && orphan.IsReachable(parts) && !isHeld(orphan) })
		if index < 0 {
			continue
		}
		closeWithTimeout(value)
		for deadline := time.Now().Add(closeDelay); rb.orphans[index].isOpen() && time.Now().Before(deadline); {
			time.Sleep(50 * time.Microsecond)
		}
	}
}

// End closes the raw descriptors that no output has, and returns the descriptors that stay open or closed.
// isComplete is false if a change outlives the rollback, since that may be the store of a raw descriptor.
func (rb *Rollback) End(isComplete bool) (unrestored []wire.SavedVariable) {
	addNotice := func(name, reason string) {
		unrestored = append(unrestored, wire.SavedVariable{Name: name, SkipReasons: []string{reason}})
	}
	holders := rb.ListHolders()
	opened, closedNames := rb.Registry.raw.removeGroups(rb.GroupIDs, holders.Outputs.containsInteger)
	for _, raw := range opened {
		switch {
		case !raw.isOpen():
		case isComplete && rb.Registry.ObservesDescriptors:
			closeDescriptor(raw.number)
		default:
			addNotice(describeDescriptor(raw.number), "stays open")
		}
	}
	for _, name := range closedNames {
		addNotice(name, "stays closed")
	}
	if rb.shared == nil || !rb.HasGoroutines() {
		return unrestored
	}
	holders.Shared = rb.shared
	for _, orphan := range rb.orphans {
		if orphan.isOpen() && !slices.ContainsFunc(holders.listSets(), orphan.IsReachable) {
			addNotice(describeDescriptor(orphan.getNumber()), "may stay open in a library's goroutine")
		}
	}
	return unrestored
}

// orphanDelay is the time after a rollback by which the kernel has freed the variables of its testcell.
const orphanDelay = time.Second

// CollectOrphans closes the descriptors that a Rollback has left and that are now unreachable. It runs the
// garbage collector only if one is open. Call it before more of the user's code runs.
func (r *Registry) CollectOrphans() {
	r.collectionMu.Lock()
	defer r.collectionMu.Unlock()
	r.mu.Lock()
	orphans := r.orphans
	r.orphans = nil
	r.mu.Unlock()
	orphans = slices.DeleteFunc(orphans, func(orphan *descriptor) bool { return !orphan.isOpen() })
	if len(orphans) == 0 {
		return
	}
	numbers := make([]int, len(orphans))
	inodes := make([]uint64, len(orphans))
	for index, orphan := range orphans {
		numbers[index] = orphan.getNumber()
		inodes[index] = getInode(numbers[index])
	}
	runtime.GC()
	// The finalizer of an unreachable owner is now queued.
	deadline := time.Now().Add(closeTimeout)
	for index, orphan := range orphans {
		for orphan.owner.Value() == nil && inodes[index] != 0 && getInode(numbers[index]) == inodes[index] && time.Now().Before(deadline) {
			time.Sleep(50 * time.Microsecond)
		}
	}
}

package taskgroup

import (
	"unsafe"

	"gotestcell/internal/worker/goruntime"
)

// Go runs fn on a new member.
func (group *Group) Go(fn func()) { go group.reserveMember(func() { group.runMember(fn) })() }

// reserveMember adds a member, and returns the entry function of its goroutine. That calls start, which must
// call runMember.
func (group *Group) reserveMember(start func()) func() {
	group.addMember(0)
	parent := group.findCleanup()
	if parent == nil {
		return start
	}
	return func() {
		group.joinCleanup(parent)
		start()
	}
}

// Run makes the calling goroutine a member while fn runs. A panic is reported and ends fn.
func (group *Group) Run(fn func()) {
	group.addMember(goruntime.GetGoroutineAddress())
	group.runMember(fn)
}

func (group *Group) runMember(fn func()) {
	if previousLabel := goruntime.GetLabel(); previousLabel != group.label { // otherwise keep those of pprof.Do
		switchGroup(group.label)
		defer switchGroup(previousLabel)
	}
	group.runLabeledMember(fn)
}

// runLabeledMember is runMember for a goroutine that has the group's label.
func (group *Group) runLabeledMember(fn func()) {
	g := goruntime.GetCurrentGoroutine()
	isNested := group.beginMembership(g)
	defer func() {
		if value := group.FilterPanic(recover()); value != nil {
			group.options.OnFault(NewPanicFault(value))
		}
		group.endMembership(g, isNested)
	}()
	group.exitIfStopped()
	fn()
}

// switchGroup sets the label of the calling goroutine, and removes the cancellation by its previous group.
func switchGroup(label goruntime.Label) {
	goruntime.SetLabel(label)
	goruntime.ClearCanceled()
}

func (group *Group) hasMembers() bool { return group.memberCount.isPositive() }

func (group *Group) isOwnerOf(g goruntime.Goroutine) bool {
	return g.GetOwner() == uintptr(unsafe.Pointer(group))
}

// isMember reports whether g is a member of the group, or a coroutine that it has adopted. The caller holds group.mu.
func (group *Group) isMember(g goruntime.Goroutine) bool {
	return group.isOwnerOf(g) || group.nestedCounts[g] > 0 || group.findCoroutineCall(g) != nil
}

// addMember counts a member. address is that of its goroutine, or 0 if that has not started.
func (group *Group) addMember(address uintptr) {
	if group.memberCount.tryAdd(1) {
		return
	}
	group.mu.Lock()
	defer group.mu.Unlock()
	if !group.hasMembers() {
		group.idle = make(chan struct{})
		groupsByLabel.Store(group.label, group)
		latestGroup.Store(group)
		groupWatcher.addGroup(group)
		if address != 0 {
			group.firstMember.Store(address)
			defer group.memberCount.split()
		}
	}
	group.memberCount.add(1)
}

func (group *Group) isFirstMember(g goruntime.Goroutine) bool {
	goruntime.BeginUntracked()
	isFirst := group.firstMember.Load() == g.GetAddress()
	goruntime.EndUntracked()
	return isFirst
}

// beginMembership assigns a member that addMember has counted to g, the calling goroutine.
func (group *Group) beginMembership(g goruntime.Goroutine) (isNested bool) {
	group.activity.recordStart()
	if g.GetOwner() == 0 {
		g.SetOwner(uintptr(unsafe.Pointer(group)))
		return false
	}
	group.mu.Lock()
	defer group.mu.Unlock()
	group.nestedCounts[g]++
	return true
}

// endMembership reverts the call of beginMembership that returned isNested, and removes its member.
func (group *Group) endMembership(g goruntime.Goroutine, isNested bool) {
	goruntime.ReleaseRaceEdge(unsafe.Pointer(group)) // for WaitForExit
	if !isNested {
		g.SetOwner(0)
	}
	// Only a stopped group has cleanups.
	if !isNested && !group.IsStopped() && !group.isFirstMember(g) && group.memberCount.tryAdd(-1) {
		return
	}
	group.mu.Lock()
	defer group.mu.Unlock()
	if isNested {
		group.nestedCounts[g]--
	}
	group.removeMembersLocked(g, 1)
}

// removeGoroutine ends all memberships of the calling goroutine, which must exit without its deferred calls.
func (group *Group) removeGoroutine() {
	goruntime.ReleaseRaceEdge(unsafe.Pointer(group))
	group.mu.Lock()
	defer group.mu.Unlock()
	group.removeGoroutineLocked(goruntime.GetCurrentGoroutine())
}

func (group *Group) removeGoroutineLocked(g goruntime.Goroutine) {
	count := group.nestedCounts[g]
	group.nestedCounts[g] = 0
	if group.isOwnerOf(g) {
		g.SetOwner(0)
		count++
	}
	group.removeMembersLocked(g, count)
}

// removeMembersLocked removes count members whose memberships g has ended.
func (group *Group) removeMembersLocked(g goruntime.Goroutine, count int) {
	if group.nestedCounts[g] == 0 {
		delete(group.nestedCounts, g)
		if len(group.cleanups) > 0 && !group.isOwnerOf(g) {
			delete(group.cleanups, g.GetID())
		}
		if !group.isOwnerOf(g) {
			group.releaseLockGuards(g)
		}
	}
	if group.isFirstMember(g) {
		group.firstMember.Store(0)
		group.memberCount.merge()
	}
	if count > 0 && group.memberCount.add(int64(-count)) {
		group.uncancelGoroutines()
		group.releaseCoroutines()
		close(group.idle)
	}
}

// CountMembers returns the number of the group's goroutines.
func (group *Group) CountMembers() int {
	group.mu.Lock()
	defer group.mu.Unlock()
	count := int(group.memberCount.merge())
	for g, nestedCount := range group.nestedCounts {
		count -= nestedCount
		if !group.isOwnerOf(g) {
			count++
		}
	}
	return count
}

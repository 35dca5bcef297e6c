package taskgroup

import "gotestcell/internal/worker/goruntime"

// Delegate returns a new group, which gets the goroutines that the caller's group starts until EndDelegation.
// They can then be stopped separately.
func Delegate() *Group {
	group := getOrCreateGroup()
	delegate := New(group.options)
	group.delegate.Store(delegate)
	return delegate
}

// EndDelegation ends the effect of Delegate.
func EndDelegation() { getOrCreateGroup().delegate.Store(nil) }

// GetOwner returns the group that owns what the calling goroutine creates, or nil.
func GetOwner() *Group {
	if group := Current(); group != nil {
		return group.resolveDelegate()
	}
	return nil
}

func (group *Group) resolveDelegate() *Group {
	goruntime.BeginUntracked()
	delegate := group.delegate.Load()
	goruntime.EndUntracked()
	if delegate != nil {
		return delegate
	}
	return group
}

// NewSuccessor returns a new delegate of group, which must be stopped. That successor runs the callbacks
// of group that outlive it, through RunInherited.
func (group *Group) NewSuccessor() *Group {
	successor := New(Options{OnFault: OnUnownedFault})
	successor.activity.HasCallbacks.Store(true)
	group.delegate.Store(successor)
	return successor
}

// getSuccessor returns nil unless group is stopped, and has a delegate that is not.
func (group *Group) getSuccessor() *Group {
	if delegate := group.resolveDelegate(); delegate != group && group.IsStopped() && !delegate.IsStopped() {
		return delegate
	}
	return nil
}

// RunInherited runs callback, which the predecessor of group has guarded, as a callback of group.
func (group *Group) RunInherited(callback func()) { group.runCallback(callback) }

package resources

import (
	"runtime"
	"unsafe"
	"weak"

	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/taskgroup"
)

// The runtime cannot add a stopped cleanup again under its handle. So a cleanup that another task group stops
// stays registered, with a flag that suppresses its callback, and a rollback clears that flag.

// cleanupTable has the cleanups that the user's code has added, until they run.
type cleanupTable struct {
	// mu also guards the mutable fields of each cleanup.
	mu       goruntime.UntrackedMutex
	byHandle map[runtime.Cleanup]*cleanup
}

// A cleanup is a call of runtime.AddCleanup. Closing it suppresses its callback.
type cleanup struct {
	table   *cleanupTable
	owner   weak.Pointer[byte]
	groupID int

	handle    runtime.Cleanup
	isStopped bool
	// successor, if not nil, runs the callback.
	successor *taskgroup.Group
}

// AddCleanup is goruntime.CleanupInterceptor.AddCleanup for the group groupID.
func (r *Registry) AddCleanup(groupID int, object unsafe.Pointer, callback func(), register func(func()) runtime.Cleanup) runtime.Cleanup {
	added := &cleanup{table: &r.cleanups, owner: weak.Make((*byte)(object)), groupID: groupID}
	handle := register(func() { added.runCallback(callback) })
	r.cleanups.mu.Lock()
	if r.cleanups.byHandle == nil {
		r.cleanups.byHandle = map[runtime.Cleanup]*cleanup{}
	}
	added.handle = handle
	r.cleanups.byHandle[handle] = added
	r.cleanups.mu.Unlock()
	r.addResource(groupID, added)
	runtime.KeepAlive(object)
	return handle
}

// StopCleanup is goruntime.CleanupInterceptor.StopCleanup for the group groupID.
func (r *Registry) StopCleanup(groupID int, handle runtime.Cleanup) (isHandled bool) {
	r.cleanups.mu.Lock()
	stopped := r.cleanups.byHandle[handle]
	isHandled = stopped != nil && stopped.groupID != groupID
	isChange := isHandled && !stopped.isStopped
	if isHandled {
		stopped.isStopped = true
	} else {
		delete(r.cleanups.byHandle, handle)
	}
	r.cleanups.mu.Unlock()
	if isChange {
		r.addResource(groupID, cleanupStop{stopped})
	}
	return isHandled
}

func (c *cleanup) runCallback(callback func()) {
	c.table.mu.Lock()
	delete(c.table.byHandle, c.handle)
	isStopped := c.isStopped
	successor := c.successor
	c.table.mu.Unlock()
	switch {
	case isStopped:
	case successor != nil:
		successor.RunInherited(callback)
	default:
		callback()
	}
}

func (c *cleanup) setStopped(isStopped bool) {
	c.table.mu.Lock()
	defer c.table.mu.Unlock()
	c.isStopped = isStopped
}

func (c *cleanup) transferTo(successor *taskgroup.Group) {
	c.table.mu.Lock()
	defer c.table.mu.Unlock()
	c.successor = successor
}

func (*cleanup) ListenAddress() string { return "" }

func (c *cleanup) IsReachable(reachable *Reachable) bool {
	return reachable.ContainsAddress(unsafe.Pointer(c.owner.Value()))
}

func (c *cleanup) isOpen() bool {
	c.table.mu.Lock()
	defer c.table.mu.Unlock()
	return c.table.byHandle[c.handle] == c
}

func (c *cleanup) close() { c.setStopped(true) }

// A cleanupStop is a call of Stop for the cleanup of another task group. Closing it reverts that call.
type cleanupStop struct{ *cleanup }

// IsReachable is false, since no output keeps a cleanup stopped.
func (cleanupStop) IsReachable(*Reachable) bool { return false }

func (cleanupStop) transferTo(*taskgroup.Group) {}

func (s cleanupStop) close() { s.setStopped(false) }

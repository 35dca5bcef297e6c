package resources

import (
	"maps"
	"reflect"
	"runtime"
	"unsafe"
	"weak"

	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/taskgroup"
)

// finalizerTable has the finalizers that the user's code has set, since the runtime has no getter.
type finalizerTable struct {
	mu      goruntime.UntrackedMutex
	byOwner map[weak.Pointer[byte]]finalizer
	// The entries of unreachable objects are removed when the length reaches pruneLength.
	pruneLength int
}

type finalizer struct {
	// fn is nil if the object has no finalizer.
	fn      any
	groupID int
	// successor, if not nil, runs fn.
	successor *taskgroup.Group
}

// getCallback returns the function that the runtime must call.
func (f finalizer) getCallback() any {
	if f.fn == nil || f.successor == nil {
		return f.fn
	}
	fn := reflect.ValueOf(f.fn)
	wrapperType := reflect.FuncOf([]reflect.Type{fn.Type().In(0)}, nil, false)
	return reflect.MakeFunc(wrapperType, func(arguments []reflect.Value) []reflect.Value {
		f.successor.RunInherited(func() { fn.Call(arguments) })
		return nil
	}).Interface()
}

// store replaces the finalizer of object, a pointer, and returns the previous one. t.mu must be held.
func (t *finalizerTable) store(object reflect.Value, next finalizer) (previous finalizer) {
	if len(t.byOwner) >= t.pruneLength {
		maps.DeleteFunc(t.byOwner, func(owner weak.Pointer[byte], _ finalizer) bool { return owner.Value() == nil })
		t.pruneLength = 2*len(t.byOwner) + 16
	}
	if t.byOwner == nil {
		t.byOwner = map[weak.Pointer[byte]]finalizer{}
	}
	runtime.SetFinalizer(object.Interface(), nil)
	runtime.SetFinalizer(object.Interface(), next.getCallback())
	key := weak.Make((*byte)(object.UnsafePointer()))
	previous = t.byOwner[key]
	t.byOwner[key] = next
	return previous
}

// SetFinalizer is runtime.SetFinalizer for the group groupID, and closing that group's resources reverts it.
// It replaces the finalizer of another group, so that a cell can run again. A second one from the same
// group, which is a fatal error in a program, panics.
func (r *Registry) SetFinalizer(groupID int, object, fn any) {
	pointer := reflect.ValueOf(object)
	if pointer.Kind() != reflect.Pointer || !goruntime.IsOnHeap(pointer.UnsafePointer()) {
		runtime.SetFinalizer(object, fn)
		return
	}
	change := &finalizerChange{table: &r.finalizers, owner: weak.Make((*byte)(pointer.UnsafePointer())), typ: pointer.Type()}
	r.finalizers.mu.Lock()
	current := r.finalizers.byOwner[change.owner]
	if fn != nil && current.fn != nil && current.groupID == groupID {
		r.finalizers.mu.Unlock()
		panic("runtime.SetFinalizer: finalizer already set")
	}
	change.previous = r.finalizers.store(pointer, finalizer{fn: fn, groupID: groupID})
	r.finalizers.mu.Unlock()
	r.addResource(groupID, change)
}

// A callbackChange is a Resource that adds or removes a callback of the garbage collector. Closing it reverts that.
type callbackChange interface {
	// transferTo makes the added callback run in successor, the successor of the group that made the change. It may be nil.
	transferTo(successor *taskgroup.Group)
}

// A finalizerChange is a call of SetFinalizer. It is open as long as its object is reachable.
type finalizerChange struct {
	table    *finalizerTable
	owner    weak.Pointer[byte]
	typ      reflect.Type // of the pointer to owner
	previous finalizer
}

func (*finalizerChange) ListenAddress() string { return "" }

func (c *finalizerChange) IsReachable(reachable *Reachable) bool {
	return reachable.ContainsAddress(unsafe.Pointer(c.owner.Value()))
}

func (c *finalizerChange) isOpen() bool { return c.owner.Value() != nil }

func (c *finalizerChange) close() { c.updateFinalizer(func(f *finalizer) { *f = c.previous }) }

func (c *finalizerChange) transferTo(successor *taskgroup.Group) {
	c.updateFinalizer(func(f *finalizer) { f.successor = successor })
}

// updateFinalizer applies mutate to the current finalizer of the object, unless that is unreachable.
func (c *finalizerChange) updateFinalizer(mutate func(*finalizer)) {
	owner := c.owner.Value()
	if owner == nil {
		return
	}
	c.table.mu.Lock()
	defer c.table.mu.Unlock()
	next := c.table.byOwner[c.owner]
	mutate(&next)
	c.table.store(reflect.NewAt(c.typ.Elem(), unsafe.Pointer(owner)).Convert(c.typ), next)
}

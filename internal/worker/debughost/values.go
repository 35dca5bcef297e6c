package debughost

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"gotestcell/internal/output"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/render"
	"gotestcell/internal/worker/snapshot"
)

// Values are read with the world stopped, at a moment when every notebook goroutine is blocked, so none
// is in the middle of a write. If there is no such moment, the values that share memory with a
// concurrently written variable are not read.

// Heap is the notebook's variables.
type Heap interface {
	// LookupVariable returns a pointer to v, and reports whether v is allocated.
	LookupVariable(v wire.Variable) (reflect.Value, bool)
	// MayBeWritten reports whether v, at pointer, may share memory with the variables in concurrent.
	MayBeWritten(v wire.Variable, pointer reflect.Value, concurrent []wire.Variable) bool
}

// A handle is an addressable value. root is the notebook variable that it was reached from, if any.
type handle struct {
	value reflect.Value
	root  wire.Variable
	// offset is the index of the first child to list.
	offset int
}

// HiddenText replaces the text of a value that cannot be read safely.
const HiddenText = "(not shown: a running goroutine may be writing it)"

var errInvalidHandle = errors.New("the value is no longer available, because the notebook has run since it was listed")

// runQuiescent calls read with the world stopped. It waits briefly for all notebook goroutines to be
// blocked, and passes whether they are.
func runQuiescent(read func(isQuiescent bool)) {
	const maxAttempts = 10
	for attempt := 1; !tryQuiescent(attempt == maxAttempts, read); attempt++ {
		time.Sleep(time.Millisecond)
	}
}

func tryQuiescent(isLastAttempt bool, read func(isQuiescent bool)) (hasRead bool) {
	snapshot.Pause(func() {
		isQuiescent := true
		goruntime.ForEachLabeledGoroutine(func(g goruntime.Goroutine, _ goruntime.Label) { isQuiescent = isQuiescent && g.IsBlocked() })
		hasRead = isQuiescent || isLastAttempt
		if hasRead {
			read(isQuiescent)
		}
	})
	return hasRead
}

func (d *Debugger) addHandleLocked(h handle) int {
	d.handles = append(d.handles, h)
	return len(d.handles)
}

// AddHandle returns a handle for value.
func (d *Debugger) AddHandle(value any) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.addHandleLocked(handle{value: reflect.ValueOf(&value).Elem()})
}

// DropHandles implements wire.DropHandles.
func (d *Debugger) DropHandles() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stop == nil {
		d.handles = nil
	}
}

// ListStacks implements wire.ListStacks.
func (d *Debugger) ListStacks() (stacks []wire.Stack) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stop == nil {
		return nil
	}
	for _, copied := range d.copyStacksLocked() {
		stack := wire.Stack{GoroutineID: int(copied.thread.GoroutineID)}
		for _, entry := range copied.frames {
			handles := make([]int, len(entry.variables))
			for i, variable := range entry.variables {
				if variable.IsValid() {
					handles[i] = d.addHandleLocked(handle{value: variable})
				}
			}
			stack.Frames = append(stack.Frames, wire.ShadowFrame{Function: entry.frame.function.ID, Site: entry.site, Variables: handles})
		}
		stacks = append(stacks, stack)
	}
	return stacks
}

// GetValue returns the addressable value of a handle.
func (d *Debugger) GetValue(handleID int) (reflect.Value, error) {
	handles, err := d.resolveRefs(nil, []wire.ValueRef{{Handle: handleID}})
	if err != nil {
		return reflect.Value{}, err
	}
	return handles[0].value, nil
}

// resolveRefs returns an invalid value for a variable that is not allocated.
func (d *Debugger) resolveRefs(heap Heap, refs []wire.ValueRef) (handles []handle, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, ref := range refs {
		switch {
		case ref.Variable.ID != "":
			found := handle{root: ref.Variable}
			if pointer, ok := heap.LookupVariable(ref.Variable); ok {
				found.value = pointer.Elem()
			}
			handles = append(handles, found)
		case ref.Handle < 1 || ref.Handle > len(d.handles):
			return nil, errInvalidHandle
		default:
			handles = append(handles, d.handles[ref.Handle-1])
		}
	}
	return handles, nil
}

func (h handle) mayBeWritten(heap Heap, concurrent []wire.Variable) bool {
	return h.value.IsValid() && heap.MayBeWritten(h.root, h.value.Addr(), concurrent)
}

// description is a wire.Value before its handle is allocated.
type description struct {
	wire.Value
	handle      handle
	hasChildren bool
}

// Describe implements wire.DescribeValues.
func (d *Debugger) Describe(heap Heap, request wire.DescribeRequest) ([]wire.Value, error) {
	handles, err := d.resolveRefs(heap, request.Values)
	if err != nil {
		return nil, err
	}
	var descriptions []description
	isHidden := make([]bool, len(handles))
	describeAll := func() {
		for i, h := range handles {
			switch {
			case isHidden[i] || !h.value.IsValid():
				descriptions = append(descriptions, description{Text: HiddenText})
			case request.ListsChildren:
				descriptions = describeChildren(h)
			default:
				descriptions = append(descriptions, describeValue("", h))
			}
		}
	}
	render.PrepareSummaries()
	wasQuiescent := false
	runQuiescent(func(isQuiescent bool) {
		wasQuiescent = isQuiescent
		if isQuiescent {
			describeAll()
		}
	})
	if !wasQuiescent {
		for i, h := range handles {
			isHidden[i] = h.mayBeWritten(heap, request.Concurrent)
		}
		snapshot.Pause(describeAll)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	values := make([]wire.Value, len(descriptions))
	for i, described := range descriptions {
		values[i] = described.Value
		if described.hasChildren {
			values[i].Handle = d.addHandleLocked(described.handle)
		}
	}
	return values, nil
}

// canReadMap is false for a map whose writer was preempted, which the runtime would treat as fatal.
func canReadMap(m reflect.Value) bool {
	return m.IsNil() || !goruntime.IsMapBeingWritten(m.UnsafePointer())
}

func describeValue(name string, h handle) description {
	return description{
		Name: name, Type: render.FormatDynamicType(h.value), Text: render.Summary(h.value, canReadMap),
		handle: h, hasChildren: render.HasChildren(h.value),
	}
}

// pageSize is the number of children in one reply. A last child represents the others.
const pageSize = 100

func describeChildren(parent handle) (descriptions []description) {
	children, count := render.ListChildren(parent.value, parent.offset, pageSize, canReadMap)
	for _, child := range children {
		descriptions = append(descriptions, describeValue(child.Name, handle{value: child.Value, root: parent.root}))
	}
	parent.offset += pageSize
	if count > parent.offset {
		descriptions = append(descriptions, description{Name: "…", Text: fmt.Sprint(count-parent.offset, " more"), handle: parent, hasChildren: true})
	}
	return descriptions
}

// Render implements wire.RenderValue. The rich formats call methods, so the world is not stopped, and
// renderValue is called only if no goroutine can write the value meanwhile.
func (d *Debugger) Render(heap Heap, request wire.DescribeRequest, renderValue func(any) output.Bundle) (output.Bundle, error) {
	handles, err := d.resolveRefs(heap, request.Values)
	if err != nil {
		return output.Bundle{}, err
	}
	concurrent := request.Concurrent
	runQuiescent(func(isQuiescent bool) {
		if isQuiescent && d.isStopped.Load() {
			concurrent = request.Background
		}
	})
	if !handles[0].value.IsValid() || handles[0].mayBeWritten(heap, concurrent) {
		return output.Text(HiddenText), nil
	}
	return renderValue(handles[0].value.Interface()), nil
}

// Package insertlog lets a cell that fills a library's registry run again.
//
// Capture lists the containers that libraries own, before and after a run: their maps, slices and sync.Maps, and their
// variables that are set once. The difference is the entries that the run inserted, which a Log keeps for the cell.
//
// When a library call of a later run panics, Log.Retry removes those entries, repeats the call, and restores each entry
// that the call has not replaced. So only that call sees the registry without them, and the entries of other cells stay.
package insertlog

import (
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/snapshot"
)

// A Root is a variable from which Capture starts.
type Root struct {
	Name    string
	Pointer reflect.Value
	// IsLibrary is false for a variable of the notebook.
	IsLibrary bool
}

// A registry is close to a variable, and small compared with a program's data. These limits keep Capture fast.
const (
	maxVisitsPerRoot = 4000
	maxPointerDepth  = 6
	// maxMapDepth is the number of maps, of at most maxTraversedLength entries, that can enclose a container.
	maxMapDepth        = 1
	maxTraversedLength = 64
	maxMapLength       = 4096
	maxSliceLength     = 256
)

// A location identifies a container in two captures.
type location struct {
	address unsafe.Pointer
	typ     reflect.Type
}

// A container is a map, a slice, a sync.Map or a variable, with its content at the time of a capture.
type container struct {
	root *Root
	// value is addressable, unless it is a map that an interface or another map holds.
	value reflect.Value
	// parent is the map entry through which the container is reached, or the zero value.
	parent mapEntry
	// keys are those of a map or a sync.Map.
	keys map[any]bool
	// content is a copy of a slice or a variable.
	content reflect.Value
}

type mapEntry struct {
	container *container
	key       any
}

// State is the result of Capture.
type State struct {
	containers []*container
	byLocation map[location]*container
	// locks are the mutexes of libraries.
	locks []tryLocker
}

type tryLocker interface {
	TryLock() bool
	Unlock()
}

// Capture returns the containers that roots reach. isLibrary reports whether a package is outside the notebook and the
// standard library.
func Capture(roots []Root, isLibrary func(importPath string) bool) *State {
	w := &walker{State: &State{byLocation: map[location]*container{}}, isLibrary: isLibrary, visited: map[location]bool{}}
	snapshot.Pause(func() {
		for index := range roots {
			w.root = &roots[index]
			w.remainingVisits = maxVisitsPerRoot
			w.visit(w.root.Pointer.Elem(), path{isOwned: w.root.IsLibrary})
		}
	})
	return w.State
}

type walker struct {
	*State
	isLibrary       func(importPath string) bool
	visited         map[location]bool
	root            *Root
	remainingVisits int
}

// A path describes how a value is reached from its root.
type path struct {
	// isOwned is true if the innermost variable or named type belongs to a library.
	isOwned                bool
	parent                 mapEntry
	pointerDepth, mapDepth int
}

func (w *walker) visit(value reflect.Value, from path) {
	w.remainingVisits--
	if w.remainingVisits < 0 || !value.IsValid() {
		return
	}
	isVariable := w.root.IsLibrary && from.isOwned && from.mapDepth == 0 && value.CanAddr()
	if isVariable && canBeSetOnce(value.Type()) {
		w.addContainer(value, from, func(c *container) { c.content = copyValue(value) })
	}
	switch importPath := value.Type().PkgPath(); {
	case importPath == "" || value.Kind() == reflect.Interface:
	case importPath == "main" || w.isLibrary(importPath):
		from.isOwned = importPath != "main"
	default:
		w.visitStandard(value, from)
		return
	}
	switch value.Kind() {
	case reflect.Interface:
		w.visit(value.Elem(), from)
	case reflect.Pointer:
		if key := (location{value.UnsafePointer(), value.Type()}); !w.visited[key] && from.pointerDepth < maxPointerDepth {
			w.visited[key] = true
			from.pointerDepth++
			w.visit(value.Elem(), from)
		}
	case reflect.Struct:
		for index := range value.NumField() {
			w.visit(goruntime.MakeAccessible(value.Field(index)), from)
		}
	case reflect.Slice:
		if from.isOwned && from.mapDepth == 0 && value.CanAddr() && value.Len() <= maxSliceLength {
			w.addContainer(value, from, func(c *container) { c.content = copySlice(value) })
		}
	case reflect.Map:
		if from.isOwned && value.Len() <= maxMapLength && (value.IsNil() || !goruntime.IsMapBeingWritten(value.UnsafePointer())) {
			w.addContainer(value, from, func(c *container) { w.visitEntries(c, from) })
		}
	}
}

// visitStandard visits a value of a type of the standard library.
func (w *walker) visitStandard(value reflect.Value, from path) {
	if !from.isOwned || !value.CanAddr() {
		return
	}
	switch value.Type() {
	case reflect.TypeFor[sync.Map]():
		w.addContainer(value, from, func(c *container) {
			if !value.IsZero() { // Range would initialize it
				getSyncMap(value).Range(func(key, _ any) bool {
					c.keys[key] = true
					return len(c.keys) <= maxMapLength
				})
			}
		})
	case reflect.TypeFor[sync.Mutex]():
		w.locks = append(w.locks, (*sync.Mutex)(getAddress(value)))
	case reflect.TypeFor[sync.RWMutex]():
		w.locks = append(w.locks, (*sync.RWMutex)(getAddress(value)))
	}
}

func (w *walker) visitEntries(c *container, from path) {
	from.mapDepth++
	for key, element := range c.value.Seq2() {
		from.parent = mapEntry{c, key.Interface()}
		c.keys[from.parent.key] = true
		if from.mapDepth <= maxMapDepth && c.value.Len() <= maxTraversedLength {
			w.visit(element, from)
		}
	}
}

// addContainer adds value, unless it has been added. fill records its content.
func (w *walker) addContainer(value reflect.Value, from path, fill func(*container)) {
	key := getLocation(value)
	if key.address == nil || w.byLocation[key] != nil {
		return
	}
	added := &container{root: w.root, value: value, parent: from.parent, keys: map[any]bool{}}
	w.byLocation[key] = added
	w.containers = append(w.containers, added)
	fill(added)
}

// canBeSetOnce reports whether a library may use a variable of typ to reject a second call.
func canBeSetOnce(typ reflect.Type) bool {
	switch typ.Kind() {
	case reflect.Bool, reflect.Pointer, reflect.Interface, reflect.Func, reflect.String:
		return true
	}
	return typ == reflect.TypeFor[atomic.Bool]()
}

func getLocation(value reflect.Value) location {
	if !value.CanAddr() {
		return location{value.UnsafePointer(), value.Type()}
	}
	return location{getAddress(value), value.Type()}
}

// getAddress is value.Addr().UnsafePointer(), but constructs no pointer type.
//
//go:nocheckptr
func getAddress(value reflect.Value) unsafe.Pointer {
	return unsafe.Pointer(value.UnsafeAddr())
}

func getSyncMap(value reflect.Value) *sync.Map { return (*sync.Map)(getAddress(value)) }

func getBytes(value reflect.Value) string {
	return unsafe.String((*byte)(getAddress(value)), value.Type().Size())
}

func copyValue(value reflect.Value) reflect.Value {
	copied := reflect.New(value.Type()).Elem()
	copied.Set(value)
	return copied
}

func copySlice(slice reflect.Value) reflect.Value {
	return reflect.AppendSlice(reflect.Zero(slice.Type()), slice)
}

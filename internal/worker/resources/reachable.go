package resources

import (
	"reflect"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"gotestcell/internal/worker/goruntime"
)

// Reachable is the set of objects that are reachable from some variables. The first query computes
// it. Unlike a snapshot's traversal, this one enters the library values that own resources.
type Reachable struct {
	// roots are the pointers to the variables, and pending the values that are not yet traversed.
	roots, pending []reflect.Value
	// integers is nil, or the set of the reachable integers that can be descriptors.
	integers    map[int]bool
	visited     map[visitKey]bool
	addresses   map[uintptr]bool
	descriptors map[int]bool
	// isIncomplete is true if a closure or a channel of the notebook may hold any object.
	isIncomplete bool
	// compute, if not nil, replaces the traversal, and contains is its result.
	compute  func() (contains func(unsafe.Pointer) bool, isComplete bool)
	contains func(unsafe.Pointer) bool
}

type visitKey struct {
	address unsafe.Pointer
	typ     reflect.Type
	length  int
}

// NewReachable returns the set that is reachable from pointers.
func NewReachable(pointers []reflect.Value) *Reachable {
	return &Reachable{roots: pointers, pending: slices.Clone(pointers), visited: map[visitKey]bool{}, addresses: map[uintptr]bool{}, descriptors: map[int]bool{}}
}

// NewLazyReachable returns the set of objects that compute finds. It has no descriptors.
func NewLazyReachable(compute func() (contains func(unsafe.Pointer) bool, isComplete bool)) *Reachable {
	return &Reachable{compute: compute}
}

// ContainsAddress reports whether a reachable pointer or slice has this address.
func (r *Reachable) ContainsAddress(address unsafe.Pointer) bool {
	r.traverse()
	return r.addresses[uintptr(address)] || (r.contains != nil && r.contains(address))
}

// MayContain reports whether resource is reachable, or may be through a closure or a channel.
func (r *Reachable) MayContain(resource Resource) bool {
	return resource.IsReachable(r) || r.isIncomplete
}

func (r *Reachable) containsDescriptor(descriptor int) bool {
	r.traverse()
	return r.descriptors[descriptor]
}

// containsInteger reports whether a reachable integer equals descriptor, or a closure or a channel may hold one.
// r must be from NewReachable.
func (r *Reachable) containsInteger(descriptor int) bool {
	if r.integers == nil { // only this query visits the elements of integer slices
		*r = *NewReachable(r.roots)
		r.integers = map[int]bool{}
		r.traverse()
	}
	return r.integers[descriptor] || r.isIncomplete
}

// maxDescriptor is the default limit of Linux on the number of a process's descriptors.
const maxDescriptor = 1 << 20

// isDescriptorKind reports whether code commonly stores descriptors in integers of this kind.
func isDescriptorKind(kind reflect.Kind) bool {
	return kind >= reflect.Int && kind <= reflect.Uintptr && kind != reflect.Int8 && kind != reflect.Uint8
}

func (r *Reachable) visitInteger(value reflect.Value) {
	var number uint64
	if value.CanInt() {
		number = uint64(value.Int())
	} else {
		number = value.Uint()
	}
	if number < maxDescriptor {
		r.integers[int(number)] = true
	}
}

func (r *Reachable) traverse() {
	if r.compute != nil && r.contains == nil {
		contains, isComplete := r.compute()
		r.contains = contains
		r.isIncomplete = !isComplete
	}
	for len(r.pending) > 0 {
		value := r.pending[0]
		r.pending = r.pending[1:]
		r.visitValue(value, false)
	}
}

// visitValue follows the references in value. isShared is true for a field of a library struct with
// a mutex: the library's goroutines may be writing it, which makes iterating over a map fatal.
func (r *Reachable) visitValue(value reflect.Value, isShared bool) {
	switch value.Kind() {
	case reflect.Pointer:
		// Memory outside the heap is a package's own, and may belong to C code.
		if r.markVisited(value, 0) && goruntime.IsOnHeap(value.UnsafePointer()) {
			r.pending = append(r.pending, value.Elem())
		}
	case reflect.Interface:
		r.visitValue(value.Elem(), isShared)
	case reflect.Slice, reflect.Array:
		isUnvisited := value.Kind() == reflect.Array || r.markVisited(value, value.Len())
		for index := 0; isUnvisited && index < value.Len() && r.shouldVisit(value.Type().Elem()); index++ {
			r.visitValue(value.Index(index), isShared)
		}
	case reflect.Map:
		if !isShared && (r.shouldVisit(value.Type().Key()) || r.shouldVisit(value.Type().Elem())) && r.markVisited(value, 0) {
			for key, element := range value.Seq2() {
				r.pending = append(r.pending, key, element)
			}
		}
	case reflect.Struct:
		r.visitStruct(value)
	case reflect.Chan:
		r.isIncomplete = r.isIncomplete || (value.Len() > 0 && r.shouldVisit(value.Type().Elem()))
	case reflect.Func:
		r.visitClosure(value)
	default:
		if r.integers != nil && isDescriptorKind(value.Kind()) {
			r.visitInteger(value)
		}
	}
}

func (r *Reachable) visitStruct(value reflect.Value) {
	typ := value.Type()
	if typ.PkgPath() == "internal/poll" && typ.Name() == "FD" {
		if descriptor := value.FieldByName("Sysfd"); descriptor.CanInt() {
			r.descriptors[int(descriptor.Int())] = true
		}
		return
	}
	if typ.PkgPath() == "sync/atomic" && strings.HasPrefix(typ.Name(), "Pointer[") { // its first field is a [0]*T
		r.visitValue(reflect.NewAt(typ.Field(0).Type.Elem().Elem(), value.FieldByName("v").UnsafePointer()), false)
		return
	}
	isShared := false
	for index := 0; index < typ.NumField() && typ.PkgPath() != "main"; index++ {
		fieldType := value.Field(index).Type()
		isShared = isShared || fieldType == reflect.TypeFor[sync.Mutex]() || fieldType == reflect.TypeFor[sync.RWMutex]()
	}
	for index := range value.NumField() {
		r.visitValue(value.Field(index), isShared)
	}
}

// visitClosure marks the addresses that a closure captures directly, such as the receiver of a method
// value. Their types are unknown, so it cannot follow them.
func (r *Reachable) visitClosure(value reflect.Value) {
	var closure unsafe.Pointer
	switch {
	case value.CanAddr():
		closure = *(*unsafe.Pointer)(value.Addr().UnsafePointer())
	case value.CanInterface():
		closure = goruntime.GetInterfaceData(value.Interface())
	}
	if closure == nil || !goruntime.IsOnHeap(closure) {
		return
	}
	if function := goruntime.GetClosureFunc(closure); function != nil && strings.HasPrefix(function.Name(), "main.") {
		r.isIncomplete = true
	}
	for _, word := range unsafe.Slice((*uintptr)(closure), goruntime.CountBytesToEnd(closure)/unsafe.Sizeof(closure)) {
		r.addresses[word] = true
	}
}

// markVisited records the target of reference, and reports whether it is neither nil nor visited.
func (r *Reachable) markVisited(reference reflect.Value, length int) bool {
	key := visitKey{reference.UnsafePointer(), reference.Type(), length}
	if key.address == nil || r.visited[key] {
		return false
	}
	r.visited[key] = true
	r.addresses[uintptr(key.address)] = true
	return true
}

// shouldVisit reports whether a value of type typ may hold a reference, or an integer that r collects.
func (r *Reachable) shouldVisit(typ reflect.Type) bool {
	return (typ.Kind() > reflect.Complex128 && typ.Kind() != reflect.String) || (r.integers != nil && isDescriptorKind(typ.Kind()))
}

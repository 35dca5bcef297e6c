package snapshot

import (
	"reflect"
	"slices"
	"unsafe"

	"gotestcell/internal/worker/goruntime"
)

// Heap is the memory that a migration traverses.
type Heap struct {
	Roots []Root
	// Concurrent are the roots that goroutines may have updated partially. Their memory is skipped, and
	// they count as holders if their types allow that.
	Concurrent []Root
}

// Retype replaces each key type of migrations, and the pointer to it, by the new type, which must have
// the same layout. It does so in interfaces, reflect.Types and reflect.Values, including those in map
// keys, contexts and channels. It returns the roots that still hold a value whose dynamic type
// refers to an old type, such as a []Old that is not a key, and those dynamic types.
func Retype(heap Heap, migrations map[reflect.Type]reflect.Type) (unmigrated []string, oldTypes []reflect.Type) {
	runExclusively(func() {
		r := newRetyper(heap, migrations)
		unmigrated = r.migrateRoots(heap.Roots)
		for typ, isOld := range r.refersToOld {
			if isOld {
				oldTypes = append(oldTypes, typ)
			}
		}
	})
	return append(unmigrated, heap.ListPossibleHolders()...), oldTypes
}

// ListPossibleHolders returns the concurrent roots that can hold an interface or a func value.
func (heap Heap) ListPossibleHolders() (names []string) {
	for _, root := range heap.Concurrent {
		if root.toObject().info.kinds&(reachesAny|reachesMethods) != 0 {
			names = append(names, root.Name)
		}
	}
	return names
}

func (r retyper) migrateRoots(roots []Root) (unmigrated []string) {
	var mapCopies []*mapCopy
	migrated := false
	anyUnmigrated := false
	w := r.newWalker(func(o object) {
		migrated = r.migrateInterface(o) || migrated
		anyUnmigrated = r.containsOldType(o.info.getDynamicType(o.address)) || anyUnmigrated
	}, func(reference goruntime.TypeReference) {
		if next := r.findNewType(reference.Get()); next != nil {
			reference.Set(next)
			migrated = true
		}
		anyUnmigrated = r.containsOldType(reference.Get()) || anyUnmigrated
	})
	w.onMap = func(t *mapCopy) { mapCopies = append(mapCopies, t) }
	for _, root := range roots {
		w.walk(root.toObject())
	}
	for _, t := range mapCopies { // the walk has changed only the copies of their entries
		if migrated && t.keys.count > 0 && t.hasChanged() {
			updateEntries(t)
		}
	}
	if !anyUnmigrated {
		return nil
	}
	return r.findHolders(roots)
}

// updateEntries stores the migrated entries of t in its map. If only values have changed it keeps the
// keys, so that a goroutine that is iterating over the map is unaffected.
func updateEntries(t *mapCopy) {
	if t.asSyncMap() == nil {
		keys, values := t.getEntrySlices()
		count := 0
		for ; count < keys.Len() && t.getValue().MapIndex(keys.Index(count)).IsValid(); count++ {
			t.getValue().SetMapIndex(keys.Index(count), values.Index(count))
		}
		if count == keys.Len() {
			return
		}
	}
	t.restoreEntries()
}

// OldPackages recognizes what belongs to the earlier versions of reloaded packages.
type OldPackages interface {
	HasClosure(closure unsafe.Pointer) bool
	HasType(named reflect.Type) bool
}

// FindHolders returns the roots from which a value is reachable whose dynamic type refers to one of
// types, or that has the type or code of oldPackages, which may be nil.
func FindHolders(heap Heap, types []reflect.Type, oldPackages OldPackages) (holders []string) {
	identity := map[reflect.Type]reflect.Type{}
	for _, typ := range types {
		identity[typ] = typ
	}
	runExclusively(func() {
		r := newRetyper(heap, identity)
		r.oldPackages = oldPackages
		holders = r.findHolders(heap.Roots)
	})
	return append(holders, heap.ListPossibleHolders()...)
}

type retyper struct {
	migrations  map[reflect.Type]reflect.Type
	refersToOld map[reflect.Type]bool
	concurrent  *addressSet
	// newInterfaces is the set of interface types among the values of migrations.
	newInterfaces map[reflect.Type]bool
	oldPackages   OldPackages
}

func newRetyper(heap Heap, migrations map[reflect.Type]reflect.Type) retyper {
	r := retyper{migrations, map[reflect.Type]bool{}, findConcurrentMemory(heap.Concurrent), map[reflect.Type]bool{}, nil}
	for _, latest := range migrations {
		r.newInterfaces[latest] = latest.Kind() == reflect.Interface
	}
	return r
}

// rtypeInfo describes the dynamic type of a reflect.Type, which is the address of a descriptor.
var rtypeInfo = getTypeInfo(reflect.TypeOf(reflect.TypeFor[int]()))

// newWalker returns a walker that calls onInterface for each interface, and onDescriptor for the type
// word of each reflect.Type, reflect.Value and closure of package reflect.
func (r retyper) newWalker(onInterface func(object), onDescriptor func(goruntime.TypeReference)) *walker {
	w := newWalker(r.concurrent)
	w.filter = reachesAny | reachesMethods | reachesResource
	w.probing = true // a value that owns a resource is migrated, although it cannot be restored
	w.onInterface = onInterface
	w.entersHeldLocks = true
	// The private state of a resource may be in use, but its configuration holds values such as a server's handler.
	isVisited := map[object]bool{}
	w.onSkip = func(o object, reason SkipReason) {
		if o.info == nil || isVisited[o] || reason == "" || reason == Channel {
			return
		}
		isVisited[o] = true
		for _, f := range o.info.pointerFields {
			// A context's interfaces are its parent and its cause, which are set once.
			if slices.Contains(o.info.publicFields, f) || (o.info.isContext && f.info.class == interfaceClass) {
				w.scanObject(object{unsafe.Add(o.address, f.offset), f.info, 1})
			}
		}
	}
	w.onReference = func(o object) {
		switch word := (*unsafe.Pointer)(o.address); {
		case o.info == rtypeInfo && *word != nil:
			onDescriptor(goruntime.NewTypeReference(word))
		case o.info.class == reflectClass && *word != nil:
			onDescriptor(goruntime.GetValueReference((*reflect.Value)(o.address)))
		case o.info.class == funcClass && *word != nil:
			w.stopped = w.stopped || (r.oldPackages != nil && r.oldPackages.HasClosure(*word))
			if reference, isFound := goruntime.FindClosureReference(*word); isFound && !isWorkerWrapper(*word) {
				onDescriptor(reference)
			}
			if isLibraryClosure(*word) { // such as that of sync.OnceValue
				if state, ok := getCapturedState(*word); ok {
					w.followPointer(nil, state, nil)
				}
			}
		case o.info.class == channelClass && *word != nil:
			channel := goruntime.GetChannel(*word)
			w.followPointer(nil, object{channel.Buffer, getTypeInfo(o.info.typ.Elem()), channel.Capacity}, nil)
			for _, value := range goruntime.ListPendingSends(*word) {
				w.scanObject(object{value, getTypeInfo(o.info.typ.Elem()), 1})
			}
		}
	}
	return w
}

// isWorkerWrapper reports whether the worker made closure with reflect.MakeFunc. Migration does not reach the
// values that its callback passes the arguments to, so it must keep its signature.
func isWorkerWrapper(closure unsafe.Pointer) bool {
	callback := goruntime.FindReflectCallback(closure)
	return callback != nil && isWorkerClosure(callback)
}

// findHolders returns the names of the roots that hold an old type. Roots share memory, so that takes
// one walk per root.
func (r retyper) findHolders(roots []Root) (names []string) {
	if !r.reachesOldValue(roots...) {
		return nil
	}
	for _, root := range roots {
		if r.reachesOldValue(root) {
			names = append(names, root.Name)
		}
	}
	return names
}

func (r retyper) reachesOldValue(roots ...Root) bool {
	var w *walker
	stopIfOld := func(typ reflect.Type) { w.stopped = w.stopped || r.containsOldType(typ) }
	w = r.newWalker(
		func(o object) { stopIfOld(o.info.getDynamicType(o.address)) },
		func(reference goruntime.TypeReference) { stopIfOld(reference.Get()) })
	for _, root := range roots {
		w.walk(root.toObject())
	}
	return w.stopped
}

// findNewType returns the type that replaces old, or nil.
func (r retyper) findNewType(old reflect.Type) reflect.Type {
	next := r.migrations[old]
	if next == nil && old.Kind() == reflect.Pointer && old.Name() == "" && r.migrations[old.Elem()] != nil {
		return reflect.PointerTo(r.migrations[old.Elem()])
	}
	return next
}

func (r retyper) migrateInterface(iface object) bool {
	old := iface.info.getDynamicType(iface.address)
	next := r.findNewType(old)
	if next == nil && r.newInterfaces[iface.info.typ] {
		next = old // the itab names the old interface type, and assertions compare itabs
	}
	if next == nil || next.Size() != old.Size() || !next.Implements(iface.info.typ) {
		return false
	}
	goruntime.SetDynamicType(iface.getValue(0), next)
	return true
}

func (r retyper) containsOldType(t reflect.Type) bool {
	result, isCached := r.refersToOld[t]
	if !isCached {
		result = r.refersToOldType(t, map[reflect.Type]bool{}) || (r.oldPackages != nil && r.namesOldPackage(t))
		r.refersToOld[t] = result
	}
	return result
}

// namesOldPackage reports whether t is a type of r.oldPackages, or an unnamed type that is composed of one.
func (r retyper) namesOldPackage(t reflect.Type) bool {
	if t.Name() != "" {
		return r.oldPackages.HasType(t)
	}
	return slices.ContainsFunc(goruntime.ListComponentTypes(t), r.namesOldPackage)
}

func (r retyper) refersToOldType(t reflect.Type, seen map[reflect.Type]bool) bool {
	if r.migrations[t] != nil {
		return true
	}
	if seen[t] {
		return false
	}
	seen[t] = true
	return slices.ContainsFunc(goruntime.ListComponentTypes(t), func(part reflect.Type) bool { return r.refersToOldType(part, seen) })
}

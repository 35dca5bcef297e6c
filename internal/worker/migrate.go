package worker

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"gotestcell/internal/rt"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/snapshot"
)

// typeMigrations maps each redefined type, and the pointer to it, to its latest version with the same
// layout. The map is copy-on-write.
type typeMigrations struct {
	byType atomic.Pointer[map[reflect.Type]reflect.Type]
	// duplicates maps each type that package reflect created to the identical type of a later unit,
	// until the next migration.
	duplicates map[reflect.Type]reflect.Type
	// interners maps a type to the instance of unique.Make that all its versions share.
	interners sync.Map
}

func (w *worker) retypeVariables(_ context.Context, request wire.RetypeRequest) (unmigrated []string, _ error) {
	t := w.symbolTable
	t.mu.Lock()
	migrations := t.duplicates
	t.duplicates = map[reflect.Type]reflect.Type{}
	for old, latest := range request.Migrations {
		if t.types[old] != nil && t.types[latest] != nil && t.types[old] != t.types[latest] {
			migrations[t.types[old]] = t.types[latest]
		}
	}
	t.mu.Unlock()
	t.addMigrations(migrations)
	if request.RepeatsEarlier {
		migrations = *t.byType.Load()
	}
	var oldTypes []reflect.Type
	retype := func(heap snapshot.Heap) { unmigrated, oldTypes = snapshot.Retype(heap, migrations) }
	w.pauseHeap(request.Heap, retype)

	// The new version of an unnamed type that no unit registers is constructed, which is impossible while the world is stopped.
	derived := map[reflect.Type]reflect.Type{}
	for _, old := range oldTypes {
		if latest := goruntime.SubstituteType(old, migrations); latest != old && migrations[old] == nil {
			derived[old] = latest
		}
	}
	if len(derived) > 0 {
		t.addMigrations(derived)
		maps.Copy(derived, migrations)
		migrations = derived
		w.pauseHeap(request.Heap, retype)
	}
	return unmigrated, nil
}

func (w *worker) findHolders(_ context.Context, request wire.FindHoldersRequest) (holders []string, _ error) {
	t := w.symbolTable
	var types []reflect.Type
	t.mu.Lock()
	for _, symbol := range request.Types {
		if t.types[symbol] != nil {
			types = append(types, t.types[symbol])
		}
	}
	t.mu.Unlock()
	var old snapshot.OldPackages
	if len(request.PackageDirs) > 0 {
		old = w.describeOldPackages(request.PackageDirs)
	}
	w.pauseHeap(request.Heap, func(heap snapshot.Heap) { holders = snapshot.FindHolders(heap, types, old) })
	return holders, nil
}

// pauseHeap calls visit while no other goroutine runs. It retries until no goroutine of
// heap.Background is within an update. The last attempt lists the variables of those that are as concurrent.
func (w *worker) pauseHeap(heap wire.Heap, visit func(snapshot.Heap)) {
	roots := slices.Concat(w.listRoots(heap.Variables), w.process.listLocalRoots(), listRouteRoots())
	exclusiveByLabel := map[goruntime.Label][]snapshot.Root{}
	groups := w.resolveGroups(heap.Background)
	backgroundGroups.mu.Lock()
	for _, group := range groups {
		if monitored := backgroundGroups.groups[group.id]; monitored != nil {
			exclusiveByLabel[monitored.label] = append(exclusiveByLabel[monitored.label], group.Exclusive...)
		}
	}
	backgroundGroups.mu.Unlock()
	pauseWithRetries(func(isLast bool) bool {
		paused := snapshot.Heap{Roots: roots}
		goruntime.ForEachLabeledGoroutine(func(g goruntime.Goroutine, label goruntime.Label) {
			if exclusive := exclusiveByLabel[label]; exclusive != nil && g.MayBeUpdatingValue() {
				paused.Concurrent = append(paused.Concurrent, exclusive...)
			}
		})
		if !isLast && len(paused.ListPossibleHolders()) > 0 {
			return false
		}
		visit(paused)
		return true
	})
}

// collectDuplicateTypes adds those of the new plugins to t.duplicates, and reports whether it has any.
func (t *symbolTable) collectDuplicateTypes() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.Copy(t.duplicates, goruntime.EvictDuplicateTypes())
	return len(t.duplicates) > 0
}

// GetInterner implements rt.Host.
func (s *typeMigrations) GetInterner(interner any) unsafe.Pointer {
	typ := reflect.TypeOf(interner).In(0)
	shared, ok := s.interners.Load(typ)
	if !ok {
		shared, _ = s.interners.LoadOrStore(typ, interner)
	}
	return goruntime.GetInterfaceData(shared)
}

func (s *typeMigrations) addMigrations(migrations map[reflect.Type]reflect.Type) {
	added := map[reflect.Type]reflect.Type{}
	merged := map[reflect.Type]reflect.Type{}
	for old, latest := range migrations {
		added[old] = latest
		added[reflect.PointerTo(old)] = reflect.PointerTo(latest)
	}
	if previous := s.byType.Load(); previous != nil {
		for old, latest := range *previous {
			merged[old] = latest
			if added[latest] != nil {
				merged[old] = added[latest]
			}
		}
	}
	for old, latest := range added {
		if interner, ok := s.interners.Load(old); ok {
			s.interners.Store(latest, interner)
		}
	}
	goruntime.MigrateGobTypes(added)
	maps.Copy(merged, added)
	maps.DeleteFunc(merged, func(old, latest reflect.Type) bool { return old == latest })
	s.byType.Store(&merged)
	rt.MigrationCache.Store(new(rt.RetypeCache))
}

// Retype implements rt.Host.
func (s *typeMigrations) Retype(pointer, cases any) {
	iface := reflect.ValueOf(pointer).Elem()
	current := *s.byType.Load()
	if iface.IsNil() {
		return
	}
	actual := iface.Elem().Type()
	next := goruntime.SubstituteType(actual, current)
	if cases != nil {
		for expected := range reflect.TypeOf(cases).Ins() {
			if expected != next && goruntime.SubstituteType(expected, current) == next {
				next = expected
				break
			}
		}
	}
	if next != actual && next.Implements(iface.Type()) {
		goruntime.SetDynamicType(iface, next)
	}
}

// ListVersions implements rt.Host.
func (s *typeMigrations) ListVersions(value any) (versions []any) {
	current := *s.byType.Load()
	actual := reflect.TypeOf(value)
	latest := cmp.Or(current[actual], actual)
	addVersion := func(typ reflect.Type) {
		if typ != actual {
			versions = append(versions, value)
			goruntime.SetDynamicType(reflect.ValueOf(&versions[len(versions)-1]).Elem(), typ)
		}
	}
	addVersion(latest)
	for old, next := range current {
		if next == latest {
			addVersion(old)
		}
	}
	return versions
}

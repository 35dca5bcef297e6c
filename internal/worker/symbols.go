package worker

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"sync"
	"unsafe"

	"gotestcell/internal/rt"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/snapshot"
)

// symbolTable holds the notebook's variables and the definitions that units have registered. Variables
// are allocated on the heap, because a plugin's globals are never freed.
type symbolTable struct {
	// mu guards vars, types, funcs, instances, slots and duplicates.
	mu    sync.Mutex
	vars  map[string]*variable
	types map[string]reflect.Type // of types, and of variables
	funcs map[string]any
	// instances holds the instantiations of generic functions, by symbol and then by type arguments.
	instances map[string]map[any]unsafe.Pointer
	slots     map[string]*rt.Slot
	itabPatcher
	globalWords
	typeMigrations
}

type variable struct {
	pointer reflect.Value
	// bindings is the set of the units' global pointers to the variable.
	bindings map[*unsafe.Pointer]bool
}

func newSymbolTable() *symbolTable {
	return &symbolTable{
		vars: map[string]*variable{}, types: map[string]reflect.Type{}, funcs: map[string]any{},
		instances: map[string]map[any]unsafe.Pointer{}, slots: map[string]*rt.Slot{}, itabPatcher: newItabPatcher(),
		globalWords: newGlobalWords(),
		duplicates:  map[reflect.Type]reflect.Type{},
	}
}

// BindVar implements rt.Host.
func (t *symbolTable) BindVar(id, symbol string, pointer any) {
	global := reflect.ValueOf(pointer)
	address := t.declareVariable(wire.Variable{ID: id, Symbol: symbol}, global.Type().Elem().Elem()).UnsafePointer()
	t.mu.Lock()
	defer t.mu.Unlock()
	binding := (*unsafe.Pointer)(global.UnsafePointer())
	t.vars[id].bindings[binding] = true
	t.setBinding(binding, address)
}

// declareVariable returns a pointer to v, and allocates v on first use.
func (t *symbolTable) declareVariable(v wire.Variable, typ reflect.Type) reflect.Value {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.vars[v.ID] == nil {
		t.vars[v.ID] = &variable{pointer: reflect.New(typ), bindings: map[*unsafe.Pointer]bool{}}
	}
	t.types[v.Symbol] = typ
	return reflect.NewAt(typ, t.vars[v.ID].pointer.UnsafePointer())
}

// lookupVariable returns a pointer to v, and reports whether v is allocated.
func (t *symbolTable) lookupVariable(v wire.Variable) (reflect.Value, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	found := t.vars[v.ID]
	if found == nil {
		return reflect.Value{}, false
	}
	if typ := t.types[v.Symbol]; typ != nil {
		return reflect.NewAt(typ, found.pointer.UnsafePointer()), true
	}
	return found.pointer, true
}

// listRoots returns a snapshot root for each allocated variable in vars.
func (t *symbolTable) listRoots(vars []wire.Variable) []snapshot.Root {
	var roots []snapshot.Root
	for _, v := range vars {
		if pointer, ok := t.lookupVariable(v); ok {
			roots = append(roots, snapshot.Root{Name: v.Name, Pointer: pointer})
		}
	}
	return roots
}

// listPointers returns a pointer to each allocated variable in vars.
func (t *symbolTable) listPointers(vars []wire.Variable) (pointers []reflect.Value) {
	for _, root := range t.listRoots(vars) {
		pointers = append(pointers, root.Pointer)
	}
	return pointers
}

// RegisterFunc implements rt.Host.
func (t *symbolTable) RegisterFunc(symbol string, fn any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.funcs[symbol] = fn
}

// RegisterInstance implements rt.Host.
func (t *symbolTable) RegisterInstance(symbol string, typeArgs, fn any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.instances[symbol] == nil {
		t.instances[symbol] = map[any]unsafe.Pointer{}
	}
	t.instances[symbol][typeArgs] = goruntime.GetInterfaceData(fn)
}

// RegisterType implements rt.Host.
func (t *symbolTable) RegisterType(symbol string, pointer any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.types[symbol] = reflect.TypeOf(pointer).Elem()
}

// RegisterSlot implements rt.Host.
func (t *symbolTable) RegisterSlot(id string, slot *rt.Slot) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.slots[id] = slot
}

// SetZero implements rt.Host.
func (*symbolTable) SetZero(pointer any) { reflect.ValueOf(pointer).Elem().SetZero() }

func (t *symbolTable) publishVersions(publications []wire.Publication) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range publications {
		if slot := t.slots[p.Slot]; !slot.Is(p.Version) && (!slot.Is(0) || t.outdatedFlags[p.Slot] != nil) {
			invalidateObservations()
		}
		if slot := t.slots[p.Slot]; !slot.Is(0) && !slot.Is(p.Version) {
			t.setMeasuredFlags()
		}
		if p.Version == 0 {
			t.slots[p.Slot].Reset()
		} else {
			t.slots[p.Slot].Set(p.Version, &rt.Code{Func: goruntime.GetInterfaceData(t.funcs[p.Symbol]), Instances: maps.Clone(t.instances[p.Symbol])})
			err = errors.Join(err, t.patchSlot(p.Slot, p.Symbol))
		}
		t.updateOutdatedFlags(p.Slot)
	}
	return err
}

func (t *symbolTable) releaseVariables(_ context.Context, request wire.ReleaseRequest) (wire.None, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, id := range request.Zero {
		if v := t.vars[id]; v != nil {
			v.pointer.Elem().SetZero()
		}
	}
	for _, id := range request.Drop {
		if v := t.vars[id]; v != nil {
			for binding := range v.bindings {
				t.setBinding(binding, nil)
			}
			delete(t.vars, id)
		}
	}
	return wire.None{}, nil
}

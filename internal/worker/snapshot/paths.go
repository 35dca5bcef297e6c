package snapshot

import (
	"reflect"
	"slices"
	"unsafe"

	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
)

// writeTargets is the memory that the access paths of one root denote.
type writeTargets struct {
	objects []object
	maps    []mapTarget
	// loads is the memory that selects them. The first byte of a map represents its entries.
	loads []object
}

// dependsOn reports whether the selection of t, which may be nil, reads memory in set.
func (t *writeTargets) dependsOn(set *addressSet) bool {
	return t != nil && slices.ContainsFunc(t.loads, set.overlapsObject)
}

func (t *writeTargets) overlaps(set *addressSet) bool {
	return slices.ContainsFunc(t.objects, set.overlapsObject) || slices.ContainsFunc(t.maps, func(m mapTarget) bool { return set.contains(m.live.start()) })
}

// mapTarget is the entry of the map live for key, or all its entries if key is nil.
type mapTarget struct {
	live object
	key  unsafe.Pointer
}

// narrowRoots returns roots restricted to the memory that options.Paths denote now, if that is all that code
// which writes only those paths can change. Otherwise it returns roots.
//
// The condition is that no path denotes a pointer, slice header, map or index that a path loads. By
// induction over the writes, each path then denotes the same memory throughout, in any order of execution.
// A goroutine that wakes later can still redirect a path, but only to memory that it reaches itself, and that
// no snapshot would restore. Exclude then reports the path's root.
func narrowRoots(roots []Root, concurrent *addressSet, options Options) []Root {
	if len(options.Paths) == 0 {
		return roots
	}
	e := pathEvaluator{variables: options.PathVariables, concurrent: concurrent, isQuiescent: options.IsQuiescent, isTarget: map[object]bool{}}
	targets := make([]writeTargets, len(roots))
	for _, path := range options.Paths {
		pointer, ok := e.variables[path.Root]
		if !ok && len(path.Steps) == 0 { // the variable has no memory yet
			continue
		}
		i := slices.IndexFunc(roots, func(root Root) bool { return ok && root.Pointer.Equal(pointer) })
		if i < 0 {
			return roots
		}
		e.targets = &targets[i]
		if !e.evalPath(roots[i].toObject(), path.Steps) {
			return roots
		}
	}
	narrowed := slices.Clone(roots)
	for i := range narrowed {
		if targets[i].overlaps(&e.loaded) || targets[i].overlaps(concurrent) {
			return roots
		}
		narrowed[i].Shallow = true
		narrowed[i].targets = &targets[i]
	}
	return narrowed
}

// pathEvaluator evaluates access paths. Its methods return false if a path needs a full traversal.
type pathEvaluator struct {
	variables   map[wire.Variable]reflect.Value
	concurrent  *addressSet
	isQuiescent bool
	// loaded is the union of the loads of all roots.
	loaded addressSet
	// targets are those of the current path's root. isTarget has the objects and whole maps of all roots.
	targets  *writeTargets
	isTarget map[object]bool
}

func (e *pathEvaluator) addLoad(o object) {
	e.loaded.addRange(o.start(), o.end())
	e.targets.loads = append(e.targets.loads, o)
}

// evalPath adds the memory that steps select from o to e.targets. It adds none if the assignment must panic.
func (e *pathEvaluator) evalPath(o object, steps []wire.PathStep) bool {
	if len(steps) == 0 {
		return e.addObject(o)
	}
	step := steps[0]
	switch class := o.info.class; {
	case needsTraversal(o.info), !e.isQuiescent && isLocked(o):
		return false
	case class != structClass && class != arrayClass && e.concurrent.overlapsObject(o): // it may be partly written
		return false
	case step.Field != "" && class == structClass:
		f, ok := o.info.typ.FieldByName(step.Field)
		return ok && len(f.Index) == 1 && e.evalPath(object{unsafe.Add(o.address, f.Offset), getTypeInfo(f.Type), 1}, steps[1:])
	case step.IsIndex && class == arrayClass:
		return e.evalElement(object{o.address, o.info.elem, o.info.length}, steps)
	case step.IsIndex && class == sliceClass:
		e.addLoad(o)
		slice := loadSlice(o.address)
		elements := object{slice.Data, o.info.elem, slice.Len}
		return slice.Len == 0 || (isRestorable(elements) && e.evalElement(elements, steps))
	case step.IsIndex && class == mapClass:
		e.addLoad(o)
		m := loadPointer(o.address)
		return m == nil || e.evalMapEntry(object{m, o.info, 1}, steps)
	case step.Field == "" && !step.IsIndex && class == pointerClass:
		e.addLoad(o)
		target := object{loadPointer(o.address), o.info.elem, 1}
		return target.address == nil || (isRestorable(target) && e.evalPath(target, steps[1:]))
	}
	return false
}

// evalElement is evalPath for an array of elements, which steps[0] indexes.
func (e *pathEvaluator) evalElement(elements object, steps []wire.PathStep) bool {
	index := e.evalIndex(steps[0], reflect.TypeFor[int]())
	if !index.IsValid() {
		return isInlinePath(elements.info.typ, steps[1:]) && e.addObject(elements)
	}
	i := int(index.Int())
	return i < 0 || i >= elements.count || e.evalPath(elements.slice(i, i+1), steps[1:])
}

// evalMapEntry is evalPath for the non-nil map m, which steps[0] indexes.
func (e *pathEvaluator) evalMapEntry(m object, steps []wire.PathStep) bool {
	target := mapTarget{live: m}
	if key := e.evalIndex(steps[0], m.info.key.typ); key.IsValid() {
		target.key = key.Addr().UnsafePointer()
	}
	switch {
	case e.concurrent.contains(m.start()), goruntime.IsMapBeingWritten(m.address):
		return false
	case len(steps) == 1:
		if !e.isTarget[m] {
			e.targets.maps = append(e.targets.maps, target)
			e.isTarget[m] = target.key == nil
		}
		return true
	case target.key == nil:
		return false
	}
	// An entry is not addressable, so the remaining steps load a pointer, which is nil for a missing entry.
	e.addLoad(object{m.address, byteInfo, 1})
	value, ok := goruntime.LookupMapElement(m.info.descriptor, m.address, target.key)
	return !ok || e.evalPath(object{value, m.info.elem, 1}, steps[1:])
}

// evalIndex returns an addressable copy of the index of step, with type typ. The result is invalid if the
// index is unknown, or is neither an integer nor a string.
func (e *pathEvaluator) evalIndex(step wire.PathStep, typ reflect.Type) reflect.Value {
	var index reflect.Value
	switch {
	case step.Integer != nil:
		index = reflect.ValueOf(*step.Integer)
	case step.Text != nil:
		index = reflect.ValueOf(*step.Text)
	case step.Variable != nil:
		if pointer, ok := e.variables[*step.Variable]; ok && !e.concurrent.overlapsObject(Root{Pointer: pointer}.toObject()) {
			e.addLoad(Root{Pointer: pointer}.toObject())
			index = pointer.Elem()
		}
	}
	converted := reflect.New(typ).Elem()
	areIntegers := (index.CanInt() || index.CanUint()) && (converted.CanInt() || converted.CanUint())
	if !areIntegers && (index.Kind() != reflect.String || typ.Kind() != reflect.String) {
		return reflect.Value{}
	}
	converted.Set(index.Convert(typ))
	return converted
}

func (e *pathEvaluator) addObject(o object) bool {
	if o.size() > 0 && !e.isTarget[o] {
		e.isTarget[o] = true
		e.targets.objects = append(e.targets.objects, o)
	}
	return isPlainData(o.info)
}

// isInlinePath reports whether steps select a part of a value of type typ without loading a pointer.
func isInlinePath(typ reflect.Type, steps []wire.PathStep) bool {
	for _, step := range steps {
		switch typ.Kind() {
		case reflect.Array:
			typ = typ.Elem()
		case reflect.Struct:
			f, ok := typ.FieldByName(step.Field)
			if !ok || len(f.Index) > 1 {
				return false
			}
			typ = f.Type
		default:
			return false
		}
	}
	return true
}

// needsTraversal reports whether only a walker can decide which parts of a value of type p are restored.
func needsTraversal(p *typeInfo) bool {
	return p.class == resourceClass || p.class == syncMapClass || p.class == cacheClass || p.isPool || (p.isLibrary && p.needsCheck)
}

// isPlainData reports whether a copy of its bytes is enough to restore a value of type p.
func isPlainData(p *typeInfo) bool {
	if p.class == arrayClass {
		return isPlainData(p.elem)
	}
	return !needsTraversal(p) && !slices.ContainsFunc(p.fields, func(f field) bool { return !isPlainData(f.info) })
}

func (v *saver) saveTargets(targets *writeTargets) {
	for _, o := range targets.objects {
		v.saveMemory(o)
	}
	for _, m := range targets.maps {
		v.saveMap(&mapCopy{live: m.live, selectedKey: m.key})
	}
}

package snapshot

import (
	"cmp"
	"reflect"
	"slices"
	"unsafe"

	"gotestcell/internal/worker/goruntime"
)

// maxTinyBytes is the size of the blocks into which the allocator packs unrelated pointer-free objects.
const maxTinyBytes = 16

// An inferredTarget is the memory that an untyped pointer points to.
type inferredTarget struct {
	object
	// references are its pointers, if several types fit it. The type of object is then not traversed.
	references []object
}

// inferTarget returns the memory that the non-nil pointer self, of unsafeClass, points to. The heap records
// the extent of an object and which of its words are pointers, and for a large one its type. That describes
// a pointer-free object outside a tiny block, and selects among the types that self may have.
func inferTarget(self object) (target inferredTarget, ok bool) {
	address := loadPointer(self.address)
	if mapping := goruntime.FindMapping(address, 1); mapping != nil {
		start, end := mapping.GetBounds()
		return inferredTarget{object: object{unsafe.Add(address, start-uintptr(address)), byteInfo, int(end - start)}}, true
	}
	if goruntime.CountBytesToEnd(address) == 0 {
		return inferredTarget{}, false
	}
	start := goruntime.FindObjectStart(address)
	objectSize := goruntime.CountBytesToEnd(start)
	isPointerFree := goruntime.IsPointerFree(start)
	if isPointerFree && objectSize > maxTinyBytes {
		return inferredTarget{object: object{start, byteInfo, int(objectSize)}}, true
	}
	if len(self.info.candidates) > 0 {
		if target, ok = inferShapedTarget(address, objectSize, self.info.candidates); ok {
			return target, true
		}
	}
	if typ, first := goruntime.FindHeaderType(start); typ != nil {
		return inferredTarget{object: object{first, getTypeInfo(typ), int(goruntime.CountBytesToEnd(first) / typ.Size())}}, true
	}
	switch {
	case len(self.info.candidates) > 0:
		return inferredTarget{}, false
	case isPointerFree:
		target.object, ok = findTinyObject(start, address)
		return target, ok
	}
	if target, ok = mergeMatches(listExposedMatches(start, objectSize)); ok {
		return target, true
	}
	target.object, ok = findExposedPart(address)
	return target, ok
}

// inferShapedTarget returns the memory at address, which a pointer of one of the types candidates points to.
// objectSize is that of the heap object that contains it.
func inferShapedTarget(address unsafe.Pointer, objectSize uintptr, candidates []*typeInfo) (target inferredTarget, ok bool) {
	size := goruntime.CountBytesToEnd(address)
	var matches []object
	for _, candidate := range candidates {
		if candidate.class == pointerClass && matchesLayout(address, size, candidate.elem) {
			matches = append(matches, object{address, candidate.elem, 1})
		}
	}
	if len(matches) == 0 {
		return inferredTarget{}, false
	}
	// Outside a tiny block, a smaller match is a prefix of the largest, which then fills the object.
	largest := slices.MaxFunc(matches, compareSizes)
	isSmaller := func(match object) bool { return match.size() < largest.size() }
	fillsObject := largest.info.hasPointers && size == objectSize && 2*largest.size() > size
	if !fillsObject && slices.ContainsFunc(matches, isSmaller) {
		return inferredTarget{}, false
	}
	return mergeMatches(slices.DeleteFunc(matches, isSmaller))
}

func compareSizes(a, b object) int { return cmp.Compare(a.size(), b.size()) }

// listExposedMatches returns the heap object at start, of size bytes, as each exposed type that accounts for
// all its pointers and for its size class.
func listExposedMatches(start unsafe.Pointer, size uintptr) (matches []object) {
	offsets := goruntime.ListPointerOffsets(start, size)
	if len(offsets) == 0 { // the build has no pointer bitmaps
		return nil
	}
	for _, typ := range listExposedTypes() {
		match := object{start, getTypeInfo(typ.Elem()), 1}
		if typ.Kind() == reflect.Slice {
			match.count = int(offsets[len(offsets)-1]/match.info.size) + 1
		}
		var expected []uintptr
		for index := 0; index < match.count && match.size() <= size; index++ {
			expected = appendPointerOffsets(expected, match.info.typ, uintptr(index)*match.info.size)
		}
		if 2*match.size() > size && slices.Equal(offsets, expected) {
			matches = append(matches, match)
		}
	}
	return matches
}

// mergeMatches returns the memory that has one of the types of matches, which share their address and their
// pointer words. A reference on whose type they disagree is untyped.
func mergeMatches(matches []object) (target inferredTarget, ok bool) {
	if len(matches) == 0 {
		return inferredTarget{}, false
	}
	target.object = slices.MaxFunc(matches, compareSizes)
	if len(matches) == 1 {
		return target, true
	}
	typesByWord := map[unsafe.Pointer][]object{}
	for _, match := range matches {
		if !collectReferences(match, typesByWord) {
			return inferredTarget{}, false
		}
	}
	for word, references := range typesByWord {
		isOther := func(other object) bool { return other != references[0] }
		if len(references) == len(matches) && !slices.ContainsFunc(references, isOther) {
			target.references = append(target.references, references[0])
			continue
		}
		untyped := new(*unsafePointerInfo)
		for _, reference := range references {
			if reference.info.class != pointerClass {
				untyped.candidates = nil
				break
			}
			untyped.candidates = append(untyped.candidates, reference.info)
		}
		target.references = append(target.references, object{word, untyped, 1})
	}
	target.info = new(*target.info)
	target.info.kinds = 0
	return target, true
}

var unsafePointerInfo = getTypeInfo(reflect.TypeFor[unsafe.Pointer]())

// collectReferences adds each reference in o, other than a string, to byWord, by its pointer word. It returns false
// if o may own a resource.
func collectReferences(o object, byWord map[unsafe.Pointer][]object) bool {
	p := o.info
	if p.class == resourceClass || p.class == syncMapClass || p.class == reflectClass || p.isPool || (p.isLibrary && p.needsCheck && p.typ.PkgPath() != "sync") {
		return false
	}
	for index := 0; index < o.count && p.kinds&^reachesString != 0; index++ {
		address := o.getElementAddress(index)
		var parts []object
		switch p.class {
		case structClass:
			for _, f := range p.pointerFields {
				parts = append(parts, object{unsafe.Add(address, f.offset), f.info, 1})
			}
		case arrayClass:
			parts = []object{{address, p.elem, p.length}}
		case interfaceClass:
			word := unsafe.Add(address, wordSize)
			byWord[word] = append(byWord[word], object{address, p, 1})
		default:
			byWord[address] = append(byWord[address], object{address, p, 1})
		}
		if slices.ContainsFunc(parts, func(part object) bool { return !collectReferences(part, byWord) }) {
			return false
		}
	}
	return true
}

// matchesLayout reports whether the size bytes of heap memory at address can start with a value of type p.
func matchesLayout(address unsafe.Pointer, size uintptr, p *typeInfo) bool {
	if p.size > size || uintptr(address)%uintptr(p.typ.Align()) != 0 {
		return false
	}
	return slices.Equal(goruntime.ListPointerOffsets(address, p.size), appendPointerOffsets(nil, p.typ, 0))
}

// appendPointerOffsets appends the offsets of the words that the garbage collector scans in a value of
// type t at offset.
func appendPointerOffsets(offsets []uintptr, t reflect.Type, offset uintptr) []uintptr {
	switch {
	case !hasPointers(t):
	case t.Kind() == reflect.Struct:
		for f := range t.Fields() {
			offsets = appendPointerOffsets(offsets, f.Type, offset+f.Offset)
		}
	case t.Kind() == reflect.Array:
		for index := range uintptr(t.Len()) {
			offsets = appendPointerOffsets(offsets, t.Elem(), offset+index*t.Elem().Size())
		}
	case t.Kind() == reflect.Interface:
		offsets = append(offsets, offset+wordSize)
	default:
		offsets = append(offsets, offset)
	}
	return offsets
}

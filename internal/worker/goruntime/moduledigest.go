package goruntime

import (
	"hash/maphash"
	"reflect"
	"unsafe"
)

// The types of a library's unexported variables are not known at run time. Its state is therefore hashed
// as the garbage collector sees it: the bytes of its module's variables, and of the heap objects that
// their pointer bitmaps reach. Equal digests mean that no byte has changed, addresses included.

// ModuleHasher hashes the state of modules. It hashes a heap object only for the first module that
// reaches it. The world must be stopped while it is in use.
type ModuleHasher struct {
	// MaxObjects and MaxBytes limit the heap objects of all modules together.
	MaxObjects int
	MaxBytes   uintptr

	hash      maphash.Hash
	visited   map[unsafe.Pointer]bool
	worklist  []unsafe.Pointer
	byteCount uintptr
}

var moduleSeed = maphash.MakeSeed()

// HashModule returns the digest of the state of loaded. ok is false if that exceeds a limit.
//
//go:norace
//go:nocheckptr
func (h *ModuleHasher) HashModule(loaded Module) (digest uint64, ok bool) {
	m := (*module)(loaded)
	h.hash.SetSeed(moduleSeed)
	for _, variables := range []segment{m.noptrdata, m.data, m.bss, m.noptrbss} {
		bytes := variables.getBytes()
		// The runtime sets m.next when it loads another plugin.
		if offset := uintptr(unsafe.Pointer(&m.next)) - uintptr(variables.start); offset < uintptr(len(bytes)) {
			_, _ = h.hash.Write(bytes[:offset])
			bytes = bytes[offset+wordSize:]
		}
		_, _ = h.hash.Write(bytes)
	}
	h.addRoots(m.data, m.gcdatamask)
	h.addRoots(m.bss, m.gcbssmask)
	if !h.hashObjects() {
		return 0, false
	}
	return h.hash.Sum64(), true
}

// VisitPointers visits the heap objects that pointers reach, and reports whether they are within the limits.
func (h *ModuleHasher) VisitPointers(pointers []reflect.Value) bool {
	for _, pointer := range pointers {
		h.addPointer(unsafe.Pointer(new(pointer.UnsafePointer())))
	}
	return h.hashObjects()
}

// HasVisited reports whether address is in a heap object that h has reached. The world need not be stopped.
func (h *ModuleHasher) HasVisited(address unsafe.Pointer) bool {
	return IsOnHeap(address) && h.visited[FindObjectStart(address)]
}

// hashObjects empties the worklist, and returns false if that exceeds a limit.
//
//go:norace
//go:nocheckptr
func (h *ModuleHasher) hashObjects() bool {
	for ; len(h.worklist) > 0; h.worklist = h.worklist[1:] {
		object := h.worklist[0]
		size := CountBytesToEnd(object)
		h.byteCount += size
		if !hasPointerBitmaps || size == 0 || h.byteCount > h.MaxBytes || len(h.visited) > h.MaxObjects {
			return false
		}
		_, _ = h.hash.Write(unsafe.Slice((*byte)(object), size))
		for _, offset := range ListPointerOffsets(object, size) {
			h.addPointer(unsafe.Add(object, offset))
		}
	}
	return true
}

//go:nocheckptr
func (h *ModuleHasher) addRoots(variables segment, mask bitVector) {
	for index := range uintptr(mask.length) {
		if *(*byte)(unsafe.Add(unsafe.Pointer(mask.bytes), index/8))>>(index%8)&1 != 0 {
			h.addPointer(unsafe.Add(variables.start, index*wordSize))
		}
	}
}

// addPointer adds the heap object that the pointer at address points into.
//
//go:norace
//go:nocheckptr
func (h *ModuleHasher) addPointer(address unsafe.Pointer) {
	pointer := *(*unsafe.Pointer)(address)
	if !IsOnHeap(pointer) {
		return
	}
	if h.visited == nil {
		h.visited = map[unsafe.Pointer]bool{}
	}
	if object := FindObjectStart(pointer); !h.visited[object] {
		h.visited[object] = true
		h.worklist = append(h.worklist, object)
	}
}

// checkModuleDigest hashes one root instead of a module, since those of the runtime change constantly.
func checkModuleDigest() error {
	if !hasPointerBitmaps {
		return nil
	}
	var digests [3]uint64
	counter := new([32]int)
	root := &struct{ counters map[int]*[32]int }{map[int]*[32]int{1: counter}}
	variables := &module{
		data:       segment{unsafe.Pointer(root), uintptr(unsafe.Pointer(root)) + wordSize},
		gcdatamask: bitVector{1, new(byte(1))},
	}
	for i := range digests {
		counter[1] = i / 2
		digests[i], _ = (&ModuleHasher{MaxObjects: 16, MaxBytes: 1 << 20}).HashModule(Module(variables))
	}
	return expectEqual("the equality of digests without and with a write", [2]bool{digests[0] == digests[1], digests[1] == digests[2]}, [2]bool{true, false})
}

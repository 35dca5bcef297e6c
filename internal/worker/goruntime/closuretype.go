package goruntime

import (
	"encoding/binary"
	"reflect"
	"runtime"
	"slices"
	"unsafe"
)

// A closure does not point to its type. The heap's pointer bitmaps cannot replace it, because the
// allocator packs small pointer-free objects into one block, so the size of a captured int or bool is
// unknown. But the compiler emits a descriptor of struct{ F uintptr; X0 T0; X1 *T1; ... } for the
// allocation, and its code has a fixed form:
//
//	load the address of the descriptor
//	call the allocator
//	load the address of the function, and store it in F
//
// FindClosureType searches the machine code for the last instruction, and reads the first.

const (
	// maxAllocationBytes bounds the distance between the two loads.
	maxAllocationBytes = 96
	// searchRadiusBytes is the distance from a closure's function within which its creator usually is.
	searchRadiusBytes = 64 << 10
)

// FindClosureType returns the struct type of the heap-allocated closure, or nil if neither compiled Go code
// nor package reflect created it. Its first field is the code pointer. The others are the captured values, the addresses
// of the variables that are captured by reference, or the receiver of a method value. In generic code
// their types have shapes, such as go.shape.*uint8 for any pointer.
func FindClosureType(closure unsafe.Pointer) reflect.Type {
	if typ := reflectClosureTypes[GetClosureFunc(closure).Name()]; typ != nil {
		return typ
	}
	found := findClosureTypeOfCode((*closureHeader)(closure).code)
	if found == nil || found.Size() > CountBytesToEnd(closure) {
		return nil
	}
	return found
}

// findClosureTypeOfCode returns the struct type of the heap-allocated closures of the function at entry, or nil.
func findClosureTypeOfCode(entry uintptr) reflect.Type {
	owner := findfunc(entry).module
	if owner == nil {
		return nil
	}
	offset := int(entry - uintptr(owner.text))
	found := owner.findAllocatedType(entry, offset-searchRadiusBytes, offset+searchRadiusBytes)
	var modules []*module
	for m := executableModule; m != nil && found == nil; m = m.next {
		modules = append(modules, m)
	}
	for _, m := range slices.Backward(modules) { // the executable is the largest
		if found == nil {
			found = m.findAllocatedType(entry, 0, len(m.getText()))
		}
	}
	return found
}

func (m *module) getText() []byte { return unsafe.Slice((*byte)(m.text), m.etext-uintptr(m.text)) }

// findAllocatedType searches the text of m between the offsets from and to for the allocation of a
// closure of the function at entry.
func (m *module) findAllocatedType(entry uintptr, from, to int) reflect.Type {
	text := m.getText()
	for offset := max(from, 0); offset < min(to, len(text)); offset++ {
		if m.decodeAddressLoad(text, offset) != entry {
			continue
		}
		for earlier := offset - 1; earlier >= max(offset-maxAllocationBytes, 0); earlier-- {
			address := m.decodeAddressLoad(text, earlier)
			if findfunc(address).module != nil {
				break // an earlier allocation is another closure's, and this one is on the stack
			}
			if typ := LookupDescriptor(address); typ != nil && isClosureType(typ) {
				return typ
			}
		}
	}
	return nil
}

func isClosureType(typ reflect.Type) bool {
	const maxClosureBytes = 1 << 16 // an itab or a dictionary has an address in place of the size
	return typ.Kind() == reflect.Struct && typ.Size() < maxClosureBytes && typ.NumField() > 1 && typ.Field(0).Name == "F" && typ.Field(0).Type.Kind() == reflect.Uintptr
}

// decodeAddressLoad returns the address that the instruction at offset in text, the text of m, loads
// relative to the program counter or from the global offset table. It returns 0 for another instruction.
func (m *module) decodeAddressLoad(text []byte, offset int) uintptr {
	const maxInstructionBytes = 8
	if offset+maxInstructionBytes > len(text) {
		return 0
	}
	code := binary.LittleEndian.Uint64(text[offset:])
	pc := uintptr(m.text) + uintptr(offset)
	var address uintptr
	var isIndirect bool
	switch {
	case runtime.GOARCH == "amd64" && code&0xc7f9fb == 0x058948 && (byte(code>>8) == 0x8d || byte(code>>8) == 0x8b):
		// LEAQ or MOVQ of displacement(IP) to a register.
		address = pc + 7 + uintptr(int32(code>>24))
		isIndirect = byte(code>>8) == 0x8b
	case runtime.GOARCH == "arm64" && pc%4 == 0 && code&0x9f000000 == 0x90000000 && code>>37&31 == code&31:
		// ADRP, and then an instruction that uses its register.
		pageCount := int64(code>>5&0x7ffff<<2|code>>29&3) << 43 >> 43
		page := pc&^0xfff + uintptr(pageCount<<12)
		immediate := uintptr(code >> 42 & 0xfff)
		switch code >> 32 & 0xffc00000 {
		case 0x91000000: // ADD
			address = page + immediate
		case 0xf9400000: // LDR
			address = page + immediate*wordSize
			isIndirect = true
		}
	}
	if !isIndirect {
		return address
	}
	if address%wordSize != 0 || address < m.etext || address >= m.end {
		return 0
	}
	return loadWord(unsafe.Add(m.text, address-uintptr(m.text)))
}

// loadWord is also used on the variables of packages, which goroutines may be writing.
//
//go:norace
func loadWord(address unsafe.Pointer) uintptr { return *(*uintptr)(address) }

// LookupDescriptor returns the type whose descriptor is at address, or nil if address is outside the
// type data of all modules. That data has other objects too, so the caller must check the result's Kind
// and Size before any other use.
func LookupDescriptor(address uintptr) reflect.Type {
	const descriptorBytes = 48
	for m := executableModule; m != nil && address%wordSize == 0; m = m.next {
		if uintptr(m.types) <= address && address+descriptorBytes <= m.etypes {
			return ToReflectType(unsafe.Add(m.types, address-uintptr(m.types)))
		}
	}
	return nil
}

// GetInstanceName returns the name of the function at entry with its type arguments, which package runtime omits.
func GetInstanceName(entry uintptr) string { return getSymbolName(findfunc(entry)) }

// GetDictionary returns the dictionary that closure, of struct type typ, captures last if it belongs to
// generic code. That has the descriptor of each variable whose type depends on a type parameter.
func GetDictionary(closure unsafe.Pointer, typ reflect.Type) []uintptr {
	last := typ.Field(typ.NumField() - 1)
	if last.Type.Kind() != reflect.Pointer || last.Type.Elem().Kind() != reflect.Array || last.Type.Elem().Elem().Kind() != reflect.Uintptr {
		return nil
	}
	address := *(*unsafe.Pointer)(unsafe.Add(closure, last.Offset))
	if address == nil || IsOnHeap(address) {
		return nil
	}
	return unsafe.Slice((*uintptr)(address), last.Type.Elem().Len())
}

// ListDictionaryTypes returns the types in dictionary. Its other entries point to a func value, an itab or
// another dictionary, which start with an address where a descriptor has its size.
func ListDictionaryTypes(dictionary []uintptr) (types []reflect.Type) {
	for _, word := range dictionary {
		typ := LookupDescriptor(word)
		if typ != nil && typ.Size() < 1<<31 && reflect.Invalid < typ.Kind() && typ.Kind() <= reflect.UnsafePointer && typ.Align() == typ.FieldAlign() {
			types = append(types, typ)
		}
	}
	return types
}

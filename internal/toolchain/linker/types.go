package linker

import (
	"encoding/binary"
	"reflect"
	"slices"
)

// Offsets and flags in the type descriptors of internal/abi.
const (
	typeSize, typePointerBytes, typeFlags, typeKind = 0, 8, 20, 23
	typePointerMask, typeString                     = 32, 40
	arrayElement, arrayLength                       = 48, 64
	structFields, structFieldCount                  = 56, 64
	fieldName, fieldType, fieldOffset, fieldSize    = 0, 8, 16, 24

	typeFlagExtraStar, typeFlagMaskOnDemand, typeFlagDirectInterface = 1 << 1, 1 << 4, 1 << 5

	nameFlagExported = 1 << 0
)

func (s *linkSymbol) readWord(offset uint64) uint64 {
	var word [pointerSize]byte
	copy(word[:], s.data[min(offset, uint64(len(s.data))):])
	return byteOrder.Uint64(word[:])
}

// findRelocation returns the relocation at offset in s, which need not be emitted.
func (l *linker) findRelocation(s *linkSymbol, offset uint64) relocation {
	for record := range slices.Chunk(s.file.getSymbolEntries(blockRelocIndex, blockRelocs, relocSize, s.index), relocSize) {
		if uint64(byteOrder.Uint32(record)) == offset && relocRecord(record).size() > 0 {
			return l.decodeRelocation(s, record)
		}
	}
	return relocation{}
}

// readName decodes the abi.Name that the relocation at offset in s refers to.
func (l *linker) readName(s *linkSymbol, offset uint64) string {
	return decodeName(l.findRelocation(s, offset).target.data)
}

func decodeName(record []byte) string {
	length, width := binary.Uvarint(record[1:])
	return string(record[1+width:][:length])
}

func (l *linker) readTypeString(typ *linkSymbol) string {
	name := l.readName(typ, typeString)
	if typ.data[typeFlags]&typeFlagExtraStar != 0 {
		return name[1:]
	}
	return name
}

// listFields returns the offsets of the abi.StructField records in the descriptor typ.
func (l *linker) listFields(typ *linkSymbol) (offsets []uint64) {
	first := uint64(l.findRelocation(typ, structFields).addend)
	for i := range typ.readWord(structFieldCount) {
		offsets = append(offsets, first+i*fieldSize)
	}
	return offsets
}

// markPointers sets the bits of mask for the pointers of a value of typ at the word index start.
func (l *linker) markPointers(mask []byte, start uint64, typ *linkSymbol) {
	wordCount := typ.readWord(typePointerBytes) / pointerSize
	switch {
	case wordCount == 0:
	case typ.data[typeFlags]&typeFlagMaskOnDemand == 0:
		bitmap := l.findRelocation(typ, typePointerMask).target.data
		for i := range min(wordCount, 8*uint64(len(bitmap))) {
			if bitmap[i/8]>>(i%8)&1 != 0 {
				mask[(start+i)/8] |= 1 << ((start + i) % 8)
			}
		}
	case reflect.Kind(typ.data[typeKind]) == reflect.Array:
		element := l.findRelocation(typ, arrayElement).target
		for i := range typ.readWord(arrayLength) {
			l.markPointers(mask, start+i*element.readWord(typeSize)/pointerSize, element)
		}
	case reflect.Kind(typ.data[typeKind]) == reflect.Struct:
		for _, field := range l.listFields(typ) {
			l.markPointers(mask, start+typ.readWord(field+fieldOffset)/pointerSize, l.findRelocation(typ, field+fieldType).target)
		}
	default:
		l.reject(typ, "it has no pointer mask")
	}
}

// encodeGCProgram returns the program from which the runtime computes the pointer mask of a section.
func (l *linker) encodeGCProgram(kind section) []byte {
	wordCount := l.sections[kind].size / pointerSize
	mask := make([]byte, (wordCount+7)/8)
	for _, s := range l.sections[kind].symbols {
		refs := s.listAux(auxGoType)
		if len(refs) == 0 {
			l.reject(s, "it has pointers and no type")
			continue
		}
		l.markPointers(mask, s.offset/pointerSize, l.resolveRef(s.file, refs[0]))
	}
	// An instruction is a count of at most 127 and that many literal bits. A zero ends the program.
	const maxLiteralBytes = 15
	var program []byte
	for literal := range slices.Chunk(mask, maxLiteralBytes) {
		count := min(wordCount, 8*maxLiteralBytes)
		program = append(append(program, byte(count)), literal...)
		wordCount -= count
	}
	return append(program, 0)
}

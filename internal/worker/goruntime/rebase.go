package goruntime

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"slices"
)

// addressTags are the entries of the dynamic segment whose value is an address.
var addressTags = []elf.DynTag{
	elf.DT_PLTGOT, elf.DT_HASH, elf.DT_GNU_HASH, elf.DT_STRTAB, elf.DT_SYMTAB, elf.DT_RELA, elf.DT_JMPREL, elf.DT_INIT, elf.DT_FINI,
	elf.DT_INIT_ARRAY, elf.DT_FINI_ARRAY, elf.DT_VERSYM, elf.DT_VERDEF, elf.DT_VERNEED,
}

// relativeRelocations are the relocation types whose addend is an address, by machine.
var relativeRelocations = map[elf.Machine][]uint32{
	elf.EM_X86_64:  {uint32(elf.R_X86_64_RELATIVE), uint32(elf.R_X86_64_IRELATIVE)},
	elf.EM_AARCH64: {uint32(elf.R_AARCH64_RELATIVE), uint32(elf.R_AARCH64_IRELATIVE)},
}

// rebaseLibrary adds base to each address that the dynamic linker reads in image, an ELF64 shared library,
// and returns the end address of its last segment. The code is position-independent, so it is unchanged.
func rebaseLibrary(image []byte, base uint64) (end uint64, err error) {
	file, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		return 0, err
	}
	order := file.ByteOrder
	addBase := func(word []byte) { order.PutUint64(word, order.Uint64(word)+base) }

	// The segments, and the entries of the dynamic segment.
	const programHeadersField, vaddrField, paddrField = 32, 16, 24 // offsets in elf.Header64 and elf.Prog64
	tags := map[elf.DynTag]uint64{}
	for i, segment := range file.Progs {
		header := image[order.Uint64(image[programHeadersField:]):][i*binary.Size(elf.Prog64{}):]
		addBase(header[vaddrField:])
		addBase(header[paddrField:])
		end = max(end, base+segment.Vaddr+segment.Memsz)
		if segment.Type != elf.PT_DYNAMIC {
			continue
		}
		for entry := range slices.Chunk(image[segment.Off:][:segment.Filesz], binary.Size(elf.Dyn64{})) {
			tag := elf.DynTag(order.Uint64(entry))
			tags[tag] = order.Uint64(entry[8:])
			if slices.Contains(addressTags, tag) {
				addBase(entry[8:])
			}
		}
	}
	const packedRelocationsTag = 36 // DT_RELR
	if tags[packedRelocationsTag] != 0 || tags[elf.DT_GNU_HASH] == 0 {
		return 0, errors.New("expected a GNU hash table and no packed relocations; set CC to link with -Wl,--hash-style=gnu,-z,nopack-relative-relocs")
	}

	// The relocations. The procedure linkage table needs no change, because plugin.Open binds it eagerly.
	for addressTag, sizeTag := range map[elf.DynTag]elf.DynTag{elf.DT_RELA: elf.DT_RELASZ, elf.DT_JMPREL: elf.DT_PLTRELSZ} {
		for entry := range slices.Chunk(getSegmentBytes(file, image, tags[addressTag])[:tags[sizeTag]], binary.Size(elf.Rela64{})) {
			addBase(entry)
			if slices.Contains(relativeRelocations[file.Machine], elf.R_TYPE64(order.Uint64(entry[8:]))) {
				addBase(entry[16:])
			}
		}
	}

	// The defined symbols.
	symbolCount := countDynamicSymbols(getSegmentBytes(file, image, tags[elf.DT_GNU_HASH]), order)
	for entry := range slices.Chunk(getSegmentBytes(file, image, tags[elf.DT_SYMTAB])[:symbolCount*elf.Sym64Size], elf.Sym64Size) {
		section := elf.SectionIndex(order.Uint16(entry[6:]))
		if section != elf.SHN_UNDEF && section != elf.SHN_ABS && elf.ST_TYPE(entry[4]) != elf.STT_TLS {
			addBase(entry[8:])
		}
	}
	return end, nil
}

// countDynamicSymbols returns the length of the symbol table whose GNU hash table is hashTable. The last
// chain ends at the last symbol, whose hash has its low bit set.
func countDynamicSymbols(hashTable []byte, order binary.ByteOrder) uint32 {
	bucketCount := order.Uint32(hashTable)
	firstHashedIndex := order.Uint32(hashTable[4:])
	buckets := hashTable[16+8*order.Uint32(hashTable[8:]):] // after the header and the Bloom filter
	lastIndex := uint32(0)
	for i := range bucketCount {
		lastIndex = max(lastIndex, order.Uint32(buckets[4*i:]))
	}
	if lastIndex == 0 {
		return firstHashedIndex
	}
	for order.Uint32(buckets[4*(bucketCount+lastIndex-firstHashedIndex):])&1 == 0 {
		lastIndex++
	}
	return lastIndex + 1
}

// getSegmentBytes returns the bytes of image, the content of file, from the virtual address to the end of its
// segment. It returns nil if no loadable segment has that address.
func getSegmentBytes(file *elf.File, image []byte, address uint64) []byte {
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_LOAD && address-segment.Vaddr < segment.Filesz {
			return image[segment.Off+address-segment.Vaddr : segment.Off+segment.Filesz]
		}
	}
	return nil
}

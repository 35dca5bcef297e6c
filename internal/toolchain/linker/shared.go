package linker

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"hash/crc32"
	"slices"
)

const (
	pageSize        = 4096
	segmentCount    = 5
	dynamicTagCount = 11
	relaSize        = 24
	trapOpcode      = 0xcc
)

// A libraryWriter encodes a laid-out plugin as an ELF shared library. The library has two segments:
// headers, tables and code; then relocated and writable data. An address is an offset in the file, and from base.
type libraryWriter struct {
	*linker
	dynamic dynamicSymbols
	// gotOffsets holds the offset of each entry of the global offset table.
	gotOffsets        map[*linkSymbol]uint64
	dynamicRelocCount int
	dynamicRelocs     []elf.Rela64
	addresses         struct{ hash, symbols, names, relocations, codeEnd, dynamic, got, relroEnd, end uint64 }
	// base is the address at which the dynamic linker tries to load the library.
	base uint64
	out  []byte
}

// encodeLibrary returns the shared library, whose initialization function is register.
func (l *linker) encodeLibrary(register *linkSymbol) []byte {
	w := &libraryWriter{
		linker: l, dynamic: dynamicSymbols{index: map[string]uint32{}, names: []byte{0}}, gotOffsets: map[*linkSymbol]uint64{},
	}
	w.scanSymbols()
	hashTable := w.dynamic.encodeHashTable()
	w.assignAddresses(len(hashTable))
	if l.PrefersLowAddress {
		w.base = chooseBaseAddress(l.Name, w.addresses.end)
	}
	text := l.sections[sectionText]
	copy(w.out[text.address:], bytes.Repeat([]byte{trapOpcode}, int(text.size)))
	for _, layout := range l.sections[:sectionBSS] {
		for _, s := range layout.symbols {
			copy(w.out[l.getAddress(s):], s.data)
			for _, r := range s.relocations {
				w.applyRelocation(s, r)
			}
		}
	}
	copy(w.out[w.addresses.hash:], hashTable)
	w.writeDynamicRelocations()
	w.writeSymbols()
	w.writeHeaders(register)
	return w.out
}

// scanSymbols collects the dynamic symbols and the entries of the global offset table, and counts the
// dynamic relocations.
func (w *libraryWriter) scanSymbols() {
	for _, s := range w.emitted {
		if s.dynamicName != "" && !s.isImported {
			w.dynamic.add(s)
		}
		if s.section >= sectionBSS && len(s.data)+len(s.relocations) > 0 {
			w.reject(s, "it is uninitialized and has contents")
		}
		for _, r := range s.relocations {
			if r.kind != relocAddress && r.kind != relocGOT && r.kind != relocTLS {
				continue
			}
			if r.target.isImported {
				w.dynamic.add(r.target)
			}
			if r.kind == relocAddress {
				w.dynamicRelocCount++
			} else if _, hasEntry := w.gotOffsets[r.target]; !hasEntry {
				w.gotOffsets[r.target] = uint64(pointerSize * len(w.gotOffsets))
				w.dynamicRelocCount++
			}
		}
	}
	w.dynamic.sort()
}

func (w *libraryWriter) assignAddresses(hashTableSize int) {
	var end uint64
	allocate := func(size int, align uint64) uint64 {
		start := alignUp(end, align)
		end = start + uint64(size)
		return start
	}
	allocateSections := func(kinds ...section) {
		for _, kind := range kinds {
			layout := &w.sections[kind]
			layout.address = allocate(int(layout.size), max(layout.align, pointerSize))
		}
	}
	a := &w.addresses
	allocate(binary.Size(elf.Header64{})+segmentCount*binary.Size(elf.Prog64{}), 1)
	a.hash = allocate(hashTableSize, pointerSize)
	a.symbols = allocate((len(w.dynamic.list)+1)*elf.Sym64Size, pointerSize)
	a.names = allocate(len(w.dynamic.names), 1)
	a.relocations = allocate(w.dynamicRelocCount*relaSize, pointerSize)
	allocateSections(sectionTables, sectionText)
	a.codeEnd = end
	a.dynamic = allocate(dynamicTagCount*2*pointerSize, pageSize)
	a.got = allocate(pointerSize*len(w.gotOffsets), pointerSize)
	allocateSections(sectionReadOnly)
	a.relroEnd = allocate(0, pageSize)
	allocateSections(sectionNoPointerData, sectionData)
	w.out = make([]byte, end)
	allocateSections(sectionBSS, sectionNoPointerBSS)
	a.end = end + pointerSize // a symbol of size zero needs an address too
}

// chooseBaseAddress returns a pseudorandom address in the first 4 GB for the library name, which has size bytes.
// The executable is there too, and a call between the two is about 1 ns faster than one from a library at
// the default address. If the range is not free, the dynamic linker falls back to that.
func chooseBaseAddress(name string, size uint64) uint64 {
	// The regions start above the C heap. Large libraries have their own, which the many small ones would fragment.
	const smallRegionStart, largeRegionStart, regionSize = 0x5000_0000, 0xa000_0000, 0x5000_0000
	const maxSmallSize = 256 << 10
	offset := uint64(crc32.ChecksumIEEE([]byte(name))) % (regionSize / pageSize) * pageSize
	if size > maxSmallSize {
		return largeRegionStart + offset
	}
	return smallRegionStart + offset
}

func (w *libraryWriter) applyRelocation(s *linkSymbol, r relocation) {
	const size = 4
	address := w.getAddress(s) + r.offset
	var value uint64
	switch r.kind {
	case relocAddress:
		w.addDynamicRelocation(address, elf.R_X86_64_64, r.target, r.addend)
		return
	case relocCall, relocPCRelative:
		value = w.getAddress(r.target) - (address + size)
	case relocGOT:
		value = w.addresses.got + w.gotOffsets[r.target] - (address + size)
	case relocTLS: // its addend accounts for its size
		value = w.addresses.got + w.gotOffsets[r.target] - address
	case relocOffset, relocMethodOffset:
		value = r.target.offset
	case relocWeakOffset:
		if !r.target.isEmitted {
			return
		}
		value = r.target.offset
	}
	byteOrder.PutUint32(w.out[address:], uint32(value+uint64(r.addend)))
}

// addDynamicRelocation has the dynamic linker store the address of target at address.
func (w *libraryWriter) addDynamicRelocation(address uint64, kind elf.R_X86_64, target *linkSymbol, addend int64) {
	index := w.dynamic.index[target.dynamicName]
	if !target.isPreemptible() {
		index = 0
		kind = elf.R_X86_64_RELATIVE
		addend += int64(w.base + w.getAddress(target))
	}
	w.dynamicRelocs = append(w.dynamicRelocs, elf.Rela64{Off: w.base + address, Info: elf.R_INFO(index, uint32(kind)), Addend: addend})
}

func (w *libraryWriter) writeDynamicRelocations() {
	for s, offset := range w.gotOffsets {
		kind := elf.R_X86_64_GLOB_DAT
		if s.name == tlsName {
			kind = elf.R_X86_64_TPOFF64
		}
		w.addDynamicRelocation(w.addresses.got+offset, kind, s, 0)
	}
	// Sort by symbol, because the dynamic linker caches only its last lookup.
	slices.SortFunc(w.dynamicRelocs, func(a, b elf.Rela64) int { return cmp.Or(cmp.Compare(a.Info, b.Info), cmp.Compare(a.Off, b.Off)) })
	copy(w.out[w.addresses.relocations:], encodeValues(w.dynamicRelocs))
}

func (w *libraryWriter) writeSymbols() {
	table := make([]elf.Sym64, 1, len(w.dynamic.list)+1)
	for _, s := range w.dynamic.list {
		kind := elf.STT_OBJECT
		if s.section == sectionText {
			kind = elf.STT_FUNC
		} else if s.name == tlsName {
			kind = elf.STT_TLS
		}
		entry := elf.Sym64{Name: s.nameOffset, Info: elf.ST_INFO(elf.STB_GLOBAL, kind)}
		if !s.isImported {
			entry.Shndx = 1
			entry.Value = w.base + w.getAddress(s.linkSymbol)
			entry.Size = s.size
		}
		table = append(table, entry)
	}
	copy(w.out[w.addresses.symbols:], encodeValues(table))
	copy(w.out[w.addresses.names:], w.dynamic.names)
}

func (w *libraryWriter) writeHeaders(register *linkSymbol) {
	a := w.addresses
	tag := func(tag elf.DynTag, value uint64) elf.Dyn64 { return elf.Dyn64{Tag: int64(tag), Val: value} }
	copy(w.out[a.dynamic:], encodeValues([dynamicTagCount]elf.Dyn64{
		tag(elf.DT_GNU_HASH, w.base+a.hash),
		tag(elf.DT_SYMTAB, w.base+a.symbols), tag(elf.DT_SYMENT, elf.Sym64Size),
		tag(elf.DT_STRTAB, w.base+a.names), tag(elf.DT_STRSZ, uint64(len(w.dynamic.names))),
		tag(elf.DT_RELA, w.base+a.relocations), tag(elf.DT_RELASZ, uint64(w.dynamicRelocCount*relaSize)), tag(elf.DT_RELAENT, relaSize),
		tag(elf.DT_INIT, w.base+w.getAddress(register)),
		tag(elf.DT_FLAGS, uint64(elf.DF_BIND_NOW)),
	}))

	segment := func(kind elf.ProgType, flags elf.ProgFlag, start, fileEnd, end, align uint64) elf.Prog64 {
		return elf.Prog64{
			Type: uint32(kind), Flags: uint32(flags), Off: start, Vaddr: w.base + start, Paddr: w.base + start,
			Filesz: fileEnd - start, Memsz: end - start, Align: align,
		}
	}
	const writable = elf.PF_R | elf.PF_W
	header := elf.Header64{
		Type: uint16(elf.ET_DYN), Machine: uint16(elf.EM_X86_64), Version: uint32(elf.EV_CURRENT),
		Phentsize: uint16(binary.Size(elf.Prog64{})), Phnum: segmentCount, Ehsize: uint16(binary.Size(elf.Header64{})),
	}
	header.Phoff = uint64(header.Ehsize)
	copy(header.Ident[:], append([]byte(elf.ELFMAG), byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)))
	copy(w.out, encodeValues(header, [segmentCount]elf.Prog64{
		segment(elf.PT_LOAD, elf.PF_R|elf.PF_X, 0, a.codeEnd, a.codeEnd, pageSize),
		segment(elf.PT_LOAD, writable, a.dynamic, uint64(len(w.out)), a.end, pageSize),
		segment(elf.PT_DYNAMIC, writable, a.dynamic, a.got, a.got, pointerSize),
		segment(elf.PT_GNU_RELRO, elf.PF_R, a.dynamic, a.relroEnd, a.relroEnd, 1),
		segment(elf.PT_GNU_STACK, writable, 0, 0, 0, 16),
	}))
}

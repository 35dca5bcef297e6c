package linker

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
)

// The layout is that of cmd/internal/goobj, which changes its magic string when the layout changes.
const (
	objectMagic      = "\x00go120ld"
	blockTableOffset = len(objectMagic) + 8 + 4 // after the fingerprint and the flags
	symbolSize       = 21
	relocSize        = 23
	auxSize          = 9
	importSize       = 16
	stringRefSize    = 8
)

// The blocks of an object file, in order.
const (
	blockImports = iota
	blockPackages
	blockFiles
	blockDefs
	blockHashed64Defs
	blockHashedDefs
	blockNamedDefs
	blockNamedRefs
	blockRefFlags
	blockHash64
	blockHash
	blockRelocIndex
	blockAuxIndex
	blockDataIndex
	blockRelocs
	blockAux
	blockData
	blockRefNames
	blockEnd
)

// hashLayouts gives the block and entry size of the hashes of content-addressed symbols.
var hashLayouts = [blockRefFlags]struct{ block, size int }{blockHashed64Defs: {blockHash64, 8}, blockHashedDefs: {blockHash, 16}}

var byteOrder = binary.LittleEndian

// ErrFormat indicates that this Go release writes object files in an unsupported layout.
var ErrFormat = errors.New("this Go release writes object files in a new format: upgrade gotestcell")

// An objectFile is a read-only Go object file, which is decoded lazily.
type objectFile struct {
	preamble []byte // text: the Go version, and cgo's directives
	body     []byte
}

func isGoObject(m Member) bool {
	return m.Name != ExportsName && bytes.HasPrefix(m.Data, []byte("go object "))
}

func parseObject(data []byte) (*objectFile, error) {
	const separator = "\n!\n"
	offset := bytes.Index(data, []byte(separator+objectMagic))
	if offset < 0 {
		return nil, ErrFormat
	}
	offset += len(separator)
	return &objectFile{preamble: data[:offset:offset], body: data[offset:]}, nil
}

func (f *objectFile) getBlockOffset(block int) int {
	return int(byteOrder.Uint32(f.body[blockTableOffset+4*block:]))
}

func (f *objectFile) getBlock(block int) []byte {
	return f.body[f.getBlockOffset(block):f.getBlockOffset(block+1)]
}

func (f *objectFile) getFingerprint() []byte { return f.body[len(objectMagic):][:8] }

// readString returns the string that ref identifies in the file's string table.
func (f *objectFile) readString(ref []byte) []byte {
	return f.body[byteOrder.Uint32(ref[4:]):][:byteOrder.Uint32(ref)]
}

// getFirstIndex returns the index of the first symbol in block. Symbols are numbered consecutively
// across the five symbol blocks.
func (f *objectFile) getFirstIndex(block int) int {
	return (f.getBlockOffset(block) - f.getBlockOffset(blockDefs)) / symbolSize
}

func (f *objectFile) readRecord(n int) symbolRecord {
	return symbolRecord(f.body[f.getBlockOffset(blockDefs)+n*symbolSize:])
}

// getSymbolEntries returns the entries of symbol n in block, whose bounds are stored in the block
// index.
func (f *objectFile) getSymbolEntries(index, block, size, n int) []byte {
	bounds := f.getBlock(index)[4*n:]
	start := int(byteOrder.Uint32(bounds)) * size
	end := int(byteOrder.Uint32(bounds[4:])) * size
	return f.getBlock(block)[start:end:end]
}

// symbolRecord is the fixed part of a symbol: its name, ABI, kind, two bytes of flags, size and alignment.
type symbolRecord [symbolSize]byte

const (
	kindOffset, flagsOffset, flags2Offset, sizeOffset, alignOffset = 10, 11, 12, 13, 17

	flagDuplicate, flagLocal, flagTypelink = 1 << 0, 1 << 1, 1 << 2
	flag2Itab                              = 1 << 1
	abiStatic                              = 0xffff
)

func (r symbolRecord) abi() uint16 { return byteOrder.Uint16(r[8:]) }

func (r symbolRecord) size() uint64 { return uint64(byteOrder.Uint32(r[sizeOffset:])) }

func (r symbolRecord) align() uint64 { return uint64(byteOrder.Uint32(r[alignOffset:])) }

func (r symbolRecord) isItab() bool { return r[flags2Offset]&flag2Itab != 0 }

func (r symbolRecord) hasFlag(flag byte) bool { return r[flagsOffset]&flag != 0 }

// definition is a copy of one symbol that a file defines or, in blockNamedRefs, refers to by name.
type definition struct {
	symbolRecord
	name   string
	block  int
	hash   []byte
	relocs []byte
	aux    []byte
	data   []byte // shared with the file: replace it to change it
}

// findBlock returns the block of symbol n.
func (f *objectFile) findBlock(n int) int {
	block := blockNamedRefs
	for n < f.getFirstIndex(block) {
		block--
	}
	return block
}

// getHash returns the hash of symbol n, which is empty unless the symbol is content-addressed.
func (f *objectFile) getHash(n int) []byte {
	block := f.findBlock(n)
	hashes := hashLayouts[block]
	return f.getBlock(hashes.block)[(n-f.getFirstIndex(block))*hashes.size:][:hashes.size]
}

func (f *objectFile) readSymbol(n int) *definition {
	s := &definition{symbolRecord: f.readRecord(n), block: f.findBlock(n), hash: f.getHash(n)}
	s.name = string(f.readString(s.symbolRecord[:]))
	if s.block != blockNamedRefs {
		s.relocs = slices.Clone(f.getSymbolEntries(blockRelocIndex, blockRelocs, relocSize, n))
		s.aux = slices.Clone(f.getSymbolEntries(blockAuxIndex, blockAux, auxSize, n))
		s.data = f.getSymbolEntries(blockDataIndex, blockData, 1, n)
	}
	return s
}

func (s *definition) setData(data []byte) {
	s.data = data
	byteOrder.PutUint32(s.symbolRecord[sizeOffset:], uint32(len(data)))
}

// encodeWith returns the encoding of f with symbols in place of its own. It omits two blocks: the names that only
// disassemblers read, and the flags of references, which are all set when a plugin is linked.
func (f *objectFile) encodeWith(symbols []*definition) []byte {
	out := slices.Clone(f.body[:blockTableOffset+4*(blockEnd+1)])
	var blocks [blockEnd + 1][]byte
	add := func(block int, data ...byte) { blocks[block] = append(blocks[block], data...) }
	addUint32 := func(block, n int) { blocks[block] = byteOrder.AppendUint32(blocks[block], uint32(n)) }
	text := func(block int, text string) {
		addUint32(block, len(text))
		addUint32(block, len(out))
		out = append(out, text...)
	}
	addIndexEntries := func() {
		addUint32(blockRelocIndex, len(blocks[blockRelocs])/relocSize)
		addUint32(blockAuxIndex, len(blocks[blockAux])/auxSize)
		addUint32(blockDataIndex, len(blocks[blockData]))
	}
	for entry := range slices.Chunk(f.getBlock(blockImports), importSize) {
		text(blockImports, string(f.readString(entry)))
		add(blockImports, entry[stringRefSize:]...)
	}
	for entry := range slices.Chunk(f.getBlock(blockPackages), stringRefSize) {
		text(blockPackages, string(f.readString(entry)))
	}
	for entry := range slices.Chunk(f.getBlock(blockFiles), stringRefSize) {
		text(blockFiles, string(f.readString(entry)))
	}
	for _, s := range symbols {
		text(s.block, s.name)
		add(s.block, s.symbolRecord[stringRefSize:]...)
		if s.block != blockNamedRefs {
			addIndexEntries()
			add(hashLayouts[s.block].block, s.hash...)
			add(blockRelocs, s.relocs...)
			add(blockAux, s.aux...)
			add(blockData, s.data...)
		}
	}
	addIndexEntries()
	for block, data := range blocks {
		byteOrder.PutUint32(out[blockTableOffset+4*block:], uint32(len(out)))
		out = append(out, data...)
	}
	return slices.Concat(f.preamble, out, []byte{0}) // the linker takes the address of an empty last block
}

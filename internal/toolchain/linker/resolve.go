package linker

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"
)

// A location identifies a symbol record of an object file.
type location struct {
	file  *objectFile
	index int
}

func (loc location) readRecord() symbolRecord { return loc.file.readRecord(loc.index) }

func (loc location) readData() []byte {
	return loc.file.getSymbolEntries(blockDataIndex, blockData, 1, loc.index)
}

// A linkSymbol is the one definition that all references to a symbol resolve to.
type linkSymbol struct {
	location // its file is nil if the symbol is generated or undefined
	name     string
	// dynamicName is its name for the dynamic linker, or "" if it is private to the plugin.
	dynamicName string
	// isImported is true if the process defines dynamicName before it loads the plugin.
	isImported bool
	// isEmitted is true if it has an address in the plugin. An imported function then has a trampoline,
	// and imported data has a copy, since an offset cannot refer to another module.
	isEmitted bool

	section     section
	offset      uint64 // in section
	size, align uint64
	data        []byte // may omit trailing zeros
	relocations []relocation
}

// isPreemptible reports whether the dynamic linker supplies the address of s. As with Go's linker, a
// plugin always uses its own copy of a function.
func (s *linkSymbol) isPreemptible() bool {
	return s.isImported || (s.dynamicName != "" && s.section != sectionText)
}

type relocation struct {
	offset uint64
	kind   uint16
	addend int64
	target *linkSymbol
}

// A symbol reference is a package index or one of these index spaces, followed by a symbol index.
const (
	spaceNamed = 1<<31 - 1 - iota
	spaceHashed64
	spaceHashed
	spaceBuiltin
	spaceSelf
)

// blockSpaces maps each block to its index space. Named references are numbered after the named
// definitions.
var blockSpaces = [blockNamedRefs]uint32{
	blockDefs: spaceSelf, blockHashed64Defs: spaceHashed64, blockHashedDefs: spaceHashed, blockNamedDefs: spaceNamed,
}

// locate returns the record that ref, a reference in f, refers to. ref is not null and not a builtin.
func (l *linker) locate(f *objectFile, ref []byte) location {
	space := byteOrder.Uint32(ref)
	index := int(byteOrder.Uint32(ref[4:]))
	if block := slices.Index(blockSpaces[:], space); block >= 0 {
		return location{f, f.getFirstIndex(block) + index}
	}
	path := unescapePath(f.readString(f.getBlock(blockPackages)[space*stringRefSize:]))
	return location{l.packages[path][0], index}
}

// resolveRef returns the symbol that ref, a reference in f, refers to, or nil for the null reference.
func (l *linker) resolveRef(f *objectFile, ref []byte) *linkSymbol {
	switch byteOrder.Uint32(ref) {
	case 0:
		return nil
	case spaceBuiltin:
		return l.resolveName(l.cache.builtins[byteOrder.Uint32(ref[4:])])
	}
	loc := l.locate(f, ref)
	s := l.byLocation[loc]
	if s == nil {
		s = l.resolveLocation(loc)
		l.byLocation[loc] = s
	}
	return s
}

// A contentKey identifies a content-addressed symbol. The hash ignores trailing zeros.
type contentKey struct {
	hash        string
	size, align uint64
}

func (l *linker) resolveLocation(loc location) *linkSymbol {
	record := loc.readRecord()
	if hash := loc.file.getHash(loc.index); len(hash) > 0 {
		key := contentKey{string(hash), record.size(), record.align()}
		if l.byContent[key] == nil {
			l.byContent[key] = l.newSymbol(loc)
		}
		return l.byContent[key]
	}
	name := loc.file.readString(record[:])
	if len(name) == 0 || record.abi() == abiStatic {
		return l.newSymbol(loc)
	}
	return l.resolveName(symbolName{string(name), record.abi()})
}

// resolveName selects among the definitions of name as Go's linker does. A unique definition overrides
// those that allow duplicates, and one with contents overrides a declaration. Then the largest wins.
func (l *linker) resolveName(name symbolName) *linkSymbol {
	if existing := l.byName[name]; existing != nil {
		return existing
	}
	var bestLocation location
	var bestRank, maxSize uint64
	addCandidate := func(loc location, record symbolRecord) {
		if _, isInput := l.packagePaths[loc.file]; !isInput {
			return
		}
		rank := record.size()
		if !record.hasFlag(flagDuplicate) {
			rank |= 1 << 33
			if len(loc.readData()) > 0 {
				rank |= 1 << 32
			}
		}
		if bestLocation.file == nil || rank > bestRank {
			bestLocation = loc
			bestRank = rank
		}
		maxSize = max(maxSize, record.size())
	}
	l.mainDefinitions.forEach(name, addCandidate)
	l.cache.definitions.forEach(name, addCandidate)

	s := &linkSymbol{name: name.name, dynamicName: name.name}
	if bestLocation.file == nil {
		s.isImported = l.isLoaded(name.name)
	} else {
		s = l.newSymbol(bestLocation)
		if s.section != sectionText {
			s.size = maxSize
		}
	}
	l.byName[name] = s
	return s
}

func (l *linker) newSymbol(loc location) *linkSymbol {
	record := loc.readRecord()
	s := &linkSymbol{
		location: loc, name: string(loc.file.readString(record[:])), section: selectSection(record),
		size: record.size(), align: record.align(), data: loc.readData(),
	}
	path := l.packagePaths[loc.file]
	l.usedPackages[path] = true
	if loc.file.importsFromC(s.name) {
		s.dynamicName = s.name
		s.isImported = true
		return s
	}
	s.dynamicName = formatDynamicName(s)
	isOwn := path == l.Name && !record.hasFlag(flagDuplicate)
	s.isImported = s.dynamicName != "" && !isOwn && l.isLoaded(s.dynamicName)
	return s
}

func (l *linker) isLoaded(dynamicName string) bool {
	return slices.ContainsFunc(l.loaded, func(table *exportTable) bool { return table.hasSymbol(dynamicName) })
}

// importsFromC reports whether f declares name only as a placeholder for a C symbol.
func (f *objectFile) importsFromC(name string) bool {
	return !strings.Contains(name, ".") && bytes.Contains(f.preamble, []byte(`["cgo_import_static","`+name+`"]`))
}

// formatDynamicName returns the name under which Go's linker exports s, or "" if s must be private or
// its address is insignificant.
func formatDynamicName(s *linkSymbol) string {
	record := s.readRecord()
	switch {
	case s.name == "", record.hasFlag(flagLocal):
		return ""
	case len(s.file.getHash(s.index)) > 0 && !record.isItab():
		return ""
	case record.abi() == abiStatic && !strings.Contains(s.name, "..stmp_"): // a static temporary may be writable
		return ""
	case s.section == sectionText && record.abi() == 0:
		// Without a wrapper for the internal ABI, Go's linker adds no suffix. Such a function is then copied.
		return shortenName(s.name) + ".abi0"
	}
	return shortenName(s.name)
}

// shortenName replaces the type in a symbol's name by a hash, as ld.typeSymbolMangle does.
func shortenName(name string) string {
	computeHash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		sum[0] ^= 0xff
		return base64.StdEncoding.EncodeToString(sum[:6])
	}
	rest, isType := strings.CutPrefix(name, "type:")
	switch {
	case !strings.Contains(name, "@") && (!isType || len(name) <= 14), strings.HasPrefix(name, "type:runtime."):
		return name
	case isType && rest[0] == '.':
		return "type:." + computeHash(rest)
	case isType:
		return "type:" + computeHash(rest)
	}
	start := strings.IndexByte(name, '[') + 1
	end := strings.LastIndexByte(name, ']')
	if end < start {
		end = len(name)
	}
	return name[:start] + computeHash(name[start:end]) + name[end:]
}

// listAux returns the references to the auxiliary symbols of one type that the symbol at loc has.
func (loc location) listAux(auxType byte) (refs [][]byte) {
	for entry := range slices.Chunk(loc.file.getSymbolEntries(blockAuxIndex, blockAux, auxSize, loc.index), auxSize) {
		if entry[0] == auxType {
			refs = append(refs, entry[1:])
		}
	}
	return refs
}

// A relocRecord is a relocation as an object file encodes it.
type relocRecord []byte

func (r relocRecord) size() byte { return r[4] }

func (r relocRecord) kind() uint16 { return byteOrder.Uint16(r[5:]) }

func (s *linkSymbol) listRelocRecords() (records []relocRecord) {
	for record := range slices.Chunk(s.file.getSymbolEntries(blockRelocIndex, blockRelocs, relocSize, s.index), relocSize) {
		records = append(records, record)
	}
	return records
}

func (l *linker) decodeRelocation(s *linkSymbol, r relocRecord) relocation {
	return relocation{
		offset: uint64(byteOrder.Uint32(r)), kind: r.kind() &^ relocWeakFlag,
		addend: int64(byteOrder.Uint64(r[7:])), target: l.resolveRef(s.file, r[15:]),
	}
}

package linker

import (
	"bytes"
	"cmp"
	"fmt"
	"go/token"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// A module holds the symbols that describe a plugin to the runtime.
type module struct {
	dataType *linkSymbol // the descriptor of runtime.moduledata
	data     *linkSymbol
	// register is the function that the dynamic linker calls. It passes data to the runtime.
	register                                *linkSymbol
	path, exports, initTasks, packageHashes *linkSymbol
	// variables is the table of the variables of l.WholePackages.
	variables *linkSymbol
}

// emitModule emits the roots of the plugin: its exports, and the initializers of its packages.
func (l *linker) emitModule() *module {
	m := &module{dataType: l.resolveName(symbolName{"type:runtime.moduledata", 0})}
	m.data = l.emit(newData(sectionNoPointerData, make([]byte, m.dataType.readWord(typeSize)+sliceSize)))
	m.variables = l.emitVariableTable()
	m.path = l.emit(newData(sectionReadOnly, []byte(l.Name)))

	// LEAQ data(IP), DI; JMP runtime.addmoduledata
	m.register = l.emit(newData(sectionText, []byte{0x48, 0x8d, 0x3d, 0, 0, 0, 0, 0xe9, 0, 0, 0, 0}))
	m.register.name = "go:link.addmoduledata"
	m.register.relocations = []relocation{
		{offset: 3, kind: relocPCRelative, target: m.data},
		{offset: 8, kind: relocCall, target: l.resolveName(symbolName{"runtime.addmoduledata", 0})},
	}

	m.exports = l.resolveName(symbolName{"go:plugin.tabs", 0})
	if m.exports.file == nil {
		m.exports = newData(sectionReadOnly, nil)
	}
	for offset := uint64(0); offset < m.exports.size; offset += exportSize {
		name := l.Name + "." + l.readName(m.exports, offset)
		exported := l.resolveName(symbolName{name, 1}) // a function
		if exported.file == nil {
			exported = l.resolveName(symbolName{name, 0})
		}
		l.emit(exported)
	}
	m.exports.dynamicName = ""
	l.emit(m.exports)

	m.initTasks = l.emit(newData(sectionNoPointerData, nil))
	for _, task := range l.sortInitTasks() {
		// A task has a header of one word, and then its functions. An imported one has run.
		if task.size > pointerSize && !task.isImported {
			m.initTasks.appendPointer(task)
		}
	}
	return m
}

// The sizes of a goruntime.LibraryVariable, and of the slice of them that follows the fields of runtime.moduledata.
const variableEntrySize, sliceSize = 6 * pointerSize, 3 * pointerSize

// emitVariableTable describes the variables of l.WholePackages that the process lacks, except the compiler's own.
func (l *linker) emitVariableTable() *linkSymbol {
	table := l.emit(newData(sectionNoPointerData, nil))
	for _, path := range l.WholePackages {
		for _, s := range l.listNewVariables(path) {
			if name := s.name[strings.LastIndex(s.name, ".")+1:]; token.IsIdentifier(name) && !strings.Contains(s.name, "..") {
				table.appendString(path)
				table.appendString(name)
				table.appendPointer(s)
				table.appendPointer(l.resolveRef(s.file, s.listAux(auxGoType)[0]))
			}
		}
	}
	return table
}

// listNewVariables returns the variables of the package at path that the process lacks.
func (l *linker) listNewVariables(path string) (variables []*linkSymbol) {
	f := l.packages[path][0]
	for n := range f.getFirstIndex(blockHashed64Defs) {
		record := f.readRecord(n)
		isWritable := slices.Contains([]byte{kindNoPointerData, kindData, kindBSS, kindNoPointerBSS}, record[kindOffset])
		if isWritable && record.abi() != abiStatic {
			if s := l.resolveLocation(location{f, n}); !s.isImported && len(s.listAux(auxGoType)) > 0 {
				variables = append(variables, s)
			}
		}
	}
	return variables
}

// sortInitTasks returns the initialization tasks that the package l.Name depends on, in the order of the
// Go specification: repeatedly the first by name whose dependencies are initialized.
func (l *linker) sortInitTasks() (sorted []*linkSymbol) {
	var tasks []*linkSymbol
	main := l.packages[l.Name][0]
	for n := range main.getFirstIndex(blockNamedRefs) {
		record := main.readRecord(n)
		prefix, isTask := bytes.CutSuffix(main.readString(record[:]), []byte("..inittask"))
		if isTask && unescapePath(prefix) == l.Name {
			tasks = append(tasks, l.resolveLocation(location{main, n}))
		}
	}

	// The relocations of size zero are the edges of the dependency graph.
	dependents := map[*linkSymbol][]*linkSymbol{}
	pendingCounts := map[*linkSymbol]int{}
	for i := 0; i < len(tasks); i++ {
		if tasks[i].file == nil {
			continue
		}
		for _, record := range tasks[i].listRelocRecords() {
			if record.size() == 0 {
				dependency := l.decodeRelocation(tasks[i], record).target
				if dependents[dependency] == nil {
					tasks = append(tasks, dependency)
				}
				dependents[dependency] = append(dependents[dependency], tasks[i])
				pendingCounts[tasks[i]]++
			}
		}
	}

	slices.SortFunc(tasks, func(a, b *linkSymbol) int { return strings.Compare(a.name, b.name) })
	for len(tasks) > 0 {
		next := slices.IndexFunc(tasks, func(task *linkSymbol) bool { return pendingCounts[task] == 0 })
		sorted = append(sorted, tasks[next])
		for _, dependent := range dependents[tasks[next]] {
			pendingCounts[dependent]--
		}
		tasks = slices.Delete(tasks, next, next+1)
	}
	return sorted
}

// unescapePath returns the import path that the compiler has escaped for symbol names.
func unescapePath(escaped []byte) string {
	path, _ := url.PathUnescape(string(escaped)) // the compiler's escapes are valid
	return path
}

// The sizes of runtime.ptabEntry and runtime.modulehash.
const exportSize, modulehashSize = 8, 5 * pointerSize

// emitPackageHashes emits the fingerprints of the packages in use. The runtime rejects the plugin if one
// differs from the first that was loaded.
func (l *linker) emitPackageHashes(m *module) {
	m.packageHashes = l.emit(newData(sectionReadOnly, nil))
	for _, path := range slices.Sorted(maps.Keys(l.usedPackages)) {
		fingerprint := string(l.packages[path][0].getFingerprint())
		loadedHash := newData(sectionReadOnly, nil)
		loadedHash.dynamicName = shortenName("go:link.pkghash." + path)
		loadedHash.isImported = l.isLoaded(loadedHash.dynamicName)
		loadedHash.appendString(fingerprint)
		m.packageHashes.appendString(path)
		m.packageHashes.appendString(fingerprint)
		m.packageHashes.appendPointer(loadedHash)
	}
	l.emitReachableSymbols()
}

// A fieldValue is the value of a field of runtime.moduledata: an optional pointer, and then integers.
type fieldValue struct {
	pointer  *linkSymbol
	integers []uint64
}

func newSlice(s *linkSymbol, length uint64) fieldValue {
	return fieldValue{s, []uint64{length, length}}
}

func newInteger(value uint64) fieldValue { return fieldValue{integers: []uint64{value}} }

// fillModuleData adds the runtime's tables, and sets the fields of m.data. The sections are laid out.
func (l *linker) fillModuleData(m *module) {
	addTable := func(data []byte) *linkSymbol {
		s := newData(sectionTables, data)
		l.appendToSection(s)
		return s
	}
	getStart := func(kind section) fieldValue { return fieldValue{pointer: &linkSymbol{section: kind}} }
	getEnd := func(kind section) fieldValue {
		return fieldValue{pointer: &linkSymbol{section: kind, offset: l.sections[kind].size}}
	}

	// The header is a runtime.pcHeader, at offset 0 of its section.
	const headerSize = 9 * pointerSize
	header := addTable(make([]byte, headerSize))
	names := addTable(l.functions.names)
	units := addTable(l.functions.units)
	files := addTable(l.functions.files)
	pcValues := addTable(l.functions.pcValues)
	functions := addTable(l.encodeFunctions())
	functionCount := uint64(len(l.sections[sectionText].symbols))
	header.data = encodeValues(uint32(functionTableMagic), []byte{0, 0, 1, pointerSize}, []uint64{
		functionCount, units.size / 4, 0, names.offset, units.offset, files.offset, pcValues.offset, functions.offset,
	})

	typelinkEnd := l.getGroupEnd(groupTypelink)
	values := map[string]fieldValue{
		"pcHeader": {pointer: header}, "funcnametab": newSlice(names, names.size), "cutab": newSlice(units, units.size/4),
		"filetab": newSlice(files, files.size), "pctab": newSlice(pcValues, pcValues.size),
		"pclntable": newSlice(functions, functions.size), "ftab": newSlice(functions, functionCount+1),
		"findfunctab": {pointer: addTable(l.encodeBuckets())},

		"minpc": getStart(sectionText), "maxpc": getEnd(sectionText),
		"text": getStart(sectionText), "etext": getEnd(sectionText),
		"noptrdata": getStart(sectionNoPointerData), "enoptrdata": getEnd(sectionNoPointerData),
		"data": getStart(sectionData), "edata": getEnd(sectionData),
		"bss": getStart(sectionBSS), "ebss": getEnd(sectionBSS),
		"noptrbss": getStart(sectionNoPointerBSS), "enoptrbss": getEnd(sectionNoPointerBSS),
		"end":    getEnd(sectionNoPointerBSS),
		"gcdata": {pointer: addTable(l.encodeGCProgram(sectionData))},
		"gcbss":  {pointer: addTable(l.encodeGCProgram(sectionBSS))},

		"types": getStart(sectionReadOnly), "etypes": getEnd(sectionReadOnly), "typedesclen": newInteger(typelinkEnd),
		"itaboffset": newInteger(typelinkEnd), "itabsize": newInteger(l.getGroupEnd(groupItab) - typelinkEnd),
		"rodata": getStart(sectionReadOnly), "gofunc": getStart(sectionReadOnly), "epclntab": getEnd(sectionReadOnly),

		"ptab": newSlice(m.exports, m.exports.size/exportSize), "pluginpath": {m.path, []uint64{m.path.size}},
		"pkghashes": newSlice(m.packageHashes, m.packageHashes.size/modulehashSize),
		"inittasks": newSlice(m.initTasks, m.initTasks.size/pointerSize),

		"NotInHeap": {}, "covctrs": {}, "ecovctrs": {}, "textsectmap": {}, "modulename": {}, "modulehashes": {},
		"hasmain": {}, "bad": {}, "gcdatamask": {}, "gcbssmask": {}, "typemap": {}, "next": {},
	}
	for _, field := range l.listFields(m.dataType) {
		name := l.readName(m.dataType, field+fieldName)
		value, isKnown := values[name]
		if !isKnown {
			l.err = cmp.Or(l.err, fmt.Errorf("%w (runtime.moduledata has the field %s)", ErrFormat, name))
		}
		m.setField(m.dataType.readWord(field+fieldOffset), value)
	}
	m.setField(m.dataType.readWord(typeSize), newSlice(m.variables, m.variables.size/variableEntrySize))
}

func (m *module) setField(offset uint64, value fieldValue) {
	if value.pointer != nil {
		m.data.relocations = append(m.data.relocations, relocation{offset: offset, kind: relocAddress, target: value.pointer})
		offset += pointerSize
	}
	copy(m.data.data[offset:], encodeValues(value.integers))
}

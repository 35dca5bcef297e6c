package linker

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"gotestcell/internal/symbol"
)

// Input specifies a plugin.
type Input struct {
	// Name is the plugin's path, which prefixes its exports.
	Name string
	// Main is the archive of its main package.
	Main []byte
	// Packages maps each dependency of Main to its archive file.
	Packages map[string]string
	// Loaded lists the executable and the plugins that the process loads first. Their symbols are imported.
	Loaded []string
	// WholePackages are the paths of the packages whose variables are all emitted, also unreferenced ones.
	WholePackages []string
	// Reuse is the code of Main that earlier units define.
	Reuse symbol.Reuse
	// PrefersLowAddress links the plugin for an address near the executable; see chooseBaseAddress.
	PrefersLowAddress bool
	// GOROOT replaces $GOROOT in file names.
	GOROOT string
}

type linker struct {
	Input
	cache           *ArchiveCache
	packages        map[string][]*objectFile // the main package has the path Name
	packagePaths    map[*objectFile]string
	usedPackages    map[string]bool
	loaded          []*exportTable
	mainDefinitions *definitionIndex

	byLocation map[location]*linkSymbol
	byName     map[symbolName]*linkSymbol
	byContent  map[contentKey]*linkSymbol

	// addedMethods has the entries that the method table of each type descriptor lacks.
	addedMethods map[*linkSymbol][]tableMethod

	// emitted holds the contents of the plugin, and is the worklist of the traversal.
	emitted      []*linkSymbol
	visitedCount int
	sections     [sectionCount]sectionLayout
	functions    functionTable
	// err is the first unsupported construct in the input.
	err error
}

// Link returns the shared library of a plugin for linux/amd64, whose C code must be loaded already. Its
// time is proportional to the code that the process lacks.
func (p *ArchiveCache) Link(input Input) ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l, err := p.newLinker(input)
	if err != nil {
		return nil, err
	}
	l.bindReusedCode()
	m := l.emitModule()
	l.emitVariables()
	l.emitReachableSymbols()
	l.emitPackageHashes(m)
	if l.err != nil {
		return nil, l.err
	}
	l.assignOffsets()
	l.fillModuleData(m)
	image := l.encodeLibrary(m.register)
	return image, l.err
}

// IndexArchives prepares a later Link with packages, which reports any error.
func (p *ArchiveCache) IndexArchives(packages map[string]string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.archives == nil {
		return
	}
	p.idleTimer.Reset(idleTimeout)
	for _, archive := range packages {
		_, _ = p.loadArchive(archive)
	}
}

func (p *ArchiveCache) newLinker(input Input) (*linker, error) {
	if p.archives == nil {
		return nil, fs.ErrClosed
	}
	p.idleTimer.Reset(idleTimeout)
	l := &linker{
		Input: input, cache: p, packages: map[string][]*objectFile{}, packagePaths: map[*objectFile]string{},
		usedPackages: map[string]bool{}, mainDefinitions: newDefinitionIndex(), functions: newFunctionTable(),
		byLocation: map[location]*linkSymbol{}, byName: map[symbolName]*linkSymbol{}, byContent: map[contentKey]*linkSymbol{},
	}
	var err error
	if l.packages[l.Name], err = parseObjects(input.Main); err != nil {
		return nil, err
	}
	l.mainDefinitions.add(l.packages[l.Name])
	for path, archive := range input.Packages {
		if l.packages[path], err = p.loadArchive(archive); err != nil {
			return nil, err
		}
	}
	for path, files := range l.packages {
		for _, f := range files {
			l.packagePaths[f] = path
		}
		if err := l.checkFingerprints(files[0]); err != nil {
			return nil, err
		}
	}
	for _, path := range input.Loaded {
		table, err := p.loadExports(path)
		if err != nil {
			return nil, err
		}
		l.loaded = append(l.loaded, table)
	}
	return l, nil
}

// checkFingerprints verifies that f was compiled against the packages in l.packages.
func (l *linker) checkFingerprints(f *objectFile) error {
	for entry := range slices.Chunk(f.getBlock(blockImports), importSize) {
		path := f.readString(entry)
		if files := l.packages[string(path)]; files == nil || !bytes.Equal(files[0].getFingerprint(), entry[stringRefSize:]) {
			return fmt.Errorf("package %s is missing, or not the one that was compiled against", path)
		}
	}
	return nil
}

func (l *linker) reject(s *linkSymbol, format string, args ...any) {
	l.err = cmp.Or(l.err, fmt.Errorf("symbol %s: %s: %w", s.name, fmt.Sprintf(format, args...), errors.ErrUnsupported))
}

// emit gives s an address in the plugin, and returns it.
func (l *linker) emit(s *linkSymbol) *linkSymbol {
	if !s.isEmitted {
		s.isEmitted = true
		l.emitted = append(l.emitted, s)
	}
	return s
}

// emitVariables emits the variables of l.WholePackages that the process lacks. Otherwise one that only
// generic code uses would be defined by the first unit that instantiates that code.
func (l *linker) emitVariables() {
	for _, path := range l.WholePackages {
		for _, s := range l.listNewVariables(path) {
			l.emit(s)
		}
	}
}

// emitReachableSymbols is a breadth-first traversal of the relocation graph from the emitted symbols.
// It stops at imported ones.
func (l *linker) emitReachableSymbols() {
	for ; l.visitedCount < len(l.emitted); l.visitedCount++ {
		s := l.emitted[l.visitedCount]
		switch {
		case s.section == sectionNone:
			l.reject(s, "it is undefined or of an unknown kind")
		case s.section == sectionText && s.isImported:
			s.setTrampoline()
		case s.file != nil:
			l.readRelocations(s)
		}
		if added := l.addedMethods[s]; added != nil {
			l.extendMethodTable(s, added)
		}
		if s.section == sectionText {
			l.addFunction(s)
		}
		for _, r := range s.relocations {
			l.emitTarget(s, r)
		}
	}
}

// setTrampoline replaces the code of s by JMP *s@GOT(IP), which a direct call can reach.
func (s *linkSymbol) setTrampoline() {
	s.data = []byte{0xff, 0x25, 0, 0, 0, 0}
	s.size = uint64(len(s.data))
	s.align = minFunctionSize
	s.relocations = []relocation{{offset: 2, kind: relocGOT, target: s}}
}

// relocWeakOffset is a relocOffset that is zero unless something else emits its target.
const relocWeakOffset = relocOffset | relocWeakFlag

func (l *linker) readRelocations(s *linkSymbol) {
	for _, record := range s.listRelocRecords() {
		if record.kind() == relocKeep { // a named map keeps its underlying type, for reflect.MapOf to find
			if target := l.decodeRelocation(s, record).target; !target.isImported {
				l.emit(target)
			}
		}
		if record.size() == 0 {
			continue // a marker for the pruning of methods, which a plugin keeps
		}
		r := l.decodeRelocation(s, record)
		if record.kind() == relocWeakOffset {
			r.kind = relocWeakOffset
		}
		expectedSize := byte(4)
		if r.kind == relocAddress {
			expectedSize = pointerSize
		}
		if r.kind == relocTLS {
			r.target = l.getTLSSymbol()
		}
		if record.size() != expectedSize || r.target == nil {
			l.reject(s, "relocation type %d with size %d", r.kind, record.size())
			continue
		}
		s.relocations = append(s.relocations, r)
	}
}

// tlsName is the thread-local variable that points to the current goroutine.
const tlsName = "runtime.tlsg"

func (l *linker) getTLSSymbol() *linkSymbol {
	key := symbolName{tlsName, abiStatic}
	if l.byName[key] == nil {
		l.byName[key] = &linkSymbol{name: tlsName, dynamicName: tlsName, isImported: true}
	}
	return l.byName[key]
}

// emitTarget emits the target of r, a relocation of s, unless the dynamic linker can supply it.
func (l *linker) emitTarget(s *linkSymbol, r relocation) {
	switch r.kind {
	case relocWeakOffset, relocTLS:
	case relocAddress, relocGOT:
		if r.kind == relocAddress && s.section == sectionText {
			l.reject(s, "an absolute address in code")
		}
		if !r.target.isImported {
			l.emit(r.target)
		}
	case relocCall, relocPCRelative:
		if r.kind == relocCall && r.target.isImported {
			r.target.section = sectionText // a C function has no definition
		}
		if r.target.section != sectionText && r.target.isPreemptible() {
			l.reject(s, "a PC-relative reference to the global %s", r.target.name)
		}
		l.emit(r.target)
	case relocOffset, relocMethodOffset:
		if r.target.section != sectionText && r.target.section != sectionReadOnly {
			l.reject(s, "an offset of the writable %s", r.target.name)
		}
		l.emit(r.target)
	default:
		l.reject(s, "relocation type %d", r.kind)
	}
}

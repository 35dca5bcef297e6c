package worker

import (
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"gotestcell/internal/symbol"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/goruntime/traceback"
	"gotestcell/internal/worker/render"
	"gotestcell/internal/worker/resources"
)

// oldPackages implements snapshot.OldPackages, right after a reload.
type oldPackages struct {
	inits packageInits
	// dirs maps the import paths of the reloaded packages to their directories.
	dirs map[string]string
	// isCurrent is the set of the types that the new versions register, and of those that values migrate to.
	isCurrent map[reflect.Type]bool
	// typeNamePattern matches, in the name of an instance, a type of those packages or one that contains such a type.
	typeNamePattern *regexp.Regexp
	// These two cache the results of goruntime.FindClosureType, by entry, and of containsType.
	closureTypes map[uintptr]reflect.Type
	isContainer  map[reflect.Type]bool
}

func (w *worker) describeOldPackages(dirs map[string]string) oldPackages {
	old := oldPackages{inits: w.process.inits, dirs: dirs, isCurrent: map[reflect.Type]bool{}}
	for _, latest := range *w.byType.Load() {
		old.isCurrent[latest] = true
	}
	w.symbolTable.mu.Lock()
	defer w.symbolTable.mu.Unlock()
	for importPath := range dirs {
		for name, typ := range w.types {
			old.isCurrent[typ] = old.isCurrent[typ] || strings.HasPrefix(name, old.inits[importPath].versionPath+".")
		}
	}
	old.closureTypes = map[uintptr]reflect.Type{}
	old.isContainer = map[reflect.Type]bool{}
	var patterns []string
	for importPath := range dirs {
		patterns = append(patterns, regexp.QuoteMeta(importPath)+`\.`)
	}
	old.typeNamePattern = compileTypeNamePattern(patterns)
	for _, typ := range w.types {
		if typ.Name() != "" && !strings.Contains(typ.Name(), "[") && old.containsType(typ) {
			patterns = append(patterns, regexp.QuoteMeta(symbol.Strip(typ.PkgPath()+"."+typ.Name()))+`\b`)
		}
	}
	old.typeNamePattern = compileTypeNamePattern(patterns)
	return old
}

// compileTypeNamePattern returns the pattern that matches one of alternatives at the start of a type.
func compileTypeNamePattern(alternatives []string) *regexp.Regexp {
	return regexp.MustCompile(`[][,*( ](?:` + strings.Join(alternatives, "|") + ")")
}

// HasType is also true for the types that cannot be registered: instances, and those that functions declare.
func (old oldPackages) HasType(named reflect.Type) bool {
	return old.dirs[named.PkgPath()] != "" && !old.isCurrent[named]
}

// containsType reports whether typ, or a type that it is composed of at any depth, is old or has an old type argument.
func (old oldPackages) containsType(typ reflect.Type) bool {
	result, isKnown := old.isContainer[typ]
	if isKnown {
		return result
	}
	isVisited := map[reflect.Type]bool{}
	for stack := []reflect.Type{typ}; len(stack) > 0 && !result; {
		part := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if !isVisited[part] && !old.isCurrent[part] {
			isVisited[part] = true
			result = old.HasType(part) || old.hasTypeArgument(part.Name())
			stack = append(stack, goruntime.ListComponentTypes(part)...)
		}
	}
	old.isContainer[typ] = result
	return result
}

func (old oldPackages) hasTypeArgument(instanceName string) bool {
	start := strings.IndexByte(instanceName, '[')
	return start >= 0 && old.typeNamePattern.MatchString(symbol.Strip(instanceName[start:]))
}

// HasClosure reports whether the func value closure has old code, or is generic code that was instantiated with an
// old type. Such code takes the type's methods and descriptor from a dictionary, which no migration changes.
func (old oldPackages) HasClosure(closure unsafe.Pointer) bool {
	fn := goruntime.GetClosureFunc(closure)
	entry := fn.Entry()
	for importPath := range old.dirs {
		if old.inits[importPath].module == goruntime.FindModule(entry) {
			return false
		}
	}
	if old.hasCode(fn) {
		return true
	}
	// The standard library's generic closures, such as that of slices.Values, only copy their values.
	packagePath := traceback.GetPackagePath(fn.Name())
	if !render.IsUserPackage(packagePath) && !resources.IsThirdParty(packagePath) {
		return false
	}
	// The wrapper of one instance has its type arguments in its name. Code that instances share has shapes there.
	name := goruntime.GetInstanceName(entry)
	if !strings.Contains(name, "go.shape.") && old.hasTypeArgument(name) {
		return true
	}
	return goruntime.IsOnHeap(closure) && old.capturesInstance(closure, entry)
}

// capturesInstance reports whether the heap-allocated closure of the function at entry has a dictionary with an old
// type, or an old func value, as the method value of a type parameter has.
func (old oldPackages) capturesInstance(closure unsafe.Pointer, entry uintptr) bool {
	typ, isKnown := old.closureTypes[entry]
	if !isKnown {
		typ = goruntime.FindClosureType(closure)
		old.closureTypes[entry] = typ
	}
	if typ == nil {
		return false
	}
	for field := range typ.Fields() {
		if field.Type.Kind() != reflect.Func {
			continue
		}
		captured := *(*unsafe.Pointer)(unsafe.Add(closure, field.Offset))
		if captured != nil && !goruntime.IsOnHeap(captured) && old.HasClosure(captured) {
			return true
		}
	}
	return slices.ContainsFunc(goruntime.ListDictionaryTypes(goruntime.GetDictionary(closure, typ)), old.containsType)
}

// hasCode recognizes a closure that was inlined into another package by its file.
func (old oldPackages) hasCode(fn *runtime.Func) bool {
	file, _ := fn.FileLine(fn.Entry())
	for importPath, dir := range old.dirs {
		if filepath.Dir(file) == dir || symbol.Strip(traceback.GetPackagePath(fn.Name())) == importPath {
			return true
		}
	}
	return false
}

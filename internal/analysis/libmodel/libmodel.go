// Package libmodel holds summaries of library functions, whose bodies no analysis sees.
//
// The model is an allow-list with a conservative default. Lookup matches a function's package and
// name against three tables: the first matching row of effectRows gives its effect summary, the
// first of fileRows its file access, and all matching rows of traitRows its traits. A function
// that matches no row lets its arguments escape, may read, write or call whatever has escaped,
// and may access its package's state and any file. A row can only narrow that, so a missing row
// costs precision and never correctness.
//
// A Set names the members that one stage treats specially, so that no other package lists library names.
package libmodel

import (
	"go/types"
	"path"
	"slices"
	"strings"
	"sync"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/display/interop"
)

// ArgumentModel bounds what a function does with the memory that is reachable from its arguments,
// the receiver included. Each model permits less than the one before it.
type ArgumentModel uint8

const (
	// Escaping is the default: the arguments escape, the function may read, write or call whatever
	// has escaped, and its results may point to any of that.
	Escaping ArgumentModel = iota
	// Confined reads, writes and calls only what is reachable from the arguments. It may store the
	// arguments in each other and in its results, but nowhere else.
	Confined
	// NonRetaining is Confined, and stores no argument in another.
	NonRetaining
	// WritesFirst is ReadOnly, except that it writes its receiver, or else its first argument.
	WritesFirst
	// ReadOnly reads the arguments, and calls those that are functions and the methods in Func.Methods.
	ReadOnly
)

func (m ArgumentModel) String() string {
	return [...]string{"escaping", "confined", "non-retaining", "writes-first", "read-only"}[m]
}

// Func is the model of a library function. Its slices are shared and must not be modified.
type Func struct {
	Arguments ArgumentModel
	// IsWrapper is true if an Escaping function stores its arguments only in each other and in its results,
	// so that no other goroutine receives them. They still escape, since a snapshot does not traverse
	// a wrapper that also holds a file.
	IsWrapper bool
	// FreshResult is true if the results are newly allocated. Their elements may still alias those of the arguments.
	FreshResult bool
	// Methods are the patterns, for MatchesMethod, of the methods that a ReadOnly or WritesFirst
	// function calls on its arguments.
	Methods []string
	// Reads and Writes are the package state that the function can access.
	Reads, Writes []State
	// UsesStoredValues is true if a function that is not Escaping also writes or calls the values
	// that are stored in the state of Reads, as log.Print does with the writer of log.SetOutput.
	UsesStoredValues bool
	// ReachesImports is true if the function can also access the ReachableState of its package.
	ReachesImports bool
	// Files is the file access of any call. LookupFileAccess narrows it for one call.
	Files FileAccess
	Traits

	pathParams []int
}

// RetainsArguments reports whether an argument can be stored in memory other than the results.
func (f Func) RetainsArguments() bool { return f.Arguments < NonRetaining }

// IsLibrary reports whether object is declared by an imported package.
func IsLibrary(object types.Object) bool {
	return object != nil && object.Pkg() != nil && object.Pkg().Path() != "main"
}

// member identifies a package-level object or a method. The name of a method is Type.Method.
type member struct{ path, name string }

var modelCache sync.Map // member to Func

// Lookup returns the model of fn. For nil, and for a function that no library declares, it returns the zero Func.
func Lookup(fn *types.Func) Func {
	if fn == nil || !IsLibrary(fn) {
		return Func{}
	}
	key := identifyMember(fn)
	cached, ok := modelCache.Load(key)
	if !ok {
		cached, _ = modelCache.LoadOrStore(key, buildModel(key))
	}
	model, _ := cached.(Func)
	return model
}

func identifyMember(object types.Object) member {
	key := member{object.Pkg().Path(), object.Name()}
	if fn, ok := object.(*types.Func); ok && fn.Signature().Recv() != nil {
		receiver := "interface"
		if base := check.GetBaseTypeName(fn.Signature().Recv().Type()); base != nil {
			receiver = base.Name()
		}
		key.name = receiver + "." + key.name
	}
	return key
}

func buildModel(key member) Func {
	var model Func
	if index := slices.IndexFunc(effectRows, func(row effectRow) bool { return row.matches(key) }); index >= 0 {
		model = effectRows[index].model
	} else {
		model.Reads = listPackageState(key.path)
		model.Writes = slices.Concat(model.Reads, listIrreversibleState(key))
		model.ReachesImports = !IsStandard(key.path)
		model.Files = ReadsFiles | WritesFiles
	}
	if index := slices.IndexFunc(fileRows, func(row fileRow) bool { return row.matches(key) }); index >= 0 {
		model.Files = fileRows[index].access
		model.pathParams = fileRows[index].pathParams
	}
	if model.Files != 0 && !slices.Contains(model.Reads, WorkingDirectory) { // a path may be relative
		model.Reads = slices.Concat(model.Reads, []State{WorkingDirectory})
	}
	model.Traits = collectTraits(key)
	if interop.IsIntercepted(key.path + "." + key.name) {
		model.Traits |= Intercepted
	}
	if model.ReachesImports {
		model.Traits |= StartsGoroutines
	}
	return model
}

// selector selects the members that a table row describes. Both fields are space-separated lists.
// In a name, * matches any text without a dot: "*" is every package-level name, and "*.*" every
// method. A name that starts with "-" excludes its matches. The package "*" is every package.
type selector struct{ packages, names string }

const allMembers = "* *.*"

func (s selector) matches(key member) bool {
	if s.packages != "*" && !containsField(s.packages, key.path) {
		return false
	}
	matched := false
	for pattern := range strings.FieldsSeq(s.names) {
		pattern, isExclusion := strings.CutPrefix(pattern, "-")
		if matchesName(pattern, key.name) {
			if isExclusion {
				return false
			}
			matched = true
		}
	}
	return matched
}

func matchesName(pattern, name string) bool {
	matched, _ := path.Match(strings.Replace(pattern, ".", "/", 1), strings.Replace(name, ".", "/", 1))
	return matched
}

func containsField(list, field string) bool {
	for candidate := range strings.FieldsSeq(list) {
		if candidate == field {
			return true
		}
	}
	return false
}

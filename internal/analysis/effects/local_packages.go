package effects

import (
	"go/ast"
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/graph"
	"gotestcell/internal/symbol"
)

// A value can carry the code of a local package to a call that does not name that package: in an
// interface, in a func value, or in a library's registry. So the methods and func values of each local
// package are summarized from its source, and are candidates of dynamic calls, as the notebook's are.

// Packages describes the non-standard packages that a notebook can import.
type Packages interface {
	// ListImports returns the direct imports of the package at path.
	ListImports(path string) []string
	// RegistersVariables reports whether the package at path is local.
	RegistersVariables(path string) bool
	// ListLocalVersions returns a hash of the source of each local package's current version, by its path.
	ListLocalVersions() map[string]string
	// CheckLocalVersion returns the files of the version at path, with their type information.
	CheckLocalVersion(path string) ([]*ast.File, *types.Info)
}

// localPackages holds the callees of the current versions of the local packages.
type localPackages struct {
	calleeIndex
	// versions is the result of Packages.ListLocalVersions that the index describes.
	versions map[string]string
	// initWrites caches findInitWrites, by the path of a version.
	initWrites map[string]initWrites
}

type initWrites struct {
	hash        string
	importPaths []string
	hasCallees  bool
}

// A Registrant is a local package whose initialization can store a value in another package, as in its registry.
type Registrant struct {
	ImportPath string
	// HasCallees is true if it has a method or a func value, which can then run in a call that does not name it.
	HasCallees bool
}

// getLocalCallees returns the index of the local packages' callees, and first summarizes new versions.
func (a *Analyzer) getLocalCallees() calleeIndex {
	versions := a.packages.ListLocalVersions()
	for path, set := range a.locals.sets {
		if versions[path] != a.locals.versions[path] {
			a.locals.remove(set)
		}
	}
	for path, hash := range versions {
		if hash != a.locals.versions[path] {
			a.locals.add(New(a.packages).summarizePackage(path))
		}
	}
	a.locals.versions = versions
	return a.locals.calleeIndex
}

func (a *Analyzer) isLocalType(named *types.Named) bool {
	return named.Obj().Pkg() != nil && a.packages.RegistersVariables(named.Obj().Pkg().Path())
}

// isThirdParty reports whether object belongs to a library that is neither standard nor local.
func (a *Analyzer) isThirdParty(object types.Object) bool {
	return object.Pkg() != nil && libmodel.IsLibrary(object) && !libmodel.IsStandard(object.Pkg().Path()) && !a.packages.RegistersVariables(object.Pkg().Path())
}

// newHolderPredicate returns a function that reports whether the code of q can reach a value that was passed to
// the package with the state holder. standardHolders are the standard states that it can reach.
//
// Any library may call a third-party package. The calls of a local one are known, so its values are out of
// reach unless q accesses its state or that of an import, to which it may have passed them.
func (q *query) newHolderPredicate(standardHolders []libmodel.State) func(holder libmodel.State) bool {
	packages := q.analyzer.packages
	isAccessed := func(state libmodel.State) bool {
		switch {
		case state.IsStandard(): // these two packages store no value for other code
			return slices.Contains(standardHolders, state) && state != "time" && !strings.HasPrefix(string(state), "os.")
		case packages.RegistersVariables(string(state)):
			return q.stateReads[state] || q.stateWrites[state]
		}
		return !strings.HasPrefix(string(state), "gotestcell/") // the instrumentation imports the kernel's runtime
	}
	byLocalHolder := map[libmodel.State]bool{}
	return func(holder libmodel.State) bool {
		switch {
		case holder != anyHolder && holder.IsStandard():
			return slices.Contains(standardHolders, holder)
		case !packages.RegistersVariables(string(holder)):
			return true
		}
		if _, isKnown := byLocalHolder[holder]; !isKnown {
			byLocalHolder[holder] = slices.ContainsFunc(libmodel.ReachableState(string(holder), packages.ListImports), isAccessed)
		}
		return byLocalHolder[holder]
	}
}

// summarizePackage returns the methods and func values of the local package at path. It fills a with that
// package's functions, so a must not be the analyzer of a notebook.
func (a *Analyzer) summarizePackage(path string) *calleeSet {
	files, info := a.packages.CheckLocalVersion(path)
	defs, uses := declarePackageFuncs(files, info)
	set := newCalleeSet(path, nil)
	summaries := []*summary{a.summarizeInitializers(files, info, uses)}
	for _, def := range defs {
		summaries = append(summaries, a.summarizeFunc(def))
		set.addCallee(callee{def: def.GetDeclaration()}, listMethodSelectors(def))
	}
	// Only a method or a func value can be the target of a dynamic call.
	set.bySelector[anyCallee] = slices.DeleteFunc(set.bySelector[anyCallee], func(target callee) bool { return target.def.Receiver == nil })
	a.addFuncValues(set, summaries)

	exported := map[*summary]callee{}
	for _, callees := range set.bySelector {
		for index, target := range callees {
			original := target.summary
			if target.def != nil {
				original = a.summarizeFunc(target.def.Def)
			}
			if exported[original].summary == nil {
				exported[original] = callee{summary: a.exportSummary(original, libmodel.State(path))}
			}
			callees[index] = exported[original]
		}
	}
	return set
}

// summarizeInitializers returns the summary of the package-level declarations in files.
func (a *Analyzer) summarizeInitializers(files []*ast.File, info *types.Info, uses map[types.Object]*check.Def) *summary {
	initializers := a.newSolver(&check.TypedSyntax{Info: info, Uses: uses})
	return initializers.solve(func() {
		for _, file := range files {
			for _, decl := range file.Decls {
				if genDecl, isGenDecl := decl.(*ast.GenDecl); isGenDecl {
					initializers.visitStmt(&ast.DeclStmt{Decl: genDecl})
				}
			}
		}
	})
}

// ListRegistrants returns the registrants of the package at importPath. It omits those for which isKnown is true.
func (a *Analyzer) ListRegistrants(ns *check.Namespace, importPath string, isKnown func(importPath string) bool) (registrants []Registrant) {
	isTarget := func(path string) bool { return symbol.Strip(path) == importPath }
	for path, hash := range a.packages.ListLocalVersions() {
		if isKnown(symbol.Strip(path)) || !slices.ContainsFunc(a.packages.ListImports(path), isTarget) {
			continue
		}
		if a.locals.initWrites == nil {
			a.locals.initWrites = map[string]initWrites{}
		}
		if cached, isCached := a.locals.initWrites[path]; !isCached || cached.hash != hash {
			a.locals.initWrites[path] = New(a.packages).findInitWrites(ns, path, hash)
		}
		if writes := a.locals.initWrites[path]; slices.ContainsFunc(writes.importPaths, isTarget) {
			registrants = append(registrants, Registrant{symbol.Strip(path), writes.hasCallees})
		}
	}
	slices.SortFunc(registrants, func(a, b Registrant) int { return strings.Compare(a.ImportPath, b.ImportPath) })
	return registrants
}

// findInitWrites returns the packages whose state the initialization of the local package at path can write directly. The
// requirement on a is that of summarizePackage.
func (a *Analyzer) findInitWrites(ns *check.Namespace, path, hash string) initWrites {
	files, info := a.packages.CheckLocalVersion(path)
	defs, uses := declarePackageFuncs(files, info)
	q := a.newQuery(ns)
	initializers := a.summarizeInitializers(files, info, uses)
	q.addSummary(initializers, callPath{})
	hasCallees := len(initializers.funcValues) > 0
	for _, def := range defs {
		hasCallees = hasCallees || def.Receiver != nil || len(a.summarizeFunc(def).funcValues) > 0
		if def.Receiver == nil && def.Object.Name() == "init" {
			q.addSummary(a.summarizeFunc(def), callPath{})
		}
	}
	return initWrites{hash, libmodel.FormatStates(q.result.DirectStateWrites), hasCallees}
}

// declarePackageFuncs returns a definition for each function and method in files that has a body, and the
// map from the objects that refer to them.
func declarePackageFuncs(files []*ast.File, info *types.Info) (defs []*check.Def, uses map[types.Object]*check.Def) {
	uses = map[types.Object]*check.Def{}
	for _, file := range files {
		for _, decl := range file.Decls {
			funcDecl, _ := decl.(*ast.FuncDecl)
			if funcDecl == nil || funcDecl.Body == nil {
				continue
			}
			fn, isFunc := info.Defs[funcDecl.Name].(*types.Func)
			if !isFunc {
				continue
			}
			def := &check.Def{Symbol: strconv.Itoa(len(defs)), Object: fn, Node: funcDecl}
			def.TypedSyntax = check.TypedSyntax{Info: info, Uses: uses}
			if receiver := fn.Signature().Recv(); receiver != nil {
				def.Receiver = &check.Def{Name: strings.TrimPrefix(formatTypeKey(receiver.Type()), "*")}
			}
			defs = append(defs, def)
			uses[fn] = def
		}
	}
	for _, object := range info.Uses {
		if fn, isFunc := object.(*types.Func); isFunc && uses[fn.Origin()] != nil {
			uses[fn] = uses[fn.Origin()]
		}
	}
	for _, def := range defs {
		for node := range ast.Preorder(def.Node) {
			if name, isName := node.(*ast.Ident); isName && uses[info.Uses[name]] != nil {
				def.Deps = append(def.Deps, uses[info.Uses[name]])
			}
		}
	}
	for _, component := range graph.Components(defs, func(def *check.Def) []*check.Def { return def.Deps }) {
		for _, def := range component {
			def.Recursive = len(component) > 1 || slices.Contains(def.Deps, def)
		}
	}
	return defs, uses
}

// exportSummary converts sum, the summary of a callee of the package with this state, for the queries of
// a notebook. It claims no more about files and the network than the model of a direct call does.
func (a *Analyzer) exportSummary(sum *summary, state libmodel.State) *summary {
	exported := &summary{
		marks: maps.Clone(sum.marks), resultTargets: sum.resultTargets, resultContents: sum.resultContents, dynamicCalls: sum.dynamicCalls,
		files: sum.files & (libmodel.ReadsFiles | libmodel.WritesFiles), startsGoroutines: sum.startsGoroutines,
	}
	if sum.startsGoroutines {
		exported.external = libmodel.StartsGoroutines
	}
	if sum.writesReceiver() { // it may point to a variable of the package
		variables := origin{isLibrary: true, state: state, isLeaf: true}
		exported.marks[variables] = exported.marks[variables].union(marks{all: written})
	}
	return exported
}

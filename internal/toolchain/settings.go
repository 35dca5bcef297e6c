package toolchain

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gotestcell/internal/analysis/libmodel"
)

// settingsByArchive caches the result of findSettings by compiledPackage.Archive.
var settingsByArchive sync.Map

// ListLibrarySettings returns the states of the default loggers, flags and mux that the goroutines of the
// non-standard packages can set. The setters are inlined, so only the source shows that.
// The caller must not modify the result.
func (w *Workspace) ListLibrarySettings() []libmodel.State {
	w.mu.Lock()
	packages := w.packages
	w.mu.Unlock()
	// The map is replaced and never modified, so its identity is a cache key.
	latest := w.settings.Load()
	if latest == nil || reflect.ValueOf(latest.packages).UnsafePointer() != reflect.ValueOf(packages).UnsafePointer() {
		latest = &librarySettings{packages, collectSettings(packages)}
		w.settings.Store(latest)
	}
	return latest.states
}

// librarySettings is the result of collectSettings for packages.
type librarySettings struct {
	packages packageSet
	states   []libmodel.State
}

func collectSettings(packages packageSet) (states []libmodel.State) {
	for _, compiled := range packages {
		if compiled.Std || !slices.ContainsFunc(compiled.Imports, libmodel.HasSettings) {
			continue
		}
		cached, isCached := settingsByArchive.Load(compiled.Archive)
		if !isCached {
			cached = findSettings(compiled.Dir)
			settingsByArchive.Store(compiled.Archive, cached)
		}
		states = append(states, cached.([]libmodel.State)...)
	}
	slices.Sort(states)
	return slices.Compact(states)
}

// findSettings returns the results of findFileSettings for the package in directory.
func findSettings(directory string) (states []libmodel.State) {
	entries, _ := os.ReadDir(directory) // a package without its source counts as setting nothing
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".go") || strings.HasSuffix(entry.Name(), "_test.go") {
			continue
		}
		if isBuilt, _ := build.Default.MatchFile(directory, entry.Name()); isBuilt {
			states = append(states, findFileSettings(filepath.Join(directory, entry.Name()))...)
		}
	}
	slices.Sort(states)
	return slices.Compact(states)
}

// findFileSettings returns the states whose setters the Go file at filename refers to. It omits the calls that an
// initializer makes directly, since those complete before any cell runs.
func findFileSettings(filename string) (states []libmodel.State) {
	header, err := parser.ParseFile(token.NewFileSet(), filename, nil, parser.ImportsOnly)
	if err != nil {
		return nil
	}
	pathsByName := map[string]string{}
	for _, spec := range header.Imports {
		importPath, _ := strconv.Unquote(spec.Path.Value) // the parser has validated it
		switch {
		case !libmodel.HasSettings(importPath):
		case spec.Name != nil:
			pathsByName[spec.Name.Name] = importPath
		default:
			pathsByName[path.Base(importPath)] = importPath
		}
	}
	if len(pathsByName) == 0 {
		return nil
	}
	file, err := parser.ParseFile(token.NewFileSet(), filename, nil, parser.SkipObjectResolution)
	if err != nil {
		return nil
	}
	ast.PreorderStack(file, nil, func(node ast.Node, ancestors []ast.Node) bool {
		selector, isSelector := node.(*ast.SelectorExpr)
		if !isSelector {
			return true
		}
		if qualifier, isName := selector.X.(*ast.Ident); isName && pathsByName[qualifier.Name] != "" {
			state, isSetting := libmodel.FindSetting(pathsByName[qualifier.Name], selector.Sel.Name)
			if isSetting && slices.ContainsFunc(ancestors, canRunAfterInit) {
				states = append(states, state)
			}
		}
		return true
	})
	return states
}

// canRunAfterInit reports whether the code inside node can run after its package's initialization.
func canRunAfterInit(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.FuncDecl:
		return node.Name.Name != "init" || node.Recv != nil
	case *ast.FuncLit, *ast.GoStmt:
		return true
	}
	return false
}

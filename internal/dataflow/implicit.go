package dataflow

import (
	"go/ast"
	"go/types"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/history"
)

// This file derives from the source the accesses that neither the effect analysis nor the worker reports.

// addRegistrations records what the initializers of the packages that cell imports first can register.
func (t *Tracker) addRegistrations(execution *history.Execution, cell *check.Cell) {
	for _, importPath := range cell.Imports {
		isKernelPackage := !libmodel.IsStandard(importPath) && t.isStandardPackage(importPath)
		if t.isImported[importPath] || isKernelPackage {
			continue
		}
		t.isImported[importPath] = true
		for _, state := range libmodel.ListRegistrations(importPath, t.session.Workspace().ListImports) {
			if !state.IsStandard() && t.isStandardPackage(string(state)) { // generated code imports the runtime of the kernel
				continue
			}
			clear(t.packageDigests)
			t.log.AddExternalWrite(execution, history.Resource{Kind: history.PackageState, Name: string(state)}, false).IsExplicit = true
		}
	}
}

// detectModTime makes the modification time an input of each later file read, if source may use one.
func (t *Tracker) detectModTime(source string) {
	t.readsModTime = t.readsModTime || strings.Contains(source, "ModTime")
}

// mayExtendSlice reports whether the code under root can reslice a slice beyond its length.
func mayExtendSlice(info *types.Info, root ast.Node) bool {
	for node := range ast.Preorder(root) {
		if slice, isSlice := node.(*ast.SliceExpr); isSlice && slice.High != nil && info.TypeOf(slice.X) != nil {
			if _, isString := info.TypeOf(slice.X).Underlying().(*types.Basic); !isString {
				return true
			}
		}
	}
	return false
}

// readsCapacity reports whether a watch can read the elements of the variable beyond a slice's length.
func (n *watchedName) readsCapacity() bool {
	for watch := range n.watches {
		if watch.extendsSlices {
			return true
		}
	}
	return false
}

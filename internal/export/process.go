package export

import (
	"go/ast"
	"go/types"
	"maps"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/history"
	"gotestcell/magic"
)

// This file generates the rollback of the state that no notebook variable holds.

// restoredStates is the package state whose setters notebook.SaveProcess reverts.
var restoredStates = []libmodel.State{libmodel.Environment, libmodel.WorkingDirectory, "log", "runtime", "runtime/debug"}

// recordLibraryVariable records object if it is a package-level variable of a library. Code can assign
// such a variable only after some cell has named it.
func (e *exporter) recordLibraryVariable(object types.Object) {
	if variable, ok := object.(*types.Var); ok && libmodel.IsLibrary(variable) && variable.Parent() == variable.Pkg().Scope() {
		e.libraryVariables[variable] = true
	}
}

// formatLibraryPointers returns the addresses of the recorded library variables that belong to states.
func (e *exporter) formatLibraryPointers(states []libmodel.State) string {
	var pointers []string
	for _, variable := range slices.SortedFunc(maps.Keys(e.libraryVariables), func(a, b *types.Var) int { return strings.Compare(a.String(), b.String()) }) {
		if slices.Contains(states, libmodel.LookupVar(variable).State) {
			pointers = append(pointers, "&"+e.importPackage(variable.Pkg().Path(), variable.Pkg().Name())+"."+variable.Name())
		}
	}
	return strings.Join(pointers, ", ")
}

// listStateWrites returns the package state that the current cell can write. For a magic that changes
// the process it includes Environment, since notebook.SaveProcess saves that with all else that a magic changes.
func (e *exporter) listStateWrites() (states []libmodel.State) {
	for _, step := range e.cell.Steps {
		states = slices.Concat(states, step.Effects.StateWrites, step.Effects.DynamicStateWrites)
	}
	for _, command := range e.cell.ListCommands() {
		if magic.Lookup(command.Name).Writes&(magic.Directory|magic.Environment|magic.Arguments) != 0 {
			states = append(states, libmodel.Environment)
		}
	}
	return states
}

// generateProcessRollback returns the statement, if any, that undoes the changes of an exported testcell
// to the process.
func (e *exporter) generateProcessRollback() []string {
	states := e.listStateWrites()
	if len(states) == 0 {
		return nil
	}
	e.warnUnrestoredState(states)
	e.usedSupportFiles["notebook/save.go"] = true
	return []string{"defer " + e.useNotebookSupport("process.go", "SaveProcess") + "(" + e.formatLibraryPointers(states) + ")()"}
}

// warnUnrestoredState reports the package state that only the kernel can roll back: the unexported
// variables of local packages, and the registries of the standard library.
func (e *exporter) warnUnrestoredState(states []libmodel.State) {
	e.cell.VisitCode(false, func(typed *check.TypedSyntax, root ast.Node) {
		for node := range ast.Preorder(root) {
			call, isCall := node.(*ast.CallExpr)
			if !isCall {
				continue
			}
			callee, _ := check.FindCallee(typed.Info, call).(*types.Func)
			if callee == nil || !libmodel.IsLibrary(callee) {
				continue
			}
			state := libmodel.State(callee.Pkg().Path())
			setsRegistry := state.IsStandard() && !slices.Contains(restoredStates, state) && slices.Contains(history.FindExplicitWrites(typed.Info, call), state)
			if setsRegistry || (slices.Contains(states, state) && e.analysis.Session.Workspace().RegistersVariables(string(state))) {
				e.warnf("the exported testcell does not roll back what %s changes in its package", callee.FullName())
			}
		}
	})
}

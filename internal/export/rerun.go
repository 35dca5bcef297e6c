package export

import (
	"fmt"
	"slices"
	"strings"

	"gotestcell/internal/analysis/libmodel"
)

// packageInitializer is a variable whose first value is assigned by package initialization, not by a cell's function.
type packageInitializer struct {
	variable *entity
	value    string
}

// generateRunPrologue returns the statements that make a later call of Run start in the same state as the first.
func (e *exporter) generateRunPrologue(run *entity) (statements []string) {
	if e.packageRefersTo("flag", "") {
		statements = append(statements, "defer "+e.useNotebookSupport("flags.go", "BeginFlags")+"()()")
	}
	pointers := e.formatLibraryPointers(e.statesWrittenByRun)
	isRestored := func(state libmodel.State) bool {
		return state == libmodel.Args || slices.Contains(restoredStates, state)
	}
	if pointers != "" || slices.ContainsFunc(e.statesWrittenByRun, isRestored) {
		e.usedSupportFiles["notebook/save.go"] = true
		e.usedSupportFiles["notebook/process.go"] = true
		statements = append(statements, "defer "+e.useNotebookSupport("rerun.go", "BeginRun")+"("+pointers+")()")
	}

	var resets []string
	for _, initializer := range e.packageInitializers {
		if variable := initializer.variable; !variable.forTests && !e.usesTesting(variable) {
			resets = append(resets, variable.formatPlaceholder()+" = "+initializer.value)
		}
	}
	// A ServeMux panics on a second registration of a pattern, and cannot remove one.
	if e.packageRefersTo("net/http", "Handle(", "HandleFunc(", "DefaultServeMux.Handle") {
		resets = append(resets, fmt.Sprintf("%s.DefaultServeMux = %[1]s.NewServeMux()", e.importPackage("net/http", "http")))
	}
	if len(resets) == 0 {
		return statements
	}
	hasRun, _ := e.internEntity("has run", "hasRun")
	hasRun.cell = run.cell
	hasRun.code = fmt.Sprintf("// %s is true after the first call of %s.\nvar %[1]s bool", hasRun.formatPlaceholder(), run.formatPlaceholder())
	return append(statements, fmt.Sprintf("if %s {\n%s\n}\n%[1]s = true", hasRun.formatPlaceholder(), strings.Join(resets, "\n")))
}

// packageRefersTo reports whether code outside the tests refers to a member of the package path
// whose text starts with one of prefixes.
func (e *exporter) packageRefersTo(path string, prefixes ...string) bool {
	imported := e.byKey["import "+path]
	return imported != nil && slices.ContainsFunc(e.entities, func(n *entity) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool {
			return strings.Contains(n.code, imported.formatPlaceholder()+"."+prefix) && !n.forTests && !e.usesTesting(n)
		})
	})
}

package export

import (
	"cmp"
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/graph"
	"gotestcell/testrunner"
)

// generateRollback returns the statement, if any, that undoes the changes of an exported testcell to
// the notebook's variables. It rejects the cell if a deep copy is not equivalent to the kernel's
// rollback.
func (e *exporter) generateRollback() []string {
	outputs := e.cell.Testcell.Outputs
	unobservable := e.isRollbackUnobservable()
	var saved []string
	for _, segment := range e.cell.Steps {
		for _, def := range segment.Effects.ListVars(effects.Write) {
			switch {
			case def.IsPrivate() || def.Name == check.LastResult || slices.Contains(outputs, def.Name):
			case unobservable && e.isDeepCopyable(def.Object.Type()):
				saved = append(saved, "&"+e.declareEntity(def).formatPlaceholder())
			default:
				e.rejectf("this testcell keeps %s but can change %s, and a program cannot roll that back; work on a copy, or add shared",
					cmp.Or(strings.Join(outputs, ", "), "its result"), def.Name)
			}
		}
	}
	if saved == nil {
		return nil
	}
	return []string{"defer " + e.useNotebookSupport("save.go", "Save") + "(" + strings.Join(saved, ", ") + ")()"}
}

// isRollbackUnobservable reports whether no output, goroutine or test of the current cell can refer to
// restored memory.
func (e *exporter) isRollbackUnobservable() bool {
	for _, segment := range e.cell.Steps {
		if segment.Go == nil {
			continue
		}
		if result := segment.Go.Result; segment.Effects.StartsGoroutines || len(testrunner.FindCases(segment.Go)) > 0 ||
			(result != nil && e.isResultUsed(result) && effects.HasMutablePointers(segment.Go.Info.TypeOf(result.Expr))) {
			return false
		}
	}
	return e.cell.TestFile == "" && !slices.ContainsFunc(e.cell.Testcell.Outputs, func(name string) bool {
		def := e.cell.Inside.Get(name)
		return def != nil && def.Kind == check.Var && (def.Storage.Escapes || effects.HasMutablePointers(def.Object.Type()))
	})
}

// isDeepCopyable reports whether no function, channel or library object is reachable from a value of
// typ.
func (e *exporter) isDeepCopyable(typ types.Type) bool {
	copyable := true
	graph.Reach([]types.Type{typ}, func(typ types.Type) []types.Type {
		if !effects.HasMutablePointers(typ) {
			return nil
		}
		if t, ok := typ.Underlying().(*types.Struct); ok {
			for field := range t.Fields() {
				copyable = copyable && field.Pkg() == e.ns.Package()
			}
		}
		parts := listComponentTypes(typ.Underlying())
		copyable = copyable && len(parts) > 0
		return parts
	})
	return copyable
}

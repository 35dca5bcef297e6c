package export

import (
	"go/ast"
	"go/types"
	"regexp"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/history"
	"gotestcell/internal/upstream"
)

// namedType is a type whose name a cell can print.
type namedType struct {
	*entity
	cell *upstream.RecordedCell
}

var typeVerb = regexp.MustCompile(`%(T|#v)`)

// recordTypeNames reports whether call can observe the names of its arguments' types, and if so
// records them.
func (e *exporter) recordTypeNames(typed *check.TypedSyntax, call *ast.CallExpr) bool {
	fn, ok := check.FindCallee(typed.Info, call).(*types.Func)
	if !ok || (!libmodel.Lookup(fn).Has(libmodel.ReturnsType) && (len(call.Args) < 2 || !slices.ContainsFunc(history.FindStrings(typed, call), typeVerb.MatchString))) {
		return false
	}
	for _, arg := range call.Args {
		e.ns.FormatType(typed.Info.TypeOf(arg), func(name *types.TypeName) string {
			if def := e.ns.LookupTypeDef(name); def != nil {
				e.namedTypes = append(e.namedTypes, namedType{e.declareEntity(def), e.cell})
			}
			return ""
		})
	}
	return true
}

func (e *exporter) warnRenamedTypes(pkg string) {
	for _, typ := range e.namedTypes {
		e.cell = typ.cell
		if pkg != "main" || typ.name != typ.preferredName {
			e.warnf("it can print the name of the type main.%s, which is now %s.%s", typ.preferredName, pkg, typ.name)
		}
	}
}

package libmodel_test

import (
	"fmt"
	"go/ast"
	"go/types"
	"strings"
	"testing"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/check/checktest"
	"gotestcell/internal/analysis/libmodel"
)

// TestGoldenFiles compares the model of each call in a cell with the expected one.
func TestGoldenFiles(t *testing.T) {
	checktest.RunGoldenFiles(t, func(t *testing.T, ns *check.Namespace, code string) string {
		cell := checktest.CommitCell(t, ns, code)
		var text strings.Builder
		for node := range ast.Preorder(&ast.BlockStmt{List: cell.Syntax.Stmts}) {
			if call, ok := node.(*ast.CallExpr); ok {
				text.WriteString(formatCall(cell.Info, call))
			}
		}
		return text.String()
	})
}

func formatCall(info *types.Info, call *ast.CallExpr) string {
	fn, ok := check.FindCallee(info, call).(*types.Func)
	if !ok {
		return ""
	}
	model := libmodel.Lookup(fn)
	access, paths := libmodel.LookupFileAccess(info, call)
	var pathTexts []string
	for _, path := range paths {
		pathTexts = append(pathTexts, types.ExprString(path))
	}
	text := fn.FullName() + ": " + model.Arguments.String()
	for _, field := range [][2]string{
		{"reads", strings.Trim(fmt.Sprint(model.Reads), "[]")},
		{"writes", strings.Trim(fmt.Sprint(model.Writes), "[]")},
		{"files", access.String()},
		{"paths", strings.Join(pathTexts, " ")},
		{"traits", libmodel.FormatTraits(model.Traits)},
	} {
		if field[1] != "" {
			text += "; " + field[0] + " " + field[1]
		}
	}
	if model.ReachesImports {
		text += "; reaches its imports"
	}
	return text + "\n"
}

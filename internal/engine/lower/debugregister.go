package lower

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	rtpackage "gotestcell/internal/rt"
	"gotestcell/internal/symbol"
)

// register completes the layout of the function with body. It adds the function to the table, and its rt.Function to the unit. name
// is empty for a cell's body.
func (b *frameBuilder) register(name string, body *ast.BlockStmt) {
	e := b.emitter
	layout := b.layout
	b.function.Name = name
	layout.typeName = b.requireFrameType()
	start := e.Syntax.Position(body.Lbrace)
	firstLine := start.Line
	lastLine := e.Syntax.Position(body.Rbrace).Line
	for _, site := range b.function.Sites { // a cell's body has no braces
		firstLine = min(firstLine, site.Line)
		lastLine = max(lastLine, site.Line)
	}
	if name == "" || check.CallsRecover(body) { // see emitStep and emitLifted
		start.Filename = ""
	}
	fields := fmt.Sprintf("Source: %q, FirstLine: %d, LastLine: %d, File: %q, StopLines: %#v, IteratedSites: %#v, Frame: (*%s)(nil), UsesTest: %t",
		GetSourceID(e.Syntax.Source.Text), firstLine, lastLine, start.Filename, b.stopLines, b.iteratedSites, layout.typeName,
		b.usesTest())
	layout.id = b.makeFunctionID(body, fields)
	layout.flags = symbol.Name("flags", strconv.FormatUint(layout.id, 10))
	e.Debug.add(layout.id, b.function)
	e.requireRegistration(body.Pos(), layout.flags,
		fmt.Sprintf("%svar %s [%d]%s.Flag", generatedDirective, layout.flags, len(b.stopLines), rt),
		fmt.Sprintf("%s.Debugger.RegisterFunction(%[1]s.Function{ID: %d, %s}, %s[:])\n", rt, layout.id, fields, layout.flags))
}

// makeFunctionID returns the rt.Function.ID of the function with body. Calls with one id reuse each other's frames, so it
// depends on the other fields. Consecutive functions of a cell get different elements of rt.Frame.Callees.
func (b *frameBuilder) makeFunctionID(body *ast.BlockStmt, fields string) uint64 {
	syntax := b.emitter.Syntax
	offset := syntax.Offset(body.Pos())
	parts := []string{syntax.Name, strconv.Itoa(offset), b.function.Name, fields}
	for _, variable := range b.function.Variables {
		parts = append(parts, variable.Name())
	}
	precedingCode := syntax.Source.Code[:min(offset, len(syntax.Source.Code))]
	calleeIndex := (ParseVersion(symbol.Hash(syntax.Name)) + uint64(strings.Count(precedingCode, "func"))) % rtpackage.CalleeCount
	return rtpackage.FunctionIDBit | ParseVersion(symbol.Hash(parts...))*rtpackage.CalleeCount | calleeIndex
}

// usesTest is rt.Function.UsesTest, for the locals that have been declared.
func (b *frameBuilder) usesTest() bool {
	return slices.ContainsFunc(b.function.Variables, isTestHandle)
}

// canFailTest reports whether node is the name of a variable for which isTestHandle is true.
func (e *emitter) canFailTest(node ast.Node) bool {
	name, _ := node.(*ast.Ident)
	variable, isVariable := e.Info.ObjectOf(name).(*types.Var)
	return isVariable && isTestHandle(variable)
}

// isTestHandle reports whether variable is a *testing.T, a testing.TB or a similar value of testify.
func isTestHandle(variable *types.Var) bool {
	name := check.GetBaseTypeName(variable.Type())
	return name != nil && libmodel.TestHandles.Contains(name)
}

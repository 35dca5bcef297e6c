package fallback

import (
	"fmt"
	"go/ast"
	"go/types"

	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/graph"
)

// jsonFunction describes a function of encoding/json that calls methods of its argument.
type jsonFunction struct {
	argumentIndex int
	// methods are the names of those methods.
	methods []string
	// wrapsArgument is true if yaegi exposes those of the argument itself. It never exposes a
	// method of a field or element.
	wrapsArgument bool
}

// describeJSONFunction reports false if fn calls no JSON method of an argument.
func describeJSONFunction(fn *types.Func) (jsonFunction, bool) {
	isMethod := fn.Signature().Recv() != nil
	switch {
	case libmodel.JSONEncoders.Contains(fn):
		return jsonFunction{methods: libmodel.JSONEncodeMethods, wrapsArgument: !isMethod}, true
	case libmodel.JSONDecoders.Contains(fn):
		destinationIndex := 1
		if isMethod {
			destinationIndex = 0
		}
		return jsonFunction{methods: libmodel.JSONDecodeMethods, wrapsArgument: !isMethod, argumentIndex: destinationIndex}, true
	}
	return jsonFunction{}, false
}

// findUnreachableJSONMethod returns a notebook method that call would use in compiled code and
// would silently skip in yaegi, or nil.
func (c *rewriter) findUnreachableJSONMethod(callee types.Object, call *ast.CallExpr) types.Object {
	fn, isFunc := callee.(*types.Func)
	if !isFunc {
		return nil
	}
	function, isListed := describeJSONFunction(fn)
	if !isListed || function.argumentIndex >= len(call.Args) {
		return nil
	}
	argument := c.Info.TypeOf(call.Args[function.argumentIndex])
	if function.wrapsArgument && c.findNotebookMethod(argument, function.methods) != nil {
		return nil
	}
	for _, typ := range graph.Reach([]types.Type{argument}, listEncodedTypes) {
		if method := c.findNotebookMethod(typ, function.methods); method != nil {
			return method
		}
	}
	return nil
}

func (c *rewriter) findNotebookMethod(typ types.Type, names []string) types.Object {
	for _, name := range names {
		method, _, _ := types.LookupFieldOrMethod(typ, true, nil, name)
		if method != nil && method.Pkg() == c.ns.Package() && !types.IsInterface(typ) {
			return method
		}
	}
	return nil
}

// listEncodedTypes returns the types of the exported fields or of the elements of typ.
func listEncodedTypes(typ types.Type) (parts []types.Type) {
	switch typ := typ.Underlying().(type) {
	case *types.Struct:
		for field := range typ.Fields() {
			if field.Exported() || field.Embedded() {
				parts = append(parts, field.Type())
			}
		}
	case interface{ Elem() types.Type }:
		parts = append(parts, typ.Elem())
	}
	return parts
}

// formatJSONError returns an expression of call's type that panics, and names the skipped method.
func (c *rewriter) formatJSONError(callee, method types.Object, call *ast.CallExpr) string {
	message := fmt.Sprintf("with yaegi alone, %s cannot call %s here; use --engine auto", callee.Name(), method.Name())
	results := "error"
	if _, isTuple := c.Info.TypeOf(call).(*types.Tuple); isTuple {
		results = "([]byte, error)"
	}
	return fmt.Sprintf("func() %s { panic(%q) }()", results, message)
}

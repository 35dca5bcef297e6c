package isolate

import (
	"errors"
	"fmt"
	"go/ast"
	"go/types"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
)

// checkDeclaresOverride returns an error if syntax replaces nothing, as after a misspelled name.
func (s *Scope) checkDeclaresOverride(syntax *parse.File) error {
	if slices.ContainsFunc(syntax.Decls, func(decl ast.Decl) bool {
		fn, isFunc := decl.(*ast.FuncDecl)
		if !isFunc {
			return false
		}
		overridden := s.namespace.Parent().Get(fn.Name.Name)
		return fn.Recv != nil || (overridden != nil && overridden.Kind == check.Func)
	}) {
		return nil
	}
	return errors.New("override: the cell declares no method, and no function with the name of one of the notebook's functions")
}

// checkOverrideSignatures returns an error if cell overrides a function with one that the existing
// callers cannot call.
func (s *Scope) checkOverrideSignatures(cell *check.Cell) error {
	for _, def := range cell.Declared {
		overridden := s.namespace.Parent().Get(def.Key)
		isOverride := def.FuncDecl() != nil && !def.IsPrivate() && !slices.Contains(s.options.Outputs, def.Name)
		if !isOverride || overridden == nil || overridden.Slot == "" || def.Slot == "" || overridden.Slot == def.Slot {
			continue
		}
		qualifier := types.RelativeTo(s.namespace.Package())
		return s.session.NewError("override error", fmt.Sprintf("%s has type %s, but the notebook's %[1]s has type %[3]s", def.Name,
			formatSignature(def, qualifier), formatSignature(overridden, qualifier)))
	}
	return nil
}

// formatSignature formats the type of the function def, with the receiver of a method.
func formatSignature(def *check.Def, qualifier types.Qualifier) string {
	formatted := types.TypeString(def.Object.Type(), qualifier)
	if signature, isFunc := def.Object.Type().(*types.Signature); isFunc && signature.Recv() != nil {
		formatted += " with the receiver " + types.TypeString(signature.Recv().Type(), qualifier)
	}
	return formatted
}

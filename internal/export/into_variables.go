package export

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/history"
	"gotestcell/internal/nbexec"
)

// A package has no statements, so a variable can be exported only if its declaration alone gives it its value.

func formatOrigin(s *segment) string { return nbexec.FormatCellName(s.origin.Cell) }

// declareInitializedVariable completes d from the statement of source that declares its variable.
func (x *extractor) declareInitializedVariable(d *declaration, source *segment) {
	def := d.def
	isDeclared := func(target *ast.Ident) bool { return target.Pos() == def.Pos }
	stepIndex := slices.IndexFunc(source.Steps, func(step check.Step) bool { return slices.ContainsFunc(step.Targets, isDeclared) })
	if stepIndex < 0 {
		d.addProblem("%s has no declaration that a package could contain", def.Name)
		return
	}
	step := source.Steps[stepIndex]
	d.code = "var " + def.Name
	typeText := ""
	if step.Type != nil {
		typeText = x.copyNode(d, &source.TypedSyntax, step.Type)
		d.code += " " + typeText
	}
	switch len(step.Values) {
	case 0:
		d.initialValue = typeText + "{}"
		switch def.Object.Type().Underlying().(type) {
		case *types.Struct, *types.Array:
		default:
			d.initialValue = x.formatZeroValue(def.Object.Type())
		}
	case len(step.Targets):
		d.initialValue = x.copyNode(d, &source.TypedSyntax, step.Values[slices.IndexFunc(step.Targets, isDeclared)])
		d.code += " = " + d.initialValue
	default:
		d.addProblem("%s is one of several results of a call; compute it in a function that returns only %[1]s, or make it a parameter", def.Name)
	}
	d.code = x.addComments(def.Syntax, step.Pos, d.code)
	for _, s := range x.listWritingSegments(def) {
		if isWrittenByStatements(s, def) {
			d.addProblem("%s gets its value from statements in %s, and a package has none; initialize it in its declaration, or make it a parameter", def.Name, formatOrigin(s))
		}
	}
}

// listWritingSegments returns the segments whose statements can write variable after its declaration.
func (x *extractor) listWritingSegments(variable *check.Def) (segments []*segment) {
	source := x.findSegment(variable)
	for _, s := range x.segments[slices.Index(x.segments, source):] {
		isRolledBack := s.isTestCode || (s.origin.Testcell != nil && !s.origin.Testcell.Shared)
		if (s == source || !isRolledBack) && getWriteAccess(s.effects, variable) != 0 {
			segments = append(segments, s)
		}
	}
	return segments
}

// getWriteAccess returns the writes to variable, except those that unknown code is only assumed to make.
func getWriteAccess(codeEffects effects.Effects, variable *check.Def) effects.Access {
	for _, use := range codeEffects.Uses {
		if use.Var.Storage == variable.Storage && !use.WritesViaDynamicCall {
			return use.Access & effects.Write
		}
	}
	return 0
}

// isWrittenByStatements reports whether a statement of s itself, and not a function of the notebook,
// can write variable after its declaration.
func isWrittenByStatements(s *segment, variable *check.Def) bool {
	isVariable := func(expr ast.Expr) bool {
		for node := range ast.Preorder(expr) { // the first identifier of x.f[i] is x
			if name := asIdent(node); name != nil {
				def := s.Uses[s.Info.Uses[name]]
				return def != nil && def.Storage == variable.Storage && name.Pos() > variable.Pos
			}
		}
		return false
	}
	writesIndirectly := getWriteAccess(s.effects, variable)&effects.IndirectWrite != 0
	// The methods of a library's type, such as a regular expression, are often only assumed to write.
	if name := check.GetBaseTypeName(variable.Object.Type()); name != nil && name.Pkg() != variable.Object.Pkg() && s.effects.AccessesEscaped {
		writesIndirectly = false
	}
	if writesIndirectly && !slices.ContainsFunc(s.effects.Funcs, func(fn *check.Def) bool { return refersToVariable(fn, variable) }) {
		return true
	}
	for _, step := range s.Steps {
		for _, root := range history.StepNodes(step) {
			isWritten := false
			ast.Inspect(root, func(node ast.Node) bool {
				switch node := node.(type) {
				case *ast.UnaryExpr:
					isWritten = isWritten || (node.Op == token.AND && isVariable(node.X))
				case *ast.SelectorExpr:
					isWritten = isWritten || (check.TakesAddress(s.Info.Selections[node]) && isVariable(node.X))
				}
				isWritten = isWritten || slices.ContainsFunc(check.ListAssignTargets(node), isVariable)
				_, isLiteral := node.(*ast.FuncLit)
				return !isLiteral || step.Stmt != nil
			})
			if isWritten {
				return true
			}
		}
	}
	return false
}

func refersToVariable(fn, variable *check.Def) bool {
	return slices.ContainsFunc(fn.Deps, func(def *check.Def) bool { return def.Storage == variable.Storage })
}

// reportOmittedWrites reports the cells that change the variable of d through a function. If that function is
// not exported, the package could never give the variable its value, so the export is rejected.
func (x *extractor) reportOmittedWrites(d *declaration) {
	if d.def.Kind != check.Var || len(d.problems) > 0 {
		return
	}
	for _, s := range x.listWritingSegments(d.def) {
		x.cell = s.origin
		for _, fn := range s.effects.Funcs {
			if !refersToVariable(fn, d.def) || getWriteAccess(x.analysis.Effects().AnalyzeFuncs(s.Namespace, []*check.Def{fn}), d.def) == 0 {
				continue
			}
			if slices.ContainsFunc(x.code, func(other *declaration) bool { return other.def.Key == fn.Key }) {
				x.warnf("its call of %s can change %s; in the package, %[2]s starts from its declaration", fn.Name, d.def.Name)
			} else {
				x.rejectf("its call of %s can change %s, and a package has no statements; initialize %[2]s in its declaration, or export %[1]s too", fn.Name, d.def.Name)
			}
		}
	}
}

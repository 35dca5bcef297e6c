package export

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/graph"
	"gotestcell/internal/upstream"
)

// A segment is checked source, with the cell that it belongs to.
type segment struct {
	*check.Cell
	origin  *upstream.RecordedCell
	effects effects.Effects
	// isTestCode is true for a test file, a testcell or a doctest that was checked in the final namespace.
	isTestCode bool
}

// A declaration is one package-level declaration of ExportInto.
type declaration struct {
	def  *check.Def
	cell *upstream.RecordedCell
	// names are those that it declares. A constant group has several.
	names []string
	// code is its source, with placeholders for imports.
	code string
	// initialValue is the expression that gives a variable its first value.
	initialValue string
	// uses are the definitions that code refers to.
	uses []*check.Def
	// fileNames are its string constants, and blankImports those of its cell.
	fileNames, blankImports []string
	// problems are the reasons why it cannot be exported.
	problems []string
	// addedParameter is the name of the *testing.T that a test gains, or "".
	addedParameter string
	// isTest is true if go test calls it.
	isTest bool
}

func (d *declaration) addProblem(format string, args ...any) {
	d.problems = append(d.problems, fmt.Sprintf(format, args...))
}

// compareDeclarations keeps the notebook's order, but moves methods after their type, and tests last.
func compareDeclarations(a, b *declaration) int {
	switch {
	case a.isTest && !b.isTest:
		return 1
	case !a.isTest && b.isTest:
		return -1
	}
	return cmp.Or(cmp.Compare(cmp.Or(a.def.Receiver, a.def).Pos, cmp.Or(b.def.Receiver, b.def).Pos), cmp.Compare(a.def.Kind, b.def.Kind), cmp.Compare(a.def.Pos, b.def.Pos))
}

// computeClosure returns roots and all that they need. A type needs its methods, except test helpers.
func (x *extractor) computeClosure(roots ...*declaration) []*declaration {
	return graph.Reach(roots, func(d *declaration) (dependencies []*declaration) {
		for _, def := range slices.Concat(d.uses, slices.DeleteFunc(slices.Clone(d.def.Methods), (*check.Def).HasTestingParam)) {
			dependencies = append(dependencies, x.getDeclaration(def))
		}
		return dependencies
	})
}

// findSegment returns the segment that declares def.
func (x *extractor) findSegment(def *check.Def) *segment {
	return x.segments[slices.IndexFunc(x.segments, func(s *segment) bool { return s.Syntax == def.Syntax })]
}

// getDeclaration returns the declaration of def, which the constants of a group share.
func (x *extractor) getDeclaration(def *check.Def) *declaration {
	source := x.findSegment(def)
	pos := def.Pos
	group := findConstantGroup(def)
	if group != nil {
		pos = group.Pos()
	}
	if cached := x.declarations[pos]; cached != nil {
		return cached
	}
	d := &declaration{def: def, cell: source.origin, names: []string{def.Name}, blankImports: source.Syntax.ListSideEffectImports()}
	x.declarations[pos] = d
	switch {
	case def.Err != nil:
		d.addProblem("%s", x.analysis.Session.Demangle(def.FormatError()))
	case def.Name == "main" || def.Name == check.LastResult:
		d.addProblem("%s exists only in the notebook; give it another name", def.Name)
	case def.Kind == check.Var:
		x.declareInitializedVariable(d, source)
	case group != nil:
		typed := &def.TypedSyntax
		if def.Node == nil { // it was checked among the statements
			typed = &source.TypedSyntax
		}
		d.names = nil
		for _, spec := range group.Specs {
			d.names = append(d.names, parse.ListSpecNames(spec)...)
		}
		d.code = x.addComments(def.Syntax, pos, x.copyNode(d, typed, group))
	case def.Kind == check.Type:
		d.code = x.addComments(def.Syntax, pos, "type "+x.copyNode(d, &def.TypedSyntax, def.Node))
	case isTest(def):
		x.declareTest(d)
	default:
		d.code = x.addComments(def.Syntax, pos, x.copyNode(d, &def.TypedSyntax, def.Node))
	}
	return d
}

// copyNode returns the source of root as it must be in the target package, and adds its references to d.
func (x *extractor) copyNode(d *declaration, typed *check.TypedSyntax, root ast.Node, edits ...edit) string {
	d.fileNames = append(d.fileNames, findFileNames(typed, root)...)
	ast.PreorderStack(root, nil, func(node ast.Node, stack []ast.Node) bool {
		switch node := node.(type) {
		case *ast.CallExpr:
			if name := asIdent(node.Fun); name != nil && check.IsAssert(typed.Info.Uses[name]) {
				edits = append(edits, newReplacement(node, x.expandAssert(d, typed, node, stack)))
				return false
			}
		case *ast.SelectorExpr:
			if pkg, ok := typed.Info.Uses[asIdent(node.X)].(*types.PkgName); ok {
				x.recordUse(d, typed, node.Sel)
				edits = append(edits, newReplacement(node, x.qualifyName(d, pkg.Imported(), asIdent(node.X).Name, node.Sel.Name)))
				return false
			}
		case *ast.Ident:
			object := typed.Info.Uses[node]
			switch {
			case object == nil:
				x.locals[node.Name] = true
				if typed.Unused[node.Pos()] && len(stack) > 0 {
					edits = append(edits, suppressUnused(node, stack))
				}
			case check.IsAssert(object):
				d.addProblem("%s uses assert as a value, and a package has no such function", d.names[0])
			case object.Pkg() != nil && object.Pkg() != x.ns.Package() && object.Parent() == object.Pkg().Scope(): // from a dot import
				edits = append(edits, newReplacement(node, x.qualifyName(d, object.Pkg(), object.Pkg().Name(), node.Name)))
			default:
				x.recordUse(d, typed, node)
			}
		}
		return true
	})
	return applyEdits(typed, root, edits)
}

// qualifyName returns the reference to a member of pkg from inside the target package.
func (x *extractor) qualifyName(d *declaration, pkg *types.Package, localName, name string) string {
	switch pkg.Path() {
	case check.CellPath, x.target.ImportPath:
		return name
	case check.DisplayPath:
		d.addProblem("%s uses %s.%s, which exists only in a notebook", d.names[0], localName, name)
	}
	return x.importPackage(pkg.Path(), localName) + "." + name
}

// recordUse adds the notebook's definition that name refers to, if any, to d.uses.
func (x *extractor) recordUse(d *declaration, typed *check.TypedSyntax, name *ast.Ident) {
	object := typed.Info.Uses[name]
	def := typed.Uses[object]
	// The checker keeps no list of what a constant uses.
	if def == nil && object != nil && object.Parent() == x.ns.Package().Scope() {
		def = x.findSegment(d.def).Namespace.Lookup(name.Name)
	}
	if def == nil {
		return
	}
	current := cmp.Or(x.notebookNamespace.Get(def.Key), def)
	if current.Pos != def.Pos && !x.findSegment(def).isTestCode {
		d.addProblem("%s uses an earlier version of %s, which %s declares again; declare %[1]s after that cell",
			d.names[0], def.Name, formatOrigin(x.findSegment(current)))
	}
	d.uses = append(d.uses, current)
}

// expandAssert returns the if statement that replaces call, a call of assert. It fails the innermost test, or panics.
func (x *extractor) expandAssert(d *declaration, typed *check.TypedSyntax, call *ast.CallExpr, stack []ast.Node) string {
	if _, isStatement := stack[len(stack)-1].(*ast.ExprStmt); !isStatement || call.Ellipsis.IsValid() {
		d.addProblem("%s calls assert in a form that no if statement can replace", d.names[0])
	}
	condition := ast.Unparen(call.Args[0])
	messages := []string{strconv.Quote("expected " + typed.Syntax.GetText(condition))}
	if len(call.Args) > 1 {
		messages = nil
	}
	for _, arg := range call.Args[1:] {
		messages = append(messages, x.copyNode(d, typed, arg))
	}
	message := strings.Join(messages, ", ")
	failure := "panic(" + message + ")"
	if t := findTestingParameter(d, typed, stack); t != "" {
		failure = t + ".Fatal(" + message + ")"
	} else if len(messages) > 1 {
		failure = "panic(" + x.importPackage("fmt", "fmt") + ".Sprintln(" + message + "))"
	}
	return "if " + x.negateCondition(d, typed, condition) + " {\n" + failure + "\n}"
}

// negateCondition returns the negation of condition, for the header of an if statement.
func (x *extractor) negateCondition(d *declaration, typed *check.TypedSyntax, condition ast.Expr) string {
	negatedOperators := map[token.Token]string{token.EQL: "!=", token.NEQ: "=="} // the others are not opposites for NaN
	binary, isBinary := condition.(*ast.BinaryExpr)
	negation, isUnary := condition.(*ast.UnaryExpr)
	switch {
	case needsParentheses(typed.Syntax.GetText(condition)):
	case isBinary && negatedOperators[binary.Op] != "":
		return x.copyNode(d, typed, binary, edit{binary.OpPos, binary.OpPos + token.Pos(len("==")), negatedOperators[binary.Op]})
	case isUnary && negation.Op == token.NOT:
		return x.copyNode(d, typed, negation.X)
	case !isBinary:
		return "!" + x.copyNode(d, typed, condition)
	}
	return "!(" + x.copyNode(d, typed, condition) + ")"
}

// needsParentheses reports whether condition has a composite literal that the header of an if statement rejects.
func needsParentheses(condition string) bool {
	_, err := parser.ParseExpr("func() { if " + condition + " {} }")
	return err != nil
}

// findTestingParameter returns the name of the *testing.T or similar of the innermost function in stack
// that has one, or "". It does not look beyond a go statement, since only the test's goroutine may call Fatal.
func findTestingParameter(d *declaration, typed *check.TypedSyntax, stack []ast.Node) string {
	for _, node := range slices.Backward(stack) {
		var signature *ast.FuncType
		switch node := node.(type) {
		case *ast.GoStmt:
			return ""
		case *ast.FuncLit:
			signature = node.Type
		case *ast.FuncDecl:
			signature = node.Type
		default:
			continue
		}
		for _, field := range signature.Params.List {
			if check.IsTestingType(typed.Info.TypeOf(field.Type)) && len(field.Names) > 0 && field.Names[0].Name != "_" {
				return field.Names[0].Name
			}
		}
	}
	return d.addedParameter
}

package export

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
)

// A funcVersion is the definition that a function has from the cell at position from onward.
type funcVersion struct {
	from int
	def  *check.Def
	// ns resolves the types that def refers to.
	ns   *check.Namespace
	text string
}

// declareEntity returns the entity of def. Interchangeable versions of a definition share one entity.
func (e *exporter) declareEntity(def *check.Def) *entity {
	if def.Kind == check.Const {
		return e.declareConstant(def)
	}
	if def.Kind == check.Var && def.Name == check.LastResult && !e.usedResults[def.Pos] {
		e.rejectf("a doctest or test file uses _; give the value a name")
	}
	n, isNew := e.internEntity(e.computeEntityKey(def), def.Name[strings.LastIndex(def.Name, ".")+1:])
	if !isNew {
		return n
	}
	e.assignToCell(n, def)
	switch def.Kind {
	case check.Var:
		e.declareVariable(n, def)
	case check.Type:
		spec, _ := def.Node.(*ast.TypeSpec)
		n.code = e.addComments(def.Syntax, spec.Pos(), "type "+e.rewriteNode(&def.TypedSyntax, spec, newReplacement(spec.Name, n.formatPlaceholder())))
	default:
		if def.Receiver != nil {
			n.owner = e.declareEntity(def.Receiver)
		}
		e.recordVersion(n, def)
	}
	return n
}

// assignToCell records that n, the entity of def, is declared by the notebook in the current cell.
func (e *exporter) assignToCell(n *entity, def *check.Def) {
	n.offset = def.Syntax.Offset(def.Pos)
	n.cell = e.cell
	n.forTests = e.forTests
	n.rank = e.cell.Position
	if def.IsPrivate() || e.forTests {
		n.rank = rankPrivate
	}
}

func (e *exporter) computeEntityKey(def *check.Def) string {
	switch {
	case def.Kind == check.Var:
		return "var " + def.Storage.ID
	case def.Kind == check.Type:
		return "type " + def.Layout
	case def.Kind == check.Method && def.Slot == "" && def.Receiver != nil:
		return "method " + def.Receiver.Layout + def.Name
	case isUnversioned(def):
		return fmt.Sprint("func ", def.Symbol, def.Pos)
	}
	return def.Slot
}

// isUnversioned reports whether def is a function that no later definition replaces.
func isUnversioned(def *check.Def) bool {
	return def.Kind == check.Func && (def.Slot == "" || check.CallsRecover(def.FuncDecl().Body) || isTest(def) || slices.Contains([]string{"main", "init", "_"}, def.Name))
}

// listDefs returns ns.All without imports, computed incrementally from the parent namespace. An
// analysis has a fork for each cell, and All would collect and sort the whole chain for each.
func (e *exporter) listDefs(ns *check.Namespace) []*check.Def {
	defs, cached := e.defsCache[ns]
	if cached || ns == nil {
		return defs
	}
	defs = slices.Clone(e.listDefs(ns.Parent()))
	for _, change := range ns.ListChanges() {
		index, found := slices.BinarySearchFunc(defs, cmp.Or(change.New, change.Old).Key, func(def *check.Def, key string) int { return cmp.Compare(def.Key, key) })
		if found {
			defs = slices.Delete(defs, index, index+1)
		}
		if def := change.New; def != nil && def.Name != "" && def.Kind != check.Import {
			defs = slices.Insert(defs, index, def)
		}
	}
	e.defsCache[ns] = defs
	return defs
}

// declareNamespace declares the entities of the definitions in ns.
func (e *exporter) declareNamespace(ns *check.Namespace) {
	e.ns = ns
	for _, def := range e.listDefs(ns) {
		if def.Object == nil || def.Err != nil || def.Name == check.LastResult || isUnversioned(def) {
			continue
		}
		n := e.entitiesByDef[def]
		if n == nil {
			n = e.declareEntity(def)
			e.entitiesByDef[def] = n
		}
		if !e.forTests {
			n.forTests = false
			if !def.IsPrivate() {
				n.rank = e.cell.Position
			}
		}
		if def.FuncDecl() != nil {
			e.recordVersion(n, def)
		}
	}
}

func (e *exporter) internConstant(object *types.Const) *entity {
	typ, _ := e.formatType(object.Type())
	n, _ := e.internEntity(fmt.Sprint("const ", object.Name(), " ", typ, " ", object.Val().ExactString()), object.Name())
	return n
}

// declareConstant declares the whole const group of def, because iota depends on the position in the
// group.
func (e *exporter) declareConstant(def *check.Def) *entity {
	object, _ := def.Object.(*types.Const)
	n := e.internConstant(object)
	if n.cell != nil {
		return n
	}
	if group := findConstantGroup(def); group != nil {
		var edits []edit
		for node := range ast.Preorder(group) {
			if object, ok := def.Info.Defs[asIdent(node)].(*types.Const); ok {
				if member := e.internConstant(object); member.cell != nil || member.preferredName == "_" {
					edits = append(edits, newReplacement(node, "_"))
				} else {
					e.assignToCell(member, def)
					if member != n {
						member.code = formatDeclaredBy(n)
					}
				}
			}
		}
		typed := def.TypedSyntax
		if def.Node == nil { // it was checked among the statements
			typed = e.segment.TypedSyntax
		}
		n.code = e.addComments(def.Syntax, group.Pos(), e.rewriteNode(&typed, group, edits...))
	}
	if n.cell == nil {
		e.assignToCell(n, def)
	}
	return n
}

// findConstantGroup returns the declaration of def, or nil if def is not a constant.
func findConstantGroup(def *check.Def) *ast.GenDecl {
	for _, decl := range def.Syntax.Decls {
		if group, ok := decl.(*ast.GenDecl); ok && def.Kind == check.Const && group.Pos() <= def.Pos && def.Pos < group.End() {
			return group
		}
	}
	return nil
}

// formatDeclaredBy returns the placeholder code of an entity that the code of n declares.
func formatDeclaredBy(n *entity) string { return declaredByPrefix + n.formatPlaceholder() }

const declaredByPrefix = "="

func (e *exporter) recordVersion(n *entity, def *check.Def) {
	last := len(n.versions) - 1
	if last >= 0 && n.versions[last].def == def {
		return
	}
	current := funcVersion{from: e.cell.Position, def: def, ns: e.ns}
	n.versions = append(n.versions, current) // it may call itself
	n.versions[last+1].text = e.rewriteNode(&def.TypedSyntax, def.Node, newReplacement(def.FuncDecl().Name, n.formatPlaceholder()))
	current = n.versions[last+1]
	switch {
	case last < 0:
	case current.text == n.versions[last].text:
		current.from = n.versions[last].from
		n.versions = append(n.versions[:last], current)
	case def.Slot == "" || check.CallsRecover(def.FuncDecl().Body):
		e.rejectf("the method %s calls recover, so it cannot have two versions in one program; keep one", def.Name)
	case current.from == n.versions[last].from:
		e.rejectf("%s has two versions in this cell; split the cell between them", def.Name)
	}
}

// finishFunction generates the last version of n under the function's name. Closures and values from
// earlier cells must call each new version, so the function dispatches on the position of the running
// cell.
func (e *exporter) finishFunction(n *entity) {
	last := n.versions[len(n.versions)-1]
	if len(n.versions) == 1 {
		n.code = e.addComments(last.def.Syntax, last.def.Node.Pos(), last.text)
		return
	}
	edits, call := generateForwarding(last.def.FuncDecl())
	guards := ""
	e.usesBefore = true
	for i, old := range n.versions[:len(n.versions)-1] {
		earlier, _ := e.internEntity(fmt.Sprint("version ", n.id, i), fmt.Sprintf("%sV%d", n.preferredName, i+1))
		earlier.owner = n.owner
		earlier.cell = e.findCell(old.from)
		earlier.forTests = n.forTests
		earlier.mayBeShadowed = true
		earlier.offset = old.def.Syntax.Offset(old.def.Pos)
		earlier.code = e.addComments(old.def.Syntax, old.def.Node.Pos(), strings.Replace(old.text, n.formatPlaceholder(), earlier.formatPlaceholder(), 1))
		guards += fmt.Sprintf("\nif %s(%d) {\n%s\n};", e.useNotebookSupport("position.go", "Before"), n.versions[i+1].from, call(earlier.formatPlaceholder()))
	}
	e.ns = last.ns
	e.cell = e.findCell(last.from)
	n.cell = e.cell
	fn := last.def.FuncDecl()
	n.offset = last.def.Syntax.Offset(fn.Pos())
	edits = append(edits, newReplacement(fn.Name, n.formatPlaceholder()), newInsertion(fn.Body.Lbrace+1, guards))
	n.code = e.addComments(last.def.Syntax, fn.Pos(), e.rewriteNode(&last.def.TypedSyntax, fn, edits...))
}

// generateForwarding returns edits that name the unnamed parameters of fn, and a function that formats
// a call forwarding them to target.
func generateForwarding(fn *ast.FuncDecl) (edits []edit, call func(target string) string) {
	nameAll := func(list *ast.FieldList, prefix string) (names []string) {
		if list == nil {
			return nil
		}
		for _, field := range list.List {
			if field.Names == nil {
				names = append(names, fmt.Sprint(prefix, len(names), "_"))
				edits = append(edits, newInsertion(field.Pos(), names[len(names)-1]+" "))
			}
			for _, name := range field.Names {
				names = append(names, name.Name)
				if name.Name == "_" {
					names[len(names)-1] = fmt.Sprint(prefix, len(names)-1, "_")
					edits = append(edits, newReplacement(name, names[len(names)-1]))
				}
			}
			if _, variadic := field.Type.(*ast.Ellipsis); variadic {
				names[len(names)-1] += "..."
			}
		}
		return names
	}
	receiver := nameAll(fn.Recv, "receiver")
	typeArgs := nameAll(fn.Type.TypeParams, "T")
	args := nameAll(fn.Type.Params, "arg")
	return edits, func(target string) string {
		target = strings.Join(append(receiver, target), ".")
		if typeArgs != nil {
			target += "[" + strings.Join(typeArgs, ", ") + "]"
		}
		target += "(" + strings.Join(args, ", ") + ")"
		if fn.Type.Results.NumFields() == 0 {
			return target + "\nreturn"
		}
		return "return " + target
	}
}

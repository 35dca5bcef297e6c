package complete

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"path"
	"slices"
	"strings"
	"unicode"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/symbol"
)

// Match is a completion candidate. Kind is a Jupyter completion type, such as "function", "module"
// or "class".
type Match struct{ Text, Kind, Signature string }

// Completions are the candidates that can replace the code from offset Start to the cursor.
type Completions struct {
	Start int
	// SuffixLength is the number of bytes after the cursor that complete the word, and are replaced too.
	SuffixLength int
	Matches      []Match
}

// Collector collects the candidates that start with a prefix. It ignores later candidates with the
// same Text.
type Collector struct {
	prefix string
	// caseFoldedMatches match only case-insensitively. They are returned if exactMatches is empty.
	exactMatches, caseFoldedMatches []Match
	seen                            map[string]bool
}

// NewCollector returns an empty Collector for prefix.
func NewCollector(prefix string) *Collector {
	return &Collector{prefix: prefix, seen: map[string]bool{}}
}

func (collector *Collector) acceptsText(text string) bool {
	return len(text) >= len(collector.prefix) && strings.EqualFold(text[:len(collector.prefix)], collector.prefix) &&
		!collector.seen[text] && text != "_" && text != placeholderName
}

// Add adds match if its Text has the prefix.
func (collector *Collector) Add(match Match) {
	if !collector.acceptsText(match.Text) {
		return
	}
	collector.seen[match.Text] = true
	if strings.HasPrefix(match.Text, collector.prefix) {
		collector.exactMatches = append(collector.exactMatches, match)
	} else {
		collector.caseFoldedMatches = append(collector.caseFoldedMatches, match)
	}
}

// AddDefs adds a candidate for each of defs.
func (collector *Collector) AddDefs(defs []*check.Def) {
	for _, def := range defs {
		switch {
		case def.Err != nil:
			collector.Add(Match{Text: def.Name, Kind: "instance", Signature: "unusable"})
		case def.Object != nil:
			collector.addObject(def.Object)
		case def.Kind == check.Import:
			collector.Add(Match{Text: def.Name, Kind: "module", Signature: def.Path})
		}
	}
}

func (collector *Collector) addObject(object types.Object) {
	if name := strings.TrimPrefix(object.Name(), symbol.ExportPrefix); collector.acceptsText(name) {
		collector.Add(Match{Text: name, Kind: getMatchKind(object), Signature: FormatSignature(object)})
	}
}

// GetCompletions returns the collected candidates, for a prefix that ends at the offset cursor.
func (collector *Collector) GetCompletions(cursor int) Completions {
	matches := collector.exactMatches
	if len(matches) == 0 {
		matches = collector.caseFoldedMatches
	}
	return Completions{Start: cursor - len(collector.prefix), Matches: matches}
}

func getMatchKind(object types.Object) string {
	switch object := object.(type) {
	case *types.Func, *types.Builtin:
		return "function"
	case *types.TypeName:
		return "class"
	case *types.Const, *types.Nil:
		return "constant"
	case *types.Var:
		if object.IsField() {
			return "property"
		}
	}
	return "instance"
}

// FindCompletions returns the completions at the offset cursor in code, innermost scope first.
// Inside a string literal it completes only import paths.
func FindCompletions(ns *check.Namespace, library Library, code string, cursor int) Completions {
	if state := parse.ScanToEnd(code[:cursor]); state.IsInImport() && state.Literal == token.STRING {
		collector := NewCollector(code[state.LiteralStart+1 : cursor])
		for _, path := range library.Paths() {
			collector.Add(Match{Text: path, Kind: "module"})
		}
		return collector.GetCompletions(cursor)
	} else if state.IsInImport() || state.Literal != token.ILLEGAL {
		return Completions{Start: cursor}
	}
	start, end := FindIdentBounds(code, cursor)
	collector := NewCollector(code[start:cursor])
	if start == cursor || !unicode.IsDigit(rune(code[start])) {
		checkAtCursor(ns, library, code[:start]+placeholderName, code[end:], collector.acceptsText, func(s *cursorContext) {
			if operand := s.getSelectorOperand(); operand != nil {
				s.addMembers(collector, operand)
			} else if onlyKeys := s.addKeys(collector); !onlyKeys {
				s.addNames(collector, ns)
			}
		})
	}
	completions := collector.GetCompletions(cursor)
	if start < cursor { // a cursor before a word inserts another
		completions.SuffixLength = end - cursor
	}
	return completions
}

func (s *cursorContext) addMembers(collector *Collector, operand ast.Expr) {
	if name, ok := operand.(*ast.Ident); ok {
		if pkg, ok := s.Cell.Info.Uses[name].(*types.PkgName); ok && pkg.Imported().Path() == check.CellPath {
			collector.AddDefs(slices.DeleteFunc(s.Cell.Namespace.ListVisibleDefs(), func(def *check.Def) bool { return def.Kind == check.Import }))
			return
		}
		for _, pkg := range s.findPackages(name) {
			for _, member := range pkg.Scope().Names() {
				if token.IsExported(member) && !symbol.IsMangled(member) {
					collector.addObject(pkg.Scope().Lookup(member))
				}
			}
		}
	}
	if typed := s.Cell.Info.Types[operand]; typed.Type != nil {
		for _, member := range ListMembers(typed.Type, s.Cell.Namespace.Package()) {
			if _, isField := member.(*types.Var); !isField || !typed.IsType() {
				collector.addObject(member)
			}
		}
	}
}

// ListMembers returns the fields and methods of typ, including promoted ones, that are accessible in
// the package from.
func ListMembers(typ types.Type, from *types.Package) []types.Object {
	var names []string
	for _, receiver := range []types.Type{typ, types.NewPointer(typ)} {
		for selection := range types.NewMethodSet(receiver).Methods() {
			if name := selection.Obj().Name(); !strings.Contains(strings.TrimPrefix(name, symbol.ExportPrefix), symbol.Mark) { // omit the mangled methods of testcells
				names = append(names, name)
			}
		}
	}
	seen := map[types.Object]bool{}
	for queue := []types.Type{typ}; len(queue) > 0; queue = queue[1:] {
		for _, field := range listFields(queue[0]) {
			names = append(names, field.Name())
			if field.Embedded() && !seen[field.Origin()] {
				seen[field.Origin()] = true
				queue = append(queue, field.Type())
			}
		}
	}
	slices.Sort(names)
	var members []types.Object
	for _, name := range slices.Compact(names) {
		if member, _, _ := types.LookupFieldOrMethod(typ, true, from, name); member != nil {
			members = append(members, member)
		}
	}
	return members
}

// listFields returns the fields of a struct, or of a pointer to one.
func listFields(typ types.Type) []*types.Var {
	if pointer, ok := typ.Underlying().(*types.Pointer); ok {
		typ = pointer.Elem()
	}
	if structType, ok := typ.Underlying().(*types.Struct); ok {
		return slices.Collect(structType.Fields())
	}
	return nil
}

// addKeys adds the fields that the enclosing struct literal does not set yet. It reports whether
// only a key is valid at the cursor.
func (s *cursorContext) addKeys(collector *Collector) (onlyKeys bool) {
	parents := s.parents
	if pair, ok := parents[len(parents)-1].(*ast.KeyValueExpr); ok && pair.Key == s.ident {
		parents = parents[:len(parents)-1]
	}
	literal, ok := parents[len(parents)-1].(*ast.CompositeLit)
	if !ok || literal.Type == s.ident || s.Cell.Info.TypeOf(literal) == nil {
		return false
	}
	typ := s.Cell.Info.TypeOf(literal)
	if pointer, ok := typ.Underlying().(*types.Pointer); ok { // an element whose & is omitted
		typ = pointer.Elem()
	}
	fields := listFields(typ)
	if len(fields) == 0 {
		return false
	}
	pkg := s.Cell.Namespace.Package()
	var usedPaths [][]int
	hasKeys := false
	for _, element := range literal.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			hasKeys = true
			if field, path, _ := types.LookupFieldOrMethod(typ, false, pkg, types.ExprString(pair.Key)); field != nil {
				usedPaths = append(usedPaths, path)
			}
		}
	}
	// Direct fields come first. A promoted field is a valid key unless its path has a pointer
	// indirection.
	var names []string
	for _, field := range fields {
		names = append(names, field.Name())
	}
	for _, member := range ListMembers(typ.Underlying(), pkg) {
		names = append(names, member.Name())
	}
	for _, name := range names {
		member, path, indirect := types.LookupFieldOrMethod(typ.Underlying(), false, pkg, name)
		_, isField := member.(*types.Var)
		if isField && !indirect && !slices.ContainsFunc(usedPaths, func(usedPath []int) bool { return pathsOverlap(usedPath, path) }) {
			collector.addObject(member)
		}
	}
	return hasKeys || (collector.prefix == "" && len(literal.Elts) == 1)
}

// pathsOverlap reports whether two field paths are equal, or one field encloses the other.
func pathsOverlap(a, b []int) bool {
	length := min(len(a), len(b))
	return slices.Equal(a[:length], b[:length])
}

func (s *cursorContext) addNames(collector *Collector, previous *check.Namespace) {
	s.addLocals(collector)
	_, inStatement := s.parents[0].(ast.Stmt)
	collector.AddDefs(slices.DeleteFunc(s.Cell.Namespace.ListVisibleDefs(), func(def *check.Def) bool {
		declaredLater := inStatement && def.Kind == check.Var && def.Syntax == s.Cell.Syntax && def.Pos >= s.parents[0].Pos()
		return declaredLater && previous.Lookup(def.Name) == nil
	}))
	for _, name := range types.Universe.Names() {
		collector.addObject(types.Universe.Lookup(name))
	}
	collector.Add(Match{Text: check.AssertName, Kind: "function", Signature: "func(condition bool, message ...any)"})
	for _, name := range []string{check.CellPath, "display", "require"} {
		collector.Add(Match{Text: name, Kind: "module"})
	}
	for keyword := token.BREAK; keyword <= token.VAR; keyword++ {
		collector.Add(Match{Text: keyword.String(), Kind: "keyword"})
	}
	for _, importPath := range s.library.StdPaths() {
		if name := path.Base(importPath); collector.acceptsText(name) {
			if paths := s.library.StdPackages(name); len(paths) > 0 {
				collector.Add(Match{Text: name, Kind: "module", Signature: strings.Join(paths, " or ")})
			}
		}
	}
}

// addLocals adds the local objects that are in scope at the cursor, innermost first.
func (s *cursorContext) addLocals(collector *Collector) {
	cursorPos := s.ident.Pos()
	var locals []types.Object
	addIfVisible := func(object types.Object) {
		if object != nil && collector.acceptsText(object.Name()) && object.Parent() != nil && object.Parent().Contains(cursorPos) {
			if _, visible := object.Parent().LookupParent(object.Name(), cursorPos); visible == object {
				locals = append(locals, object)
			}
		}
	}
	for _, object := range s.Cell.Info.Defs {
		addIfVisible(object)
	}
	for _, object := range s.Cell.Info.Implicits {
		addIfVisible(object)
	}
	slices.SortFunc(locals, func(a, b types.Object) int {
		return cmp.Or(cmp.Compare(b.Parent().Pos(), a.Parent().Pos()), cmp.Compare(b.Pos(), a.Pos()))
	})
	for _, object := range locals {
		collector.addObject(object)
	}
}

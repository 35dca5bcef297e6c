// Package complete computes completions and resolves names at a cursor in incomplete Go code.
//
// For completion it replaces the identifier at the cursor with an undefined placeholder. It repairs
// the code until it parses, by closing brackets and blanking lines with syntax errors. It then
// removes the code that cannot affect the cursor, type-checks the rest in a temporary fork of the
// namespace, and enumerates the members, struct keys or scopes at the cursor. It executes no code
// and downloads no module.
package complete

import (
	"errors"
	"go/ast"
	"go/scanner"
	"go/token"
	"go/types"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/lazyregexp"
)

// Library provides the packages that are available locally.
type Library interface {
	check.Packages
	// Paths returns the import paths that are known, sorted.
	Paths() []string
	// StdPaths returns the import paths of the standard library. It is much faster than Paths.
	StdPaths() []string
}

// cursorContext is the identifier at the cursor, in a cell that was checked despite errors.
type cursorContext struct {
	// Cell is the checked code. Its namespace includes the notebook's definitions.
	Cell    *check.Cell
	ident   *ast.Ident
	parents []ast.Node // outermost first
	library Library
}

// placeholderName is an identifier that no cell defines. It makes the check fail, and a failed check
// does not modify shared state.
const placeholderName = "ǂundefinedǂ"

func isIdentRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// FindIdentBounds returns the offsets of the identifier that contains or adjoins cursor. They are
// equal if there is none.
func FindIdentBounds(code string, cursor int) (start, end int) {
	return len(strings.TrimRightFunc(code[:cursor], isIdentRune)), len(code) - len(strings.TrimLeftFunc(code[cursor:], isIdentRune))
}

var (
	declarationLinePattern = regexp.MustCompile(`\n(func|type|const|var|import)\b`)
	typeArgumentsPattern   = regexp.MustCompile(`\[([^\[\]]|\[[^\[\]]*\])*\]$`)
	trailingOperandPattern = lazyregexp.New(`[\pL\d_.]*$`)
)

// checkAtCursor checks prefix+suffix, and calls callback for the identifier that ends prefix. It
// tries successively smaller parts of the code until one parses. isCandidate, if not nil, selects
// the unreferenced functions to keep.
func checkAtCursor(ns *check.Namespace, library Library, prefix, suffix string, isCandidate func(string) bool, callback func(*cursorContext)) {
	closed := parse.ScanToEnd(prefix).CloseBrackets()
	laterDecls := ""
	if match := declarationLinePattern.FindStringIndex(suffix); match != nil {
		laterDecls = suffix[match[0]:]
	}
	lastLine := strings.LastIndexByte(prefix, '\n') + 1
	operand := trailingOperandPattern().FindString(prefix[lastLine:])
	operandOnly := parse.BlankText(prefix[:len(prefix)-len(operand)]) + operand
	for _, code := range slices.Compact([]string{prefix + suffix, closed + laterDecls, closed, operandOnly}) {
		syntax := parseWithRecovery(ns.FileSet(), code, strings.Count(prefix, "\n")+1)
		if syntax == nil {
			continue
		}
		cursor := &cursorContext{library: library}
		cursor.findIdent(syntax, len(prefix))
		if cursor.ident != nil {
			cursor.removeIrrelevantCode(syntax)
			cursor.removeUnreferencedFuncs(syntax, isCandidate)
			cursor.Cell, _ = ns.Check(syntax, check.Options{NoResult: true}) // errors are expected
			callback(cursor)
			ns.FileSet().RemoveFile(ns.FileSet().File(cursor.ident.Pos()))
			return
		}
	}
}

// parseWithRecovery parses code, and blanks a line with a syntax error before each retry. It never
// blanks cursorLine. It returns nil if all attempts fail.
func parseWithRecovery(fset *token.FileSet, code string, cursorLine int) *parse.File {
	for range 5 {
		base := fset.Base()
		syntax, err := parse.Parse(fset, parse.Source{Code: code + "\n;" + placeholderName})
		var list scanner.ErrorList
		if !errors.As(err, &list) {
			return syntax
		}
		if file := fset.File(token.Pos(base)); file != nil && file.Name() == "" {
			fset.RemoveFile(file)
		}
		lines := strings.Split(code, "\n")
		line := list[0].Pos.Line
		if line == cursorLine || line < 1 || line > len(lines) || strings.TrimSpace(lines[line-1]) == "" {
			break
		}
		if parse.ScanToEnd(lines[line-1]).Depth() > 0 {
			break // the open bracket may enclose the cursor
		}
		lines[line-1] = parse.BlankText(lines[line-1])
		code = strings.Join(lines, "\n")
	}
	return nil
}

// findIdent sets s.ident and s.parents for the identifier that ends at the offset end.
func (s *cursorContext) findIdent(syntax *parse.File, end int) {
	searchNode := func(root ast.Node) {
		if syntax.Offset(root.Pos()) >= end || syntax.Offset(root.End()) < end {
			return
		}
		ast.PreorderStack(root, nil, func(node ast.Node, stack []ast.Node) bool {
			if ident, ok := node.(*ast.Ident); ok && syntax.Offset(ident.End()) == end {
				s.ident = ident
				s.parents = slices.Clone(stack)
			}
			return s.ident == nil
		})
	}
	for _, decl := range syntax.Decls {
		searchNode(decl)
	}
	for _, stmt := range syntax.Stmts {
		searchNode(stmt)
	}
}

// removeIrrelevantCode removes from syntax the bodies of other functions, and the statements that
// cannot affect s.ident.
func (s *cursorContext) removeIrrelevantCode(syntax *parse.File) {
	for _, decl := range syntax.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok && fn.Body != nil && s.parents[0] != fn {
			fn.Body.List = nil
		}
	}
	_, inStatement := s.parents[0].(ast.Stmt)
	last := syntax.Stmts[len(syntax.Stmts)-1]
	syntax.Stmts = slices.DeleteFunc(syntax.Stmts, func(stmt ast.Stmt) bool {
		assign, _ := stmt.(*ast.AssignStmt)
		_, declares := stmt.(*ast.DeclStmt)
		defines := assign != nil && assign.Tok == token.DEFINE && (!inStatement || stmt.Pos() < s.ident.Pos())
		return stmt != s.parents[0] && stmt != last && !declares && !defines
	})
}

// removeUnreferencedFuncs removes from syntax the functions that are neither referenced nor
// completion candidates.
func (s *cursorContext) removeUnreferencedFuncs(syntax *parse.File, isCandidate func(string) bool) {
	referenced := map[string]bool{}
	recordIdent := func(node ast.Node) bool {
		if ident, ok := node.(*ast.Ident); ok {
			referenced[ident.Name] = true
		}
		return true
	}
	ast.Inspect(s.parents[0], recordIdent)
	ast.Inspect(&ast.BlockStmt{List: syntax.Stmts}, recordIdent)
	syntax.Decls = slices.DeleteFunc(syntax.Decls, func(decl ast.Decl) bool {
		fn, ok := decl.(*ast.FuncDecl)
		return ok && fn.Recv == nil && !referenced[fn.Name.Name] && (isCandidate == nil || (s.getSelectorOperand() != nil && !referenced[check.CellPath]) || !isCandidate(fn.Name.Name))
	})
}

// getSelectorOperand returns x if s.ident is the f of a selector x.f, or nil.
func (s *cursorContext) getSelectorOperand() ast.Expr {
	if selector, ok := s.parents[len(s.parents)-1].(*ast.SelectorExpr); ok && selector.Sel == s.ident {
		return selector.X
	}
	return nil
}

// findPackages returns the packages that name may denote. A name without an import may denote any
// standard package of that name.
func (s *cursorContext) findPackages(name *ast.Ident) (packages []*types.Package) {
	if s.importsUnavailablePackage(name.Name) {
		return nil
	}
	var paths []string
	def := s.Cell.Namespace.Lookup(name.Name)
	switch object := s.Cell.Info.Uses[name].(type) {
	case nil:
	case *types.PkgName:
		paths = []string{object.Imported().Path()}
	default:
		return nil
	}
	switch standard := s.library.StdPackages(name.Name); {
	case def != nil && def.Kind == check.Import:
		paths = []string{def.Path}
	case def == nil && check.PredeclaredImports[name.Name] != "":
		paths = []string{check.PredeclaredImports[name.Name]}
	case def == nil:
		paths = append(paths, standard...)
	}
	for _, path := range paths {
		if pkg, err := s.library.Import(path); err == nil && !slices.Contains(packages, pkg) {
			packages = append(packages, pkg)
		}
	}
	return packages
}

var versionSuffixPattern = regexp.MustCompile(`[./]v\d+$`)

// importsUnavailablePackage reports whether the cell binds name to a package that has not been
// fetched. The name of such a package is inferred from its path.
func (s *cursorContext) importsUnavailablePackage(name string) bool {
	return slices.ContainsFunc(s.Cell.Syntax.Imports, func(spec *ast.ImportSpec) bool {
		importPath, _ := strconv.Unquote(spec.Path.Value)
		boundName := strings.TrimPrefix(path.Base(versionSuffixPattern.ReplaceAllString(importPath, "")), "go-")
		if spec.Name != nil {
			boundName = spec.Name.Name
		}
		return boundName == name && !slices.Contains(s.Cell.Imports, importPath)
	})
}

// Resolution is the entity that a name denotes. Any field may be nil.
type Resolution struct {
	Object  types.Object
	Package *types.Package
	// Def is set if the notebook or the cell defines the name.
	Def *check.Def
	// Cell is the code as it was checked.
	Cell *check.Cell
}

// ResolveName calls callback with the resolution of the name at cursor, or else of the function
// whose argument list contains cursor. Positions in code are valid only during callback.
func ResolveName(ns *check.Namespace, library Library, code string, cursor int, callback func(Resolution)) {
	state := parse.ScanToEnd(strings.TrimSuffix(code[:cursor], ")"))
	if state.IsInImport() && state.Literal == token.STRING {
		rest := code[state.LiteralStart+1:]
		if pkg, err := library.Import(rest[:strings.IndexAny(rest+"\n", "\"`\r\n")]); err == nil {
			callback(Resolution{Package: pkg})
		}
		return
	}
	offsets := state.ListOpenParens()
	if start, end := FindIdentBounds(code, cursor); state.Literal == token.ILLEGAL && start < end {
		offsets = slices.Insert(offsets, 0, cursor)
	} else if state.Literal == token.ILLEGAL && cursor > 0 && strings.Contains(".{", code[cursor-1:cursor]) {
		offsets = slices.Insert(offsets, 0, cursor-1)
	}
	found := false
	for _, offset := range offsets[:min(len(offsets), 4)] {
		if offset != cursor {
			offset = len(typeArgumentsPattern.ReplaceAllString(code[:offset], ""))
		}
		if start, end := FindIdentBounds(code, offset); !found && token.IsIdentifier(code[start:end]) {
			checkAtCursor(ns, library, code[:end], code[end:], nil, func(s *cursorContext) {
				resolution := s.resolveIdent()
				found = resolution != (Resolution{Cell: s.Cell})
				if found {
					callback(resolution)
				}
			})
		}
	}
}

func (s *cursorContext) resolveIdent() Resolution {
	resolution := Resolution{Cell: s.Cell, Object: s.Cell.Info.Uses[s.ident]}
	if resolution.Object == nil {
		resolution.Object = s.Cell.Info.Defs[s.ident]
	}
	operand := s.getSelectorOperand()
	if name, _ := operand.(*ast.Ident); operand == nil || (name != nil && name.Name == check.CellPath) {
		def := s.Cell.Namespace.Lookup(s.ident.Name)
		if def != nil && def.Kind != check.Import && (resolution.Object == nil || resolution.Object.Pos() == def.Pos) {
			resolution.Def = def
			resolution.Object = def.Object
		} else if packages := s.findPackages(s.ident); len(packages) > 0 {
			resolution.Package = packages[0]
			resolution.Object = nil
		}
	}
	if typ := s.findTypeName(operand); resolution.Object == nil && typ != nil {
		// As in go doc, T.name denotes any field or method of T, even if it is not a valid Go
		// expression.
		resolution.Object, _, _ = types.LookupFieldOrMethod(typ.Type(), true, s.Cell.Namespace.Package(), s.ident.Name)
	}
	if resolution.Object == nil && resolution.Def == nil && resolution.Package == nil && operand == nil {
		resolution.Object = types.Universe.Lookup(s.ident.Name)
	}
	return resolution
}

// findTypeName returns the type that an expression such as T or pkg.T names, or nil.
func (s *cursorContext) findTypeName(expression ast.Expr) *types.TypeName {
	if selector, ok := expression.(*ast.SelectorExpr); ok {
		expression = selector.Sel
	}
	name, _ := expression.(*ast.Ident)
	typ, _ := s.Cell.Info.Uses[name].(*types.TypeName)
	return typ
}

// InferType returns the type of an expression, or nil.
func InferType(ns *check.Namespace, library Library, expression string) (typ types.Type) {
	checkAtCursor(ns, library, "("+expression+")."+placeholderName, "", nil, func(s *cursorContext) {
		if operand := s.getSelectorOperand(); operand != nil {
			typ = s.Cell.Info.Types[operand].Type
		}
	})
	return typ
}

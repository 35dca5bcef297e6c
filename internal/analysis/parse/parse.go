// Package parse parses a cell, which mixes imports, declarations and statements, with go/parser.
//
// A lexical pass splits the cell into top-level items at each semicolon outside brackets, and
// classifies each item by its leading tokens. Parse then builds one Go file with three sections:
// imports, declarations, and a function body with the statements. Each section is a copy of the cell
// in which the other items are replaced by spaces, after a line directive, so every token keeps its
// line and column.
//
// ScanToEnd tracks open brackets with a stack, to detect incomplete input and to close it for
// completion.
package parse

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"slices"
	"strconv"
	"strings"

	"gotestcell/internal/display/interop"
	"gotestcell/internal/symbol"
)

// Limits on a cell's size and bracket nesting depth.
const (
	MaxBytes = 8 << 20
	MaxDepth = 1000
)

// DisplayPath is the import path of the display package.
const DisplayPath = "gotestcell/internal/display"

// Source is the Go source code of a cell.
type Source struct {
	// Text is the cell's full text, after NormalizeText.
	Text string
	// Code is Text with an empty line for each line that is not part of this source segment.
	Code string
	// Magics are the numbers of the empty lines at which execution calls back into the kernel to run
	// a magic.
	Magics []int
	// ID is the front end's cell identifier, which is stable across edits. It may be empty.
	ID string
	// Label, if set, replaces the execution count in displayed positions.
	Label string
}

// NewSource returns the Source of a cell that contains only Go code.
func NewSource(text string) Source {
	text = NormalizeText(text)
	return Source{Text: text, Code: text}
}

// NormalizeText removes a byte-order mark and carriage returns before line breaks.
func NormalizeText(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n")
}

// FileName returns the file name in this source's positions. It is independent of the execution
// count, so that a second execution of a cell compiles to the same unit.
func (s Source) FileName() string { return symbol.Name(symbol.CellFileBase, s.Text, s.Code) }

// File is a parsed cell. Its identifiers are resolved to the cell's own declarations (Ident.Obj).
type File struct {
	Source Source
	Name   string
	Fset   *token.FileSet
	// HasPackage is true if the cell starts with a package clause.
	HasPackage bool
	// MayContainGoto is false if the cell has no goto statement.
	MayContainGoto bool
	Imports        []*ast.ImportSpec
	// Decls are the constants, types, functions and methods.
	Decls []ast.Decl
	// Stmts are the statements, including var declarations.
	Stmts []ast.Stmt
	// Magics maps the placeholder statement of each magic line to its index in Source.Magics.
	Magics map[ast.Stmt]int
	// Comments are the cell's comments: those of Decls in source order, then those of Stmts.
	Comments []*ast.CommentGroup

	file *token.File
	text string
}

// Parse parses source, and adds its positions to fset. The error is a scanner.ErrorList.
func Parse(fset *token.FileSet, source Source) (*File, error) {
	cell := &File{Source: source, Name: source.FileName(), Fset: fset, MayContainGoto: strings.Contains(source.Code, "goto")}
	if len(source.Code) > MaxBytes {
		return nil, newErrorAt(cell.Name, "", 0, fmt.Sprintf("the cell has %d bytes; the limit is %d", len(source.Code), MaxBytes))
	}
	sections, err := splitItems(cell.Name, source.Code)
	if err != nil {
		return nil, err
	}
	cell.HasPackage = sections.hasPackage
	lineDirective := "\n//line " + cell.Name + ":1:1\n"
	prefix := "package main" + lineDirective + string(sections.imports) + lineDirective + string(sections.decls) + "\nfunc _() {" + lineDirective
	cell.text = prefix + string(sections.stmts) + "\n}"
	file, err := parser.ParseFile(fset, "", cell.text, parser.ParseComments)
	if err != nil {
		return nil, selectFirstError(err, cell.Name, source.Code)
	}
	cell.file = fset.File(file.FileStart)
	if err := cell.checkOperandCount(file); err != nil {
		return nil, err
	}
	cell.Imports = file.Imports
	for _, spec := range cell.Imports {
		if path, _ := strconv.Unquote(spec.Path.Value); interop.IsDisplayImport(path) {
			spec.Path.Value = strconv.Quote(DisplayPath)
		}
	}
	cell.Comments = file.Comments
	last := len(file.Decls) - 1
	for _, decl := range file.Decls[:last] {
		if gen, ok := decl.(*ast.GenDecl); !ok || gen.Tok != token.IMPORT {
			cell.Decls = append(cell.Decls, decl)
		}
	}
	if body, ok := file.Decls[last].(*ast.FuncDecl); ok {
		cell.Stmts = slices.DeleteFunc(body.Body.List, isEmpty)
	}
	cell.insertMagicStmts(len(prefix))
	return cell, nil
}

func isEmpty(stmt ast.Stmt) bool {
	_, empty := stmt.(*ast.EmptyStmt)
	return empty
}

func (f *File) insertMagicStmts(stmtsOffset int) {
	if len(f.Source.Magics) == 0 {
		return
	}
	f.Magics = map[ast.Stmt]int{}
	firstLine := f.file.PositionFor(f.file.Pos(stmtsOffset), false).Line
	for i, line := range f.Source.Magics {
		stmt := &ast.EmptyStmt{Semicolon: f.file.LineStart(firstLine + line - 1), Implicit: true}
		f.Magics[stmt] = i
		f.Stmts = append(f.Stmts, stmt)
	}
	slices.SortStableFunc(f.Stmts, func(a, b ast.Stmt) int { return cmp.Compare(a.Pos(), b.Pos()) })
}

// GetTextBetween returns the source from one position of the cell to another.
func (f *File) GetTextBetween(from, to token.Pos) string {
	return f.text[f.file.Offset(from):f.file.Offset(to)]
}

// GetText returns the source of a node.
func (f *File) GetText(node ast.Node) string { return f.GetTextBetween(node.Pos(), node.End()) }

// EndsWithSemicolon reports whether an explicit semicolon follows stmt.
func (f *File) EndsWithSemicolon(stmt ast.Stmt) bool {
	return strings.HasPrefix(strings.TrimLeft(f.text[f.file.Offset(stmt.End()):], " \t"), ";")
}

// Position returns the position of pos, adjusted by the cell's line directives.
func (f *File) Position(pos token.Pos) token.Position { return f.file.Position(pos) }

// Offset returns the byte offset of pos in Source.Code. Unlike positions, offsets are comparable
// between Decls and Stmts.
func (f *File) Offset(pos token.Pos) int {
	offset := f.file.Offset(pos)
	size := len(f.Source.Code)
	directiveLength := len("\n//line " + f.Name + ":1:1\n")
	for _, separatorLength := range []int{len("package main") + directiveLength, directiveLength, len("\nfunc _() {") + directiveLength} {
		offset -= separatorLength
		if offset <= size {
			break
		}
		offset -= size
	}
	return offset
}

// selectFirstError returns only the first syntax error in err, because it usually causes the others.
func selectFirstError(err error, name, code string) error {
	var list scanner.ErrorList
	if !errors.As(err, &list) {
		return err
	}
	first := list[0]
	if first.Pos.Filename == name && first.Pos.Line > strings.Count(code, "\n")+1 {
		return newErrorAt(name, code, len(strings.TrimRight(code, " \t\n")), "unexpected end of the cell")
	}
	return scanner.ErrorList{first}
}

func newErrorAt(name, code string, offset int, message string) scanner.ErrorList {
	before := code[:offset]
	return scanner.ErrorList{{Msg: message, Pos: token.Position{
		Filename: name,
		Line:     strings.Count(before, "\n") + 1,
		Column:   offset - strings.LastIndexByte(before, '\n'),
	}}}
}

// Package instrument rewrites the source of a local package, so that the worker can treat its code as
// it treats a cell's.
//
// Rewrite traverses each type-checked file in post-order, and records text edits that preserve line
// numbers:
//
//  1. Loops, recursive functions and library calls check for cancellation.
//  2. Goroutines join the caller's task group, which recovers their panics.
//  3. Library functions that would exit the worker or ignore an interrupt are replaced.
//  4. Sentinel errors keep their identity across versions of the package.
//  5. Unexported types get exported aliases. For %package, the other members get exported names.
//  6. On request, statements get coverage counters, and branches and comparisons get the fuzzer's probes.
//
// A generated file registers the package's members with the worker.
package instrument

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/symbol"
)

// RuntimePath is the import path of the package that instrumented code calls.
const RuntimePath = "gotestcell/internal/rt"

// rt is the import name of RuntimePath.
const rt = "rt" + symbol.Mark

// Package is a type-checked package. Info must have Types, Defs, Uses and Instances.
type Package struct {
	FileSet *token.FileSet
	Files   []File
	Types   *types.Package
	Info    *types.Info
	// ExportsAll gives each unexported package-level name an exported one, with symbol.ExportPrefix.
	ExportsAll bool
	Probes     Probes

	// literalGetters are the names of the functions that registerProbedLiteral has declared.
	literalGetters []string
}

// File is one source file of a package.
type File struct {
	Text   string
	Syntax *ast.File
}

// Rewrite returns the text of the files to compile: the generated file, then those of pkg in order, each
// followed by that of its generic aliases, if it has any.
func Rewrite(pkg *Package) []string {
	texts := []string{generateFile(pkg)}
	recursive := findRecursiveFuncs(pkg)
	for _, file := range pkg.Files {
		r := &rewriter{Package: pkg, File: file, recursive: recursive, isExempt: map[ast.Node]bool{}, isStatement: map[ast.Expr]bool{}, aliasImports: map[string]bool{}}
		texts = append(texts, r.rewriteFile())
		if r.genericAliases != "" {
			texts = append(texts, r.generateAliasFile())
		}
	}
	if pkg.Probes.Fuzz {
		texts = append(texts, generateProbedCode(pkg))
	}
	return texts
}

// An edit replaces the source in [from, to).
type edit struct {
	from, to token.Pos
	text     string
}

// rewriter holds the edits of one file.
type rewriter struct {
	*Package
	File
	recursive map[*ast.FuncDecl]bool
	// isExempt is the set of nodes that must keep their form, such as a statement in a header.
	isExempt map[ast.Node]bool
	// isStatement is the set of the expressions whose results are discarded.
	isStatement map[ast.Expr]bool
	edits       []edit
	// probedLiterals is the set of the function literals that a probed build registers.
	probedLiterals map[ast.Node]bool
	// trailer holds the declarations that are appended to the file.
	trailer string
	// genericAliases are the declarations for a separate file, and aliasImports the set of its import declarations.
	genericAliases string
	aliasImports   map[string]bool
}

func (r *rewriter) rewriteFile() string {
	probeWrappers := r.insertProbes()
	var stack []ast.Node
	ast.Inspect(r.Syntax, func(node ast.Node) bool {
		if node != nil {
			r.markExemptChildren(node)
			stack = append(stack, node)
			return true
		}
		node = stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if !r.isExempt[node] {
			r.visit(node)
		}
		r.wrapProbe(node, probeWrappers[node])
		return true
	})
	if slices.ContainsFunc(r.edits, func(e edit) bool { return strings.Contains(e.text, rt+".") }) {
		r.insert(r.Syntax.Name.End(), fmt.Sprintf("; import %s %q", rt, RuntimePath))
	}
	name := r.FileSet.File(r.Syntax.Pos()).Name()
	return "//line " + name + ":1:1\n" + r.takeRange(r.Syntax.FileStart, r.Syntax.FileEnd) + "\n" + r.trailer
}

// visit records the edits of node, after those of its children.
func (r *rewriter) visit(node ast.Node) {
	switch n := node.(type) {
	case *ast.FuncDecl:
		if r.recursive[n] {
			r.insert(n.Body.Lbrace+1, pollStmt)
		}
	case *ast.FuncLit:
		if r.containsCall(n.Body, dynamicCall) {
			r.insert(n.Body.Lbrace+1, pollStmt)
		}
	case *ast.ForStmt:
		r.insertLoopPoll(n.Body)
	case *ast.RangeStmt:
		r.rewriteRange(n)
	case *ast.BranchStmt:
		if n.Tok == token.GOTO { // goto may form a loop
			r.replace(n, "{ "+pollStmt+r.take(n)+" }")
		}
	case *ast.ExprStmt:
		r.insertCheckAfterCall(n)
	case *ast.AssignStmt:
		r.trackZones(n)
	case *ast.GoStmt:
		r.rewriteGo(n)
	case *ast.CallExpr:
		r.guardCallbacks(n)
		r.trackResource(n)
		r.exposeOperand(n)
		r.checkResults(n)
	case *ast.SelectorExpr:
		r.interceptFunc(n)
	case *ast.ValueSpec:
		r.internSentinelErrors(n)
	case *ast.Ident:
		r.exportValue(n)
	case *ast.TypeSpec:
		r.exportType(n)
	}
}

func (r *rewriter) insert(pos token.Pos, text string) {
	r.edits = append(r.edits, edit{pos, pos, text})
}

// replace replaces node by text, which must be built with take from the parts that are kept.
func (r *rewriter) replace(node ast.Node, text string) {
	r.edits = append(r.edits, edit{node.Pos(), node.End(), text + r.formatLineDirective(node.End())})
}

// take returns the edited text of node with its position, and removes those edits.
func (r *rewriter) take(node ast.Node) string {
	return r.formatLineDirective(node.Pos()) + r.takeRange(node.Pos(), node.End())
}

func (r *rewriter) takeRange(from, to token.Pos) string {
	var removedEdits []edit
	r.edits = slices.DeleteFunc(r.edits, func(e edit) bool {
		// An insertion at from belongs to the preceding token, such as the brace of a block.
		isInside := from <= e.from && from < e.to && e.to <= to
		if isInside {
			removedEdits = append(removedEdits, e)
		}
		return isInside
	})
	slices.SortStableFunc(removedEdits, func(a, b edit) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to)) })
	var text strings.Builder
	for _, e := range removedEdits {
		text.WriteString(r.getSource(from, e.from))
		text.WriteString(e.text)
		from = e.to
	}
	return text.String() + r.getSource(from, to)
}

func (r *rewriter) getSource(from, to token.Pos) string {
	return r.Text[from-r.Syntax.FileStart : to-r.Syntax.FileStart]
}

// formatLineDirective starts with a space, so that it cannot form a comment with a preceding slash.
func (r *rewriter) formatLineDirective(pos token.Pos) string {
	position := r.FileSet.Position(pos)
	return fmt.Sprintf(" /*line :%d:%d*/", position.Line, max(position.Column, 1))
}

// Package cover computes the statement coverage of a notebook and its local packages.
//
// ListStatements numbers the statements of a cell or a Go file in a deterministic traversal of its
// syntax tree. Packages lower and instrument insert one counter per index, the worker reports the
// indexes that executed, and a Profile maps them back to source ranges.
package cover

import (
	"go/ast"
	"go/token"

	"gotestcell/internal/analysis/parse"
)

// Statement is a statement that go test -cover would count.
type Statement struct {
	// Stmt is the node before which the counter is inserted.
	ast.Stmt
	// IsElseIf is true if Stmt is the if statement of an "else if".
	IsElseIf bool
	// Func is the enclosing function declaration, or nil.
	Func *ast.FuncDecl
}

// ListStatements returns the statements in topLevel and decls. Their order depends only on the source.
func ListStatements(topLevel []ast.Stmt, decls []ast.Decl) []Statement {
	var statements []Statement
	var enclosingFunc *ast.FuncDecl
	addStatements := func(list []ast.Stmt) {
		for _, stmt := range list {
			switch stmt = parse.SkipGotoLabels(stmt); stmt.(type) {
			case *ast.EmptyStmt, *ast.CaseClause, *ast.CommClause:
			default:
				statements = append(statements, Statement{Stmt: stmt, Func: enclosingFunc})
			}
		}
	}
	searchNode := func(root ast.Node) {
		for node := range ast.Preorder(root) {
			switch n := node.(type) {
			case *ast.BlockStmt:
				addStatements(n.List)
			case *ast.CaseClause:
				addStatements(n.Body)
			case *ast.CommClause:
				addStatements(n.Body)
			case *ast.IfStmt:
				if next, ok := n.Else.(*ast.IfStmt); ok {
					statements = append(statements, Statement{Stmt: next, IsElseIf: true, Func: enclosingFunc})
				}
			}
		}
	}
	searchNode(&ast.BlockStmt{List: topLevel})
	for _, decl := range decls {
		enclosingFunc, _ = decl.(*ast.FuncDecl)
		searchNode(decl)
	}
	return statements
}

// findHeaderEnd returns the position after the opening brace of the first block in s, or s.End() if
// it has no block.
func (s Statement) findHeaderEnd() token.Pos {
	for node := range ast.Preorder(s.Stmt) {
		if block, ok := node.(*ast.BlockStmt); ok {
			return block.Lbrace + 1
		}
	}
	return s.End()
}

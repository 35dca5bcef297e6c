package check

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// UnreadError is a variable to which a cell assigns an error result that it then does not read.
type UnreadError struct {
	Var *Def
	// DeclaredVarCount is that of the declaration that assigns the error, or 0 for an assignment
	// statement, whose value is still in Var when the cell ends.
	DeclaredVarCount int
}

// ListUnreadErrors is a liveness analysis of the cell's error variables. It visits the steps
// backward. A declaration or a top-level assignment kills a variable, and any other use makes it
// live. A variable that a function reads, or whose address is taken, is live throughout.
func (c *Cell) ListUnreadErrors() (unread []UnreadError) {
	if c.IsTransient || !slices.ContainsFunc(c.Deps, isErrorVar) {
		return nil
	}
	escaping := map[string]bool{}
	for _, decl := range c.Syntax.Decls {
		c.markErrorReads(decl, escaping)
	}
	for node := range ast.Preorder(&ast.BlockStmt{List: c.Syntax.Stmts}) {
		_, isLiteral := node.(*ast.FuncLit)
		if unary, ok := node.(*ast.UnaryExpr); isLiteral || (ok && unary.Op == token.AND) {
			c.markErrorReads(node, escaping)
		}
	}
	live := map[string]bool{}
	killed := map[string]bool{}
	isUnread := func(def *Def) bool { return !live[def.Key] && !escaping[def.Key] }
	for _, step := range slices.Backward(c.Steps) {
		for i, target := range step.Targets {
			if def := c.findErrorVar(target); def != nil {
				if isUnread(def) && c.isErrorResult(def, step.Values, i) {
					unread = append(unread, UnreadError{Var: def, DeclaredVarCount: step.DeclaredVarCount})
				}
				live[def.Key] = false
				killed[def.Key] = true
			}
		}
		for _, value := range step.Values {
			c.markErrorReads(value, live)
		}
		if step.Stmt == nil {
			continue
		}
		// Within a compound statement, any read may follow any assignment.
		topLevel, isAssignment := step.Stmt.(*ast.AssignStmt)
		if !isAssignment {
			c.markErrorReads(step.Stmt, live)
		}
		for _, def := range c.listAssignedErrors(step.Stmt) {
			if isUnread(def) && !killed[def.Key] {
				unread = append(unread, UnreadError{Var: def})
			}
		}
		if isAssignment {
			for _, target := range topLevel.Lhs {
				if def := c.findErrorVar(target); def != nil {
					live[def.Key] = false
					killed[def.Key] = true
				}
			}
			c.markErrorReads(topLevel, live)
		}
	}
	return unread
}

var errorType = types.Universe.Lookup("error").Type()

// findErrorVar returns the definition that node names, if it satisfies isErrorVar.
func (c *Cell) findErrorVar(node ast.Node) *Def {
	name, ok := node.(*ast.Ident)
	if !ok {
		return nil
	}
	if def := c.Uses[c.Info.ObjectOf(name)]; def != nil && isErrorVar(def) {
		return def
	}
	return nil
}

// isErrorVar reports whether def is a variable whose type is a pointer or an interface that implements error.
func isErrorVar(def *Def) bool {
	if def.Kind != Var {
		return false
	}
	typ := def.Object.Type()
	_, isPointer := typ.Underlying().(*types.Pointer)
	return (isPointer || types.IsInterface(typ)) && types.AssignableTo(typ, errorType)
}

// markErrorReads adds to keys each error variable that root uses other than as an assignment's target.
func (c *Cell) markErrorReads(root ast.Node, keys map[string]bool) {
	targets := map[ast.Node]bool{}
	for node := range ast.Preorder(root) {
		if assign, ok := node.(*ast.AssignStmt); ok {
			for _, target := range assign.Lhs {
				targets[target] = true
			}
		} else if def := c.findErrorVar(node); def != nil && !targets[node] {
			keys[def.Key] = true
		}
	}
}

// listAssignedErrors returns the variables to which stmt assigns an error result, outside function literals.
func (c *Cell) listAssignedErrors(stmt ast.Stmt) (defs []*Def) {
	ast.Inspect(stmt, func(node ast.Node) bool {
		if assign, ok := node.(*ast.AssignStmt); ok {
			for i, target := range assign.Lhs {
				if def := c.findErrorVar(target); def != nil && c.isErrorResult(def, assign.Rhs, i) {
					defs = append(defs, def)
				}
			}
		}
		_, isLiteral := node.(*ast.FuncLit)
		return !isLiteral
	})
	return defs
}

// isErrorResult reports whether def, the target at index, is assigned the result of an operation,
// as opposed to a sentinel or another error that the cell constructs.
func (c *Cell) isErrorResult(def *Def, values []ast.Expr, index int) bool {
	if len(values) == 0 || strings.HasPrefix(def.Name, "Err") {
		return false
	}
	value := values[min(index, len(values)-1)]
	if !types.Identical(def.Object.Type(), errorType) {
		// A single result of a concrete type is a constructor's.
		results, isTuple := c.Info.TypeOf(value).(*types.Tuple)
		if !isTuple || index != results.Len()-1 {
			return false
		}
	}
	return c.isOperationResult(value)
}

// isOperationResult reports whether the error expr is received, returned by an operation, or joins such errors.
func (c *Cell) isOperationResult(expr ast.Expr) bool {
	switch value := ast.Unparen(expr).(type) {
	case *ast.UnaryExpr:
		return value.Op == token.ARROW
	case *ast.CallExpr:
		fn, ok := FindCallee(c.Info, value).(*types.Func)
		if ok && fn.FullName() == "errors.Join" {
			return slices.ContainsFunc(value.Args, c.isOperationResult)
		}
		isConstructor := ok && fn.Pkg() != nil && (fn.Pkg().Name() == "errors" || fn.Name() == "Errorf")
		return !isConstructor && !c.Info.Types[value.Fun].IsType()
	}
	return false
}

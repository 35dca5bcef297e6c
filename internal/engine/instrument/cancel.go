package instrument

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/graph"
)

const (
	pollStmt           = rt + ".Poll(); "
	checkAfterCallStmt = rt + ".CheckCancelAfterCall(); "
)

// callKind classifies a call by its callee.
type callKind int

const (
	// nonBlockingCall is a conversion, a built-in, or a library call that neither blocks nor invokes a callback.
	nonBlockingCall callKind = iota
	// packageCall is a static call within the package.
	packageCall
	libraryCall
	// dynamicCall is a call of a func value or of an interface method.
	dynamicCall
)

func (p *Package) classifyCall(call *ast.CallExpr) callKind {
	if typed := p.Info.Types[call.Fun]; typed.IsType() || typed.IsBuiltin() {
		return nonBlockingCall
	}
	fn, _ := check.FindCallee(p.Info, call).(*types.Func)
	switch {
	case fn == nil || (fn.Signature().Recv() != nil && types.IsInterface(fn.Signature().Recv().Type())):
		return dynamicCall
	case fn.Pkg() == p.Types:
		return packageCall
	case libmodel.Lookup(fn).Has(libmodel.NonBlocking):
		return nonBlockingCall
	}
	return libraryCall
}

// containsCall reports whether body has a call of one of kinds.
func (p *Package) containsCall(body *ast.BlockStmt, kinds ...callKind) bool {
	for node := range ast.Preorder(body) {
		if call, ok := node.(*ast.CallExpr); ok && slices.Contains(kinds, p.classifyCall(call)) {
			return true
		}
	}
	return false
}

// findRecursiveFuncs returns the functions that may call themselves: those on a cycle of the static
// call graph, those with a dynamic call, and methods that a library function could call back.
func findRecursiveFuncs(pkg *Package) map[*ast.FuncDecl]bool {
	var decls []*ast.FuncDecl
	declByObject := map[types.Object]*ast.FuncDecl{}
	for _, file := range pkg.Files {
		for _, decl := range file.Syntax.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok && fn.Body != nil {
				decls = append(decls, fn)
				declByObject[pkg.Info.Defs[fn.Name]] = fn
			}
		}
	}
	callees := map[*ast.FuncDecl][]*ast.FuncDecl{}
	for _, decl := range decls {
		for node := range ast.Preorder(decl.Body) {
			name, _ := node.(*ast.Ident)
			if fn, ok := pkg.Info.Uses[name].(*types.Func); ok && declByObject[fn.Origin()] != nil {
				callees[decl] = append(callees[decl], declByObject[fn.Origin()])
			}
		}
	}
	recursive := map[*ast.FuncDecl]bool{}
	for _, component := range graph.Components(decls, func(decl *ast.FuncDecl) []*ast.FuncDecl { return callees[decl] }) {
		for _, decl := range component {
			isOnCycle := len(component) > 1 || slices.Contains(callees[decl], decl)
			mayBeCalledBack := decl.Recv != nil && decl.Name.IsExported() && pkg.containsCall(decl.Body, libraryCall)
			recursive[decl] = isOnCycle || mayBeCalledBack || pkg.containsCall(decl.Body, dynamicCall)
		}
	}
	return recursive
}

// markExemptChildren adds to r.isExempt each expression statement in a header, which must remain a
// single statement. It also fills r.isStatement.
func (r *rewriter) markExemptChildren(node ast.Node) {
	var header []ast.Stmt
	switch n := node.(type) {
	case *ast.ExprStmt:
		r.isStatement[ast.Unparen(n.X)] = true
	case *ast.GoStmt:
		r.isStatement[n.Call] = true
	case *ast.DeferStmt:
		r.isStatement[n.Call] = true
	case *ast.IfStmt:
		header = []ast.Stmt{n.Init}
	case *ast.SwitchStmt:
		header = []ast.Stmt{n.Init}
	case *ast.TypeSwitchStmt:
		header = []ast.Stmt{n.Init}
	case *ast.ForStmt:
		header = []ast.Stmt{n.Init, n.Post}
	case *ast.CallExpr:
		if transient := libmodel.FindTransientConversion(r.Info, n); transient != nil {
			r.isExempt[transient] = true
		}
	}
	for _, stmt := range header {
		if _, ok := stmt.(*ast.ExprStmt); ok {
			r.isExempt[stmt] = true
		}
	}
}

func (r *rewriter) insertLoopPoll(body *ast.BlockStmt) {
	r.insert(body.Lbrace+1, pollStmt)
	if r.containsCall(body, libraryCall, dynamicCall) {
		r.insert(body.Lbrace+1, checkAfterCallStmt)
	}
}

func (r *rewriter) rewriteRange(n *ast.RangeStmt) {
	switch r.Info.TypeOf(n.X).Underlying().(type) {
	case *types.Slice, *types.Array, *types.Pointer, *types.Map:
		if !r.containsCall(n.Body, packageCall, libraryCall, dynamicCall) && !containsRangeLoop(n.Body) {
			return // the length bounds the time
		}
	}
	r.insertLoopPoll(n.Body)
}

// containsRangeLoop ignores other for statements, which always poll.
func containsRangeLoop(body *ast.BlockStmt) bool {
	for node := range ast.Preorder(body) {
		if _, ok := node.(*ast.RangeStmt); ok {
			return true
		}
	}
	return false
}

// insertCheckAfterCall adds a cancellation check after a library call.
func (r *rewriter) insertCheckAfterCall(n *ast.ExprStmt) {
	call, ok := ast.Unparen(n.X).(*ast.CallExpr)
	if !ok || r.classifyCall(call) != libraryCall {
		return
	}
	cancelCheck := FormatCheckAfterCall(r.Info, rt, call, func(mutex ast.Expr) string {
		text := r.take(mutex)
		r.replace(mutex, text)
		return text
	})
	r.replace(n, r.take(n)+cancelCheck)
}

// checkResults checks for cancellation before the results of call are used, if those may report an aborted wait.
func (r *rewriter) checkResults(call *ast.CallExpr) {
	kind := r.classifyCall(call)
	if (kind != libraryCall && kind != dynamicCall) || r.isStatement[call] {
		return
	}
	fn, _ := check.FindCallee(r.Info, call).(*types.Func)
	if !libmodel.BooleanReaders.Contains(fn) && (!ReturnsError(r.Info, call) || libmodel.Lookup(fn).Has(libmodel.Pure)) {
		return
	}
	wrapper := "After"
	if tuple, isTuple := r.Info.TypeOf(call).(*types.Tuple); isTuple {
		if tuple.Len() > maxWrappedResultCount {
			return
		}
		wrapper += strconv.Itoa(tuple.Len())
	}
	r.replace(call, rt+"."+wrapper+"("+r.take(call)+")")
}

// maxWrappedResultCount is the number of parameters of the last of rt.After, rt.After2 and so on.
const maxWrappedResultCount = 4

// ReturnsError reports whether the last result of call is an error.
func ReturnsError(info *types.Info, call *ast.CallExpr) bool {
	last := info.TypeOf(call)
	if tuple, isTuple := last.(*types.Tuple); isTuple && tuple.Len() > 0 {
		last = tuple.At(tuple.Len() - 1).Type()
	}
	return last == types.Universe.Lookup("error").Type()
}

// FormatCheckAfterCall returns the text that follows the statement call, and checks for cancellation. rt is
// the import name of RuntimePath.
//
// A goroutine that exited between a Lock and its deferred Unlock would leave the mutex locked. So the check
// after a Lock unlocks first, and is omitted if the mutex cannot be evaluated twice.
func FormatCheckAfterCall(info *types.Info, rt string, call *ast.CallExpr, formatExpr func(ast.Expr) string) string {
	fn, _ := check.FindCallee(info, call).(*types.Func)
	selector, isSelector := ast.Unparen(call.Fun).(*ast.SelectorExpr)
	if fn == nil || fn.Signature().Recv() == nil || (fn.Name() != "Lock" && fn.Name() != "RLock") {
		return "; " + rt + ".CheckCancelAfterCall()"
	}
	if !isSelector || len(call.Args) > 0 || !IsPure(selector.X) {
		return ""
	}
	name := strings.Replace(fn.Name(), "Lock", "Unlock", 1)
	unlock, _, _ := types.LookupFieldOrMethod(info.TypeOf(selector.X), true, nil, name)
	if !libmodel.LockerUnlocks.Contains(unlock) {
		return ""
	}
	return fmt.Sprintf("; if %s.IsCanceled() { %s.%s(); %[1]s.Goroutines.Check() }", rt, formatExpr(selector.X), name)
}

// IsPure reports whether the evaluation of expr has no side effect.
func IsPure(expr ast.Expr) bool {
	for node := range ast.Preorder(expr) {
		switch node.(type) {
		case *ast.Ident, *ast.SelectorExpr, *ast.IndexExpr, *ast.BasicLit, *ast.BinaryExpr, *ast.StarExpr, *ast.ParenExpr:
		default:
			return false
		}
	}
	return true
}

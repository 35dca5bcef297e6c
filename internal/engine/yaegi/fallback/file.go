// Package fallback generates source for yaegi when it must run every cell, declarations included.
//
// It is a source-to-source rewrite that stays close to the original, so the results include yaegi's
// bugs. One interpreter persists for the worker's lifetime. It cannot redefine a name, so each version
// of a declaration is renamed with a hash of its symbol and its reachable methods. A worklist emits
// the transitive dependencies that the interpreter lacks. Variables are pointers into the worker's
// table, and closures and methods call functions through late-bound variables.
package fallback

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/engine/lower"
	"gotestcell/internal/graph"
	"gotestcell/internal/symbol"
	"gotestcell/internal/wire"
)

var host = symbol.Name("host")

// Interpreter is the kernel's record of the declarations in the worker's interpreter. The zero value
// is an empty interpreter.
type Interpreter struct {
	declared map[string]bool
	// hooks maps a function's slot to the variables through which late-bound code calls it.
	hooks     map[string][]string
	fileCount int
}

// A File holds the declarations that the interpreter lacks for one job.
type File struct {
	wire.File
	interpreter *Interpreter
	ns          *check.Namespace

	names    map[*check.Def]string
	seen     map[string]bool
	worklist []*check.Def
	hooks    map[string]*check.Def

	source, entry strings.Builder
	// origins maps the segments of source to notebook positions, in line order.
	origins   []origin
	lineCount int
}

type origin struct {
	line int
	from token.Position
}

// GenerateFile returns the file for job, or nil if there is nothing to run. job.Replacements may list
// any functions that have changed.
func (in *Interpreter) GenerateFile(job lower.Job) *File {
	f := &File{
		interpreter: in, ns: job.Namespace, File: wire.File{Imports: map[string]string{host: wire.HostPath}},
		names: map[*check.Def]string{}, seen: map[string]bool{}, hooks: map[string]*check.Def{},
	}
	in.fileCount++
	f.Entry = symbol.Name("enter", strconv.Itoa(in.fileCount))
	f.addSource(token.Position{}, "package main")
	if job.Cell != nil {
		f.emitCellBody(job.Cell)
	}
	for _, def := range job.Replacements {
		if hooks := in.hooks[def.Slot]; len(hooks) > 0 && slices.Contains(hooks, f.getHookName(def)) {
			f.declareHook(def)
		}
	}
	for _, def := range job.Defs {
		if def.Kind == check.Func && !def.IsGeneric() {
			fmt.Fprintf(&f.entry, "%s.Func(%q, %s)\n", host, def.Symbol, f.requireDef(def))
		} else if def.Kind == check.Var {
			f.requireDef(def)
		}
	}
	for ; len(f.worklist) > 0; f.worklist = f.worklist[1:] {
		f.emitDeclaration(f.worklist[0])
	}
	if f.entry.Len() == 0 {
		return nil
	}
	f.addSource(token.Position{}, "func "+f.Entry+"() {\n"+f.entry.String()+"}")
	f.Source = f.source.String()
	return f
}

// MarkLoaded records that the interpreter has accepted the file.
func (f *File) MarkLoaded() {
	in := f.interpreter
	if in.declared == nil {
		in.declared = map[string]bool{}
		in.hooks = map[string][]string{}
	}
	for name, def := range f.hooks {
		if !in.declared[name] {
			in.declared[name] = true
			in.hooks[def.Slot] = append(in.hooks[def.Slot], name)
		}
	}
	for name := range f.seen {
		in.declared[name] = true
	}
}

var errorPositionPattern = regexp.MustCompile(`^(?:_\.go:)?(\d+):\d+: `)

// FormatError rewrites an error message of the interpreter to refer to a position in the notebook.
func (f *File) FormatError(message string) string {
	const prefix = "yaegi cannot run this, though it is valid Go: "
	message = strings.Replace(message, "undefined: "+rangeOverFunc, "it cannot range over a function", 1)
	match := errorPositionPattern.FindStringSubmatch(message)
	if match == nil {
		return prefix + message
	}
	line, _ := strconv.Atoi(match[1])
	location := ""
	for _, segment := range f.origins {
		if segment.line <= line && segment.from.IsValid() {
			location = fmt.Sprintf("%s:%d: ", segment.from.Filename, segment.from.Line+line-segment.line)
		} else if segment.line <= line {
			location = ""
		}
	}
	return location + prefix + message[len(match[0]):]
}

func (f *File) addSource(from token.Position, text string) {
	f.origins = append(f.origins, origin{f.lineCount + 1, from})
	f.lineCount += strings.Count(text, "\n") + 1
	f.source.WriteString(text + "\n")
}

// getVersionedName returns a name that identifies def and the bodies of all methods reachable from it.
func (f *File) getVersionedName(def *check.Def) string {
	if f.names[def] == "" {
		var methods []string
		for _, reached := range graph.Reach([]*check.Def{def}, f.listDependencies) {
			if reached.Kind == check.Method {
				methods = append(methods, reached.Symbol)
			}
		}
		slices.Sort(methods)
		base, _, _ := strings.Cut(def.Symbol, symbol.Mark)
		f.names[def] = symbol.Name(base, append(slices.Compact(methods), def.Symbol)...)
	}
	return f.names[def]
}

func (f *File) listDependencies(def *check.Def) []*check.Def {
	return f.ns.FindLatestDef(def).Dependencies()
}

// requireDef queues the declaration of the variable, function or type def, and returns its name.
func (f *File) requireDef(def *check.Def) string {
	def = f.ns.FindLatestDef(def)
	name := f.getVersionedName(def)
	if !f.seen[name] {
		f.seen[name] = true
		f.worklist = append(f.worklist, def)
	}
	return name
}

func (f *File) emitDeclaration(def *check.Def) {
	name := f.getVersionedName(def)
	if def.Kind == check.Var { // it may have been freed and reallocated since it was declared
		fmt.Fprintf(&f.entry, "%s.Var(%q, %q, &%s)\n", host, def.Storage.ID, def.Symbol, name)
	}
	c := f.newRewriter(&def.TypedSyntax)
	texts := map[*check.Def]string{}
	methods := slices.DeleteFunc(slices.Clone(def.Methods), (*check.Def).IsGenericMethod) // declared on use, as functions
	switch def.Kind {
	case check.Var:
		texts[def] = "var " + name + " *" + f.formatType(def.Object.Type())
	case check.Type:
		texts[def] = "type " + c.rewriteNode(def.Node)
		for _, method := range methods {
			texts[method] = f.newRewriter(&method.TypedSyntax).rewriteFunc(method)
		}
	default:
		texts[def] = c.rewriteFunc(def)
	}
	if f.interpreter.declared[name] {
		return
	}
	for _, part := range append([]*check.Def{def}, methods...) {
		f.addSource(part.Syntax.Position(part.Pos), texts[part])
	}
}

// declareHook returns the name of a variable that always holds the latest version of the function def.
func (f *File) declareHook(def *check.Def) string {
	name := f.getHookName(def)
	if f.hooks[name] == nil {
		f.hooks[name] = def
		if !f.interpreter.declared[name] {
			f.addSource(token.Position{}, "var "+name+" "+f.formatType(def.Object.Type()))
		}
		fmt.Fprintf(&f.entry, "%s = %s\n", name, f.requireDef(def))
	}
	return name
}

func (f *File) getHookName(def *check.Def) string {
	return symbol.Name("hook", def.Slot, f.formatType(def.Object.Type()))
}

func (f *File) formatType(typ types.Type) string {
	text, _ := f.ns.FormatType(typ, f.formatTypeName)
	return text
}

func (f *File) formatTypeName(name *types.TypeName) string {
	if def := f.ns.LookupTypeDef(name); def != nil {
		return f.requireDef(def)
	}
	if name.Pkg() != f.ns.Package() {
		return f.formatQualifiedName(name)
	}
	return name.Name()
}

func (f *File) formatQualifiedName(object types.Object) string {
	alias := symbol.Name(object.Pkg().Name(), object.Pkg().Path())
	f.Imports[alias] = object.Pkg().Path()
	return alias + "." + object.Name()
}

func (f *File) emitCellBody(cell *check.Cell) {
	c := f.newRewriter(&cell.TypedSyntax)
	name := symbol.BodyName + strings.TrimPrefix(f.Entry, "enter")
	texts := make([]string, len(cell.Steps))
	for i, step := range cell.Steps {
		if cell.Result != nil && i == len(cell.Steps)-1 {
			texts[i] = c.rewriteResult(cell)
		} else {
			texts[i] = c.rewriteStep(step)
		}
	}
	f.addSource(token.Position{}, "func "+name+"() {")
	for i, step := range cell.Steps {
		position := cell.Syntax.Position(step.Pos)
		f.Positions = append(f.Positions, wire.Frame{Function: "main." + symbol.BodyName, File: position.Filename, Line: position.Line})
		f.addSource(position, fmt.Sprintf("%s.At(%d); %s", host, i, texts[i]))
	}
	f.addSource(token.Position{}, "}")
	fmt.Fprintf(&f.entry, "%s.Body(%s)\n", host, name)
}

func (c *rewriter) rewriteStep(step check.Step) string {
	switch expr, _ := step.Stmt.(*ast.ExprStmt); {
	case expr != nil && !c.mayBlock(expr.X):
		if typed := c.Info.Types[expr.X]; typed.Value != nil || typed.IsNil() {
			return ""
		}
		return "_ = " + c.rewriteNode(expr.X)
	case step.Stmt != nil:
		return c.rewriteStatement(step.Stmt)
	case step.Call != nil:
		return c.requireDef(step.Call) + "()"
	case step.Magic > 0:
		return fmt.Sprintf("%s.Magic(%d)", host, step.Magic-1)
	}
	var targets []ast.Expr
	for _, target := range step.Targets {
		targets = append(targets, target)
	}
	return fmt.Sprintf("%s; %s.SetDeclaredCount(%d)", c.formatAssignment(targets, step.Type, step.Values), host, step.DeclaredVarCount)
}

func (c *rewriter) rewriteResult(cell *check.Cell) string {
	result := cell.Result
	if result.Text != "" {
		return ""
	}
	names := makeTempNames(len(result.Types))
	resultArgs := slices.Clone(names)
	for i, typ := range result.Types {
		resultArgs[i] = c.formatResultArg(names[i], typ)
	}
	value := c.rewriteNode(result.Expr)
	if constant := c.Info.Types[result.Expr].Value; constant != nil {
		value = c.formatConstant(constant, result.Types[0])
	}
	// A value that yaegi receives from a channel has no address until it is copied.
	return fmt.Sprintf("{ %s := %s; %s.CheckCancelAfterCall(); { %[1]s := %[1]s; %[3]s.Result(%s) } }", strings.Join(names, ", "), value, host, strings.Join(resultArgs, ", "))
}

// formatResultArg returns the argument that passes the result variable name by address, with the text
// of its Error or String method if the notebook declares one: only yaegi can call that method.
func (c *rewriter) formatResultArg(name string, typ types.Type) string {
	for _, method := range []string{"Error", "String"} {
		fn, _, _ := types.LookupFieldOrMethod(typ, false, c.ns.Package(), method)
		if fn == nil || fn.Pkg() != c.ns.Package() || fn.Type().String() != "func() string" {
			continue
		}
		describe := fmt.Sprintf("return %s.%s()", name, method)
		if types.AssignableTo(types.Typ[types.UntypedNil], typ) {
			describe = fmt.Sprintf("if %s == nil { return %q }; %s", name, "nil", describe)
		}
		return fmt.Sprintf("%s.Described(&%s, func() string { %s }())", host, name, describe)
	}
	if named, ok := types.Unalias(typ).(*types.Named); types.IsInterface(typ) && (!ok || named.Obj().Pkg() == c.ns.Package()) {
		return fmt.Sprintf("%s.Boxed(&%s, %[2]s)", host, name)
	}
	return "&" + name
}

package history

import (
	"go/ast"
	"go/types"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/fingerprint"
)

// FileWrite is an observed write to a file, with what is needed to decide whether repeating it
// would lose or duplicate data.
type FileWrite struct {
	Path string
	// Replaces is true if the execution truncated the file without reading it first. After is then
	// the content fingerprint when the execution ended.
	Replaces bool
	After    fingerprint.File
	// StampBefore is wire.StampFile before the write. It is set if Replaces is false.
	StampBefore string
}

// OutputNames describes the paths of the files that code may write, as far as its source shows them.
type OutputNames struct {
	// Literals are the string constants in the path expressions.
	Literals []string
	// Sources are the versions of the variables in the path expressions.
	Sources []*Version
	// Removes is true if the code may delete or rename a file.
	Removes bool
}

// AddOutputNames records that the execution may write the files that names describes.
func (e *Execution) AddOutputNames(names OutputNames) {
	if e.OutputNames == nil {
		e.OutputNames = &OutputNames{}
	}
	e.OutputNames.Literals = append(e.OutputNames.Literals, names.Literals...)
	e.OutputNames.Sources = append(e.OutputNames.Sources, names.Sources...)
	e.OutputNames.Removes = e.OutputNames.Removes || names.Removes
}

// code is a statement block or a function declaration, with its type information.
type code struct {
	typed *check.TypedSyntax
	root  ast.Node
}

func listFunctionCode(funcs []*check.Def) []code {
	var list []code
	for _, def := range funcs {
		if def.FuncDecl() != nil && def.Info != nil {
			list = append(list, code{&def.TypedSyntax, def.Node})
		}
	}
	return list
}

// addFileNames records the literals in the code that segment can run, and the paths that it may
// write. access is its file access, which includes that of stored closures and open handles.
func (l *Log) addFileNames(execution *Execution, segment *Segment, access libmodel.FileAccess, runnable []code) {
	var literals []string
	for _, part := range runnable {
		literals = append(literals, FindStrings(part.typed, part.root)...)
	}
	execution.Literals = append(execution.Literals, literals...)
	if access&libmodel.WritesFiles == 0 {
		return
	}

	names := OutputNames{Removes: access&libmodel.RemovesFiles != 0}
	var visibleAccess libmodel.FileAccess
	hasComputedPath := false
	for _, part := range runnable {
		for node := range ast.Preorder(part.root) {
			call, isCall := node.(*ast.CallExpr)
			if !isCall {
				continue
			}
			callAccess, paths := libmodel.LookupFileAccess(part.typed.Info, call)
			if callAccess&libmodel.WritesFiles == 0 {
				continue
			}
			visibleAccess |= callAccess
			if len(paths) == 0 {
				paths = listStringArguments(part.typed.Info, call)
			}
			for _, path := range paths {
				hasComputedPath = l.addPathExpression(execution, &names, part.typed, path) || hasComputedPath
			}
		}
	}
	hasHiddenWrite := access&^(visibleAccess|libmodel.ReadsFiles) != 0
	if hasComputedPath || hasHiddenWrite {
		names.Literals = append(names.Literals, literals...)
		for _, read := range execution.Reads {
			if read.Version != nil && read.Kind != PackageState {
				names.Sources = append(names.Sources, read.Version)
			}
		}
	}
	segment.OutputNames = &names
	execution.AddOutputNames(names)
}

// listStringArguments returns the arguments of call that can be paths, for a function without a model.
func listStringArguments(info *types.Info, call *ast.CallExpr) []ast.Expr {
	var arguments []ast.Expr
	for _, argument := range call.Args {
		if hasBasicInfo(info.TypeOf(argument), types.IsString) {
			arguments = append(arguments, argument)
		}
	}
	return arguments
}

// addPathExpression adds the constants and notebook variables in path to names. It reports whether
// path also depends on a local variable or a function result, whose source is unknown.
func (l *Log) addPathExpression(execution *Execution, names *OutputNames, typed *check.TypedSyntax, path ast.Expr) (isComputed bool) {
	names.Literals = append(names.Literals, FindStrings(typed, path)...)
	for node := range ast.Preorder(path) {
		ident, _ := node.(*ast.Ident)
		object := typed.Info.Uses[ident]
		variable, _ := object.(*types.Var)
		switch def := typed.Uses[object]; {
		case variable != nil && (variable.IsField() || hasBasicInfo(variable.Type(), types.IsNumeric)):
		case def != nil && def.Kind == check.Var && execution.locals[def.Storage.ID] == nil:
			names.Sources = append(names.Sources, l.StorageVersions(def.Storage.ID)...)
		case variable != nil || (def != nil && def.FuncDecl() != nil):
			isComputed = true
		}
	}
	return isComputed
}

func hasBasicInfo(typ types.Type, info types.BasicInfo) bool {
	if typ == nil {
		return false
	}
	basic, isBasic := typ.Underlying().(*types.Basic)
	return isBasic && basic.Info()&info != 0
}

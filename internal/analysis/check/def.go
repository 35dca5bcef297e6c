// Package check type-checks a cell incrementally with go/types, and resolves its identifiers.
//
// A Namespace is a layered symbol table that maps keys to immutable definitions (Def), with a
// reverse dependency index. Check writes to a new layer, which the caller commits or discards:
//
//  1. Bind the cell's imports and declarations as unchecked definitions.
//  2. Invalidate the transitive dependents of each rebound key.
//  3. Check signatures, one strongly connected component at a time, in topological order.
//  4. Check the statements as a function body. Their top-level variables become definitions.
//  5. Check the function bodies. An error in an earlier cell's function marks that definition and
//     its callers invalid, and does not reject this cell.
//  6. Sort the variable initializers as the compiler does.
//  7. Name each definition by a Merkle hash of its content and its dependencies, so that equal
//     symbols denote equal code.
//
// Each go/types pass has only the free identifiers of its declarations in scope. The cost is
// therefore proportional to the cell and its dependents, and independent of the notebook's size.
package check

import (
	"go/ast"
	"go/token"
	"go/types"

	"gotestcell/internal/analysis/parse"
)

// Kind is the category of a definition.
type Kind int

// The kinds of definition.
const (
	Var Kind = iota
	Const
	Type
	Func
	Method
	Import
)

func (k Kind) String() string {
	return [...]string{"var", "const", "type", "func", "method", "import"}[k]
}

// LastResult is the name of the variable that holds the last result.
const LastResult = "_"

// Def is one version of a notebook name. It is immutable after its check returns: a redefinition
// creates new Defs for the name and its dependents, and the old Defs remain valid for values of the
// old types.
type Def struct {
	Kind Kind
	// Name is the identifier in the source; "T.m" for a method.
	Name string
	// Key is Name, prefixed with IsolatedScope.ID if the name is private to that scope, and followed
	// by shadowSuffix for a variable that shadows a type or function.
	Key string
	// Object is nil for a package import, and if Err is an error in the declaration's signature.
	Object types.Object
	// Pos is the position of the name in Syntax.
	Pos token.Pos
	// Node is an *ast.FuncDecl, an *ast.TypeSpec, a constant's *ast.GenDecl, or nil.
	Node ast.Node
	TypedSyntax

	// Symbol is the name in generated code. It includes a hash: of a function's source and
	// transitive callees, of a type's layout and method signatures, or of a variable's name and
	// type.
	Symbol string
	// CodeHash is like the hash in Symbol, but omits the method sets that the code cannot observe. Functions with
	// equal code hashes are interchangeable.
	CodeHash string
	// Err is non-nil if the definition is invalid.
	Err *DefError

	// Layout is the hash of a type without its methods. Values can migrate between types with equal
	// layouts.
	Layout string
	// Methods are the methods of a type. Receiver is the receiver base type of a method.
	Methods  []*Def
	Receiver *Def

	// Slot identifies the indirection cell shared by all versions of a function with compatible
	// signatures. It is empty for a function that must be called directly; see hasUintptrEscapes.
	Slot      string
	Recursive bool

	// Storage is the memory of a variable.
	Storage *Storage
	// TypeSource is set for a variable whose type is not denotable in source.
	TypeSource *TypeSource

	// Path is the import path of an import, or of the package that a variable shadows.
	Path string

	source *declSource
	owner  *IsolatedScope
	// declaration is shared by equivalent definitions. It is nil for an import.
	declaration *Declaration
}

// TypedSyntax is a syntax tree with its type information.
type TypedSyntax struct {
	Syntax *parse.File
	Info   *types.Info
	// Uses maps each referenced notebook object, including methods, to its definition.
	Uses map[types.Object]*Def
	// Deps are the values of Uses, in order of first reference.
	Deps []*Def
	// Unused holds the positions of the variables and labels that the compiler would reject as
	// unused.
	Unused map[token.Pos]bool
}

// Storage identifies a variable's memory in the worker. Versions of a variable whose types have
// equal layouts share it. Its flags are monotonic: they change only from false to true.
type Storage struct {
	ID string
	// Captured is true if a function or closure refers to the variable.
	Captured bool
	// Escapes is true if the variable's address is taken or a function assigns to it, so that it can
	// change without a top-level assignment.
	Escapes bool
}

// TypeSource is an initializer from which the compiler can infer a variable's type.
type TypeSource struct {
	*TypedSyntax
	Value ast.Expr
	// Index is the variable's index among the Count values of Value.
	Index, Count int
}

// DefError is the reason that a definition is invalid.
type DefError struct {
	// Cause is the name of the definition that contains the error. Its dependents share the
	// DefError.
	Cause string
	// Reason is the error message without its subject, which is Cause.
	Reason string
}

// FormatError returns the error message of an invalid definition. d.Err must not be nil.
func (d *Def) FormatError() string {
	if d.Err.Cause == d.Name {
		return d.Name + " " + d.Err.Reason
	}
	return d.Name + " needs " + d.Err.Cause + ", which " + d.Err.Reason
}

// FuncDecl returns the declaration of a function or method, and nil for other kinds.
func (d *Def) FuncDecl() *ast.FuncDecl {
	fn, _ := d.Node.(*ast.FuncDecl)
	return fn
}

// IsGeneric reports whether the function or method has type parameters, its receiver's included.
func (d *Def) IsGeneric() bool {
	fn, ok := d.Object.(*types.Func)
	return ok && fn.Signature().TypeParams().Len()+fn.Signature().RecvTypeParams().Len() > 0
}

// IsGenericMethod reports whether d is a method that declares type parameters of its own.
func (d *Def) IsGenericMethod() bool {
	return d.Kind == Method && d.FuncDecl().Type.TypeParams != nil
}

// Dependencies returns the definitions that must be compiled together with d.
func (d *Def) Dependencies() []*Def {
	deps := append(d.Deps[:len(d.Deps):len(d.Deps)], d.Methods...)
	if d.Receiver != nil {
		deps = append(deps, d.Receiver)
	}
	if d.TypeSource != nil {
		deps = append(deps, d.TypeSource.Deps...)
	}
	return deps
}

// declSource is the name resolution context needed to check a declaration again.
type declSource struct {
	imports []importBinding
	// refs maps each notebook name that the declaration refers to to its key. It is nil before the
	// first check.
	refs map[string]string
	// bindings replaces refs for a function literal, which may keep a superseded definition.
	bindings map[string]*Def
	// receiver is the key of a method's receiver base type.
	receiver string
	// renames maps each identifier that refers to a mangled method to the new name; see
	// mangleMethods.
	renames map[*ast.Ident]string
}

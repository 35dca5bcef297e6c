package wire

import "reflect"

// Interpret runs a cell in yaegi, unless the worker rejects it before any of it has run.
const Interpret Op[InterpretRequest, InterpretReply] = "interpret"

// InterpretRequest is a cell for yaegi.
type InterpretRequest struct {
	Run     RunRequest
	Program *Program
	// ValidateOnly checks whether the worker accepts Program, and runs nothing.
	ValidateOnly bool
}

// InterpretReply has an Outcome, or the RejectReason why nothing was run.
type InterpretReply struct {
	Outcome      Outcome
	RejectReason string
	// PanicStack is set if the rejection was caused by a panic in the worker, which is a bug.
	PanicStack string
}

// Program is the body of a function, in which Tn is the nth type and Vn the nth binding. It has one
// statement or brace of a block per line, and no declaration or string literal.
type Program struct {
	Source   string
	Types    []Type
	Bindings []Binding
	// Positions are the source positions that At indexes.
	Positions []Frame
	// Loops must have a low estimated cost, or the program is rejected.
	Loops []Loop
}

// Type is a named type, a basic type, or a composite of earlier elements of Program.Types.
type Type struct {
	Kind reflect.Kind
	// Name is a member of the package Path. If Path is empty, it is a notebook symbol or "error".
	Path, Name string
	// Components are indexes of types: the element type, after the key type for a map; or the
	// parameter types followed by the result types.
	Components []int
	// Len is the length of an array, or the number of parameters.
	Len int
	// Underlying, if not 0, is 1 + the index of a type that a named one must be assignable to.
	Underlying int
}

// BindingKind classifies a Binding.
type BindingKind int

// The kinds up to LibraryVar are bound as pointers, and the others as functions.
const (
	// Temporary is initialized to Binding.Constant, or else to the zero value.
	Temporary BindingKind = iota
	NotebookVar
	LibraryVar
	NotebookFunc
	LibraryFunc
	// Method takes its receiver as its first argument.
	Method
	// Field maps a pointer to a struct to a pointer to its field number Binding.Index.
	Field
)

// Binding is a variable or function in the worker that a program refers to.
type Binding struct {
	Kind BindingKind
	Type int
	// Path and Name identify a package member. For a notebook definition, they are its storage id and
	// its symbol.
	Path, Name string
	Index      int
	// Constant is a string's bytes, or any other value as fmt prints it.
	Constant []byte
}

// Loop estimates the cost of a loop: Statements multiplied by the iteration counts of the loop and of
// its enclosing loops.
type Loop struct {
	Statements    int
	Iterations    []IterationCount
	PositionIndex int
}

// IterationCount is Count or, if Count is negative, the initial length or value of the variable with
// the index Binding.
type IterationCount struct{ Count, Binding int }

// With --engine yaegi, one persistent interpreter runs every cell.
const (
	// Declare evaluates a file. The reply is the interpreter's error message, or "".
	Declare Op[File, string] = "declare"
	// RunDeclared runs the body of the most recently declared file.
	RunDeclared Op[RunRequest, Outcome] = "run declared"
)

// File is Go source for the persistent interpreter.
type File struct {
	// Imports maps the package names in Source to import paths.
	Imports map[string]string
	Source  string
	// Entry is the function that registers the file's declarations with the worker. It runs none of
	// them.
	Entry string
	// Positions are the source positions that At indexes.
	Positions []Frame
}

// HostPath is the import path of the worker functions that a File calls.
const HostPath = "gotestcell/host"

// RegisterDebugHandlers has the effect of initializing the package of DebugHandlerPatterns with the
// given path. yaegi's symbol tables link those packages into the worker, which removes their handlers
// until a cell imports them.
const RegisterDebugHandlers Op[string, None] = "register debug handlers"

// DebugHandlerPatterns maps an import path to the pattern that the package adds to
// http.DefaultServeMux when it is initialized.
var DebugHandlerPatterns = map[string]string{"expvar": "GET /debug/vars", "net/http/pprof": "GET /debug/pprof/"}

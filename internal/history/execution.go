package history

import (
	"slices"
	"strconv"
	"time"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/fingerprint"
)

// Kind is the kind of a Resource.
type Kind uint8

// The kinds of resource, each with the meaning of its Name.
const (
	Variable            Kind = iota // a key in the namespace
	Heap                            // the number of an alias class
	Definition                      // the key of a constant, type, function, method or import
	File                            // an absolute path
	EnvironmentVariable             // the variable's name
	PackageState                    // the import path of a package with mutable variables
	LocalPackage                    // the import path of a package whose source can be edited
	Module                          // the import path of a package in a versioned module
)

func (k Kind) String() string {
	return [...]string{"variable", "heap", "definition", "file", "environment", "state", "package", "module"}[k]
}

// Resource is anything that an execution can read, write or declare.
type Resource struct {
	Kind Kind
	Name string
}

// Version is the value of a resource after one write.
type Version struct {
	Resource
	Writer *Execution
	// Previous is the version that the write updated, or nil if it replaced the whole value.
	Previous *Version
	// IsDeclaration is true if the write declared the variable or definition.
	IsDeclaration bool
	// IsExplicit is true for package state that the source sets, as opposed to state that a library
	// function is only assumed to modify.
	IsExplicit bool

	// class is nil unless Kind is Heap.
	class *aliasClass
}

// ReadMode is how certain a Read is.
type ReadMode uint8

// The read modes.
const (
	// Executed means that the statements use the value or run the code.
	Executed ReadMode = iota
	// Possible means that the statements only assign the variable, or use it only in a closure
	// that they do not call or in a possible target of a dynamic call.
	Possible
	// Referenced means that the source refers to the name, so that it is needed to compile the cell
	// or to call the cell's functions and closures later.
	Referenced
)

// Read is a use-def edge.
type Read struct {
	// Resource is a variable even if Version is that of a heap which the variable points into.
	Resource
	// Version is nil if no execution in the log wrote the resource.
	Version *Version
	Mode    ReadMode
	// Def is set if the read is of a name, which is late-bound, and not of a value.
	Def *check.Declaration
	// ViaDynamicCall is as in effects.Use: the cell does not name the variable, nor a function that does.
	ViaDynamicCall bool
}

// Input is a resource outside the notebook, with its fingerprint when it was read. Path holds the
// resource's name.
type Input struct {
	ResourceKind Kind
	fingerprint.File
}

// Resource returns the resource that was read.
func (i Input) Resource() Resource { return Resource{i.ResourceKind, i.Path} }

// Execution is one run of a cell.
type Execution struct {
	// Index increases with each execution. Count is the n of In[n], which may repeat.
	Index, Count int
	// CellID is empty if the front end sends none.
	CellID string
	// Code is the cell's source, and Hash is its fingerprint.HashCell.
	Code, Hash string
	EndedAt    time.Time
	// Failed is true if the cell ended with an error other than a test failure.
	Failed bool

	Reads []Read
	// Writes include the declarations.
	Writes []*Version
	// Removals are the declarations that %rm removed.
	Removals []*Version
	// Unchanged holds the keys of the variables that the execution could have changed, but whose
	// digests were equal before and after it.
	Unchanged map[string]bool

	// Inputs are the external resources that it was observed to read. DeclaredInputs are the files
	// of its //testcell:input directives.
	Inputs, DeclaredInputs []Input
	// FileWrites are the files that it was observed to write.
	FileWrites []FileWrite
	// Literals are its string constants and magic arguments, any of which may name a file.
	Literals []string
	// OutputNames is nil unless its source shows that it may write files.
	OutputNames *OutputNames

	// SourceFiles are the files whose code it ran, and CreatedPaths those that it opened with os.Create.
	SourceFiles  []Input
	CreatedPaths []string
	// DynamicUses are the functions and variables that it can use through
	// library code. StateReads is the package state that it can read.
	DynamicUses []*check.Def
	StateReads  []libmodel.State

	// AsyncKeys are the keys of the variables that its goroutines can access.
	AsyncKeys []string

	// ChangesProcess is true if it changes state that any later code may read implicitly.
	ChangesProcess bool
	// IsUnchecked is true if static analysis could not type-check the cell.
	IsUnchecked bool

	// Segments are its Go segments that ran, in order.
	Segments []*Segment
	// ReplayedLines are the line numbers of the magics that a replay runs again.
	ReplayedLines []int
	// MutatingLines are those of the magics that wrote variables outside a segment, as %timeit can. A
	// replay runs them only if it needs the execution. UnloggedWriteCount is the number of such writes.
	MutatingLines      []int
	UnloggedWriteCount int
	// HasProcessMagic is true if one of those magics has an effect of its own, as %env and %rm have.
	HasProcessMagic bool
	// OmittedLineCount is the number of leading lines that a replay omits: those up to a %reset or %replay.
	OmittedLineCount int
	// StdinLines are the lines that the user typed for it.
	StdinLines []string

	// pending are the segments that Commit has not processed, and locals the variables that they
	// declare, by storage ID. The first committedCount of Writes were returned by Commit.
	committedCount int
	pending        []*Segment
	locals         map[string]*variable
}

// Label returns the execution's prompt, such as In[3].
func (e *Execution) Label() string { return "In[" + strconv.Itoa(e.Count) + "]" }

// IsPersistent reports whether any segment ran outside a scope that is rolled back.
func (e *Execution) IsPersistent() bool {
	return slices.ContainsFunc(e.Segments, func(segment *Segment) bool { return segment.Persistence != RolledBack })
}

// IsIsolated reports whether the execution has segments, and all ran in an isolated scope.
func (e *Execution) IsIsolated() bool {
	return len(e.Segments) > 0 && !slices.ContainsFunc(e.Segments, func(segment *Segment) bool { return !segment.isIsolated })
}

// HasPendingWrites reports whether a segment that is not committed can write a variable.
func (e *Execution) HasPendingWrites() bool {
	return slices.ContainsFunc(e.pending, func(segment *Segment) bool { return len(segment.Targets) > 0 })
}

func (e *Execution) hasEffect() bool {
	return len(e.Writes) > 0 || len(e.Removals) > 0 || e.HasProcessMagic || e.ChangesProcess || e.IsUnchecked || e.OutputNames != nil ||
		len(e.AsyncKeys) > 0 ||
		slices.ContainsFunc(e.Segments, func(segment *Segment) bool { return segment.importsPackages })
}

// Persistence is which of a segment's writes outlive its cell.
type Persistence uint8

// The levels of persistence.
const (
	// Persistent keeps all writes.
	Persistent Persistence = iota
	// OutputsOnly keeps the variables that a testcell declares as its outputs.
	OutputsOnly
	// RolledBack keeps at most the last result.
	RolledBack
)

// Segment is a run of Go source between magics. AddSegment initializes it as if it ran to its end.
type Segment struct {
	Persistence Persistence
	// StepCount is the number of steps that a replay runs, and DeclaredCount the number of the
	// segment's variables that were declared.
	StepCount, DeclaredCount int
	// WasAborted is true if it was interrupted or the worker exited.
	WasAborted bool
	// Targets are the variables that it can write by name. Commit clears them.
	Targets []Target
	// OutputNames is nil unless its source shows that it may write files.
	OutputNames *OutputNames

	isIsolated, importsPackages bool
	// cell and definitions, which are its declarations other than variables, are cleared by Commit.
	cell        *check.Cell
	definitions []*check.Def
}

// Target is a variable that a segment can write by name.
type Target struct {
	Def *check.Def
	// IsIndirect is true if the write can be visible through an alias.
	IsIndirect bool

	// before is the variable that the storage held before the segment, and after is the one that
	// the segment declares in it. Either may be nil.
	before, after *variable
	// updatesBefore is true if the segment can write before, as opposed to only replacing it.
	updatesBefore bool
}

// SetOutcome records that the segment declared its first declaredCount variables. If it was
// aborted, a replay stops after the last declaration that completed.
func (s *Segment) SetOutcome(declaredCount int, wasAborted bool) {
	s.DeclaredCount = declaredCount
	s.WasAborted = wasAborted
	for wasAborted && s.StepCount > 0 {
		step := s.cell.Steps[s.StepCount-1]
		if step.Targets != nil && step.DeclaredVarCount <= declaredCount {
			break
		}
		s.StepCount--
	}
}

// DiscardSegment removes segment, which did not start, from the execution.
func (e *Execution) DiscardSegment(segment *Segment) {
	isDiscarded := func(other *Segment) bool { return other == segment }
	e.Segments = slices.DeleteFunc(e.Segments, isDiscarded)
	e.pending = slices.DeleteFunc(e.pending, isDiscarded)
}

// Truncate makes a replay of the execution start after line, whose magic emptied the notebook.
func (e *Execution) Truncate(line int) {
	e.OmittedLineCount = line
	e.Segments = nil
	e.ReplayedLines = nil
	e.MutatingLines = nil
	e.HasProcessMagic = false
	e.ChangesProcess = false
	e.Reads = nil
	e.Writes = nil
	e.committedCount = 0
	e.FileWrites = nil
	e.pending = nil
	e.locals = nil
}

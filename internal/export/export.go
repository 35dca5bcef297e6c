// Package export converts a notebook to an ordinary Go module, without running it.
//
// It is a source-to-source translation. Declarations and variables are hoisted to package level, and
// each cell's statements become a function. References are emitted as placeholders, and names are
// assigned last, by alpha-renaming: where a name is redeclared, the latest declaration keeps it. The
// declarations that are reachable from non-test code form the package, and the rest its test file.
package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/nbexec"
	"gotestcell/internal/notebook"
	"gotestcell/internal/output"
	"gotestcell/internal/session"
	"gotestcell/internal/shell"
	"gotestcell/internal/upstream"
)

// Options configure an export.
type Options struct {
	session.Options
	// Out is the output directory. Module is the module path, by default derived from the notebook's
	// name.
	Out, Module string
	// Main selects package main instead of a library.
	Main bool
	// Progress receives download messages.
	Progress io.Writer
}

// Report is the result of an export. Each message names its cell, if it has one.
type Report struct {
	// Files are those of the module.
	Files []string
	// Warnings describe how the module's behavior may differ from the notebook's.
	Warnings []string
	// Findings are the diagnostics of go vet.
	Findings []string
}

// RejectionError lists the reasons why the notebook was not exported.
type RejectionError []string

func (r RejectionError) Error() string { return strings.Join(r, "\n") }

type exporter struct {
	symbolTable
	options  Options
	file     *notebook.Notebook
	analysis *upstream.Analysis
	cells    []*upstream.RecordedCell

	// The current position of the traversal. forTests is true in code that only tests run.
	cell     *upstream.RecordedCell
	segment  *check.Cell
	ns       *check.Namespace
	forTests bool

	// defsCache memoizes listDefs.
	defsCache map[*check.Namespace][]*check.Def
	// entitiesByDef memoizes declareEntity for declareNamespace, which visits each definition once per cell.
	entitiesByDef map[*check.Def]*entity
	// methods holds the union of the method names of a type's versions, by layout.
	methods     map[string][]string
	usedResults map[token.Pos]bool
	itemsByCell map[*parse.File][]*commentedItem
	assigned    map[*entity]bool
	isTest      map[*entity]bool
	variables   []*variable
	// packageInitializers are assigned again when Run is called a second time.
	packageInitializers []packageInitializer
	// cellFuncs are the functions that hold the cells' statements.
	cellFuncs, tests []*entity
	namedTypes       []namedType
	testCode         []testCode
	// blankImports maps each blank import's path to whether non-test code needs it.
	blankImports map[string]bool
	// usedSupportFiles are the support files that the code uses.
	usedSupportFiles map[string]bool
	// usesGophernotesNames is true if the code uses a member that gophernotesFile declares.
	usesGophernotesNames bool
	// libraryVariables is the set of the libraries' variables that the code names.
	libraryVariables map[*types.Var]bool
	// writtenStates is the package state that cells and tests can write.
	writtenStates []libmodel.State
	// statesWrittenByRun is the package state that the cells of the program, with their magics, can write.
	statesWrittenByRun []libmodel.State
	// usesBefore is true if a function dispatches on the position of the running cell.
	usesBefore bool

	report     Report
	rejections RejectionError
}

// testCode is Go code that belongs to a cell but is not among its statements: a doctest or a test
// file.
type testCode struct {
	cell *upstream.RecordedCell
	code *check.Cell
}

var exportMark = regexp.MustCompile(`(?m)^\s*// ?testcell:export\s*$`)

// selectMarkedCells returns the marked cells with those that they need, or all if none is marked.
func selectMarkedCells(ctx context.Context, file *notebook.Notebook, options Options) (*notebook.Notebook, error) {
	marked := slices.DeleteFunc(slices.Clone(file.Cells), func(cell *notebook.Cell) bool {
		return !nbexec.IsExecutable(cell) || !exportMark.MatchString(cell.Source)
	})
	if len(marked) == 0 {
		return file, nil
	}
	analyzer, err := nbexec.NewAnalyzer(file, options.Options, options.Progress)
	if err != nil {
		return nil, err
	}
	defer analyzer.Close()
	part := *file
	part.Cells, err = upstream.SliceNotebook(ctx, analyzer, file, marked...)
	return &part, err
}

// Export writes a notebook as a module. The error is a RejectionError if the notebook or the output
// directory is the cause.
func Export(ctx context.Context, file *notebook.Notebook, options Options) (report Report, err error) {
	if options.Out, err = filepath.Abs(options.Out); err != nil {
		return report, err
	}
	if file, err = selectMarkedCells(ctx, file, options); err != nil {
		return report, err
	}
	analyzer, err := nbexec.NewAnalyzer(file, options.Options, options.Progress)
	if err != nil {
		return report, err
	}
	defer analyzer.Close()
	analysis, err := upstream.Analyze(ctx, analyzer, file)
	if err != nil {
		return report, err
	}
	e := newExporter(file, analysis, options)
	e.rejectUncheckedCells()
	e.omitRevertedCells(analyzer)
	if e.rejections == nil {
		e.translateCells(ctx)
	}
	if err = ctx.Err(); err == nil && e.rejections == nil {
		err = e.buildModule(ctx)
	}
	if err == nil && e.rejections != nil {
		err = e.rejections
	}
	return e.report, err
}

func newExporter(file *notebook.Notebook, analysis *upstream.Analysis, options Options) *exporter {
	return &exporter{
		symbolTable: symbolTable{byKey: map[string]*entity{}, locals: map[string]bool{}, predeclared: map[string]bool{}},
		options:     options, file: file, analysis: analysis, cells: analysis.Cells,
		methods: map[string][]string{}, usedResults: map[token.Pos]bool{}, itemsByCell: map[*parse.File][]*commentedItem{},
		assigned: map[*entity]bool{}, isTest: map[*entity]bool{}, blankImports: map[string]bool{}, usedSupportFiles: map[string]bool{},
		defsCache: map[*check.Namespace][]*check.Def{}, entitiesByDef: map[*check.Def]*entity{}, libraryVariables: map[*types.Var]bool{},
	}
}

func (e *exporter) rejectUncheckedCells() {
	if len(e.cells) == 0 {
		e.rejections = RejectionError{"it has no code to export"}
	}
	for _, e.cell = range e.cells {
		if e.cell.Err != nil && !slices.Contains(e.cell.Tags, nbexec.TagRaises) {
			e.rejectf("%s", formatCheckError(e.cell.Err))
		} else if e.cell.Err != nil {
			e.warnf("what does not compile is left out, as its tag %s allows", nbexec.TagRaises)
		}
	}
}

func formatCheckError(err error) string {
	if shown, ok := errors.AsType[*output.Error](err); ok && len(shown.Traceback) > 0 {
		return "it does not compile:\n\t" + strings.Join(shown.Traceback, "\n\t")
	}
	return err.Error()
}

func (e *exporter) translateCells(ctx context.Context) {
	e.findMethods()
	e.findUsedResults()
	for _, e.cell = range e.cells {
		e.forTests = e.isTestOnlyCell()
		var setupFuncs []*entity
		switch body := e.generateBody(); {
		case body == "":
		case e.forTests:
			setupFuncs = append(setupFuncs, e.generateCellFunc("", "", body))
			e.addGeneratedTest(fmt.Sprint("Cell", e.cell.Position), e.formatSetup("t", nil, setupFuncs))
		default:
			e.cellFuncs = append(e.cellFuncs, e.generateCellFunc("", "", body))
		}
		e.generateCellTests(ctx, setupFuncs)
		e.forTests = e.isTestOnlyCell()
		e.checkExits()
	}
	e.forTests = false
	for i := 0; i < len(e.entities); i++ { // finishing adds more
		if n := e.entities[i]; len(n.versions) > 0 {
			e.finishFunction(n)
		}
	}
	if len(e.tests) > 0 {
		e.finishReplayer()
	}
}

// isTestOnlyCell reports whether the current cell is a testcell with no output that the notebook uses.
func (e *exporter) isTestOnlyCell() bool {
	return !e.cell.IsPersistent() && !slices.ContainsFunc(e.cell.Steps, func(segment shell.CheckedStep) bool {
		return segment.Go != nil && segment.Go.Result != nil && e.isResultUsed(segment.Go.Result)
	})
}

// findCell returns the cell at a position.
func (e *exporter) findCell(position int) *upstream.RecordedCell {
	index, _ := slices.BinarySearchFunc(e.cells, position, func(cell *upstream.RecordedCell, position int) int { return cmp.Compare(cell.Position, position) })
	return e.cells[index]
}

func (e *exporter) appendMessage(lines []string, format string, args ...any) []string {
	line := nbexec.FormatCellName(e.cell.Cell) + ": " + fmt.Sprintf(format, args...)
	if slices.Contains(lines, line) {
		return lines
	}
	return append(lines, line)
}

func (e *exporter) rejectf(format string, args ...any) {
	e.rejections = e.appendMessage(e.rejections, format, args...)
}

func (e *exporter) warnf(format string, args ...any) {
	e.report.Warnings = e.appendMessage(e.report.Warnings, format, args...)
}

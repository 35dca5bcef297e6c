package dataflow

import (
	"cmp"
	"go/token"
	"go/types"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/fingerprint"
	"gotestcell/internal/history"
)

// An ambient cell can affect a result without sharing a name with it: it may write a file, set process
// state, or change what a name resolves to. A stored result is validated without a type checker, so the
// classification uses only tokens, and a cell is ambient when in doubt.

// Ambient is the part of Dependencies that covers ambient cells.
type Ambient struct {
	// Cells are the ambient cells that had run, and Skipped the hashes of those that a slice excluded.
	Cells   []CellVersion `json:"cells,omitempty"`
	Skipped []string      `json:"skipped,omitempty"`
	// Names are the sorted functions and variables whose use makes a cell ambient.
	Names []string `json:"names,omitempty"`
	// Tags maps the hash of a cell to its tags that change how it runs.
	Tags map[string]string `json:"tags,omitempty"`
}

// cellSummary is what the tokens of a cell show about its effects.
type cellSummary struct {
	identifiers map[string]bool
	// qualifiers are the X of each X.Y, except inert packages, and operands the other identifiers.
	qualifiers, operands map[string]bool
	// hasAmbientSyntax is true if the cell has a magic, import or directive that is not inert.
	hasAmbientSyntax bool
	// revertsState is true if the cell has %undo or %restore.
	revertsState bool
}

// isPositional reports whether the effect of the cell on a result with Dependencies.Names names depends on
// which cells precede it: it reverts them, or may read their last result.
func (s *cellSummary) isPositional(names []string) bool {
	return s.revertsState || (s.identifiers[check.LastResult] && containsSorted(names, check.LastResult))
}

var (
	commandLine = regexp.MustCompile(`(?m)^[ \t]*(%%?[a-z]+|%%|!|//(go|gonb):)`)
	// inertNames are the magics and predeclared qualifiers that affect no later cell by themselves.
	inertNames = strings.Fields(`%%testcell %%testcelln %time %%time %timeit %%timeit %test %tests %doctests %bench %fuzz %who %pwd %help %stale
	assert require display cell`)
)

func isInertQualifier(name string) bool {
	return slices.Contains(inertNames, name) || slices.ContainsFunc(libmodel.InertPackages, func(importPath string) bool { return path.Base(importPath) == name })
}

func summarizeCell(code string) *cellSummary {
	summary := &cellSummary{identifiers: map[string]bool{}, qualifiers: map[string]bool{}, operands: map[string]bool{}}
	for _, match := range commandLine.FindAllStringSubmatch(code, -1) {
		summary.hasAmbientSyntax = summary.hasAmbientSyntax || !slices.Contains(inertNames, match[1])
		summary.revertsState = summary.revertsState || match[1] == "%undo" || match[1] == "%restore"
	}
	var previous token.Token
	var pending string // an identifier that is not a selector, until the next token
	importEnd := token.ILLEGAL
	var shadows shadowScanner
	for kind, literal := range fingerprint.ScanTokens(code + "\n") {
		switch {
		case kind == token.COMMENT:
			continue
		case pending == "":
		case kind != token.PERIOD:
			summary.operands[pending] = true
		case !isInertQualifier(pending):
			summary.qualifiers[pending] = true
		}
		pending = ""
		summary.hasAmbientSyntax = shadows.scanToken(kind, literal) || summary.hasAmbientSyntax
		switch {
		case kind == token.IMPORT:
			importEnd = token.SEMICOLON
		case previous == token.IMPORT && kind == token.LPAREN:
			importEnd = token.RPAREN
		case kind == importEnd:
			importEnd = token.ILLEGAL
		case importEnd != token.ILLEGAL && kind != token.SEMICOLON:
			importPath, _ := strconv.Unquote(literal) // empty for a package name
			summary.hasAmbientSyntax = summary.hasAmbientSyntax || !slices.Contains(libmodel.InertPackages, importPath)
		case kind == token.IDENT:
			summary.identifiers[literal] = true
			if previous != token.PERIOD {
				pending = literal
			}
		}
		previous = kind
	}
	if summary.identifiers["time"] && summary.identifiers["Local"] { // the only variable of an inert package that users set
		summary.hasAmbientSyntax = true
	}
	return summary
}

// shadowScanner detects a top-level declaration of a predeclared name or of an inert package's name.
// That changes the meaning of later cells, which have no dependency under such a name.
type shadowScanner struct {
	braceDepth int
	// keyword is the declaration's, while its names are being listed.
	keyword  token.Token
	previous token.Token
	// isListed is true if the current list of identifiers has such a name.
	isListed bool
}

// scanToken reports whether the token, which is not a comment, completes such a declaration.
func (s *shadowScanner) scanToken(kind token.Token, literal string) (isDeclared bool) {
	switch kind {
	case token.LBRACE:
		s.braceDepth++
	case token.RBRACE:
		s.braceDepth--
	}
	switch kind {
	case token.IDENT:
		startsName := s.keyword != token.ILLEGAL && s.previous != token.IDENT
		isReserved := s.braceDepth == 0 && s.previous != token.PERIOD && (types.Universe.Lookup(literal) != nil || isInertQualifier(literal))
		isDeclared = isReserved && startsName
		s.isListed = s.isListed || isReserved
	case token.COMMA:
	case token.FUNC, token.VAR, token.CONST, token.TYPE:
		s.keyword = kind
	default:
		isDeclared = kind == token.DEFINE && s.isListed
		s.keyword = token.ILLEGAL
		s.isListed = false
	}
	s.previous = kind
	return isDeclared
}

// newAmbientTest returns the predicate for the cells of a notebook. names is Ambient.Names.
func newAmbientTest(notebookCells []*cellSummary, names []string) func(*cellSummary) bool {
	// A qualifier that is nowhere an operand is declared nowhere, so it is a package.
	getOperands := sync.OnceValue(func() map[string]bool {
		operands := map[string]bool{}
		for _, cell := range notebookCells {
			maps.Copy(operands, cell.operands)
		}
		return operands
	})
	return func(cell *cellSummary) bool {
		for name := range cell.qualifiers {
			if libmodel.IsStandard(name) || (!cell.operands[name] && !getOperands()[name]) {
				return true
			}
		}
		return cell.hasAmbientSyntax || slices.ContainsFunc(names, func(name string) bool { return cell.identifiers[name] })
	}
}

// knownCell is a cell that has run, or that a slice excluded.
type knownCell struct {
	CellVersion
	code      string
	isSkipped bool
	// index is the Index of its last execution, or 0 if it was skipped.
	index       int
	sourceFiles []history.Input
	// summary is computed on first use.
	summary *cellSummary
}

func (t *Tracker) addKnownCell(execution *history.Execution) {
	t.knownCells[cmp.Or(execution.CellID, execution.Hash)] = &knownCell{
		CellVersion: CellVersion{execution.CellID, execution.Hash}, code: execution.Code, sourceFiles: execution.SourceFiles, index: execution.Index,
	}
}

// findAmbient returns the ambient cells other than that of root, and the files that they load. They
// include every cell that ran before a positional one. names is Dependencies.Names.
func (t *Tracker) findAmbient(root *history.Execution, names []string) (ambient *Ambient, sourceFiles []history.Input) {
	ambient = &Ambient{Names: t.listAmbientNames()}
	var summaries []*cellSummary
	positionalIndex := -1
	if summarizeCell(root.Code).isPositional(names) {
		positionalIndex = root.Index
	}
	for _, cell := range t.knownCells {
		if cell.summary == nil {
			cell.summary = summarizeCell(cell.code)
		}
		summaries = append(summaries, cell.summary)
		if !cell.isSkipped && cell.summary.isPositional(names) && t.log.DeletionTime(cell.ID).IsZero() {
			positionalIndex = max(positionalIndex, cell.index)
		}
	}
	isAmbient := newAmbientTest(summaries, ambient.Names)
	var keys []string
	for key, cell := range t.knownCells {
		if key != cmp.Or(root.CellID, root.Hash) && (cell.index <= positionalIndex || isAmbient(cell.summary)) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		cell := t.knownCells[key]
		if cell.isSkipped || !t.log.DeletionTime(cell.ID).IsZero() {
			ambient.Skipped = append(ambient.Skipped, cell.Hash)
		} else {
			ambient.Cells = append(ambient.Cells, cell.CellVersion)
			sourceFiles = append(sourceFiles, cell.sourceFiles...)
		}
	}
	return ambient, sourceFiles
}

// listAmbientNames returns the functions that can write a file or process state, and the variables
// that can hold such a function or an open file.
func (t *Tracker) listAmbientNames() (names []string) {
	isAmbient := func(codeEffects effects.Effects) bool {
		return len(codeEffects.StateWrites) > 0 || codeEffects.Files&libmodel.WritesFiles != 0
	}
	analyzer := t.session.Effects()
	storedCodeIsAmbient := isAmbient(analyzer.AnalyzeStoredCode(t.namespace))
	var funcs []*check.Def
	for def := range t.namespace.AllDefs() {
		switch {
		case def.Object == nil || def.Err != nil || def.Key == check.LastResult:
		case def.Kind != check.Var:
			if def.FuncDecl() != nil && (storedCodeIsAmbient || !t.inertSymbols[def.Symbol]) {
				funcs = append(funcs, def)
			}
		case (storedCodeIsAmbient && effects.MayContainCallable(def.Object.Type())) || isLibraryHandle(def.Object.Type()):
			names = append(names, def.Name)
		}
	}
	// A query visits all transitive callees, and few functions are ambient, so they are found by bisection.
	var addAmbientFuncs func(group []*check.Def)
	addAmbientFuncs = func(group []*check.Def) {
		switch {
		case len(group) == 0 || !isAmbient(analyzer.AnalyzeFuncs(t.namespace, group)):
			for _, def := range group {
				t.inertSymbols[def.Symbol] = true
			}
		case len(group) == 1:
			names = append(names, group[0].Object.Name())
		default:
			addAmbientFuncs(group[:len(group)/2])
			addAmbientFuncs(group[len(group)/2:])
		}
	}
	addAmbientFuncs(funcs)
	slices.Sort(names)
	return slices.Compact(names)
}

// isLibraryHandle reports whether typ is an interface or a pointer to a type of a package that is not inert.
func isLibraryHandle(typ types.Type) bool {
	pointer, isPointer := typ.(*types.Pointer)
	if isPointer {
		typ = pointer.Elem()
	}
	named, isNamed := types.Unalias(typ).(*types.Named)
	return isNamed && (isPointer || types.IsInterface(named)) && named.Obj().Pkg() != nil &&
		libmodel.IsLibrary(named.Obj()) && !slices.Contains(libmodel.InertPackages, named.Obj().Pkg().Path())
}

package cover

import (
	"cmp"
	"go/ast"
	"go/token"
	"maps"
	"slices"

	"gotestcell/internal/analysis/parse"
)

// Block is the source range of a statement, excluding nested statements.
type Block struct {
	Line, Column, EndLine, EndColumn int
	Reached                          bool
}

// File is a cell, or a Go file of a local package.
type File struct {
	// Name is the label of a cell. That of a Go file is its package's import path and its base name.
	Name string
	// CellID is the id of a cell, and Package the import path of a Go file's package.
	CellID, Package string
	Text            string
	// Blocks are in source order.
	Blocks []*Block
	// items are the top-level declarations and statements of a cell that have blocks.
	items []item
}

// Profile accumulates the coverage of one session. Its zero value is an empty profile.
type Profile struct {
	// counters maps the name that counters report to the blocks of its latest version, by statement index.
	// An excluded statement has a nil block.
	counters map[string][]*Block
	cells    []*File
	// packageFiles are keyed by File.Name.
	packageFiles map[string]*File
}

func (p *Profile) initialize() {
	if p.counters == nil {
		p.counters = map[string][]*Block{}
		p.packageFiles = map[string]*File{}
	}
}

// AddSegment adds the statements of segment, before they execute, to the cell with the label name. It
// excludes those for which isExcluded is true.
func (p *Profile) AddSegment(name string, segment *parse.File, isExcluded func(Statement) bool) {
	p.initialize()
	if len(p.cells) == 0 || p.cells[len(p.cells)-1].Name != name {
		p.cells = append(p.cells, &File{Name: name, CellID: segment.Source.ID, Text: segment.Source.Text})
	}
	cell := p.cells[len(p.cells)-1]
	statements := ListStatements(segment.Stmts, segment.Decls)
	blocks := make([]*Block, len(statements))
	for i, statement := range statements {
		_, isMagic := segment.Magics[statement.Stmt]
		if !isMagic && !isExcluded(statement) {
			blocks[i] = newBlock(segment.Position(statement.Pos()), segment.Position(statement.findHeaderEnd()))
			cell.Blocks = append(cell.Blocks, blocks[i])
		}
	}
	slices.SortFunc(cell.Blocks, compareBlocks)
	cell.addItems(segment)
	p.counters[segment.Name] = blocks
}

// NewPackageFile returns the file name of the package at importPath. Its blocks are in the order of ListStatements.
func NewPackageFile(importPath, name, text string, syntax *ast.File, fileSet *token.FileSet) File {
	file := File{Name: importPath + "/" + name, Package: importPath, Text: text}
	for _, statement := range ListStatements(nil, syntax.Decls) {
		file.Blocks = append(file.Blocks, newBlock(fileSet.PositionFor(statement.Pos(), false), fileSet.PositionFor(statement.findHeaderEnd(), false)))
	}
	return file
}

// AddPackageFile adds a result of NewPackageFile, whose counters report file.Name. A new text replaces the old one.
func (p *Profile) AddPackageFile(file File) {
	p.initialize()
	if previous := p.packageFiles[file.Name]; previous == nil || previous.Text != file.Text {
		p.counters[file.Name] = file.Blocks
		file.Blocks = slices.SortedFunc(slices.Values(file.Blocks), compareBlocks)
		p.packageFiles[file.Name] = &file
	}
}

func newBlock(start, end token.Position) *Block {
	return &Block{Line: start.Line, Column: start.Column, EndLine: end.Line, EndColumn: end.Column}
}

func compareBlocks(a, b *Block) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) }

// MarkCovered marks blocks as reached. executed maps a file name to statement indexes.
func (p *Profile) MarkCovered(executed map[string][]int) {
	for file, indexes := range executed {
		for _, i := range indexes {
			if blocks := p.counters[file]; i < len(blocks) && blocks[i] != nil {
				blocks[i].Reached = true
			}
		}
	}
}

// CreateReport returns the cells in the order in which they ran, and then the files of the packages for
// which isReported is true. It omits those without statements.
func (p *Profile) CreateReport(isReported func(importPath string) bool) *Report {
	files := slices.Clone(p.cells)
	for _, name := range slices.Sorted(maps.Keys(p.packageFiles)) {
		if file := p.packageFiles[name]; isReported(file.Package) {
			files = append(files, file)
		}
	}
	return &Report{Files: slices.DeleteFunc(files, func(file *File) bool { return len(file.Blocks) == 0 })}
}

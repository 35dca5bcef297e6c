package instrument

import (
	"fmt"
	"go/ast"
	"path/filepath"

	"gotestcell/internal/engine/cover"
	"gotestcell/internal/symbol"
)

// Probes selects the optional instrumentation of a package.
type Probes struct {
	// Cover counts statements, and Fuzz adds FuzzProbes.
	Cover, Fuzz bool
}

// ListCoverFiles returns the statements that Probes.Cover counts.
func (p *Package) ListCoverFiles() (files []cover.File) {
	for _, file := range p.Files {
		files = append(files, p.newCoverFile(file))
	}
	return files
}

func (p *Package) newCoverFile(file File) cover.File {
	name := filepath.Base(p.FileSet.File(file.Syntax.Pos()).Name())
	return cover.NewPackageFile(symbol.Strip(p.Types.Path()), name, file.Text, file.Syntax, p.FileSet)
}

// insertProbes records the probes of the file, before any other edit. It returns the expressions that the
// traversal must pass to wrapProbe.
func (r *rewriter) insertProbes() (wrappers map[ast.Node][2]string) {
	if r.Probes == (Probes{}) {
		return nil
	}
	fileName := r.newCoverFile(r.File).Name
	if r.Probes.Cover {
		r.insertCounters(fileName)
	}
	if !r.Probes.Fuzz {
		return nil
	}
	probes := NewFuzzProbes(r.Info, rt, fileName, r.FileSet.File(r.Syntax.Pos()).Offset)
	for node := range ast.Preorder(r.Syntax) {
		prologue := probes.VisitNode(node)
		if block, isBlock := node.(*ast.BlockStmt); isBlock && prologue != "" {
			r.insert(block.Lbrace+1, prologue)
		} else if clause, isClause := node.(*ast.CaseClause); isClause {
			r.insert(clause.Colon+1, prologue)
		}
	}
	r.probedLiterals = r.findCaptureFreeLiterals()
	return probes.Wrappers
}

func (r *rewriter) insertCounters(fileName string) {
	statements := cover.ListStatements(nil, r.Syntax.Decls)
	if len(statements) == 0 {
		return
	}
	array := symbol.Name("counters", fileName)
	r.trailer += fmt.Sprintf("var %s [%d]%s.Counter\n", array, len(statements), rt)
	for index, statement := range statements {
		// The method expression makes the edit refer to rt, which the file then imports.
		count := fmt.Sprintf("(*%s.Counter).Count(&%s[%d], %q, %[3]d); ", rt, array, index, fileName)
		if statement.IsElseIf {
			count = "{ " + count
			r.insert(statement.End(), " }")
		}
		r.insert(statement.Pos(), count)
	}
}

// wrapProbe registers node if it is in r.probedLiterals, and inserts wrapper, which may be empty, around its edited text.
func (r *rewriter) wrapProbe(node ast.Node, wrapper [2]string) {
	if r.probedLiterals[node] {
		r.registerProbedLiteral(node)
	}
	if wrapper[0] != "" {
		r.replace(node, wrapper[0]+r.take(node)+wrapper[1])
	}
}

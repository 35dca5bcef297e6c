package toolchain

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"gotestcell/internal/analysis/parse"
)

// A sourceChunk is consecutive top-level declarations of a unit. A chunk that starts with a //line
// directive extends to the next one, so that its positions do not depend on what precedes it.
type sourceChunk struct {
	text  string
	names []string
	rank  int
}

// The ranks of chunks, in the order of a file.
const (
	rankImport = iota
	rankGenerated
	rankPositioned
)

// splitUnit returns the chunks of a unit's source. It reports false if the unit must be compiled alone:
// the compiler numbers local types by their order in the package, and reflection shows that number.
func splitUnit(source []byte) (chunks []sourceChunk, isMergeable bool) {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution)
	if err != nil {
		return nil, false
	}
	start := file.Name.End()
	for _, decl := range file.Decls {
		if declaresLocalType(decl) {
			return nil, false
		}
		prefix := string(source[start-file.FileStart : decl.Pos()-file.FileStart])
		text := prefix + string(source[decl.Pos()-file.FileStart:decl.End()-file.FileStart])
		start = decl.End()
		names := listDeclaredNames(decl)
		last := len(chunks) - 1
		if _, rest, hasDirective := strings.Cut(prefix, "\n//line "); hasDirective {
			chunks = append(chunks, sourceChunk{"//line " + rest + text[len(prefix):], names, rankPositioned})
		} else if last >= 0 && chunks[last].rank == rankPositioned {
			chunks[last].text += text
			chunks[last].names = append(chunks[last].names, names...)
		} else if genDecl, isGenDecl := decl.(*ast.GenDecl); isGenDecl && genDecl.Tok == token.IMPORT {
			chunks = append(chunks, sourceChunk{strings.TrimSpace(text), nil, rankImport})
		} else {
			chunks = append(chunks, sourceChunk{strings.TrimSpace(text), names, rankGenerated})
		}
	}
	return chunks, true
}

func declaresLocalType(decl ast.Decl) bool {
	for node := range ast.Preorder(decl) {
		statement, isDeclaration := node.(*ast.DeclStmt)
		if !isDeclaration {
			continue
		}
		if genDecl, _ := statement.Decl.(*ast.GenDecl); genDecl.Tok == token.TYPE {
			return true
		}
	}
	return false
}

// listDeclaredNames returns the names that decl declares, with "T.m" for a method.
func listDeclaredNames(decl ast.Decl) (names []string) {
	switch decl := decl.(type) {
	case *ast.FuncDecl:
		if decl.Recv == nil {
			return []string{decl.Name.Name}
		}
		return []string{types.ExprString(decl.Recv.List[0].Type) + "." + decl.Name.Name}
	case *ast.GenDecl:
		for _, spec := range decl.Specs {
			names = append(names, parse.ListSpecNames(spec)...)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "_" })
}

// A mergedUnit is the union of the declarations of several units. Names are content-addressed, so units
// mostly agree on the text of those that they share.
type mergedUnit struct {
	jobs   []buildJob
	chunks []sourceChunk
	texts  map[string]bool
	names  map[string]bool
}

func newMergedUnit() *mergedUnit {
	return &mergedUnit{texts: map[string]bool{}, names: map[string]bool{}}
}

// add adds j, whose source has chunks. It reports false, and adds nothing, if j declares one of the names
// of m differently.
func (m *mergedUnit) add(j buildJob, chunks []sourceChunk) bool {
	chunks = slices.DeleteFunc(slices.Clone(chunks), func(chunk sourceChunk) bool { return m.texts[chunk.text] })
	for _, chunk := range chunks {
		if slices.ContainsFunc(chunk.names, func(name string) bool { return m.names[name] }) {
			return false
		}
	}
	for _, chunk := range chunks {
		m.texts[chunk.text] = true
		for _, name := range chunk.names {
			m.names[name] = true
		}
	}
	m.chunks = append(m.chunks, chunks...)
	m.jobs = append(m.jobs, j)
	return true
}

func (m *mergedUnit) formatSource() []byte {
	slices.SortStableFunc(m.chunks, func(a, b sourceChunk) int { return a.rank - b.rank })
	source := []byte("package main\n")
	for _, chunk := range m.chunks {
		source = append(append(source, chunk.text...), '\n')
	}
	return addEntryPoints(source, m.jobs...)
}

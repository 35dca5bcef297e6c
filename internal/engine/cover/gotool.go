package cover

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"go/ast"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/fingerprint"
)

// This file writes the profile that go tool cover reads. That tool parses each file of a profile, and a cell
// is not a Go file. So the cells are copied to one, in which their top-level statements form functions.

// ProfileHeader is the first line of a profile.
const ProfileHeader = "mode: set\n"

// An item is a top-level declaration or statement of a cell.
type item struct {
	start, end  token.Position
	text        string
	isStatement bool
}

// addItems adds the items of segment that contain a block of f.
func (f *File) addItems(segment *parse.File) {
	add := func(node ast.Node, isStatement bool) {
		added := item{segment.Position(node.Pos()), segment.Position(node.End()), segment.GetText(node), isStatement}
		if len(f.listBlocksOf(added)) > 0 {
			f.items = append(f.items, added)
		}
	}
	for _, decl := range segment.Decls {
		add(decl, false)
	}
	for _, stmt := range segment.Stmts {
		add(stmt, true)
	}
}

func (f *File) listBlocksOf(parent item) []*Block {
	from, _ := slices.BinarySearchFunc(f.Blocks, newBlock(parent.start, parent.start), compareBlocks)
	to, _ := slices.BinarySearchFunc(f.Blocks, newBlock(parent.end, parent.end), compareBlocks)
	return f.Blocks[from:to]
}

// generateGoFile returns the cells of r as one Go file, with their blocks at their positions in it.
func (r *Report) generateGoFile() (source string, blocks []*Block) {
	var text strings.Builder
	nextLine := 1
	write := func(line string) {
		text.WriteString(line + "\n")
		nextLine += strings.Count(line, "\n") + 1
	}
	writeItem := func(file *File, copied item) {
		for _, block := range file.listBlocksOf(copied) {
			move := func(line, column int) token.Position {
				if line == copied.start.Line {
					column += 1 - copied.start.Column
				}
				return token.Position{Line: line - copied.start.Line + nextLine, Column: column}
			}
			moved := newBlock(move(block.Line, block.Column), move(block.EndLine, block.EndColumn))
			moved.Reached = block.Reached
			blocks = append(blocks, moved)
		}
		write(copied.text)
	}
	write("package notebook")
	for index, file := range r.Files {
		if file.Package != "" {
			break
		}
		write("\n// " + strings.Join(strings.Fields(file.Name), " "))
		var statements []item
		for _, copied := range file.items {
			if copied.isStatement {
				statements = append(statements, copied)
			} else {
				writeItem(file, copied)
			}
		}
		if len(statements) > 0 {
			write("func cell" + cmp.Or(digitsPattern.FindString(file.Name), fmt.Sprint(index+1)) + "() {")
			for _, copied := range statements {
				writeItem(file, copied)
			}
			write("}")
		}
	}
	return text.String(), blocks
}

var digitsPattern = regexp.MustCompile(`\d+`)

// FormatProfile returns the lines of r in a profile, after ProfileHeader. It saves the Go file of the cells in
// the store of notebookPath, under a name that depends on its content.
func (r *Report) FormatProfile(notebookPath string) (string, error) {
	var lines strings.Builder
	writeBlocks := func(name string, blocks []*Block) {
		for _, block := range blocks {
			count := 0
			if block.Reached {
				count = 1
			}
			fmt.Fprintf(&lines, "%s:%d.%d,%d.%d 1 %d\n", name, block.Line, block.Column, block.EndLine, block.EndColumn, count)
		}
	}
	if source, blocks := r.generateGoFile(); len(blocks) > 0 {
		dir, err := fingerprint.CreateStoreDirectory(filepath.Dir(notebookPath))
		if err != nil {
			return "", err
		}
		hash := sha256.Sum256([]byte(source))
		path := filepath.Join(dir, fmt.Sprintf("%s-%x.go", strings.Join(strings.Fields(filepath.Base(notebookPath)), "_"), hash[:3]))
		if err := os.WriteFile(path, []byte(source), 0o666); err != nil {
			return "", err
		}
		writeBlocks(path, blocks)
	}
	for _, file := range r.Files {
		if file.Package != "" {
			writeBlocks(file.Name, file.Blocks)
		}
	}
	return lines.String(), nil
}

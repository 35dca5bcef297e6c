package export

import (
	"go/ast"
	"go/token"
	"regexp"
	"slices"
	"strings"

	"gotestcell/internal/analysis/parse"
)

// commentedItem is a statement or declaration at the top level of a cell, with the comments around it.
type commentedItem struct {
	from, to      int
	before, after string
}

// directivePattern matches the directives that apply only in a notebook, or only at the top of a file.
var directivePattern = regexp.MustCompile(`^//( ?testcell:|go:build|go:debug| \+build)`)

// listItems returns the top-level statements and declarations of cell, each with its comments.
func (e *exporter) listItems(cell *parse.File) []*commentedItem {
	if cached, ok := e.itemsByCell[cell]; ok {
		return cached
	}
	var items []*commentedItem
	add := func(node ast.Node) {
		group, _ := node.(*ast.GenDecl)
		if stmt, ok := node.(*ast.DeclStmt); ok {
			group, _ = stmt.Decl.(*ast.GenDecl)
		}
		if group == nil || group.Tok == token.CONST || !group.Lparen.IsValid() {
			items = append(items, &commentedItem{from: cell.Offset(node.Pos()), to: cell.Offset(node.End())})
			return
		}
		for _, spec := range group.Specs {
			items = append(items, &commentedItem{from: cell.Offset(spec.Pos()), to: cell.Offset(spec.End())})
		}
	}
	for _, decl := range cell.Decls {
		add(decl)
	}
	for _, stmt := range cell.Stmts {
		add(stmt)
	}
	slices.SortFunc(items, func(a, b *commentedItem) int { return a.from - b.from })
	e.itemsByCell[cell] = items
	if len(items) > 0 {
		attachComments(items, cell)
	}
	return items
}

func attachComments(items []*commentedItem, cell *parse.File) {
	code := cell.Source.Code
	next := 0
	consumedEnd := 0
	var comments []*ast.Comment
	for _, group := range cell.Comments {
		comments = append(comments, group.List...)
	}
	slices.SortStableFunc(comments, func(a, b *ast.Comment) int { return cell.Offset(a.Pos()) - cell.Offset(b.Pos()) })
	for i := 1; i < len(items); i++ {
		if gap := code[min(items[i-1].to, items[i].from):items[i].from]; blankLine.MatchString(gap) {
			items[i].before = "\n"
		}
	}
	for _, comment := range comments {
		offset := cell.Offset(comment.Pos())
		// Skip the //line directives that were inserted before each segment of the cell for the
		// parser.
		if offset < consumedEnd || offset > len(code) || !strings.HasPrefix(code[offset:], comment.Text) || directivePattern.MatchString(comment.Text) {
			continue
		}
		consumedEnd = offset + len(comment.Text)
		for next < len(items) && items[next].from <= offset {
			next++
		}
		switch {
		case next > 0 && offset < items[next-1].to:
		case next > 0 && !strings.Contains(code[items[next-1].to:offset], "\n"):
			items[next-1].after += " " + comment.Text
		case next == len(items):
			items[next-1].after += "\n" + comment.Text
		case strings.HasPrefix(code[consumedEnd:], "\n\n"):
			items[next].before += comment.Text + "\n\n"
		default:
			items[next].before += comment.Text + "\n"
		}
	}
}

var blankLine = regexp.MustCompile(`\n[ \t]*\n`)

func (e *exporter) findItem(cell *parse.File, pos token.Pos) *commentedItem {
	for _, item := range e.listItems(cell) {
		if offset := cell.Offset(pos); item.from <= offset && offset <= item.to {
			return item
		}
	}
	return &commentedItem{}
}

// addComments returns code with the comments of the item at pos before and after it.
func (e *exporter) addComments(cell *parse.File, pos token.Pos, code string) string {
	item := e.findItem(cell, pos)
	return item.before + code + item.after
}

// addCommentsOnce is like addComments, but consumes the comments, because a statement may be split
// into several steps.
func (e *exporter) addCommentsOnce(cell *parse.File, pos token.Pos, code string) string {
	item := e.findItem(cell, pos)
	defer func() {
		item.before = ""
		item.after = ""
	}()
	return e.addComments(cell, pos, code)
}

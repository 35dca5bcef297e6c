package render

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A table with more than the maximum rows or columns shows only the first and last ones.
const (
	maxRows, edgeRows       = 30, 10
	maxColumns, edgeColumns = 30, 10
	ellipsisIndex           = -1 // represents the omitted rows or columns
)

// tableView is the shown part of a table.
type tableView struct {
	table         *Table
	rows, columns []int
	formats       []columnFormat // parallel to columns
}

// newView derives the column formats from the shown rows and from the first sampleCount.
func (t *Table) newView(sampleCount int) tableView {
	view := tableView{table: t, rows: selectIndexes(t.RowCount, maxRows, edgeRows), columns: selectIndexes(t.ColumnCount, maxColumns, edgeColumns)}
	view.formats = make([]columnFormat, len(view.columns))
	samples := append(selectIndexes(sampleCount, sampleCount, 0), view.rows...)
	for i, column := range view.columns {
		for _, row := range samples {
			if row != ellipsisIndex && column != ellipsisIndex {
				view.formats[i].addSample(t.GetCell(row, column))
			}
		}
	}
	return view
}

// selectIndexes returns the indexes below count. If count exceeds limit, ellipsisIndex replaces all
// but the first and last edgeCount.
func selectIndexes(count, limit, edgeCount int) []int {
	var indexes []int
	for i := 0; i < count; i++ {
		if count > limit && i == edgeCount {
			indexes = append(indexes, ellipsisIndex)
			i = count - edgeCount
		}
		indexes = append(indexes, i)
	}
	return indexes
}

func (view tableView) formatRow(row int) []string {
	texts := make([]string, len(view.columns))
	for i, column := range view.columns {
		if row == ellipsisIndex || column == ellipsisIndex {
			texts[i] = "…"
		} else if v := view.table.GetCell(row, column); v.IsValid() {
			texts[i] = view.formats[i].formatValue(v)
		} else if view.table.cell(row, column).Kind() != reflect.Invalid {
			texts[i] = "<nil>"
		}
	}
	return texts
}

// RenderText returns the table as aligned text.
func (t *Table) RenderText() string {
	view := t.newView(0)
	var grid [][]string
	if t.title == "" {
		var headings []string
		for _, column := range view.columns {
			headings = append(headings, formatLabel(column, t.heading))
		}
		grid = append(grid, headings)
	}
	for _, row := range view.rows {
		grid = append(grid, view.formatRow(row))
	}
	widths := make([]int, len(view.columns))
	for _, texts := range grid {
		for i, text := range texts {
			if strings.ContainsFunc(text, unicode.IsControl) {
				texts[i] = strconv.Quote(text)
			}
			widths[i] = max(widths[i], measureWidth(texts[i]))
		}
	}
	var lines []string
	for _, texts := range grid {
		for i, text := range texts {
			padding := strings.Repeat(" ", widths[i]-measureWidth(text))
			if view.formats[i].isText {
				texts[i] = text + padding
			} else {
				texts[i] = padding + text
			}
		}
		lines = append(lines, strings.TrimRight(strings.Join(texts, "  "), " "))
	}
	if t.title != "" {
		return strings.Join(append([]string{t.title}, lines...), "\n  ")
	}
	return strings.Join(append(lines, "("+t.formatSize()+")"), "\n")
}

// measureWidth returns the terminal columns of text, counting East Asian letters twice.
func measureWidth(text string) int {
	width := utf8.RuneCountInString(text)
	for _, r := range text {
		if unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul) {
			width++
		}
	}
	return width
}

func (t *Table) formatSize() string {
	size := formatCount(t.RowCount, "row")
	if t.IsPartial {
		size = "the first " + size
	}
	if !t.isSampled || t.ColumnCount > maxColumns {
		size += " × " + formatCount(t.ColumnCount, "column")
	}
	return size
}

func formatLabel(index int, name func(int) string) string {
	if index == ellipsisIndex {
		return "…"
	}
	return name(index)
}

func formatCount(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

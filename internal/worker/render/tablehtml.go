package render

import (
	"encoding/json"
	"fmt"
	"html"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// The pager's rows are saved in the notebook, so their number and size are bounded.
const (
	maxPagedCells = 30_000
	maxPagedBytes = 256 << 10
)

// noMathOpening starts an element in which MathJax does not parse text between dollar signs as a formula.
const noMathOpening = `<div class="tex2jax_ignore mathjax_ignore"`

// RenderHTML sets no colors, so that the table inherits the theme's. A long table gets a pager.
func (t *Table) RenderHTML() string {
	pagedCount := min(t.RowCount, MaxPagedRows, maxPagedCells/max(min(t.ColumnCount, maxColumns), 1))
	view := t.newView(pagedCount)
	var page strings.Builder
	writeCell := func(tag string, isText bool, text string) {
		align := "right"
		if isText {
			align = "left"
		}
		fmt.Fprintf(&page, `<%s style="text-align:%s;white-space:pre-wrap">%s</%[1]s>`, tag, align, html.EscapeString(text))
	}
	page.WriteString(noMathOpening + ` style="overflow-x:auto;font-variant-numeric:tabular-nums"><table><thead><tr>`)
	if !t.isKeyed {
		page.WriteString("<th></th>")
	}
	for i, column := range view.columns {
		writeCell("th", view.formats[i].isText, formatLabel(column, t.heading))
	}
	page.WriteString("</tr></thead><tbody>")
	for _, row := range view.rows {
		page.WriteString("\n<tr>")
		if !t.isKeyed {
			writeCell("th", false, formatLabel(row, strconv.Itoa))
		}
		for i, text := range view.formatRow(row) {
			writeCell("td", view.formats[i].isText, text)
		}
		page.WriteString("</tr>")
	}
	page.WriteString("</tbody></table><p>" + t.formatSize() + "</p>")
	if t.RowCount > maxRows {
		page.WriteString(view.renderPager(pagedCount))
	}
	return page.String() + "</div>"
}

// renderPager returns a script that pages and sorts up to rowCount rows of the preceding table. A front
// end that removes scripts keeps the static table.
func (view tableView) renderPager(rowCount int) string {
	var rows [][]string
	for byteCount := 0; len(rows) < rowCount && byteCount < maxPagedBytes; {
		texts := view.formatRow(len(rows))
		rows = append(rows, texts)
		for _, text := range texts {
			byteCount += len(text) + len(`"",`)
		}
	}
	ranks := make([][]int, len(view.columns))
	for i, column := range view.columns {
		ranks[i] = view.rankValues(column, len(rows))
	}
	encoded, _ := json.Marshal([]any{rows, ranks, view.table.RowCount}) // strings and integers always encode; "<" is escaped
	return fmt.Sprintf("<script>(%s)(document.currentScript.parentElement,...%s)</script>", pagerScript, encoded)
}

// rankValues returns the sort rank of each row's value in a column of durations, enumerations or times,
// whose text does not sort correctly. It returns nil for any other column.
func (view tableView) rankValues(column, rowCount int) []int {
	if column == ellipsisIndex {
		return nil
	}
	numbers := make([]float64, rowCount)
	for row := range numbers {
		v := view.table.GetCell(row, column)
		if instant, ok := GetTime(v); ok {
			v = reflect.ValueOf(instant.UnixMicro())
		} else if v.IsValid() && !hasStringMethod(v.Type()) {
			return nil
		}
		number, isNumber := GetNumber(v)
		if v.IsValid() && !isNumber {
			return nil
		}
		numbers[row] = number
	}
	sorted := slices.Sorted(slices.Values(numbers))
	ranks := make([]int, rowCount)
	for row, number := range numbers {
		ranks[row], _ = slices.BinarySearch(sorted, number)
	}
	return ranks
}

// pagerScript writes cells only through textContent. Missing values sort last in both directions.
const pagerScript = `(root, rows, ranks, totalCount) => {
const pageSize = 20, body = root.querySelector("tbody"), footer = root.querySelector("p");
const template = body.rows[0], headings = [...root.querySelectorAll("thead th")].slice(-ranks.length);
const labels = headings.map(heading => heading.textContent), lastPage = Math.ceil(rows.length / pageSize) - 1;
const order = [...rows.keys()], status = document.createElement("span"), collator = new Intl.Collator(undefined, {numeric: true});
let page = -1, sortColumn = -1, direction = 1;
const showPage = index => {
  page = Math.max(0, Math.min(index, lastPage));
  const start = page * pageSize, shown = order.slice(start, start + pageSize);
  body.replaceChildren(...shown.map(row => {
    const element = template.cloneNode(true);
    [row, ...rows[row]].slice(-element.cells.length).forEach((text, i) => element.cells[i].textContent = text);
    return element;
  }));
  status.textContent = " " + (start + 1) + "–" + (start + shown.length) + " of " + (rows.length < totalCount ? "the first " : "") + rows.length;
};
const sortRows = column => {
  direction = column === sortColumn ? -direction : 1;
  sortColumn = column;
  const isMissing = row => ["", "<nil>", "NaN"].includes(rows[row][column]);
  const numbers = ranks[column] ?? rows.map(texts => Number(texts[column].replace("Inf", "Infinity")));
  const isNumeric = order.every(row => isMissing(row) || !isNaN(numbers[row]));
  const compare = (a, b) => (isNumeric && numbers[a] - numbers[b]) || (ranks[column] ? 0 : collator.compare(rows[a][column], rows[b][column]));
  order.sort((a, b) => isMissing(a) - isMissing(b) || direction * compare(a, b));
  headings.forEach((heading, i) => heading.textContent = labels[i] + (i !== column ? "" : direction > 0 ? " ▲" : " ▼"));
  showPage(0);
};
headings.forEach((heading, column) => {
  heading.style.cursor = "pointer";
  heading.title = "Sort";
  heading.onclick = () => sortRows(column);
});
for (const [label, getPage] of [["First", () => 0], ["Previous", () => page - 1], ["Next", () => page + 1], ["Last", () => lastPage]]) {
  const button = document.createElement("button");
  button.textContent = label;
  button.style.cssText = "margin-left:6px;color:inherit;background:none;border:1px solid gray;border-radius:3px;cursor:pointer";
  button.onclick = () => showPage(getPage());
  footer.append(button);
}
footer.append(status);
}`

package display

import (
	"fmt"

	"gotestcell/internal/worker/render"
)

// Table shows rows as a table: a slice, map, iterator, *sql.Rows, data frame or matrix. It consumes up
// to 5,000 rows of an iterator or query, and panics if rows has another type.
func Table(rows any) {
	table, err := render.NewTable(rows, render.MaxPagedRows)
	if err != nil {
		panic(fmt.Errorf("display.Table: %w", err))
	}
	displayTable(table)
}

// Summary describes each column of rows: its type, its counts of present, missing and distinct values,
// and its minimum, median, maximum, mean and standard deviation. It takes what Table takes.
func Summary(rows any) {
	table, err := render.NewFullTable(rows)
	if err != nil {
		panic(fmt.Errorf("display.Summary: %w", err))
	}
	displayTable(table.Summarize())
}

func displayTable(table *render.Table) {
	displayBundle(render.NewBundle(map[string]any{render.Plain: table.RenderText(), render.HTML: table.RenderHTML()}))
}

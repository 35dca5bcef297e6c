package chart

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"gotestcell/internal/worker/render"
)

// fieldType is a Vega-Lite encoding type.
type fieldType string

const (
	inferred     fieldType = ""
	nominal      fieldType = "nominal"
	quantitative fieldType = "quantitative"
	temporal     fieldType = "temporal"
)

// field is a column as numbers: quantities, wall-clock times as Unix milliseconds, or indexes of labels.
// A missing quantity or time is NaN.
type field struct {
	typ    fieldType
	values []float64
	labels []string
}

// readField reads the column name of table as typ.
func readField(table *render.Table, name string, typ fieldType) (field, error) {
	if table.RowCount == 0 {
		return field{}, fmt.Errorf("rows is empty, so it has no field %q", name)
	}
	headings := table.ListHeadings()
	column := slices.Index(headings, name)
	if column < 0 {
		return field{}, fmt.Errorf("no field %q; the fields are %s", name, strings.Join(headings, ", "))
	}
	cells := make([]reflect.Value, table.RowCount)
	for row := range cells {
		cells[row] = table.GetCell(row, column)
	}
	if typ == nominal {
		return readLabels(cells), nil
	}
	numbers, invalidRow := convertCells(cells, parseNumber)
	if typ == quantitative && invalidRow >= 0 {
		return field{}, fmt.Errorf("field %q is not numeric: row %d has %q", name, invalidRow, render.FormatCell(cells[invalidRow]))
	}
	if typ == quantitative || (invalidRow < 0 && !slices.ContainsFunc(cells, isEnumeration)) {
		return field{typ: quantitative, values: numbers}, nil
	}
	if instants, invalidRow := convertCells(cells, parseTime); invalidRow < 0 {
		return field{typ: temporal, values: instants}, nil
	}
	return readLabels(cells), nil
}

// isEnumeration reports whether v is an integer with a name, such as a time.Month.
func isEnumeration(v reflect.Value) bool {
	return (v.CanInt() || v.CanUint()) && v.Type() != reflect.TypeFor[time.Duration]() && v.Type().Implements(reflect.TypeFor[fmt.Stringer]())
}

// convertCells returns the converted cells and -1, or the index of the first cell that convert rejects.
func convertCells(cells []reflect.Value, convert func(reflect.Value) (float64, bool)) (values []float64, invalidRow int) {
	values = make([]float64, len(cells))
	for row, cell := range cells {
		values[row] = math.NaN()
		if !cell.IsValid() || (cell.Kind() == reflect.String && cell.Len() == 0) {
			continue
		}
		value, ok := convert(cell)
		if !ok {
			return nil, row
		}
		if !math.IsInf(value, 0) {
			values[row] = value
		}
	}
	return values, -1
}

// parseNumber also accepts text, as CSV files, SQL drivers and decimal types provide it.
func parseNumber(v reflect.Value) (float64, bool) {
	if number, ok := render.GetNumber(v); ok && v.Kind() != reflect.Float32 {
		return number, true
	} else if ok {
		number, _ = strconv.ParseFloat(strconv.FormatFloat(number, 'g', -1, 32), 64) // the shortest form always parses
		return number, true
	}
	number, err := strconv.ParseFloat(strings.TrimSpace(render.FormatCell(v)), 64)
	return number, err == nil
}

func parseTime(v reflect.Value) (float64, bool) {
	instant, ok := render.GetTime(v)
	for _, layout := range []string{time.DateOnly, time.DateTime, time.RFC3339} {
		if !ok {
			var err error
			instant, err = time.Parse(layout, render.FormatCell(v))
			ok = err == nil
		}
	}
	_, offset := instant.Zone()
	return float64(instant.UnixMilli() + int64(offset)*1000), ok
}

// readLabels orders numbers and times by value, and anything else by first appearance.
func readLabels(cells []reflect.Value) field {
	keys, invalidRow := convertCells(cells, parseNumber)
	if invalidRow >= 0 {
		keys, _ = convertCells(cells, parseTime)
	}
	rows := make([]int, len(cells))
	for row := range rows {
		rows[row] = row
	}
	if keys != nil {
		slices.SortStableFunc(rows, func(a, b int) int { return cmp.Compare(keys[a], keys[b]) })
	}
	f := field{typ: nominal, values: make([]float64, len(cells))}
	indexes := map[string]int{}
	for _, row := range rows {
		label := "<nil>"
		if cell := cells[row]; cell.IsValid() && cell.Type() == reflect.TypeFor[string]() {
			label = cell.String() // not truncated, which could merge two categories
		} else if cell.IsValid() {
			label = render.FormatCell(cell)
		}
		if _, found := indexes[label]; !found {
			indexes[label] = len(f.labels)
			f.labels = append(f.labels, label)
		}
		f.values[row] = float64(indexes[label])
	}
	return f
}

// formatValue returns the text of one of f's values.
func (f field) formatValue(value float64) string {
	switch f.typ {
	case nominal:
		return f.labels[int(value)]
	case temporal:
		return render.FormatCell(reflect.ValueOf(time.UnixMilli(int64(value)).UTC()))
	}
	return render.FormatCell(reflect.ValueOf(trimRoundingError(value)))
}

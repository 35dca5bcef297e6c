package render

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
)

// MaxPagedRows is the number of rows that a displayed table reads.
const MaxPagedRows = 5000

// A Table presents a collection as rows and columns. It reads its cells on demand.
type Table struct {
	RowCount, ColumnCount int
	// IsPartial is true if the source is a stream that was not read to its end.
	IsPartial bool

	title         string // the first line of the text, which replaces the headings
	isBuiltin     bool   // the source is a slice, array or map
	isKeyed       bool   // the first column identifies the row, so no index is shown
	isSampled     bool   // rows that are not shown may have other columns
	hasScalarRows bool   // each element is a single cell
	heading       func(column int) string
	cell          func(row, column int) reflect.Value // the zero Value if the cell is missing
}

// NewTable returns a table of rows. Only the first rowLimit rows and the last few can be read, and a
// stream is consumed up to rowLimit.
func NewTable(rows any, rowLimit int) (*Table, error) {
	v := reflect.ValueOf(rows)
	if !dereference(v).IsValid() {
		return nil, errors.New("rows is nil")
	}
	t, err := readTable(v, rowLimit)
	if t == nil && err == nil {
		err = fmt.Errorf("rows has type %s; expected a slice, map, iterator, *sql.Rows, data frame or matrix", getTypeName(v.Type()))
	}
	return t, err
}

// maxStreamRows is the number of rows of a stream that NewFullTable reads before it fails.
const maxStreamRows = 1_000_000

// NewFullTable returns a table of which every row can be read.
func NewFullTable(rows any) (*Table, error) {
	if records, ok := rows.([][]string); ok {
		if t := newCSVTable(records); t != nil {
			return t, nil
		}
	}
	rowLimit := maxStreamRows
	if v := dereference(reflect.ValueOf(rows)); v.Kind() == reflect.Map || v.Kind() == reflect.Slice || v.Kind() == reflect.Array {
		rowLimit = v.Len()
	}
	t, err := NewTable(rows, rowLimit)
	if err == nil && t.IsPartial {
		return nil, fmt.Errorf("rows reaches the limit of %d rows for an iterator or query", maxStreamRows)
	}
	return t, err
}

// ListHeadings returns the name of each column.
func (t *Table) ListHeadings() []string {
	headings := make([]string, t.ColumnCount)
	for column := range headings {
		headings[column] = t.heading(column)
	}
	return headings
}

// GetCell returns the value of a cell without its interface, pointer or sql.Null wrapper, or the zero
// Value if it is missing or nil.
func (t *Table) GetCell(row, column int) reflect.Value {
	v := dereference(t.cell(row, column))
	if v.Kind() == reflect.Struct && v.Type().PkgPath() == "database/sql" && v.NumField() == 2 && v.Type().Field(1).Name == "Valid" {
		if !v.Field(1).Bool() {
			return reflect.Value{}
		}
		return dereference(v.Field(0))
	}
	return v
}

// readTable returns nil if v is not a collection.
func readTable(v reflect.Value, rowLimit int) (*Table, error) {
	switch source := getReceiver(v).Interface().(type) {
	case matrix:
		return newMatrixTable(source, getTypeName(v.Type())), nil
	case sqlRows:
		return readSQLRows(source, rowLimit)
	case dataFrame:
		return newDataFrameTable(source)
	}
	v = dereference(v)
	var t *Table
	switch {
	case !v.IsValid():
		return nil, nil
	case isIterator(v.Type()) && !v.IsNil():
		return readIterator(v, rowLimit), nil
	case v.Kind() == reflect.Map:
		entries := sortMapEntries(v, rowLimit, edgeRows)
		t = newListTable(entries.count, rowLimit, hasNamedParts, func(row int) reflect.Value { return entries.getEntry(row).value })
		t.prependKeys(func(row int) reflect.Value { return entries.getEntry(row).key })
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Array:
		t = newListTable(v.Len(), rowLimit, isRecordType, v.Index)
	default:
		return nil, nil
	}
	t.isBuiltin = true
	return t, nil
}

// dereference unwraps an interface and a pointer. It returns the zero Value for nil.
func dereference(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return reflect.Indirect(v)
}

// newListTable returns a table of rowCount elements. If they are all of one type that isRecord
// accepts, each of their parts is a column. Otherwise the only column is "value".
func newListTable(rowCount, rowLimit int, isRecord func(reflect.Type) bool, getRow func(int) reflect.Value) *Table {
	t := &Table{
		RowCount: rowCount, ColumnCount: 1, hasScalarRows: true,
		heading: func(int) string { return "value" },
		cell:    func(row, _ int) reflect.Value { return getRow(row) },
	}
	var rows []reflect.Value
	for index := 0; index < rowCount; index++ {
		if index == rowLimit {
			index = max(index, rowCount-edgeRows)
		}
		row := dereference(getRow(index))
		if !row.IsValid() {
			continue
		}
		if (len(rows) > 0 && row.Type() != rows[0].Type()) || (len(rows) == 0 && !isRecord(row.Type())) {
			return t
		}
		rows = append(rows, row)
	}
	if len(rows) == 0 {
		return t
	}
	var getPart func(row reflect.Value, column int) reflect.Value
	switch rowType := rows[0].Type(); rowType.Kind() {
	case reflect.Struct:
		fields := listColumnFields(rowType)
		t.ColumnCount = len(fields)
		t.heading = func(column int) string { return getFieldName(fields[column]) }
		getPart = func(row reflect.Value, column int) reflect.Value {
			return getField(makeAddressable(row), fields[column])
		}
	case reflect.Map:
		keys := collectKeys(rows)
		if len(keys) == 0 {
			return t
		}
		t.ColumnCount = len(keys)
		t.isSampled = rowCount > rowLimit
		t.heading = func(column int) string { return FormatCell(keys[column]) }
		getPart = func(row reflect.Value, column int) reflect.Value { return row.MapIndex(keys[column]) }
	default:
		for _, row := range rows {
			t.ColumnCount = max(t.ColumnCount, row.Len())
		}
		t.isSampled = rowCount > rowLimit
		t.heading = strconv.Itoa
		getPart = getElement
	}
	t.hasScalarRows = false
	t.cell = func(index, column int) reflect.Value {
		if row := dereference(getRow(index)); row.IsValid() {
			return getPart(row, column)
		}
		return reflect.Value{}
	}
	return t
}

// listColumnFields returns the visible fields of the struct type t, with each embedded record replaced by
// its fields, unless one of those is shadowed or ambiguous.
func listColumnFields(t reflect.Type) []reflect.StructField {
	var columns []reflect.StructField
	for _, field := range listVisibleFields(t) {
		var promoted []reflect.StructField
		if field.Anonymous && field.Type.Kind() == reflect.Struct && !hasStringMethod(field.Type) && isRecordType(field.Type) {
			promoted = listColumnFields(field.Type)
		}
		isPromoted := len(promoted) > 0
		for i := range promoted {
			promoted[i].Index = slices.Concat(field.Index, promoted[i].Index)
			selected, _ := t.FieldByName(promoted[i].Name)
			isPromoted = isPromoted && slices.Equal(selected.Index, promoted[i].Index)
		}
		if isPromoted {
			columns = append(columns, promoted...)
		} else {
			columns = append(columns, field)
		}
	}
	return columns
}

// isRecordType reports whether the parts of a value of type t can be columns with no loss.
func isRecordType(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct:
		fieldCount := len(listVisibleFields(t))
		return fieldCount > 0 && !reflect.PointerTo(t).Implements(errorType) && (!hasStringMethod(t) || fieldCount == t.NumField())
	case reflect.Map:
		return !hasStringMethod(t)
	case reflect.Slice, reflect.Array:
		return !hasStringMethod(t) && t.Elem() != reflect.TypeFor[byte]()
	}
	return false
}

// hasNamedParts is isRecordType without lists, which as a map's values are usually groups of unequal length.
func hasNamedParts(t reflect.Type) bool {
	return (t.Kind() == reflect.Struct || t.Kind() == reflect.Map) && isRecordType(t)
}

// prependKeys adds a first column "key".
func (t *Table) prependKeys(getKey func(row int) reflect.Value) {
	values := *t
	t.isKeyed = true
	t.ColumnCount++
	t.heading = func(column int) string {
		if column == 0 {
			return "key"
		}
		return values.heading(column - 1)
	}
	t.cell = func(row, column int) reflect.Value {
		if column == 0 {
			return getKey(row)
		}
		return values.cell(row, column-1)
	}
}

func getElement(row reflect.Value, column int) reflect.Value {
	if column >= row.Len() {
		return reflect.Value{}
	}
	return row.Index(column)
}

// maxKeyColumns is the number of distinct keys above which maps are not records.
const maxKeyColumns = 1000

// collectKeys returns the distinct keys of the maps in order, or none if there are over maxKeyColumns.
func collectKeys(maps []reflect.Value) []reflect.Value {
	var keys []reflect.Value
	for _, m := range maps {
		for key := range m.Seq() {
			if index, found := slices.BinarySearchFunc(keys, key, compareKeys); !found {
				keys = slices.Insert(keys, index, key)
			}
			if len(keys) > maxKeyColumns {
				return nil
			}
		}
	}
	return keys
}

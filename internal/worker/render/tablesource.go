package render

import (
	"errors"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// matrix is the part of gonum's mat.Matrix that a table needs.
type matrix interface {
	Dims() (rows, columns int)
	At(row, column int) float64
}

func newMatrixTable(m matrix, typeName string) *Table {
	t := &Table{heading: strconv.Itoa, cell: func(row, column int) reflect.Value { return reflect.ValueOf(m.At(row, column)) }}
	t.RowCount, t.ColumnCount = m.Dims()
	t.title = fmt.Sprintf("%s %d×%d", typeName, t.RowCount, t.ColumnCount)
	return t
}

// dataFrame is the part of gota's DataFrame that names no type of gota. The table also needs
//
//	Elem(row, column int) interface{ Val() any }
type dataFrame interface {
	Dims() (rows, columns int)
	Names() []string
}

func newDataFrameTable(frame dataFrame) (*Table, error) {
	if failed, ok := frame.(interface{ Error() error }); ok && failed.Error() != nil {
		return nil, failed.Error()
	}
	method := reflect.ValueOf(frame).MethodByName("Elem")
	if !method.IsValid() || method.Type().NumIn() != 2 || method.Type().NumOut() != 1 {
		return nil, nil
	}
	names := frame.Names()
	t := &Table{heading: func(column int) string { return names[column] }}
	t.RowCount, t.ColumnCount = frame.Dims()
	t.cell = func(row, column int) reflect.Value {
		element := method.Call([]reflect.Value{reflect.ValueOf(row), reflect.ValueOf(column)})[0]
		if getValue := element.MethodByName("Val"); getValue.IsValid() {
			return getValue.Call(nil)[0]
		}
		return element
	}
	return t, nil
}

// identifierPattern matches digits that a float64 would not preserve, such as a postal code or a long id.
var identifierPattern = regexp.MustCompile(`^\s*(0\d+|\d{16,})\s*$`)

// newCSVTable returns the table of records whose first row is a header, with each numeric column parsed. It
// returns nil unless that row has no number, and some column below it has only numbers and empty cells.
func newCSVTable(records [][]string) *Table {
	parseNumber := func(text string) (float64, error) { return strconv.ParseFloat(strings.TrimSpace(text), 64) }
	isNumber := func(text string) bool {
		_, err := parseNumber(text)
		return err == nil
	}
	if len(records) < 2 || slices.ContainsFunc(records[0], isNumber) {
		return nil
	}
	header := records[0]
	rows := records[1:]
	isPresent := func(row []string, column int) bool { return column < len(row) && row[column] != "" }
	isNumeric := make([]bool, len(header))
	for column := range header {
		isNumeric[column] = slices.ContainsFunc(rows, func(row []string) bool { return isPresent(row, column) }) &&
			!slices.ContainsFunc(rows, func(row []string) bool { return isPresent(row, column) && !isNumber(row[column]) })
	}
	if !slices.Contains(isNumeric, true) {
		return nil
	}
	for column := range header {
		isNumeric[column] = isNumeric[column] &&
			!slices.ContainsFunc(rows, func(row []string) bool { return isPresent(row, column) && identifierPattern.MatchString(row[column]) })
	}
	return &Table{
		RowCount: len(rows), ColumnCount: len(header),
		heading: func(column int) string { return strings.TrimPrefix(header[column], "\uFEFF") },
		cell: func(row, column int) reflect.Value {
			if !isPresent(rows[row], column) {
				return reflect.Value{}
			}
			text := rows[row][column]
			if number, err := parseNumber(text); err == nil && isNumeric[column] {
				return reflect.ValueOf(number)
			}
			return reflect.ValueOf(text)
		},
	}
}

// sqlRows is the method set of *sql.Rows and of its wrappers.
type sqlRows interface {
	Columns() ([]string, error)
	Next() bool
	Scan(destinations ...any) error
	Err() error
	Close() error
}

// readSQLRows reads up to rowLimit rows, and closes rows.
func readSQLRows(rows sqlRows, rowLimit int) (*Table, error) {
	names, err := rows.Columns()
	t := &Table{ColumnCount: len(names), heading: func(column int) string { return names[column] }}
	var records [][]any
	for err == nil && rows.Next() {
		if len(records) == rowLimit {
			t.IsPartial = true
			break
		}
		record := make([]any, len(names))
		destinations := make([]any, len(names))
		for column := range record {
			destinations[column] = &record[column]
		}
		err = rows.Scan(destinations...)
		records = append(records, record)
	}
	if err := errors.Join(err, rows.Err(), rows.Close()); err != nil {
		return nil, err
	}
	t.RowCount = len(records)
	t.cell = func(row, column int) reflect.Value { return reflect.ValueOf(&records[row][column]).Elem() }
	return t, nil
}

func isIterator(t reflect.Type) bool { return t.Kind() == reflect.Func && (t.CanSeq() || t.CanSeq2()) }

// isReusableIterator reports whether the iterator v comes from package slices or maps. Any other may
// consume its source or have side effects. The test is by file, since inlining renames a closure.
func isReusableIterator(v reflect.Value) bool {
	sourceRoot := path.Dir(path.Dir(findSourceFile(reflect.ValueOf(reflect.MakeMap))))
	file := strings.TrimPrefix(findSourceFile(v), sourceRoot+"/")
	file = strings.TrimPrefix(file, "$GOROOT/src/")
	return file == "slices/iter.go" || file == "maps/iter.go"
}

func findSourceFile(function reflect.Value) string {
	info := runtime.FuncForPC(function.Pointer())
	if info == nil {
		return ""
	}
	file, _ := info.FileLine(info.Entry())
	return file
}

// readIterator reads up to rowLimit elements or pairs. It stops at the limit without requesting another,
// which a single-use iterator would lose.
func readIterator(v reflect.Value, rowLimit int) *Table {
	var keys, values []reflect.Value
	if v.Type().CanSeq() {
		for value := range v.Seq() {
			values = append(values, value)
			if len(values) == rowLimit {
				break
			}
		}
	} else {
		for key, value := range v.Seq2() {
			keys = append(keys, key)
			values = append(values, value)
			if len(values) == rowLimit {
				break
			}
		}
	}
	t := newListTable(len(values), rowLimit, isRecordType, func(row int) reflect.Value { return values[row] })
	if keys != nil {
		t.prependKeys(func(row int) reflect.Value { return keys[row] })
	}
	t.IsPartial = len(values) == rowLimit
	return t
}

package render

import (
	"fmt"
	"image"
	"reflect"
	"strings"
	"unicode/utf8"
)

// FormatResult returns the text of a cell's result, apart from formats that its methods produce.
func FormatResult(values ...any) string {
	if len(values) == 1 && dereference(reflect.ValueOf(values[0])).IsValid() {
		if img, description := describeImage(reflect.ValueOf(values[0])); img != nil {
			return description
		}
		if _, text, err := selectTable(reflect.ValueOf(values[0])); err != nil {
			return err.Error()
		} else if text != "" {
			return text
		}
	}
	return joinValues(values, Pretty)
}

// describeImage returns v with its type and size, or nil if v is not a picture.
func describeImage(v reflect.Value) (img image.Image, description string) {
	img, _ = getReceiver(v).Interface().(image.Image)
	switch img.(type) {
	case nil, image.Rectangle, *image.Uniform: // these implement image.Image only for use as masks and fills
		return nil, ""
	}
	size := img.Bounds().Size()
	return img, fmt.Sprintf("%s %d×%d", getTypeName(v.Type()), size.X, size.Y)
}

func joinValues(values []any, format func(any) string) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = format(v)
	}
	return strings.Join(texts, ", ")
}

// selectTable returns the table as which the result v is shown, or nil, and the text that replaces
// Pretty's, or "". A slice or map that fits on one line keeps that line as its text.
func selectTable(v reflect.Value) (t *Table, text string, err error) {
	if isIterator(v.Type()) && !v.IsNil() && !isReusableIterator(v) {
		return nil, getTypeName(v.Type()) + " (not read, since it may be single-use; display.Table reads it)", nil
	}
	t, err = readTable(v, MaxPagedRows)
	if t == nil || (t.isBuiltin && !isShownAsTable(dereference(v), t)) {
		return nil, "", err
	}
	if t.isBuiltin {
		if line := Pretty(v.Interface()); utf8.RuneCountInString(line) <= resultWidth && !strings.Contains(line, "\n") {
			return t, line, nil
		}
	}
	return t, t.RenderText(), nil
}

// isShownAsTable reports whether t is more readable than the text of the list or map v.
func isShownAsTable(v reflect.Value, t *Table) bool {
	if t.RowCount == 0 || t.ColumnCount == 0 || hasStringMethod(v.Type()) {
		return false
	}
	if v.Kind() != reflect.Map {
		return !t.hasScalarRows
	}
	// A nested document, such as decoded JSON, would be truncated or unreadable in a cell.
	for row := 0; row < t.RowCount && t.RowCount <= maxRows; row++ {
		for column := range min(t.ColumnCount, maxColumns) {
			value := t.GetCell(row, column)
			text := FormatCell(value)
			if value.Kind() != reflect.String && (strings.Contains(text, "…") || utf8.RuneCountInString(text) > resultWidth) {
				return false
			}
		}
	}
	return true
}

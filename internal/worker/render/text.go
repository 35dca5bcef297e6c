// Package render formats values as text, tables and images. Its running time is bounded by the size of
// the output and of the maps shown, however large, deep or cyclic the value is.
package render

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"gotestcell/internal/symbol"
)

// limits bound one rendering.
type limits struct {
	bytes       int // of the whole text, after which only lengths and closing brackets follow
	items       int // a longer list or map is truncated to head and tail
	head, tail  int
	stringBytes int // bytes of a string inside another value
	depth       int
}

var (
	resultLimits = limits{bytes: 8000, items: 100, head: 20, tail: 5, stringBytes: 200, depth: 24}
	cellLimits   = limits{bytes: 120, items: 10, head: 6, tail: 2, stringBytes: 60, depth: 4}
)

// Text formats v like fmt's %+v, but quotes strings, follows pointers, calls String and Error on
// unexported fields too, omits the unexported fields of libraries, and truncates long values, showing
// their lengths.
func Text(v any) string { return printer{limits: resultLimits}.format(reflect.ValueOf(v)) }

// Pretty is Text with readable bytes, dates and floats, and one line for each element of a wide value.
func Pretty(v any) string {
	return printer{limits: resultLimits, multiline: true, readable: true}.format(reflect.ValueOf(v))
}

// resultWidth is the number of characters above which Pretty indents a value.
const resultWidth = 100

type printer struct {
	limits
	multiline  bool
	readable   bool // whether formatReadable applies
	byteCount  int
	path       []reference              // the references being formatted, outermost first
	canReadMap func(reflect.Value) bool // nil outside Summary
}

// reference identifies a pointer, map or slice, to find cycles.
type reference struct {
	address unsafe.Pointer
	typ     reflect.Type
	length  int
}

func newReference(v reflect.Value) reference {
	ref := reference{address: v.UnsafePointer(), typ: v.Type()}
	if v.Kind() == reflect.Slice {
		ref.length = v.Len()
	}
	return ref
}

func (p printer) format(v reflect.Value) string { return p.formatValue(v, 0) }

func (p *printer) countBytes(text string) string {
	p.byteCount += len(text) + 1
	return text
}

func (p *printer) formatValue(v reflect.Value, depth int) string {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if !v.IsValid() {
		return p.countBytes("<nil>")
	}
	maxBytes := p.stringBytes
	if depth == 0 {
		maxBytes = p.bytes
	}
	if inner, ok := unwrapValue(v); ok && depth <= p.depth {
		return p.formatValue(inner, depth+1)
	}
	if p.readable {
		if text, ok := formatReadable(v, depth > 0, maxBytes); ok {
			return p.countBytes(text)
		}
	}
	if p.isPassive() && !hasPassiveMethod(v) {
		return p.formatUnderlying(v, depth, maxBytes)
	}
	methodText, ok, failure := callStringMethod(v)
	switch {
	case ok:
		return p.countBytes(truncateText(methodText, maxBytes, verbatim))
	case failure != nil:
		return p.formatUnderlying(v, depth, maxBytes) + p.countBytes(" ("+truncateText(failure.Error(), p.stringBytes, verbatim)+")")
	}
	return p.formatUnderlying(v, depth, maxBytes)
}

func (p *printer) formatUnderlying(v reflect.Value, depth, maxBytes int) string {
	switch v.Kind() {
	case reflect.String:
		return p.countBytes(truncateText(v.String(), maxBytes, strconv.Quote))
	case reflect.Struct, reflect.Array:
		return p.formatComposite(v, depth)
	case reflect.Pointer, reflect.Slice, reflect.Map:
		if v.Kind() == reflect.Pointer && v.IsNil() {
			return p.countBytes("<nil>")
		}
		ref := newReference(v)
		for _, outer := range p.path {
			if outer == ref {
				return p.countBytes("<cycle>")
			}
		}
		p.path = append(p.path, ref)
		defer func() { p.path = p.path[:len(p.path)-1] }()
		return p.formatComposite(v, depth)
	}
	return p.countBytes(formatScalar(v))
}

func (p *printer) formatComposite(v reflect.Value, depth int) string {
	if depth > p.depth {
		return p.countBytes("…")
	}
	depth++
	switch v.Kind() {
	case reflect.Pointer:
		if kind := v.Elem().Kind(); kind == reflect.Struct || kind == reflect.Array {
			return p.countBytes("&") + p.formatUnderlying(v.Elem(), depth-1, p.stringBytes) // v has all of its element's methods
		}
		return p.countBytes("&") + p.formatValue(v.Elem(), depth)
	case reflect.Struct:
		v = makeAddressable(v)
		fields := listVisibleFields(v.Type())
		if len(fields) == 0 && v.NumField() > 0 {
			return p.countBytes(getTypeName(v.Type()) + "{…}")
		}
		parts, _ := p.formatElements(len(fields), len(fields), func(i int) string {
			return p.countBytes(getFieldName(fields[i])+":") + p.formatValue(getField(v, fields[i]), depth)
		})
		return p.joinElements("{", parts, "}", p.multiline)
	case reflect.Map:
		if text, ok := p.formatUnreadMap(v); ok {
			return p.countBytes(text)
		}
		headCount := p.head
		if v.Len() <= p.items {
			headCount = p.items
		}
		entries := sortMapEntries(v, headCount, p.tail)
		return p.formatList("map[", entries.count, p.multiline, func(i int) string {
			entry := entries.getEntry(i)
			return p.formatValue(entry.key, depth) + ":" + p.formatValue(entry.value, depth)
		})
	}
	isNumeric := v.Type().Elem().Kind() <= reflect.Complex128 // a line for each number would be harder to read
	return p.formatList("[", v.Len(), p.multiline && !isNumeric, func(i int) string { return p.formatValue(v.Index(i), depth) })
}

// formatList formats a collection of length elements.
func (p *printer) formatList(open string, length int, mayIndent bool, item func(int) string) string {
	parts, truncated := p.formatElements(length, p.items, item)
	text := p.joinElements(open, parts, "]", mayIndent)
	if truncated {
		text += p.countBytes(fmt.Sprintf(" (len %d)", length))
	}
	return text
}

func (p *printer) formatElements(count, limit int, item func(int) string) (parts []string, truncated bool) {
	for i := 0; i < count; i++ {
		if p.byteCount > p.bytes {
			return append(parts, "…"), true
		}
		if count > limit && i == p.head {
			parts = append(parts, "…")
			truncated = true
			i = count - p.tail
		}
		parts = append(parts, item(i))
	}
	return parts, truncated
}

func (p *printer) joinElements(open string, parts []string, closing string, mayIndent bool) string {
	p.byteCount += len(open) + len(closing)
	line := open + strings.Join(parts, " ") + closing
	if !mayIndent || utf8.RuneCountInString(line) <= resultWidth {
		return line
	}
	return open + strings.ReplaceAll("\n"+strings.Join(parts, "\n"), "\n", "\n  ") + "\n" + closing
}

// formatScalar formats a non-composite value, without calling its methods.
func formatScalar(v reflect.Value) string {
	switch {
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10)
	case v.Kind() == reflect.Bool:
		return strconv.FormatBool(v.Bool())
	case v.Kind() == reflect.Float32:
		return fmt.Sprint(float32(v.Float()))
	case v.Kind() == reflect.Float64:
		return fmt.Sprint(v.Float())
	case v.Kind() == reflect.Complex64:
		return fmt.Sprint(complex64(v.Complex()))
	case v.Kind() == reflect.Complex128:
		return fmt.Sprint(v.Complex())
	case v.IsNil():
		return "<nil>"
	case v.Kind() == reflect.Chan:
		return fmt.Sprintf("%s (len %d, cap %d)", getTypeName(v.Type()), v.Len(), v.Cap())
	case v.Kind() == reflect.Func:
		return getTypeName(v.Type())
	}
	return fmt.Sprintf("%#x", v.Pointer())
}

func verbatim(text string) string { return text }

// truncateText formats text or, if it is longer than maxBytes, its prefix, suffix and length.
func truncateText(text string, maxBytes int, formatText func(string) string) string {
	if len(text) <= maxBytes {
		return formatText(text)
	}
	head := findRuneStart(text, maxBytes*3/4)
	tail := findRuneStart(text, len(text)-maxBytes/4)
	return fmt.Sprintf("%s…%s (len %d)", formatText(text[:head]), formatText(text[tail:]), len(text))
}

// findRuneStart moves the offset back to the start of its character.
func findRuneStart(text string, offset int) int {
	for distance := 1; distance < utf8.UTFMax && offset > 0 && offset < len(text) && !utf8.RuneStart(text[offset]); distance++ {
		offset--
	}
	return offset
}

func getTypeName(t reflect.Type) string { return symbol.Strip(t.String()) }

func getFieldName(field reflect.StructField) string { return symbol.Strip(field.Name) }

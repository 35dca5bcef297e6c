package render

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// maxDifferences is the maximum number of differences that Diff lists.
const maxDifferences = 10

// lineWidth is the number of bytes that Diff shows of a line.
const lineWidth = 72

// Diff lists the differences between two values, with "-" before left and "+" before right. Strings
// are compared by line, and other values by element, each identified by its path. It returns "" if it
// finds no difference.
func Diff(left, right any) string {
	d := differ{seen: map[[2]reference]bool{}}
	d.compareValues(reflect.ValueOf(left), reflect.ValueOf(right))
	if len(d.differences) > maxDifferences {
		d.differences[maxDifferences] = "… and more"
	}
	return strings.Join(d.differences, "\n")
}

type differ struct {
	path        []func() string // lazy, as most parts are equal
	differences []string
	seen        map[[2]reference]bool
}

// maxDiffDepth prevents a stack overflow on a long linked list.
const maxDiffDepth = 10000

func (d *differ) isFull() bool { return len(d.differences) > maxDifferences }

func (d *differ) addDifference(text string) {
	if d.isFull() {
		return
	}
	var path strings.Builder
	for _, step := range d.path {
		path.WriteString(step())
	}
	if path.Len() > 0 {
		text = "at " + truncateText(path.String(), resultLimits.stringBytes, verbatim) + ":\n" + text
	}
	d.differences = append(d.differences, text)
}

func (d *differ) addPair(left, right string) { d.addDifference("- " + left + "\n+ " + right) }

func formatShort(v reflect.Value) string { return printer{limits: cellLimits}.format(v) }

func (d *differ) compareElement(step func() string, left, right reflect.Value) {
	d.path = append(d.path, step)
	switch {
	case !right.IsValid() && left.IsValid():
		d.addDifference("- " + formatShort(left))
	case !left.IsValid() && right.IsValid():
		d.addDifference("+ " + formatShort(right))
	case len(d.path) < maxDiffDepth:
		d.compareValues(left, right)
	}
	d.path = d.path[:len(d.path)-1]
}

func (d *differ) compareValues(left, right reflect.Value) {
	if left.Kind() == reflect.Interface {
		left = left.Elem()
		right = right.Elem()
	}
	if !left.IsValid() && !right.IsValid() {
		return
	}
	if !left.IsValid() || !right.IsValid() || left.Type() != right.Type() {
		d.addPair(formatShort(left)+" ("+getDynamicTypeName(left)+")", formatShort(right)+" ("+getDynamicTypeName(right)+")")
		return
	}
	switch left.Kind() {
	case reflect.String:
		if left.String() != right.String() {
			d.addDifference(diffText(left.String(), right.String()))
		}
	case reflect.Pointer, reflect.Slice, reflect.Map:
		pair := [2]reference{newReference(left), newReference(right)}
		if left.IsNil() != right.IsNil() {
			d.addPair(formatNilOrShort(left), formatNilOrShort(right))
		} else if pair[0] != pair[1] && !d.seen[pair] {
			d.seen[pair] = true
			d.compareElements(left, right)
		}
	case reflect.Struct, reflect.Array:
		d.compareElements(left, right)
	case reflect.Func:
	default:
		if !left.Equal(right) {
			d.addPair(formatShort(left), formatShort(right))
		}
	}
}

func formatNilOrShort(v reflect.Value) string {
	if v.IsNil() {
		return "<nil>"
	}
	return formatShort(v)
}

func (d *differ) compareElements(left, right reflect.Value) {
	// For a library type such as time.Time, the String method is more informative than the unexported
	// fields.
	if t := left.Type(); t.Kind() == reflect.Struct && !IsUserPackage(t.PkgPath()) && hasStringMethod(t) {
		a := formatShort(left)
		b := formatShort(right)
		if a != b {
			d.addPair(a, b)
			return
		}
	}
	switch left.Kind() {
	case reflect.Pointer:
		d.compareElement(func() string { return "" }, left.Elem(), right.Elem())
	case reflect.Struct:
		left = makeAddressable(left)
		right = makeAddressable(right)
		previousCount := len(d.differences)
		for _, field := range listVisibleFields(left.Type()) {
			d.compareElement(func() string { return "." + getFieldName(field) }, getField(left, field), getField(right, field))
		}
		if len(d.differences) == previousCount && differInHiddenFields(left, right) {
			d.addDifference("the unexported fields of " + getTypeName(left.Type()) + " differ")
		}
	case reflect.Map:
		keys := append(left.MapKeys(), right.MapKeys()...)
		slices.SortFunc(keys, compareKeys)
		for _, key := range slices.CompactFunc(keys, reflect.Value.Equal) {
			if !d.isFull() {
				d.compareElement(func() string { return "[" + formatShort(key) + "]" }, left.MapIndex(key), right.MapIndex(key))
			}
		}
	default:
		if left.Len() != right.Len() {
			d.addPair(fmt.Sprint("len ", left.Len()), fmt.Sprint("len ", right.Len()))
		}
		i := 0
		formatStep := func() string { return fmt.Sprintf("[%d]", i) }
		for ; i < max(left.Len(), right.Len()) && !d.isFull(); i++ {
			d.compareElement(formatStep, getElement(left, i), getElement(right, i))
		}
	}
}

func differInHiddenFields(left, right reflect.Value) bool {
	for field := range left.Type().Fields() {
		if !isVisible(field) && !reflect.DeepEqual(getField(left, field).Interface(), getField(right, field).Interface()) {
			return true
		}
	}
	return false
}

// diffText formats the first difference between left and right: the lines up to the next common line
// or, if only one line differs, the characters around the difference.
func diffText(left, right string) string {
	prefixLength := 0
	for prefixLength < min(len(left), len(right)) && left[prefixLength] == right[prefixLength] {
		prefixLength++
	}
	start := strings.LastIndexByte(left[:prefixLength], '\n') + 1
	line := strings.Count(left[:start], "\n") + 1
	a := strings.SplitAfter(left[start:], "\n")
	b := strings.SplitAfter(right[start:], "\n")
	i, j := findCommonLine(a, b)

	var lines []string
	if strings.Contains(left, "\n") || strings.Contains(right, "\n") {
		lines = append(lines, fmt.Sprintf("line %d:", line))
	} else if max(len(left), len(right)) > lineWidth {
		lines = append(lines, fmt.Sprintf("byte %d:", prefixLength))
	}
	skip := 0
	if i == 1 && j == 1 {
		skip = findRuneStart(a[0], max(prefixLength-start-lineWidth/3, 0))
	}
	lines = append(append(lines, quoteLines("- ", a[:i], skip)...), quoteLines("+ ", b[:j], skip)...)
	if !slices.Equal(a[i:], b[j:]) {
		lines = append(lines, "… and more")
	}
	return strings.Join(lines, "\n")
}

// findCommonLine returns the indexes with the smallest sum for which a[i] == b[j], or else the lengths
// of a and b.
func findCommonLine(a, b []string) (i, j int) {
	const maxDistance = 200
	for distance := 1; distance < maxDistance; distance++ {
		for i := range distance + 1 {
			if j := distance - i; i < len(a) && j < len(b) && a[i] == b[j] {
				return i, j
			}
		}
	}
	return len(a), len(b)
}

// quoteLines quotes lines, so that white space is visible, and omits the first skip bytes of each.
func quoteLines(prefix string, lines []string, skip int) []string {
	var shown []string
	for i, line := range lines {
		if i == maxDifferences {
			return append(shown, prefix+"… "+formatCount(len(lines)-i, "more line"))
		}
		end := findRuneStart(line, min(skip+lineWidth, len(line)))
		text := strconv.Quote(line[skip:end])
		if skip > 0 {
			text = "…" + text
		}
		if end < len(line) {
			text += "…"
		}
		shown = append(shown, prefix+text)
	}
	return shown
}

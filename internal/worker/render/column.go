package render

import (
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// FormatCell formats v briefly, and text without quotes. It returns "" for the zero Value.
func FormatCell(v reflect.Value) string {
	if !v.IsValid() {
		return ""
	}
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() == reflect.String && !hasStringMethod(v.Type()) {
		return truncateText(v.String(), cellLimits.bytes, verbatim)
	}
	if data, ok := getBytes(v); ok {
		return formatBytes(data, cellLimits.bytes, verbatim)
	}
	if instant, ok := GetTime(v); ok {
		return formatTime(instant, !isMidnight(instant))
	}
	if isPlainFloat(v) && hasDecimalForm(v.Float()) {
		return strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits())
	}
	return printer{limits: cellLimits, readable: true}.format(v)
}

// GetTime returns v if it is a time.Time.
func GetTime(v reflect.Value) (time.Time, bool) {
	if v.Kind() != reflect.Struct {
		return time.Time{}, false
	}
	return reflect.TypeAssert[time.Time](v)
}

// GetNumber returns the value of v if it has a numeric kind.
func GetNumber(v reflect.Value) (float64, bool) {
	switch {
	case v.CanInt():
		return float64(v.Int()), true
	case v.CanUint():
		return float64(v.Uint()), true
	case v.CanFloat():
		return v.Float(), true
	}
	return 0, false
}

func formatTime(instant time.Time, hasClock bool) string {
	switch {
	case !hasClock:
		return instant.Format(time.DateOnly)
	case instant.Location() == time.UTC:
		return instant.Format(time.DateTime + ".999999999")
	}
	return instant.Format(time.DateTime + ".999999999 MST")
}

// columnFormat is what the cells of a column share, so that they align.
type columnFormat struct {
	isText       bool // some cell is not a number, so the column is left-aligned
	hasClock     bool // some time is not midnight
	decimalCount int
}

// addSample widens f to fit v.
func (f *columnFormat) addSample(v reflect.Value) {
	if _, isNumber := GetNumber(v); v.IsValid() && !isNumber {
		f.isText = true
	}
	if instant, ok := GetTime(v); ok && !isMidnight(instant) {
		f.hasClock = true
	}
	if isPlainFloat(v) && hasDecimalForm(v.Float()) {
		f.decimalCount = max(f.decimalCount, countDecimals(v.Float(), v.Type().Bits()))
	}
}

// countDecimals returns the decimal places that number needs: at most 6, or enough for 3 significant digits.
func countDecimals(number float64, bitSize int) int {
	if number == 0 {
		return 0
	}
	limit := max(6, 2-int(math.Floor(math.Log10(math.Abs(number)))))
	_, shortest, _ := strings.Cut(strconv.FormatFloat(number, 'f', -1, bitSize), ".")
	if len(shortest) <= limit {
		return len(shortest)
	}
	_, rounded, _ := strings.Cut(strconv.FormatFloat(number, 'f', limit, bitSize), ".")
	return len(strings.TrimRight(rounded, "0"))
}

func (f columnFormat) formatValue(v reflect.Value) string {
	if instant, ok := GetTime(v); ok {
		return formatTime(instant, f.hasClock)
	}
	if !isPlainFloat(v) || !hasDecimalForm(v.Float()) {
		return FormatCell(v)
	}
	// The shortest form is padded with zeros, since more digits would show the binary rounding error.
	decimalCount := countDecimals(v.Float(), v.Type().Bits())
	text := strconv.FormatFloat(v.Float(), 'f', decimalCount, v.Type().Bits())
	if shortest := FormatCell(v); len(shortest) == len(text) {
		text = shortest // the digits of a large number end in zeros
	}
	if f.isText || decimalCount >= f.decimalCount {
		return text
	}
	if _, shortest, _ := strings.Cut(FormatCell(v), "."); len(shortest) > decimalCount {
		return strconv.FormatFloat(v.Float(), 'f', f.decimalCount, v.Type().Bits())
	}
	if decimalCount == 0 {
		text += "."
	}
	return text + strings.Repeat("0", f.decimalCount-decimalCount)
}

package render

import (
	"encoding/hex"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// formatReadable formats bytes as text or hexadecimal and, inside another value, a float as a plain
// decimal and a UTC midnight as a date. It returns false for any other v.
func formatReadable(v reflect.Value, isNested bool, maxBytes int) (string, bool) {
	if data, ok := getBytes(v); ok {
		return formatBytes(data, maxBytes, strconv.Quote), true
	}
	if !isNested {
		return "", false
	}
	if instant, ok := reflect.TypeAssert[time.Time](v); ok && isMidnight(instant) && instant.Location() == time.UTC {
		return instant.Format(time.DateOnly), true
	}
	if isPlainFloat(v) && hasDecimalForm(v.Float()) {
		return strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits()), true
	}
	return "", false
}

// minDigestLength is the length from which a byte array is taken to be binary data, not a list of numbers.
const minDigestLength = 16

// getBytes returns the contents of a non-empty byte slice or of a digest, if v has no String method.
func getBytes(v reflect.Value) ([]byte, bool) {
	isData := (v.Kind() == reflect.Slice && v.Len() > 0) || (v.Kind() == reflect.Array && v.Len() >= minDigestLength)
	if !isData || v.Type().Elem() != reflect.TypeFor[byte]() || hasStringMethod(v.Type()) {
		return nil, false
	}
	return makeAddressable(v).Bytes(), true
}

// formatBytes formats at most maxBytes of data, with formatText if those are printable UTF-8, and
// otherwise in hexadecimal.
func formatBytes(data []byte, maxBytes int, formatText func(string) string) string {
	prefix := string(data[:min(len(data), maxBytes+utf8.UTFMax)])
	prefix = prefix[:findRuneStart(prefix, min(len(prefix), maxBytes))]
	text := formatText(prefix)
	if !utf8.ValidString(prefix) || strings.ContainsFunc(prefix, isBinaryRune) {
		prefix = prefix[:min(len(prefix), maxBytes/2)]
		text = "0x" + hex.EncodeToString([]byte(prefix))
	}
	if len(prefix) < len(data) {
		text += fmt.Sprintf("… (len %d)", len(data))
	}
	return text
}

func isBinaryRune(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\r' && r != '\t' }

func isMidnight(instant time.Time) bool {
	hour, minute, second := instant.Clock()
	return hour+minute+second+instant.Nanosecond() == 0
}

func isPlainFloat(v reflect.Value) bool { return v.CanFloat() && !hasStringMethod(v.Type()) }

// hasDecimalForm reports whether number is finite and short enough without an exponent.
func hasDecimalForm(number float64) bool {
	magnitude := math.Abs(number)
	return magnitude == 0 || (magnitude >= 1e-9 && magnitude < 1e21)
}

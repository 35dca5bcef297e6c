package corpus

import (
	"fmt"
	"math"
	"strings"
)

// FormatFile returns the text of the corpus file for values, whose types testing.F supports.
func FormatFile(values []any) string {
	var text strings.Builder
	text.WriteString(corpusHeader + "\n")
	for _, value := range values {
		text.WriteString(formatValue(value) + "\n")
	}
	return text.String()
}

// formatValue returns a conversion of a literal. A NaN is written as its bits, which preserves its payload.
func formatValue(value any) string {
	switch value := value.(type) {
	case string:
		return fmt.Sprintf("string(%q)", value)
	case []byte:
		return fmt.Sprintf("[]byte(%q)", value)
	case byte:
		return fmt.Sprintf("byte(%q)", value)
	case float32:
		if math.IsNaN(float64(value)) {
			return fmt.Sprintf("math.Float32frombits(%#x)", math.Float32bits(value))
		}
	case float64:
		if math.IsNaN(value) {
			return fmt.Sprintf("math.Float64frombits(%#x)", math.Float64bits(value))
		}
	}
	return fmt.Sprintf("%T(%[1]v)", value)
}

package magic

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// byteUnits are keyed by upper-case suffix, without the optional B.
var byteUnits = map[string]float64{
	"": 1, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "KI": 1 << 10, "MI": 1 << 20, "GI": 1 << 30, "TI": 1 << 40,
}

// parseByteCount parses a size such as 256MiB or 1.5GB. "off" is 0.
func parseByteCount(text string) (int64, error) {
	if strings.EqualFold(text, "off") {
		return 0, nil
	}
	suffix := strings.TrimLeft(text, "0123456789.")
	unit, isUnit := byteUnits[strings.TrimSuffix(strings.ToUpper(suffix), "B")]
	count, err := strconv.ParseFloat(strings.TrimSuffix(text, suffix), 64)
	if err != nil || !isUnit || count*unit > 1<<60 {
		return 0, errors.New(`expected a size, such as 256MiB or 2GB, or "off"`)
	}
	return int64(count * unit), nil
}

func normalizeByteCount(value string) (string, error) {
	_, err := parseByteCount(value)
	return value, err
}

// formatByteCount formats size, which is negative for a variable that a running goroutine accesses.
func formatByteCount(size int64) string {
	if size < 0 {
		return "in use"
	}
	if size < 1<<10 {
		return fmt.Sprintf("%d B", size)
	}
	value := float64(size) / (1 << 10)
	unitIndex := 0
	for ; value >= 1<<10; value /= 1 << 10 {
		unitIndex++
	}
	return fmt.Sprintf("%.1f %ciB", value, "KMGTPE"[unitIndex])
}

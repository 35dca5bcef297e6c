// Package corpus decodes the seed files in testdata/fuzz. The standard library's decoder,
// internal/fuzz, cannot be imported.
package corpus

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// corpusHeader is the first line of a corpus file. Each other line is a conversion of a literal,
// such as int8(-3).
const corpusHeader = "go test fuzz v1"

// ParseFile returns the values in the text of a corpus file.
func ParseFile(text string) ([]any, error) {
	header, body, _ := strings.Cut(strings.TrimPrefix(text, "\uFEFF"), "\n")
	header = strings.TrimSuffix(header, "\r")
	if header != corpusHeader {
		return nil, fmt.Errorf("unknown encoding version %.40q, expected %q", header, corpusHeader)
	}
	var values []any
	for line := range strings.Lines(body) {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		value, err := parseCorpusValue(line)
		if err != nil {
			return nil, fmt.Errorf("malformed line %q: %w", line, err)
		}
		values = append(values, value)
	}
	return values, nil
}

// corpusConversion matches a type and a literal, with an optional line comment.
var corpusConversion = regexp.MustCompile(`^([\w.\[\]]+)\s*\(\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)+'|` + "`[^`]*`" + `|[\w.+-]+)\s*\)\s*(?://.*)?$`)

var integerTypes = map[string]any{
	"int": 0, "int8": int8(0), "int16": int16(0), "int32": int32(0), "int64": int64(0), "rune": rune(0),
	"uint": uint(0), "uint8": uint8(0), "uint16": uint16(0), "uint32": uint32(0), "uint64": uint64(0), "byte": byte(0),
}

func parseCorpusValue(line string) (any, error) {
	match := corpusConversion.FindStringSubmatch(line)
	if match == nil {
		return nil, errors.New("expected a conversion of a literal, such as int(1)")
	}
	typeName := match[1]
	literal := match[2]
	switch typeName {
	case "string":
		return parseString(literal)
	case "[]byte":
		text, err := parseString(literal)
		return []byte(text), err
	case "bool":
		if literal != "true" && literal != "false" {
			return nil, errors.New("expected true or false")
		}
		return literal == "true", nil
	case "float32":
		value, err := strconv.ParseFloat(literal, 32)
		return float32(value), err
	case "float64":
		return strconv.ParseFloat(literal, 64)
	case "math.Float32frombits":
		bits, err := strconv.ParseUint(literal, 0, 32)
		return math.Float32frombits(uint32(bits)), err
	case "math.Float64frombits":
		bits, err := strconv.ParseUint(literal, 0, 64)
		return math.Float64frombits(bits), err
	}
	zero, found := integerTypes[typeName]
	if !found {
		return nil, fmt.Errorf("unsupported type %s", typeName)
	}
	return parseInteger(literal, reflect.TypeOf(zero))
}

func parseString(literal string) (string, error) {
	if literal[0] == '\'' {
		return "", errors.New("expected a string literal")
	}
	return strconv.Unquote(literal)
}

// parseInteger converts an integer or character literal to integerType.
func parseInteger(literal string, integerType reflect.Type) (any, error) {
	if literal[0] == '\'' {
		character, _, tail, err := strconv.UnquoteChar(literal[1:], '\'')
		if err != nil || tail != "'" {
			return nil, errors.New("malformed character literal")
		}
		literal = strconv.Itoa(int(character))
	}
	value := reflect.New(integerType).Elem()
	if value.CanInt() {
		signed, err := strconv.ParseInt(literal, 0, integerType.Bits())
		value.SetInt(signed)
		return value.Interface(), err
	}
	unsigned, err := strconv.ParseUint(literal, 0, integerType.Bits())
	value.SetUint(unsigned)
	return value.Interface(), err
}

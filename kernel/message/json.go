package message

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"slices"
	"strconv"
	"time"
)

// Even a small cell has five messages, and reflection would take most of the time to encode them.

var marshalOptions = jsonv2.JoinOptions(json.DefaultOptionsV1(), jsontext.EscapeForHTML(false))

// marshalObject returns the JSON of value, with an empty object in place of null.
func marshalObject(value any) ([]byte, error) {
	if value == nil {
		return emptyObject, nil
	}
	data, err := appendJSON(make([]byte, 0, 128), value, 0)
	if string(data) == "null" {
		return emptyObject, nil
	}
	return data, err
}

// maxDirectDepth is the nesting depth from which package json encodes an object, so that it detects cycles.
const maxDirectDepth = 2

// appendJSON appends value, which is inside depth objects. It replaces invalid UTF-8.
func appendJSON(data []byte, value any, depth int) ([]byte, error) {
	switch value := value.(type) {
	case string:
		return appendString(data, value), nil
	case int:
		return strconv.AppendInt(data, int64(value), 10), nil
	case []any:
		if value != nil && len(value) == 0 {
			return append(data, "[]"...), nil
		}
	case map[string]any:
		if value != nil && depth < maxDirectDepth {
			return appendObject(data, value, depth)
		}
	}
	encoded, err := jsonv2.Marshal(value, marshalOptions)
	return append(data, encoded...), err
}

func appendObject(data []byte, object map[string]any, depth int) (_ []byte, err error) {
	keys := make([]string, 0, 8)
	for key := range object {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	data = append(data, '{')
	for i, key := range keys {
		if i > 0 {
			data = append(data, ',')
		}
		data = append(appendString(data, key), ':')
		if data, err = appendJSON(data, object[key], depth+1); err != nil {
			return nil, err
		}
	}
	return append(data, '}'), nil
}

func appendString(data []byte, text string) []byte {
	data, _ = jsontext.AppendQuote(data, text) // the error reports that it replaced invalid UTF-8
	return data
}

// FormatTimestamp formats t as the protocol specifies.
func FormatTimestamp(t time.Time) string { return string(appendTimestamp(make([]byte, 0, 32), t)) }

// appendTimestamp appends t in UTC, with six decimal places. Package time has a fast path only for the
// predefined layouts of RFC 3339, which omit trailing zeros, so it formats a seventh digit and removes it.
func appendTimestamp(data []byte, t time.Time) []byte {
	const seventhDigit = 100 * time.Nanosecond
	data = t.UTC().Truncate(time.Microsecond).Add(seventhDigit).AppendFormat(data, time.RFC3339Nano)
	return append(data[:len(data)-len("1Z")], 'Z')
}

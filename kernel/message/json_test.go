package message

import (
	"encoding/json"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestObjectsAreEncodedAsByPackageJSON(t *testing.T) {
	type object = map[string]any
	for _, value := range []object{
		{},
		{"text": "a\"\\\n\x00<é\u2028\xff", "": -12, "b\n": true, "nil": nil},
		{"empty": []any{}, "nil": []any(nil), "list": []any{1, "a"}, "strings": []string{"b"}},
		{"a": object{"b": object{"c": object{"d": 1.5}}, "nil": object(nil)}, "raw": json.RawMessage(`{"e":1}`)},
	} {
		expected, err := json.Marshal(value)
		require.NoError(t, err)
		actual, err := marshalObject(value)
		require.NoError(t, err)
		assert.JSONEq(t, string(expected), string(actual))
	}
}

func TestUnencodableObjectsAreErrors(t *testing.T) {
	cycle := map[string]any{}
	cycle["self"] = cycle
	for _, value := range []any{cycle, map[string]any{"a": 1, "b": math.NaN()}} {
		_, err := marshalObject(value)
		assert.Error(t, err)
	}
}

func TestTimestampHasSixDecimalPlaces(t *testing.T) {
	zone := time.FixedZone("", 3600)
	for nanoseconds, expected := range map[int]string{0: "000000", 120_000_000: "120000", 999: "000000", 999_999_999: "999999"} {
		assert.Equal(t, "2026-03-04T04:06:07."+expected+"Z", FormatTimestamp(time.Date(2026, 3, 4, 5, 6, 7, nanoseconds, zone)))
	}
}

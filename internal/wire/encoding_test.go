package wire

import (
	"bytes"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"gotestcell/internal/output"
)

type encodingSample struct {
	Int            int
	Uint           uint64
	Float          float64
	Bool           bool
	Text           string
	Bytes, NoBytes []byte
	Nil, Empty     []int
	Frames         []Frame
	Map, NilMap    map[int][]string
	Zero, Unset    *string
	Time           time.Time
	Bundle         output.Bundle
}

var sample = encodingSample{
	Int: math.MinInt, Uint: math.MaxUint64, Float: math.Inf(-1), Bool: true, Text: "a\n\xff", Bytes: []byte{0, 255},
	Empty: []int{}, Frames: []Frame{{}, {File: "f", Line: -1}}, Map: map[int][]string{0: nil, 7: {""}}, Zero: new(""),
	Time:   time.Date(2001, 2, 3, 4, 5, 6, 7, time.UTC),
	Bundle: output.Bundle{Data: map[string]any{"text/plain": "<b>", "json": map[string]any{"n": 1.5}, "null": nil, "empty": ""}},
}

func TestValuesRoundTripExactly(t *testing.T) {
	data, err := marshal(sample)
	require.NoError(t, err)
	var decoded encodingSample
	require.NoError(t, unmarshal(data, &decoded))
	require.Equal(t, sample, decoded)

	for length := range data {
		require.Error(t, unmarshal(data[:length], new(encodingSample)), "a prefix of %d bytes", length)
	}
}

func TestUnsupportedValuesAreErrors(t *testing.T) {
	_, err := marshal(output.Bundle{Data: map[string]any{"json": math.NaN()}})
	require.ErrorContains(t, err, "NaN")
	_, err = marshal(struct{ Callback func() }{func() {}})
	require.ErrorContains(t, err, "cannot encode a value of type func()")
}

func TestReadMessageRejectsOtherData(t *testing.T) {
	expected := message{ID: 3, Op: "run", Body: []byte("\n")}
	actual, err := readMessage(bytes.NewReader(expected.encode()))
	require.NoError(t, err)
	require.Equal(t, expected, actual)

	_, err = readMessage(strings.NewReader("text from notebook code\n"))
	require.ErrorContains(t, err, "frameMagic")
}

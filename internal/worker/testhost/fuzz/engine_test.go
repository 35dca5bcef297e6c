package fuzz

import (
	"encoding/binary"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/rt"
	"gotestcell/internal/worker/testhost/corpus"
)

const maxTestInputs = 200_000

func runEngine(seed Input, target func(values []any) bool) *Engine {
	engine := &Engine{Execute: target, RandomSeed: 1, ShouldStopMinimizing: func() bool { return false }}
	engine.ShouldStop = func() bool { return engine.InputCount.Load() >= maxTestInputs }
	engine.Run(nil, []Input{seed})
	return engine
}

func TestEngineFindsAndMinimizesFailure(t *testing.T) {
	for name, test := range map[string]struct {
		seed, expected Input
		target         func(values []any) bool
	}{
		"string operands": {Input{"a"}, Input{"TC27-overflow"}, func(values []any) bool {
			rest, found := strings.CutPrefix(rt.TraceOperand(1, values[0].(string)), rt.TraceOperand(1, "TC27"))
			return found && rt.CountEdge(1) && rt.TraceOperand(2, rest, "-overflow") == "-overflow"
		}},
		"loop over bytes": {Input{""}, Input{"long magic word"}, func(values []any) bool {
			const magic = "long magic word"
			text := values[0].(string)
			for i := range len(magic) {
				if i >= len(text) || (rt.CountEdge(1) && rt.TraceOperand(1, text[i]) != rt.TraceOperand(1, magic[i])) {
					return false
				}
			}
			return true
		}},
		"encoded integer": {Input{[]byte("some data")}, Input{[]byte("\xca\xfe\xba\xbe")}, func(values []any) bool {
			data := values[0].([]byte)
			return len(data) >= 4 && rt.TraceOperand(1, binary.BigEndian.Uint32(data), uint64(0xcafebabe)) == 0xcafebabe
		}},
		"inequality": {Input{0, true, "unused"}, Input{-100_001, false, ""}, func(values []any) bool {
			return rt.TraceOperand(1, values[0].(int), int64(-100_000)) < -100_000
		}},
		"bit fields": {Input{uint64(0)}, Input{uint64(0xfeedface<<32 | 0x1abcd<<5)}, func(values []any) bool {
			id := values[0].(uint64)
			return rt.TraceOperand(1, id>>32, uint64(0xfeedface)) == 0xfeedface && rt.CountEdge(1) &&
				rt.TraceOperand(2, id>>5&(1<<27-1), uint64(0x1abcd)) == 0x1abcd && id&31 == 0
		}},
		"float": {Input{1.0}, Input{2.718}, func(values []any) bool {
			return rt.TraceOperand(1, values[0].(float64), 2.718) == 2.718
		}},
	} {
		t.Run(name, func(t *testing.T) {
			engine := runEngine(test.seed, test.target)
			assert.Equal(t, test.expected, engine.GetFailure())
			t.Logf("%d inputs", engine.InputCount.Load())
		})
	}
}

func TestFailingSeedEndsSearch(t *testing.T) {
	engine := runEngine(Input{"seed"}, func([]any) bool { return true })
	assert.Nil(t, engine.GetFailure())
	assert.EqualValues(t, 1, engine.InputCount.Load())
}

func TestTargetCannotModifySavedInput(t *testing.T) {
	engine := runEngine(Input{[]byte("a")}, func(values []any) bool {
		data := values[0].([]byte)
		defer clear(data)
		return rt.TraceOperand(1, string(data), "key") == "key"
	})
	assert.Equal(t, Input{[]byte("key")}, engine.GetFailure())
}

func TestMutationsOfEveryTypeSurviveCorpusFile(t *testing.T) {
	original := Input{
		"", []byte{}, false, float32(0), 0.0, 0, int8(0), int16(0), int32(0), int64(0),
		uint(0), uint8(0), uint16(0), uint32(0), uint64(0),
	}
	entry := corpusEntry{original, []comparison{{"a", "b"}, {uint64(1), uint64(math.MaxUint64)}, {1.5, math.NaN()}, {"only"}}}
	m := mutator{random: &random{1}}
	changedIndexes := map[int]bool{}
	for range 2000 {
		entry.input = *m.mutateInput(entry)
		text := corpus.FormatFile(entry.input)
		parsed, err := corpus.ParseFile(text)
		require.NoError(t, err)
		require.Equal(t, text, corpus.FormatFile(parsed))
		for i, value := range parsed {
			require.IsType(t, original[i], value)
			if !reflect.DeepEqual(original[i], value) {
				changedIndexes[i] = true
			}
		}
	}
	assert.Len(t, changedIndexes, len(original))
}

package profiler_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/profiler"
	"gotestcell/internal/wire"
)

const cellSource = "value := fib(9)\nreturn fib(n-1) + fib(n-2)\nsort(\"<script>\")"

// A rawSample has a space-separated stack, outermost first. A frame is "function" or "function:line".
type rawSample struct {
	stack        string
	milliseconds int64
}

func encodeProfile(t *testing.T, samples []rawSample) []byte {
	encoded := &profile.Profile{SampleType: []*profile.ValueType{{Type: "delay", Unit: "nanoseconds"}}, PeriodType: &profile.ValueType{}}
	for _, raw := range samples {
		sample := &profile.Sample{Value: []int64{raw.milliseconds * 1e6}}
		for _, frame := range slices.Backward(strings.Fields(raw.stack)) {
			name, lineText, _ := strings.Cut(frame, ":")
			line, _ := strconv.ParseInt(lineText, 10, 64) // a frame without a line has line 0
			id := uint64(len(encoded.Location) + 1)
			function := &profile.Function{ID: id, Name: name}
			location := &profile.Location{ID: id, Line: []profile.Line{{Function: function, Line: line}}}
			encoded.Function = append(encoded.Function, function)
			encoded.Location = append(encoded.Location, location)
			sample.Location = append(sample.Location, location)
		}
		encoded.Sample = append(encoded.Sample, sample)
	}
	var data bytes.Buffer
	require.NoError(t, encoded.Write(&data))
	return data.Bytes()
}

// resolveFrame treats each frame that has a line as a cell's.
func resolveFrame(frame wire.Frame) profiler.Frame {
	switch {
	case frame.Line > 0:
		return profiler.Frame{Origin: profiler.Cell, Function: frame.Function, File: "In[1]", Line: frame.Line, Source: cellSource}
	case strings.HasPrefix(frame.Function, "kernel."):
		return profiler.Frame{Origin: profiler.Kernel, Function: frame.Function}
	case frame.Function == "forwarder":
		return profiler.Frame{Origin: profiler.Wrapper, Function: frame.Function}
	}
	return profiler.Frame{Function: frame.Function, File: "library.go"}
}

func parseProfile(t *testing.T, baseline, final []rawSample) *profiler.Profile {
	recorded := wire.Profile{Baseline: encodeProfile(t, baseline), Final: encodeProfile(t, final)}
	parsed, err := profiler.Parse(wire.BlockProfile, recorded, resolveFrame, func([]uint64) ([][]wire.Frame, error) { return nil, nil })
	require.NoError(t, err)
	return parsed
}

func TestRenderChargesKernelFramesToTheirCallers(t *testing.T) {
	bundle, err := parseProfile(t, nil, []rawSample{
		{"kernel.run body:1 fib:2 fib:2 kernel.Poll atomic.Load", 400},
		{"kernel.run body:1 forwarder fib:2", 200},
		{"kernel.run body:3 slices.Sort", 300},
		{"runtime.gcBgMarkWorker", 100},
		{"kernel.snapshot reflect.Copy", 1000},
		{"runtime.mcall runtime.schedule", 1000},
		{"runtime/pprof.profileWriter", 1000},
	}).Render()
	require.NoError(t, err)
	assert.Equal(t, `Time blocked: 1.000s

Self             Total            Line     Function  Source
600.0ms (60.0%)  600.0ms (60.0%)  In[1]:2  fib       return fib(n-1) + fib(n-2)
300.0ms (30.0%)  300.0ms (30.0%)  In[1]:3  body      sort("<script>")
0                600.0ms (60.0%)  In[1]:1  body      value := fib(9)

Total            Call tree
900.0ms (90.0%)  body
600.0ms (60.0%)    fib
300.0ms (30.0%)    slices.Sort
100.0ms (10.0%)  runtime.gcBgMarkWorker`, bundle.Plain())

	html, _ := bundle.Data["text/html"].(string)
	assert.Contains(t, html, `width:66.66%"><div title="fib in In[1]: 600.0ms (60.0%)"`)
	assert.Contains(t, html, "&lt;script&gt;")
	assert.NotRegexp(t, `<script|<style|<svg|var\(|ZgotmplZ`, html)
}

func TestBarOmitsThePackageDirectories(t *testing.T) {
	bundle, err := parseProfile(t, nil, []rawSample{{"body:1 encoding/json.Marshal", 100}}).Render()
	require.NoError(t, err)
	assert.Regexp(t, `title="encoding/json.Marshal in [^>]*>json.Marshal<`, bundle.Data["text/html"])
}

func TestParseSubtractsTheBaseline(t *testing.T) {
	baseline := []rawSample{{"body:1", 500}, {"body:2", 100}}
	bundle, err := parseProfile(t, baseline, []rawSample{{"body:1", 500}, {"body:2", 300}}).Render()
	require.NoError(t, err)
	assert.Contains(t, bundle.Plain(), "Time blocked: 200.0ms")
	assert.NotContains(t, bundle.Plain(), "In[1]:1")

	bundle, err = parseProfile(t, baseline, baseline).Render()
	require.NoError(t, err)
	assert.Contains(t, bundle.Plain(), "has no samples")
}

func TestWriteFileStoresTheSourceOfCells(t *testing.T) {
	path := filepath.Join(t.TempDir(), "block.pprof")
	require.NoError(t, parseProfile(t, nil, []rawSample{{"kernel.run body:1 fib:2 kernel.Poll", 400}}).WriteFile(path))
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	savedProfile, err := profile.ParseData(data)
	require.NoError(t, err)
	require.Len(t, savedProfile.Sample, 1)
	require.Len(t, savedProfile.Sample[0].Location, 2)
	innermost := savedProfile.Sample[0].Location[0].Line[0]
	assert.Equal(t, "fib", innermost.Function.Name)
	assert.EqualValues(t, 2, innermost.Line)
	source, err := os.ReadFile(innermost.Function.Filename)
	require.NoError(t, err)
	assert.Equal(t, cellSource, string(source))
}

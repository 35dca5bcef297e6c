package kernel_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/kernel/client"
	"gotestcell/kernel/message"
)

func joinLines(count int, line func(int) string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(line(i))
	}
	return text.String()
}

func formatNumberLine(i int) string { return strconv.Itoa(i) + "\n" }

// assertEqualText compares long strings without printing a diff of megabytes.
func assertEqualText(t *testing.T, expected, actual string) {
	t.Helper()
	assert.True(t, expected == actual, "got %d bytes that differ from the %d expected", len(actual), len(expected))
}

func TestOutputStreamsWhileTheCellRuns(t *testing.T) {
	r := startKernel(t)
	call := r.Send(client.ExecuteRequest{Code: "stdout a\nstdout b\nblock"}.Request())
	require.NoError(t, call.WaitUntil(r.ctx, func(partial *client.Response) bool { return partial.Stream("stdout") == "ab" }))
}

func TestBackgroundOutputKeepsParent(t *testing.T) {
	r := startKernel(t)
	call := r.Send(client.ExecuteRequest{}.Request())
	r.wait(call)
	_, sink := r.handler.getLatestRequest()
	sink.Stream("stdout", "a")
	sink.Stream("stdout", "b")
	require.NoError(t, call.WaitUntil(r.ctx, func(partial *client.Response) bool { return partial.Stream("stdout") == "ab" }))
}

func TestLargeOutputIsComplete(t *testing.T) {
	r := startKernel(t)
	r.subscribe() // a subscriber that never reads
	assertEqualText(t, joinLines(200_000, formatLongLine), r.execute("lines 200000").Stream("stdout"))
	for _, shift := range []string{"", "a", "ab", "abc"} {
		text := shift + strings.Repeat("😀", 50_000)
		assertEqualText(t, text, r.execute("stdout "+text).Stream("stdout"))
	}
	assertEqualText(t, joinLines(4000, formatNumberLine), r.execute("displays 4000").Text())
}

func TestAlternatingStreams(t *testing.T) {
	r := startKernel(t)
	assert.Equal(t, joinLines(500, formatNumberLine), r.execute("alternate 500").Text())
	response := r.execute("alternate 100000")
	assert.Less(t, len(response.Outputs), 3000)
	assertEqualText(t, joinLines(50_000, func(i int) string { return formatNumberLine(2 * i) }), response.Stream("stdout"))
	assertEqualText(t, joinLines(50_000, func(i int) string { return formatNumberLine(2*i + 1) }), response.Stream("stderr"))
}

func TestUpdatesAreMergedOnlyAtHighRate(t *testing.T) {
	r := startKernel(t)
	assert.Equal(t, joinLines(101, formatNumberLine), r.execute("progress 100").Text())
	outputs := r.execute("progress 50000").Outputs
	assert.Less(t, len(outputs), 3000)
	assert.Equal(t, "50000", outputs[len(outputs)-1].Plain())
}

func (r *fixture) sendControlKernelInfo() {
	r.do(client.Request{Channel: client.Control, Type: "kernel_info_request"})
}

// measurePeakRate returns the maximum numbers of messages and stream bytes that one cell sent within
// jupyter_server's window.
func measurePeakRate(subscriber *rawSocket) (messages, bytes int) {
	type sent struct {
		at    time.Time
		bytes int
	}
	var window []sent
	subscriber.readUntilIdle(func(m *message.Message, frames [][]byte) {
		index, err := time.Parse(time.RFC3339Nano, m.Date)
		require.NoError(subscriber.t, err)
		latest := sent{at: index}
		if m.Type == "stream" {
			latest.bytes = len(slices.Concat(frames...))
		}
		window = slices.DeleteFunc(append(window, latest), func(s sent) bool { return index.Sub(s.at) >= 3*time.Second })
		total := 0
		for _, s := range window {
			total += s.bytes
		}
		messages = max(messages, len(window))
		bytes = max(bytes, total)
	})
	return messages, bytes
}

func TestOutputStaysWithinTheServersLimits(t *testing.T) {
	t.Parallel()
	escaped := strings.Repeat("\x01", 600_000) // six times as long in JSON
	for name, c := range map[string]struct{ code, expected string }{
		"text":     {"lines 35000", joinLines(35_000, formatLongLine)},
		"escapes":  {"stdout " + escaped, escaped},
		"displays": {"displays 3200", joinLines(3200, formatNumberLine)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startKernel(t)
			watcher := r.subscribe()
			r.sendControlKernelInfo()
			call := r.Send(client.ExecuteRequest{Code: c.code}.Request())
			messages, bytes := measurePeakRate(watcher)
			assert.LessOrEqual(t, messages, 3000)
			assert.LessOrEqual(t, bytes, 3_000_000)
			assertEqualText(t, c.expected, r.wait(call).Text())
		})
	}
}

func TestOnlyJupyterServerIsRateLimited(t *testing.T) {
	r := startKernel(t)
	r.sendControlKernelInfo()
	assert.False(t, r.server.IsRateLimited(), "one subscriber")
	r.subscribe()
	assert.True(t, r.server.IsRateLimited())

	r = startKernel(t)
	r.subscribe()
	assert.False(t, r.server.IsRateLimited(), "two consoles")

	t.Setenv("JPY_SESSION_NAME", "a.ipynb")
	r = startKernel(t)
	r.subscribe()
	assert.True(t, r.server.IsRateLimited())
}

func TestInterruptCancelsRateLimitedOutput(t *testing.T) {
	r := startKernel(t)
	r.connect()
	r.sendControlKernelInfo()
	call := r.Send(client.ExecuteRequest{Code: "lines 1000000000"}.Request())
	require.NoError(t, call.WaitUntil(r.ctx, func(partial *client.Response) bool { return len(partial.Stream("stdout")) > 2_200_000 }))
	require.NoError(t, r.Interrupt(r.ctx))
	response := r.wait(call)
	assert.Equal(t, "Interrupted", response.Reply.ErrorName)
	text := response.Stream("stdout")
	assert.Less(t, len(text), 3_000_000)
	assertEqualText(t, joinLines(strings.Count(text, "\n"), formatLongLine), text)
}

func TestInterruptedOutputIsTruncatedBeforeError(t *testing.T) {
	r := startKernel(t)
	r.connect()
	r.sendControlKernelInfo()
	call := r.startCell(client.ExecuteRequest{Code: "stdout " + strings.Repeat("x", 8_000_000)})
	require.NoError(t, r.Interrupt(r.ctx))
	response := r.wait(call)
	assert.Less(t, len(response.Text()), 3_000_000)
	assert.Equal(t, "\nThe rest of the interrupted cell's output is not shown.\n", response.Stream("stderr"))
	assert.Equal(t, "Interrupted", response.Outputs[len(response.Outputs)-1].ErrorName)
	assert.Equal(t, "next", r.execute("stdout next").Text())
}

func BenchmarkOutput(b *testing.B) {
	r := startKernel(b)
	b.SetBytes(100_000 * int64(len(formatLongLine(0))))
	for b.Loop() {
		if _, err := r.Execute(r.ctx, "lines 100000"); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkInterruptFlood measures the time from the interrupt to the cell's reply and idle status.
func BenchmarkInterruptFlood(b *testing.B) {
	for name, prepare := range map[string]func(*fixture){
		"direct":       func(*fixture) {},
		"rate-limited": func(r *fixture) { r.connect(); r.sendControlKernelInfo() },
		"stalled":      func(r *fixture) { r.subscribe() },
	} {
		b.Run(name, func(b *testing.B) {
			r := startKernel(b)
			prepare(r)
			for b.Loop() {
				b.StopTimer()
				call := r.startCell(client.ExecuteRequest{Code: "lines 1000000000"})
				time.Sleep(300 * time.Millisecond)
				b.StartTimer()
				require.NoError(b, r.Interrupt(r.ctx))
				r.wait(call)
			}
		})
	}
}

func TestProgressIsRemoved(t *testing.T) {
	r := startKernel(t)
	for code, expectedTypes := range map[string][]string{
		"building a\nbuilding b": {"display_data", "update_display_data", "clear_output"},
		"building a\nstdout b":   {"display_data", "clear_output", "stream"},
		"stdout a\nbuilding b":   {"stream", "update_display_data", "update_display_data"},
	} {
		var types []string
		for _, published := range r.wait(r.Send(client.ExecuteRequest{Code: code}.Request())).Outputs {
			types = append(types, published.Type)
		}
		assert.Equal(t, expectedTypes, slices.DeleteFunc(types, func(name string) bool { return name == "execute_input" }), code)
	}
}

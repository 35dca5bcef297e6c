package message

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newCodec(t testing.TB, key string) *Codec {
	codec, err := NewCodec(Connection{Key: key})
	require.NoError(t, err)
	return codec
}

func signParts(codec *Codec, parts ...[]byte) [][]byte {
	sum, _ := codec.sign(parts, nil)
	return append([][]byte{delimiter, hex.AppendEncode(nil, sum)}, parts...)
}

func TestDecodesWhatPythonSigns(t *testing.T) {
	const header = `{"msg_type": "kernel_info_request", "version": "5.0", "subshell_id": null}`
	frames := [][]byte{delimiter}
	for _, text := range []string{"50c8d14b00970550091fe9db8022e9cd1bd3ea5d1a69b8f3d4fc73a33b96dd3e", header, "{}", "{}", "{}", "an unsigned buffer"} {
		frames = append(frames, []byte(text))
	}
	m, err := newCodec(t, "key").Decode(frames, nil)
	require.NoError(t, err)
	assert.Equal(t, "kernel_info_request", m.Type)
	assert.Equal(t, header, string(m.RawHeader))
	_, err = newCodec(t, "other").Decode(frames, nil)
	assert.ErrorIs(t, err, ErrSignature)
}

func TestOversizeMessageIsVerifiedToo(t *testing.T) {
	codec := newCodec(t, "key")
	_, frames, err := codec.Encode(Outgoing{Type: "execute_request"})
	require.NoError(t, err)
	m, err := codec.Decode(frames[:5], bytes.NewReader(frames[5]))
	require.NoError(t, err)
	assert.True(t, m.Oversize)
	_, err = codec.Decode(frames[:5], strings.NewReader("something else"))
	assert.ErrorIs(t, err, ErrSignature)
}

// FuzzDecode uses its input as unsigned frames, and as the parts of a signed message.
func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"msg_type":"a","date":"2026-01-02T03:04:05.6+01:00","session":"s"}`+"\n{}\n{}\n{}"), false)
	f.Add([]byte("route\n<IDS|MSG>\n\n{\"msg_type\":\"a\"}\nnull\n[]\n1"), false)
	f.Add([]byte(`{"msg_type":"a"}`), true)
	f.Add([]byte("{\"msg_type\":\"\xff\"}"), true)
	codec := newCodec(f, "key")
	f.Fuzz(func(t *testing.T, data []byte, oversize bool) {
		frames := bytes.Split(data, []byte("\n"))
		_, err := codec.Decode(frames, nil)
		require.Error(t, err)

		var excess io.Reader
		if oversize {
			excess = strings.NewReader("")
		}
		m, err := codec.Decode(signParts(codec, frames...), excess)
		if err != nil {
			return
		}
		guard := NewReplayGuard(1)
		require.NoError(t, guard.Accept(m))
		require.ErrorIs(t, guard.Accept(m), ErrReplay)

		// Every accepted message has a reply that every client can decode.
		_, replyFrames, err := codec.Encode(Outgoing{Type: "reply", Route: m.Route, Parent: m.RawHeader})
		require.NoError(t, err)
		require.True(t, utf8.Valid(slices.Concat(replyFrames...)))
		reply, err := codec.Decode(replyFrames, nil)
		require.NoError(t, err)
		require.Equal(t, m.Header, reply.ParentHeader())
	})
}

func newDatedMessage(t *testing.T, session, date string) *Message {
	header, err := json.Marshal(Header{Type: "a", Session: session, Date: date})
	require.NoError(t, err)
	codec := newCodec(t, "key")
	m, err := codec.Decode(signParts(codec, header, nil, nil, nil), nil)
	require.NoError(t, err)
	return m
}

func formatSecond(n int) string { return FormatTimestamp(time.Unix(1e9+int64(n), 0)) }

func TestEvictedMessagesAreStillRejected(t *testing.T) {
	for _, sessions := range []int{1, 3, 100} {
		guard := NewReplayGuard(4)
		var sent []*Message
		for i := range 50 {
			sent = append(sent, newDatedMessage(t, strconv.Itoa(i%sessions), formatSecond(i)))
			require.NoError(t, guard.Accept(sent[i]))
			for _, m := range sent {
				require.ErrorIs(t, guard.Accept(m), ErrReplay)
			}
		}
		assert.LessOrEqual(t, max(len(guard.seen), len(guard.minTimestamps)), 4)
	}
}

func TestClientClocksMayDiffer(t *testing.T) {
	guard := NewReplayGuard(4)
	for i := range 20 {
		require.NoError(t, guard.Accept(newDatedMessage(t, "ahead", formatSecond(3600+i))))
		require.NoError(t, guard.Accept(newDatedMessage(t, "behind", formatSecond(i))))
	}
}

func TestUndatedMessagesAreNeverEvicted(t *testing.T) {
	guard := NewReplayGuard(2)
	require.NoError(t, guard.Accept(newDatedMessage(t, "a", "")))
	for i := range 10 {
		require.NoError(t, guard.Accept(newDatedMessage(t, "a", formatSecond(i))))
	}
	assert.ErrorIs(t, guard.Accept(newDatedMessage(t, "a", "")), ErrReplay)
	assert.NoError(t, guard.Accept(newDatedMessage(t, "a", "today")))
	assert.ErrorContains(t, guard.Accept(newDatedMessage(t, "a", "tomorrow")), "without a date")
}

func TestReadConnection(t *testing.T) {
	const ports = `"transport":"tcp","ip":"::1","shell_port":1,"control_port":2,"stdin_port":3,"iopub_port":4,"hb_port":5`
	path := filepath.Join(t.TempDir(), "kernel.json")
	read := func(text string) (Connection, error) {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return ReadConnection(path)
	}
	connection, err := read(`{"key":"k","kernel_name":"go",` + ports + `}`)
	require.NoError(t, err)
	assert.Equal(t, "k", connection.Key)
	_, address, err := connection.Address(connection.HeartbeatPort)
	require.NoError(t, err)
	assert.Equal(t, "[::1]:5", address)

	for text, expected := range map[string]string{
		"{":               "unexpected end",
		"{" + ports + "}": "has no key",
		`{"key":"k"}`:     "all five ports",
		`{"key":"k","curve_secretkey":"s",` + ports + "}": "CurveZMQ",
	} {
		_, err := read(text)
		assert.ErrorContains(t, err, expected)
		assert.ErrorContains(t, err, path)
	}
}

func BenchmarkEncodeStatus(b *testing.B) {
	codec := newCodec(b, "key")
	_, request, err := codec.Encode(Outgoing{Type: "execute_request"})
	require.NoError(b, err)
	b.ReportAllocs()
	for b.Loop() {
		_, _, _ = codec.Encode(Outgoing{Type: "status", Parent: request[2], Content: map[string]any{"execution_state": "idle"}})
	}
}

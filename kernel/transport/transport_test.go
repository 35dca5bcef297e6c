package transport

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const more, long, command = 1, 2, 4

var greeting = slices.Concat([]byte{0xff, 0, 0, 0, 0, 0, 0, 0, 0, 0x7f, 3, 0}, []byte("NULL"), make([]byte, 48))

func encodeFrame(flags byte, body string) []byte {
	return append([]byte{flags, byte(len(body))}, body...)
}

func encodeLongHeader(flags byte, size uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{flags | long}, size)
}

func encodeHandshake(kind string) []byte {
	return slices.Concat(greeting, encodeFrame(command, "\x05READY\x0bSocket-Type\x00\x00\x00"+string(rune(len(kind)))+kind))
}

func listen(t *testing.T) net.Listener {
	listener, err := Bind("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return listener
}

func startEcho(t *testing.T, limits Limits) (*Router, net.Addr) {
	listener := listen(t)
	router := NewEcho(listener, limits)
	t.Cleanup(router.Close)
	return router, listener.Addr()
}

// dialRaw connects and sends data. A watchdog closes the connection, so that a test fails instead of
// hanging.
func dialRaw(t *testing.T, address net.Addr, data []byte) *net.TCPConn {
	rawConn, err := net.DialTCP("tcp", nil, address.(*net.TCPAddr))
	require.NoError(t, err)
	watchdog := time.AfterFunc(time.Minute, func() { _ = rawConn.Close() })
	t.Cleanup(func() { watchdog.Stop(); _ = rawConn.Close() })
	_, err = rawConn.Write(data)
	require.NoError(t, err)
	return rawConn
}

func dial(t *testing.T, address net.Addr, kind zmq4.SocketType, identity string) *Conn {
	conn, err := Open(dialRaw(t, address, nil), kind, identity, Limits{})
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func makeFrames(texts ...string) (frames [][]byte) {
	for _, text := range texts {
		frames = append(frames, []byte(text))
	}
	return frames
}

func assertReceives(t *testing.T, conn *Conn, texts ...string) {
	t.Helper()
	message, err := conn.Receive()
	require.NoError(t, err)
	require.Equal(t, makeFrames(texts...), message.Frames)
}

func assertEchoes(t *testing.T, conn *Conn) {
	t.Helper()
	conn.Send(makeFrames("", "hello"))
	assertReceives(t, conn, "", "hello")
}

func assertDisconnected(t *testing.T, rawConn net.Conn) {
	t.Helper()
	_, err := io.Copy(io.Discard, rawConn)
	assert.NotErrorIs(t, err, net.ErrClosed, "the watchdog closed the connection, not the server")
}

func TestSilentPeerDoesNotBlockOthers(t *testing.T) {
	_, address := startEcho(t, Limits{HandshakeTimeout: time.Hour})
	dialRaw(t, address, nil)
	assertEchoes(t, dial(t, address, zmq4.Dealer, ""))

	_, address = startEcho(t, Limits{HandshakeTimeout: 20 * time.Millisecond})
	assertDisconnected(t, dialRaw(t, address, nil))
}

var malformedInputs = map[string][]byte{
	"a huge READY":          slices.Concat(greeting, encodeLongHeader(command, 1<<30)),
	"a huge frame first":    slices.Concat(greeting, encodeLongHeader(0, 1<<30)),
	"a multi-frame READY":   slices.Concat(greeting, encodeFrame(command|more, "\x05READY"), encodeLongHeader(0, 1<<62)),
	"a huge frame":          slices.Concat(encodeHandshake("DEALER"), encodeLongHeader(0, 1<<62)),
	"a negative frame":      slices.Concat(encodeHandshake("DEALER"), encodeLongHeader(0, 1<<64-1)),
	"a huge command":        slices.Concat(encodeHandshake("DEALER"), encodeLongHeader(command, 1<<30)),
	"a truncated READY":     slices.Concat(greeting, encodeFrame(command, "\x05READY\x0bSocket-Type\x00")),
	"a truncated command":   slices.Concat(encodeHandshake("DEALER"), encodeFrame(command, "\x09PING")),
	"a command mid-message": slices.Concat(encodeHandshake("DEALER"), encodeFrame(more, ""), encodeFrame(command, "\x04PING")),
	"an unknown type":       encodeHandshake("TOASTER"),
	"the wrong type":        encodeHandshake("PUB"),
	"not ZMTP":              bytes.Repeat([]byte("GET / HTTP/1.1\r\n"), 4),
}

func TestMalformedPeerIsDisconnected(t *testing.T) {
	_, address := startEcho(t, Limits{HandshakeTimeout: time.Hour})
	for name, data := range malformedInputs {
		t.Run(name, func(t *testing.T) { assertDisconnected(t, dialRaw(t, address, data)) })
	}
	assertDisconnected(t, dialRaw(t, address, slices.Concat(encodeHandshake("DEALER"), bytes.Repeat(encodeFrame(more, ""), maxFrameCount))))
	assertEchoes(t, dial(t, address, zmq4.Dealer, ""))
}

func TestOversizeMessageIsReadButNotKept(t *testing.T) {
	listener := listen(t)
	seen := make(chan []string, 3)
	router := NewRouter(listener, Limits{MaxMessageBytes: 8}, func(_ string, message Message) {
		start := make([]byte, 12)
		if message.Excess != nil {
			_, _ = io.ReadFull(message.Excess, start)
		}
		seen <- []string{string(bytes.Join(message.Frames, []byte("|"))), string(bytes.Trim(start, "\x00"))}
	})
	defer router.Close()
	conn := dial(t, listener.Addr(), zmq4.Dealer, "")
	conn.Send(makeFrames("head", "too long", "", "and unread"))
	conn.Send(makeFrames("just", "fits"))
	assert.Equal(t, []string{"head", "too longand "}, <-seen)
	assert.Equal(t, []string{"just|fits", ""}, <-seen)
}

func TestPingIsAnsweredWithPong(t *testing.T) {
	_, address := startEcho(t, Limits{})
	rawConn := dialRaw(t, address, slices.Concat(encodeHandshake("DEALER"), encodeFrame(command, "\x04PING\x00\x0acontext")))
	require.NoError(t, rawConn.CloseWrite())
	received, err := io.ReadAll(rawConn)
	require.NoError(t, err)
	assert.True(t, bytes.HasSuffix(received, encodeFrame(command, "\x04PONGcontext")), "%q", received)
}

func TestSendUsesNewestPeerWithIdentity(t *testing.T) {
	router, address := startEcho(t, Limits{})
	older := dial(t, address, zmq4.Dealer, "\x00duplicate\xff")
	assertEchoes(t, older)
	newer := dial(t, address, zmq4.Dealer, "\x00duplicate\xff")
	assertEchoes(t, newer)
	router.Send("\x00duplicate\xff", makeFrames("reply"))
	assertReceives(t, newer, "reply")
	assertEchoes(t, older) // the reply would have come first
}

var megabytePayload = make([]byte, 1<<20)

func TestCloseSendsQueuedMessages(t *testing.T) {
	router, address := startEcho(t, Limits{ThrottleTimeout: time.Minute})
	conn := dial(t, address, zmq4.Dealer, "a")
	require.True(t, router.WaitForPeer(t.Context(), "a"))
	for range 20 {
		router.Send("a", [][]byte{megabytePayload})
	}
	go router.Close()
	for range 20 {
		_, err := conn.Receive()
		require.NoError(t, err)
	}
	_, err := conn.Receive()
	assert.ErrorIs(t, err, io.EOF)
}

func TestStalledDealerDoesNotStarveOthers(t *testing.T) {
	router, address := startEcho(t, Limits{MaxBacklogBytes: 2 << 20})
	dial(t, address, zmq4.Dealer, "stalled")
	require.True(t, router.WaitForPeer(t.Context(), "stalled"))
	healthy := dial(t, address, zmq4.Dealer, "")
	for range 64 {
		router.Send("stalled", [][]byte{megabytePayload})
		assertEchoes(t, healthy)
	}
	assert.Eventually(t, func() bool { return len(router.listPeers()) == 1 }, time.Minute, time.Millisecond)
}

func startPublisher(t *testing.T, limits Limits) (*Publisher, func(topic string) *Conn) {
	listener := listen(t)
	publisher := NewPublisher(listener, limits, func(topic string) [][]byte { return makeFrames(topic, "welcome") })
	t.Cleanup(publisher.Close)
	return publisher, func(topic string) *Conn {
		conn := dial(t, listener.Addr(), zmq4.Sub, "")
		conn.Send(makeFrames("\x01" + topic))
		assertReceives(t, conn, topic, "welcome")
		return conn
	}
}

func TestSubscriptions(t *testing.T) {
	publisher, subscribe := startPublisher(t, Limits{})
	conn := subscribe("a")
	publisher.Publish(makeFrames("b"))
	publisher.Publish(makeFrames("ab"))
	assertReceives(t, conn, "ab")

	// ZMTP 3.1 subscribes and unsubscribes with commands.
	conn.enqueue(queuedMessage{command: zmq4.CmdCancel, frames: makeFrames("a")})
	conn.enqueue(queuedMessage{command: zmq4.CmdSubscribe, frames: makeFrames("b")})
	assertReceives(t, conn, "b", "welcome")
	publisher.Publish(makeFrames("ab"))
	publisher.Publish(makeFrames("b"))
	assertReceives(t, conn, "b")
}

func TestStalledSubscriberDoesNotStarveOthers(t *testing.T) {
	publisher, subscribe := startPublisher(t, Limits{ThrottleTimeout: 10 * time.Millisecond, MaxBacklogBytes: 4 << 20})
	subscribe("")
	healthy := subscribe("")
	for i := range 64 {
		publisher.Publish([][]byte{[]byte(strconv.Itoa(i)), megabytePayload})
		message, err := healthy.Receive()
		require.NoError(t, err)
		require.Equal(t, strconv.Itoa(i), string(message.Frames[0]))
		publisher.Throttle(t.Context())
	}
	assert.Eventually(t, func() bool { return publisher.CountSubscribers() == 1 }, time.Minute, time.Millisecond)
}

func TestCanceledThrottleKeepsPeerConnected(t *testing.T) {
	publisher, subscribe := startPublisher(t, Limits{ThrottleTimeout: time.Hour, MaxBacklogBytes: 64 << 20})
	paused := subscribe("")
	for range 60 {
		publisher.Publish([][]byte{nil, megabytePayload})
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	publisher.Throttle(ctx)
	assert.Error(t, ctx.Err(), "Throttle returned before ctx expired")
	for range 60 {
		_, err := paused.Receive()
		require.NoError(t, err)
	}
}

func TestBindReplacesOnlyStaleSocket(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Jupyter has no ipc transport on Windows")
	}
	t.Chdir(t.TempDir())
	killed, err := Bind("unix", "socket")
	require.NoError(t, err)
	_, err = Bind("unix", "socket")
	require.ErrorContains(t, err, "in use")
	killed.(*net.UnixListener).SetUnlinkOnClose(false)
	require.NoError(t, killed.Close())
	next, err := Bind("unix", "socket")
	require.NoError(t, err)
	require.NoError(t, next.Close())

	require.NoError(t, os.WriteFile("notes", nil, 0o600))
	_, err = Bind("unix", "notes")
	assert.Error(t, err)
	assert.FileExists(t, "notes")
}

// scriptedConn is a peer that sends fixed bytes and discards the replies.
type scriptedConn struct {
	net.Conn
	in io.Reader
}

func (r scriptedConn) Read(data []byte) (int, error) { return r.in.Read(data) }
func (scriptedConn) Write(data []byte) (int, error)  { return len(data), nil }
func (scriptedConn) SetDeadline(time.Time) error     { return nil }
func (scriptedConn) Close() error                    { return nil }

func FuzzFraming(f *testing.F) {
	for _, data := range malformedInputs {
		f.Add(data)
	}
	f.Add(slices.Concat(encodeHandshake("DEALER"), encodeFrame(command, "\x04PING"), encodeFrame(more, "a"), encodeFrame(0, "over the limit"), encodeFrame(0, "b")))
	f.Fuzz(func(t *testing.T, data []byte) {
		const limit = 8
		conn, err := Open(scriptedConn{in: bytes.NewReader(data)}, zmq4.Router, "", Limits{MaxMessageBytes: limit})
		if err != nil {
			return
		}
		defer conn.Close()
		for range len(data) {
			message, err := conn.Receive()
			if err != nil {
				return
			}
			require.LessOrEqual(t, len(slices.Concat(message.Frames...)), limit)
		}
		t.Fatal("more messages than bytes")
	})
}

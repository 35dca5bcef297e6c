package kernel_test

import (
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/go-zeromq/zmq4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/kernel"
	"gotestcell/kernel/client"
	"gotestcell/kernel/message"
	"gotestcell/kernel/transport"
)

// assertDropped sends frames and then a request, and asserts that the first reply is to that request.
func assertDropped(t *testing.T, s *rawSocket, frames [][]byte) {
	t.Helper()
	s.Send(frames)
	s.Send(s.encode("kernel_info_request", nil))
	reply, _ := s.read()
	assert.Equal(t, "kernel_info_reply", reply.Type)
}

func TestInvalidSignatureIsDropped(t *testing.T) {
	r := startKernel(t)
	shell := r.dialShell()
	signed := shell.encode("execute_request", object{"code": "signed"})
	const signature, content = 1, 5
	for _, edit := range []struct {
		frame int
		text  string
	}{{signature, ""}, {signature, strings.Repeat("0", 64)}, {content, `{"code":"swapped"}`}, {0, "no delimiter"}} {
		frames := slices.Clone(signed)
		frames[edit.frame] = []byte(edit.text)
		assertDropped(t, shell, frames)
	}
	assertDropped(t, shell, signed[:content])
	assert.Empty(t, r.handler.listExecutedCode())

	shell.Send(signed)
	shell.read()
	assert.Equal(t, []string{"signed"}, r.handler.listExecutedCode())
}

func TestReplayIsDropped(t *testing.T) {
	r := startKernel(t)
	shell := r.dialShell()
	subscriber := r.subscribe()
	frames := shell.encode("execute_request", object{"code": "once"})
	shell.Send(frames)
	shell.read()
	assertDropped(t, shell, frames)
	assertDropped(t, r.dialShell(), append([][]byte{[]byte("another route")}, frames...))
	assertDropped(t, r.dial(r.server.Connection().ControlPort, zmq4.Dealer, ""), frames)
	assert.Equal(t, []string{"once"}, r.handler.listExecutedCode())

	// A replay of the kernel's own comm_close must not close a later comm with the same id.
	r.do(client.CommOpen("c", "echo"))
	r.server.RegisterComm("echo", echoTarget)
	r.do(client.CommOpen("c", "echo"))
	for m := new(message.Message); m.Type != "comm_close"; {
		m, frames = subscriber.read()
	}
	assertDropped(t, shell, frames)
	assert.Contains(t, getJSONField(t, r.requestReply("comm_info_request", nil).Raw, "comms"), "echo")
}

func TestOversizeRequestIsRejected(t *testing.T) {
	r := startKernel(t)
	reply := r.execute(strings.Repeat("x", kernel.MaxMessageSize)).Reply
	assert.Equal(t, "RequestTooLarge", reply.ErrorName)
	assert.Contains(t, reply.ErrorValue, "64 MiB")
	assert.Empty(t, r.handler.listExecutedCode())
	assert.Equal(t, "on", r.execute("result on").Result())
}

func TestWelcomeContainsSubscription(t *testing.T) {
	r := startKernel(t)
	subscriber := r.dial(r.server.Connection().IOPubPort, zmq4.Sub, "")
	subscriber.Send([][]byte{append([]byte{transport.Subscribe}, "kernel."...)})
	welcome, frames := subscriber.read()
	assert.Equal(t, "iopub_welcome", welcome.Type)
	assert.Equal(t, "kernel.", string(frames[0]))
	assert.Equal(t, "{}", string(welcome.Parent))
	assert.JSONEq(t, `{"subscription":"kernel."}`, string(welcome.Content))
}

func TestHeartbeatWhileACellRuns(t *testing.T) {
	r := startKernel(t)
	r.startCell(client.ExecuteRequest{Code: "stdout a\nblock"})
	heartbeat := r.dial(r.server.Connection().HeartbeatPort, zmq4.Req, "")
	ping := [][]byte{{}, []byte("ping")}
	heartbeat.Send(ping)
	echo, err := heartbeat.Receive()
	require.NoError(t, err)
	assert.Equal(t, ping, echo.Frames)
}

func TestShutdown(t *testing.T) {
	for _, channel := range []client.Channel{client.Shell, client.Control} {
		r := startKernel(t)
		call := r.Send(client.Request{Channel: channel, Type: "shutdown_request", Content: object{"restart": true}})
		<-r.served
		require.NoError(t, call.WaitUntil(r.ctx, func(partial *client.Response) bool { return partial.Idle && partial.Reply != nil }))
		assert.JSONEq(t, `{"status":"ok","restart":true}`, string(call.Response().Reply.Raw))
		assert.Equal(t, "shutdown_reply", call.Response().Outputs[0].Type)
		_, err := r.Execute(r.ctx, "late")
		assert.ErrorIs(t, err, client.ErrDisconnected)
	}
}

func TestShutdownCancelsRunningCell(t *testing.T) {
	t.Parallel()
	r := startKernel(t)
	call := r.startCell(client.ExecuteRequest{Code: "stdout a\nblock"})
	require.NoError(t, r.Shutdown(r.ctx))
	assert.Equal(t, "Interrupted", r.wait(call).Reply.ErrorName)

	r = startKernel(t)
	call = r.startCell(client.ExecuteRequest{Code: "stdout a\nhang"})
	require.NoError(t, r.Shutdown(r.ctx))
	_, err := call.Wait(r.ctx)
	assert.ErrorIs(t, err, client.ErrDisconnected)
}

func TestSchemesAndEmptyKey(t *testing.T) {
	for scheme, key := range map[string]string{"hmac-sha256": "", "hmac-sha512": "k"} {
		connection := newLoopbackConnection()
		connection.SignatureScheme = scheme
		connection.Key = key
		assert.Equal(t, "1", startKernelOn(t, connection).execute("result 1").Result())
	}
}

func TestListenReportsInvalidConnection(t *testing.T) {
	occupied, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer occupied.Close()
	for expected, invalidate := range map[string]func(*message.Connection){
		"unknown transport":        func(c *message.Connection) { c.Transport = "udp" },
		"unknown signature scheme": func(c *message.Connection) { c.SignatureScheme = "hmac-md5" },
		"no ip":                    func(c *message.Connection) { c.IP = "" },
		occupied.Addr().String():   func(c *message.Connection) { c.IOPubPort = occupied.Addr().(*net.TCPAddr).Port },
	} {
		connection := newLoopbackConnection()
		invalidate(&connection)
		_, err := kernel.Listen(connection)
		assert.ErrorContains(t, err, expected)
	}
}

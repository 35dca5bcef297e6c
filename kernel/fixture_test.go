package kernel_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"os"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/stretchr/testify/require"

	"gotestcell/kernel"
	"gotestcell/kernel/client"
	"gotestcell/kernel/message"
	"gotestcell/kernel/transport"
)

type object = map[string]any

// TestMain also runs a kernel with fakeHandler: "kernel.test serve CONNECTION_FILE".
func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	if len(os.Args) == 3 && os.Args[1] == "serve" {
		server, err := kernel.ListenFile(os.Args[2])
		if err != nil {
			panic(err)
		}
		server.Serve(context.Background(), &fakeHandler{})
		return
	}
	_ = os.Unsetenv("JPY_SESSION_NAME")
	m.Run()
}

// fixture is a kernel with a fakeHandler on real sockets, and a client connected to it.
type fixture struct {
	*client.Client
	t       testing.TB
	ctx     context.Context
	handler *fakeHandler
	server  *kernel.Server
	served  chan struct{} // closed when Serve has returned
}

func newLoopbackConnection() message.Connection {
	return message.Connection{Transport: "tcp", IP: "127.0.0.1", Key: "secret"}
}

func newTimeoutContext(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func startKernel(t testing.TB) *fixture { return startKernelOn(t, newLoopbackConnection()) }

func startKernelOn(t testing.TB, connection message.Connection) *fixture {
	server, err := kernel.Listen(connection)
	require.NoError(t, err)
	r := &fixture{t: t, ctx: newTimeoutContext(t), handler: &fakeHandler{}, server: server, served: make(chan struct{})}
	go func() {
		defer close(r.served)
		server.Serve(t.Context(), r.handler)
	}()
	t.Cleanup(func() { <-r.served })
	r.Client = r.connect()
	return r
}

func (r *fixture) connect() *client.Client {
	c, err := client.Connect(r.ctx, r.server.Connection())
	require.NoError(r.t, err)
	r.t.Cleanup(c.Close)
	return c
}

func (r *fixture) wait(call *client.Call) *client.Response {
	r.t.Helper()
	response, err := call.Wait(r.ctx)
	require.NoError(r.t, err)
	return response
}

func (r *fixture) do(request client.Request) *client.Response { return r.wait(r.Send(request)) }

func (r *fixture) execute(code string) *client.Response {
	return r.do(client.ExecuteRequest{Code: code}.Request())
}

func (r *fixture) requestReply(messageType string, content any) *client.Content {
	return r.do(client.Request{Type: messageType, Content: content}).Reply
}

// startCell sends cell, and returns after its first output or prompt.
func (r *fixture) startCell(cell client.ExecuteRequest) *client.Call {
	call := r.Send(cell.Request())
	require.NoError(r.t, call.WaitUntil(r.ctx, func(partial *client.Response) bool { return len(partial.Outputs)+len(partial.Prompts) > 0 }))
	return call
}

// getJSONField returns one field of a message as JSON.
func getJSONField(t testing.TB, rawJSON json.RawMessage, name string) string {
	var fields map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(rawJSON, &fields))
	return string(fields[name])
}

// rawSocket is a connection without a client, for messages that the client hides or never sends.
type rawSocket struct {
	*transport.Conn
	t     testing.TB
	codec *message.Codec
}

func (r *fixture) dial(port int, messageType zmq4.SocketType, identity string) *rawSocket {
	connection := r.server.Connection()
	network, address, err := connection.Address(port)
	require.NoError(r.t, err)
	rawConn, err := net.Dial(network, address)
	require.NoError(r.t, err)
	context.AfterFunc(r.ctx, func() { _ = rawConn.Close() })
	conn, err := transport.Open(rawConn, messageType, identity, transport.Limits{})
	require.NoError(r.t, err)
	r.t.Cleanup(conn.Close)
	codec, err := message.NewCodec(connection)
	require.NoError(r.t, err)
	return &rawSocket{conn, r.t, codec}
}

func (r *fixture) dialShell() *rawSocket {
	return r.dial(r.server.Connection().ShellPort, zmq4.Dealer, "")
}

// subscribe returns a subscriber that has read its iopub_welcome.
func (r *fixture) subscribe() *rawSocket {
	s := r.dial(r.server.Connection().IOPubPort, zmq4.Sub, "")
	s.Send([][]byte{{transport.Subscribe}})
	welcome, _ := s.read()
	require.Equal(r.t, "iopub_welcome", welcome.Type)
	return s
}

func (s *rawSocket) encode(messageType string, content object) [][]byte {
	_, frames, err := s.codec.Encode(message.Outgoing{Type: messageType, Content: content})
	require.NoError(s.t, err)
	return frames
}

func (s *rawSocket) read() (*message.Message, [][]byte) {
	rawMessage, err := s.Receive()
	require.NoError(s.t, err)
	m, err := s.codec.Decode(rawMessage.Frames, rawMessage.Excess)
	require.NoError(s.t, err)
	return m, rawMessage.Frames
}

// readUntilIdle calls visit for each message of one cell, from busy to idle.
func (s *rawSocket) readUntilIdle(visit func(m *message.Message, frames [][]byte)) {
	for {
		if m, frames := s.read(); m.ParentHeader().Type == "execute_request" {
			visit(m, frames)
			if string(m.Content) == `{"execution_state":"idle"}` {
				return
			}
		}
	}
}

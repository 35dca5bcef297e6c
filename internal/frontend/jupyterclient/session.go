package jupyterclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/google/uuid"

	"gotestcell/kernel/message"
)

// maxMessageBytes exceeds the output limit of one cell.
const maxMessageBytes = 256 << 20

// ErrInterruptFailed reports that a call was canceled, but the kernel is still executing its request.
var ErrInterruptFailed = errors.New("cannot interrupt the kernel")

// Session is a connection to a running kernel. It is not safe for concurrent use, and is closed when the
// context of a call is canceled.
type Session struct {
	server   server
	kernelID string
	// notebook is the notebook's path on the server, or empty for a console or a kernel without a session.
	notebook string
	id       string
	socket   *websocket.Conn
}

// Dial finds a session, and connects to its kernel.
func Dial(ctx context.Context, options Options) (*Session, error) {
	server, err := newServer(ctx, options)
	if err != nil {
		return nil, err
	}
	model, err := server.findSession(ctx, options.Session)
	if err != nil {
		return nil, err
	}
	s := &Session{server: server, kernelID: model.Kernel.ID, id: uuid.NewString()}
	if strings.HasSuffix(model.Path, ".ipynb") {
		s.notebook = model.Path
	}
	address := server.baseURL.JoinPath("api", "kernels", s.kernelID, "channels")
	address.RawQuery = "session_id=" + s.id
	//nolint:bodyclose // the library closes it
	s.socket, _, err = websocket.Dial(ctx, address.String(), &websocket.DialOptions{HTTPClient: httpClient, HTTPHeader: server.header})
	if err != nil {
		return nil, fmt.Errorf("cannot connect to kernel %s: %w", s.kernelID, err)
	}
	s.socket.SetReadLimit(maxMessageBytes)
	return s, nil
}

// Close disconnects, and leaves the kernel running.
func (s *Session) Close() { _ = s.socket.Close(websocket.StatusNormalClosure, "") }

type object = map[string]any

// envelope is the WebSocket encoding of a message.
type envelope struct {
	Channel string          `json:"channel"`
	Header  message.Header  `json:"header"`
	Parent  message.Header  `json:"parent_header"`
	Content json.RawMessage `json:"content"`
}

func (s *Session) sendMessage(ctx context.Context, messageType string, content object) (message.Header, error) {
	header := message.Header{
		ID: uuid.NewString(), Type: messageType, Session: s.id, Username: "gotestcell", Date: message.FormatTimestamp(time.Now()), Version: message.Version,
	}
	return header, wsjson.Write(ctx, s.socket, object{
		"channel": "shell", "header": header, "parent_header": object{}, "metadata": object{}, "content": content,
	})
}

// readResponses calls handleMessage for each response to request, until the request completes or handleMessage
// fails. If ctx is canceled while the kernel is executing request, it interrupts the kernel.
func (s *Session) readResponses(ctx context.Context, request message.Header, handleMessage func(messageType string, content json.RawMessage) error) error {
	// The reply and the idle status may arrive in either order.
	var running, idle bool
	replied := !strings.HasSuffix(request.Type, "_request")
	for !idle || !replied {
		m, err := s.receiveMessage(ctx)
		if ctx.Err() != nil {
			if running {
				if err := s.server.sendRequest(context.WithoutCancel(ctx), http.MethodPost, nil, "api", "kernels", s.kernelID, "interrupt"); err != nil {
					return errors.Join(ctx.Err(), fmt.Errorf("%w: %w", ErrInterruptFailed, err))
				}
			}
			return ctx.Err()
		} else if err != nil {
			return fmt.Errorf("lost the connection to the kernel: %w", err)
		}
		var status struct {
			State string `json:"execution_state"`
		}
		if m.Header.Type == "status" {
			_ = json.Unmarshal(m.Content, &status)
		}
		switch {
		case status.State == "restarting" || status.State == "dead" || m.Header.Type == "shutdown_reply":
			return fmt.Errorf("the kernel stopped before it responded to %s", request.Type)
		case m.Parent.ID != request.ID:
		case m.Header.Type == "status":
			running = status.State == "busy"
			idle = status.State == "idle"
		default:
			replied = replied || m.Channel == "shell"
			if err := handleMessage(m.Header.Type, m.Content); err != nil {
				return err
			}
		}
	}
	return nil
}

// receiveMessage returns the next text message. It skips binary messages, which carry the buffers of other
// clients' comms.
func (s *Session) receiveMessage(ctx context.Context) (m envelope, err error) {
	for {
		messageType, data, err := s.socket.Read(ctx)
		if err != nil {
			return m, err
		}
		if messageType == websocket.MessageText {
			err = json.Unmarshal(data, &m)
			return m, err
		}
	}
}

// Package transport carries multipart messages over ZMTP. It accepts connections and parses frames
// itself, and uses zmq4 only for the handshake and for writing, because zmq4's sockets let one peer
// block, starve or crash the process.
//
// Each peer has a reader goroutine, a send queue and a writer goroutine. Send never blocks. Throttle
// applies backpressure with a timeout, and a peer whose queue exceeds its limit is disconnected.
package transport

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/null"
)

// Limits bound the resources that one peer can consume. A zero field selects the default.
type Limits struct {
	// MaxMessageBytes limits the stored bytes of one incoming message; see Message.Excess.
	MaxMessageBytes int
	// HandshakeTimeout limits the handshake of a new connection.
	HandshakeTimeout time.Duration
	// ThrottleBytes is the number of unsent bytes above which Throttle waits for a peer.
	ThrottleBytes int
	// ThrottleTimeout is how long Throttle waits before it marks a peer as lagging.
	ThrottleTimeout time.Duration
	// MaxBacklogBytes is the number of unsent bytes above which a peer is disconnected.
	MaxBacklogBytes int
}

// DefaultMaxMessageBytes is the default of Limits.MaxMessageBytes.
const DefaultMaxMessageBytes = 64 << 20

func (l Limits) withDefaults() Limits {
	return Limits{
		MaxMessageBytes:  cmp.Or(l.MaxMessageBytes, DefaultMaxMessageBytes),
		HandshakeTimeout: cmp.Or(l.HandshakeTimeout, 10*time.Second),
		ThrottleBytes:    cmp.Or(l.ThrottleBytes, 1<<20),
		ThrottleTimeout:  cmp.Or(l.ThrottleTimeout, time.Second),
		MaxBacklogBytes:  cmp.Or(l.MaxBacklogBytes, 256<<20),
	}
}

// Conn is one ZMTP connection. One goroutine may call Receive while any number call Send.
type Conn struct {
	*sendQueue
	frames   frameReader
	identity string
}

// Open performs the handshake as a socket of type kind. It closes rawConn on failure.
func Open(rawConn net.Conn, kind zmq4.SocketType, identity string, limits Limits) (conn *Conn, err error) {
	defer func() {
		// zmq4 panics on a truncated READY command and on an unknown socket type.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("malformed handshake: %v", cause)
		}
		if err != nil {
			_ = rawConn.Close()
		}
	}()
	limits = limits.withDefaults()
	if err := rawConn.SetDeadline(time.Now().Add(limits.HandshakeTimeout)); err != nil {
		return nil, err
	}
	guarded := &guardedConn{Conn: rawConn, in: bufio.NewReader(rawConn), out: bufio.NewWriterSize(rawConn, 16<<10)}
	zmtp, err := zmq4.Open(guarded, null.Security(), kind, zmq4.SocketIdentity(identity), false, nil)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(guarded.out.Flush(), rawConn.SetDeadline(time.Time{})); err != nil {
		return nil, err
	}
	return &Conn{
		sendQueue: newSendQueue(zmtp, guarded.out, limits),
		frames:    frameReader{in: guarded.in, limit: limits.MaxMessageBytes},
		identity:  zmtp.Peer.Meta["Identity"],
	}, nil
}

// Receive returns the next message. It replies to any PING commands before it.
func (c *Conn) Receive() (Message, error) {
	for {
		message, isCommand, err := c.frames.readMessage()
		if err != nil || !isCommand {
			return message, err
		}
		name, body, err := splitCommand(message.Frames[0])
		if err != nil {
			return Message{}, err
		}
		switch name {
		case zmq4.CmdPing:
			const timeToLiveSize = 2
			c.enqueue(queuedMessage{command: zmq4.CmdPong, frames: [][]byte{body[min(timeToLiveSize, len(body)):]}})
		case zmq4.CmdSubscribe:
			return Message{Frames: [][]byte{append([]byte{Subscribe}, body...)}}, nil
		case zmq4.CmdCancel:
			return Message{Frames: [][]byte{append([]byte{Unsubscribe}, body...)}}, nil
		}
	}
}

func splitCommand(frame []byte) (name string, body []byte, err error) {
	if len(frame) == 0 || int(frame[0]) >= len(frame) {
		return "", nil, errors.New("malformed command")
	}
	end := 1 + int(frame[0])
	return string(frame[1:end]), frame[end:], nil
}

const greetingSize = 64

// guardedConn buffers zmq4's writes. It validates the header of the only frame that zmq4 reads, READY,
// before zmq4 allocates the declared length.
type guardedConn struct {
	net.Conn
	in        *bufio.Reader
	out       *bufio.Writer
	bytesRead int
}

func (g *guardedConn) Write(data []byte) (int, error) { return g.out.Write(data) }

func (g *guardedConn) Read(data []byte) (int, error) {
	if err := g.out.Flush(); err != nil {
		return 0, err
	}
	if g.bytesRead == greetingSize {
		header, err := peekHeader(g.in)
		if err != nil {
			return 0, err
		}
		if !header.command {
			return 0, errors.New("expected a READY command")
		}
	}
	n, err := g.in.Read(data)
	g.bytesRead += n
	return n, err
}

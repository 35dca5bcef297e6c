package transport

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/google/uuid"
)

// Bind listens on a "tcp" or "unix" address. It replaces a stale socket file, which refuses
// connections. Closing the listener removes the file.
func Bind(network, address string) (net.Listener, error) {
	for start := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		listener, err := net.Listen(network, address)
		if network != "unix" || !errors.Is(err, syscall.EADDRINUSE) || time.Since(start) > bindRetryTimeout {
			return listener, err
		}
		if isStaleSocket(address) && os.Remove(address) == nil {
			return net.Listen(network, address)
		}
	}
}

// bindRetryTimeout bounds the wait for the sockets of a killed kernel to be released.
const bindRetryTimeout = time.Second

func isStaleSocket(path string) bool {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return false
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		_ = conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

// peer is a connection that a socket accepted.
type peer struct {
	*Conn
	topics []string // guarded by socket.mu
}

// socket is the common part of Router and Publisher: a listener and its connected peers.
type socket struct {
	listener net.Listener
	closed   context.Context
	cancel   context.CancelFunc

	mu        sync.Mutex    // guards the fields below
	peers     []*peer       // oldest first
	peerAdded chan struct{} // closed and replaced whenever a peer connects
}

func (s *socket) start(listener net.Listener, kind zmq4.SocketType, limits Limits, receive func(*peer, Message)) {
	s.listener = listener
	s.peerAdded = make(chan struct{})
	s.closed, s.cancel = context.WithCancel(context.Background())
	go func() {
		for {
			rawConn, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil: // out of file descriptors until a peer disconnects
				time.Sleep(50 * time.Millisecond)
			default:
				go s.serve(rawConn, kind, limits, receive)
			}
		}
	}()
}

func (s *socket) serve(rawConn net.Conn, kind zmq4.SocketType, limits Limits, receive func(*peer, Message)) {
	defer context.AfterFunc(s.closed, func() { _ = rawConn.Close() })()
	conn, err := Open(rawConn, kind, "", limits)
	if err != nil {
		return
	}
	defer conn.Close()
	if conn.identity == "" {
		conn.identity = uuid.NewString()
	}
	newPeer := &peer{Conn: conn}
	s.addPeer(newPeer)
	defer s.removePeer(newPeer)
	for {
		message, err := conn.Receive()
		if err != nil {
			return
		}
		receive(newPeer, message)
	}
}

func (s *socket) addPeer(p *peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peers = append(s.peers, p)
	close(s.peerAdded)
	s.peerAdded = make(chan struct{})
}

func (s *socket) removePeer(p *peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peers = slices.DeleteFunc(s.peers, func(other *peer) bool { return other == p })
}

func (s *socket) listPeers() []*peer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.peers)
}

// Close stops listening, sends the queued messages and disconnects every peer.
func (s *socket) Close() {
	_ = s.listener.Close()
	var waitGroup sync.WaitGroup
	for _, p := range s.listPeers() {
		waitGroup.Go(p.Close)
	}
	waitGroup.Wait()
	s.cancel()
}

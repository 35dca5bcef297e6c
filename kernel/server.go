package kernel

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"gotestcell/kernel/message"
	"gotestcell/kernel/transport"
)

// MaxMessageSize is the maximum size of a request in bytes. A larger one gets an error reply.
const MaxMessageSize = transport.DefaultMaxMessageBytes

const (
	replayCacheSize = 1 << 16
	// shutdownGrace is how long a canceled request may delay the exit. Jupyter sends SIGTERM after 2.5 s.
	shutdownGrace = time.Second
)

// Server is one kernel's five sockets and the state that the protocol defines.
type Server struct {
	connection  message.Connection
	codec       *message.Codec
	replayGuard *message.ReplayGuard

	shell, control, stdin, heartbeat *transport.Router
	shellQueue, controlQueue         *requestQueue
	debugQueue                       *requestQueue
	iopub                            *iopub
	prompts                          promptState

	serverCtx context.Context
	stop      context.CancelFunc
	closeOnce sync.Once
	// cancelReaper stops the process that removes the socket files if this one is killed.
	cancelReaper func()

	handler Handler
	info    Info
	history inputHistory
	comms   commRegistry

	mu            sync.Mutex
	cancelRunning context.CancelFunc // nil between requests; guarded by mu

	commFilters sync.Map // CommFilter by target name

	debugger           atomic.Pointer[Debugger]
	cancelDebugRequest atomic.Pointer[context.CancelFunc]
	// shellSemaphore is held while the handler is in use. isExecuting is true while that is for a cell.
	shellSemaphore chan struct{}
	isExecuting    atomic.Bool
}

// ListenFile is Listen for the connection file that Jupyter passes to a kernel.
func ListenFile(path string) (*Server, error) {
	connection, err := message.ReadConnection(path)
	if err != nil {
		return nil, err
	}
	return Listen(connection)
}

// Listen binds the sockets; a tcp port of 0 selects a free port. After it returns, heartbeats are
// echoed, requests are queued until Serve, SIGINT interrupts and SIGTERM shuts down.
func Listen(connection message.Connection) (*Server, error) {
	codec, err := message.NewCodec(connection)
	if err != nil {
		return nil, err
	}
	listeners, err := bindAll(&connection)
	if err != nil {
		return nil, err
	}
	cancelReaper, err := transport.RemoveIfKilled(listeners)
	if err != nil {
		closeAll(listeners)
		return nil, err
	}
	s := &Server{
		cancelReaper:   cancelReaper,
		connection:     connection,
		codec:          codec,
		replayGuard:    message.NewReplayGuard(replayCacheSize),
		shellQueue:     newRequestQueue(),
		controlQueue:   newRequestQueue(),
		debugQueue:     newRequestQueue(),
		shellSemaphore: make(chan struct{}, 1),
		prompts:        promptState{semaphore: make(chan struct{}, 1), replies: make(chan *request, 16)},
		comms:          commRegistry{targets: map[string]CommTarget{}, open: map[string]string{}},
	}
	s.serverCtx, s.stop = context.WithCancel(context.Background())
	s.iopub = newIOPub(s.serverCtx, listeners[3], codec)
	s.iopub.serverDetected.Store(os.Getenv("JPY_SESSION_NAME") != "")
	s.watchSignals()
	go watchParent(s.serverCtx, os.Getenv("JPY_PARENT_PID"), s.stop)
	s.shell = s.startRouter(listeners[0], s.receiveShell)
	s.control = s.startRouter(listeners[1], s.receiveControl)
	s.stdin = s.startRouter(listeners[2], s.prompts.deliver)
	s.heartbeat = transport.NewEcho(listeners[4], transport.Limits{MaxMessageBytes: 1 << 20, MaxBacklogBytes: 1 << 20})
	return s, nil
}

func bindAll(connection *message.Connection) (listeners []net.Listener, err error) {
	for _, port := range connection.Ports() {
		network, address, err := connection.Address(*port)
		if err != nil {
			return nil, err
		}
		listener, err := transport.Bind(network, address)
		if err != nil {
			closeAll(listeners)
			return nil, fmt.Errorf("binding the kernel's sockets: %w", err)
		}
		if bound, isTCP := listener.Addr().(*net.TCPAddr); isTCP {
			*port = bound.Port
		}
		listeners = append(listeners, listener)
	}
	return listeners, nil
}

func closeAll(listeners []net.Listener) {
	for _, listener := range listeners {
		_ = listener.Close()
	}
}

// startRouter serves listener, and calls deliver for each message with a valid signature that is not a
// replay. It drops the others.
func (s *Server) startRouter(listener net.Listener, deliver func(*request)) *transport.Router {
	return transport.NewRouter(listener, transport.Limits{}, func(identity string, rawMessage transport.Message) {
		m, err := s.codec.Decode(rawMessage.Frames, rawMessage.Excess)
		switch {
		case err != nil:
		case m.Session == s.codec.Session: // any subscriber can send our signed messages back
			err = message.ErrReplay
		default:
			err = s.replayGuard.Accept(m)
		}
		if err != nil {
			slog.Warn("dropped a message", "cause", err)
			return
		}
		deliver(&request{Message: m, identity: identity, received: time.Now()})
	})
}

func (s *Server) watchSignals() {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	// The signals remain caught after the server stops, so that they cannot abort the caller's
	// cleanup.
	go func() {
		for {
			select {
			case received := <-signals:
				if received == os.Interrupt {
					s.Interrupt()
				} else {
					s.stop()
				}
			case <-s.serverCtx.Done():
				return
			}
		}
	}()
}

// Connection returns the connection with the ports that were bound.
func (s *Server) Connection() message.Connection { return s.connection }

// Serve handles requests until a shutdown request, SIGTERM, the exit of the process JPY_PARENT_PID, or
// the cancellation of ctx. Then it closes the server. A handler that ignores its canceled context may
// still be running when Serve returns.
func (s *Server) Serve(ctx context.Context, handler Handler) {
	defer s.Close()
	defer context.AfterFunc(ctx, s.stop)()
	s.handler = handler
	s.info = handler.Info()
	s.iopub.publishStatus(nil, "starting")
	shellDone := make(chan struct{})
	go func() {
		defer close(shellDone)
		s.serveShell()
	}()
	go s.serveControl(s.debugQueue)
	s.serveControl(s.controlQueue)
	select {
	case <-shellDone:
	case <-time.After(shutdownGrace):
	}
}

// Interrupt cancels the context of the running request, if there is one.
func (s *Server) Interrupt() {
	defer s.interruptDebugger()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cancelRunning != nil {
		s.cancelRunning()
		s.iopub.cancelThrottling()
	}
}

func (s *Server) setCancelRunning(cancel context.CancelFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancelRunning = cancel
}

// Close sends the queued messages, closes the sockets and removes their files. Serve calls it.
func (s *Server) Close() {
	s.closeOnce.Do(func() {
		s.stop()
		var waitGroup sync.WaitGroup
		for _, closeSocket := range []func(){s.shell.Close, s.control.Close, s.stdin.Close, s.heartbeat.Close, s.iopub.close} {
			waitGroup.Go(closeSocket)
		}
		waitGroup.Wait()
		s.cancelReaper()
	})
}

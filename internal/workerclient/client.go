// Package workerclient is the kernel's handle on one worker process. A [Client] supervises the
// process, exposes each operation of package wire as a typed method, and reports why the process
// exited.
//
// The worker has four pipes: requests, replies, stdout and stderr. The two output streams are not
// ordered with the replies, so the worker writes a marker to both before each message, and the
// client dispatches the message only after it has forwarded both streams up to that marker (a
// barrier). Text on stderr that starts like a runtime crash report is buffered until the worker
// proves to be alive; otherwise it is parsed into the cause of the exit.
package workerclient

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"gotestcell/internal/output"
	"gotestcell/internal/wire"
)

// ErrWorkerExited is the error of a call that the worker did not answer because it exited.
var ErrWorkerExited = wire.ErrClosed

// Command describes how to start a worker.
type Command struct {
	// Path is the executable, and Dir its initial working directory.
	Path, Dir string
	// Env holds NAME=value entries that override the kernel's environment.
	Env []string
	// Environment, if not nil, is applied by Configure before any other call.
	Environment *wire.Environment
	// RaceLogDir is a temporary directory if the executable is race-built, and otherwise empty.
	RaceLogDir string
}

// Options configure a client.
type Options struct {
	// BuildCommand runs in the background, since it may have to compile the executable.
	BuildCommand func(context.Context) (Command, error)
	// Sink receives the output of the worker and its children, and serves its requests for input.
	Sink output.Sink
	// OnBackgroundFault receives the fault of a goroutine whose cell has finished.
	OnBackgroundFault func(wire.Fault)
	// OnDebugEvent receives the start and the end of each stop of the debugger.
	OnDebugEvent func(wire.DebugEvent)
}

// A Client owns one worker process. Its methods are safe for concurrent use.
type Client struct {
	options     Options
	cancelStart context.CancelFunc

	// started is closed when startup has finished. process and startErr are written before that,
	// and are immutable afterwards. Exactly one of them is nil.
	started  chan struct{}
	process  *process
	startErr error
	raceLog  raceLog

	// magicHandler is the handler of the run in progress, or nil.
	magicHandler atomic.Pointer[MagicHandler]
	// unusedHandler is the argument of SetUnusedHandler, or nil. It is guarded by unusedMu.
	unusedHandler func(wire.RegionActivity) wire.UnusedVariables
	unusedMu      sync.Mutex
	// noPendingReads is true from a run that accessed no file or environment variable until the
	// next call or AssumePendingReads.
	noPendingReads atomic.Bool
	// failedAssertion is the result of TakeFailedAssertion.
	failedAssertion atomic.Pointer[wire.Fault]
	// hasFormatted is true from FormatValues or RenderValue until TakeHasFormatted.
	hasFormatted atomic.Bool
	gate         runGate
}

// A MagicHandler runs the inline magic with the given index for the cell that is running, and
// reports whether the cell may continue.
type MagicHandler func(index int) bool

// Start returns at once, and starts a worker in the background. Canceling ctx aborts the startup.
func Start(ctx context.Context, options Options) *Client {
	ctx, cancel := context.WithCancel(ctx)
	c := &Client{options: options, cancelStart: cancel, started: make(chan struct{})}
	go func() {
		defer close(c.started)
		c.startErr = c.start(ctx)
	}()
	return c
}

func (c *Client) start(ctx context.Context) error {
	command, err := c.options.BuildCommand(ctx)
	if err != nil {
		return err
	}
	if command.RaceLogDir != "" {
		command.Env = append(command.Env, wire.RaceVariable+"="+wire.FormatRaceOptions(os.Getenv(wire.RaceVariable), command.RaceLogDir))
	}
	c.process, err = startProcess(command, c.options.Sink.Stream, c.registerHandlers)
	if err != nil {
		return err
	}
	if command.RaceLogDir != "" {
		c.raceLog.path = getRaceLogPath(command.RaceLogDir, c.process.command.Process.Pid)
	}
	if command.Environment != nil {
		// The directory may have been deleted. The worker then stays in command.Dir.
		_, _ = c.process.conn.Call(ctx, wire.Configure, *command.Environment)
	}
	return nil
}

// registerHandlers serves the operations that the worker calls.
func (c *Client) registerHandlers(conn *wire.Conn) {
	sink := c.options.Sink
	handleNotification(conn, wire.Display, sink.Display)
	handleNotification(conn, wire.Update, sink.Update)
	handleNotification(conn, wire.Clear, sink.Clear)
	handleNotification(conn, wire.ReportFault, c.options.OnBackgroundFault)
	handleNotification(conn, wire.ReportAssertion, func(fault wire.Fault) { c.failedAssertion.CompareAndSwap(nil, &fault) })
	handleNotification(conn, wire.ReportDebugEvent, c.options.OnDebugEvent)
	conn.Handle(wire.Input, func(ctx context.Context, prompt string) (*string, error) {
		line, err := sink.Input(ctx, prompt)
		if errors.Is(err, io.EOF) {
			return nil, nil
		}
		return &line, err
	})
	conn.Handle(wire.FindUnused, c.findUnused)
	conn.Handle(wire.RunMagic, func(_ context.Context, index int) (bool, error) {
		defer c.gate.adjust(-1)()
		handler := c.magicHandler.Load()
		return handler != nil && (*handler)(index), nil
	})
}

func handleNotification[Request any](conn *wire.Conn, op wire.Op[Request, wire.None], handler func(Request)) {
	conn.Handle(op, func(_ context.Context, request Request) (wire.None, error) {
		handler(request)
		return wire.None{}, nil
	})
}

// SetMagicHandler installs handler until restore is called.
func (c *Client) SetMagicHandler(handler MagicHandler) (restore func()) {
	previous := c.magicHandler.Swap(&handler)
	return func() { c.magicHandler.Store(previous) }
}

// WaitForStart blocks until startup has finished, and returns its error. It returns ctx.Err() only
// if startup is still in progress.
func (c *Client) WaitForStart(ctx context.Context) error {
	if !isClosed(c.started) {
		select {
		case <-c.started:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return c.startErr
}

// HasStarted reports, without blocking, whether startup has succeeded.
func (c *Client) HasStarted() bool { return isClosed(c.started) && c.startErr == nil }

// HasFailedToStart reports, without blocking, whether startup has failed.
func (c *Client) HasFailedToStart() bool { return isClosed(c.started) && c.startErr != nil }

// HasExited reports, without blocking, whether the worker started and has exited since.
func (c *Client) HasExited() bool { return c.HasStarted() && isClosed(c.process.exited) }

// Crash describes the exit of a worker.
type Crash struct {
	// Cause is the runtime's fatal error or, without one, the exit status.
	Cause string
	// Frames are those of the faulting goroutine, innermost first.
	Frames []wire.Frame
}

// WaitForExit blocks until the worker has exited. Startup must have succeeded.
func (c *Client) WaitForExit() Crash {
	<-c.started
	<-c.process.exited
	return c.process.crash
}

// Close aborts the startup or kills the worker and its descendants, and waits for the exit.
func (c *Client) Close() {
	c.cancelStart()
	<-c.started
	if c.process != nil {
		c.process.kill()
	}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// TakeHasFormatted reports whether FormatValues or RenderValue, which call String methods, ran since the last call.
func (c *Client) TakeHasFormatted() bool { return c.hasFormatted.Swap(false) }

// TakeFailedAssertion returns the first wire.ReportAssertion since the last call, or nil.
func (c *Client) TakeFailedAssertion() *wire.Fault { return c.failedAssertion.Swap(nil) }

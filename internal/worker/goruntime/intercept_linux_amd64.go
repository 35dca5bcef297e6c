//go:build linkname

package goruntime

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"net/http"
	"net/rpc"
	"os"
	"runtime"
	"unsafe"
)

// A function starts with a stack check, which branches to a tail that grows the stack:
//
//	entry: CMPQ SP, 16(R14)
//	       JBE  tail
//	body:  ...
//	tail:  spill the arguments; CALL morestack; reload them; JMP entry
//
// InterceptCalls makes that branch unconditional, and overwrites the tail with a jump to a closure. The
// closure calls the original function at body.

// interceptors keeps the closures reachable, since the collector does not scan code.
var interceptors []any

func init() {
	checks = append(checks, check{"intercepted functions (the stack check of a function, runtime.netpollunblock)", checkInterception})
}

// InterceptCalls makes the calls of the top-level function fn that are not inlined call wrap(original)
// instead. fn must have a parameter, and no goroutine may be executing it. original does not check the stack,
// so its frame must be small. InterceptCalls reports false if the system forbids writable code.
//
//go:nocheckptr
func InterceptCalls[F any](fn F, wrap func(original F) F) bool {
	const maxCheckLength = 20
	entry := getEntry(fn)
	stackGuardOperand := []byte{0x3b, 0x66, 0x10}
	index := bytes.Index(unsafe.Slice((*byte)(entry), maxCheckLength), stackGuardOperand)
	if index < 0 {
		panic(runtime.FuncForPC(uintptr(entry)).Name() + " has no stack check")
	}
	branch := unsafe.Add(entry, index+len(stackGuardOperand))
	body := unsafe.Add(branch, 2)
	tail := unsafe.Add(body, *(*int8)(unsafe.Add(branch, 1)))
	jump := []byte{0xeb}
	if *(*byte)(branch) == 0x0f { // the displacement has 32 bits
		body = unsafe.Add(branch, 6)
		tail = unsafe.Add(body, *(*int32)(unsafe.Add(branch, 2)))
		jump = []byte{0x90, jumpOpcode}
	}
	original := &body
	interceptor := wrap(*(*F)(unsafe.Pointer(&original)))
	interceptors = append(interceptors, interceptor)
	// MOVQ $interceptor, DX; JMP (DX)
	stub := binary.LittleEndian.AppendUint64([]byte{0x48, 0xba}, *(*uint64)(unsafe.Pointer(&interceptor)))
	return writeCode(tail, append(stub, 0xff, 0x22)) && writeCode(branch, jump)
}

//go:linkname registerPattern net/http.(*ServeMux).registerErr
func registerPattern(*http.ServeMux, string, http.Handler) error

// InterceptRoutes is InterceptCalls for the function that adds a pattern to a ServeMux.
func InterceptRoutes(wrap func(RegisterRoute) RegisterRoute) { InterceptCalls(registerPattern, wrap) }

//go:linkname registerService net/rpc.(*Server).register
func registerService(*rpc.Server, any, string, bool) error

// InterceptServices is InterceptCalls for the function that adds a service to an rpc.Server.
func InterceptServices(wrap func(RegisterService) RegisterService) {
	InterceptCalls(registerService, wrap)
}

//go:linkname waitForProcess os.(*Process).wait
func waitForProcess(*os.Process) (*os.ProcessState, error)

// InterceptProcessWaits is InterceptCalls for the function that waits for a child process.
func InterceptProcessWaits(wrap func(WaitForProcess) WaitForProcess) {
	InterceptCalls(waitForProcess, wrap)
}

//go:linkname waitForPoller internal/poll.runtime_pollWait
func waitForPoller(descriptor uintptr, mode int) int

//go:linkname closeServerListener net/http.(*onceCloseListener).Close
func closeServerListener(unsafe.Pointer) error

//go:linkname unblockPoller runtime.netpollunblock
func unblockPoller(descriptor uintptr, mode int32, isReady bool, waiterDelta *int32) *goroutineState

//go:linkname adjustPollerWaiters runtime.netpollAdjustWaiters
func adjustPollerWaiters(delta int32)

// EnableIOAborts makes each wait in the network poller record its descriptor, for AbortIOWait. Call it once,
// before any goroutine uses the poller.
func EnableIOAborts() {
	InterceptCalls(waitForPoller, func(wait func(uintptr, int) int) func(uintptr, int) int {
		return func(descriptor uintptr, mode int) int {
			g := GetCurrentGoroutine()
			if mode == 'w' {
				g.swapPollWord(descriptor | pollWriteBit)
			} else {
				g.swapPollWord(descriptor)
			}
			status := wait(descriptor, mode)
			if word := g.swapPollWord(0); word == pollErrClosing || word == pollErrTimeout {
				g.swapPollWord(word)
				return int(word)
			}
			return status
		}
	})
	// Server.Serve closes its listener when it returns, but one that is still open belongs to another cell.
	InterceptCalls(closeServerListener, func(closeListener func(unsafe.Pointer) error) func(unsafe.Pointer) error {
		return func(listener unsafe.Pointer) error {
			if g := GetCurrentGoroutine(); g.IsCanceled() && g.swapPollWord(0) == pollErrClosing {
				return nil
			}
			return closeListener(listener)
		}
	})
}

// The error codes of runtime.poll_runtime_pollWait, and the bit of goroutineState.pollWord that marks a write.
const (
	pollErrClosing = 1
	pollErrTimeout = 2
	pollWriteBit   = 1
)

//go:norace
func (g Goroutine) swapPollWord(word uintptr) (previous uintptr) {
	previous = g.state.pollWord
	g.state.pollWord = word
	return previous
}

// AbortIOWait makes the operation of g, for which IsWaitingForIO is true, fail as at a deadline, so that
// its descriptor stays usable. If isAccept is true it fails as on a closed listener, since servers
// retry after a timeout. The world must be stopped.
//
//go:norace
func (g Goroutine) AbortIOWait(isAccept bool) {
	word := g.state.pollWord
	if !interceptsPollFaults || word <= pollErrTimeout { // without writable code, no descriptor is recorded
		return
	}
	mode := int32('r')
	if word&pollWriteBit != 0 {
		mode = 'w'
	}
	var waiterDelta int32
	if unblockPoller(word&^pollWriteBit, mode, true, &waiterDelta) == nil {
		return // the poller is about to wake g
	}
	g.state.pollWord = pollErrTimeout
	if isAccept {
		g.state.pollWord = pollErrClosing
	}
	adjustPollerWaiters(waiterDelta)
	makeRunnable(g.state, 0)
}

func checkInterception() error {
	isIntercepted := false
	InterceptCalls((*flag.FlagSet).Var, func(define func(*flag.FlagSet, flag.Value, string, string)) func(*flag.FlagSet, flag.Value, string, string) {
		return func(flags *flag.FlagSet, value flag.Value, name, usage string) {
			isIntercepted = true
			define(flags, value, name, usage)
		}
	})
	var flags flag.FlagSet
	flags.Int("selfcheck", 0, "")
	if err := expectEqual("the presence of the flag", flags.Lookup("selfcheck") != nil, true); err != nil || !isIntercepted {
		return err
	}
	EnableIOAborts()
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	started := make(chan Goroutine, 1)
	errs := make(chan error)
	go func() {
		started <- GetCurrentGoroutine()
		_, err := reader.Read(make([]byte, 1))
		errs <- err
	}()
	g := <-started
	for !g.IsWaitingForIO() {
		runtime.Gosched()
	}
	RunWithGoroutinesStopped(func() { g.AbortIOWait(false) })
	return errors.Join(expectEqual("the timeout of the read", errors.Is(<-errs, os.ErrDeadlineExceeded), true), writer.Close())
}

//go:build linux || darwin || freebsd

package worker

import (
	"context"
	"iter"
	"os"
	"reflect"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime"
)

// Standard input is the null device, so a read returns EOF. While a cell runs, the worker holds the
// read lock of os.Stdin. Go code that reads blocks on that lock, which a poll detects. Only then does
// a pipe replace the null device, for the rest of the cell. The *os.File never changes, so readers
// stay valid across cells.
type stdin struct{ serving atomic.Bool }

const (
	stdinPollInterval = 10 * time.Millisecond
	// endOfInput is what users type in front ends that cannot send Ctrl-D.
	endOfInput = "^D"

	// The bits of internal/poll's fdMutex.
	readLocked  = 1 << 1
	readWaiters = (1<<20 - 1) << 23
)

var (
	// standardInput is the original os.Stdin, even if notebook code reassigns that variable.
	standardInput, _ = os.Stdin.SyscallConn()
	stdinLock        = (*atomic.Uint64)(reflect.ValueOf(os.Stdin).Elem().
				FieldByName("pfd").FieldByName("fdmu").FieldByName("state").Addr().UnsafePointer())
)

// serveStdin prompts for input whenever os.Stdin is read, until end is called.
func (w *worker) serveStdin(ctx context.Context) (end func()) {
	if !w.stdin.serving.CompareAndSwap(false, true) {
		return func() {}
	}
	// The lock is held only during a callback, so a coroutine waits inside that. Unlike a goroutine, it
	// starts and ends without the scheduler.
	lock, unlock := iter.Pull(func(yield func(uintptr) bool) {
		_ = standardInput.Read(func(descriptor uintptr) bool {
			yield(descriptor)
			return true
		})
	})
	descriptor, isOpen := lock()
	if !isOpen {
		w.stdin.serving.Store(false)
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	p := &prompter{worker: w, ended: make(chan struct{})}
	done := make(chan struct{})
	firstPoll := time.AfterFunc(stdinPollInterval, func() {
		defer close(done)
		p.serveInput(ctx, descriptor, unlock)
	})
	return func() {
		isPolling := !firstPoll.Stop()
		close(p.ended)
		cancel()
		if isPolling {
			<-done
		} else {
			unlock()
		}
		w.stdin.serving.Store(false)
	}
}

// prompter serves standard input for one cell.
type prompter struct {
	*worker
	ended  chan struct{}
	ticker *goruntime.Ticker
}

// serveInput calls unlock once a goroutine waits to read descriptor, or the cell has stopped or ended.
func (p *prompter) serveInput(ctx context.Context, descriptor uintptr, unlock func()) {
	p.ticker = goruntime.StartTicker(stdinPollInterval)
	defer p.ticker.Stop()
	var pipe *os.File
	hasReader := func() bool { return ctx.Err() == nil && stdinLock.Load()&readWaiters != 0 }
	if !hasReader() && !p.waitUntil(ctx, hasReader) {
		p.waitForStop()
	} else if from, to, err := os.Pipe(); err == nil {
		pipe = to
		replaceDescriptor(descriptor, from)
	}
	unlock()
	if pipe == nil {
		return
	}
	p.relayInput(ctx, pipe)
	if ctx.Err() != nil {
		p.waitForStop()
	}
	if null, err := os.Open(os.DevNull); err == nil {
		_ = standardInput.Control(func(descriptor uintptr) { replaceDescriptor(descriptor, null) })
	}
	_ = pipe.Close()
}

// relayInput prompts for a line and writes it to pipe whenever a reader has consumed the previous one,
// until EOF or the end of the cell.
func (p *prompter) relayInput(ctx context.Context, pipe *os.File) {
	defer context.AfterFunc(ctx, func() { _ = pipe.SetWriteDeadline(time.Now()) })()
	for {
		line, err := p.conn.Call(ctx, wire.Input, "")
		if err != nil && err.Error() == context.Canceled.Error() {
			// The reply to an interrupted prompt can precede the cancellation of the cell.
			<-ctx.Done()
		}
		if err != nil || line == nil || *line == endOfInput {
			return
		}
		if _, err := pipe.WriteString(*line + "\n"); err != nil {
			return
		}
		// A reader that has just read the last byte briefly appears blocked, so require three
		// consecutive polls.
		blocked := 0
		if !p.waitUntil(ctx, func() bool {
			blocked++
			if stdinLock.Load()&readLocked == 0 || !isDrained() {
				blocked = 0
			}
			return blocked == 3
		}) {
			return
		}
	}
}

// waitUntil polls until condition is true. It returns false if ctx is canceled first.
func (p *prompter) waitUntil(ctx context.Context, condition func() bool) bool {
	for {
		select {
		case <-ctx.Done():
			return false
		case <-p.ticker.C:
			if condition() {
				return true
			}
		}
	}
}

// waitForStop blocks until the cell has stopped or ended, so that an interrupted cell cannot read EOF
// and continue.
func (p *prompter) waitForStop() {
	for {
		select {
		case <-p.ended:
			return
		case <-p.ticker.C:
			if current := p.getCurrentExecution(); current != nil && current.IsStopped() {
				current.Stop() // waits for the first call to set the cancellation flags
				return
			}
		}
	}
}

// replaceDescriptor duplicates file, in blocking mode, onto descriptor, and closes file.
func replaceDescriptor(descriptor uintptr, file *os.File) {
	_ = duplicateDescriptor(int(file.Fd()), int(descriptor)) // both are open
	_ = file.Close()
}

func isDrained() bool {
	var unread int32
	_ = standardInput.Control(func(descriptor uintptr) {
		_, _, _ = syscall.Syscall(syscall.SYS_IOCTL, descriptor, ioctlUnreadBytes, uintptr(unsafe.Pointer(&unread)))
	})
	return unread == 0
}

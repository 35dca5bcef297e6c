package workerclient

import (
	"strings"
	"sync"
	"time"

	"gotestcell/internal/wire"
	"gotestcell/internal/worker/goruntime/traceback"
)

// crashFilter removes the runtime's crash report, which is full of generated names, from stderr. It
// buffers text that starts like a report until the worker sends a message or bufferTimeout elapses.
type crashFilter struct {
	emit func(string)

	mu     sync.Mutex // guards the fields below
	buffer strings.Builder
	timer  *time.Timer
	exited bool
}

const (
	bufferTimeout  = 500 * time.Millisecond
	maxBufferBytes = 4 << 20
)

func (c *crashFilter) write(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.buffer.Len() == 0 {
		start := traceback.FindCrashStart(text)
		if start < 0 {
			c.emit(text)
			return
		}
		c.emit(text[:start])
		text = text[start:]
		c.timer = time.AfterFunc(bufferTimeout, c.release)
	}
	if traceback.HasRuntimeText(text) { // the runtime can take seconds to finish the report and exit
		c.timer.Stop()
	}
	c.buffer.WriteString(text)
	if c.buffer.Len() > maxBufferBytes {
		c.flush()
	}
}

// release forwards the buffered text, which is the user's output since the worker is alive.
func (c *crashFilter) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.exited {
		c.flush()
	}
}

func (c *crashFilter) flush() {
	if c.buffer.Len() > 0 {
		c.timer.Stop()
		c.emit(c.buffer.String())
		c.buffer.Reset()
	}
}

// parseReport returns the fatal error, or "" if there was none, and the frames of the faulting
// goroutine.
func (c *crashFilter) parseReport() (cause string, frames []wire.Frame) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.exited = true
	cause, stack := traceback.ParseCrash(c.buffer.String())
	if cause == "" {
		c.flush()
	}
	for _, frame := range stack {
		frames = append(frames, wire.Frame{Function: frame.Function, File: frame.File, Line: frame.Line})
	}
	return cause, frames
}

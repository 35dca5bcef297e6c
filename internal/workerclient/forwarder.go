package workerclient

import (
	"bytes"
	"io"
	"time"
	"unicode/utf8"
)

// streamForwarder forwards one of the worker's output streams, and removes the markers.
type streamForwarder struct {
	// markers has an element for each marker that was read and not yet awaited. The forwarder need not
	// block at a marker, because the worker waits for the reply to any message that later text must
	// follow.
	markers chan struct{}
	done    chan struct{} // closed at EOF
}

func startForwarder(reader io.Reader, marker []byte, emit func(string)) *streamForwarder {
	forwarder := &streamForwarder{markers: make(chan struct{}, 1024), done: make(chan struct{})}
	go func() {
		defer close(forwarder.done)
		forward := func(text []byte) {
			if len(text) > 0 {
				emit(string(text))
			}
		}
		buffer := make([]byte, 64<<10)
		pendingBytes := 0
		for {
			n, err := reader.Read(buffer[pendingBytes:])
			rest := buffer[:pendingBytes+n]
			for {
				before, after, found := bytes.Cut(rest, marker)
				if !found {
					break
				}
				forward(before)
				forwarder.markers <- struct{}{}
				rest = after
			}
			if err != nil {
				forward(rest)
				return
			}
			completeBytes := len(rest) - measureIncompleteSuffix(rest, marker)
			forward(rest[:completeBytes])
			pendingBytes = copy(buffer, rest[completeBytes:])
		}
	}()
	return forwarder
}

// measureIncompleteSuffix returns the length of the suffix of text that is a prefix of marker or an
// incomplete UTF-8 sequence.
func measureIncompleteSuffix(text, marker []byte) int {
	for n := min(len(text), len(marker)); n > 0; n-- {
		tail := text[len(text)-n:]
		if bytes.HasPrefix(marker, tail) || (n < utf8.UTFMax && utf8.RuneStart(tail[0]) && !utf8.FullRune(tail)) {
			return n
		}
	}
	return 0
}

// waitForMarker blocks until all text before the next marker has been forwarded.
func (f *streamForwarder) waitForMarker() {
	select {
	case <-f.markers:
	case <-f.done:
	}
}

func (f *streamForwarder) waitForEOF(timeout time.Duration) {
	select {
	case <-f.done:
	case <-time.After(timeout):
	}
}

package toolchain

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"sync"
	"time"
)

func reportProgress(progress io.Writer, format string, args ...any) {
	if progress != nil {
		_, _ = fmt.Fprintf(progress, format+"\n", args...) // a write error must not stop the build
	}
}

// reportAfter writes text to progress after delay, and then every 10 seconds with the elapsed time.
// Nothing is written after stop returns.
func reportAfter(progress io.Writer, delay time.Duration, text string) (stop func()) {
	start := time.Now()
	stopped := make(chan struct{})
	var group sync.WaitGroup
	group.Go(func() {
		for isRepeat := false; ; isRepeat = true {
			select {
			case <-stopped:
				return
			case <-time.After(delay):
				if isRepeat { // repeat text, because the waiting cell may have started after the build
					reportProgress(progress, "%s: %.0f s so far", text, time.Since(start).Seconds())
				} else {
					reportProgress(progress, "%s", text)
				}
				delay = 10 * time.Second
			}
		}
	})
	return func() {
		close(stopped)
		group.Wait()
	}
}

// lineWriter calls handleLine for each complete line, including its newline.
type lineWriter struct {
	handleLine func(line []byte)
	partial    []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	w.partial = append(w.partial, data...)
	end := bytes.LastIndexByte(w.partial, '\n') + 1
	for line := range bytes.Lines(w.partial[:end]) {
		w.handleLine(line)
	}
	w.partial = w.partial[end:]
	return len(data), nil
}

var downloadLine = regexp.MustCompile(`(?m)^go: (downloading|added|upgraded|downgraded|removed) .*\n`)

// newDownloadFilter returns a writer that forwards only the go command's download messages to
// progress.
func newDownloadFilter(progress io.Writer) io.Writer {
	return &lineWriter{handleLine: func(line []byte) {
		if downloadLine.Match(line) {
			reportProgress(progress, "%s", bytes.TrimSpace(line))
		}
	}}
}

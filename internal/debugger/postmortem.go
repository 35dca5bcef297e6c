package debugger

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"gotestcell/internal/session"
	"gotestcell/internal/wire"
	"gotestcell/internal/workerclient"
)

// maxReportedFrames bounds the report of a deep recursion.
const maxReportedFrames = 20

// CaptureFailure calls run with instrumentation and without breakpoints. It returns the notebook frames,
// with their locals, at the first failure that exceptions selects, or "" if there was none.
func CaptureFailure(ctx context.Context, s *session.Session, exceptions Exceptions, run func()) (report string, err error) {
	var reporters sync.WaitGroup
	var firstStop sync.Once
	mode := session.DebugMode{IsInstrumented: true}
	mode.StopsOnPanic = exceptions.Panics
	mode.StopsOnAssertion = exceptions.Assertions
	mode.OnEvent = func(worker *workerclient.Client, event wire.DebugEvent) {
		if event.Reason == "" {
			return
		}
		reporters.Go(func() {
			defer worker.Resume(wire.ResumeRequest{StopID: event.StopID})
			firstStop.Do(func() {
				worker.RunWhileWaiting(func() { report, err = formatStop(ctx, s, event) })
			})
		})
	}
	previous := s.SetDebugMode(mode)
	run()
	s.SetDebugMode(previous)
	reporters.Wait()
	return report, cmp.Or(err, s.ApplyDebugMode(ctx))
}

// formatStop formats the stack of the goroutine that caused the stop event.
func formatStop(ctx context.Context, s *session.Session, event wire.DebugEvent) (string, error) {
	threads, err := fetchThreads(ctx, s, s.Worker())
	if err != nil {
		return "", err
	}
	d := New(Options{Session: s})
	v := d.newRunningView(&stop{DebugEvent: event})
	var text strings.Builder
	text.WriteString(s.Demangle(event.Message) + "\n")
	frames := threads[0].Frames
	for _, frame := range frames[:min(len(frames), maxReportedFrames)] {
		fmt.Fprintf(&text, "\n  at %s:%d", frame.Label, frame.Line)
		if frame.Function != "" {
			text.WriteString(", in " + frame.Function)
		}
		line, _ := s.GetSourceLine(frame.Syntax.Name, frame.Line)
		fmt.Fprintf(&text, "\n%5d | %s\n", frame.Line, line)
		variables, err := d.describeTarget(ctx, v, target{locals: frame.locals, globalsInLine: line})
		if err != nil {
			return "", err
		}
		for _, variable := range variables {
			fmt.Fprintf(&text, "        %s = %s\n", variable.Name, variable.Text)
		}
	}
	if len(frames) > maxReportedFrames {
		text.WriteString("\n  …\n")
	}
	return text.String(), nil
}

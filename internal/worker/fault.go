package worker

import (
	"context"
	"fmt"
	"log"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"time"

	"gotestcell/internal/rt"
	"gotestcell/internal/symbol"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/debughost"
	"gotestcell/internal/worker/goruntime"
	"gotestcell/internal/worker/goruntime/traceback"
	"gotestcell/internal/worker/render"
	"gotestcell/internal/worker/taskgroup"
)

func formatExitMessage(status int) string { return fmt.Sprint("exit status ", status) }

// convertFault returns fault with the message that a compiled program would print.
func convertFault(fault *taskgroup.Fault) *wire.Fault {
	converted := &wire.Fault{Kind: wire.Panic, Frames: resolveFrames(fault.Stack)}
	switch fault.Kind {
	case taskgroup.Exited:
		converted.Kind = wire.Exit
		converted.Message = formatExitMessage(fault.Status)
	case taskgroup.Overflowed:
		converted.Kind = wire.Overflow
		converted.Message = "stack overflow"
	case taskgroup.Panic:
		if _, ok := fault.Value.(*rt.Assertion); ok {
			converted.Kind = wire.Assertion
		}
		converted.Message = truncateMessage(formatPanicValue(fault.Value))
		debughost.StopOnPanic(converted)
	}
	return converted
}

// reportNotebookPanic handles an unrecovered panic on a library's goroutine. If the stack has code of
// the notebook or of a local package, it reports a fault and exits the goroutine. Otherwise it returns.
func reportNotebookPanic(value any) {
	fault := taskgroup.NewPanicFault(value)
	for _, frame := range resolveFrames(fault.Stack) {
		if symbol.IsMangled(frame.File) || (frame.Function != "main.main" && isUserFunction(frame.Function)) {
			taskgroup.ExitWithFault(fault)
		}
	}
}

// isUserFunction reports whether the function with this name is in the notebook or a local package.
func isUserFunction(name string) bool { return render.IsUserPackage(traceback.GetPackagePath(name)) }

// maxMessageBytes is the length above which a panic message is truncated.
const maxMessageBytes = 64 << 10

func truncateMessage(message string) string {
	if len(message) <= maxMessageBytes {
		return message
	}
	return fmt.Sprintf("%s… (%d bytes)", strings.ToValidUTF8(message[:maxMessageBytes], ""), len(message))
}

func formatPanicValue(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case *runtime.TypeAssertionError:
		return strings.Replace(value.Error(), " (types from different scopes)",
			": the value was made before its type was redefined, and has the older version", 1)
	case error, fmt.Stringer:
		return fmt.Sprint(value)
	}
	return render.Text(value)
}

func resolveFrames(stack []uintptr) []wire.Frame {
	var found []wire.Frame
	for frame := range goruntime.IterateFrames(stack) {
		found = append(found, wire.Frame{Function: frame.Function, File: frame.File, Line: frame.Line})
	}
	return found
}

// FormatAssertion implements rt.Host.
func (*worker) FormatAssertion(a *rt.Assertion) string {
	const maxInlineLength = 60
	text := a.Source
	if len(a.Message) > 0 {
		text += ":"
	}
	for _, part := range a.Message {
		partText, isString := part.(string)
		if !isString { // fmt would print a library's private fields
			partText = render.Text(part)
		}
		text += " " + partText
	}
	needsDiff := false
	for _, operand := range a.Operands {
		value := render.Text(operand.Value)
		needsDiff = needsDiff || len(value) > maxInlineLength || strings.Contains(value, `\n`)
		if !operand.Constant {
			text += "\n    " + operand.Source + " = " + value
		}
	}
	if needsDiff && len(a.Operands) == 2 {
		if diff := render.Diff(a.Operands[0].Value, a.Operands[1].Value); diff != "" {
			text += "\n    " + strings.ReplaceAll(strings.TrimRight(diff, "\n"), "\n", "\n    ")
		}
	}
	return text
}

// fatalLogger implements a logger's Fatal methods so that they exit the cell instead of the process.
type fatalLogger struct{ rt.Logger }

func (f fatalLogger) Fatal(v ...any)                 { f.logAndExit(fmt.Sprint(v...)) }
func (f fatalLogger) Fatalf(format string, v ...any) { f.logAndExit(fmt.Sprintf(format, v...)) }
func (f fatalLogger) Fatalln(v ...any)               { f.logAndExit(fmt.Sprintln(v...)) }

func (f fatalLogger) logAndExit(text string) {
	_ = f.Output(3, text)
	taskgroup.Exit(1)
}

// WrapLogger implements rt.Host.
func (*worker) WrapLogger(logger rt.Logger) rt.FatalLogger { return fatalLogger{logger} }

var interceptedFuncs = map[string]any{
	"os.Exit":      taskgroup.Exit,
	"syscall.Exit": taskgroup.Exit,
	"log.Fatal":    fatalLogger{log.Default()}.Fatal,
	"log.Fatalf":   fatalLogger{log.Default()}.Fatalf,
	"log.Fatalln":  fatalLogger{log.Default()}.Fatalln,
	"time.Sleep":   sleep,

	"runtime/pprof.Do":                 runWithProfileLabels,
	"runtime/pprof.SetGoroutineLabels": goruntime.SetProfileLabels,

	"net/http.Handle":     registerHTTPHandler,
	"net/http.HandleFunc": registerHTTPHandlerFunc,

	"(*net/http.ServeMux).Handle":     registerMuxHandler,
	"(*net/http.ServeMux).HandleFunc": registerMuxHandlerFunc,
}

// GetReplacement implements rt.Host.
func (*worker) GetReplacement(name string) any { return interceptedFuncs[name] }

// runWithProfileLabels is pprof.Do, but keeps the goroutine in its task group.
func runWithProfileLabels(ctx context.Context, labels pprof.LabelSet, fn func(context.Context)) {
	defer goruntime.SetProfileLabels(ctx)
	labeledCtx := pprof.WithLabels(ctx, labels)
	goruntime.SetProfileLabels(labeledCtx)
	fn(labeledCtx)
}

func sleep(duration time.Duration) {
	if duration <= time.Millisecond || goruntime.IsInBubble() {
		time.Sleep(duration)
	} else if !waitUnlessStopped(duration) {
		taskgroup.Halt()
	}
}

// sleepTimers holds stopped timers, so that a sleep allocates nothing, as in a program.
var sleepTimers sync.Pool

// waitUnlessStopped waits for duration, and returns false if the caller's task group is stopped before that.
func waitUnlessStopped(duration time.Duration) bool {
	// Unlike time.Sleep, a timer's channel is ordered after the goroutines that started other timers.
	goruntime.BeginUntracked()
	defer goruntime.EndUntracked()
	timer, isReused := sleepTimers.Get().(*time.Timer)
	if isReused {
		timer.Reset(duration)
	} else {
		timer = time.NewTimer(duration)
	}
	defer sleepTimers.Put(timer)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-taskgroup.GetDoneChannel():
		return false
	}
}

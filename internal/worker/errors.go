package worker

import (
	"fmt"
	"html"
	"os"
	"runtime"
	"slices"
	"strings"

	"gotestcell/internal/output"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/render"
)

// ReturnError implements rt.Host.
func (w *worker) ReturnError(err error) {
	if err == nil {
		return
	}
	stack := make([]uintptr, 1)
	runtime.Callers(2, stack)
	fault := &wire.Fault{Kind: wire.Returned, Message: truncateMessage(fmt.Sprint(err)), Frames: resolveFrames(stack)}
	w.getCallerExecution().returnedError = fault
}

// reportUnreadErrors prints each non-nil unread error with the given DeclaredVarCount, once. It runs
// on the cell's goroutine, since an Error method is notebook code.
func (w *worker) reportUnreadErrors(r *execution, declaredVarCount int) {
	for _, unread := range r.unreadErrors {
		if unread.DeclaredVarCount != declaredVarCount {
			continue
		}
		pointer, ok := w.lookupVariable(unread.Variable)
		if !ok || pointer.Elem().IsZero() {
			continue
		}
		message := strings.ReplaceAll(truncateMessage(fmt.Sprint(pointer.Elem().Interface())), "\n", "; ")
		line := fmt.Sprintf("unread error in %s: %s\n", unread.Variable.Name, message)
		if !slices.Contains(r.reportedErrors, line) {
			r.reportedErrors = append(r.reportedErrors, line)
			_, _ = os.Stderr.WriteString(line)
		}
	}
}

// highlightError adds an HTML form in the theme's error color to a plain-text result that contains an error.
func highlightError(bundle output.Bundle, values []any) {
	containsError := slices.ContainsFunc(values, func(value any) bool {
		_, isError := value.(error)
		return isError
	})
	if containsError && len(bundle.Data) == 1 {
		bundle.Data[render.HTML] = `<pre style="margin: 0; color: var(--jp-error-color1, #d32f2f)">` + html.EscapeString(bundle.Plain()) + "</pre>"
	}
}

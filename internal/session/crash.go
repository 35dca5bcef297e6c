package session

import (
	"errors"
	"fmt"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/output"
	"gotestcell/internal/wire"
	"gotestcell/internal/workerclient"
)

// ErrWorkerExited is the error of a call during which the worker exited. Finish converts it to a crash report.
var ErrWorkerExited = workerclient.ErrWorkerExited

const (
	crashErrorName     = "the worker died"
	crashMessageSuffix = ". A new worker has all the declarations"
)

// restartCrashedWorker replaces a worker that has exited. It keeps the declarations, marks the
// variables as invalid, and returns the crash report.
func (s *Session) restartCrashedWorker() *output.Error {
	crash := s.Worker().WaitForExit()
	lostVars := listValidVars(s.root)
	var names []string
	for _, def := range lostVars {
		if !def.IsPrivate() && def.Name != check.LastResult {
			names = append(names, def.Name)
		}
	}
	s.root.InvalidateVars(lostVars, fmt.Sprintf("was lost when the worker died (%s); %%replay builds it again", crash.Cause)).Commit()
	s.pendingRelease = nil
	s.startWorker()
	message := crash.Cause + crashMessageSuffix
	if len(names) > 0 {
		message += ", but these variables were lost: " + strings.Join(names, ", ") + ". %replay runs the cells that built them"
	}
	return s.NewFaultError(&wire.Fault{Kind: crashErrorName, Message: message + ".", Frames: crash.Frames})
}

// GetCrashCause returns the cause of the worker's exit, if err is a crash report from Finish.
func GetCrashCause(err error) (cause string, ok bool) {
	var formatted *output.Error
	if !errors.As(err, &formatted) || formatted.Name != crashErrorName {
		return "", false
	}
	cause, _, _ = strings.Cut(formatted.Value, crashMessageSuffix)
	return cause, true
}

package session

import (
	"strings"

	"gotestcell/internal/output"
	"gotestcell/internal/wire"
)

// TakeUnreportedFailure returns the first failure since the last call that need not have ended a cell: a
// fault in a goroutine whose cell had ended, or an assert outside a test. It returns nil if there is none.
func (s *Session) TakeUnreportedFailure() error {
	assertion := s.Worker().TakeFailedAssertion()
	if message := s.TakeBackgroundFault(); message != "" {
		return &output.Error{Name: "goroutine failed", Value: message, Traceback: []string{message}}
	}
	if assertion != nil {
		return s.NewFaultError(assertion)
	}
	return nil
}

func (s *Session) reportBackgroundFault(fault wire.Fault) {
	report := s.NewFaultError(&fault)
	message := "A goroutine of an earlier cell has ended: " + strings.Join(report.Traceback, "\n")
	s.backgroundFault.CompareAndSwap(nil, &message)
	s.router.Stream(output.Stderr, message+"\n")
}

// TakeBackgroundFault describes the first fault since the last call in a goroutine whose cell had
// ended, or returns "".
func (s *Session) TakeBackgroundFault() string {
	if message := s.backgroundFault.Swap(nil); message != nil {
		return *message
	}
	return ""
}

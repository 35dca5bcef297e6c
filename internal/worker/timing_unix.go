//go:build unix

package worker

import (
	"syscall"
	"time"

	"gotestcell/internal/wire"
)

func getCPUTime() (wire.ProcessorTime, error) {
	var usage syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return wire.ProcessorTime{User: time.Duration(usage.Utime.Nano()), System: time.Duration(usage.Stime.Nano())}, err
}

package worker

import (
	"syscall"
	"time"

	"gotestcell/internal/wire"
)

func getCPUTime() (wire.ProcessorTime, error) {
	var creationTime, exitTime, system, user syscall.Filetime
	self, _ := syscall.GetCurrentProcess()
	err := syscall.GetProcessTimes(self, &creationTime, &exitTime, &system, &user)
	toDuration := func(t syscall.Filetime) time.Duration {
		return (time.Duration(t.HighDateTime)<<32 | time.Duration(t.LowDateTime)) * 100
	}
	return wire.ProcessorTime{User: toDuration(user), System: toDuration(system)}, err
}

package kernel

import (
	"context"
	"strconv"
	"syscall"
)

// watchParent calls onExit once the process has exited. On Windows, Jupyter passes an inherited handle
// as id.
func watchParent(ctx context.Context, id string, onExit func()) {
	handle, err := strconv.ParseUint(id, 10, 64)
	if err != nil || handle == 0 {
		return
	}
	const pollMilliseconds = 500
	for ctx.Err() == nil {
		event, err := syscall.WaitForSingleObject(syscall.Handle(handle), pollMilliseconds)
		if err != nil {
			return
		}
		if event == syscall.WAIT_OBJECT_0 {
			onExit()
			return
		}
	}
}

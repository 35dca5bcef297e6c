//go:build unix

package kernel

import (
	"context"
	"errors"
	"os"
	"strconv"
	"syscall"
	"time"
)

// watchParent calls onExit once the process with this id has exited.
func watchParent(ctx context.Context, id string, onExit func()) {
	pid, err := strconv.Atoi(id)
	if err != nil || pid <= 1 {
		return
	}
	// A zombie still accepts signals, but its children are reparented immediately.
	isChild := os.Getppid() == pid
	ticker := time.NewTicker(500 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if (isChild && os.Getppid() != pid) || errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
				onExit()
				return
			}
		}
	}
}

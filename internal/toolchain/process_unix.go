//go:build unix

package toolchain

import (
	"io/fs"
	"os"
	"os/exec"
	"syscall"

	"gotestcell/internal/procgroup"
)

func isOwnedByUser(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

// A processGroup is killed by close, and when this process exits for any reason.
type processGroup struct{ reaper *procgroup.Reaper }

func newProcessGroup() (processGroup, error) {
	reaper, err := procgroup.StartReaper("kill -s KILL 0", nil)
	return processGroup{reaper}, err
}

// add makes cmd start in the group.
func (g processGroup) add(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.reaper.GroupID()}
}

func (g processGroup) close() { g.reaper.RunCleanup() }

// runInProcessGroup runs cmd in a new process group, which is killed on cancellation and when cmd exits.
func runInProcessGroup(cmd *exec.Cmd) error {
	group, err := newProcessGroup()
	if err != nil {
		return err
	}
	defer group.close()
	group.add(cmd)
	cmd.Cancel = func() error { return syscall.Kill(-group.reaper.GroupID(), syscall.SIGKILL) }
	return cmd.Run()
}

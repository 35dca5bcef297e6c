package procgroup

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// SetLeader makes command start a process group, whose id is its pid.
func SetLeader(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// Kill kills the process with this id and its descendants.
func Kill(id int) { _ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(id)).Run() }

// IsAlive reports whether the leader of the process group with this id is running.
func IsAlive(id int) bool {
	process, err := os.FindProcess(id)
	return err == nil && process.Release() == nil
}

// ProcessTree is a command and its descendants. On Windows, the command must kill them itself if this
// process exits.
type ProcessTree struct{}

// NewProcessTree makes command, which must not have started, a group leader.
func NewProcessTree(command *exec.Cmd) (ProcessTree, error) {
	SetLeader(command)
	return ProcessTree{}, nil
}

// SetGroups is a no-op on Windows.
func (ProcessTree) SetGroups([]int) {}

// Kill is a no-op on Windows, because killing a group also kills its descendants.
func (ProcessTree) Kill() {}

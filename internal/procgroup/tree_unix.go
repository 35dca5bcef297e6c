//go:build unix

package procgroup

import (
	"crypto/rand"
	"os/exec"
	"strconv"
)

// ProcessTree is a command and its descendants. None of them outlives Kill or this process.
type ProcessTree struct{ reaper *Reaper }

// killTreeScript kills the process groups in $last, and then each process whose environment has the
// entry $1. A daemon leaves its group but keeps its environment, which Linux exposes in /proc. The
// scan repeats because a process may fork during it.
const killTreeScript = `
for group in $last; do kill -s KILL -- "-$group"; done
for round in 1 2 3; do
	found=$(grep -lsF "$1" /proc/[0-9]*/environ)
	[ -n "$found" ] || break
	for file in $found; do id=${file#/proc/}; kill -s KILL "${id%/*}"; done
done`

// NewProcessTree tags the environment of command, which must not have started, and makes it a group
// leader.
func NewProcessTree(command *exec.Cmd) (ProcessTree, error) {
	SetLeader(command)
	tag := "GOTESTCELL_WORKER=" + rand.Text()
	command.Env = append(command.Environ(), tag)
	reaper, err := StartReaper(killTreeScript, nil, tag)
	return ProcessTree{reaper}, err
}

// SetGroups sets the ids of the tree's process groups.
func (t ProcessTree) SetGroups(ids []int) {
	line := ""
	for _, id := range ids {
		line += " " + strconv.Itoa(id)
	}
	t.reaper.SetArgument(line)
}

// Kill kills the processes that have left the groups. The caller must have killed the groups.
func (t ProcessTree) Kill() {
	t.SetGroups(nil)
	t.reaper.RunCleanup()
}

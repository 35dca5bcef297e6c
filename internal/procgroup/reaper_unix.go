//go:build unix

package procgroup

import (
	"io"
	"os"
	"os/exec"
	"syscall"
)

// Reaper is a shell process that cleans up after this process, even if this process is killed.
type Reaper struct {
	command *exec.Cmd
	input   io.WriteCloser
}

// StartReaper starts a shell that runs script with args on RunCleanup, or when this process exits for
// any reason. The shell leads a process group and holds files open. The last argument of SetArgument
// is in $last.
func StartReaper(script string, files []*os.File, args ...string) (*Reaper, error) {
	// Ignore signals that are sent to all processes, as on logout, so that the cleanup still runs.
	const waitScript = `trap '' HUP INT TERM; while read -r line; do last=$line; done; `
	command := exec.Command("/bin/sh", append([]string{"-c", waitScript + script, "gotestcell-heir"}, args...)...)
	command.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	command.ExtraFiles = files
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &Reaper{command, input}, command.Start()
}

// GroupID returns the id of the reaper's process group.
func (r *Reaper) GroupID() int { return r.command.Process.Pid }

// SetArgument sets $last to line, which must not contain a newline.
func (r *Reaper) SetArgument(line string) { _, _ = io.WriteString(r.input, line+"\n") }

// RunCleanup starts the script, and does not wait for it.
func (r *Reaper) RunCleanup() {
	_ = r.input.Close()
	go func() { _ = r.command.Wait() }()
}

// Cancel kills the reaper's process group without running the script.
func (r *Reaper) Cancel() {
	Kill(r.GroupID())
	_ = r.command.Wait()
}

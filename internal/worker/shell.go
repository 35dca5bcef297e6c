package worker

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"gotestcell/internal/procgroup"
	"gotestcell/internal/wire"
)

// shellGroups holds the process groups of shell commands. Each command has its own, so that an
// interrupt kills only that command and its descendants.
type shellGroups struct {
	// mu guards the fields below.
	mu     sync.Mutex
	groups []int
}

// updateGroups adds the process groups in started, removes those that have exited, and returns the
// rest.
func (s *shellGroups) updateGroups(started ...int) []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.groups = append(slices.DeleteFunc(s.groups, func(id int) bool { return !procgroup.IsAlive(id) }), started...)
	return slices.Clone(s.groups)
}

func (s *shellGroups) killAll() {
	for _, id := range s.updateGroups() {
		procgroup.Kill(id)
	}
}

func (w *worker) runShellCommand(ctx context.Context, argv []string) (wire.None, error) {
	w.accesses.StartProcess(argv, "")
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Stdout = os.Stdout
	command.Stderr = os.Stderr
	procgroup.SetLeader(command)
	command.Cancel = func() error {
		procgroup.Kill(command.Process.Pid)
		return nil
	}
	if err := command.Start(); err != nil {
		return wire.None{}, err
	}
	notifyKernel(w.conn, wire.SetProcessGroups, w.shells.updateGroups(command.Process.Pid))
	err := command.Wait()
	notifyKernel(w.conn, wire.SetProcessGroups, w.shells.updateGroups())
	return wire.None{}, err
}

// configureProcess implements wire.Configure.
func configureProcess(_ context.Context, request wire.Environment) (current wire.Environment, err error) {
	if request.Dir != "" {
		if err := os.Chdir(request.Dir); err != nil {
			return current, err
		}
	}
	for _, entry := range request.Env {
		if key, value, isSet := strings.Cut(entry, "="); isSet {
			err = os.Setenv(key, value)
		} else {
			err = os.Unsetenv(key)
		}
		if err != nil {
			return current, err
		}
	}
	current.Env = os.Environ()
	current.Dir, err = os.Getwd()
	return current, err
}

//go:build !unix

package toolchain

import (
	"io/fs"
	"os/exec"
)

func isOwnedByUser(fs.FileInfo) bool { return true }

func runInProcessGroup(cmd *exec.Cmd) error { return cmd.Run() }

type processGroup struct{}

func newProcessGroup() (processGroup, error) { return processGroup{}, nil }

func (processGroup) add(*exec.Cmd) {}

func (processGroup) close() {}

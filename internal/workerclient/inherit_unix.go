//go:build unix

package workerclient

import (
	"os"
	"os/exec"
	"strconv"
)

// inheritFile makes command inherit file, and returns its descriptor number in the child.
func inheritFile(command *exec.Cmd, file *os.File) string {
	command.ExtraFiles = append(command.ExtraFiles, file)
	return strconv.Itoa(2 + len(command.ExtraFiles))
}

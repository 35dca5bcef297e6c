package workerclient

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// inheritFile makes command inherit file, and returns its handle in the child.
func inheritFile(command *exec.Cmd, file *os.File) string {
	handle := syscall.Handle(file.Fd())
	_ = syscall.SetHandleInformation(handle, syscall.HANDLE_FLAG_INHERIT, syscall.HANDLE_FLAG_INHERIT)
	command.SysProcAttr.AdditionalInheritedHandles = append(command.SysProcAttr.AdditionalInheritedHandles, handle)
	return strconv.FormatUint(uint64(handle), 10)
}

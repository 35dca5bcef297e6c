//go:build darwin || freebsd

package worker

import "syscall"

const ioctlUnreadBytes = 0x4004667f // FIONREAD

func duplicateDescriptor(from, to int) error { return syscall.Dup2(from, to) }

package worker

import "syscall"

const ioctlUnreadBytes = syscall.TIOCINQ

func duplicateDescriptor(from, to int) error { return syscall.Dup3(from, to, 0) }

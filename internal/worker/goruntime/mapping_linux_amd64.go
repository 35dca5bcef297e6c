//go:build linkname

package goruntime

import (
	"errors"
	"syscall"
	"unsafe"
)

func init() {
	checks = append(checks, check{"changes of mappings (the call of syscall.RawSyscall6 in syscall.Syscall)", checkMappings})
}

// ObserveMappings makes the system calls of all Go code update Mapping.IsLost. It reports false if the system
// forbids writable code. Call it once, before other goroutines make system calls.
func ObserveMappings() bool {
	if !CanPatchItabs { // as on the other platforms
		return false
	}
	_, observesSyscall := redirectCall(syscall.Syscall, syscall.RawSyscall6, observeRawSyscall)
	_, observesSyscall6 := redirectCall(observeSyscall6, syscall.RawSyscall6, observeRawSyscall)
	return observesSyscall && observesSyscall6
}

// observeRawSyscall runs between entersyscall and exitsyscall, so it must neither allocate nor grow the stack.
//
//go:nosplit
//go:norace
func observeRawSyscall(trap, a1, a2, a3, a4, a5, a6 uintptr) (r1, r2 uintptr, err syscall.Errno) {
	switch {
	case trap == syscall.SYS_MUNMAP, trap == syscall.SYS_MPROTECT, trap == syscall.SYS_MREMAP,
		trap == syscall.SYS_MMAP && a4&syscall.MAP_FIXED != 0:
		loseMappings(a1, a1+a2)
	}
	return syscall.RawSyscall6(trap, a1, a2, a3, a4, a5, a6)
}

func checkMappings() error {
	if !ObserveMappings() {
		return nil
	}
	data, err := syscall.Mmap(-1, 0, 1, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		return err
	}
	AddMapping(data)
	mapping := FindMapping(unsafe.Pointer(&data[0]), 1)
	return errors.Join(syscall.Munmap(data), expectEqual("the loss of the mapping", mapping.IsLost(), true))
}

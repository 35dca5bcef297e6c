package snapshot

import (
	"os"
	"syscall"
	"unsafe"
)

// adviseHugePages avoids most page faults in new memory, which cost more than filling it.
func adviseHugePages(memory []byte) {
	const minBytes = 8 << 20
	if len(memory) >= minBytes {
		unaligned := int(-uintptr(unsafe.Pointer(&memory[0])) % uintptr(os.Getpagesize()))
		_ = syscall.Madvise(memory[unaligned:], syscall.MADV_HUGEPAGE) // a failure only costs speed
	}
}

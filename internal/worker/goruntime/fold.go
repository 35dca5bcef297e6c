package goruntime

import "unsafe"

// A FoldedLoad is a load of a global word that FoldLoads has replaced by a constant.
type FoldedLoad struct {
	Word     unsafe.Pointer
	code     []byte
	original string
}

// RestoreLoads reverts FoldLoads, which must precede a write to their words.
func RestoreLoads(loads []FoldedLoad) {
	if len(loads) == 0 {
		return
	}
	RunWithGoroutinesStopped(func() {
		for _, load := range loads {
			copy(load.code, load.original)
		}
	})
}

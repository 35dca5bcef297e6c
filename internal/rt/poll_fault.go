//go:build linux && amd64 && !race

package rt

import (
	"sync/atomic"
	_ "unsafe" // for linkname
)

// A poll has no branch and no call, so it barely affects inlining and register allocation. It compiles
// to a load of pollMarker, which package linker rewrites to a load that faults in a canceled goroutine;
// see goruntime.Goroutine.SetCanceled. The load is atomic, so the compiler keeps it between its
// neighboring statements. The directive makes object files refer to the variable by name.
//
//go:linkname pollMarker
var pollMarker [2]uint32

// Poll checks for cancellation. Generated code calls it in loops and on entry to recursive functions.
func Poll() { atomic.LoadUint32(&pollMarker[1]) }

// CheckCancelAfterCall checks for cancellation. Generated code calls it after a library call returns.
func CheckCancelAfterCall() { atomic.LoadUint32(&pollMarker[1]) }

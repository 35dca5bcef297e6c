//go:build race

// Package tsan exposes two functions of ThreadSanitizer, the race detector's runtime, that Go links but
// does not declare. It is a package of its own because cgo cannot be combined with Go assembly.
package tsan

/*
// The C++ names of __tsan::ThreadIgnoreBegin(ThreadState*, uptr) and __tsan::ThreadIgnoreEnd(ThreadState*).
extern void _ZN6__tsan17ThreadIgnoreBeginEPNS_11ThreadStateEm(void*, unsigned long);
extern void _ZN6__tsan15ThreadIgnoreEndEPNS_11ThreadStateE(void*);
*/
import "C"

// IgnoreBegin and IgnoreEnd are the addresses of the C functions between which the memory accesses of a
// thread are ignored. Their argument is the thread's state, and calls can be nested.
var (
	IgnoreBegin = (*byte)(C._ZN6__tsan17ThreadIgnoreBeginEPNS_11ThreadStateEm)
	IgnoreEnd   = (*byte)(C._ZN6__tsan15ThreadIgnoreEndEPNS_11ThreadStateE)
)

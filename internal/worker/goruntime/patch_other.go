//go:build !(linkname && linux && amd64)

package goruntime

import "unsafe"

// InterceptFatalPanics has no effect in this build.
func InterceptFatalPanics(func(value any)) bool { return false }

// AcceleratePluginOpen has no effect in this build.
func AcceleratePluginOpen() {}

// FoldLoads has no effect in this build.
func FoldLoads(Module, func(pc uintptr, word unsafe.Pointer) bool) []FoldedLoad { return nil }

// InstallMarks has no effect in this build.
func InstallMarks(Module, unsafe.Pointer) (marks []Mark, isComplete bool) { return nil, false }

func makeTextWritable(*module) bool { return false }

func interceptPollFaults() bool { return false }

// ObserveResources has no effect in this build.
func ObserveResources(ResourceObserver) bool { return false }

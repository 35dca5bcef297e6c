// Package rt stands in for the real one.
package rt

// Values carries values from one unit to the next.
var Values = map[string]any{}

// Process receives the registrations of local packages.
var Process process

type process struct{}

func (process) RegisterPackageVariable(importPath, name string, isStandard bool, pointer any) {}

func (process) BeginPackageInit(importPath string) bool { return true }

// CheckCancelAfterCall is called by local packages.
func CheckCancelAfterCall() {}

// After wraps a local package's call with one result.
func After[A any](a A) A { return a }

// After2 is After for two results.
func After2[A, B any](a A, b B) (A, B) { return a, b }

// ExposePointer wraps a pointer that a local package converts to unsafe.Pointer.
func ExposePointer[T any](pointer *T) *T { return pointer }

// KeepSymbol is called by local packages with cgo.
//
//go:noinline
func KeepSymbol(pointer any) {}

// Poll is called by local packages.
func Poll() {}

// Host receives the types of local packages.
var Host host

type host struct{}

func (host) RegisterType(symbol string, pointer any) {}

// Package goruntime contains the worker's dependencies on unexported parts of Go: linknames,
// mirrored struct layouts and assembly stubs. Package traceback parses the runtime's text output.
//
// Each dependency has an entry in the self-check, which exercises it in the built worker, and each
// mirrored layout has an entry in layout_test.go, which compares it with the source in GOROOT.
// See docs/porting.md.
package goruntime

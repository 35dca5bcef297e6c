//go:build ignore

// This file is the unit that the self-check compiles, links and runs in the worker.
package main

import (
	"bytes"
	"fmt"
	"io"
	"runtime"
)

// The self-check gives the names that end in _SUFFIX a suffix like those of generated code.

type probeType_SUFFIX struct{}

var probeScanner_SUFFIX io.RuneScanner

func runProbe_SUFFIX() {
	pc, _, _, _ := runtime.Caller(0)
	names := fmt.Sprintf("%T %s", probeType_SUFFIX{}, runtime.FuncForPC(pc).Name())
	if expected := "main.probeType main.runProbe"; runtime.GOOS != "darwin" && names != expected {
		panic(fmt.Sprintf("the names of a type and a function are %q, expected %q", names, expected))
	}

	// The conversion uses this unit's itab, and the assertion uses the runtime's.
	probeScanner_SUFFIX = new(bytes.Reader)
	runtime.GC()
	var boxed any = probeScanner_SUFFIX
	if boxed.(io.RuneScanner) != probeScanner_SUFFIX {
		panic("equal interface values have different itabs")
	}
}

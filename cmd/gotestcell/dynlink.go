//go:build dynlink

package main

// The Makefile sets the tag dynlink when it compiles with -dynlink. Go's linker relocates such code
// correctly only in an executable that can open plugins.
import _ "plugin"

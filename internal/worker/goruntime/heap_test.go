package goruntime

import (
	"reflect"
	"runtime"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
)

func TestCopyArrayOfUnalignedScalarsDuringCollection(t *testing.T) {
	collected := make(chan struct{})
	go func() {
		defer close(collected)
		for range 20 {
			runtime.GC()
		}
	}()
	source := []byte("abcde")
	destination := make([]byte, len(source))
	for isCollecting := true; isCollecting; {
		CopyArray(GetType(reflect.TypeFor[byte]()), unsafe.Pointer(&destination[1]), unsafe.Pointer(&source[1]), 3)
		select {
		case <-collected:
			isCollecting = false
		default:
		}
	}
	require.Equal(t, "\x00bcd\x00", string(destination))
}

package goruntime

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPanicDepthIdentifiesThePanicInProgress(t *testing.T) {
	if !CanExitWithoutDefers {
		t.Skip("this architecture has no assembly stubs")
	}
	g := GetCurrentGoroutine()
	var depths []uintptr
	func() {
		defer func() { _ = recover() }()
		defer func() { depths = append(depths, g.GetPanicDepth()) }()
		defer func() { depths = append(depths, g.GetPanicDepth()) }()
		panic("test")
	}()
	assert.NotZero(t, depths[0])
	assert.Equal(t, depths[0], depths[1])
	assert.Zero(t, g.GetPanicDepth())
}

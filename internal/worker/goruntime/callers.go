package goruntime

// HasExited reports whether the goroutine that had g and id has exited. It is false without CanExitWithoutDefers.
//
//go:norace
func (g Goroutine) HasExited(id uint64) bool {
	return CanExitWithoutDefers && (g.state.id != id || g.state.status&^statusScanBit == statusDead)
}

// GetCallers is runtime.Callers for another goroutine. The world must be stopped. It returns 0 without CanExitWithoutDefers.
func (g Goroutine) GetCallers(stack []uintptr) int {
	if !CanExitWithoutDefers {
		return 0
	}
	return getCallers(g.state, 0, stack)
}

// GetTopFrameWord returns the word of g at symbol.TopFrameOffset, which the runtime uses only under the race detector. It does not
// clear that word when a goroutine exits.
func (g Goroutine) GetTopFrameWord() *uintptr { return &g.state.raceContext }

package yaegihost

import (
	"slices"
	"strings"
	"sync/atomic"

	"gotestcell/internal/wire"
)

// tracer records a cell's current source position, which yaegi's stack frames do not contain.
type tracer struct {
	positions     []wire.Frame
	positionIndex atomic.Int64
}

func (t *tracer) setPosition(index int) { t.positionIndex.Store(int64(index)) }

// RewriteFrames replaces the interpreter's frames in fault with those of the equivalent compiled code.
func (t *tracer) RewriteFrames(fault *wire.Fault) {
	if fault == nil || !slices.ContainsFunc(fault.Frames, isInterpreterFrame) {
		return
	}
	fault.Frames = trimInterpreterFrames(fault.Frames)
	if int(t.positionIndex.Load()) < len(t.positions) {
		fault.Frames = append(fault.Frames, t.positions[t.positionIndex.Load()])
	}
}

func isInterpreterFrame(frame wire.Frame) bool {
	return strings.HasPrefix(frame.Function, "github.com/traefik/yaegi/")
}

// trimInterpreterFrames returns the frames of the functions that the interpreter has called.
func trimInterpreterFrames(frames []wire.Frame) []wire.Frame {
	for !isInterpreterFrame(frames[len(frames)-1]) {
		frames = frames[:len(frames)-1]
	}
	for len(frames) > 0 {
		last := frames[len(frames)-1]
		if !isInterpreterFrame(last) && !strings.HasPrefix(last.Function, "reflect.") && !strings.HasPrefix(last.Function, "gotestcell/") {
			break
		}
		frames = frames[:len(frames)-1]
	}
	return frames
}

// Package profiler converts a pprof profile of the worker into a profile of the notebook's code, and
// renders it as a flame graph, a table of source lines, and a file for go tool pprof.
//
// The worker is profiled as a whole process. Parse resolves each stack frame to its origin, removes
// the kernel's samples, charges the kernel's helper functions to their callers, and subtracts the
// baseline of a cumulative profile.
package profiler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"gotestcell/internal/wire"
)

// Origin classifies the code of a frame.
type Origin int

const (
	// Library is the standard library or a third-party module.
	Library Origin = iota
	// Cell is a cell or its test file.
	Cell
	// LocalPackage is a package whose source the user edits.
	LocalPackage
	// Wrapper is a generated function that only forwards a call.
	Wrapper
	// Kernel is the worker, or a helper function that generated code calls.
	Kernel
)

// SleepName is the Function of a frame of time.Sleep, or of the kernel's replacement for it.
const SleepName = "time.Sleep"

// Frame is a stack frame, with the names that the user sees.
type Frame struct {
	Origin Origin
	// File is a label such as In[3] if Origin is Cell, and otherwise a path.
	Function, File string
	Line           int
	// Source is the text of File if Origin is Cell or LocalPackage.
	Source string
}

func (f *Frame) isUserCode() bool { return f.Origin == Cell || f.Origin == LocalPackage }

// Profile is a profile of the notebook's code.
type Profile struct {
	kind wire.ProfileKind
	// header has the sample types, period and duration, and no samples.
	header *profile.Profile
	// valueIndex is the index in sample.values of the value that reports show.
	valueIndex int
	samples    []*sample
}

// A sample is a unique stack, outermost frame first, with a value for each sample type. Equal frames
// of one Profile are the same pointer.
type sample struct {
	stack  []*Frame
	values []int64
}

// Parse returns the notebook's part of recorded. It calls resolveFrame once for each distinct frame.
func Parse(kind wire.ProfileKind, recorded wire.Profile, resolveFrame func(wire.Frame) Frame, resolveAddresses AddressResolver) (*Profile, error) {
	final, err := parseData(recorded.Final, resolveAddresses)
	if err != nil {
		return nil, err
	}
	builder := sampleBuilder{
		resolveFrame: resolveFrame, resolvedFrames: map[wire.Frame]*Frame{},
		uniqueFrames: map[Frame]*Frame{}, samplesByStack: map[string]*sample{},
	}
	builder.addSamples(final, 1)
	if len(recorded.Baseline) > 0 {
		baseline, err := parseData(recorded.Baseline, resolveAddresses)
		if err != nil {
			return nil, err
		}
		builder.addSamples(baseline, -1)
	}

	if kind == wire.BlockProfile { // a sleep is not a blocking event, but its replacement waits for a channel
		builder.samples = slices.DeleteFunc(builder.samples, func(s *sample) bool { return s.stack[len(s.stack)-1].Function == SleepName })
	}

	valueIndex := len(final.SampleType) - 1
	if kind == wire.HeapProfile {
		valueIndex, err = final.SampleIndexByName("alloc_space")
		if err != nil {
			return nil, err
		}
	}
	return &Profile{
		kind: kind, valueIndex: valueIndex,
		samples: slices.DeleteFunc(builder.samples, func(s *sample) bool { return s.values[valueIndex] <= 0 }),
		header: &profile.Profile{
			SampleType: final.SampleType, DefaultSampleType: final.SampleType[valueIndex].Type,
			PeriodType: final.PeriodType, Period: final.Period, TimeNanos: final.TimeNanos, DurationNanos: final.DurationNanos,
		},
	}, nil
}

// AddressResolver implements wire.ResolveAddresses.
type AddressResolver func(addresses []uint64) ([][]wire.Frame, error)

// parseData decodes a profile, and gives each of its lines the right file. Package runtime/pprof records one file for
// each function name, but a forwarder has the name of its function, and the literals of all cells have the same names.
func parseData(data []byte, resolveAddresses AddressResolver) (*profile.Profile, error) {
	parsed, err := profile.ParseData(data)
	if err != nil {
		return nil, err
	}
	var addresses []uint64
	for _, location := range parsed.Location {
		addresses = append(addresses, location.Address)
	}
	resolved, err := resolveAddresses(addresses)
	for i, frames := range resolved {
		lines := parsed.Location[i].Line
		for _, frame := range frames { // lines is a subsequence of frames
			if len(lines) > 0 && int(lines[0].Line) == frame.Line {
				lines[0].Function = &profile.Function{Name: lines[0].Function.Name, Filename: frame.File}
				lines = lines[1:]
			}
		}
	}
	return parsed, err
}

// sampleBuilder sums the values of samples that have the same filtered stack.
type sampleBuilder struct {
	resolveFrame   func(wire.Frame) Frame
	resolvedFrames map[wire.Frame]*Frame
	uniqueFrames   map[Frame]*Frame
	// samplesByStack is keyed by the addresses of the stack's frames.
	samplesByStack map[string]*sample
	samples        []*sample
}

// addSamples adds the samples of source, with their values multiplied by sign.
func (b *sampleBuilder) addSamples(source *profile.Profile, sign int64) {
	for _, rawSample := range source.Sample {
		stack := filterStack(b.resolveStack(rawSample))
		if len(stack) == 0 {
			continue
		}
		var key []byte
		for _, frame := range stack {
			key = fmt.Appendf(key, "%p", frame)
		}
		sum := b.samplesByStack[string(key)]
		if sum == nil {
			sum = &sample{stack: stack, values: make([]int64, len(rawSample.Value))}
			b.samplesByStack[string(key)] = sum
			b.samples = append(b.samples, sum)
		}
		for i, value := range rawSample.Value {
			sum.values[i] += sign * value
		}
	}
}

// resolveStack returns the frames of rawSample, including inlined calls, outermost first.
func (b *sampleBuilder) resolveStack(rawSample *profile.Sample) []*Frame {
	var stack []*Frame
	for _, location := range slices.Backward(rawSample.Location) {
		for _, line := range slices.Backward(location.Line) {
			generated := wire.Frame{Function: line.Function.Name, File: line.Function.Filename, Line: int(line.Line)}
			if b.resolvedFrames[generated] == nil {
				frame := b.resolveFrame(generated)
				if b.uniqueFrames[frame] == nil {
					b.uniqueFrames[frame] = &frame
				}
				b.resolvedFrames[generated] = b.uniqueFrames[frame]
			}
			stack = append(stack, b.resolvedFrames[generated])
		}
	}
	return stack
}

// filterStack returns the frames of stack to show, or nil if the sample belongs to the kernel. The
// result starts at the outermost frame of user code. It omits each call into the kernel, up to the
// next frame of user code, so that the caller is charged for it.
func filterStack(stack []*Frame) []*Frame {
	start := slices.IndexFunc(stack, (*Frame).isUserCode)
	if start < 0 && !isBackgroundWork(stack) {
		return nil
	}
	var filtered []*Frame
	isInKernel := false
	for _, frame := range stack[max(start, 0):] {
		isInKernel = frame.Origin == Kernel || (isInKernel && !frame.isUserCode())
		if !isInKernel && frame.Origin != Wrapper {
			filtered = append(filtered, frame)
		}
	}
	return filtered
}

// isBackgroundWork reports whether stack, which has no user code, is the garbage collector or a
// library's goroutine, as opposed to the kernel, the profiler, package testing or the scheduler.
func isBackgroundWork(stack []*Frame) bool {
	isRelevant := false
	for _, frame := range stack {
		if frame.Origin == Kernel || hasAnyPrefix(frame.Function, "runtime/pprof.", "testing.", "github.com/traefik/yaegi/") {
			return false
		}
		isRelevant = isRelevant || frame.Function == "runtime.gcBgMarkWorker" || !hasAnyPrefix(frame.Function, "runtime.", "internal/")
	}
	return isRelevant
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// HasUserCode reports whether some sample is in a cell or a local package.
func (p *Profile) HasUserCode() bool {
	return slices.ContainsFunc(p.samples, func(s *sample) bool { return s.stack[0].isUserCode() })
}

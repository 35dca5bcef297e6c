package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"gotestcell/internal/engine/lower"
	"gotestcell/internal/profiler"
	"gotestcell/internal/wire"
)

// StartProfile starts profiling the worker. Until StopProfile, every cell is compiled, because the
// samples of interpreted code have yaegi's lines instead of the cell's.
func (s *Session) StartProfile(ctx context.Context, kind wire.ProfileKind) error {
	if s.options.Engine == Yaegi {
		return errors.New("profiling requires compiled code, but the engine is set to yaegi")
	}
	if err := s.options.Toolchain.CanCompile(); err != nil {
		return fmt.Errorf("profiling requires compiled code: %w", err)
	}
	if err := s.Worker().StartProfile(ctx, kind); err != nil {
		return err
	}
	s.worker.engine.profileKind = kind
	return nil
}

// StopProfile ends the profile in progress, even if ctx is canceled, and returns it.
func (s *Session) StopProfile(ctx context.Context) (*profiler.Profile, error) {
	kind := s.worker.engine.profileKind
	s.worker.engine.profileKind = ""
	recorded, err := s.Worker().StopProfile(context.WithoutCancel(ctx))
	if err != nil {
		return nil, err
	}
	return profiler.Parse(kind, recorded, s.resolveProfileFrame, func(addresses []uint64) ([][]wire.Frame, error) {
		return s.Worker().ResolveAddresses(context.WithoutCancel(ctx), addresses)
	})
}

// typeArgsPattern matches the shapes in the name of a generic function, which a traceback abbreviates and a profile does not.
var typeArgsPattern = regexp.MustCompile(`\[.*\]`)

// sleepReplacementName is the worker's interruptible version of time.Sleep.
const sleepReplacementName = "gotestcell/internal/worker.sleep"

// resolveProfileFrame classifies frame, and translates its generated names.
func (s *Session) resolveProfileFrame(frame wire.Frame) profiler.Frame {
	name := demangleFunctionName(typeArgsPattern.ReplaceAllString(frame.Function, "[...]"))
	resolved := profiler.Frame{Function: name, File: frame.File, Line: frame.Line}
	source, isCell := s.router.lookupSource(frame.File)
	switch {
	case isCell:
		resolved.Origin = profiler.Cell
		resolved.Function = cmp.Or(resolved.Function, source.label)
		resolved.File = source.label
		resolved.Source = source.text
	case frame.File == lower.GeneratedFile:
		resolved.Origin = profiler.Wrapper
	case s.workspace.IsLocalFile(frame.File):
		text, _ := os.ReadFile(frame.File) // the report omits the source of a missing file
		resolved.Origin = profiler.LocalPackage
		resolved.Line = s.workspace.FindCurrentLine(frame.File, frame.Line)
		resolved.Source = string(text)
	case frame.Function == sleepReplacementName:
		resolved = profiler.Frame{Origin: profiler.Library, Function: profiler.SleepName, File: "time/sleep.go"}
	case strings.HasPrefix(frame.Function, "gotestcell/") || strings.HasPrefix(frame.Function, "main."):
		resolved.Origin = profiler.Kernel
	}
	return resolved
}

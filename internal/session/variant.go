package session

import (
	"cmp"
	"context"
	"fmt"

	"gotestcell/internal/toolchain"
)

// WithVariant returns the options for a worker that has the build flags of both o and variant.
func (o Options) WithVariant(variant toolchain.Variant) (Options, error) {
	variant.Race = variant.Race || o.Toolchain.Variant().Race
	variant.Tags = cmp.Or(variant.Tags, o.Toolchain.Variant().Tags)
	if err := o.Toolchain.CanCompile(); err != nil && variant != (toolchain.Variant{}) {
		return o, fmt.Errorf("%s requires the compiled engine: %w", variant.ListGoFlags()[0], err)
	}
	if variant.Race { // the detector would see the interpreter's accesses and locks, and not those of the cell
		o.Engine = Compile
	}
	var err error
	o.Toolchain, err = o.Toolchain.WithVariant(variant)
	return o, err
}

// Options returns the current options of the session.
func (s *Session) Options() Options { return s.options }

// HasExecutedCode reports whether a restart of the worker could lose state.
func (s *Session) HasExecutedCode() bool {
	return s.Worker().HasStarted() && s.worker.godebug.executedCell
}

// PrepareVariant returns the initial options of the session with the build flags of variant, and builds
// their worker.
func (s *Session) PrepareVariant(ctx context.Context, variant toolchain.Variant) (Options, error) {
	options, err := s.initialOptions.WithVariant(variant)
	if err != nil {
		return options, err
	}
	_, err = options.Toolchain.EnsureWorker(ctx, s.Progress())
	return options, cmp.Or(ctx.Err(), err)
}

// SetVariant applies options, a result of PrepareVariant. If HasExecutedCode is true, the caller must then
// replace the worker, as a replay does.
func (s *Session) SetVariant(options Options) {
	needsRestart := !s.HasExecutedCode()
	if needsRestart {
		s.Worker().Close()
	}
	s.options.Toolchain = options.Toolchain
	s.options.Engine = options.Engine
	s.workspace.SetToolchain(options.Toolchain)
	if needsRestart {
		s.startWorker()
	}
}

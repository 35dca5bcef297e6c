package session

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/toolchain"
)

// The runtime and the standard library read some GODEBUG settings only at startup. So the settings
// of the enclosing module and of //go:debug lines are passed to a new worker in its environment.
// A change restarts a worker that has executed no cell, and is an error in any other.

const godebugErrorName = "godebug error"

// godebugState is the GODEBUG configuration of one worker. Read it only after the worker has started.
type godebugState struct {
	settings     map[string]string // the last ones that were applied or reported, by key
	defaults     string            // in effect, in the syntax of the GODEBUG variable
	executedCell bool              // true if a restart could lose state
}

// addDefaults returns env with the defaults prepended to each GODEBUG entry, whose settings override them.
func (g *godebugState) addDefaults(env []string) []string {
	env = slices.Clone(env)
	for i, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if name == "GODEBUG" && g.defaults != "" {
			env[i] = strings.TrimSuffix("GODEBUG="+g.defaults+","+value, ",")
		}
	}
	return env
}

// buildStartEnv returns the entries to add to the environment of the worker process.
func (g *godebugState) buildStartEnv() []string {
	if g.defaults == "" {
		return nil
	}
	return g.addDefaults([]string{"GODEBUG=" + os.Getenv("GODEBUG")})
}

// prefetchGodebug starts to read the settings of the enclosing module, in parallel with a type check.
func (s *Session) prefetchGodebug() {
	workspace := s.workspace
	read := sync.OnceValues(func() (map[string]string, error) { return workspace.MergeGodebug(nil) })
	go func() { _, _ = read() }()
	s.readPrefetchedGodebug = read
}

// mergeGodebug is Workspace.MergeGodebug, but uses the result of prefetchGodebug, at most once.
func (s *Session) mergeGodebug(directives map[string]string) (map[string]string, error) {
	read := s.readPrefetchedGodebug
	s.readPrefetchedGodebug = nil
	if read == nil {
		return s.workspace.MergeGodebug(directives)
	}
	settings, err := read()
	maps.Copy(settings, directives)
	return settings, err
}

// applyGodebug ensures that the worker has the settings of the enclosing module and of cell, or
// returns an error that names them.
func (s *Session) applyGodebug(ctx context.Context, cell *check.Cell) error {
	if err := s.Worker().WaitForStart(ctx); err != nil {
		return err
	}
	cellDirectives, err := cell.Syntax.Source.ParseDebugDirectives()
	if err != nil {
		return s.NewError(godebugErrorName, err.Error())
	}
	directives := map[string]string{}
	maps.Copy(directives, s.debugDirectives)
	maps.Copy(directives, cellDirectives)
	hasNewDirective := !maps.Equal(directives, s.debugDirectives)

	state := &s.worker.godebug
	settings, err := s.mergeGodebug(directives)
	// A malformed go.mod fails imports, and no other cell.
	if !hasNewDirective && (err != nil || maps.Equal(settings, state.settings)) {
		state.executedCell = true
		return nil
	}
	subject := fmt.Sprintf("godebug (%s) of the enclosing go.mod or go.work", toolchain.FormatGodebug(settings))
	if hasNewDirective {
		subject = "//go:debug " + toolchain.FormatGodebug(cellDirectives)
	}
	defaults, err := s.workspace.ExpandGodebug(ctx, settings)
	if err != nil {
		return cmp.Or[error](ctx.Err(), s.NewError(godebugErrorName, subject+": "+err.Error()))
	}

	isIsolated := cell.Namespace.IsolatedScope() != nil
	switch {
	case defaults == state.defaults:
	case hasNewDirective && (state.executedCell || isIsolated):
		return s.NewError(godebugErrorName, subject+" applies to the whole process from its start, so it must be in the first Go cell "+
			"that runs, and not in a testcell or test. Move it there, and restart the kernel or run %reset.")
	case state.executedCell:
		state.settings = settings
		return s.NewError(godebugErrorName, fmt.Sprintf("%s differs from the worker's settings (%s), so this cell did not run. "+
			"Run %%replay after editing the file, or put %%cd before the first Go cell. Until then, cells run with the worker's settings.",
			subject, state.defaults))
	}
	if !isIsolated {
		s.debugDirectives = directives
	}
	if defaults != state.defaults {
		s.Worker().Close()
		s.startWorker()
		if err := s.Worker().WaitForStart(ctx); err != nil {
			return err
		}
	}
	s.worker.godebug.executedCell = true
	return nil
}

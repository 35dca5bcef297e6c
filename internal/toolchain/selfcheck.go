package toolchain

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"go/version"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gotestcell/internal/symbol"
	"gotestcell/internal/wire"
)

// The supported range of Go. An older release is rejected. A newer one is used if the worker that
// it builds passes the self-check.
const (
	MinimumGo      = "go1.27"
	NewestTestedGo = "go1.27"
)

// IsUntestedGo reports whether goVersion, such as "go1.27.5", is of a release after NewestTestedGo.
func IsUntestedGo(goVersion string) bool {
	return version.Compare(version.Lang(goVersion), NewestTestedGo) > 0
}

// SelfCheckResult describes a worker that has passed the self-check.
type SelfCheckResult struct {
	CheckCount int
	// LinkFallback is why the built-in linker could not link the probe unit, or nil if it did or
	// if cells cannot be compiled.
	LinkFallback error
	// LastCellFallback is why the built-in linker last rejected a cell, or empty.
	LastCellFallback string
}

//go:embed selfcheck_probe.go
var probeSource []byte

// RunSelfCheck exercises the built worker's dependencies on Go's internals. The error names the one that fails.
func (t *Toolchain) RunSelfCheck(ctx context.Context) (SelfCheckResult, error) {
	lib := t.library()
	return lib.checkWorker(ctx, lib.getWorkerPath())
}

func (l *library) checkWorker(ctx context.Context, worker string) (result SelfCheckResult, err error) {
	scratch, err := l.cache.newScratchDir()
	if err != nil {
		return result, err
	}
	defer func() { _ = scratch.remove() }()
	c := command{dir: scratch.dir, env: l.buildEnv(nil)}.withTempDir(scratch.dir)

	arguments := []string{wire.SelfCheckFlag}
	if l.tools.checkCanCompile() == nil {
		if result.LinkFallback, err = l.buildProbe(ctx, c, worker); err != nil {
			return result, l.newSelfCheckError(ctx, "compiling and linking a unit (object file format)", err.Error())
		}
		arguments = append(arguments, filepath.Join(c.dir, linkedName))
	}

	var log strings.Builder
	c.stderr = &log
	_, err = c.run(ctx, worker, arguments...)
	if err != nil && ctx.Err() == nil && len(arguments) > 1 && result.LinkFallback == nil && IsUntestedGo(l.tools.Version) {
		// The release may have changed a runtime table that the built-in linker generates.
		if os.WriteFile(l.getLinkerRejectionPath(), []byte("its probe failed the self-check with "+l.tools.Version), 0o644) == nil {
			return l.checkWorker(ctx, worker)
		}
	}
	sections := strings.Split(log.String(), wire.SelfCheckPrefix)
	result.CheckCount = len(sections) - 1
	if err != nil && result.CheckCount == 0 {
		return result, l.newSelfCheckError(ctx, "starting the worker", err.Error())
	}
	if err != nil {
		name, detail, _ := strings.Cut(sections[result.CheckCount], "\n")
		detail, _, _ = strings.Cut(detail, "\n\n") // omits the traceback of a crash
		return result, l.newSelfCheckError(ctx, name, detail)
	}
	lastFallback, _ := os.ReadFile(l.getFallbackPath()) // absent if there was none
	result.LastCellFallback = string(lastFallback)
	return result, nil
}

// buildProbe writes the probe's plugin to the directory of c. It imports only packages of the worker.
// linkFallback is why the built-in linker could not link it.
func (l *library) buildProbe(ctx context.Context, c command, worker string) (linkFallback, err error) {
	x, err := l.loadIndex(ctx, nil)
	if err != nil {
		return nil, err
	}
	suffix := symbol.Name("", "probe")
	source := bytes.ReplaceAll(probeSource, []byte("_SUFFIX"), []byte(suffix))
	unit := Unit{Source: source, Imports: parseImports(source), Entry: "runProbe" + suffix}
	probe := buildJob{
		snapshot: snapshot{lib: l, index: x, packages: x.Packages}, Unit: unit, command: c.withEnv(x.formatSettings()...), name: "probe",
		dependencies: x.Packages.computeClosure(slices.Concat([]string{"runtime", "runtime/cgo"}, unit.Imports)...), loaded: []string{worker},
	}
	if probe.compilers, err = newCompilerPool(c.dir); err != nil {
		return nil, err
	}
	defer probe.compilers.close()
	archive, err := probe.compile(ctx)
	if err != nil {
		return nil, err
	}
	var linked []byte
	probe.archiveCache, linkFallback = newArchiveCache(l)
	if linkFallback == nil {
		defer probe.archiveCache.Close()
		linked, linkFallback = probe.linkInternal(archive)
	}
	if linkFallback != nil {
		if linked, err = probe.linkExternal(ctx, archive); err != nil {
			return linkFallback, err
		}
	}
	return linkFallback, probe.writeFile(linkedName, linked)
}

func (l *library) newSelfCheckError(ctx context.Context, dependency, detail string) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	message := fmt.Sprintf("the worker built with %s failed the self-check of %s", l.tools.Version, dependency)
	detail = strings.TrimSpace(detail)
	if detail != "" {
		message += ": " + detail
	}
	if IsUntestedGo(l.tools.Version) {
		message += "\nThe newest tested release is " + NewestTestedGo + ": use that, or upgrade gotestcell."
	}
	return errors.New(message)
}

package toolchain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
)

const (
	archiveName = "unit.a"
	// largeSourceSize is the source size, in bytes, above which the compiler gets threads for its garbage collector.
	largeSourceSize = 16 << 10
)

// listCompilerFlags returns the flags for a package in the directory dir. With -dynlink, the compiler ignores -c,
// and compiles one function at a time.
func (l *library) listCompilerFlags(dir string) []string {
	// File names are relative, or the compiler would prefix their directory to those in //line
	// directives.
	flags := []string{"-o", archiveName, "-pack", "-dynlink", "-dwarf=false", "-importcfg", "importcfg", "-trimpath", dir}
	return append(flags, l.variant.listToolFlags()...)
}

// A compilerProcess is a compiler that has initialized itself, and waits for one file on its standard input.
// Initialization is a third of the time that a small unit takes.
type compilerProcess struct {
	snapshot // the packages that the file can import
	dir      string
	cmd      *exec.Cmd
	input    io.WriteCloser
	output   bytes.Buffer
	// timings receives the report of the flag -bench, which the compiler writes after a complete archive.
	timings *os.File
}

// A compilerPool runs the compiler on units. It keeps one spare process for the next small unit, and
// one for the next small local package.
type compilerPool struct {
	// dir is the parent of the processes' directories.
	dir   string
	group processGroup
	tasks sync.WaitGroup

	mu           sync.Mutex
	spare        *compilerProcess
	packageSpare *compilerProcess
	isClosed     bool
}

func newCompilerPool(dir string) (*compilerPool, error) {
	group, err := newProcessGroup()
	return &compilerPool{dir: dir, group: group}, err
}

// close kills the spare processes. No compilation may be in progress.
func (p *compilerPool) close() {
	p.mu.Lock()
	p.isClosed = true
	p.discard(p.spare)
	p.discard(p.packageSpare)
	p.mu.Unlock()
	p.tasks.Wait()
	p.group.close()
}

// compile returns the archive of source, the package packagePath with the imports of j.
func (p *compilerPool) compile(ctx context.Context, j buildJob, packagePath string, source []byte) ([]byte, error) {
	var process *compilerProcess
	if packagePath == "main" && len(source) <= largeSourceSize {
		process = p.takeSpare(j)
		p.tasks.Go(func() { p.startSpare(j) })
	}
	if process == nil {
		var err error
		if process, err = p.startProcess(j, packagePath, len(source)); err != nil {
			return nil, err
		}
	}
	if j.archiveCache != nil {
		p.tasks.Go(func() { j.archiveCache.IndexArchives(j.dependencies.listArchives()) }) // while the compiler runs
	}
	defer p.discard(process)
	return process.finish(ctx, source)
}

// finish writes input to the compiler, and returns the archive. It does not wait for the exit of a compiler
// that succeeds, which takes milliseconds to unmap its memory. The caller must discard c.
func (c *compilerProcess) finish(ctx context.Context, input []byte) ([]byte, error) {
	stop := context.AfterFunc(ctx, func() { _ = c.cmd.Process.Kill() })
	defer stop()

	_, _ = c.input.Write(input) // Wait reports why the compiler has stopped reading
	_ = c.input.Close()
	var err error
	if byteCount, _ := c.timings.Read(make([]byte, 1)); byteCount == 0 {
		err = c.cmd.Wait()
	}
	switch {
	case err == nil:
		return os.ReadFile(filepath.Join(c.dir, archiveName))
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case c.output.Len() > 0:
		return nil, &CompileError{c.output.String()}
	}
	return nil, fmt.Errorf("running compile: %w", err)
}

// takeSpare returns the spare process, or nil if there is none that can compile j.
func (p *compilerPool) takeSpare(j buildJob) *compilerProcess {
	p.mu.Lock()
	defer p.mu.Unlock()
	spare := p.spare
	p.spare = nil
	isOutdated := func(path string) bool { return spare.packages[path] != j.packages[path] }
	if spare == nil || (spare.lib == j.lib && !slices.ContainsFunc(j.Imports, isOutdated) && spare.isWaiting()) {
		return spare
	}
	p.discard(spare)
	return nil
}

// isWaiting reports whether c still reads its input, which it does not if a signal has killed it.
func (c *compilerProcess) isWaiting() bool {
	_, err := io.WriteString(c.input, " ")
	return err == nil
}

func (p *compilerPool) startSpare(j buildJob) {
	process, err := p.startProcess(j, "main", 0)
	if err != nil {
		return // the next compilation starts its own process, and reports the error
	}
	p.keepSpare(&p.spare, process)
}

// keepSpare stores process in spare, a field of p, unless that has one.
func (p *compilerPool) keepSpare(spare **compilerProcess, process *compilerProcess) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isClosed || *spare != nil {
		p.discard(process)
	} else {
		*spare = process
	}
}

// discard kills process, which may be nil, and frees its resources.
func (p *compilerPool) discard(process *compilerProcess) {
	if process != nil {
		p.tasks.Go(func() {
			_ = process.cmd.Process.Kill()
			_ = process.cmd.Wait()
			_ = process.timings.Close()
			_ = os.RemoveAll(process.dir)
		})
	}
}

func (p *compilerPool) startProcess(j buildJob, packagePath string, sourceSize int) (*compilerProcess, error) {
	dir, err := os.MkdirTemp(p.dir, "compile-")
	if err != nil {
		return nil, err
	}
	const sourceName = "unit.go"
	err = errors.Join(
		os.WriteFile(filepath.Join(dir, "importcfg"), j.packages.formatImportConfig(), 0o600),
		os.Symlink("/dev/stdin", filepath.Join(dir, sourceName)))
	if err != nil {
		return nil, err
	}
	return p.startInDir(j, dir, sourceSize, append(j.lib.listCompilerFlags(dir), "-p", packagePath, sourceName)...)
}

func (p *compilerPool) startInDir(j buildJob, dir string, sourceSize int, args ...string) (*compilerProcess, error) {
	args = slices.Concat([]string{"-bench", "/dev/fd/3"}, args)
	process := &compilerProcess{snapshot: j.snapshot, dir: dir, cmd: exec.Command(j.lib.getCopiedTools().getToolPath("compile"), args...)}
	process.cmd.Dir = dir
	process.cmd.Env = j.withEnv("PWD=" + dir).env
	if sourceSize <= largeSourceSize {
		process.cmd.Env = append(process.cmd.Env, "GOMAXPROCS=1") // idle threads would only spin
	}
	process.cmd.Stdout = &process.output
	process.cmd.Stderr = &process.output
	p.group.add(process.cmd)
	input, err := process.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	process.input = input
	timings, timingsWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = timingsWriter.Close() }()
	process.timings = timings
	process.cmd.ExtraFiles = []*os.File{timingsWriter}
	if err := process.cmd.Start(); err != nil {
		return nil, errors.Join(err, timings.Close())
	}
	return process, nil
}

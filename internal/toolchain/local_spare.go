package toolchain

import (
	"context"
	"os"
	"strings"
)

// The arguments for a local package are unknown in advance. So its spare compiler reads them from its standard
// input, as a response file, after most of its initialization.

// startPackageCompiler starts a compiler for a local package whose source has sourceSize bytes.
func (p *compilerPool) startPackageCompiler(j buildJob, sourceSize int) (*compilerProcess, error) {
	dir, err := os.MkdirTemp(p.dir, "compile-")
	if err != nil {
		return nil, err
	}
	return p.startInDir(j, dir, sourceSize, "@/dev/stdin")
}

// takePackageCompiler returns the spare compiler for a local package, or else starts one.
func (p *compilerPool) takePackageCompiler(j buildJob, sourceSize int) (*compilerProcess, error) {
	p.mu.Lock()
	spare := p.packageSpare
	p.packageSpare = nil
	p.mu.Unlock()
	if spare != nil && spare.lib == j.lib && sourceSize <= largeSourceSize && spare.isWaiting() {
		return spare, nil
	}
	p.discard(spare)
	return p.startPackageCompiler(j, sourceSize)
}

// compilePackage runs process, a result of takePackageCompiler, with args, and returns the archive. If the
// source is small, it then starts the spare for the next edit.
func (p *compilerPool) compilePackage(ctx context.Context, j buildJob, process *compilerProcess, sourceSize int, args []string) ([]byte, error) {
	var responseFile strings.Builder
	for _, arg := range args {
		responseFile.WriteString("'" + strings.ReplaceAll(arg, "'", `'\''`) + "'\n")
	}
	archive, err := process.finish(ctx, []byte(responseFile.String()))
	if sourceSize <= largeSourceSize {
		p.tasks.Go(func() {
			if next, err := p.startPackageCompiler(j, 0); err == nil { // otherwise the next compilation reports the error
				p.keepSpare(&p.packageSpare, next)
			}
		})
	}
	return archive, err
}

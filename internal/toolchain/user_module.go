package toolchain

import (
	"context"
	"errors"
	"os"
)

// RunGoCommand runs the go command in dir, which is in a module of the user's, with the user's
// environment. If the command fails, its output is in diagnostics, and err is nil.
func (w *Workspace) RunGoCommand(ctx context.Context, dir string, args ...string) (stdout []byte, diagnostics string, err error) {
	v, err := w.takeSnapshot(ctx, nil)
	if err != nil {
		return nil, "", err
	}
	if v.lib.tools.GOROOT == "" {
		return nil, "", errNoGo
	}
	c := command{dir: dir, env: v.lib.buildEnv(nil)}.withEnv("GOFLAGS=" + os.Getenv("GOFLAGS"))
	stdout, err = c.run(ctx, v.lib.tools.getGoPath(), args...)
	if failure, ok := errors.AsType[*toolError](err); ok {
		return nil, failure.Error(), nil
	}
	return stdout, "", err
}

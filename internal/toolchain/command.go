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
	"runtime"
	"slices"
	"strings"
	"time"
)

// A command holds the working directory and environment in which a tool runs.
type command struct {
	dir    string
	env    []string
	stderr io.Writer // also receives the tool's standard error, as it is written
}

// toolError holds the output of a tool that failed.
type toolError struct{ output string }

func (e *toolError) Error() string { return strings.TrimSpace(e.output) }

func (c command) withEnv(env ...string) command {
	c.env = slices.Concat(c.env, env)
	return c
}

// withTempDir returns c with the temporary directory of the go command and the C tools set to dir.
func (c command) withTempDir(dir string) command { return c.withEnv("GOTMPDIR="+dir, "TMPDIR="+dir) }

// run returns the tool's standard output.
func (c command) run(ctx context.Context, tool string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Dir = c.dir
	cmd.Env = c.withEnv("PWD=" + c.dir).env
	cmd.WaitDelay = time.Second
	var stdout, stderr bytes.Buffer
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if c.stderr != nil {
		cmd.Stderr = io.MultiWriter(&stderr, c.stderr)
	}
	err := runInProcessGroup(cmd)
	var exit *exec.ExitError
	switch {
	case err == nil:
		return stdout.Bytes(), nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.As(err, &exit) && stdout.Len()+stderr.Len() > 0:
		return nil, &toolError{stderr.String() + stdout.String()}
	}
	return nil, fmt.Errorf("running %s: %w", filepath.Base(tool), err)
}

// buildEnv returns the process environment plus notebook, overriding the variables that would make a
// plugin incompatible with the worker.
func (l *library) buildEnv(notebook []string) []string {
	cgo := "1"
	if l.tools.checkCanCompile() != nil {
		cgo = "0"
	}
	path := []string{os.Getenv("PATH")}
	if cc := strings.Fields(l.tools.CC); len(cc) > 0 {
		path = append(path, filepath.Dir(cc[0])) // for its assembler and linker
	}
	var flags []string
	if strings.Contains(os.Getenv("GOFLAGS"), "-modcacherw") {
		flags = append(flags, "-modcacherw")
	}
	// With -dynlink, the compiler does not enlarge its initial heap, and spends a fifth of its time in collections.
	env := append(slices.Concat([]string{"GOGC=400"}, os.Environ(), notebook),
		"GOROOT="+l.tools.GOROOT, "GOTOOLCHAIN=local", "GO111MODULE=on", l.variant.formatGoFlags(flags...),
		"GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH, "CGO_ENABLED="+cgo, "CC="+l.tools.CC,
		"PATH="+strings.Join(path, string(os.PathListSeparator)), "GIT_TERMINAL_PROMPT=0")
	if user, err := os.UserHomeDir(); err != nil || !exists(user) || l.cache.noUserCacheDir {
		for _, name := range []string{"GOPATH", "GOCACHE"} {
			if os.Getenv(name) == "" {
				env = append(env, name+"="+l.cache.getPath(strings.ToLower(name)))
			}
		}
	}
	return env
}

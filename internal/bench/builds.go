package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// getBuildRows returns the rows that wait for the go command. They must run in the repository's root.
func getBuildRows() []row {
	return []row{
		newPairedRow("From an empty build cache to a compiled cell", target{"go build std", 1.4}, 1, measureFirstInstallation),
		newPairedRow("Start to first result after an upgrade of Go", target{"an ordinary start", 2}, 5, measureUpgrade),
		newPairedRow("First import of gonum/plot", target{goBuild, 1}, 1, measureFirstImport),
	}
}

func newConsoleCommand(ctx context.Context, executable, code string) *exec.Cmd {
	console := exec.CommandContext(ctx, executable, "console")
	console.Stdin = strings.NewReader(code)
	return console
}

func measureFirstInstallation(ctx context.Context, _ *kernelspec, dir string) (measured, reference time.Duration, err error) {
	prefix := filepath.Join(dir, "prefix")
	env := []string{"GOCACHE=" + filepath.Join(dir, "build"), "GOTESTCELL_CACHE=" + filepath.Join(dir, "cache"), "PREFIX=" + prefix}
	install := exec.CommandContext(ctx, "make", "install-kernelspec", "EXE="+filepath.Join(dir, "gotestcell"))
	installTime, err := timeCommand(install, "", "Installed", env...)
	if err != nil {
		return 0, 0, err
	}
	c := newCompiledCell()
	cellTime, cellErr := timeCommand(newConsoleCommand(ctx, filepath.Join(prefix, "bin", "gotestcell"), c.formatSource(testcell)), dir, c.expected, env...)
	reference, err = timeCommand(exec.CommandContext(ctx, "go", "build", "std"), dir, "", "GOCACHE="+filepath.Join(dir, "reference"))
	return installTime + cellTime, reference, errors.Join(cellErr, err)
}

// measureUpgrade simulates another release by a GOROOT with the same files and another VERSION.
func measureUpgrade(ctx context.Context, spec *kernelspec, dir string) (measured, reference time.Duration, err error) {
	out, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
	if err != nil {
		return 0, 0, err
	}
	for _, name := range []string{"bin", "go.env", "lib", "pkg", "src"} {
		err = errors.Join(err, os.Symlink(filepath.Join(strings.TrimSpace(string(out)), name), filepath.Join(dir, name)))
	}
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "VERSION"), []byte("go1.27.999\n"), 0o600)); err != nil {
		return 0, 0, err
	}
	timeSmallCell := func(env ...string) (time.Duration, error) {
		c := newSmallCell()
		return timeCommand(newConsoleCommand(ctx, spec.Argv[0], c.formatSource(testcell)), dir, c.expected, env...)
	}
	reference, referenceErr := timeSmallCell()
	measured, err = timeSmallCell("PATH=", "GOROOT="+dir, "GOTESTCELL_CACHE="+filepath.Join(dir, "cache"))
	return measured, reference, errors.Join(referenceErr, err)
}

// measureFirstImport extracts the modules into a new directory, for which the build cache has no entry. The
// download is not timed.
func measureFirstImport(ctx context.Context, spec *kernelspec, dir string) (measured, reference time.Duration, err error) {
	const path = "gonum.org/v1/plot"
	env := []string{"GOMODCACHE=" + filepath.Join(dir, "modules"), "GOFLAGS=-modcacherw"}
	moduleDir := filepath.Join(dir, "notebook")
	if err := os.Mkdir(moduleDir, 0o700); err != nil {
		return 0, 0, err
	}
	for _, args := range [][]string{{"mod", "init", "notebook"}, {"get", path + "@v0.17.0"}, {"build", "std"}} {
		if _, err := timeCommand(exec.CommandContext(ctx, "go", args...), moduleDir, "", env...); err != nil {
			return 0, 0, err
		}
	}
	code := fmt.Sprintf("import %q\nplot.New().X.Min", path)
	measured, importErr := timeCommand(newConsoleCommand(ctx, spec.Argv[0], code), moduleDir, "+Inf", env...)
	reference, err = timeCommand(exec.CommandContext(ctx, "go", "build", path), moduleDir, "", env...)
	return measured, reference, errors.Join(importErr, err)
}

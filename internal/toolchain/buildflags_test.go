package toolchain

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// listArchiveFiles returns the build cache's file of each package that net/http needs, under flags.
func listArchiveFiles(t *testing.T, flags []string) map[string]string {
	lib := sharedToolchain.library()
	listedPackages, err := lib.listPackages(t.Context(), lib.newSourceCommand(), slices.Concat(flags, []string{"-export", "net/http"})...)
	require.NoError(t, err)
	files := map[string]string{}
	for _, p := range listedPackages {
		files[p.ImportPath] = p.Export
	}
	return files
}

func TestTheStandardLibraryIsCompiledOnce(t *testing.T) {
	lib := sharedToolchain.library()
	if !lib.sharesArchives() || sharedToolchain.CanCompile() != nil {
		t.Skip("only linux/amd64 links the worker from the archives of plugins")
	}
	x, err := lib.loadIndex(t.Context(), nil)
	require.NoError(t, err)
	workerFiles := listArchiveFiles(t, lib.listWorkerFlags())
	assert.Equal(t, workerFiles, listArchiveFiles(t, lib.listImportFlags()))
	for _, path := range []string{"fmt", "net", "net/http", "runtime", "internal/runtime/maps"} {
		isShared := computeChecksum(workerFiles[path]) == computeChecksum(x.Packages[path].Archive)
		assert.Equal(t, !slices.Contains(runtimePackages, path), isShared, path)
	}

	// The Makefile calls a stub of the go command, which prints its C compiler and its arguments.
	stubDir := t.TempDir()
	stub := "#!/bin/sh\n[ $1 = build ] || exec go \"$@\"\nprintf '%s\\n' \"CC=$CC\" \"$@\"\n"
	require.NoError(t, writeFile(stubDir+"/go", []byte(stub), 0o755))
	out, err := exec.CommandContext(t.Context(), "make", "-s", "-C", "../..", "build", "GO="+stubDir+"/go").Output()
	require.NoError(t, err)
	lines := strings.Split(string(out), "\n")
	assert.Contains(t, lines, "CC="+lib.tools.CC)
	commandFlags := slices.DeleteFunc(lines, func(argument string) bool {
		return !strings.HasPrefix(argument, "-gcflags=") && !strings.HasPrefix(argument, "-asmflags=")
	})
	assert.Equal(t, workerFiles, listArchiveFiles(t, commandFlags))
}

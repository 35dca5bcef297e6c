package toolchain

import (
	"debug/buildinfo"
	"go/build"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// writeGoEnv points GOENV at a temporary file with content, as "go env -w" would write it.
func writeGoEnv(t *testing.T, content string) {
	path := filepath.Join(t.TempDir(), "env")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	t.Setenv("GOENV", path)
}

func TestBuildSettingsSelectTheLibrary(t *testing.T) {
	findLibraryDir := func(t *testing.T) string {
		lib, err := sharedToolchain.findLibrary(findTools(sharedToolchain.installation))
		require.NoError(t, err)
		return lib.dir
	}
	for name, value := range map[string]string{"GOAMD64": "v3", "GOARM64": "v8.1", "GOFIPS140": "latest", "GOEXPERIMENT": "arenas"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, "")
			writeGoEnv(t, "")
			defaultDir := findLibraryDir(t)

			writeGoEnv(t, name+"="+value+"\n")
			configuredDir := findLibraryDir(t)
			assert.NotEqual(t, defaultDir, configuredDir)

			writeGoEnv(t, name+"=overridden\n")
			t.Setenv(name, value)
			assert.Equal(t, configuredDir, findLibraryDir(t))
		})
	}
}

// A library for another GOAMD64 takes minutes to build, so this test substitutes the index of the default one.
func TestSettingsOfTheLibraryReachTheCompiler(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("it sets GOAMD64")
	}
	t.Setenv("GOAMD64", "v2") // a change after the library was built must not apply
	w := sharedToolchain.Workspace(t.TempDir())
	t.Cleanup(func() { assert.NoError(t, w.Close()) })
	v, err := w.takeSnapshot(t.Context(), nil)
	require.NoError(t, err)
	v.index = &packageIndex{Settings: map[string]string{"GOAMD64": "v3"}}
	job := buildJob{snapshot: v, Unit: Unit{Source: []byte("package main\nvar All []any\n")}, name: "settings"}
	require.NoError(t, w.runBuildJob(job, func(job buildJob) error {
		archive, err := job.compile(t.Context())
		assert.Contains(t, string(archive), " GOAMD64=v3 ") // the object's header, which Go's linker compares
		return err
	}))
}

// GOFIPS140=latest changes no archive, so its library costs only a link.
func TestBuildSettingsReachTheWorkerAndLocalPackages(t *testing.T) {
	t.Setenv("GOFIPS140", "")
	writeGoEnv(t, "GOFIPS140=latest\n")
	lib, err := sharedToolchain.findLibrary(findTools(sharedToolchain.installation))
	require.NoError(t, err)
	worker, err := lib.ensureWorker(t.Context(), nil)
	require.NoError(t, err)
	info, err := buildinfo.ReadFile(worker)
	require.NoError(t, err)
	assert.Contains(t, info.Settings, debug.BuildSetting{Key: "GOFIPS140", Value: "latest"})

	index, err := lib.loadIndex(t.Context(), nil)
	require.NoError(t, err)
	assert.Subset(t, index.BuildTags, build.Default.ToolTags)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "v4.go"), []byte("//go:build amd64.v4\npackage p\n"), 0o600))
	buildContext := (&packageIndex{BuildTags: []string{"amd64.v4"}}).newBuildContext()
	isSelected, err := buildContext.MatchFile(dir, "v4.go")
	require.NoError(t, err)
	assert.True(t, isSelected)
}

func TestCompilerFromGoEnvFile(t *testing.T) {
	t.Setenv("CC", "")
	writeGoEnv(t, "")
	compiler := findTools(sharedToolchain.installation).CC

	writeGoEnv(t, "CC="+compiler+" -O1\n")
	assert.Equal(t, compiler+" -O1", findTools(sharedToolchain.installation).CC)

	writeGoEnv(t, "CC=no-such-compiler\n")
	assert.ErrorContains(t, findTools(sharedToolchain.installation).checkCanCompile(), "CC=no-such-compiler")
}

func TestGodebugOfWorkspaceOverridesModule(t *testing.T) {
	t.Setenv("GOWORK", "")
	dir := t.TempDir()
	w := newWorkspace(t, dir)
	goMod := "module m\r\ngo 1.27\r\ngodebug (\r\n\tpanicnil=1 // comment\r\n\texecerrdot=0\r\n)\r\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte(goMod), 0o600))
	settings, err := w.MergeGodebug(nil)
	require.NoError(t, err)
	assert.Equal(t, "execerrdot=0,panicnil=1", FormatGodebug(settings))

	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.work"), []byte("go 1.27\nuse .\ngodebug netdns=go\n"), 0o600))
	settings, err = w.MergeGodebug(nil)
	require.NoError(t, err)
	assert.Equal(t, "netdns=go", FormatGodebug(settings))
}

func TestExpandGodebug(t *testing.T) {
	w := newWorkspace(t, t.TempDir())
	defaults, err := w.ExpandGodebug(t.Context(), map[string]string{"default": "go1.20", "httpmuxgo121": "0"})
	require.NoError(t, err)
	assert.Contains(t, defaults, "panicnil=1")
	assert.Contains(t, defaults, "httpmuxgo121=0")

	for _, key := range []string{"nosuchkey", "asynctimerchan"} { // unknown, and removed
		_, err = w.ExpandGodebug(t.Context(), map[string]string{key: "1"})
		require.ErrorContains(t, err, key)
		assert.NotContains(t, err.Error(), "go.mod")
	}
}

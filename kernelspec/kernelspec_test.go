package kernelspec

import (
	"bytes"
	"encoding/json"
	"image/png"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/toolchain"
)

func TestLayouts(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the directories below are those of Linux")
	}
	t.Setenv("HOME", "/home/u")
	for _, c := range []struct {
		prefix, jupyterData, xdgData string
		expected                     Layout
	}{
		{"", "", "", Layout{"/home/u/.local", "/home/u/.local/share/jupyter"}},
		{"", "", "/data", Layout{"/home/u/.local", "/data/jupyter"}},
		{"", "/j", "/data", Layout{"/home/u/.local", "/j"}},
		{"/env/", "/j", "", Layout{"/env", "/env/share/jupyter"}},
		{"~/env", "", "", Layout{"/home/u/env", "/home/u/env/share/jupyter"}},
	} {
		t.Setenv("JUPYTER_DATA_DIR", c.jupyterData)
		t.Setenv("XDG_DATA_HOME", c.xdgData)
		actual, err := NewLayout(c.prefix)
		require.NoError(t, err)
		assert.Equal(t, c.expected, actual)
	}
}

func listFailedSubjects(layout Layout) (subjects []string) {
	for _, finding := range Diagnose(layout) {
		if finding.Failed() {
			subjects = append(subjects, finding.Subject)
		}
	}
	return subjects
}

// checkExtension locates the extension as JupyterLab does, and then corrupts it.
func checkExtension(t *testing.T, layout Layout) {
	dir := filepath.Join(layout.Prefix, "share/jupyter/labextensions/gotestcell")
	assert.Contains(t, Diagnose(layout), Finding{Subject: "extension", Found: dir})
	text, err := os.ReadFile(filepath.Join(dir, "package.json"))
	require.NoError(t, err)
	var manifest struct {
		Name       string
		JupyterLab struct {
			Build struct{ Load string } `json:"_build"`
		}
	}
	require.NoError(t, json.Unmarshal(text, &manifest))
	assert.Equal(t, "gotestcell", manifest.Name)
	entry := filepath.Join(dir, manifest.JupyterLab.Build.Load)
	require.FileExists(t, entry)

	require.NoError(t, os.WriteFile(entry, nil, 0o600))
	assert.Contains(t, diagnoseExtension(layout).Fix, "gotestcell install")
	require.NoError(t, os.Remove(entry))
	assert.Contains(t, diagnoseExtension(layout).Found, "missing")
	assert.Empty(t, listFailedSubjects(layout), "the kernel is complete without it")
}

func TestInstallDiagnoseUninstall(t *testing.T) {
	t.Setenv("GOTESTCELL_CACHE", t.TempDir())
	layout, err := NewLayout(filepath.Join(t.TempDir(), "an env"))
	require.NoError(t, err)
	assert.Equal(t, []string{"kernelspec", "data"}, listFailedSubjects(layout))

	tools, err := toolchain.Open(toolchain.Options{})
	require.NoError(t, err)
	executable := filepath.Join(t.TempDir(), "built")
	require.NoError(t, os.WriteFile(executable, []byte("#!/bin/sh\n"), 0o600))
	var out bytes.Buffer
	require.NoError(t, Install(t.Context(), Options{Layout: layout, Executable: executable, Toolchain: tools, Engine: "compile", Out: &out}))
	assert.Contains(t, out.String(), "Building the worker")
	assert.Empty(t, listFailedSubjects(layout))

	text, err := os.ReadFile(filepath.Join(layout.Prefix, "share/jupyter/kernels/go-testcell/kernel.json"))
	require.NoError(t, err)
	var actual spec
	require.NoError(t, json.Unmarshal(text, &actual))
	assert.Equal(t, []string{filepath.Join(layout.Prefix, "bin/gotestcell"), "kernel", "-f", "{connection_file}", "--engine", "compile"}, actual.Argv)
	assert.Equal(t, "Go (testcell)", actual.DisplayName)
	assert.Equal(t, "message", actual.InterruptMode)
	logo, err := os.ReadFile(filepath.Join(layout.specDir(), "logo-64x64.png"))
	require.NoError(t, err)
	size, err := png.DecodeConfig(bytes.NewReader(logo))
	require.NoError(t, err)
	assert.Equal(t, 64, size.Width)
	detected, err := FindLayout(layout.Command())
	require.NoError(t, err)
	assert.Equal(t, layout, detected)

	checkExtension(t, layout)

	t.Setenv("CC", "no-such-compiler")
	assert.Equal(t, []string{"C compiler", "engines"}, listFailedSubjects(layout))

	unrelatedFile := filepath.Join(layout.Prefix, "bin", "python")
	require.NoError(t, os.WriteFile(unrelatedFile, nil, 0o600))
	require.NoError(t, Uninstall(layout, &out))
	assert.FileExists(t, unrelatedFile)
	assert.False(t, slices.ContainsFunc([]string{layout.Command(), layout.dataDir(), layout.specDir(), layout.extensionDir()}, func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}))
	assert.ErrorContains(t, Uninstall(layout, &out), "nothing is installed")
}

package toolchain

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestIsUntestedGo(t *testing.T) {
	for goVersion, expected := range map[string]bool{NewestTestedGo: false, NewestTestedGo + ".99": false, "go1.99rc1": true, "go1.99.0": true} {
		assert.Equal(t, expected, IsUntestedGo(goVersion), goVersion)
	}
}

func TestSelfCheckReportsTheLinkFallback(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("this platform has no built-in linker")
	}
	_, err := sharedToolchain.EnsureWorker(t.Context(), nil)
	require.NoError(t, err)
	result, err := sharedToolchain.RunSelfCheck(t.Context())
	require.NoError(t, err)
	assert.NoError(t, result.LinkFallback)

	t.Setenv(portableVariable, "1")
	result, err = sharedToolchain.RunSelfCheck(t.Context())
	require.NoError(t, err)
	assert.ErrorContains(t, result.LinkFallback, portableVariable)
}

func TestSelfCheckNamesTheCheckThatCrashed(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the mock worker is a shell script")
	}
	worker := filepath.Join(t.TempDir(), "worker")
	script := "#!/bin/sh\nprintf 'self-check: first\\nself-check: second\\nfatal error: fault\\n\\ngoroutine 1' >&2\nexit 2\n"
	require.NoError(t, os.WriteFile(worker, []byte(script), 0o700))
	lib := &library{cache: sharedToolchain.cache, tools: tools{Version: "go1.99.0"}}
	_, err := lib.checkWorker(t.Context(), worker)
	assert.ErrorContains(t, err, "go1.99.0 failed the self-check of second: fatal error: fault\nThe newest tested release is "+NewestTestedGo)
}

package goruntime

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/wire"
)

// breakVariable makes the self-check's process use a wrong address for runtime.goexit.
const breakVariable = "GORUNTIME_TEST_BREAK"

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == wire.SelfCheckFlag {
		if os.Getenv(breakVariable) != "" {
			goexitAddress = GetClosureFunc(GetInterfaceData(causeFatalError)).Entry()
		}
		RunSelfCheck(os.Args[2:])
	}
	m.Run()
}

func TestSelfCheckPasses(t *testing.T) {
	output, err := exec.Command(os.Args[0], wire.SelfCheckFlag).CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, len(checks), strings.Count(string(output), wire.SelfCheckPrefix))
}

func TestSelfCheckStopsAtTheBrokenDependency(t *testing.T) {
	if !CanExitWithoutDefers {
		t.Skip("this architecture does not use runtime.goexit")
	}
	t.Setenv(breakVariable, "1")
	output, err := exec.Command(os.Args[0], wire.SelfCheckFlag).CombinedOutput()
	require.Error(t, err)
	assert.Regexp(t, `\(runtime.goexit\)\nthe outermost function is \S+causeFatalError, expected runtime.goexit\n$`, string(output))
}

package bug

import (
	"log"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestReportFailsTestBinaryDespiteRecover(t *testing.T) {
	if os.Getenv("BUG_TEST_CHILD") != "" {
		defer func() { _ = recover() }()
		Reportf("index %d", 7)
		return
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "BUG_TEST_CHILD=1")
	output, err := child.CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(output), "panic: bug: index 7")
}

func TestReportIsLoggedOncePerCallSite(t *testing.T) {
	var logged strings.Builder
	log.SetOutput(&logged)
	panicOnReport = false
	t.Cleanup(func() {
		log.SetOutput(os.Stderr)
		panicOnReport = true
		loggedSites.Clear()
	})
	for range 2 {
		Reportf("first site")
	}
	Reportf("second site")
	assert.Equal(t, 1, strings.Count(logged.String(), "first site"))
	assert.Equal(t, 1, strings.Count(logged.String(), "second site"))
	assert.Contains(t, logged.String(), t.Name(), "the log includes the stack")
}

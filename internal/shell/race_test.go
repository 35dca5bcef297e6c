package shell_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/shell"
	"gotestcell/internal/shell/shelltest"
	"gotestcell/internal/toolchain"
	"gotestcell/testrunner"
)

func TestRaceTranscripts(t *testing.T) {
	tools, err := shelltest.Toolchain()
	require.NoError(t, err)
	tools, err = tools.WithVariant(toolchain.Variant{Race: true})
	require.NoError(t, err)
	_, err = tools.EnsureWorker(t.Context(), nil) // the first build can exceed the timeout of a cell
	require.NoError(t, err)
	shelltest.RunTranscripts(t, "testdata/race/transcripts.txt")
}

func TestRaceInTestFile(t *testing.T) {
	t.Parallel()
	n := shelltest.New(t, func(options *shell.Options) { options.Notebook = filepath.Join(options.Dir, "book.ipynb") })
	testFile := filepath.Join(n.Dir, testrunner.GetTestFilePath(n.NotebookPath(), "tested"))
	require.NoError(t, os.MkdirAll(filepath.Dir(testFile), 0o700))
	require.NoError(t, os.WriteFile(testFile, []byte(`var increment = step
func TestAdd(t *testing.T) {
	go func() { total += increment }()
	time.Sleep(10 * time.Millisecond)
	t.Log(total, increment)
}`), 0o600))
	n.Must("step := 3")
	require.Nil(t, n.Send(t.Context(), shell.Request{Code: "total := 0", ID: "tested"}).Err)

	text := n.Run("%tests run -race").Text
	assert.Contains(t, text, "TestAdd failed at _tests/book/tested_test.go:5: DATA RACE")
	assert.Contains(t, text, "3 | \tgo func() { total += increment }()")
	assert.Contains(t, text, ": 3 3")
	assert.Contains(t, n.Must("step = 4").Text, "stale: step changed")
}

// Each program runs several times in one worker, after other programs have raced there, and in a test binary
// of its own.
func TestRaceDetectorAgreesWithGoTest(t *testing.T) {
	t.Parallel()
	const moduleDir = "testdata/race"
	const runCount = 3
	n := shelltest.New(t, func(options *shell.Options) { require.NoError(t, os.CopyFS(options.Dir, os.DirFS(moduleDir))) })
	source, err := os.ReadFile(filepath.Join(moduleDir, "programs_test.go"))
	require.NoError(t, err)
	var result *testrunner.Result
	n.OnTestResult(func(latest testrunner.Result) { result = &latest })
	reply := n.Run(fmt.Sprintf("%s\n%%test -race -count %d", source, runCount))
	require.NotNil(t, result, reply.Text)
	require.Len(t, result.Tests, runCount*strings.Count(string(source), "\nfunc Test"))

	binary := filepath.Join(t.TempDir(), "programs.test")
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-race", "-vet=off", "-o", binary)
	build.Dir = moduleDir
	buildOutput, err := build.CombinedOutput()
	require.NoError(t, err, "%s", buildOutput)

	reportCounts := map[string]int{}
	for _, test := range result.Tests {
		var verbose strings.Builder
		test.WriteVerbose(&verbose)
		text := verbose.String()
		isReported := strings.Contains(text, "DATA RACE")
		assert.Equal(t, isReported, test.Outcome != testrunner.Passed, text)
		assert.NotRegexp(t, `gotestcell/|/internal/(worker|rt)/|ᐧ|race detected`, text)
		assert.False(t, isReported && !isRacy(test.Name), text)
		if isReported {
			reportCounts[test.Name]++
		}
	}
	for _, test := range result.Tests[:len(result.Tests)/runCount] {
		command := exec.CommandContext(t.Context(), binary, "-test.run", "^"+test.Name+"$", "-test.count", strconv.Itoa(runCount))
		command.Env = append(command.Environ(), "GORACE=atexit_sleep_ms=100")
		output, _ := command.CombinedOutput() // a racy test exits with an error
		assert.Equal(t, isRacy(test.Name), strings.Contains(string(output), "DATA RACE"), "go test -race -run %s:\n%s", test.Name, output)
		if isRacy(test.Name) { // the detector's history is bounded, so it misses a race occasionally
			assert.GreaterOrEqual(t, reportCounts[test.Name], runCount-1, test.Name)
		}
	}
}

func isRacy(testName string) bool { return strings.HasPrefix(testName, "TestRacy") }

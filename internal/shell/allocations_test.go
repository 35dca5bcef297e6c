package shell_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"gotestcell/internal/shell/shelltest"
)

var allocationPattern = regexp.MustCompile(`(?m)^\s*(Benchmark[\w/]+).* (\d+) allocs/op`)

// parseAllocationCounts maps the name of each benchmark in output to its allocs/op.
func parseAllocationCounts(output string) map[string]string {
	counts := map[string]string{}
	for _, match := range allocationPattern.FindAllStringSubmatch(output, -1) {
		counts[match[1]] = match[2]
	}
	return counts
}

func TestAllocationsEqualGoTest(t *testing.T) {
	const benchmarkFlags = "-benchmem -benchtime 200x"
	archive, err := txtar.ParseFile("testdata/allocations.txtar")
	require.NoError(t, err)
	notebook := shelltest.New(t)
	source := "package allocations\n"
	observesDescriptors := runtime.GOOS == "linux" && runtime.GOARCH == "amd64" && os.Getenv("GOTESTCELL_PORTABLE") == ""
	for _, file := range archive.Files {
		if file.Name == "file benchmarks" && !observesDescriptors { // each open file then has a weak pointer
			continue
		}
		notebook.Must(string(file.Data))
		source += string(file.Data)
	}

	directory := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(directory, "allocations_test.go"), []byte(source), 0o600))
	command := exec.CommandContext(t.Context(), "go", strings.Fields("test -vet=off allocations_test.go -bench . "+benchmarkFlags)...)
	command.Dir = directory
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	expected := parseAllocationCounts(string(output))
	require.Len(t, expected, strings.Count(source, "func Benchmark"))

	assert.Equal(t, expected, parseAllocationCounts(notebook.Must("%bench "+benchmarkFlags).Text))
}

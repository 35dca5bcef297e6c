package benchcompare_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotestcell/internal/benchcompare"
)

func formatOutput(name string, nanoseconds ...int) string {
	var text strings.Builder
	text.WriteString("goos: linux\n")
	for _, value := range nanoseconds {
		fmt.Fprintf(&text, "Benchmark%s   \t1000\t%d ns/op\n", name, value)
	}
	return text.String() + "PASS\n"
}

func TestRecordRunComparesWithThePreviousRun(t *testing.T) {
	var history benchcompare.History
	recordRun := func(name string, nanoseconds ...int) string {
		return history.RecordRun([]string{formatOutput(name, nanoseconds...)})
	}
	assert.Empty(t, recordRun("Sum", 196, 198, 199, 201, 202, 204))
	assert.Empty(t, recordRun("Other", 1))
	assert.Equal(t, ""+
		"name  unit    previous     current      change\n"+
		"Sum   sec/op  200.0n ± 2%  100.0n ± 3%  -50.00% (p=0.002 n=6)\n",
		recordRun("Sum", 97, 98, 99, 101, 102, 103))
	assert.Contains(t, recordRun("Sum", 96, 98, 100, 101, 102, 104), "~ (p=")
	assert.Contains(t, recordRun("Sum", 5), "Too few samples")
}

func TestRecordRunSeparatesBenchmarksOfOneName(t *testing.T) {
	var history benchcompare.History
	outputs := []string{formatOutput("Sum", 100), formatOutput("Sum", 900)}
	history.RecordRun(outputs)
	assert.Regexp(t, `\nSum +sec/op +100.0n .*\nSum#2 +sec/op +900.0n `, history.RecordRun(outputs))
}

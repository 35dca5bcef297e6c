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

const (
	editedSource = `package stats

import "slices"

type Sample struct{ Values []int }

func (s Sample) Median() int {
	sorted := slices.Sorted(slices.Values(s.Values))
	return sorted[len(sorted)/2]
}

func Revision() int { return %d }
`
	// editedTest fails unless the package has the revision that is in the file named revision.
	editedTest = `func TestMedian(t *testing.T) {
	expected, _ := os.ReadFile("revision")
	if (%[1]sSample{[]int{3, 1, 2}}).Median() != 2 || strconv.Itoa(%[1]sRevision()) != string(expected) { t.Fatal() }
}`
	editCount = 11
)

// getLocalPackageRow times the interval from saving a package's file to the result of its test, in a
// cell and with go test, in alternation. Both get testFlags. maxRatio is the target.
func getLocalPackageRow(name string, maxRatio float64, testFlags ...string) row {
	cell := benchmarkCell{imports: []string{"stats"}, test: fmt.Sprintf(editedTest, "stats.")}
	if len(testFlags) > 0 {
		cell.test += "\n%test " + strings.Join(testFlags, " ")
	}
	var goTestTimes []time.Duration
	measure := func(ctx context.Context, spec *kernelspec) (times []time.Duration, err error) {
		if spec.kind != testcell {
			return nil, nil
		}
		err = spec.withKernel(ctx, func(k *kernel) error {
			writeFile := func(name, text string) error { return os.WriteFile(filepath.Join(k.dir, name), []byte(text), 0o600) }
			testFile := "package stats\nimport (\"os\"; \"strconv\"; \"testing\")\n" + fmt.Sprintf(editedTest, "")
			if err := errors.Join(writeFile("go.mod", "module stats\ngo 1.27\n"), writeFile("stats_test.go", testFile)); err != nil {
				return err
			}
			for range 1 + editCount {
				revision := newCacheBuster()
				if err := errors.Join(writeFile("revision", fmt.Sprint(revision)), writeFile("stats.go", fmt.Sprintf(editedSource, revision))); err != nil {
					return err
				}
				_, elapsed, err := k.runCell(ctx, cell)
				if err != nil {
					return err
				}
				times = append(times, elapsed)
				command := exec.CommandContext(ctx, "go", append([]string{"test"}, testFlags...)...)
				command.Dir = k.dir
				start := time.Now()
				if out, err := command.CombinedOutput(); err != nil {
					return fmt.Errorf("go test: %w: %s", err, out)
				}
				goTestTimes = append(goTestTimes, time.Since(start))
			}
			times = times[1:]
			goTestTimes = goTestTimes[1:]
			return nil
		})
		return times, err
	}
	return row{name: name, measure: measure, reference: &goTestTimes, targets: []target{{goTest, maxRatio}}}
}

package testhost

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"testing"
	"time"

	"gotestcell/internal/worker/testhost/corpus"
)

// suite holds the arguments of testing.MainStart.
type suite struct {
	tests      []testing.InternalTest
	benchmarks []testing.InternalBenchmark
	fuzz       []testing.InternalFuzzTarget
}

// runTests runs the suite, and reports whether it passed.
func (s suite) runTests() bool {
	return testing.MainStart(deps{}, s.tests, s.benchmarks, s.fuzz, nil).Run() == 0
}

// corpusEntry is package testing's type of that name.
type corpusEntry = struct {
	Parent     string
	Path       string
	Data       []byte
	Values     []any
	Generation int
	IsSeed     bool
}

// deps implements testing's testDeps interface, without profiling and fuzzing.
type deps struct{}

func (deps) MatchString(pattern, name string) (bool, error) { return regexp.MatchString(pattern, name) }

func (deps) CheckCorpus(values []any, expected []reflect.Type) error {
	var actual []reflect.Type
	for _, value := range values {
		actual = append(actual, reflect.TypeOf(value))
	}
	if !slices.Equal(actual, expected) {
		return fmt.Errorf("mismatched types in corpus entry: %v, want %v", actual, expected)
	}
	return nil
}

// ReadCorpus returns the seeds in directory, whose values must have the expected types.
func (d deps) ReadCorpus(directory string, expected []reflect.Type) ([]corpusEntry, error) {
	files, err := os.ReadDir(directory)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading seed corpus from testdata: %w", err)
	}
	var seeds []corpusEntry
	var decodeErrors []error
	for _, file := range files {
		if file.IsDir() {
			continue
		}
		path := filepath.Join(directory, file.Name())
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("failed to read corpus file: %w", err)
		}
		values, err := corpus.ParseFile(string(data))
		if err == nil {
			err = d.CheckCorpus(values, expected)
		}
		if err != nil {
			decodeErrors = append(decodeErrors, fmt.Errorf("%q: %w", path, err))
			continue
		}
		seeds = append(seeds, corpusEntry{Path: path, Values: values})
	}
	return seeds, errors.Join(decodeErrors...)
}

func (deps) ImportPath() string                          { return "" }
func (deps) ModulePath() string                          { return "" }
func (deps) SetPanicOnExit0(bool)                        {}
func (deps) StartCPUProfile(io.Writer) error             { return errors.ErrUnsupported }
func (deps) StopCPUProfile()                             {}
func (deps) StartTestLog(io.Writer)                      {}
func (deps) StopTestLog() error                          { return nil }
func (deps) WriteProfileTo(string, io.Writer, int) error { return errors.ErrUnsupported }
func (deps) RunFuzzWorker(func(corpusEntry) error) error { return errors.ErrUnsupported }
func (deps) ResetCoverage()                              {}
func (deps) SnapshotCoverage()                           {}

func (deps) CoordinateFuzzing(time.Duration, int64, time.Duration, int64, int, []corpusEntry, []reflect.Type, string, string) error {
	return errors.ErrUnsupported
}

func (deps) InitRuntimeCoverage() (string, func(string, string) (string, error), func() float64) {
	return "", nil, nil
}

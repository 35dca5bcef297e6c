package testhost

import (
	"flag"
	"io"
	"os"
	"testing"

	"gotestcell/internal/worker/goruntime"
)

// testingFlags holds the flags of package testing. It registers them once, and they must be hidden
// from notebook programs.
var testingFlags = func() *flag.FlagSet {
	original := flag.CommandLine
	flags := flag.NewFlagSet("test", flag.ContinueOnError)
	defer func() { flag.CommandLine = original }()
	flag.CommandLine = flags
	flags.SetOutput(io.Discard)
	testing.Init()
	return flags
}()

// enterTestMode gives the process the flags and the standard input that it has under go test. The
// rollback of the test's transaction restores flag.CommandLine and os.Stdin, and exit the rest.
func enterTestMode(flags []string) (exit func(), err error) {
	if err := testingFlags.Parse(flags); err != nil {
		resetFlags()
		return nil, err
	}
	commandLine := flag.CommandLine
	// Package testing requires a parsed command line, so it gets a parsed copy.
	flag.CommandLine = flag.NewFlagSet("test", flag.ContinueOnError)
	commandLine.VisitAll(func(f *flag.Flag) { flag.Var(f.Value, f.Name, f.Usage) })
	_ = flag.CommandLine.Parse(append([]string{"--"}, commandLine.Args()...))
	devNull, _ := os.Open(os.DevNull) // as under go test; without it, reads fail
	os.Stdin = devNull
	restoreTestMode := goruntime.EnableTestMode()
	return func() {
		restoreTestMode()
		_ = devNull.Close()
		resetFlags()
	}, nil
}

func resetFlags() {
	testingFlags.Visit(func(f *flag.Flag) { _ = f.Value.Set(f.DefValue) })
}

package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"gotestcell/internal/frontend/jupyterclient"
	"gotestcell/testrunner"
	"gotestcell/testrunner/report"
	"gotestcell/testrunner/service"
)

// testFlags holds the flags of gotestcell test.
type testFlags struct {
	request                 service.Request
	live                    jupyterclient.Options
	testFilePath, junitPath string
	verbose, json, status   bool
	parallel                int
	parameters              []string
	// shard is the 1-based index of this shard, at most shardCount.
	shard, shardCount int
}

// testingFlags are parsed by testrunner.ParseFlags, as those of the magics are.
var testingFlags = []string{"benchtime", "benchmem", "count", "shuffle", "short", "artifacts"}

func (f *testFlags) defineFlags(flags *pflag.FlagSet) {
	flags.SortFlags = false
	selection := &f.request.Selection
	flags.StringVar(&f.request.Cell, "cell", "", "test only the cell with this `id` or position, after the cells that it depends on")
	flags.BoolVar(&f.request.AllAbove, "all-above", false, "with --cell, run all the cells above it")
	flags.StringVar(&f.testFilePath, "file", "", "with --cell, first set its test file from this `file`; - is standard input")
	flags.StringArrayVar(&f.parameters, "param", nil, "set a variable of the cell tagged parameters, written `name=value`")
	flags.BoolVar(&f.status, "status", false, "print the stored results and their staleness, and run nothing")
	flags.StringVar(&selection.Run, "run", "", "run only the tests that match this `pattern`")
	flags.StringVar(&selection.Skip, "skip", "", "skip the tests that match this `pattern`")
	flags.DurationVar(&selection.Timeout, "timeout", 0, "the timeout of each test, and of each cell's statements (default 2m for a test)")
	flags.Bool("short", false, "make testing.Short report true")
	flags.Bool("artifacts", false, "keep each t.ArtifactDir under _artifacts in the notebook's directory")
	flags.StringVar(&selection.Bench, "bench", "", "also run the benchmarks that match this `pattern`")
	flags.String("benchtime", "", "run each benchmark for this `time`, or for a number of iterations, as in 100x")
	flags.Bool("benchmem", false, "print the allocations of benchmarks")
	flags.StringVar(&selection.Fuzz.Pattern, "fuzz", "", "generate inputs for the fuzz tests that match this `pattern`")
	flags.Func("fuzztime", "fuzz each test for this `time`, or for a number of inputs, as in 1000x (default: until it fails)", selection.Fuzz.Limit.Set)
	flags.Uint("count", 1, "run each test and benchmark `n` times")
	flags.String("shuffle", "off", "run each cell's tests in random order: on, off or a `seed`")
	flags.BoolVar(&selection.FailFast, "failfast", false, "stop a notebook at its first failure")
	flags.BoolVar(&selection.Race, "race", false, "enable the race detector")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "print every test, and what cells print")
	flags.BoolVar(&f.json, "json", false, "print the events of go test -json")
	flags.StringVar(&f.junitPath, "junit", "", "write JUnit XML to this `file`")
	flags.BoolVar(&selection.Cover.Enabled, "cover", false, "print the statement coverage of the cells and of the local packages that they import")
	flags.Func("coverpkg", "cover the local packages that match these comma-separated `patterns`; implies -cover", selection.Cover.SetPackages)
	flags.StringVar(&selection.Cover.ProfilePath, "coverprofile", "", "write coverage to this `file`; implies -cover")
	flags.String("shard", "1/1", "run the ith of n shards of the notebooks, written `i/n`")
	flags.IntVarP(&f.parallel, "parallel", "p", runtime.GOMAXPROCS(0), "run `n` notebooks in parallel")
	flags.StringVar(&f.live.Server, "server", "", "test in a live session of the Jupyter server at this `URL`")
	flags.StringVar(&f.live.Session, "session", "", "with --server, the `id` of the session")
	flags.StringVar(&f.live.Token, "token", "", "the server's `token` (default: the one in the URL, $JUPYTER_TOKEN or $JUPYTERHUB_API_TOKEN)")
}

// normalizeLongFlags returns args with two dashes before each long flag. pflag would parse the single-dash form
// of go test as a group of shorthand flags.
func normalizeLongFlags(flags *pflag.FlagSet, args []string) []string {
	args = append([]string{}, args...)
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		if !strings.HasPrefix(args[i], "-") || args[i] == "-" {
			continue
		}
		text := strings.TrimPrefix(strings.TrimLeft(args[i], "-"), "test.")
		name, _, hasValue := strings.Cut(text, "=")
		flag := flags.Lookup(name)
		args[i] = "--" + text
		if len(name) == 1 {
			flag = flags.ShorthandLookup(name)
			args[i] = "-" + text
		}
		if flag != nil && flag.NoOptDefVal == "" && !hasValue {
			i++
		}
	}
	return args
}

// parseArgs parses args into f, and returns the positional arguments.
func (f *testFlags) parseArgs(flags *pflag.FlagSet, args []string) (paths []string, err error) {
	if err := flags.Parse(normalizeLongFlags(flags, args)); err != nil {
		if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && invalid.GetFlag().Name == "parallel" && strings.Contains(invalid.GetValue(), "=") {
			return nil, fmt.Errorf("-p is the number of notebooks to run in parallel; to set a parameter, use --param %s", invalid.GetValue())
		}
		return nil, fmt.Errorf("%w; see gotestcell test --help", err)
	}
	if f.request.Parameters, err = parseParameters(f.parameters); err != nil {
		return nil, err
	}
	var forwardedFlags []string
	for _, name := range testingFlags {
		if flags.Changed(name) {
			forwardedFlags = append(forwardedFlags, "-"+name+"="+flags.Lookup(name).Value.String())
		}
	}
	parsed, _, err := testrunner.ParseFlags(forwardedFlags)
	f.request.Selection.Flags = parsed.Flags
	f.request.Selection.Fuzz.InputTimeout = f.request.Selection.Timeout
	f.request.Selection.Count = parsed.Count
	f.request.Selection.ShuffleSeed = parsed.ShuffleSeed
	workingDir, dirErr := os.Getwd()
	f.request.Selection.Cover.Packages = f.request.Selection.Cover.Packages.ResolveDirs(workingDir)
	return flags.Args(), errors.Join(err, dirErr, f.request.Selection.Validate(), f.parseShard(flags), f.checkFlagCombinations(flags))
}

func (f *testFlags) parseShard(flags *pflag.FlagSet) error {
	text, _ := flags.GetString("shard")
	shard, shards, _ := strings.Cut(text, "/")
	f.shard, _ = strconv.Atoi(shard)
	f.shardCount, _ = strconv.Atoi(shards)
	if f.shard < 1 || f.shard > f.shardCount || f.shardCount > 1<<20 {
		return fmt.Errorf("invalid value %q for --shard: expected i/n, with i from 1 to n", text)
	}
	return nil
}

func (f *testFlags) checkFlagCombinations(flags *pflag.FlagSet) error {
	for _, name := range []string{"cell", "file", "server", "session"} { // an empty value usually comes from an unset shell variable
		if flags.Changed(name) && flags.Lookup(name).Value.String() == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	for _, pair := range [][2]string{{"file", "cell"}, {"fuzztime", "fuzz"}, {"all-above", "cell"}, {"session", "server"}, {"server", "session"}, {"token", "server"}} {
		if flags.Changed(pair[0]) && !flags.Changed(pair[1]) {
			return fmt.Errorf("--%s requires --%s", pair[0], pair[1])
		}
	}
	for _, names := range [][]string{
		{"status", "param", "file", "all-above", "run", "skip", "race", "bench", "fuzz", "junit", "cover", "coverpkg", "coverprofile"},
		{"server", "param", "all-above", "skip", "short", "artifacts", "bench", "fuzz", "cover", "coverpkg", "coverprofile", "shard", "shuffle", "failfast"},
	} {
		for _, other := range names[1:] {
			if flags.Changed(names[0]) && flags.Changed(other) {
				return fmt.Errorf("--%s cannot be combined with --%s", names[0], other)
			}
		}
	}
	switch {
	case f.parallel < 1:
		return fmt.Errorf("invalid value %d for -p: expected at least 1", f.parallel)
	case f.live.Server != "" && f.request.Selection.Count > 1:
		return errors.New("--server cannot be combined with a --count above 1")
	case f.live.Server != "" && flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q: with --server, --session selects the notebook", flags.Arg(0))
	case f.live.Server != "" && f.request.Cell == "" && !f.status:
		return errors.New("--server requires --cell or --status")
	}
	return nil
}

func (f *testFlags) getFormat() report.Format {
	switch {
	case f.json:
		return report.JSON
	case f.verbose:
		return report.Verbose
	}
	return report.Brief
}

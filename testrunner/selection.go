package testrunner

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// Selection specifies which of a cell's tests run, and their flags. The zero value runs all tests and no
// benchmark.
type Selection struct {
	// Off runs no tests, and keeps the cell's last result.
	Off bool
	// Run, Skip and Bench are patterns, as in go test. A result that excludes tests is not stored.
	Run, Skip, Bench string
	// Timeout is the timeout of each test. Zero selects the notebook's setting.
	Timeout time.Duration
	// Flags are additional flags of package testing, such as "-test.benchtime=10x".
	Flags []string
	// Verbose prints the tests as go test -v does.
	Verbose bool
	// Fuzz selects the fuzz tests that get generated inputs in addition to their seeds.
	Fuzz  FuzzOptions
	Cover CoverOptions
	// Count is the number of runs of each test and benchmark. Zero means one.
	Count int
	// ShuffleSeed, if not nil, determines a random order of each cell's tests.
	ShuffleSeed *int64
	// FailFast starts no test after one has failed.
	FailFast bool
	// Race runs the tests with the race detector, in a second worker unless the notebook's own has it.
	Race bool
}

// ParseFlags parses the go test flags in args, with or without their "test." prefix, and returns the
// positional arguments.
func ParseFlags(args []string) (s Selection, rest []string, err error) {
	flags := flag.NewFlagSet("test", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	for _, prefix := range []string{"", "test."} {
		flags.StringVar(&s.Run, prefix+"run", "", "")
		flags.StringVar(&s.Skip, prefix+"skip", "", "")
		flags.StringVar(&s.Bench, prefix+"bench", "", "")
		flags.DurationVar(&s.Timeout, prefix+"timeout", 0, "")
		flags.BoolVar(&s.Verbose, prefix+"v", false, "")
		flags.BoolVar(&s.FailFast, prefix+"failfast", false, "")
		flags.BoolVar(&s.Race, prefix+"race", false, "")
		flags.BoolVar(&s.Cover.Enabled, prefix+"cover", false, "")
		flags.Func(prefix+"coverpkg", "", s.Cover.SetPackages)
		flags.Func(prefix+"coverprofile", "", s.Cover.setProfilePath)
		flags.Func(prefix+"count", "", s.setCount)
		flags.Func(prefix+"shuffle", "", s.setShuffleSeed)
		for name, define := range map[string]func(string, string, func(string) error){
			"benchtime": flags.Func, "benchmem": flags.BoolFunc, "short": flags.BoolFunc,
			"artifacts": flags.BoolFunc,
		} {
			define(prefix+name, "", func(value string) error {
				s.Flags = append(s.Flags, "-test."+name+"="+value)
				return nil
			})
		}
	}
	rest, err = ParseInterspersed(flags, args)
	if err != nil {
		return s, nil, err
	}
	return s, rest, s.Validate()
}

// ParseInterspersed parses the flags in args, which may follow positional arguments, and returns those.
func ParseInterspersed(flags *flag.FlagSet, args []string) (rest []string, err error) {
	for len(args) > 0 {
		if err := flags.Parse(args); err != nil {
			return nil, err
		}
		args = flags.Args()
		if len(args) > 0 {
			rest = append(rest, args[0])
			args = args[1:]
		}
	}
	return rest, nil
}

func (s *Selection) setCount(value string) error {
	count, err := strconv.Atoi(value)
	if err != nil || count < 1 {
		return errors.New("expected a positive integer")
	}
	s.Count = count
	return nil
}

func (s *Selection) setShuffleSeed(value string) error {
	switch value {
	case "off":
		s.ShuffleSeed = nil
	case "on":
		s.ShuffleSeed = new(time.Now().UnixNano())
	default:
		seed, err := strconv.ParseInt(value, 10, 64)
		if err != nil {
			return errors.New("expected on, off or an integer seed")
		}
		s.ShuffleSeed = &seed
	}
	return nil
}

// FormatShuffleSeed returns the line with which go test reports the seed, or "" if there is none.
func (s Selection) FormatShuffleSeed() string {
	if s.ShuffleSeed == nil {
		return ""
	}
	return fmt.Sprintf("-test.shuffle %d\n", *s.ShuffleSeed)
}

// scheduleCases yields cases in the order in which they run. As in go test, every iteration has the
// same order. Examples, doctests and fuzzing run once, and package testing repeats a benchmark.
func (s Selection) scheduleCases(cases []Case) iter.Seq[Case] {
	if s.ShuffleSeed != nil {
		cases = slices.Clone(cases)
		random := rand.New(rand.NewPCG(uint64(*s.ShuffleSeed), 0))
		random.Shuffle(len(cases), reflect.Swapper(cases))
	}
	return func(yield func(Case) bool) {
		for iteration := range max(s.Count, 1) {
			for _, c := range cases {
				runsOnce := c.Kind == Example || c.Kind == Doctest || c.Kind == Benchmark || c.SignatureError != "" || s.Fuzz.selectsCase(c)
				if (iteration == 0 || !runsOnce) && !yield(c) {
					return
				}
			}
		}
	}
}

// Validate rejects a negative Timeout, and an invalid pattern, on which package testing would exit the
// process.
func (s Selection) Validate() error {
	for _, pattern := range []string{s.Run, s.Skip, s.Bench, s.Fuzz.Pattern} {
		if pattern == "" {
			continue
		}
		for _, levels := range splitPattern(pattern) {
			for _, level := range levels {
				if _, err := regexp.Compile(level); err != nil {
					return fmt.Errorf("bad pattern %q: %w", pattern, err)
				}
			}
		}
	}
	if s.Timeout < 0 {
		return fmt.Errorf("the timeout %v is negative", s.Timeout)
	}
	return nil
}

// splitPattern splits pattern as go test does: into alternatives, and each alternative into one element
// per subtest level.
func splitPattern(pattern string) [][]string {
	alternatives := [][]string{nil}
	start := 0
	brackets := 0
	parens := 0
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '[':
			brackets++
		case c == ']':
			brackets = max(brackets-1, 0)
		case brackets > 0:
		case c == '(':
			parens++
		case c == ')':
			parens--
		case parens == 0 && (c == '/' || c == '|'):
			last := len(alternatives) - 1
			alternatives[last] = append(alternatives[last], pattern[start:i])
			start = i + 1
			if c == '|' {
				alternatives = append(alternatives, nil)
			}
		}
	}
	last := len(alternatives) - 1
	alternatives[last] = append(alternatives[last], pattern[start:])
	return alternatives
}

// matchesPattern reports whether pattern matches the top-level test name and, if requireAllSubtests is true, all
// its subtests.
func matchesPattern(pattern, name string, requireAllSubtests bool) bool {
	for _, levels := range splitPattern(pattern) {
		if ok, _ := regexp.MatchString(levels[0], name); ok && (!requireAllSubtests || len(levels) == 1) {
			return true
		}
	}
	return false
}

// SelectsName reports whether a top-level test of this name is selected.
func (s Selection) SelectsName(name string) bool {
	return matchesPattern(s.Run, name, false) && (s.Skip == "" || !matchesPattern(s.Skip, name, true))
}

// selectsCase reports whether c is selected. A benchmark with an invalid signature is selected as a test.
func (s Selection) selectsCase(c Case) bool {
	if c.Kind == Benchmark && c.SignatureError == "" {
		return s.Bench != "" && matchesPattern(s.Bench, c.Name, false)
	}
	return s.SelectsName(c.Name) || s.Fuzz.selectsCase(c)
}

// selectsAllSubtests reports whether c and all its subtests are selected.
func (s Selection) selectsAllSubtests(c Case) bool {
	return c.Kind == Benchmark || (matchesPattern(s.Run, c.Name, true) && (s.Skip == "" || !matchesPattern(s.Skip, c.Name, false)))
}

func (s Selection) getTestFlags(kind Kind) []string {
	flags := []string{"-test.v=test2json", "-test.run=" + s.Run, "-test.skip=" + s.Skip}
	if kind == Benchmark { // the batch repeats a test itself, so that each run has its own snapshot
		flags = []string{"-test.bench=" + s.Bench, "-test.count=" + strconv.Itoa(max(s.Count, 1))}
	}
	if s.FailFast {
		flags = append(flags, "-test.failfast")
	}
	return append(flags, s.Flags...)
}

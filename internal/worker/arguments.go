package worker

import (
	"context"
	"errors"
	"flag"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"gotestcell/internal/display/interop/bridge"
	"gotestcell/internal/wire"
	"gotestcell/internal/worker/taskgroup"
)

// commandLineState holds the arguments and flags of programs and of gonb's main cells. In gonb each
// such cell is a new process, which may redefine its flags and also has those of earlier cells.
type commandLineState struct {
	// mu guards the fields below.
	mu   sync.Mutex
	args []string
	// previousFlags are the flags of earlier cells. flag.CommandLine rejects a second definition, so
	// it holds them only while parsed is true.
	previousFlags map[string]*flag.Flag
	parsed        bool
	// inProgram is true while a cell with a func main runs.
	inProgram bool
}

var commandLine commandLineState

func (a *commandLineState) setArgs(_ context.Context, list []string) (wire.None, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.args = list
	os.Args = slices.Concat([]string{"main"}, list)
	return wire.None{}, nil
}

// beginCell prepares flag.CommandLine for a cell. Call end after the cell's statements.
func (a *commandLineState) beginCell(request wire.RunRequest) (end func()) {
	if request.IsProgram {
		a.resetCommandLine()
	}
	undefineFlags(request.Flags)
	bridge.BeginCell()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.inProgram = request.IsProgram
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.inProgram = false
		if a.parsed {
			a.parsed = false
			flag.CommandLine = newCommandLine()
		}
	}
}

// undefineFlags removes the flags in names, so that a cell can redefine them. A FlagSet has no delete
// operation, so the other flags are copied to a new one.
func undefineFlags(names []string) {
	if !slices.ContainsFunc(names, func(name string) bool { return flag.Lookup(name) != nil }) {
		return
	}
	flags := newCommandLine()
	flag.VisitAll(func(f *flag.Flag) {
		if !slices.Contains(names, f.Name) {
			flags.Var(f.Value, f.Name, f.Usage)
			flags.Lookup(f.Name).DefValue = f.DefValue
		}
	})
	flag.CommandLine = flags
}

func (a *commandLineState) resetCommandLine() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.previousFlags == nil {
		a.previousFlags = map[string]*flag.Flag{}
	}
	flag.VisitAll(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			a.previousFlags[f.Name] = f
		}
	})
	os.Args = slices.Concat([]string{"main"}, a.args)
	flag.CommandLine = newCommandLine()
}

// newCommandLine returns a FlagSet whose parse errors exit the cell instead of the process.
func newCommandLine() *flag.FlagSet {
	flags := flag.NewFlagSet("main", flag.ExitOnError)
	flags.Usage = func() {
		flag.Usage()
		if slices.Contains(os.Args, "-h") || slices.Contains(os.Args, "-help") || slices.Contains(os.Args, "--help") {
			taskgroup.Exit(0)
		}
		taskgroup.Exit(2)
	}
	return flags
}

func (w *worker) parseFlags(ctx context.Context, _ wire.None) (wire.None, error) {
	a := &commandLine
	a.resetCommandLine()
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.previousFlags) == 0 && !slices.ContainsFunc(a.args, func(word string) bool { return strings.HasPrefix(word, "-") }) {
		return wire.None{}, flag.CommandLine.Parse(a.args)
	}
	errs := make(chan error, 1)
	w.runSupervised(ctx, flagGroupID, false, func(*execution) { errs <- a.parseArgs() })
	err := errors.New("the Set method of a flag did not return")
	if len(errs) > 0 {
		err = <-errs
	}
	a.parsed = err == nil
	if !a.parsed {
		flag.CommandLine = newCommandLine()
	}
	return wire.None{}, err
}

// parseWithPreviousFlags replaces flag.Parse. A program receives the flags of earlier cells only
// now, so that it can first define its own with the same names.
func (a *commandLineState) parseWithPreviousFlags() {
	var inherited map[string]*flag.Flag
	a.mu.Lock()
	if a.inProgram {
		inherited = maps.Clone(a.previousFlags)
	}
	a.mu.Unlock()
	defineFlags(inherited)
	flag.Parse()
}

// defineFlags adds to flag.CommandLine those of flags that it lacks, with their default values.
func defineFlags(flags map[string]*flag.Flag) {
	for name, f := range flags {
		if flag.Lookup(name) != nil {
			continue
		}
		if _, standard := f.Value.(flag.Getter); standard { // a custom flag may accumulate its values
			_ = f.Value.Set(f.DefValue)
		}
		flag.Var(f.Value, name, f.Usage)
		flag.Lookup(name).DefValue = f.DefValue
	}
}

func (a *commandLineState) parseArgs() error {
	flags := flag.CommandLine
	usage := flag.CommandLine.Usage
	defineFlags(a.previousFlags)
	flags.Init("main", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Usage = func() {}
	defer func() {
		flags.Init("main", flag.ExitOnError)
		flags.SetOutput(nil)
		flags.Usage = usage
	}()
	return flags.Parse(a.args)
}

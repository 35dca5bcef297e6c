package wire

import "time"

// The operations of inspection and of the IPython and gonb magics.
const (
	// FormatValues returns the value of each variable as text, or the reason why it is unavailable.
	FormatValues Op[Selection, []string] = "format values"
	// MeasureSizes returns the size of each variable in bytes, or -1 if it is unknown.
	MeasureSizes Op[Selection, []int64] = "measure sizes"
	// ListMapKeys returns the first string keys of a map that have a prefix, in sorted order.
	ListMapKeys Op[MapKeysRequest, []string] = "list map keys"
	// TimeLoop benchmarks a variable of type func(n int), which runs n iterations.
	TimeLoop Op[TimeRequest, Timing] = "time loop"
	// SetArguments sets os.Args[1:] for programs.
	SetArguments Op[[]string, None] = "set arguments"
	// ParseFlags parses those arguments with the flags that cells have defined.
	ParseFlags Op[None, None] = "parse flags"
)

// Selection lists Variables to inspect, and the Concurrent ones that running goroutines may write.
type Selection struct{ Variables, Concurrent []Variable }

// MapKeysRequest names a map by a variable, and the field names and string keys that select it there.
// Concurrent is as in Selection.
type MapKeysRequest struct {
	Root       Variable
	Path       []string
	Prefix     string
	Concurrent []Variable
}

// ProcessorTime is CPU time in user mode and in kernel mode.
type ProcessorTime struct{ User, System time.Duration }

// Elapsed is the wall time and the worker's CPU time over an interval.
type Elapsed struct{ Wall, User, System time.Duration }

// TimeRequest describes a benchmark. If Loops or Runs is 0, the worker chooses it.
type TimeRequest struct {
	Loop        Variable
	Loops, Runs int
}

// Timing is a measurement, or the fault that ended it.
type Timing struct {
	Fault *Fault
	Loops int
	Runs  []time.Duration
	// Bytes and Allocations are totals over all runs.
	Bytes, Allocations uint64
}

package wire

import "time"

// The operations of cell tests.
const (
	// RunTest runs one loaded test function. Its output is written to the worker's streams.
	RunTest Op[TestRequest, TestOutcome] = "run test"
	// StopTests stops the goroutines of the tests that ran with KeepsGoroutines, or retains them.
	StopTests Op[None, None] = "stop tests"
	// ReportAssertion notifies the kernel of an assert that failed outside a test, even if its panic is recovered.
	ReportAssertion Op[Fault, None] = "report assertion"
)

// TestGroupID is the id of the task group of the most recent test.
const TestGroupID = -4

// TestRequest identifies a function whose parameter is a *testing.T, F or B, a ShowFunc, or absent.
type TestRequest struct {
	Name, Symbol string
	// Bare calls the function directly instead of through package testing, as for an example.
	Bare    bool
	Timeout time.Duration
	// Flags are those of package testing, such as "-test.run=x".
	Flags []string
	// RunID identifies this run in a LateFailure.
	RunID int
	// KeepsGoroutines lets the test's goroutines and timers run until StopTests, as under go test.
	KeepsGoroutines bool
	// AwaitsGoroutines delays the stop of a passed test's goroutines, because one can still fail it.
	// AwaitsTimers does so even if no goroutine is running, because a timer may be pending.
	AwaitsGoroutines, AwaitsTimers bool
	// FailsExplicitly is false if they can fail the test only by a run-time panic.
	FailsExplicitly bool
	// RetentionKey, if not empty, lets them continue after that delay, until Timeout has elapsed or a test
	// with the same key runs. It has no effect if the test leaves a resource open.
	RetentionKey string
	// Fuzz, if not nil, generates inputs for a fuzz test. The outcome then has only its field Fuzz.
	Fuzz *FuzzRequest
}

// LateFailure is a failure of a test that had already passed.
type LateFailure struct {
	RunID int
	// Output is the text that the test logged after its end.
	Output string
	Faults []TestFault
}

// ShowFunc is the parameter of a doctest, which calls it with the values of each step.
type ShowFunc = func(values ...any)

// StepEnd is printed to standard output after each step of a doctest.
const StepEnd = "\x16step\n"

// TestOutcome is the result of a top-level test.
type TestOutcome struct {
	Failed, Skipped, TimedOut bool
	Duration                  time.Duration
	Faults                    []TestFault
	// StepValues has an entry for each doctest step that completed.
	StepValues []StepValue
	// Abandoned is true if the test was stopped and is still inside a library call.
	Abandoned bool
	// StoppedGoroutine is true if a goroutine that could still fail the test had to be stopped.
	StoppedGoroutine bool
	Fuzz             FuzzOutcome
}

// TestFault is a fault in the test or subtest of this name.
type TestFault struct {
	Test string
	Fault
}

// StepValue is the value of a doctest step, formatted as a cell's result and as fmt prints it.
type StepValue struct{ Result, Printed string }

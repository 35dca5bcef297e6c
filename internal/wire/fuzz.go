package wire

import "time"

// GetFuzzProgress returns the progress of the running RunTest request that has Fuzz, or zero.
const GetFuzzProgress Op[None, FuzzProgress] = "get fuzz progress"

// FuzzRequest makes a TestRequest generate inputs for its fuzz test.
type FuzzRequest struct {
	// Duration and InputCount limit the search. Zero is no limit.
	Duration   time.Duration
	InputCount int64
	// InputTimeout is the timeout of one input.
	InputTimeout time.Duration
	// InputWrites, if not nil, has the variables to restore after each input.
	InputWrites *SaveRequest
}

// FuzzProgress counts the inputs that have run, and those of them that are kept for their coverage.
type FuzzProgress struct{ InputCount, CorpusSize int64 }

// FuzzOutcome is the result of a FuzzRequest.
type FuzzOutcome struct {
	FuzzProgress
	// CorpusFile is the text of the failing input's corpus file. It is empty if no generated input failed.
	CorpusFile string
	// Directory is the absolute path of the fuzz test's seed corpus.
	Directory string
	// HasReachedLimit is true if the search ended because of Duration or InputCount.
	HasReachedLimit bool
	// InputTimedOut is true if the input failed by exceeding InputTimeout.
	InputTimedOut bool
}

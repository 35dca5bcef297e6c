// Package fuzz is a coverage-guided, in-process fuzzing engine.
//
// The engine mutates a random entry of its corpus, and adds the result to the corpus if it gives an
// edge a hit count that no earlier input did. It runs each new entry again to record the operands of
// its comparisons, and the mutator replaces one operand with the other where it occurs in the input
// (input-to-state correspondence). The first input that fails is minimized. The code under test
// provides the feedback through rt.CountEdge and rt.TraceOperand.
package fuzz

import (
	"math/bits"
	"reflect"
	"slices"
	"sync/atomic"

	"gotestcell/internal/rt"
)

// Input has one value for each fuzzed parameter. Its values are never modified.
type Input []any

// Engine searches for an input that fails. Only one can run at a time, since the counters are global.
type Engine struct {
	// Execute runs the fuzz target on values, whose byte slices it may modify, and reports whether that failed. It
	// may also run the inputs that NextInput returns, and then reports the result of the last one.
	Execute func(values []any) (failed bool)
	// ShouldStop is called before each input of the search, and ShouldStopMinimizing before each
	// input of the minimizer.
	ShouldStop, ShouldStopMinimizing func() bool
	// RandomSeed determines the sequence of mutations.
	RandomSeed uint64

	// InputCount and CorpusSize may be read while the engine runs.
	InputCount, CorpusSize atomic.Int64

	current, failure atomic.Pointer[Input]
	corpus           []corpusEntry
	mutator          mutator
	// previous is the latest generated input, with the comparisons of the entry that it derives from.
	previous corpusEntry
	// isSearching is true while Execute runs a mutated input for the first time.
	isSearching bool
	// hasNewCoverage is true if NextInput found that the current input reached a new bucket.
	hasNewCoverage bool
	// seenBuckets has, for each edge, one bit for each bucket of hit counts that an input has reached.
	seenBuckets [1 << 16]uint64
}

type corpusEntry struct {
	input       Input
	comparisons []comparison
}

// GetCurrentInput returns the input that is running or ran last, or nil if that is a seed. It may be
// called concurrently with Run.
func (e *Engine) GetCurrentInput() Input { return loadInput(&e.current) }

// GetFailure returns the smallest failing input so far, or nil. It may be called concurrently with Run.
func (e *Engine) GetFailure() Input { return loadInput(&e.failure) }

func loadInput(pointer *atomic.Pointer[Input]) Input {
	if input := pointer.Load(); input != nil {
		return *input
	}
	return nil
}

// Run searches until an input fails or ShouldStop returns true. A seed that fails ends the search
// without a failure, since it needs no saving. parameterTypes are the types of an input's values.
func (e *Engine) Run(parameterTypes []reflect.Type, seeds []Input) {
	rt.DrainEdges(func(uint16, uint8) {})
	for _, seed := range seeds {
		if e.ShouldStop() || e.executeInput(seed) || e.addToCorpus(seed) {
			return
		}
	}
	e.mutator = mutator{random: &random{e.RandomSeed}, scratch: make([]byte, 0, 2*maxValueBytes)}
	for !e.ShouldStop() {
		var input Input
		if len(e.corpus) == 0 {
			input = newZeroInput(parameterTypes)
		} else {
			input = *e.generateInput()
		}
		e.current.Store(&input)
		e.isSearching = len(e.corpus) > 0
		e.hasNewCoverage = len(e.corpus) == 0
		failed := e.executeInput(input)
		e.isSearching = false
		if !failed && (e.mergeCoverage() || e.hasNewCoverage) {
			failed = e.addToCorpus(e.GetCurrentInput())
		}
		if failed {
			e.minimizeFailure(e.GetCurrentInput())
			return
		}
	}
}

// NextInput may be called by Execute after an input has passed. It returns the values of another input,
// or nil if Execute must return.
func (e *Engine) NextInput() []any {
	if !e.isSearching {
		return nil
	}
	e.hasNewCoverage = e.mergeCoverage()
	if e.hasNewCoverage || e.ShouldStop() {
		return nil
	}
	input := e.generateInput()
	e.current.Store(input)
	return e.beginInput(*input)
}

func newZeroInput(parameterTypes []reflect.Type) (input Input) {
	for _, parameterType := range parameterTypes {
		input = append(input, reflect.Zero(parameterType).Interface())
	}
	return input
}

// generateInput mutates an entry of the corpus or, half the time, the previous input. Mutations thus
// accumulate, and each input costs only one.
func (e *Engine) generateInput() *Input {
	if e.previous.input == nil || e.mutator.random.IntN(2) == 0 {
		e.previous = *e.chooseEntry()
	}
	input := e.mutator.mutateInput(e.previous)
	e.previous.input = *input
	return input
}

// chooseEntry prefers recent entries, which tend to reach deeper code.
func (e *Engine) chooseEntry() *corpusEntry {
	const recentCount = 4
	random := e.mutator.random
	candidates := e.corpus
	if random.IntN(3) == 0 {
		candidates = candidates[max(0, len(candidates)-recentCount):]
	}
	return &candidates[random.IntN(len(candidates))]
}

// executeInput runs a copy of input, and reports whether it failed.
func (e *Engine) executeInput(input Input) bool { return e.Execute(e.beginInput(input)) }

// beginInput counts input, and returns its values with a copy of each byte slice, which the target may modify.
func (e *Engine) beginInput(input Input) []any {
	e.InputCount.Add(1)
	if !slices.ContainsFunc(input, isByteSlice) {
		return input
	}
	values := slices.Clone(input)
	for i, value := range values {
		if data, isBytes := value.([]byte); isBytes {
			values[i] = slices.Clip(append([]byte{}, data...))
		}
	}
	return values
}

func isByteSlice(value any) bool {
	_, isBytes := value.([]byte)
	return isBytes
}

// mergeCoverage resets the edge counters, and reports whether one had reached a new bucket.
func (e *Engine) mergeCoverage() (isNew bool) {
	// Small counts have a bucket each, so that every iteration of a loop that matches a prefix is progress.
	const exactCount = 32
	rt.DrainEdges(func(id uint16, count uint8) {
		bucket := int(count)
		if count > exactCount {
			bucket = exactCount + bits.Len8(count)
		}
		isNew = isNew || e.seenBuckets[id]&(1<<bucket) == 0
		e.seenBuckets[id] |= 1 << bucket
	})
	return isNew
}

// addToCorpus runs input again to record its comparisons, and reports whether that failed.
func (e *Engine) addToCorpus(input Input) (failed bool) {
	e.mergeCoverage()
	comparisons := traceComparisons(func() { failed = e.executeInput(input) })
	e.mergeCoverage()
	e.corpus = append(e.corpus, corpusEntry{input, comparisons})
	e.CorpusSize.Add(1)
	return failed
}

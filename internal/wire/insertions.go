package wire

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	// BeginInsertions precedes the run of a cell that calls packages outside the standard library. If a call of that run
	// is rejected as a duplicate, the worker retries it without what the cell's earlier runs inserted.
	BeginInsertions Op[InsertionRequest, None] = "begin insertions"
	// EndInsertions follows that run. It reports whether any run of the cell has inserted into a library's containers.
	EndInsertions Op[None, bool] = "end insertions"
)

// InsertionRequest specifies where a cell may fill a library's registry.
type InsertionRequest struct {
	// CellKey is equal in all runs of one cell.
	CellKey string
	// Packages are the import paths of the packages whose state it can write.
	Packages []string
	// Variables are those of the notebook through which it can write.
	Variables []Variable
}

var getDuplicatePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)regist|already|\bdup|twice|\bexists|existing|redefin|conflict|(only|more than) once|multiple (calls|def)|in use|taken`)
})

// MayBeDuplicate reports whether f is a panic whose message, or a function on whose stack, suggests a rejected registration.
func (f *Fault) MayBeDuplicate() bool { return f.matchesPanic(getDuplicatePattern().MatchString) }

// NamesRegistration is like MayBeDuplicate, but accepts only a form of the word "register".
func (f *Fault) NamesRegistration() bool {
	return f.matchesPanic(func(text string) bool { return strings.Contains(strings.ToLower(text), "regist") })
}

func (f *Fault) matchesPanic(matches func(text string) bool) bool {
	if f.Kind != Panic || strings.HasPrefix(f.Message, "runtime error") {
		return false
	}
	return matches(f.Message) || slices.ContainsFunc(f.Frames, func(frame Frame) bool {
		isLibrary := !strings.HasPrefix(frame.Function, "main.") && !strings.HasPrefix(frame.Function, "gotestcell/")
		return isLibrary && matches(frame.Function[strings.LastIndex(frame.Function, ".")+1:])
	})
}

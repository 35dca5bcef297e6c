package dataflow

import (
	"slices"

	"gotestcell/internal/history"
)

// Dependent is an execution in a forward slice.
type Dependent struct {
	*history.Execution
	// Via is the first resource that it read from the slice.
	Via history.Resource
}

// Dependents returns those of candidates that read, directly or transitively, what an execution in
// changed wrote. candidates must be in order of execution, as Log.Executions is.
func Dependents(candidates []*history.Execution, changed ...*history.Execution) []Dependent {
	return findDependents(candidates, changed, func(history.Read) bool { return true })
}

// findDependents is Dependents over the edges that follows selects.
func findDependents(candidates, changed []*history.Execution, follows func(history.Read) bool) []Dependent {
	if len(changed) == 0 {
		return nil
	}
	isAffected := map[*history.Execution]bool{}
	for _, execution := range changed {
		isAffected[execution] = true
	}
	// Every writer in a chain precedes the reader, so a memoized value is final.
	hasAffectedWriter := newChainFold(func(version *history.Version, earlier bool) bool {
		return earlier || isAffected[version.Writer]
	})
	var dependents []Dependent
	for _, execution := range candidates {
		if isAffected[execution] {
			continue
		}
		for _, read := range execution.Reads {
			if follows(read) && hasAffectedWriter.evaluate(read.Version) {
				isAffected[execution] = true
				dependents = append(dependents, Dependent{execution, read.Resource})
				break
			}
		}
	}
	return dependents
}

// chainFold is a memoized left fold over chains of versions. Chains share their tails, so
// evaluating it for every read in a log takes linear time.
type chainFold[T any] struct {
	combine func(version *history.Version, earlier T) T
	memo    map[*history.Version]T
}

func newChainFold[T any](combine func(version *history.Version, earlier T) T) chainFold[T] {
	return chainFold[T]{combine, map[*history.Version]T{}}
}

// evaluate folds the chain that ends at version, oldest first, starting from the zero value of T.
func (f chainFold[T]) evaluate(version *history.Version) T {
	var value T
	var unevaluated []*history.Version
	for ; version != nil; version = version.Previous {
		if memoized, found := f.memo[version]; found {
			value = memoized
			break
		}
		unevaluated = append(unevaluated, version)
	}
	for _, version := range slices.Backward(unevaluated) {
		value = f.combine(version, value)
		f.memo[version] = value
	}
	return value
}

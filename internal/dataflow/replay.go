package dataflow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/history"
	"gotestcell/internal/wire"
)

// Replay is the plan for rebuilding a session's state in a new worker. Every execution in the log
// is type-checked again to restore its declarations, but only the needed ones run statements.
type Replay struct {
	// Executions are those to pass through the pipeline, in order.
	Executions []*history.Execution
	// Conflicts are the executions in the slice that must not run again, in order.
	Conflicts []Conflict

	tracker *Tracker
	// needed is the slice of the current state. abandoned is the part of it that is not run.
	needed, abandoned map[*history.Execution]bool
	// isRead holds the versions that some execution reads.
	isRead map[*history.Version]bool
	// variables are those to rebuild.
	variables []*check.Def
	// isCopy is true if the new worker belongs to another session than the tracker.
	isCopy bool
}

// Conflict is an execution that a replay skips because of a file.
type Conflict struct {
	*history.Execution
	// Reason names the file.
	Reason string
}

// PlanReplay slices the log from the bound variables and the process state. previous is the last
// replay since the log was reset, or nil; the variables that it failed to declare are roots too.
func (t *Tracker) PlanReplay(previous *Replay) *Replay {
	replay := &Replay{tracker: t, Executions: t.log.Executions()}
	replay.variables = listVariables(t.session.Namespace())
	if previous != nil {
		for _, def := range previous.variables {
			if t.session.Namespace().Get(def.Key) == nil {
				replay.variables = append(replay.variables, def)
			}
		}
	}

	slice := newClosure(isReplayedRead)
	for _, def := range replay.variables {
		for _, version := range t.log.StorageVersions(def.Storage.ID) {
			slice.addVersion(version)
		}
	}
	for _, execution := range t.log.Executions() {
		if changesProcessState(execution) {
			slice.addExecution(execution)
		}
	}
	replay.completePlan(slice)
	return replay
}

// completePlan makes the closure of slice the needed executions, and abandons those with a conflict.
func (r *Replay) completePlan(slice *closure) {
	r.isRead = map[*history.Version]bool{}
	for _, execution := range r.Executions {
		for _, read := range execution.Reads {
			r.isRead[read.Version] = true
		}
	}
	slice.expand()
	r.needed = slice.members
	r.abandoned = map[*history.Execution]bool{}

	var skipped []*history.Execution
	for _, execution := range slice.listMembers() {
		if reason := r.tracker.findFileConflict(execution); reason != "" {
			r.Conflicts = append(r.Conflicts, Conflict{execution, reason})
			skipped = append(skipped, execution)
		}
	}
	r.Abandon(skipped...)
}

func listVariables(namespace *check.Namespace) []*check.Def {
	return slices.DeleteFunc(namespace.ListDefs(), func(def *check.Def) bool {
		return def.Kind != check.Var || def.Key == check.LastResult
	})
}

// isReplayedRead reports whether a replay must run the writer of read before the reader. It need
// not for a declaration, which it restores anyway, nor for a file that still exists.
func isReplayedRead(read history.Read) bool {
	if read.Kind == history.File {
		return wire.StampFile(read.Name) == ""
	}
	return read.Def == nil
}

// changesProcessState reports whether the statements of execution write state that a later cell
// can read without naming a variable.
func changesProcessState(execution *history.Execution) bool {
	changedEnvironment := changesEnvironment(execution)
	return slices.ContainsFunc(execution.Writes, func(version *history.Version) bool {
		if version.Kind != history.PackageState || version.Name == string(libmodel.Stdin) {
			return false
		}
		// Every call into a module is assumed to write its state. That alone does not justify repeating it.
		isLocalPackage := func(input history.Input) bool {
			return input.ResourceKind == history.LocalPackage && input.Path == version.Name
		}
		return version.IsExplicit || changedEnvironment || history.IsStandardState(version.Name) || slices.ContainsFunc(execution.Inputs, isLocalPackage)
	})
}

func changesEnvironment(execution *history.Execution) bool {
	return slices.ContainsFunc(execution.Writes, func(version *history.Version) bool { return version.Kind == history.EnvironmentVariable })
}

// findFileConflict returns why running execution again would lose or duplicate data in a file, or
// compute other values from a file that the notebook has overwritten. Otherwise it returns "".
func (t *Tracker) findFileConflict(execution *history.Execution) string {
	directory := t.environment[workingDirectory]
	for _, write := range execution.FileWrites {
		if !t.isRepeatable(write) {
			return "it could overwrite, remove or duplicate data in " + shortenPath(directory, write.Path)
		}
	}
	removesFiles := execution.OutputNames != nil && execution.OutputNames.Removes
	for _, input := range execution.Inputs {
		if input.ResourceKind != history.File {
			continue
		}
		current := t.log.CurrentVersion(input.Resource())
		wasOverwritten := current != nil && current.Writer.Index > execution.Index
		if (!wasOverwritten && !removesFiles) || !t.hasChanged(input, nil) || wire.StampFile(input.Path) == "" {
			continue
		}
		path := shortenPath(directory, input.Path)
		if wasOverwritten {
			return fmt.Sprintf("it read %s, which %s modified afterward", path, current.Writer.Label())
		}
		return "it removes files, and " + path + " has changed since"
	}
	return ""
}

// IsNeeded reports whether the replay runs the statements of execution.
func (r *Replay) IsNeeded(execution *history.Execution) bool {
	return r.needed[execution] && !r.abandoned[execution]
}

// IsOmitted reports whether execution is a testcell that need not even be type-checked, because it
// is not needed and no later execution refers to what it left.
func (r *Replay) IsOmitted(execution *history.Execution) bool {
	if r.IsNeeded(execution) || !execution.IsIsolated() || execution.HasProcessMagic {
		return false
	}
	return !slices.ContainsFunc(execution.Writes, func(version *history.Version) bool {
		return version.IsDeclaration && (version.Name != check.LastResult || r.isRead[version])
	})
}

// Abandon removes the needed ones among executions, and their dependents, from the replay.
func (r *Replay) Abandon(executions ...*history.Execution) {
	executions = slices.DeleteFunc(slices.Clone(executions), func(execution *history.Execution) bool { return !r.needed[execution] })
	for _, execution := range executions {
		r.abandoned[execution] = true
	}
	for _, dependent := range findDependents(r.Executions, executions, isReplayedRead) {
		r.abandoned[dependent.Execution] = true
	}
}

// ListIncomplete returns the variables that the replay did not rebuild in namespace. invalid are bound to
// a zero or partial value, and undeclared are not bound. Call it once, after the last execution.
func (r *Replay) ListIncomplete(namespace *check.Namespace) (invalid, undeclared []*check.Def) {
	hasSkippedWriter := newChainFold(func(version *history.Version, earlier bool) bool {
		return earlier || !r.IsNeeded(version.Writer)
	})
	for _, def := range listVariables(namespace) {
		versions := r.tracker.log.StorageVersions(def.Storage.ID)
		if len(versions) == 0 || slices.ContainsFunc(versions, hasSkippedWriter.evaluate) {
			invalid = append(invalid, def)
		}
	}
	r.variables = slices.DeleteFunc(r.variables, func(def *check.Def) bool { return namespace.Get(def.Key) != nil })
	return invalid, r.variables
}

// Run calls run, which runs execution again, and updates the fingerprints of its inputs. If the run
// gives other content to a file that execution replaced, or fails halfway through one, Run restores
// the file and returns its path in restored.
func (r *Replay) Run(ctx context.Context, execution *history.Execution, run func()) (restored []string, err error) {
	tracker := r.tracker
	isNeeded := r.IsNeeded(execution)
	backups := map[string][]byte{}
	for _, write := range execution.FileWrites {
		if !isNeeded || !write.Replaces {
			continue
		}
		content, err := os.ReadFile(write.Path)
		if err == nil {
			backups[write.Path] = content
		} else if !errors.Is(err, os.ErrNotExist) {
			return nil, fmt.Errorf("cannot back up a file that %s writes: %w", execution.Label(), err)
		}
	}

	run()

	for path, backup := range backups {
		if content, readErr := os.ReadFile(path); readErr != nil || !bytes.Equal(content, backup) {
			err = errors.Join(err, os.WriteFile(path, backup, 0o666))
			restored = append(restored, shortenPath(tracker.environment[workingDirectory], path))
		}
	}
	slices.Sort(restored)
	if !r.isCopy && (isNeeded || execution.HasProcessMagic) {
		tracker.refreshInputs(ctx, execution, isNeeded)
	}
	return restored, err
}

// refreshInputs drains the worker's access log after execution was replayed, so that the accesses
// are not attributed to the %replay cell. If ranStatements is true, the inputs that were read again
// get their new fingerprints.
func (t *Tracker) refreshInputs(ctx context.Context, execution *history.Execution, ranStatements bool) {
	observed, _ := t.collectAccesses(ctx, nil)
	if !ranStatements {
		return
	}
	byResource := map[history.Resource]history.Input{}
	for _, input := range observed {
		byResource[input.Resource()] = input
	}
	for i, input := range execution.Inputs {
		if current, found := byResource[input.Resource()]; found {
			execution.Inputs[i] = current
		} else if input.ResourceKind == history.LocalPackage || input.ResourceKind == history.Module {
			execution.Inputs[i] = t.newPackageInput(input.Path)
		}
	}
}

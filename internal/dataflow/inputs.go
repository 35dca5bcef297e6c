package dataflow

import (
	"context"
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"gotestcell/internal/analysis/libmodel"
	"gotestcell/internal/fingerprint"
	"gotestcell/internal/history"
	"gotestcell/internal/symbol"
	"gotestcell/internal/wire"
)

// These pseudo-variables identify the whole environment and the working directory. The name of a
// real environment variable cannot start with "=".
const (
	wholeEnvironment = wire.WholeEnvironment
	workingDirectory = "=directory"
)

// maxHashedBytes limits the file content that is hashed for one observation. Further files get a
// fingerprint.Stamp.
const maxHashedBytes = 64 << 20

// Observe adds to execution the files and environment variables that the worker has accessed since
// the last observation, and resolves its //testcell:input directives.
func (t *Tracker) Observe(ctx context.Context, execution *history.Execution) {
	inputs, fileWrites := t.collectAccesses(ctx, execution)
	// A segment that starts before the first observation has no fingerprint for a pseudo-variable.
	for i, input := range execution.Inputs {
		if isPseudoVariable(input) && input.Fingerprint == fingerprint.Missing {
			execution.Inputs[i] = t.newEnvironmentInput(input.Path)
		}
	}
	execution.Inputs = append(execution.Inputs, inputs...)
	for _, input := range inputs {
		t.log.AddExternalRead(execution, input.Resource(), history.Executed)
	}
	for _, write := range fileWrites {
		switch {
		case write.IsArgument:
			t.commandWriters[write.Path] = execution
			t.recordFirstAccess(write.Path, write.StampBefore == "")
		case write.IsTemporary:
			t.recordFirstAccess(write.Path, true)
		// The worker cannot see the flags of os.OpenFile, but the source may show that they are read-only.
		case write.Replaces || execution.OutputNames != nil || wire.StampFile(write.Path) != write.StampBefore:
			t.recordFileWrite(execution, write)
		}
		if write.HasHandle {
			execution.CreatedPaths = append(execution.CreatedPaths, write.Path)
		}
	}
	execution.DeclaredInputs, _ = t.resolveDeclaredInputs(execution.Code)
}

// AddSourceFile records that execution runs the code in the file at path, as %load and %run do.
func (t *Tracker) AddSourceFile(execution *history.Execution, path string) {
	kind := fingerprint.Source
	if strings.EqualFold(filepath.Ext(path), ".ipynb") {
		kind = fingerprint.Content
	}
	execution.SourceFiles = append(execution.SourceFiles, t.newFileInput(path, kind))
}

func isPseudoVariable(input history.Input) bool {
	return input.ResourceKind == history.EnvironmentVariable && strings.HasPrefix(input.Path, "=")
}

// ObserveTests returns the inputs of the tests that ran since the last observation. They include
// testFile, even if it does not exist, and the declared inputs in its text, testSource.
func (t *Tracker) ObserveTests(ctx context.Context, testFile *fingerprint.File, testSource string) []history.Input {
	t.detectModTime(testSource)
	inputs, _ := t.collectAccesses(ctx, nil)
	inputs = slices.DeleteFunc(inputs, func(input history.Input) bool {
		return input.ResourceKind == history.File && input.Fingerprint == fingerprint.Missing && isInRemovedTempDir(input.Path)
	})
	readsFiles := slices.ContainsFunc(inputs, func(input history.Input) bool {
		return input.ResourceKind == history.File && input.Path != os.TempDir()
	})
	if readsFiles {
		inputs = append(inputs, t.newEnvironmentInput(workingDirectory))
	}
	if testFile != nil {
		inputs = append(inputs, history.Input{ResourceKind: history.File, File: *testFile})
	}
	declared, _ := t.resolveDeclaredInputs(testSource)
	return append(inputs, declared...)
}

// TakeLateFailures returns the failures of ended tests that were observed since the last call.
func (t *Tracker) TakeLateFailures() []wire.LateFailure {
	failures := t.lateFailures
	t.lateFailures = nil
	return failures
}

var testTempDirPattern = regexp.MustCompile(`^[/\\](Test|Fuzz|\w+_test)\w*\d`)

// isInRemovedTempDir reports whether path is in a directory that testing.T.TempDir created and removed.
func isInRemovedTempDir(path string) bool {
	relativePath, isInTempDir := strings.CutPrefix(path, filepath.Clean(os.TempDir()))
	directory := testTempDirPattern.FindString(relativePath)
	if !isInTempDir || directory == "" {
		return false
	}
	_, err := os.Stat(filepath.Join(os.TempDir(), directory))
	return err != nil
}

// FindUnresolvedInputs returns the paths of the //testcell:input directives in source that match no file.
func (t *Tracker) FindUnresolvedInputs(source string) []string {
	_, unresolved := t.resolveDeclaredInputs(source)
	return unresolved
}

func (t *Tracker) resolveDeclaredInputs(source string) (inputs []history.Input, unresolved []string) {
	for _, path := range fingerprint.FindDeclaredInputs(source) {
		input := t.newFileInput(t.resolvePath(path), fingerprint.Tree)
		inputs = append(inputs, input)
		if path == "" || input.Fingerprint == fingerprint.Missing {
			unresolved = append(unresolved, path)
		}
	}
	return inputs, unresolved
}

// resolvePath interprets path in the worker's working directory.
func (t *Tracker) resolvePath(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	directory, isObserved := t.environment[workingDirectory]
	if !isObserved {
		directory = t.session.Environment().Dir
	}
	return filepath.Join(directory, path)
}

// volatilePath matches the pseudo-files that are not tracked, because their content changes continuously.
var volatilePath = regexp.MustCompile(`^/(proc|sys|dev)/`)

// collectAccesses drains the worker's access log. It attributes changes of the environment to
// writer, unless that is nil.
func (t *Tracker) collectAccesses(ctx context.Context, writer *history.Execution) ([]history.Input, []wire.FileWrite) {
	worker := t.session.Worker()
	if (len(t.watches) == 0 && !worker.HasStarted()) || !worker.HasPendingReads() {
		return nil, nil
	}
	observation, err := worker.CollectReads(context.WithoutCancel(ctx), t.environmentHash)
	if err != nil {
		return nil, nil // the cell reports that the worker exited
	}
	t.updateEnvironment(observation, writer)
	t.lateFailures = append(t.lateFailures, observation.LateFailures...)

	var inputs []history.Input
	for _, name := range observation.Env {
		if name == "PWD" { // os.Getwd reads it
			name = workingDirectory
		}
		inputs = append(inputs, t.newEnvironmentInput(name))
	}
	remainingBytes := int64(maxHashedBytes)
	for _, read := range observation.Files {
		// A cell such as !rm -f a.txt must not become stale, and run again, when that file appears.
		if !volatilePath.MatchString(read.Path) && (!read.IsMissingArgument || writer == nil) {
			inputs = append(inputs, t.fingerprintRead(read, &remainingBytes))
			if t.readsModTime && read.Opened {
				inputs = append(inputs, t.newFileInput(read.Path, fingerprint.Stamp))
			}
			t.recordFirstAccess(read.Path, false)
		}
	}
	return inputs, slices.DeleteFunc(observation.Writes, func(write wire.FileWrite) bool { return volatilePath.MatchString(write.Path) })
}

func (t *Tracker) updateEnvironment(observation wire.Observation, writer *history.Execution) {
	previous := t.environment
	isFirst := t.environmentHash == ""
	recordWrite := func(name string) {
		if writer != nil {
			t.log.AddExternalWrite(writer, history.Resource{Kind: history.EnvironmentVariable, Name: name}, true)
		}
	}
	if !isFirst && previous[workingDirectory] != observation.Dir {
		recordWrite(workingDirectory)
	}
	if observation.EnvironHash != t.environmentHash {
		t.environment = parseEnvironment(observation.Environ)
		t.environmentHash = observation.EnvironHash
		for _, name := range slices.Concat(slices.Collect(maps.Keys(t.environment)), slices.Collect(maps.Keys(previous))) {
			// No cell sets the initial PWD: the worker starts in the notebook's directory.
			isImplicit := strings.HasPrefix(name, "=") || (isFirst && name == "PWD")
			if !isImplicit && hashEnvironmentVariable(t.environment, name) != hashEnvironmentVariable(previous, name) {
				recordWrite(name)
			}
		}
	}
	t.environment[workingDirectory] = observation.Dir
	t.environment[wholeEnvironment] = observation.EnvironHash
}

// fingerprintRead subtracts the size of the content that it hashes from remainingBytes.
func (t *Tracker) fingerprintRead(read wire.FileRead, remainingBytes *int64) history.Input {
	if read.IsLink {
		return t.newFileInput(read.Path, fingerprint.Link)
	}
	info, err := os.Stat(read.Path)
	isFile := err == nil && !info.IsDir()
	if !read.Opened && err == nil && info.IsDir() {
		return t.newFileInput(read.Path, fingerprint.Mode)
	}
	if !read.Opened || (isFile && info.Size() > min(*remainingBytes, fingerprint.MaxContentSize)) {
		return t.newFileInput(read.Path, fingerprint.Stamp)
	}
	input := t.newFileInput(read.Path, fingerprint.ContentAndMode)
	if isFile {
		*remainingBytes -= info.Size()
		if !read.At.IsZero() && info.ModTime().After(read.At) && info.ModTime().Before(time.Now()) {
			input.Fingerprint = "changed while the cell ran"
		}
	}
	return input
}

func parseEnvironment(entries []string) map[string]string {
	values := map[string]string{}
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	return values
}

func hashEnvironmentVariable(environment map[string]string, name string) string {
	value, isSet := environment[name]
	return fingerprint.HashEnv(value, isSet)
}

func (t *Tracker) newFileInput(path string, kind fingerprint.Kind) history.Input {
	return history.Input{ResourceKind: history.File, File: t.fileCache.Compute(path, kind)}
}

func (t *Tracker) newEnvironmentInput(name string) history.Input {
	return history.Input{ResourceKind: history.EnvironmentVariable, Path: name, Fingerprint: hashEnvironmentVariable(t.environment, name)}
}

func (t *Tracker) newPackageInput(importPath string) history.Input {
	workspace := t.session.Workspace()
	kind := history.LocalPackage
	if strings.Contains(workspace.SourceDir(importPath), "@v") {
		kind = history.Module
	}
	version := fmt.Sprint(workspace.ComputeFingerprint(importPath), workspace.ListChanged([]string{importPath}))
	return history.Input{ResourceKind: kind, Path: importPath, Fingerprint: version}
}

// newStateInput returns an input without a fingerprint. Only a recorded write invalidates it.
func newStateInput(name string) history.Input {
	return history.Input{ResourceKind: history.PackageState, Path: name}
}

// findPackageInputs returns the non-standard packages that the code under root uses, also through a registry, and the
// pseudo-variables that it reads without an entry in the worker's access log.
func (t *Tracker) findPackageInputs(info *types.Info, root ast.Node) []history.Input {
	var inputs []history.Input
	var usedPaths []string
	visited := map[*types.Package]bool{t.namespace.Package(): true}
	for node := range ast.Preorder(root) {
		ident, _ := node.(*ast.Ident)
		object := info.Uses[ident]
		if object == nil || object.Pkg() == nil {
			continue
		}
		importPath := symbol.Strip(object.Pkg().Path())
		inputs = append(inputs, t.findUnloggedInputs(object)...)
		if !visited[object.Pkg()] && !t.isStandardPackage(importPath) {
			inputs = append(inputs, t.newPackageInput(importPath))
		}
		if !visited[object.Pkg()] {
			usedPaths = append(usedPaths, importPath)
		}
		visited[object.Pkg()] = true
	}
	isUsed := func(importPath string) bool { return slices.Contains(usedPaths, importPath) }
	for _, importPath := range usedPaths {
		for _, registrant := range t.session.Effects().ListRegistrants(t.namespace, importPath, isUsed) {
			inputs = append(inputs, t.newPackageInput(registrant.ImportPath))
		}
	}
	return inputs
}

// findUnloggedInputs returns the pseudo-variables that a use of object reads. Package os logs only
// the reads of one named variable or path.
func (t *Tracker) findUnloggedInputs(object types.Object) []history.Input {
	function, isFunction := object.(*types.Func)
	if !isFunction || !libmodel.IsStandard(function.Pkg().Path()) {
		return nil
	}
	model := libmodel.Lookup(function)
	var inputs []history.Input
	if slices.Contains(model.Reads, libmodel.Environment) && libmodel.EnvironmentEnumerators.Contains(function) {
		inputs = append(inputs, t.newEnvironmentInput(wholeEnvironment))
	}
	if slices.Equal(model.Reads, []libmodel.State{libmodel.WorkingDirectory}) && model.Files == 0 && len(model.Writes) == 0 {
		inputs = append(inputs, t.newEnvironmentInput(workingDirectory))
	}
	return inputs
}

func (t *Tracker) isStandardPackage(importPath string) bool {
	isStandard, found := t.isStandard[importPath]
	if !found {
		workspace := t.session.Workspace()
		isStandard = workspace.ComputeFingerprint(importPath) == workspace.ComputeFingerprint("fmt")
		t.isStandard[importPath] = isStandard
	}
	return isStandard
}

// hasChanged reports whether the fingerprint of input differs now. Most cells have no test file, so
// a missing one is looked up in listings, unless that is nil, to avoid a system call for each.
func (t *Tracker) hasChanged(input history.Input, listings directoryListings) bool {
	switch input.ResourceKind {
	case history.PackageState:
		return input.Fingerprint != "" && t.digestPackage(input.Path) != input.Fingerprint
	case history.EnvironmentVariable:
		return hashEnvironmentVariable(t.environment, input.Path) != input.Fingerprint
	case history.LocalPackage, history.Module:
		return t.newPackageInput(input.Path) != input
	}
	isMissingTestFile := input.Kind == fingerprint.Source && input.Fingerprint == fingerprint.Missing
	if isMissingTestFile && listings != nil && !listings.mayContain(input.Path) {
		return false
	}
	return t.fileCache.HasChanged(input.File)
}

// directoryListings caches entry names by directory, in lower case, because a file system may ignore case.
type directoryListings map[string]map[string]bool

func (l directoryListings) mayContain(path string) bool {
	directory, name := filepath.Split(path)
	names := l[directory]
	if names == nil {
		names = map[string]bool{}
		l[directory] = names
		entries, _ := os.ReadDir(directory) // a missing directory has no entries
		for _, entry := range entries {
			names[strings.ToLower(entry.Name())] = true
		}
	}
	return names[strings.ToLower(name)]
}

func (t *Tracker) describeInput(input history.Input) string {
	switch {
	case input.ResourceKind == history.File:
		return "the file " + shortenPath(t.environment[workingDirectory], input.Path)
	case input.ResourceKind == history.PackageState:
		return "the state of " + symbol.Strip(input.Path)
	case input.ResourceKind != history.EnvironmentVariable:
		return "the package " + input.Path
	case input.Path == workingDirectory:
		return "the working directory"
	case input.Path == wholeEnvironment:
		return "the environment"
	}
	return "$" + input.Path
}

// shortenPath returns path relative to directory if it is inside that, and otherwise path.
func shortenPath(directory, path string) string {
	if relativePath, err := filepath.Rel(directory, path); err == nil && filepath.IsLocal(relativePath) {
		return filepath.ToSlash(relativePath)
	}
	return path
}

package dataflow

import (
	"cmp"
	"go/build"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"gotestcell/internal/analysis/check"
	"gotestcell/internal/analysis/effects"
	"gotestcell/internal/fingerprint"
	"gotestcell/internal/graph"
	"gotestcell/internal/history"
)

// Dependencies is the stored form of a Watch, which a CellIndex validates without a session. Its
// JSON encoding is part of version 1 of the result store.
type Dependencies struct {
	// Cells are the tested cell, and then the cells in its slice.
	Cells []CellVersion `json:"cells"`
	// Names are the identifiers through which a new cell could change the result.
	Names []string `json:"names,omitempty"`
	// KnownCellHashes identify the cells that contain one of Names and had already run, sorted.
	KnownCellHashes []string `json:"harmless,omitempty"`
	// Order is KnownCellHashes in the order of the notebook file.
	Order []string `json:"order,omitempty"`
	// Files have relative paths if they are inside the notebook's directory.
	Files []fingerprint.File `json:"files,omitempty"`
	// Env holds the hashes of the environment variables that no cell had set.
	Env map[string]string `json:"env,omitempty"`
	// Ambient is nil in a result of the first release.
	Ambient *Ambient `json:"ambient,omitempty"`
	// NotebookHash is CellIndex.HashNotebook if the result is from a batch run of all cells.
	NotebookHash string `json:"notebook,omitempty"`
}

// CellVersion identifies a cell by its ID, if it has one, and the hash of its source.
type CellVersion struct {
	ID   string `json:"id,omitempty"`
	Hash string `json:"hash"`
}

// Dependencies returns the stored form of the watch for a notebook in directory.
func (w *Watch) Dependencies(directory string) Dependencies {
	tracker := w.tracker
	indirect, indirectKeys := w.findIndirectSlice()
	result := Dependencies{Cells: w.listCellVersions(indirect), Env: map[string]string{}}
	for _, key := range tracker.addAccessPaths(slices.AppendSeq(indirectKeys, maps.Keys(w.names))) {
		if !strings.HasPrefix(key, testPrefix) {
			name, _, _ := strings.Cut(key, ".")
			result.Names = append(result.Names, name)
		}
	}
	slices.Sort(result.Names)
	ambient, sourceFiles := tracker.findAmbient(w.root, result.Names)
	result.Ambient = ambient
	for _, input := range sourceFiles {
		result.Files = append(result.Files, input.File)
	}
	for input := range w.inputs {
		switch input.ResourceKind {
		case history.File:
			result.Files = append(result.Files, input.File)
		case history.LocalPackage, history.Module:
			result.Names = append(result.Names, path.Base(input.Path)) // matches a %get line
			result.Files = append(result.Files, tracker.fingerprintPackage(input.Path, directory)...)
		case history.EnvironmentVariable:
			result.Names = append(result.Names, input.Path) // matches a %env line
			if tracker.log.CurrentVersion(input.Resource()) == nil && !isPseudoVariable(input) {
				result.Env[input.Path] = input.Fingerprint
			}
		}
	}
	for i, file := range result.Files {
		result.Files[i].Path = shortenPath(directory, file.Path)
	}
	slices.SortFunc(result.Files, func(a, b fingerprint.File) int { return cmp.Compare(a.Path, b.Path) })
	result.Files = slices.Compact(result.Files)
	slices.Sort(result.Names)
	result.Names = slices.Compact(result.Names)

	tracker.updateIdentifierIndex()
	knownHashes := map[string]bool{}
	for _, name := range result.Names {
		maps.Copy(knownHashes, tracker.hashesByIdentifier[name])
	}
	for _, cell := range ambient.Cells {
		knownHashes[cell.Hash] = true
	}
	for _, hash := range ambient.Skipped {
		knownHashes[hash] = true
	}
	knownHashes[w.root.Hash] = true
	result.KnownCellHashes = slices.Sorted(maps.Keys(knownHashes))
	return result
}

func (w *Watch) listCellVersions(indirect map[*history.Execution]bool) []CellVersion {
	upstream := map[CellVersion]bool{}
	for _, executions := range []map[*history.Execution]bool{w.slice.members, w.declarers, indirect} {
		for execution := range executions {
			latest := w.tracker.log.LatestOf(execution)
			if latest.CellID == "" || latest.CellID != w.root.CellID {
				upstream[CellVersion{latest.CellID, latest.Hash}] = true
			}
		}
	}
	sorted := slices.SortedFunc(maps.Keys(upstream), func(a, b CellVersion) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Hash, b.Hash))
	})
	return append([]CellVersion{{w.root.CellID, w.root.Hash}}, sorted...)
}

// IndexCell records that the cell with the source code does not invalidate the results that follow,
// because it has run or is not in their slice.
func (t *Tracker) IndexCell(code string) {
	hash := fingerprint.HashCell(code)
	t.unindexedCells[hash] = code
	if t.knownCells[hash] == nil {
		t.knownCells[hash] = &knownCell{CellVersion: CellVersion{Hash: hash}, code: code, isSkipped: true}
	}
}

// updateIdentifierIndex moves t.unindexedCells to t.hashesByIdentifier.
func (t *Tracker) updateIdentifierIndex() {
	for hash, code := range t.unindexedCells {
		for identifier := range fingerprint.FindIdentifiers(code) {
			if t.hashesByIdentifier[identifier] == nil {
				t.hashesByIdentifier[identifier] = map[string]bool{}
			}
			t.hashesByIdentifier[identifier][hash] = true
		}
	}
	clear(t.unindexedCells)
}

// addAccessPaths appends the keys through which a new cell could write the variables among keys:
// their aliases, and the functions and closures that refer to either.
func (t *Tracker) addAccessPaths(keys []string) []string {
	variables := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return len(t.log.VariableVersions(key)) == 0 })
	if len(variables) == 0 {
		return keys
	}
	aliases := t.log.FindAliases(variables)
	referrers := map[string][]string{}
	for def := range t.namespace.AllDefs() {
		if def.Kind == check.Var && def.Key != check.LastResult && aliases.Contains(def.Key) {
			variables = append(variables, def.Key)
		}
		for _, dependency := range slices.Concat(def.Dependencies(), t.listClosureReferences(def)) {
			referrers[dependency.Key] = append(referrers[dependency.Key], def.Key)
		}
	}
	return append(keys, graph.Reach(variables, func(key string) []string { return referrers[key] })...)
}

// listClosureReferences returns the names that a closure stored in the variable def can refer to.
func (t *Tracker) listClosureReferences(def *check.Def) []*check.Def {
	if def.Kind != check.Var || def.Object == nil || !effects.MayContainCallable(def.Object.Type()) {
		return nil
	}
	declaration := t.log.FindDeclaration(def)
	if declaration == nil {
		return nil
	}
	var references []*check.Def
	for _, read := range declaration.Writer.Reads {
		if read.Def != nil {
			references = append(references, read.Def.Def)
		}
	}
	return references
}

// fingerprintPackage returns the files that determine the package importPath: the go.mod nearest to
// directory, and the sources of the local packages that it imports, including itself.
func (t *Tracker) fingerprintPackage(importPath, directory string) []fingerprint.File {
	var files []fingerprint.File
	for ; ; directory = filepath.Dir(directory) {
		goMod := t.fileCache.Compute(filepath.Join(directory, "go.mod"), fingerprint.Content)
		files = append(files, goMod)
		if goMod.Fingerprint != fingerprint.Missing || directory == filepath.Dir(directory) {
			break
		}
	}
	workspace := t.session.Workspace()
	for _, dependency := range graph.Reach([]string{importPath}, workspace.ListImports) {
		if !t.isStandardPackage(dependency) && t.newPackageInput(dependency).ResourceKind == history.LocalPackage {
			sourceDirectory := workspace.SourceDir(dependency)
			files = append(files, t.fileCache.Compute(sourceDirectory, fingerprint.GoFiles))
			for _, pattern := range listSourcePatterns(sourceDirectory) {
				files = append(files, t.fileCache.Compute(filepath.Join(sourceDirectory, pattern), fingerprint.Tree))
			}
		}
	}
	return files
}

// listSourcePatterns returns the patterns of the files that the package in directory is built from,
// except pure Go. The comments of a cgo file are code.
func listSourcePatterns(directory string) []string {
	pkg, _ := build.ImportDir(directory, 0) // it returns what it could read
	patterns := slices.Concat(pkg.CgoFiles, pkg.CFiles, pkg.CXXFiles, pkg.HFiles, pkg.SFiles, pkg.SysoFiles)
	for _, pattern := range pkg.EmbedPatterns {
		patterns = append(patterns, strings.TrimPrefix(pattern, "all:"))
	}
	return patterns
}

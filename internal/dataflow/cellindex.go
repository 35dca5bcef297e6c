package dataflow

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gotestcell/internal/fingerprint"
	"gotestcell/internal/notebook"
	"gotestcell/internal/symbol"
)

// CellIndex holds the code cells of a notebook with their hashes, to validate stored Dependencies.
type CellIndex struct {
	cells     []*notebook.Cell
	hashes    []string
	indexByID map[string]int
	// summaries is parallel to cells, and is computed on first use.
	summaries []*cellSummary
	fileCache fingerprint.Cache
}

// NewCellIndex hashes the code cells of file.
func NewCellIndex(file *notebook.Notebook) *CellIndex {
	index := &CellIndex{indexByID: map[string]int{}}
	for _, cell := range file.Cells {
		if cell.Type != "code" {
			continue
		}
		if _, isDuplicate := index.indexByID[cell.ID]; !isDuplicate && cell.ID != "" {
			index.indexByID[cell.ID] = len(index.cells)
		}
		index.cells = append(index.cells, cell)
		index.hashes = append(index.hashes, fingerprint.HashCell(cell.Source))
	}
	return index
}

// findIndex returns the index of a cell, or -1. It falls back to the hash, because some front ends
// do not send the file's cell IDs.
func (x *CellIndex) findIndex(version CellVersion) int {
	if index, found := x.indexByID[version.ID]; found {
		return index
	}
	return slices.Index(x.hashes, version.Hash)
}

// FindTestedCell returns the cell whose result has dependencies, or nil.
func (x *CellIndex) FindTestedCell(dependencies Dependencies) *notebook.Cell {
	if index := x.findIndex(dependencies.Cells[0]); index >= 0 {
		return x.cells[index]
	}
	return nil
}

// FindEdit describes the first of versions that the notebook no longer has, or returns "".
// versions[0] is the tested cell.
func (x *CellIndex) FindEdit(versions []CellVersion) string {
	for i, version := range versions {
		switch index := x.findIndex(version); {
		case index >= 0 && x.hashes[index] == version.Hash:
		case i == 0:
			return "its source changed"
		case index >= 0:
			return "the source of cell " + formatCellName(x.cells[index]) + " changed"
		default:
			return "a cell that it depends on was modified or deleted"
		}
	}
	return ""
}

var generatedID = regexp.MustCompile(`^[[:xdigit:]-]{8,}$`)

// formatCellName returns the ID of cell if a user chose it, and otherwise its position.
func formatCellName(cell *notebook.Cell) string {
	if cell.ID == "" || generatedID.MatchString(cell.ID) {
		return strconv.Itoa(cell.Position)
	}
	return cell.ID
}

// OrderHashes returns the hashes of the cells, in notebook order, that are in sortedHashes.
func (x *CellIndex) OrderHashes(sortedHashes []string) []string {
	return filterHashes(x.hashes, sortedHashes)
}

func filterHashes(hashes, sortedHashes []string) []string {
	return slices.DeleteFunc(slices.Clone(hashes), func(hash string) bool { return !containsSorted(sortedHashes, hash) })
}

func containsSorted(sorted []string, value string) bool {
	_, found := slices.BinarySearch(sorted, value)
	return found
}

// wasReordered reports whether the known cells above the tested one are in a different order.
func (x *CellIndex) wasReordered(dependencies Dependencies) bool {
	current := x.OrderHashes(slices.Sorted(slices.Values(dependencies.Order)))
	stored := filterHashes(dependencies.Order, slices.Sorted(slices.Values(current)))
	takePrefix := func(hashes []string) []string { return hashes[:slices.Index(hashes, dependencies.Cells[0].Hash)+1] }
	return !slices.Equal(takePrefix(stored), takePrefix(current))
}

func (x *CellIndex) listSummaries() []*cellSummary {
	for _, cell := range x.cells[len(x.summaries):] {
		x.summaries = append(x.summaries, summarizeCell(cell.Source))
	}
	return x.summaries
}

// emptyCellHash is the hash of a cell that has at most comments.
var emptyCellHash = fingerprint.HashCell("")

// findInsertion describes a cell that was inserted, edited or moved so that it can write what the
// result read, or returns "".
func (x *CellIndex) findInsertion(dependencies Dependencies) string {
	testedIndex := x.findIndex(dependencies.Cells[0])
	for index := range testedIndex {
		if containsSorted(dependencies.KnownCellHashes, x.hashes[index]) || slices.Contains(x.cells[index].Tags, notebook.TagSkip) {
			continue
		}
		for _, name := range dependencies.Names {
			if x.listSummaries()[index].identifiers[name] {
				return "a new or edited cell above it uses " + name
			}
		}
		below := x.listSummaries()[index+1 : testedIndex+1]
		if x.hashes[index] != emptyCellHash && slices.ContainsFunc(below, func(cell *cellSummary) bool { return cell.isPositional(dependencies.Names) }) {
			return "cell " + formatCellName(x.cells[index]) + " is new or edited, and precedes %undo, %restore or a use of _"
		}
	}
	if x.wasReordered(dependencies) {
		return "a cell that it depends on was moved or copied"
	}
	return ""
}

// findAmbientChange describes a change of an ambient cell or of a tag, or returns "".
func (x *CellIndex) findAmbientChange(dependencies Dependencies) string {
	ambient := dependencies.Ambient
	if ambient == nil {
		return ""
	}
	if reason := x.FindEdit(slices.Concat(dependencies.Cells[:1], ambient.Cells)); reason != "" {
		return reason
	}
	isAmbient := newAmbientTest(x.listSummaries(), ambient.Names)
	hasRun := map[string]bool{}
	for _, version := range slices.Concat(dependencies.Cells, ambient.Cells) {
		hasRun[version.Hash] = true
	}
	testedIndex := x.findIndex(dependencies.Cells[0])
	tags := x.ListTags()
	for index, cell := range x.cells[:testedIndex+1] {
		hash := x.hashes[index]
		switch {
		case (hasRun[hash] || ambient.Tags[hash] != "") && tags[hash] != ambient.Tags[hash]:
			return "the tags of cell " + formatCellName(cell) + " changed"
		case hasRun[hash] || slices.Contains(ambient.Skipped, hash) || slices.Contains(cell.Tags, notebook.TagSkip):
		case isAmbient(x.summaries[index]):
			return "cell " + formatCellName(cell) + " is new or edited, and may write a file or set process state"
		}
	}
	return ""
}

// ListTags returns the value for Ambient.Tags.
func (x *CellIndex) ListTags() map[string]string {
	tags := map[string]string{}
	for index, cell := range x.cells {
		for _, tag := range []string{notebook.TagSkip, notebook.TagRaises} {
			if slices.Contains(cell.Tags, tag) {
				tags[x.hashes[index]] = strings.TrimSpace(tags[x.hashes[index]] + " " + tag)
			}
		}
	}
	return tags
}

// HashNotebook hashes the code and the tags of all cells.
func (x *CellIndex) HashNotebook() string {
	return symbol.Hash(append(slices.Clone(x.hashes), fmt.Sprint(x.ListTags()))...)
}

// FindCell returns the first cell whose source has hash, or nil.
func (x *CellIndex) FindCell(hash string) *notebook.Cell {
	if index := slices.Index(x.hashes, hash); index >= 0 {
		return x.cells[index]
	}
	return nil
}

// HasCell reports whether the notebook has a code cell with cellID.
func (x *CellIndex) HasCell(cellID string) bool {
	_, found := x.indexByID[cellID]
	return found
}

// FindStaleReason returns why a stored result of a notebook in directory is stale, or "".
func (x *CellIndex) FindStaleReason(dependencies Dependencies, directory string) string {
	if reason := x.FindEdit(dependencies.Cells); reason != "" {
		return reason
	}
	if reason := cmp.Or(x.findInsertion(dependencies), x.findAmbientChange(dependencies)); reason != "" {
		return reason
	}
	for _, file := range dependencies.Files {
		storedPath := file.Path
		if !filepath.IsAbs(storedPath) {
			file.Path = filepath.Join(directory, storedPath)
		}
		if x.fileCache.HasChanged(file) {
			return "the file " + storedPath + " changed"
		}
	}
	for _, name := range slices.Sorted(maps.Keys(dependencies.Env)) {
		if fingerprint.HashEnv(os.LookupEnv(name)) != dependencies.Env[name] {
			return "$" + name + " changed"
		}
	}
	return ""
}

package service

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/nbexec"
	"gotestcell/internal/notebook"
	"gotestcell/testrunner"
)

// CellInfo describes a cell of a notebook file.
type CellInfo struct {
	CellName
	Type   string   `json:"type"`
	Source string   `json:"source"`
	Tags   []string `json:"tags,omitempty"`
	// TestNames are the names of the tests in the cell and in its test file.
	TestNames []string `json:"test_names,omitempty"`
	// TestFile is relative to the notebook's directory, and empty if the cell has no test file.
	TestFile   string `json:"test_file,omitempty"`
	TestSource string `json:"test_source,omitempty"`
	// Result is the stored result, or nil.
	Result *testrunner.Result `json:"result,omitempty"`
	// CompileError is set if the cell does not compile, and no stored result reports that.
	CompileError string `json:"compile_error,omitempty"`
}

// ExpectsResult reports whether a run of the whole notebook gives the cell a result.
func (c CellInfo) ExpectsResult() bool {
	return c.Type == "code" && !slices.Contains(c.Tags, nbexec.TagSkip) && testrunner.ExpectsResult(c.Source, c.TestSource)
}

// Listing is a notebook's cells with their stored results.
type Listing struct {
	Cells []CellInfo `json:"cells"`
	// Warnings describe the files that were skipped.
	Warnings []string `json:"warnings,omitempty"`
}

// ListCells reads a notebook's cells, test files and stored results. It runs nothing.
func (s *Service) ListCells(ctx context.Context, notebookPath string) (Listing, error) {
	file, err := readNotebook(notebookPath)
	if err != nil {
		return Listing{}, err
	}
	listing := buildListing(file)
	return listing, s.addCompileErrors(ctx, file, listing.Cells, len(listing.Cells))
}

// GetCell returns the entry of ListCells for cell, which is an id or a position.
func (s *Service) GetCell(ctx context.Context, notebookPath, cell string) (CellInfo, error) {
	file, target, err := readCell(notebookPath, cell)
	if err != nil {
		return CellInfo{}, err
	}
	if _, err := readTestSource(file, target); err != nil {
		return CellInfo{}, Errorf(CodeUnreadable, "%w", err)
	}
	cells := buildListing(file).Cells
	err = s.addCompileErrors(ctx, file, cells, target.Position)
	return cells[target.Position-1], err
}

func buildListing(file *notebook.Notebook) Listing {
	listing := Listing{Cells: []CellInfo{}, Warnings: checkOrphanedTestFiles(file)}
	byID := map[string]int{}
	byTest := map[string]int{}
	for i, source := range file.Cells {
		cell, err := describeCell(file, source)
		if err != nil {
			listing.Warnings = append(listing.Warnings, err.Error())
		}
		listing.Cells = append(listing.Cells, cell)
		byID[cell.ID] = i
		byTest[testrunner.NewCellTest("", cell.Position, true, 0).Name] = i
		for _, name := range cell.TestNames {
			byTest[name] = i
		}
	}
	results, warning := testrunner.LoadStoredResults(file.Path)
	if warning != nil {
		listing.Warnings = append(listing.Warnings, warning.Error())
	}
	for _, result := range results {
		index, found := byID[result.CellID]
		if !found || result.CellID == "" {
			for _, test := range result.Tests { // without a matching cell id, match by test name
				index, found = byTest[test.Name]
				if found {
					break
				}
			}
		}
		if found {
			listing.Cells[index].Result = &result
		}
	}
	return listing
}

func describeCell(file *notebook.Notebook, source *notebook.Cell) (cell CellInfo, err error) {
	cell = CellInfo{CellName: CellName{source.ID, source.Position}, Type: source.Type, Source: source.Source, Tags: source.Tags}
	if cell.Type != "code" {
		return cell, nil
	}
	cell.TestSource, err = readTestSource(file, source)
	if cell.TestSource != "" {
		cell.TestFile = testrunner.GetTestFilePath(file.Path, cell.ID)
	}
	for _, test := range append(testrunner.ScanCases(cell.Source), testrunner.ScanCases(cell.TestSource)...) {
		cell.TestNames = append(cell.TestNames, test.Name)
	}
	return cell, err
}

func readTestSource(file *notebook.Notebook, cell *notebook.Cell) (string, error) {
	if cell.ID == "" {
		return "", nil
	}
	return testrunner.ReadTestFile(file.Path, cell.ID)
}

// getTestsDirectory returns the directory of a notebook's test files, relative to the notebook's directory.
func getTestsDirectory(notebookPath string) string {
	return path.Dir(testrunner.GetTestFilePath(notebookPath, ""))
}

// checkOrphanedTestFiles returns a warning for each test file that belongs to no code cell, and so does not run.
func checkOrphanedTestFiles(file *notebook.Notebook) (warnings []string) {
	expectedFiles := map[string]bool{}
	for _, cell := range file.Cells {
		if cell.Type == "code" {
			expectedFiles[testrunner.GetTestFilePath(file.Path, cell.ID)] = true
		}
	}
	dir := getTestsDirectory(file.Path)
	entries, _ := os.ReadDir(filepath.Join(filepath.Dir(file.Path), dir)) // most notebooks have none
	for _, entry := range entries {
		if name := path.Join(dir, entry.Name()); strings.HasSuffix(name, "_test.go") && !expectedFiles[name] {
			warnings = append(warnings, name+" is not run: the notebook has no code cell with that id")
		}
	}
	return warnings
}

// SetTests replaces the test file of a cell, named by its id or position. Blank source removes the file.
func SetTests(notebookPath, cell, source string) error {
	_, target, err := readCell(notebookPath, cell)
	switch {
	case err != nil:
		return err
	case target.ID == "":
		return Errorf(CodeBadRequest, "%s: %s has no unique id, which a test file's name requires: save the notebook as nbformat 4.5", notebookPath, nbexec.FormatCellName(target))
	case len(source) > parse.MaxBytes:
		return Errorf(CodeBadRequest, "the test source has %d bytes; the limit is %d", len(source), parse.MaxBytes)
	case !utf8.ValidString(source) || strings.Contains(source, "\x00"):
		return Errorf(CodeBadRequest, "the test source is not UTF-8 text")
	}
	return testrunner.WriteTestFile(notebookPath, target.ID, source)
}

func readNotebook(notebookPath string) (*notebook.Notebook, error) {
	file, err := notebook.Read(notebookPath)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, Errorf(CodeNotebookNotFound, "%w", err)
	case err != nil:
		return nil, Errorf(CodeUnreadable, "%w", err)
	case file.Language != "" && file.Language != "go":
		return nil, Errorf(CodeNotGo, "%s: the notebook's language is %s, not Go", notebookPath, file.Language)
	}
	return file, nil
}

// readCell reads a notebook, and returns the code cell whose id or position is name.
func readCell(notebookPath, name string) (*notebook.Notebook, *notebook.Cell, error) {
	file, err := readNotebook(notebookPath)
	if err != nil {
		return nil, nil, err
	}
	cell, err := file.Select(name)
	if err != nil {
		return nil, nil, Errorf(CodeCellNotFound, "%w", err)
	}
	if cell.Type != "code" {
		return nil, nil, Errorf(CodeBadRequest, "%s: %s is %s, and only code has tests", notebookPath, nbexec.FormatCellName(cell), cell.Type)
	}
	return file, cell, nil
}

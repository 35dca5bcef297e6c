package testrunner

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/fingerprint"
	"gotestcell/internal/history"
	"gotestcell/internal/lazyregexp"
	"gotestcell/internal/symbol"
	"gotestcell/internal/tempfile"
)

const testsDirectory = "_tests"

var validCellIDPattern = lazyregexp.New(`^[\w-]{1,64}$`)

// getCellFileName returns cellID if it is a valid nbformat id, and a name with its hash otherwise.
func getCellFileName(cellID string) string {
	if validCellIDPattern().MatchString(cellID) {
		return cellID
	}
	return "cell." + symbol.Hash(cellID)
}

// getNotebookDirName returns the name of a notebook's directory under _tests and .testcell.
func getNotebookDirName(notebook string) string {
	if name := strings.TrimSuffix(filepath.Base(notebook), ".ipynb"); notebook != "" && strings.Trim(name, ".") != "" {
		return name
	}
	return "_unnamed"
}

// GetTestFilePath returns the slash-separated path of a cell's test file, relative to the notebook's directory.
// For any cellID, the path is inside the notebook's directory under _tests.
func GetTestFilePath(notebook, cellID string) string {
	return path.Join(testsDirectory, getNotebookDirName(notebook), getCellFileName(cellID)+"_test.go")
}

// ReadTestFile returns the source of a cell's test file, or "" if there is none.
func ReadTestFile(notebook, cellID string) (string, error) {
	name := filepath.Join(filepath.Dir(notebook), GetTestFilePath(notebook, cellID))
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		return "", nil
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a regular file", name)
	case info.Size() > parse.MaxBytes:
		return "", fmt.Errorf("%s has %d bytes; the limit is %d", name, info.Size(), parse.MaxBytes)
	}
	text, err := os.ReadFile(name)
	return parse.NormalizeText(string(text)), err
}

// WriteTestFile writes a cell's test file, or removes it if source is blank. It follows no symbolic link
// out of the notebook's directory.
func WriteTestFile(notebook, cellID, source string) error {
	root, err := os.OpenRoot(filepath.Dir(notebook))
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	name := GetTestFilePath(notebook, cellID)
	if strings.TrimSpace(source) != "" {
		return tempfile.WriteAtomically(root, name, []byte(source))
	}
	if err := root.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// testFile is a cell's test file as one run read it. fingerprint is nil if the notebook has no path or the
// cell has no id.
type testFile struct {
	source      parse.Source
	fingerprint *fingerprint.File
	err         error
}

func (r *Runner) readTestFile(execution *history.Execution) testFile {
	return r.readTestFileOf(r.resolveCellID(execution))
}

func (r *Runner) readTestFileOf(cellID string) (file testFile) {
	if r.notebook == "" || cellID == "" {
		return file
	}
	name := GetTestFilePath(r.notebook, cellID)
	// The fingerprint is computed before the read, so that an edit in between makes the result stale.
	file.fingerprint = new(fingerprint.Compute(filepath.Join(r.store.dir, name), fingerprint.Source))
	text, err := ReadTestFile(r.notebook, cellID)
	file.source = parse.Source{Text: text, Code: text, Label: name}
	file.err = err
	return file
}

// findLineNumber returns the number of the first line of text that contains substring, or 1.
func findLineNumber(text, substring string) int {
	return 1 + strings.Count(text[:max(strings.Index(text, substring), 0)], "\n")
}

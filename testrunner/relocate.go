package testrunner

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gotestcell/internal/fingerprint"
	"gotestcell/internal/notebook"
)

var randomCellIDPattern = regexp.MustCompile(`^[[:xdigit:]-]{8,}$`)

// InheritTests gives file the test files and results that its cells have under the notebook's previous
// path, after a rename or a copy. The first of previousPaths that has any is used, and else a
// notebook name in the same directory whose cell IDs match.
//
// They are moved if the previous notebook no longer exists, and otherwise copied. They are copied only to
// a notebook that has no tests or results, so that a deleted test file does not return.
func InheritTests(file *notebook.Notebook, previousPaths ...string) error {
	ownDirectories := listTestDirectories(file.Path)
	for i, source := range slices.Concat(previousPaths, listSiblingNotebooks(file.Path)) {
		// After an explicit change of path, the session may already have stored its results.
		isInferred := i >= len(previousPaths)
		hasOwnTests := pathExists(ownDirectories[0]) || (isInferred && pathExists(ownDirectories[1]))
		// A kernel behind a gateway sees neither notebook.
		isRenamed := !pathExists(source) && pathExists(file.Path)
		if source == file.Path || (hasOwnTests && !isRenamed) {
			continue
		}
		cells, keyCount := findTestedCells(source, file)
		if len(cells) == 0 || (isInferred && !isLikelyOrigin(source, cells, keyCount)) {
			continue
		}
		var err error
		for _, cell := range cells {
			err = errors.Join(err, transferTestFile(source, file.Path, cell.ID, isRenamed), transferResult(source, file.Path, cell.ID, isRenamed))
		}
		if isRenamed {
			for _, directory := range listTestDirectories(source) {
				if entries, _ := os.ReadDir(directory); len(entries) == 0 {
					_ = os.Remove(directory) // it may not exist
				}
			}
		}
		return err
	}
	return nil
}

func pathExists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// listTestDirectories returns the directories of a notebook's test files and results.
func listTestDirectories(notebookPath string) []string {
	directory := filepath.Dir(notebookPath)
	name := getNotebookDirName(notebookPath)
	return []string{filepath.Join(directory, testsDirectory, name), filepath.Join(directory, fingerprint.StoreDirectory, name)}
}

// listSiblingNotebooks returns the paths of the notebooks, existing or not, that have test files or
// results in the directory of notebookPath.
func listSiblingNotebooks(notebookPath string) (paths []string) {
	for _, directory := range listTestDirectories(notebookPath) {
		entries, _ := os.ReadDir(filepath.Dir(directory)) // it may not exist
		for _, entry := range entries {
			sibling := filepath.Join(filepath.Dir(notebookPath), entry.Name()+".ipynb")
			if entry.IsDir() && !slices.Contains(paths, sibling) {
				paths = append(paths, sibling)
			}
		}
	}
	return paths
}

// findTestedCells returns the cells of file that have a test file or a result under the notebook path
// source, and the number of all cell IDs that do.
func findTestedCells(source string, file *notebook.Notebook) (cells []*notebook.Cell, keyCount int) {
	keys := map[string]bool{}
	for _, directory := range listTestDirectories(source) {
		entries, _ := os.ReadDir(directory) // it may not exist
		for _, entry := range entries {
			keys[strings.TrimSuffix(strings.TrimSuffix(entry.Name(), ".json"), "_test.go")] = true
		}
	}
	for _, cell := range file.Cells {
		if cell.ID != "" && keys[getCellFileName(cell.ID)] {
			cells = append(cells, cell)
		}
	}
	return cells, len(keys)
}

// isLikelyOrigin reports whether cells, whose IDs match those of the tests of source, come from that
// notebook. An ID that a user chose, such as "setup", can match by coincidence.
func isLikelyOrigin(source string, cells []*notebook.Cell, keyCount int) bool {
	if slices.ContainsFunc(cells, func(cell *notebook.Cell) bool { return randomCellIDPattern.MatchString(cell.ID) }) {
		return true
	}
	original, err := notebook.Read(source)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist) && len(cells) == keyCount
	}
	return !slices.ContainsFunc(cells, func(cell *notebook.Cell) bool {
		return !slices.ContainsFunc(original.Cells, func(other *notebook.Cell) bool { return other.ID == cell.ID && other.Source == cell.Source })
	})
}

// transferTestFile copies or moves a cell's test file between two notebook paths, unless the
// destination exists.
func transferTestFile(oldPath, newPath, cellID string, isMove bool) error {
	source, err := ReadTestFile(oldPath, cellID)
	existing, existingErr := ReadTestFile(newPath, cellID)
	if err := errors.Join(err, existingErr); err != nil || source == "" || existing != "" {
		return err
	}
	oldRoot, err := os.OpenRoot(filepath.Dir(oldPath))
	if err != nil {
		return err
	}
	defer func() { _ = oldRoot.Close() }()
	name := GetTestFilePath(oldPath, cellID)
	content, err := oldRoot.ReadFile(name)
	if err == nil {
		err = WriteTestFile(newPath, cellID, string(content))
	}
	if err == nil && isMove {
		err = oldRoot.Remove(name)
	}
	return err
}

// transferResult copies or moves a cell's stored result between two notebook paths, unless the
// destination exists.
func transferResult(oldPath, newPath, cellID string, isMove bool) error {
	oldStore := store{dir: filepath.Dir(oldPath), notebook: oldPath}
	newStore := store{dir: filepath.Dir(newPath), notebook: newPath}
	key := getCellFileName(cellID)
	entry, err := readStoredResult(oldStore.getPath(key))
	if err != nil {
		return nil // a missing or damaged result is recomputed by the next run
	}
	if !pathExists(newStore.getPath(key)) {
		oldName := GetTestFilePath(oldPath, cellID)
		newName := GetTestFilePath(newPath, cellID)
		for i, file := range entry.Dependencies.Files {
			if path.Clean(filepath.ToSlash(file.Path)) == oldName {
				entry.Dependencies.Files[i].Path = newName
			}
		}
		renameTestSource(entry.Tests, oldName, newName)
		if err := newStore.save(entry); err != nil {
			return err
		}
	}
	if isMove {
		oldStore.remove(key)
	}
	return nil
}

func renameTestSource(tests []Test, oldName, newName string) {
	for i := range tests {
		if tests[i].Position.Source == oldName {
			tests[i].Position.Source = newName
		}
		renameTestSource(tests[i].Subtests, oldName, newName)
	}
}

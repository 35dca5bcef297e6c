package testrunner

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"gotestcell/internal/dataflow"
	"gotestcell/internal/fingerprint"
	"gotestcell/internal/notebook"
	"gotestcell/internal/tempfile"
)

// StoreVersion is the version of the format of stored results.
const StoreVersion = 1

// storedResult is the content of one file in the store.
type storedResult struct {
	Version int `json:"version"`
	Result
	Dependencies dataflow.Dependencies `json:"basis"`
}

// store holds one file per tested cell. Files are replaced by an atomic rename, so two kernels need no
// lock.
type store struct {
	dir, notebook string
	// isReadOnly makes write and remove no-ops.
	isReadOnly bool
}

// DisableResultStorage leaves the stored results unchanged, for a run whose values differ from the notebook's source.
func (r *Runner) DisableResultStorage() { r.store.isReadOnly = true }

// getStoreKey returns the base name of the result's file: its cell ID, or else its first test name.
func (r *Result) getStoreKey() string {
	if r.CellID == "" && len(r.Tests) > 0 {
		return "test." + getCellFileName(r.Tests[0].Name)
	}
	return getCellFileName(r.CellID)
}

func (s store) getDirectory() string {
	return path.Join(fingerprint.StoreDirectory, getNotebookDirName(s.notebook))
}

func (s store) getPath(key string) string { return filepath.Join(s.dir, s.getDirectory(), key+".json") }

// save writes entry. If that fails, it discards the cell's older result, which could be green.
func (s store) save(entry storedResult) error {
	err := s.write(entry)
	if err != nil {
		s.remove(entry.getStoreKey())
	}
	return err
}

// markStale marks the stored results of the cell of result as stale.
func (s store) markStale(result *Result, reason string) (err error) {
	entries, _ := s.load() // a damaged file is not green
	for _, entry := range entries {
		if !entry.Stale && entry.isOfSameCell(result) {
			entry.Stale = true
			entry.Reason = reason
			err = cmp.Or(err, s.save(entry))
		}
	}
	return err
}

func (s store) write(entry storedResult) error {
	if s.isReadOnly {
		return nil
	}
	entry.Version = StoreVersion
	entry.Behind = nil
	text, err := json.MarshalIndent(entry, "", " ")
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(s.dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	ignore := path.Join(fingerprint.StoreDirectory, ".gitignore")
	if _, err := root.Stat(ignore); err != nil {
		if err := tempfile.WriteAtomically(root, ignore, []byte("*\n")); err != nil {
			return err
		}
	}
	return tempfile.WriteAtomically(root, path.Join(s.getDirectory(), entry.getStoreKey()+".json"), append(text, '\n'))
}

// saveUnlessSuperseded saves a change to a result, unless another kernel has stored a later one.
func (s store) saveUnlessSuperseded(entry storedResult) error {
	if existing, err := readStoredResult(s.getPath(entry.getStoreKey())); err == nil && existing.RanAt.After(entry.RanAt) {
		return nil
	}
	return s.save(entry)
}

// remove deletes a result. In a read-only directory it empties the file, which then counts as damaged.
func (s store) remove(key string) {
	if s.isReadOnly {
		return
	}
	if _, err := os.Lstat(s.getPath(key)); err != nil { // most cells have no result
		return
	}
	root, err := os.OpenRoot(s.dir)
	if err != nil {
		return
	}
	defer func() { _ = root.Close() }()
	name := path.Join(s.getDirectory(), key+".json")
	if root.Remove(name) != nil {
		_ = root.WriteFile(name, nil, 0o666) // a result that remains is validated when it is read
	}
}

func readStoredResult(name string) (entry storedResult, err error) {
	text, err := os.ReadFile(name)
	if err == nil {
		err = json.Unmarshal(text, &entry)
	}
	var areValid func([]Test) bool
	areValid = func(tests []Test) bool {
		return !slices.ContainsFunc(tests, func(t Test) bool { return outcomeIcons[t.Outcome] == "" || !areValid(t.Subtests) })
	}
	switch {
	case entry.Version > StoreVersion:
		return entry, fmt.Errorf("it has version %d of the format, and this program knows %d", entry.Version, StoreVersion)
	case err != nil:
		return entry, err
	case entry.Version != StoreVersion || len(entry.Dependencies.Cells) == 0 || len(entry.Tests) == 0 || !areValid(entry.Tests):
		return entry, errors.New("it is not a test result")
	}
	entry.SetTests(entry.Tests)
	return entry, nil
}

// load returns the results that can be read, latest first, and one error for those that cannot.
func (s store) load() (entries []storedResult, err error) {
	files, err := os.ReadDir(filepath.Join(s.dir, s.getDirectory()))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var corruptPaths []string
	for _, file := range files {
		if key, ok := strings.CutSuffix(file.Name(), ".json"); ok {
			if entry, readErr := readStoredResult(s.getPath(key)); readErr == nil {
				entries = append(entries, entry)
			} else if !errors.Is(readErr, fs.ErrNotExist) {
				corruptPaths = append(corruptPaths, path.Join(s.getDirectory(), file.Name()))
				err = cmp.Or(err, readErr)
			}
		}
	}
	if len(corruptPaths) > 0 {
		err = fmt.Errorf("skipped the damaged test results in %s: %w", strings.Join(corruptPaths, ", "), err)
	}
	slices.SortFunc(entries, func(a, b storedResult) int { return b.RanAt.Compare(a.RanAt) })
	return entries, err
}

// loadValidated returns the latest stored result of each cell in the notebook, in notebook order,
// validated against the notebook file and the current inputs. It runs nothing.
func (s store) loadValidated() ([]storedResult, error) {
	entries, warning := s.load()
	if len(entries) == 0 {
		return nil, warning
	}
	file, info, err := s.readNotebook()
	cellIndex := dataflow.NewCellIndex(file)
	hashNotebook := sync.OnceValue(cellIndex.HashNotebook)
	var kept []storedResult
	positions := map[*Test]int{}
	for _, entry := range entries {
		cell := cellIndex.FindTestedCell(entry.Dependencies)
		reason := "it is from an earlier session, and the notebook's file cannot be read"
		if err == nil {
			reason = cellIndex.FindStaleReason(entry.Dependencies, s.dir)
			entry.IsFromCurrentBatch = entry.Dependencies.NotebookHash != "" && entry.Dependencies.NotebookHash == hashNotebook()
			if cell == nil && info.ModTime().After(entry.RanAt) && !mayDeclareTest(file, entry) {
				continue
			}
		}
		if cell != nil {
			entry.CellID = cmp.Or(cell.ID, entry.CellID)
			positions[&entry.Tests[0]] = cell.Position
		}
		if !entry.Stale && reason != "" {
			entry.Stale = true
			entry.Reason = reason
		}
		if !slices.ContainsFunc(kept, func(later storedResult) bool { return later.isOfSameCell(&entry.Result) }) {
			kept = append(kept, entry)
		}
	}
	slices.Reverse(kept)
	slices.SortStableFunc(kept, func(a, b storedResult) int { return cmp.Compare(positions[&a.Tests[0]], positions[&b.Tests[0]]) })
	return kept, warning
}

func (s store) readNotebook() (*notebook.Notebook, fs.FileInfo, error) {
	info, err := os.Stat(s.notebook)
	if err == nil {
		var file *notebook.Notebook
		if file, err = notebook.Read(s.notebook); err == nil {
			return file, info, nil
		}
	}
	return &notebook.Notebook{}, nil, err
}

// mayDeclareTest reports whether entry, which has no usable cell ID, may belong to an edited cell of
// file.
func mayDeclareTest(file *notebook.Notebook, entry storedResult) bool {
	return !validCellIDPattern().MatchString(entry.CellID) && slices.ContainsFunc(file.Cells, func(cell *notebook.Cell) bool {
		return cell.Type == "code" && slices.ContainsFunc(ScanCases(cell.Source), func(c Case) bool { return entry.hasTest(c.Name) })
	})
}

func (r *Result) hasTest(name string) bool {
	return slices.ContainsFunc(r.Tests, func(test Test) bool { return test.Name == name })
}

// isOfSameCell reports whether two results are of one cell.
func (r *Result) isOfSameCell(other *Result) bool {
	if r.CellID != "" && other.CellID != "" {
		return r.CellID == other.CellID
	}
	return slices.ContainsFunc(other.Tests, func(test Test) bool { return r.hasTest(test.Name) })
}

// LoadStoredResults returns the stored results of a notebook file with their staleness, without a session. warning
// describes the files that were skipped.
func LoadStoredResults(notebookPath string) (results []Result, warning error) {
	entries, warning := store{dir: filepath.Dir(notebookPath), notebook: notebookPath}.loadValidated()
	for _, entry := range entries {
		results = append(results, entry.Result)
	}
	return results, warning
}

package testcomm

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"gotestcell/internal/analysis/parse"
	"gotestcell/internal/nbexec"
	"gotestcell/internal/notebook"
	"gotestcell/testrunner"
)

// overlay is a snapshot of the notebook's cells, from an editor or from the saved file.
type overlay struct {
	cells     []*notebook.Cell
	timestamp time.Time
}

// newOverlay returns nil if the client sent no list.
func newOverlay(cells []EditorCell) (*overlay, error) {
	if cells == nil {
		return nil, nil
	}
	snapshot := &overlay{timestamp: time.Now()}
	seen := map[string]bool{"": true}
	position := 0
	for i, cell := range cells {
		if seen[cell.ID] {
			return nil, newError(BadRequest, "entry %d of cells needs a unique, non-empty id", i+1)
		}
		seen[cell.ID] = true
		position = max(position+1, cell.Position)
		snapshot.cells = append(snapshot.cells, &notebook.Cell{ID: cell.ID, Position: position, Type: "code", Source: parse.NormalizeText(cell.Source), Tags: notebook.NormalizeTags(cell.Tags)})
	}
	return snapshot, nil
}

// readSavedCells returns an empty overlay if the notebook has no file.
func (s *service) readSavedCells() (*overlay, error) {
	path := s.shell.NotebookPath()
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &overlay{}, nil
	} else if err != nil {
		return nil, err
	}
	file, err := nbexec.Read(path)
	if err != nil {
		return nil, err
	}
	return &overlay{cells: file.Cells, timestamp: info.ModTime()}, nil
}

// mergeCells returns the code cells of snapshot, or of the saved file if that is nil, updated by later
// executions and deletions. New cells are appended, because an execute request has no position.
func (s *service) mergeCells(snapshot *overlay) (file *notebook.Notebook, err error) {
	if snapshot == nil {
		if snapshot, err = s.readSavedCells(); err != nil {
			return nil, err
		}
	}
	file = &notebook.Notebook{Path: cmp.Or(s.shell.NotebookPath(), filepath.Join(s.options.Dir, "_unnamed.ipynb"))}
	log := s.shell.Tracker().Log()
	wasExecutedSince := func(cellID string) bool {
		last := log.LastOfCell(cellID)
		return last != nil && last.EndedAt.After(snapshot.timestamp)
	}
	isListed := map[string]bool{}
	add := func(cell notebook.Cell) {
		if log.DeletionTime(cell.ID).After(snapshot.timestamp) {
			return
		}
		if wasExecutedSince(cell.ID) {
			cell.Source = log.LastOfCell(cell.ID).Code
		}
		file.Cells = append(file.Cells, &cell)
	}
	lastPosition := 0
	for _, cell := range snapshot.cells {
		isListed[cell.ID] = true
		lastPosition = cell.Position
		if cell.Type == "code" {
			add(*cell)
		}
	}
	for i, id := range log.CellIDs() {
		if !isListed[id] && wasExecutedSince(id) {
			add(notebook.Cell{ID: id, Position: lastPosition + 1 + i, Type: "code"})
		}
	}
	return file, nil
}

var errNoNotebook = newError(NotebookUnknown, "the kernel does not know the notebook's file; send its path as notebook")

// findCell returns the cell that the request identifies, by ID or else by position.
func (x *requestContext) findCell() (*notebook.Notebook, *notebook.Cell, error) {
	if x.CellID == "" {
		return nil, nil, newError(BadRequest, "%s needs a cell_id", x.Type)
	}
	file, err := x.mergeCells(x.overlay)
	if err != nil {
		return nil, nil, err
	}
	index := slices.IndexFunc(file.Cells, func(cell *notebook.Cell) bool { return cell.ID == x.CellID })
	if index < 0 {
		index = slices.IndexFunc(file.Cells, func(cell *notebook.Cell) bool { return strconv.Itoa(cell.Position) == x.CellID })
	}
	switch {
	case index >= 0:
		return file, file.Cells[index], nil
	case x.overlay != nil:
		return nil, nil, newError(CellNotFound, "there is no cell %q among the cells of the request", x.CellID)
	case x.shell.NotebookPath() == "":
		return nil, nil, newError(CellNotFound, "no cell %q has run, and the kernel does not know the notebook's file; send its path as notebook", x.CellID)
	}
	return nil, nil, newError(CellNotFound, "no code cell %q has run or is saved in %s", x.CellID, filepath.Base(file.Path))
}

// updateNotebookPath adopts the notebook path in the request, and inherits the tests of its previous path.
func (x *requestContext) updateNotebookPath(ctx context.Context) error {
	if x.Notebook != "" {
		path, err := resolveNotebookPath(x.options.Dir, filepath.FromSlash(x.Notebook))
		if errors.Is(err, errNotVisible) && x.IsEditor && filepath.IsLocal(x.Notebook) {
			// Behind a gateway, the kernel's directory represents the server's root.
			path = filepath.Join(x.options.Dir, x.Notebook)
			err = os.MkdirAll(filepath.Dir(path), 0o777)
		}
		if err != nil {
			return err
		}
		if old := x.shell.NotebookPath(); path != old && !isSameFile(path, old) {
			x.shell.SetNotebookPath(ctx, x.sink, path)
			x.previousPath = cmp.Or(x.previousPath, old)
			x.hasChanges = true
		}
	}
	path := x.shell.NotebookPath()
	if path == x.inheritedPath || x.Type == RunTests { // RunTests never modifies a test file
		return nil
	}
	file, err := x.mergeCells(x.overlay)
	if err != nil {
		return err
	}
	var previousPaths []string
	if x.previousPath != "" {
		previousPaths = append(previousPaths, x.previousPath)
	}
	if filepath.IsLocal(x.PreviousNotebook) {
		if relativePath, err := filepath.Rel(filepath.Dir(x.Notebook), x.PreviousNotebook); err == nil {
			previousPaths = append(previousPaths, filepath.Join(filepath.Dir(path), relativePath))
		}
	}
	x.previousPath = ""
	x.inheritedPath = path
	return testrunner.InheritTests(file, previousPaths...)
}

var errNotVisible = newError(NotebookUnknown, "the notebook is neither in the kernel's directory nor in an ancestor of it; send its absolute path as notebook")

// resolveNotebookPath makes path absolute. A relative path starts at the server's unknown root, which
// is dir or an ancestor, because the server starts a kernel in its notebook's directory.
func resolveNotebookPath(dir, path string) (string, error) {
	if filepath.Ext(path) != ".ipynb" {
		return "", newError(NotebookUnknown, "%s is not an .ipynb file", path)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path), nil
	}
	siblingPath := filepath.Join(dir, filepath.Base(path))
	var candidates []string
	for root := dir; ; root = filepath.Dir(root) {
		candidates = append(candidates, filepath.Join(root, path))
		if root == filepath.Dir(root) {
			break
		}
	}
	isSiblingCandidate := slices.Contains(candidates, siblingPath)
	switch index := slices.IndexFunc(candidates, fileExists); {
	case index >= 0 && (!isSiblingCandidate || !fileExists(siblingPath)):
		return candidates[index], nil
	case isSiblingCandidate || fileExists(siblingPath): // it may be unsaved, or in a directory behind a symbolic link
		return siblingPath, nil
	}
	return "", errNotVisible
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isSameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second) && filepath.Base(a) == filepath.Base(b)
}

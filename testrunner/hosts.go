package testrunner

import (
	"cmp"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"gotestcell/internal/fingerprint"
	"gotestcell/internal/history"
	"gotestcell/internal/notebook"
)

// This file finds the notebook and the test files under front ends that do not send the file's cell IDs.

// hostState is the part of Runner for those front ends.
type hostState struct {
	// uriPath is the notebook path in the last cell URI, and idsByURI maps a cell URI to the ID in the file.
	uriPath  string
	idsByURI map[string]string
	// testFilesByHash maps the source hash of a cell in a nearby notebook to its test file. It is
	// computed on first use.
	testFilesByHash map[string]string
}

// parseCellURI returns the notebook path in a cell ID of VS Code, such as
// vscode-notebook-cell:/home/a/n.ipynb#W0sZmlsZQ%3D%3D, or "".
func parseCellURI(cellID string) string {
	rest, isURI := strings.CutPrefix(cellID, "vscode-notebook-cell:")
	if !isURI {
		return ""
	}
	rest, _, _ = strings.Cut(rest, "#")
	rest, _, _ = strings.Cut(rest, "?")
	if afterSlashes, hasAuthority := strings.CutPrefix(rest, "//"); hasAuthority { // a remote workspace
		_, rest, _ = strings.Cut(afterSlashes, "/")
		rest = "/" + rest
	}
	notebookPath, err := url.PathUnescape(rest)
	if err != nil || !strings.HasSuffix(notebookPath, ".ipynb") {
		return ""
	}
	if withoutSlash := strings.TrimPrefix(notebookPath, "/"); filepath.VolumeName(withoutSlash) != "" {
		notebookPath = withoutSlash
	}
	return filepath.Clean(filepath.FromSlash(notebookPath))
}

// detectNotebook takes the notebook's path from cellID if that is a cell URI. If the file is not on
// this machine, its name is used in the kernel's directory.
func (r *Runner) detectNotebook(cellID string) {
	notebookPath := parseCellURI(cellID)
	if notebookPath == "" || notebookPath == r.uriPath {
		return
	}
	r.uriPath = notebookPath
	if _, err := os.Stat(notebookPath); err != nil || !filepath.IsAbs(notebookPath) {
		notebookPath = filepath.Join(r.store.dir, filepath.Base(notebookPath))
	}
	r.SetNotebook(notebookPath)
}

// resolveCellID returns the ID that names the test file of the cell of execution. For a cell URI,
// that is the ID of the saved cell that had the same source at any of its runs.
func (r *Runner) resolveCellID(execution *history.Execution) string {
	uri := execution.CellID
	if parseCellURI(uri) == "" {
		return uri
	}
	if saved := r.saved.readIndex(r.notebook); saved != nil && r.idsByURI[uri] == "" {
		if cell := saved.FindCell(execution.Hash); cell != nil {
			if r.idsByURI == nil {
				r.idsByURI = map[string]string{}
			}
			r.idsByURI[uri] = cell.ID
		}
	}
	return cmp.Or(r.idsByURI[uri], uri)
}

// warnAboutTestFile reports a test file that cannot run because the notebook or the cell's ID is unknown,
// as under nbclient and papermill.
func (c *CellRun) warnAboutTestFile() {
	if c.IsBatch || (c.notebook != "" && c.source.ID != "") {
		return
	}
	if c.testFilesByHash == nil {
		c.testFilesByHash = findTestFiles(c.store.dir)
	}
	if name := c.testFilesByHash[c.execution.Hash]; name != "" {
		c.warn("the test file " + name + " was not run, because the front end does not identify the cell; gotestcell test runs it")
	}
}

// findTestFiles returns the test files of the notebooks that the kernel may be running, relative to
// directory if possible, by the source hash of their cell.
func findTestFiles(directory string) map[string]string {
	testFiles := map[string]string{}
	for _, notebookPath := range append(listNearbyNotebooks(directory), listLauncherNotebooks()...) {
		file, err := notebook.Read(notebookPath)
		if err != nil {
			continue
		}
		for _, cell := range file.Cells {
			if source, _ := ReadTestFile(file.Path, cell.ID); source == "" || cell.Type != "code" {
				continue
			}
			name := filepath.Join(filepath.Dir(notebookPath), GetTestFilePath(file.Path, cell.ID))
			testFiles[fingerprint.HashCell(cell.Source)] = filepath.ToSlash(strings.TrimPrefix(name, directory+string(filepath.Separator)))
		}
	}
	return testFiles
}

// listNearbyNotebooks returns the notebooks with test files in directory and two levels below it.
func listNearbyNotebooks(directory string) (notebookPaths []string) {
	for _, parent := range []string{".", "*", "*/*"} {
		matches, _ := fs.Glob(os.DirFS(directory), path.Join(parent, testsDirectory, "*")) // the pattern is valid
		for _, match := range matches {
			notebookPaths = append(notebookPaths, filepath.Join(directory, path.Dir(path.Dir(match)), path.Base(match)+".ipynb"))
		}
	}
	return notebookPaths
}

// listLauncherNotebooks returns the notebooks among the arguments of the process that started the kernel,
// since papermill starts it in any directory. It returns none on a system without /proc.
func listLauncherNotebooks() (notebookPaths []string) {
	process := filepath.Join("/proc", os.Getenv("JPY_PARENT_PID"))
	directory, err := os.Readlink(filepath.Join(process, "cwd"))
	if err != nil {
		return nil
	}
	arguments, _ := os.ReadFile(filepath.Join(process, "cmdline")) // empty if the process has exited
	for argument := range strings.SplitSeq(string(arguments), "\x00") {
		if !filepath.IsAbs(argument) {
			argument = filepath.Join(directory, argument)
		}
		if strings.HasSuffix(argument, ".ipynb") {
			notebookPaths = append(notebookPaths, argument)
		}
	}
	return notebookPaths
}

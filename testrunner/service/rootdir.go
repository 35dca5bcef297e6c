package service

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"gotestcell/internal/fingerprint"
	"gotestcell/internal/notebook"
)

// RootDir resolves notebook ids under one directory, for clients that must not access any file outside it.
type RootDir struct{ root *os.Root }

// OpenRootDir opens dir. The caller must close the result.
func OpenRootDir(dir string) (*RootDir, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	return &RootDir{root}, err
}

// Close closes the directory.
func (d *RootDir) Close() error { return d.root.Close() }

// ListNotebooks returns the ids of the notebooks, which are their slash-separated relative paths.
func (d *RootDir) ListNotebooks() ([]string, error) {
	paths, err := notebook.Find(d.root.Name())
	ids := []string{}
	for _, notebookPath := range paths {
		id, _ := filepath.Rel(d.root.Name(), notebookPath)
		if info, err := d.root.Stat(id); err == nil && info.Mode().IsRegular() {
			ids = append(ids, filepath.ToSlash(id))
		}
	}
	return ids, err
}

// ResolvePath returns the file path of the notebook id, which may omit ".ipynb". It returns an error if the
// notebook, its test files or its stored results are outside the root directory.
func (d *RootDir) ResolvePath(id string) (string, error) {
	if !strings.EqualFold(path.Ext(id), ".ipynb") {
		id += ".ipynb"
	}
	name, err := filepath.Localize(id)
	if err != nil {
		return "", Errorf(CodeOutsideRoot, "%q is not a path inside the root directory", id)
	}
	testsDir := getTestsDirectory(id)
	resultsDir := path.Join(fingerprint.StoreDirectory, path.Base(testsDir))
	if err := errors.Join(d.checkSymlinks(id), d.checkSymlinks(path.Join(path.Dir(id), testsDir)), d.checkSymlinks(path.Join(path.Dir(id), resultsDir))); err != nil {
		return "", err
	}
	if info, err := d.root.Stat(name); err != nil || !info.Mode().IsRegular() {
		return "", Errorf(CodeNotebookNotFound, "there is no notebook %q", id)
	}
	return filepath.Join(d.root.Name(), name), nil
}

// checkSymlinks returns an error if name, or one of its entries if it is a directory, is a symbolic link that
// escapes the root directory.
func (d *RootDir) checkSymlinks(name string) error {
	names := []string{name}
	if info, err := d.root.Stat(name); err == nil && info.IsDir() {
		entries, _ := fs.ReadDir(d.root.FS(), name) // an unreadable directory fails later, when it is used
		for _, entry := range entries {
			names = append(names, path.Join(name, entry.Name()))
		}
	}
	for _, name := range names {
		// A syscall.Errno, such as for a missing file, comes from a path inside the root directory.
		if _, err := d.root.Stat(name); err != nil && !errors.As(err, new(syscall.Errno)) {
			return Errorf(CodeOutsideRoot, "%s escapes the root directory through a symbolic link", name)
		}
	}
	return nil
}

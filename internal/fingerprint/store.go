package fingerprint

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// CreateStoreDirectory returns the absolute path of the StoreDirectory in notebookDir. If it does not exist, it
// is created with a file that hides it from Git.
func CreateStoreDirectory(notebookDir string) (string, error) {
	dir, err := filepath.Abs(filepath.Join(notebookDir, StoreDirectory))
	if err != nil {
		return "", err
	}
	err = os.Mkdir(dir, 0o777)
	if errors.Is(err, fs.ErrExist) {
		return dir, nil
	}
	if err != nil {
		return "", err
	}
	return dir, os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o666)
}

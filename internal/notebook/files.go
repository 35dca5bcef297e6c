package notebook

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Find lists the named files and the notebooks under the named directories, which may end in "/...".
// It skips hidden directories, such as .ipynb_checkpoints.
func Find(paths ...string) ([]string, error) {
	var found []string
	for _, root := range paths {
		root = filepath.Clean(strings.TrimSuffix(root, "..."))
		if info, err := os.Stat(root); err != nil {
			return nil, err
		} else if !info.IsDir() {
			found = append(found, root)
			continue
		}
		err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || path == "." {
				return err
			}
			hidden := strings.HasPrefix(entry.Name(), ".")
			if entry.IsDir() && hidden {
				return fs.SkipDir
			}
			if !entry.IsDir() && !hidden && strings.EqualFold(filepath.Ext(path), ".ipynb") {
				found = append(found, filepath.Join(root, path))
			}
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", root, err)
		}
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

package export

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"gotestcell/internal/tempfile"
)

// manifestName is the file that records the hash of each exported file.
const manifestName = ".gotestcell-export.json"

func hashData(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// writeFiles writes code and data to the output directory. It writes nothing if a file to be replaced
// differs from the manifest at manifestPath.
func (e *exporter) writeFiles(code, data map[string][]byte, manifestPath string) error {
	manifestRoot, err := createRoot(filepath.Dir(manifestPath))
	if err != nil {
		return err
	}
	defer func() { _ = manifestRoot.Close() }()
	root, err := createRoot(e.options.Out)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	oldHashes := map[string]string{}
	newHashes := map[string]string{}
	oldManifest, readErr := manifestRoot.ReadFile(filepath.Base(manifestPath))
	if readErr == nil {
		readErr = json.Unmarshal(oldManifest, &oldHashes)
	}
	if readErr != nil && !errors.Is(readErr, fs.ErrNotExist) {
		e.rejections = RejectionError{manifestPath + " cannot be read, so it is not known which files may be replaced"}
		return nil
	}
	files := maps.Clone(code)
	maps.Copy(files, data)
	e.report.Files = slices.Sorted(maps.Keys(files))
	var changed, obsolete []string
	for _, name := range e.report.Files {
		newHashes[name] = hashData(files[name])
		switch actualHash := hashFile(root, name); {
		case actualHash == newHashes[name]:
			if oldHashes[name] == "" {
				delete(newHashes, name) // the user's own file is not added to the manifest
			}
		case actualHash == "" || actualHash == oldHashes[name]:
			changed = append(changed, name)
		case oldHashes[name] == newHashes[name] && (data[name] != nil || name == "go.mod" || name == "go.sum"):
			// The exported code may modify its data files, and go mod tidy may modify go.mod and
			// go.sum.
		default:
			e.reportConflict(name, oldHashes[name])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(oldHashes)) {
		if actualHash := hashFile(root, name); files[name] == nil && actualHash == oldHashes[name] {
			obsolete = append(obsolete, name)
		} else if files[name] == nil && actualHash != "" && path.Ext(name) == ".go" {
			e.reportConflict(name, oldHashes[name]) // it would be compiled along with the new files
		}
	}
	if e.rejections != nil {
		return nil
	}
	for _, name := range changed {
		if writeErr := tempfile.WriteAtomically(root, name, files[name]); writeErr != nil {
			err = errors.Join(err, writeErr)
			newHashes[name] = oldHashes[name]
		}
	}
	for _, name := range obsolete {
		err = errors.Join(err, root.Remove(name))
	}
	manifest, _ := json.MarshalIndent(newHashes, "", "\t") // strings always encode
	return errors.Join(err, tempfile.WriteAtomically(manifestRoot, filepath.Base(manifestPath), append(manifest, '\n')))
}

// createRoot opens dir, and creates it if necessary.
func createRoot(dir string) (*os.Root, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	return os.OpenRoot(dir)
}

// hashFile returns the hash of the file name, "" if it does not exist, or "foreign" if it is not a
// readable regular file.
func hashFile(root *os.Root, name string) string {
	info, err := root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	if err == nil && info.Mode().IsRegular() {
		if data, err := root.ReadFile(name); err == nil {
			return hashData(data)
		}
	}
	return "foreign"
}

func (e *exporter) reportConflict(name, recordedHash string) {
	cause := "was not written by an export"
	if recordedHash != "" {
		cause = "has been edited since it was exported"
	}
	e.rejections = append(e.rejections, fmt.Sprintf("%s %s; move it, or choose another destination with -o", filepath.Join(e.options.Out, name), cause))
}

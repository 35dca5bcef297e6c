package notebook

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"gotestcell/internal/lazyregexp"
	"gotestcell/internal/tempfile"
)

// Write saves the notebook atomically in Jupyter's formatting, keeping a file's mode and links to
// it. It adds missing required fields, such as cell ids.
func (n *Notebook) Write(path string) error {
	n.normalize()
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	err := encoder.Encode(n.fields)
	if err == nil {
		err = replaceFile(path, data.Bytes())
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

func replaceFile(path string, data []byte) error {
	old, statErr := os.Stat(path)
	if statErr == nil && !old.Mode().IsRegular() { // a rename would replace a pipe or a device
		return os.WriteFile(path, data, 0o666)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := os.Create(filepath.Join(filepath.Dir(path), tempfile.NewName(filepath.Dir(path))))
	if err != nil {
		return errors.Unwrap(err) // the temporary name means nothing to the user
	}
	defer func() { _ = os.Remove(file.Name()) }()
	if statErr == nil {
		err = file.Chmod(old.Mode().Perm())
	}
	if err == nil {
		_, err = file.Write(data)
	}
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// normalize repairs the schema violations that editors, merges and scripts introduce.
func (n *Notebook) normalize() {
	setDefault(n.fields, "metadata", object{})
	if kernelspec, ok := lookup(n.fields, "metadata", "kernelspec").(object); ok {
		setDefault(kernelspec, "name", "")
		setDefault(kernelspec, "display_name", kernelspec["name"])
	}
	for _, cell := range n.Cells {
		setDefault(cell.fields, "metadata", object{})
		if cell.Type == "code" {
			setDefault(cell.fields, "outputs", []object{})
			setDefault(cell.fields, "execution_count", nil)
		} else {
			delete(cell.fields, "outputs")
			delete(cell.fields, "execution_count")
		}
	}
	// Ids are forbidden before 4.5, and required from then on.
	const minorWithIDs = 5
	minor, _ := strconv.Atoi(fmt.Sprint(n.fields["nbformat_minor"]))
	if slices.ContainsFunc(n.Cells, func(c *Cell) bool { _, hasID := c.fields["id"]; return hasID }) {
		minor = max(minor, minorWithIDs)
	}
	n.fields["nbformat"] = 4
	n.fields["nbformat_minor"] = minor
	if minor >= minorWithIDs {
		n.assignIDs()
	}
}

func setDefault(fields object, key string, value any) {
	if fields[key] == nil {
		fields[key] = value
	}
}

var validID = lazyregexp.New(`^[a-zA-Z0-9_-]{1,64}$`)

// assignIDs derives new ids from positions, so that two runs write the same file.
func (n *Notebook) assignIDs() {
	usedIDs := map[string]bool{}
	for _, cell := range n.Cells {
		usedIDs[cell.ID] = true
	}
	for _, cell := range n.Cells {
		if validID().MatchString(cell.ID) {
			continue
		}
		id := "cell-" + strconv.Itoa(cell.Position)
		for suffix := 2; usedIDs[id]; suffix++ {
			id = fmt.Sprintf("cell-%d-%d", cell.Position, suffix)
		}
		cell.fields["id"] = id
	}
}

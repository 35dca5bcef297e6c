// Package notebook reads and writes .ipynb files, and preserves unknown fields.
package notebook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// MaxSize is the maximum size of a notebook file, in bytes.
const MaxSize = 256 << 20

type object = map[string]any

// Notebook is a notebook of nbformat 4.
type Notebook struct {
	Path string
	// Language is in lower case, and empty if the notebook names none.
	Language string
	Cells    []*Cell
	fields   object
}

// Cell is a view of one cell. Assigning to its fields does not change what is written.
type Cell struct {
	// ID is empty if the file has none, or repeats that of an earlier cell.
	ID string
	// Position counts all types of cell from 1.
	Position int
	// Type is "code", "markdown" or "raw".
	Type string
	// Source has LF line ends.
	Source string
	Tags   []string
	fields object
}

var mergeMarker = regexp.MustCompile(`(?m)^(<{7}|={7}|>{7})`)

// Read reads a notebook. Its errors name the file.
func Read(path string) (*Notebook, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	tooLarge := fmt.Errorf("%s: a notebook may have at most %d MiB", path, MaxSize>>20)
	if info, err := file.Stat(); err == nil && info.Size() > MaxSize {
		return nil, tooLarge
	}
	data, err := io.ReadAll(io.LimitReader(file, MaxSize+1)) // a pipe has no size
	if err != nil {
		return nil, err
	}
	if len(data) > MaxSize {
		return nil, tooLarge
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if offset, cause := findSyntaxError(data); cause != "" {
		return nil, fmt.Errorf("%s:%d: %s", path, 1+bytes.Count(data[:offset], []byte("\n")), cause)
	}
	n := &Notebook{Path: path}
	if err := n.decode(data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return n, nil
}

// findSyntaxError returns the offset and the cause of the first JSON or UTF-8 error in data.
// The cause is empty if data is valid.
func findSyntaxError(data []byte) (offset int, cause string) {
	if len(bytes.TrimSpace(data)) == 0 {
		return 0, "the file is empty"
	}
	if !utf8.Valid(data) { // the decoder would silently replace such bytes
		for line := range bytes.Lines(data) {
			if !utf8.Valid(line) {
				return offset, "not UTF-8 text: save the notebook in that encoding"
			}
			offset += len(line)
		}
	}
	syntaxErr, isInvalid := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage)))
	if !isInvalid {
		return 0, ""
	}
	if at := mergeMarker.FindIndex(data); at != nil {
		return at[0], "an unresolved merge conflict"
	}
	return max(int(syntaxErr.Offset)-1, 0), "invalid JSON: " + syntaxErr.Error()
}

func (n *Notebook) decode(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&n.fields) != nil || n.fields["nbformat"] == nil {
		return errors.New("not a notebook: it has no nbformat")
	}
	if version := fmt.Sprint(n.fields["nbformat"]); version != "4" {
		return fmt.Errorf("nbformat %s is not supported: save it as nbformat 4 in Jupyter", version)
	}
	cells, isList := n.fields["cells"].([]any)
	if !isList {
		return errors.New("it has no list of cells")
	}
	n.Language = getLanguage(n.fields["metadata"])
	seen := map[string]bool{}
	for i, rawCell := range cells {
		cell := &Cell{Position: i + 1}
		cell.fields, _ = rawCell.(object)
		if id, _ := cell.fields["id"].(string); !seen[id] {
			cell.ID = id
			seen[id] = true
		}
		cell.Type, _ = cell.fields["cell_type"].(string)
		tags, _ := decodeStrings(lookup(rawCell, "metadata", "tags"))
		cell.Tags = NormalizeTags(tags)
		lines, isText := decodeStrings(cell.fields["source"])
		if cell.Type == "" || !isText {
			return fmt.Errorf("cell %d needs a cell_type, and text as its source", cell.Position)
		}
		cell.Source = strings.ReplaceAll(strings.Join(lines, ""), "\r\n", "\n")
		n.Cells = append(n.Cells, cell)
	}
	return nil
}

var goNames = regexp.MustCompile(`^(go|golang|gonb|gophernotes|lgo)\b`)

// getLanguage falls back on the kernel's name, so that a Python notebook without language metadata
// is not treated as Go.
func getLanguage(metadata any) string {
	declared, _ := lookup(metadata, "kernelspec", "language").(string)
	lastRun, _ := lookup(metadata, "language_info", "name").(string)
	kernel, _ := lookup(metadata, "kernelspec", "name").(string)
	name := strings.ToLower(cmp.Or(declared, lastRun, kernel))
	if goNames.MatchString(name) {
		return "go"
	}
	return name
}

func lookup(value any, path ...string) any {
	for _, key := range path {
		fields, _ := value.(object)
		value = fields[key]
	}
	return value
}

// decodeStrings accepts a string or a list of them.
func decodeStrings(value any) (texts []string, ok bool) {
	if recorded, isRecorded := value.([]string); isRecorded {
		return recorded, true
	}
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	for _, entry := range list {
		text, isString := entry.(string)
		if !isString {
			return nil, false
		}
		texts = append(texts, text)
	}
	return texts, true
}

// decodeText returns a multiline string of nbformat, or "" if value is not one.
func decodeText(value any) string {
	lines, _ := decodeStrings(value)
	return strings.Join(lines, "")
}

// listOutputs returns the saved outputs, in the notebook format.
func (c *Cell) listOutputs() []any {
	outputs, _ := c.fields["outputs"].([]any)
	return outputs
}

// Select finds a cell by its id, or else by its position.
func (n *Notebook) Select(name string) (*Cell, error) {
	if at := slices.IndexFunc(n.Cells, func(c *Cell) bool { return c.ID == name }); at >= 0 && name != "" {
		return n.Cells[at], nil
	}
	if position, err := strconv.Atoi(name); err == nil && position >= 1 && position <= len(n.Cells) {
		return n.Cells[position-1], nil
	}
	return nil, fmt.Errorf("%s has no cell %q: give an id, or a position from 1 to %d", n.Path, name, len(n.Cells))
}

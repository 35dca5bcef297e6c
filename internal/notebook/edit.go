package notebook

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// InsertCell inserts a cell with a new id at the 1-based position, and returns it.
func (n *Notebook) InsertCell(position int, cellType, source string) (*Cell, error) {
	if position < 1 || position > len(n.Cells)+1 {
		return nil, fmt.Errorf("invalid position %d: expected 1 to %d", position, len(n.Cells)+1)
	}
	if !slices.Contains([]string{"code", "markdown", "raw"}, cellType) {
		return nil, fmt.Errorf("invalid cell_type %q: expected code, markdown or raw", cellType)
	}
	id := uuid.NewString()
	cell := &Cell{ID: id, Type: cellType, fields: object{"id": id, "cell_type": cellType}}
	cell.SetSource(source)
	n.Cells = slices.Insert(n.Cells, position-1, cell)
	rawCells := make([]any, len(n.Cells))
	for i, other := range n.Cells {
		other.Position = i + 1
		rawCells[i] = other.fields
	}
	n.fields["cells"] = rawCells
	return cell, nil
}

// SetSource replaces the cell's source. If source differs from the old one, it clears the outputs.
func (c *Cell) SetSource(source string) {
	source = strings.ReplaceAll(source, "\r\n", "\n")
	if source != c.Source {
		delete(c.fields, "outputs")
		delete(c.fields, "execution_count")
	}
	c.Source = source
	c.fields["source"] = splitLines(source)
}

// SetLanguageInfo sets metadata.language_info to info, which must be encodable as a JSON object.
func (n *Notebook) SetLanguageInfo(info any) {
	metadata, isObject := n.fields["metadata"].(object)
	if !isObject {
		metadata = object{}
		n.fields["metadata"] = metadata
	}
	metadata["language_info"] = info
}

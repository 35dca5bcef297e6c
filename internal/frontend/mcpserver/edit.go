package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gotestcell/internal/nbexec"
	"gotestcell/internal/notebook"
	"gotestcell/testrunner/service"
)

// cellRef is a cell's id or position. In JSON it is a string or an integer.
type cellRef string

func (r *cellRef) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(r))
	}
	*r = cellRef(data)
	return nil
}

// inferSchema returns the input schema of a tool whose arguments In have a cellRef.
func inferSchema[In any]() *jsonschema.Schema {
	schema, err := jsonschema.For[In](&jsonschema.ForOptions{
		TypeSchemas: map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[cellRef](): {Types: []string{"string", "integer"}}},
	})
	if err != nil {
		panic(err)
	}
	return schema
}

type addCellInput struct {
	Notebook string `json:"notebook" jsonschema:"the path of an .ipynb file"`
	Source   string `json:"source" jsonschema:"the cell's source"`
	Type     string `json:"cell_type,omitempty" jsonschema:"code (the default), markdown or raw"`
	Position int    `json:"position,omitempty" jsonschema:"the new cell's position, counted from 1; by default it is appended"`
}

func (t tools) addCell(_ context.Context, _ *mcp.CallToolRequest, in addCellInput) (*mcp.CallToolResult, service.CellName, error) {
	name, err := t.editNotebook(in.Notebook, func(file *notebook.Notebook) (*notebook.Cell, error) {
		return file.InsertCell(cmp.Or(in.Position, len(file.Cells)+1), cmp.Or(in.Type, "code"), in.Source)
	})
	return nil, name, err
}

type editCellInput struct {
	Notebook string  `json:"notebook" jsonschema:"the path of an .ipynb file"`
	CellID   cellRef `json:"cell_id" jsonschema:"the cell's id or position"`
	Source   string  `json:"source" jsonschema:"the cell's whole new source"`
}

func (t tools) editCell(_ context.Context, _ *mcp.CallToolRequest, in editCellInput) (*mcp.CallToolResult, service.CellName, error) {
	name, err := t.editNotebook(in.Notebook, func(file *notebook.Notebook) (*notebook.Cell, error) {
		cell, err := file.Select(string(in.CellID))
		if err == nil {
			cell.SetSource(in.Source)
		}
		return cell, err
	})
	return nil, name, err
}

// editNotebook applies edit to the notebook at path and saves it. It returns the name of the cell that edit returns.
func (t tools) editNotebook(path string, edit func(*notebook.Notebook) (*notebook.Cell, error)) (service.CellName, error) {
	t.editMutex.Lock()
	defer t.editMutex.Unlock()
	file, err := nbexec.Read(path)
	if err != nil {
		return service.CellName{}, err
	}
	cell, err := edit(file)
	if err != nil {
		return service.CellName{}, err
	}
	return service.CellName{ID: cell.ID, Position: cell.Position}, file.Write(path)
}

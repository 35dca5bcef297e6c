package testcomm_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"gotestcell/internal/frontend/jupyterclient/jupytertest"
	"gotestcell/internal/frontend/testcomm"
	"gotestcell/kernel/client"
	"gotestcell/testrunner"
	"gotestcell/testrunner/live"
)

// editor is a test client with a saved notebook, a kernel and an open comm.
type editor struct {
	*jupytertest.Kernel
	t         *testing.T
	dir, path string
	cells     []testcomm.EditorCell
}

func newEditor(t *testing.T, texts ...string) *editor {
	t.Parallel()
	e := &editor{t: t, dir: t.TempDir(), cells: jupytertest.ParseCells(texts...)}
	e.path = jupytertest.SaveNotebook(t, e.dir, e.cells)
	e.restart(e.path)
	return e
}

func (e *editor) restart(sessionName string) {
	if e.Kernel != nil {
		e.Stop()
	}
	e.Kernel = jupytertest.Start(e.t, e.dir, sessionName)
	e.Send(client.CommOpen("c", testcomm.Target))
}

func (e *editor) cell(id string) *testcomm.EditorCell {
	return &e.cells[slices.IndexFunc(e.cells, func(cell testcomm.EditorCell) bool { return cell.ID == id })]
}

func (e *editor) run(ids ...string) {
	e.t.Helper()
	for _, id := range ids {
		e.RunCells(e.t, *e.cell(id))
	}
}

func (e *editor) write(name, text string) {
	require.NoError(e.t, os.MkdirAll(filepath.Dir(filepath.Join(e.dir, name)), 0o700))
	require.NoError(e.t, os.WriteFile(filepath.Join(e.dir, name), []byte(text), 0o600))
}

func (e *editor) read(name string) string {
	text, err := os.ReadFile(filepath.Join(e.dir, name))
	require.NoError(e.t, err)
	return string(text)
}

type object = map[string]any

// reply has the fields of every message type, with the JSON keys that the manual documents.
type reply struct {
	testrunner.Result
	Type, Status, Code, Message, Source, Path string
	RequestID                                 string `json:"request_id"`
	Reran                                     []live.Rerun
	Results                                   []testrunner.Result
	TestFiles                                 []string `json:"test_files"`
}

func decodeReplies(t *testing.T, response *client.Response) (replies []reply) {
	for _, output := range response.Outputs {
		require.NotEqual(t, "error", output.Type, output.Traceback)
		if output.Type == "comm_msg" {
			var content struct{ Data reply }
			require.NoError(t, json.Unmarshal(output.Raw, &content))
			replies = append(replies, content.Data)
		}
	}
	return replies
}

func (e *editor) send(data any) []reply {
	response, err := e.Do(e.t.Context(), client.CommMessage("c", data))
	require.NoError(e.t, err)
	return decodeReplies(e.t, response)
}

// sendAndReceive sends data, and returns the only reply that is not a status.
func (e *editor) sendAndReceive(data object) reply {
	e.t.Helper()
	replies := slices.DeleteFunc(e.send(data), func(a reply) bool { return a.Type == "cell_test_status" })
	require.Len(e.t, replies, 1)
	return replies[0]
}

// requirePass runs a cell's tests with the editor's cells, and checks which cells ran first.
func (e *editor) requirePass(id string, reran ...string) reply {
	e.t.Helper()
	result := e.sendAndReceive(object{"type": "cell_run_tests", "cell_id": id, "cells": e.cells})
	require.Equal(e.t, "cell_test_results", result.Type, result.Message)
	require.Equal(e.t, reran, result.listRerunIDs(), "%+v", result.Reran)
	require.True(e.t, result.Passed > 0 && result.OK() && !result.Stale, "%+v", result)
	return result
}

func (a reply) listRerunIDs() (ids []string) {
	for _, cell := range a.Reran {
		ids = append(ids, cell.CellID)
	}
	return ids
}

func (a reply) getBadges() map[string]string {
	badges := map[string]string{}
	for _, result := range a.Results {
		badges[result.CellID] = result.Badge()
	}
	return badges
}

func (e *editor) getBadges() map[string]string {
	return e.sendAndReceive(object{"type": "notebook_get_state", "cells": e.cells}).getBadges()
}

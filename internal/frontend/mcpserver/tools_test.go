package mcpserver_test

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"

	"gotestcell/internal/frontend/jupyterclient/jupytertest"
)

func TestCoverAndFuzz(t *testing.T) {
	cells := jupytertest.ParseCells("check: func check(code int) {\n\tif code == 4711 {\n\t\tpanic(code)\n\t}\n}",
		"fuzz: func FuzzCheck(f *testing.F) { f.Add(1); f.Fuzz(func(t *testing.T, code int) { check(code) }) }")
	liveDir := t.TempDir()
	k := jupytertest.Start(t, liveDir, jupytertest.SaveNotebook(t, liveDir, cells))
	c := connectClient(t, k.Serve(t), jupytertest.Token)
	for _, reference := range []object{{"session": "s1"}, {"notebook": jupytertest.SaveNotebook(t, t.TempDir(), cells)}} {
		runTests := func(arguments object) object {
			maps.Copy(arguments, reference)
			return c.requireResult("run_tests", arguments)
		}
		coverage := runTests(object{"cell_id": "fuzz", "cover": true})["coverage"].(object)
		assert.Subset(t, coverage["files"].([]any)[0], object{
			"cell_id": "check", "percent": 50.0, "uncovered_lines": []any{object{"line": 3.0, "text": "\t\tpanic(code)"}},
		})
		result := runTests(object{"cell_id": "fuzz", "fuzz": "Check"})
		assert.Contains(t, result["tests"].([]any)[0].(object)["output"], "int(4711)")
	}
}

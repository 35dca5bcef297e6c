package mcpserver_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"gotestcell/internal/frontend/jupyterclient/jupytertest"
)

func TestPrivateKernel(t *testing.T) {
	c := connectClient(t, "", "")
	path := jupytertest.SaveNotebook(t, t.TempDir(), jupytertest.ParseCells("price: price := 2"))
	runCode := func(code string, isolated bool) any {
		return c.requireResult("run_cell", object{"notebook": path, "code": code, "isolated": isolated})["output"]
	}
	runCode("price += 40", false)
	runCode("price = 0", true)
	assert.Contains(t, c.requireError("run_cell", object{"notebook": path, "code": "for {}", "timeout": "200ms"}), "timed out after 200ms")
	assert.Equal(t, "42\n", runCode("price", false))

	assert.Subset(t, c.requireResult("add_cell", object{"notebook": path, "source": "total := missing"}), object{"position": 2.0})
	assert.Contains(t, c.requireError("run_cell", object{"notebook": path, "code": "total"}), "cell 2 failed")
	c.requireResult("edit_cell", object{"notebook": path, "cell_id": 2, "source": "total := price * 2"})
	c.requireResult("add_cell", object{"notebook": path, "source": "# Title", "cell_type": "markdown", "position": 1})
	assert.Equal(t, "84\n", runCode("total", false))

	assert.Subset(t, c.requireResult("set_tests", object{"notebook": path, "cell_id": 2, "source": failingTestSource}), object{"cell_id": "price"})
	assert.Contains(t, c.requireError("run_tests", object{"notebook": path, "cell_id": 9}), "CELL_NOT_FOUND")
	assert.Contains(t, c.requireError("add_cell", object{"notebook": path, "source": "", "position": 9}), "expected 1 to 4")
}

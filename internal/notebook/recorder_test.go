package notebook

import (
	"encoding/json"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/output"
)

// record runs the sample's two code cells, and returns their outputs as written.
func record(t *testing.T, run func(first, second *Recording)) (first, second string) {
	n := readSample(t, sampleNotebook)
	recorder := new(Recorder)
	run(recorder.Start(n.Cells[1], 1), recorder.Start(n.Cells[2], 2))
	recorder.Apply(n)
	var file struct {
		Cells []struct{ Outputs json.RawMessage }
	}
	require.NoError(t, json.Unmarshal([]byte(writeAndRead(t, n)), &file))
	return string(file.Cells[1].Outputs), string(file.Cells[2].Outputs)
}

func newNamedBundle(id, text string) output.Bundle {
	return output.Bundle{ID: id, Data: output.Text(text).Data}
}

func formatDisplay(text string) string {
	return `{"output_type":"display_data","metadata":{},"data":{"text/plain":["` + text + `"]}}`
}

func TestEveryKindOfOutput(t *testing.T) {
	first, second := record(t, func(first, second *Recording) {
		first.Stream(output.Stdout, "a\nb")
		first.Stream(output.Stderr, "")
		first.Stream(output.Stdout, "c\n")
		first.Stream(output.Stderr, "d")
		first.Display(output.Bundle{Data: object{"image/png": "AA==", "application/json": []int{1}}, Metadata: object{"width": 2}})
		first.Result(output.Text("e\nf"))
		second.Fail(&output.Error{Name: "Panic", Value: "boom"})
		_, err := second.Input(t.Context(), "anyone?")
		assert.ErrorIs(t, err, io.EOF)
	})
	assert.JSONEq(t, `[
		{"output_type": "stream", "name": "stdout", "text": ["a\n", "bc\n"]},
		{"output_type": "stream", "name": "stderr", "text": ["d"]},
		{"output_type": "display_data", "data": {"image/png": "AA==", "application/json": [1]}, "metadata": {"width": 2}},
		{"output_type": "execute_result", "execution_count": 1, "data": {"text/plain": ["e\n", "f"]}, "metadata": {}}]`, first)
	assert.JSONEq(t, `[{"output_type": "error", "ename": "Panic", "evalue": "boom", "traceback": ["Panic: boom"]}]`, second)
}

func TestUpdatesReachEarlierCells(t *testing.T) {
	first, second := record(t, func(first, second *Recording) {
		first.Display(newNamedBundle("updated", "old"))
		first.Display(newNamedBundle("repeated", "old"))
		first.Display(output.Text("plain"))
		second.Update(newNamedBundle("updated", "new"))
		second.Update(newNamedBundle("unknown", "lost"))
		second.Update(output.Text("lost"))
		second.Display(newNamedBundle("repeated", "again"))
	})
	assert.JSONEq(t, "["+formatDisplay("new")+","+formatDisplay("again")+","+formatDisplay("plain")+"]", first)
	assert.JSONEq(t, "["+formatDisplay("again")+"]", second)
}

func TestClear(t *testing.T) {
	first, second := record(t, func(first, second *Recording) {
		for _, frame := range []string{"1", "2", "last"} {
			first.Display(newNamedBundle("animation", frame))
			first.Clear(true)
		}
		assert.Len(t, first.recorder.displays["animation"], 1)
		second.Stream(output.Stdout, "gone")
		second.Clear(false)
	})
	assert.JSONEq(t, "["+formatDisplay("last")+"]", first)
	assert.Equal(t, "[]", second)
}

func TestUnexecutedCellClearsExecutionCount(t *testing.T) {
	n := readSample(t, sampleNotebook)
	recorder := new(Recorder)
	recorder.Start(n.Cells[2], 1)
	recorder.Apply(n)
	assert.Nil(t, n.Cells[1].fields["execution_count"])
	assert.Equal(t, 1, n.Cells[2].fields["execution_count"])
}

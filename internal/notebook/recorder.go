package notebook

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"gotestcell/internal/output"
)

// Recorder collects the outputs of one run of a notebook. The zero value is ready to use.
type Recorder struct {
	mu       sync.Mutex
	cells    []*Recording
	displays map[string][]*recordedOutput
}

type recordedOutput struct {
	fields object
	id     string          // of a display
	text   strings.Builder // of a stream
}

// Recording is the output.Sink of one cell.
type Recording struct {
	recorder  *Recorder
	cell      *Cell
	count     int
	entries   []*recordedOutput
	clearNext bool
}

// Start begins the outputs of a code cell that runs as In[count].
func (r *Recorder) Start(cell *Cell, count int) *Recording {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.displays == nil {
		r.displays = map[string][]*recordedOutput{}
	}
	recording := &Recording{recorder: r, cell: cell, count: count}
	r.cells = append(r.cells, recording)
	return recording
}

// Apply stores the recorded outputs in n, and clears the code cells that did not run.
func (r *Recorder) Apply(n *Notebook) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, cell := range n.Cells {
		if cell.Type == "code" {
			cell.fields["outputs"] = []any{}
			cell.fields["execution_count"] = nil
		}
	}
	for _, c := range r.cells {
		c.cell.fields["outputs"] = c.listOutputsLocked()
		c.cell.fields["execution_count"] = c.count
	}
}

// ListOutputs returns the outputs so far, in the notebook format.
func (c *Recording) ListOutputs() []any {
	c.recorder.mu.Lock()
	defer c.recorder.mu.Unlock()
	return c.listOutputsLocked()
}

func (c *Recording) listOutputsLocked() []any {
	outputs := []any{}
	for _, e := range c.entries {
		fields := maps.Clone(e.fields)
		if fields["output_type"] == "stream" {
			fields["text"] = splitLines(e.text.String())
		}
		outputs = append(outputs, fields)
	}
	return outputs
}

func splitLines(text string) []string { return slices.AppendSeq([]string{}, strings.Lines(text)) }

func (e *recordedOutput) setBundle(bundle output.Bundle) {
	data := object{}
	metadata := object{}
	maps.Copy(metadata, bundle.Metadata)
	for mime, value := range bundle.Data {
		if text, isText := value.(string); isText && (strings.HasPrefix(mime, "text/") || mime == "image/svg+xml") {
			value = splitLines(text)
		}
		data[mime] = value
	}
	e.fields["data"] = data
	e.fields["metadata"] = metadata
}

// add appends an output, or continues the last one if both are the same stream, and fills it in.
func (c *Recording) add(fields object, fill func(*recordedOutput)) {
	c.recorder.mu.Lock()
	defer c.recorder.mu.Unlock()
	if c.clearNext {
		c.clear()
	}
	if n := len(c.entries); n == 0 || fields["name"] == nil || c.entries[n-1].fields["name"] != fields["name"] {
		c.entries = append(c.entries, &recordedOutput{fields: fields})
	}
	fill(c.entries[len(c.entries)-1])
}

// Stream implements output.Sink.
func (c *Recording) Stream(name, text string) {
	if text != "" && name != output.Progress {
		c.add(object{"output_type": "stream", "name": name}, func(e *recordedOutput) { e.text.WriteString(text) })
	}
}

// Display implements output.Sink.
func (c *Recording) Display(bundle output.Bundle) {
	c.addBundle(object{"output_type": "display_data"}, bundle)
}

// Result implements output.Sink.
func (c *Recording) Result(bundle output.Bundle) {
	c.addBundle(object{"output_type": "execute_result", "execution_count": c.count}, bundle)
}

func (c *Recording) addBundle(fields object, bundle output.Bundle) {
	c.add(fields, func(e *recordedOutput) {
		e.setBundle(bundle)
		e.id = bundle.ID
		if e.id != "" { // front ends also treat a repeated id as an update
			c.recorder.update(bundle)
			c.recorder.displays[bundle.ID] = append(c.recorder.displays[bundle.ID], e)
		}
	})
}

// Update implements output.Sink.
func (c *Recording) Update(bundle output.Bundle) {
	c.recorder.mu.Lock()
	defer c.recorder.mu.Unlock()
	c.recorder.update(bundle)
}

func (r *Recorder) update(bundle output.Bundle) {
	for _, e := range r.displays[bundle.ID] {
		e.setBundle(bundle)
	}
}

// Clear implements output.Sink.
func (c *Recording) Clear(wait bool) {
	c.recorder.mu.Lock()
	defer c.recorder.mu.Unlock()
	c.clearNext = wait
	if !wait {
		c.clear()
	}
}

// clear also unregisters the display ids; otherwise an animation would retain and update every frame.
func (c *Recording) clear() {
	for _, e := range c.entries {
		if e.id != "" {
			c.recorder.displays[e.id] = slices.DeleteFunc(c.recorder.displays[e.id], func(other *recordedOutput) bool { return other == e })
		}
	}
	c.entries = nil
	c.clearNext = false
}

// Input returns io.EOF, since a headless run has no stdin.
func (c *Recording) Input(context.Context, string) (string, error) { return "", io.EOF }

// Fail records the cell's error.
func (c *Recording) Fail(failure *output.Error) {
	c.add(object{"output_type": "error", "ename": failure.Name, "evalue": failure.Value}, func(e *recordedOutput) {
		e.fields["traceback"] = failure.Traceback
		if len(failure.Traceback) == 0 {
			e.fields["traceback"] = []string{failure.Error()}
		}
	})
}

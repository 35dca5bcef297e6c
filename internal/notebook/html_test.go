package notebook

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHTMLReport(t *testing.T) {
	n := &Notebook{Path: "a<b.ipynb"}
	require.NoError(t, n.decode([]byte(`{"nbformat":4,"cells":[
		{"cell_type":"markdown","source":"# Sales\nA List<T> value\n\n<script>one()\n</script>\n\n|a|\n|-|\n|1|"},
		{"cell_type":"code","source":"x := \"<i>\"","outputs":[
			{"output_type":"stream","text":"\u001b[31m<script>two()</script>"},
			{"output_type":"display_data","data":{"text/html":"</div><b>bold<!--"}},
			{"output_type":"display_data","data":{"image/svg+xml":"<svg/>","text/plain":"chart"}},
			{"output_type":"error","traceback":["panic: 1 < 2"]}]}]}`)))
	page, err := n.renderHTML()
	require.NoError(t, err)
	for _, expected := range []string{
		"<title>a&lt;b</title>", "<h1>Sales</h1>", "List&lt;T&gt;", "&lt;script&gt;one()", "<td>1</td>", "&lt;i&gt;",
		"\n&lt;script&gt;two()", "<div><b>bold<!----></b></div>", `<img src="data:image/svg`, "class=\"error\">\npanic: 1 &lt; 2",
	} {
		assert.Contains(t, string(page), expected)
	}
	assert.NotContains(t, string(page), "<script")
}

func TestHTMLReportOfStreamsFramesAndImages(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "my logo.gif"), []byte("GIF89a"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "notes.txt"), []byte("secret"), 0o600))
	n := &Notebook{Path: filepath.Join(dir, "a.ipynb")}
	require.NoError(t, n.decode([]byte(`{"nbformat":4,"cells":[
		{"cell_type":"markdown","source":"![a](my%20logo.gif) ![b](attachment:pasted.gif) ![c](notes.txt)",
			"attachments":{"pasted.gif":{"image/gif":"R0lGODdh"}}},
		{"cell_type":"code","source":"x","outputs":[
			{"output_type":"stream","name":"stdout","text":"10%\r50%\r100%\r\ndone"},
			{"output_type":"display_data","data":{"image/png":"AAAA"},"metadata":{"needs_background":"dark"}},
			{"output_type":"stream","name":"stderr","text":"unread error"},
			{"output_type":"display_data","data":{"text/plain":"*charts.Bar","text/html":"<iframe sandbox=\"allow-scripts\"></iframe>"}}]}]}`)))
	page, err := n.renderHTML()
	require.NoError(t, err)
	for _, expected := range []string{
		`src="data:image/gif;base64,R0lGODlh"`, `src="data:image/gif;base64,R0lGODdh"`, `src="notes.txt"`, `class="needs-dark"`,
		"class=\"output\">\n100%\r\ndone", "class=\"stderr\">\nunread error", "*charts.Bar (this output needs scripts",
	} {
		assert.Contains(t, string(page), expected)
	}
}

func TestNbvalTags(t *testing.T) {
	n := &Notebook{}
	require.NoError(t, n.decode([]byte(`{"nbformat":4,"cells":[
		{"cell_type":"code","source":"","metadata":{"tags":["nbval-skip","other","nbval-raises-exception"]}}]}`)))
	assert.Equal(t, []string{TagSkip, "other", TagRaises}, n.Cells[0].Tags)
	assert.Contains(t, lookup(n.Cells[0].fields, "metadata", "tags"), "nbval-skip")
}

package isolate_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/shell/shelltest"
)

func TestSnapshotLargerThanMemoryIsRejected(t *testing.T) {
	info, _ := os.ReadFile("/proc/meminfo")
	var kilobytes int
	if _, err := fmt.Sscanf(string(info), "MemTotal: %d", &kilobytes); err != nil || kilobytes > 128<<20 {
		t.Skip("needs Linux, and at most 128 GB of memory")
	}
	n := shelltest.New(t)
	// The slice's capacity equals the machine's memory, but only 64 bytes are allocated.
	n.Must(fmt.Sprintf("huge := unsafe.Slice(&make([]byte, 64)[0], %d)[:1]", kilobytes<<10))
	reply := n.Run("%%testcell\nfmt.Println(\"ran\")\nclear(huge)")
	require.NotNil(t, reply.Err)
	assert.Contains(t, reply.Err.Value, "saving huge needs")
	assert.Contains(t, reply.Err.Value, "%%testcell shared")
	assert.Empty(t, reply.Stdout)
	assert.Equal(t, "1", n.Must("%%testcell shared\nhuge[0]++\nint(huge[0])").Value)
}

func TestListingIsReadableGo(t *testing.T) {
	reply := shelltest.New(t).Must("%%testcelln dryrun ->(text)\nimport (\n\t\"strings\"\n)\n\n// why\ntext := `a\nb`\n!echo\n// upper converts to upper case.\nfunc upper() string { return strings.ToUpper(\"```\") }\nupper()")
	require.Len(t, reply.Bundles, 1)
	assert.Equal(t, "import (\n\t\"strings\"\n)\n// upper converts to upper case.\nfunc upper() string { return strings.ToUpper(\"```\") }\n\n"+
		"// testcell sees none of the notebook's names.\n"+
		"// Afterwards all that the cell declares is dropped, except text, and its changes are rolled back.\n"+
		"func testcell() {\n\t// why\n\ttext := `a\nb`\n\t// !echo\n\tupper()\n}", reply.Bundles[0].Plain())
	assert.Contains(t, reply.Bundles[0].Data["text/markdown"], "````go\n")
}

func TestBannerEscapesHTML(t *testing.T) {
	n := shelltest.New(t)
	n.Must("%config banner.emoji=<script> banner.background=gold")
	html := n.Must("%%testcell banner").Bundles[0].Data["text/html"]
	assert.Contains(t, html, "background:gold")
	assert.Contains(t, html, "&lt;script&gt; testcell")
}

func TestSkipSettingIsReadFromEnvironment(t *testing.T) {
	t.Setenv("GOTESTCELL_SKIP", "on")
	assert.Contains(t, shelltest.New(t).Must("%%testcell\nnot Go at all").Text, "skipped")
}

func TestLargeSliceIsRolledBackCompletely(t *testing.T) {
	n := shelltest.New(t)
	n.Must("data := bytes.Repeat([]byte{1, 2, 3}, 7<<20)")
	n.Must("%%testcell\nclear(data)")
	assert.Equal(t, "true", n.Must("bytes.Count(data, []byte{1, 2, 3}) == 7<<20").Value)
}

package export_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"gotestcell/internal/export"
)

const statefulNotebook = `
-- cell --
var total int
var names []string
var mu sync.Mutex
var counts = map[string]int{"a": 1}
rate := 2
func bump() int { rate++; return rate }
-- cell --
fmt.Println(os.Getenv("RERUN_INPUT"), os.Getenv("RERUN_LIST"), len(os.Args), mu.TryLock())
total += bump()
names = append(names, "x")
counts["a"]++
os.Setenv("RERUN_LIST", os.Getenv("RERUN_LIST")+"x")
%cd data
%args -size 3
size := flag.Int("size", 1, "")
flag.Parse()
http.HandleFunc("/", http.NotFound)
text, _ := os.ReadFile("in.txt")
fmt.Println(total, names, counts, *size, len(text), flag.Lookup("caller") != nil);
-- cell --
hits := expvar.NewInt("hits")
setPrefix := func() { log.SetPrefix(log.Prefix() + "p") }
-- cell --
hits.Add(1)
setPrefix()
fmt.Println(hits, log.Prefix(), time.Local.String() == "X", debug.SetGCPercent(50) == 50, http.DefaultClient.Timeout)
time.Local = time.FixedZone("X", 3600)
http.DefaultClient.Timeout += time.Second
-- data/in.txt --
abc
`

const rerunProgram = `package main

import (
	"flag"
	"net/http"
	"os"
	"time"

	"example.com/book"
)

func main() {
	flag.Bool("caller", false, "")
	for _, input := range []string{"a", "a", "b"} {
		os.Setenv("RERUN_INPUT", input)
		if input == "b" {
			http.DefaultClient.Timeout = time.Minute
		}
		book.Run()
	}
}
`

func TestRunIsRepeatable(t *testing.T) {
	t.Parallel()
	file, _ := extractArchive(t, txtar.Parse([]byte(statefulNotebook)))
	outputDir := t.TempDir()
	report, err := export.Export(t.Context(), file, export.Options{Options: newSessionOptions(t), Out: outputDir, Progress: io.Discard})
	require.NoError(t, err)
	assert.Empty(t, report.Findings)
	require.NoError(t, os.Mkdir(filepath.Join(outputDir, "caller"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(outputDir, "caller", "main.go"), []byte(rerunProgram), 0o600))

	const oneRun = "%s  1 true\n3 [x] map[a:2] 3 4 true\n1 p false false %s\n"
	assert.Equal(t, fmt.Sprintf(strings.Repeat(oneRun, 3), "a", "0s", "a", "0s", "b", "1m0s"), runGo(t, outputDir, "run", "./caller"))
}

package dataflow_test

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/export"
	"gotestcell/internal/notebook"
	"gotestcell/internal/session"
	"gotestcell/internal/shell/shelltest"
)

var seedCount = flag.Int("seeds", 2, "number of notebooks that the property test generates")

// In a template, S is a slice variable, N is an int variable, D is a digit, and K is the index of the cell.
var (
	// A notebook starts with one alternative of each declaration.
	declarationTemplates = [][]string{
		{"n0 := D"},
		{"n1 := D", "n1 := n0 + D"},
		{"s0 := []int{D, n0}"},
		{"s1 := s0[:1]", "s1 := slices.Clone(s0)", "s1 := []int{D}"},
		{"type Box struct{ p *int }\nbox := Box{&N}", "type Box struct{ p *int }\nbox := Box{&S[0]}"},
		{"table := map[int][]int{0: S}", "table := map[int][]int{0: {D}}"},
		{"func mutate() { S[0]++ }", "func mutate() { N += D }", "func mutate() { *box.p += D }"},
		{"next := func() int { N++; return N }", "counter := D\nnext := func() int { counter++; return counter }"},
		{`flag.Int("level", D, "");`},
		{`os.WriteFile("input.txt", []byte("D"), 0o666);`, "!printf D > input.txt"},
	}
	mutationTemplates = []string{
		// Variables and aliases.
		"N = D", "N += n0", "n1 := n1 + D", "S[0] += D", "S = append(S, D)", "s1 = s0[:1]", "s1 := []int{D, D}", "slices.Reverse(S)",
		"*box.p += 2", "box.p = &N", "table[0][0] += D", "table[0] = S", "viewK := S\nviewK[0]++", "unrelatedK := D",
		// Functions and closures.
		"mutate()", "N = next()", "next();", "next = func() int { S[0]++; return S[0] }",
		// Library setters.
		`time.Local = time.FixedZone("zoneK", D)`, `flag.Set("level", "K");`, `os.Setenv("DATAFLOW_MODE", "K");`, "log.SetFlags(K)",
		`http.DefaultServeMux.HandleFunc("/K", http.NotFound)`, `N = len(os.Getenv("DATAFLOW_MODE")) + log.Flags()`,
		// Files. None is overwritten after it is read, because a replay would skip the reader.
		"textK, _ := os.ReadFile(\"input.txt\")\nN += int(textK[0])",
		"os.WriteFile(\"partK.txt\", []byte(fmt.Sprint(N)), 0o666)\npartK, _ := os.ReadFile(\"partK.txt\")\nS[0] = len(partK)",
		// Magics.
		"%env DATAFLOW_MODE=magicK", "%time N++", "%%testcell\nS[0] = 99\nmutate()", "%%testcell shared\nmutate()", "%%testcell ->(n1)\nn1 := s0[0]",
	}
	observedExpressions = []string{
		"n0", "n1", "s0", "s1", "*box.p", "table", "time.Local", `flag.Lookup("level").Value`, `os.Getenv("DATAFLOW_MODE")`, "log.Flags()",
		`func() (count int) {
			for i := range 50 {
				if _, pattern := http.DefaultServeMux.Handler(httptest.NewRequest("GET", fmt.Sprint("/", i), nil)); pattern != "" { count++ }
			}
			return count
		}()`,
	}
	placeholderPattern = regexp.MustCompile(`\b[SND]\b|K\b`)
	observationPattern = regexp.MustCompile(`(?m)^observed: .*$`)
)

// generateCells returns the cells of a random notebook, followed by one that prints each observed expression.
func generateCells(random *rand.Rand) (cells []string, firstObserver int) {
	const mutationCount = 20
	appendCell := func(templates []string) {
		cells = append(cells, placeholderPattern.ReplaceAllStringFunc(templates[random.IntN(len(templates))], func(placeholder string) string {
			switch placeholder {
			case "D":
				return fmt.Sprint(1 + random.IntN(9))
			case "K":
				return fmt.Sprint(len(cells))
			}
			return fmt.Sprint(strings.ToLower(placeholder), random.IntN(2))
		}))
	}
	for _, alternatives := range declarationTemplates {
		appendCell(alternatives)
	}
	for range mutationCount {
		appendCell(mutationTemplates)
	}
	firstObserver = len(cells)
	for _, expression := range observedExpressions {
		cells = append(cells, `fmt.Println("observed:", `+expression+")")
	}
	return cells, firstObserver
}

// runCells runs cells in shell, and returns the lines that the observers among them print.
func runCells(shell *shelltest.Notebook, cells []*notebook.Cell) []string {
	var observations []string
	for _, cell := range cells {
		observations = append(observations, observationPattern.FindAllString(shell.Must(cell.Source).Stdout, -1)...)
	}
	return observations
}

func TestSliceReplayAndExportMatchFullRun(t *testing.T) {
	const slicesPerNotebook = 3
	for seed := range *seedCount {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 12))
			sources, firstObserver := generateCells(random)
			t.Log("notebook:\n" + strings.Join(sources[:firstObserver], "\n---\n"))
			file := newNotebook(t, sources)
			observers := file.Cells[firstObserver:]

			fullRun := shelltest.New(t)
			expected := runCells(fullRun, file.Cells)
			require.Len(t, expected, len(observers))

			assert.NotContains(t, fullRun.Must("%replay").Text, "Not rebuilt")
			assert.Equal(t, expected, runCells(fullRun, observers), "after %replay")

			analysis := analyzeNotebook(t, file)
			for _, index := range random.Perm(len(observers))[:slicesPerNotebook] {
				var cells []*notebook.Cell
				for _, cell := range analysis.Slice(observers[index]) {
					cells = append(cells, cell.Cell)
				}
				assert.Less(t, len(cells), len(file.Cells))
				assert.Equal(t, expected[index:index+1], runCells(shelltest.New(t), cells), "slice of %s", observers[index].Source)
			}

			// Marking the observers makes the export a slice too.
			for _, cell := range observers {
				cell.Source = "//testcell:export\n" + cell.Source
			}
			assert.Equal(t, expected, runExport(t, file), "export")
		})
	}
}

// runExport exports file as a program, runs that, and returns the lines that its observers print.
func runExport(t *testing.T, file *notebook.Notebook) []string {
	tools, err := shelltest.Toolchain()
	require.NoError(t, err)
	directory := filepath.Join(t.TempDir(), "module")
	_, err = export.Export(t.Context(), file, export.Options{Options: session.Options{Toolchain: tools}, Out: directory, Main: true, Progress: io.Discard})
	require.NoError(t, err)
	command := exec.CommandContext(t.Context(), "go", "run", ".")
	command.Dir = directory
	command.Env = append(os.Environ(), "GOPROXY=off", "GOFLAGS=", "GOWORK=off")
	printed, err := command.CombinedOutput()
	require.NoError(t, err, "%s", printed)
	return observationPattern.FindAllString(string(printed), -1)
}

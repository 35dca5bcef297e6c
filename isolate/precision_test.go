//go:build linux && amd64

package isolate_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gotestcell/internal/shell/shelltest"
)

// A counterKind generates a variable. write adds one to the value of read.
type counterKind struct{ declaration, write, read string }

var counterKinds = []counterKind{
	{"var VAR int", "VAR++", "VAR"},
	{"var VAR int", "increment(&VAR)", "VAR"},
	{"var VAR atomic.Int64", "VAR.Add(1)", "VAR.Load()"},
	{"var VAR []*int", "VAR = append(VAR, new(1))", "len(VAR)"},
	{"VAR := map[int]int{}", "VAR[0]++", "VAR[0]"},
	{"VAR := &Guarded{counts: map[int]int{}}", "VAR.Increment()", "VAR.counts[0]"},
	{"var VAR Guarded", "VAR.Lock(); VAR.total++; VAR.Unlock()", "VAR.total"},
	{"var VAR int", "mu.Lock(); VAR++; mu.Unlock()", "VAR"},
	{"var VAR struct{ other, n int }", "VAR.n++", "VAR.n"},
	{"VAR := new(struct{ n atomic.Int64 })", "VAR.n.Add(1)", "VAR.n.Load()"},
	{"var VAR bytes.Buffer", `fmt.Fprint(&VAR, "x")`, "VAR.Len()"},
}

// A writeSite is a position of WRITE in outside code. trigger runs it once, and is followed by a receive from done.
// In a template, ID is the index of the variable.
type writeSite struct{ declaration, selectCase, statement, trigger string }

var writeSites = []writeSite{
	{declaration: "signalID := make(chan bool)", selectCase: "case <-signalID: WRITE; done <- true", trigger: "signalID <- true"},
	{statement: "if command == ID { WRITE }", trigger: "commands <- ID"},
	{statement: "switch command { case ID: WRITE }", trigger: "commands <- ID"},
	{statement: "for range 1 { if command != ID { continue }; WRITE }", trigger: "commands <- ID"},
	{declaration: "func writeID() { WRITE }", statement: "if command == ID { writeID() }", trigger: "commands <- ID"},
	{declaration: "func writeID(command int) { if command != ID { return }; WRITE }", statement: "writeID(command)", trigger: "commands <- ID"},
	{declaration: "actions[ID] = func() { WRITE }", trigger: "commands <- ID"},
	{declaration: "timerID := time.AfterFunc(time.Hour, func() { WRITE; done <- true })", trigger: "timerID.Reset(0)"},
	{
		declaration: `mux.HandleFunc("/ID", func(http.ResponseWriter, *http.Request) { WRITE })`,
		statement:   `if command == ID { server.Client().Get(server.URL + "/ID") }`, trigger: "commands <- ID",
	},
}

const precisionDeclarations = `
type Guarded struct { sync.Mutex; total int; counts map[int]int }
func (g *Guarded) Increment() { g.Lock(); defer g.Unlock(); g.counts[0]++ }
func increment(p *int) { *p++ }
var mu sync.Mutex
var ticks int
commands, done, actions := make(chan int), make(chan bool), map[int]func(){}
ticker, mux := time.NewTicker(time.Millisecond), http.NewServeMux()
server := httptest.NewServer(mux)
`

// precisionLoop takes the cases and the statements of the writeSites.
const precisionLoop = `go func() {
	for {
		select {
		case <-ticker.C: ticks++
		%s
		case command := <-commands:
			%s
			if action := actions[command]; action != nil { action() }
			done <- true
		}
	}
}()`

// TestRollbackPrecision runs testcells that write variables which running goroutines can write too. A variable
// must be left and named if one of those wrote it during the testcell, and otherwise restored without a notice.
func TestRollbackPrecision(t *testing.T) {
	for seed := range uint64(*seedCount) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			checkPrecision(t, rand.New(rand.NewPCG(seed, 0)))
		})
	}
}

func checkPrecision(t *testing.T, random *rand.Rand) {
	type counter struct {
		name, write, read, trigger string
		expected                   int
	}
	var counters []*counter
	var declarations, selectCases, statements []string
	for i := range variableCount {
		kind := counterKinds[random.IntN(len(counterKinds))]
		site := writeSites[random.IntN(len(writeSites))]
		name := "v" + strconv.Itoa(i)
		write := strings.ReplaceAll(kind.write, "VAR", name)
		expand := strings.NewReplacer("VAR", name, "WRITE", write, "ID", strconv.Itoa(i)).Replace
		declarations = append(declarations, expand(kind.declaration), expand(site.declaration))
		selectCases = append(selectCases, expand(site.selectCase))
		statements = append(statements, expand(site.statement))
		counters = append(counters, &counter{name: name, write: write, read: expand(kind.read), trigger: expand(site.trigger)})
	}
	setup := precisionDeclarations + strings.Join(declarations, "\n") + "\n" +
		fmt.Sprintf(precisionLoop, strings.Join(selectCases, "\n"), strings.Join(statements, "\n"))
	n := shelltest.New(t)
	n.Must(setup)

	for range testcellsPerSeed {
		code := "%%testcell\ncommands <- -1; <-done\n"
		isTriggered := map[*counter]bool{}
		var reads []string
		for _, c := range counters {
			code += c.write + "\n"
			if random.IntN(3) == 0 {
				isTriggered[c] = true
				c.expected += 2
				code += c.trigger + "; <-done\n"
			}
			reads = append(reads, c.read)
		}
		notice := n.Must(code + ";").Text
		values := strings.Fields(n.Must("fmt.Println(" + strings.Join(reads, ", ") + ");").Stdout)
		for i, c := range counters {
			isNamed := regexp.MustCompile(`\b` + c.name + ` `).MatchString(notice)
			require.Equal(t, isTriggered[c], isNamed, "the notice about %s\n%s\n%s\n%s", c.name, setup, code, notice)
			require.Equal(t, strconv.Itoa(c.expected), values[i], "the value of %s\n%s\n%s\n%s", c.name, setup, code, notice)
		}
	}
}

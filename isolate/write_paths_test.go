package isolate_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"gotestcell/internal/shell/shelltest"
)

var pathSeedCount = flag.Int("paths.seeds", 2, "the number of notebooks that TestWritePathsAreReverted generates")

// formatState covers every object that exists after this cell, even if no other variable reaches it any longer.
const pathDeclarations = `
type Inner struct { count int }
type Node struct { *Inner; n int; name string; next *Node; items []int; pair [2]int; links map[string]*Node }
nodes := make([]*Node, 4)
inners := make([]Inner, 4)
arrays := make([][4]int, 4)
linkMaps := make([]map[string]*Node, 4)
for j := range nodes {
	linkMaps[j] = map[string]*Node{}
	nodes[j] = &Node{Inner: &inners[j], items: arrays[j][:2], links: linkMaps[j]}
}
for j := range 3 { nodes[j].next = nodes[j+1]; nodes[j].links["k0"] = nodes[3-j] }
a, b, c := nodes[0], nodes[0], nodes[2]
rows := []Node{*nodes[0], *nodes[1], {}}
allRows := rows
index, counts := linkMaps[1], map[uint8]int{1: 1}
i, key := 0, "k0"
indexPointer, keyPointer, nextPointer, rootPointer, pairPointer := &i, &key, &a.next, &c, &a.pair
func formatState() string {
	text := fmt.Sprintf("%p %p %p %p %d %v %v %v %v %v %v %v", a, b, c, rows, len(rows), allRows, inners, arrays, linkMaps, counts, i, key)
	for _, node := range nodes { text += fmt.Sprintf("\n%v %p", *node, node.items) }
	return text
}
func relink(node *Node) { node.next = nodes[3] }
`

// In these templates, NODE is a random one of nodeExpressions, NUM a random number, and IDX one below 3.
var (
	nodeExpressions = []string{"a", "b", "c", "a.next", "b.next.next", "c.next.next", "(*nextPointer)", `index["kIDX"]`, "index[key]", "nodes[i]", "rows[IDX].next"}
	pathWrites      = []string{
		"NODE.n++", "NODE.count += NUM", `NODE.name = "NUM"`, "NODE.items[IDX] = NUM", "NODE.pair[i] = NUM", "pairPointer[1] = NUM",
		"NODE.next = NODE", "NODE.next = nil", "NODE.next = &Node{n: NUM}", "*NODE = *NODE", "NODE.Inner = NODE.Inner", "NODE.items = NODE.items",
		"NODE.next, NODE.n = NODE, NUM", `rows[IDX].name = "NUM"`, "rows[i].pair[1]++", "for j := range rows { rows[j].n += NUM }", "rows[IDX] = *NODE",
		`index["kIDX"] = NODE`, "index[key] = NODE", `NODE.links[key+"x"] = NODE`, `delete(NODE.links, "kIDX")`, "counts[IDX]++", "delete(counts, IDX)",
		"*indexPointer = IDX", `*keyPointer = "kIDX"`, "*nextPointer = NODE", "*rootPointer = NODE", "for range 2 { NODE.n++; NODE.next = NODE }",
		"a = NODE", "i = IDX", `if i >= 0 { panic("failed") }`,
	}
	otherWrites = []string{
		"NODE.items = append(NODE.items, NUM)", "rows = append(rows[:1], *NODE)", "relink(NODE)", "{ alias := NODE; alias.n = NUM }",
		"for j := range nodes { nodes[j].n++ }", "func() { c = NODE }()",
	}
)

func generatePathCell(random *rand.Rand) string {
	var statements []string
	for range 1 + random.IntN(3) {
		templates := pathWrites
		if random.IntN(10) == 0 {
			templates = otherWrites
		}
		statements = append(statements, templates[random.IntN(len(templates))])
	}
	code := regexp.MustCompile("NODE").ReplaceAllStringFunc(strings.Join(statements, "\n"), func(string) string {
		return nodeExpressions[random.IntN(len(nodeExpressions))]
	})
	return regexp.MustCompile("NUM|IDX").ReplaceAllStringFunc(code, func(placeholder string) string {
		if placeholder == "IDX" {
			return strconv.Itoa(random.IntN(3))
		}
		return strconv.Itoa(1 + random.IntN(99))
	})
}

// checkReverted runs code as a testcell, and then as a cell that it undoes. code may panic.
func checkReverted(t *testing.T, notebook *shelltest.Notebook, code string) {
	const printState = "fmt.Println(formatState())"
	before := notebook.Must(printState).Stdout
	notebook.Run("%%testcell\n" + code)
	require.Equal(t, before, notebook.Must(printState).Stdout, "rollback of\n%s", code)
	reply := notebook.Run("steps++\n" + code)
	if reply.Err != nil {
		require.Contains(t, reply.Text, "panic", code)
	}
	require.Contains(t, notebook.Must("%undo").Text, "steps", code)
	require.Equal(t, before, notebook.Must(printState).Stdout, "undo of\n%s", code)
}

func TestWritePathsAreReverted(t *testing.T) {
	for seed := range uint64(*pathSeedCount) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			notebook := shelltest.New(t)
			notebook.Must(pathDeclarations + "steps := 0")
			for range 20 {
				checkReverted(t, notebook, generatePathCell(random))
			}
		})
	}
}

func TestWriteThatRedirectsAPathIsReverted(t *testing.T) {
	notebook := shelltest.New(t)
	notebook.Must(pathDeclarations + "steps := 0")
	for _, code := range []string{
		"b.next = c; a.next.n++", "*nextPointer = c; a.next.n++", "*rootPointer = a; c.n++", "*indexPointer = 1; rows[i].n++",
		`*keyPointer = "k1"; index[key] = a`, `index["k1"] = c; index["k1"].n++`, "b.items = c.items; a.items[0]++", "relink(b); a.next.n++",
		"a.next.n++; c.next.next.n++; a.n++",
	} {
		checkReverted(t, notebook, code)
	}
}

var largeStructureWrites = []string{
	"list.v++", "list.next.next.v += len(rows)", `rows[3].Name = strconv.Itoa(list.v) + "x"`, `index["k"] = list`, "index[key].v++",
	`delete(index, "7")`, "rows[i].ID++; fmt.Println(rows[i].ID)", "previous := list.v; list.v = previous + 1; list.v",
}

func formatLargeStructures(elementCount int) string {
	return fmt.Sprintf(`type node struct{ v int; next *node }
type row struct{ ID int; Name string }
var list *node
rows, index := make([]row, %d), map[string]*node{}
for j := range rows { list = &node{j, list}; rows[j].Name = strconv.Itoa(j); index[rows[j].Name] = &node{v: j} }
i, key := 5, "5"`, elementCount)
}

func TestSmallWriteFitsABudgetThatItsStructureExceeds(t *testing.T) {
	const printState = "fmt.Println(list.v, list.next.next.v, rows[:6], len(index), index[key].v)"
	notebook := shelltest.New(t)
	notebook.Must(formatLargeStructures(100_000))
	notebook.Must("%config undo.memory=1MiB")
	expected := notebook.Must(printState).Stdout
	for _, code := range largeStructureWrites {
		notebook.Must(code)
	}
	reply := notebook.Must(fmt.Sprint("%undo ", len(largeStructureWrites)))
	require.Equal(t, expected, notebook.Must(printState).Stdout, reply.Text)
}

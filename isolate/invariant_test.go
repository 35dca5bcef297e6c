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

var seedCount = flag.Int("invariant.seeds", 2, "the number of notebooks that TestRollbackInvariant generates")

const (
	nodeCount        = 4
	variableCount    = 12
	testcellsPerSeed = 5
	maxStatements    = 8
)

// In a template, VAR is a generated variable, NODE a random shared node and NUM a random number.
const invariantDeclarations = `
import "m/p"
type Node struct { n int; next *Node; items []int }
func (node *Node) Add(delta int) int { node.n += delta; return node.n }
type Guarded struct { sync.Mutex; counts map[int]int }
func (g *Guarded) Increment(key int) { g.Lock(); defer g.Unlock(); g.counts[key]++ }
func (g *Guarded) Get(key int) int { g.Lock(); defer g.Unlock(); return g.counts[key] }
func newGuarded() *Guarded { return &Guarded{counts: map[int]int{}} }
func newAdder() func(int) int { total := 0; return func(delta int) int { total += delta; return total } }
func newQueue() chan int { queue := make(chan int, 64); queue <- 1; queue <- 2; return queue }
func rotate(queue chan int) (values []int) {
	for range len(queue) { value := <-queue; values = append(values, value); queue <- value }
	return values
}
func formatNodes(nodes []*Node) (text string) {
	for _, node := range nodes { text += fmt.Sprintf("%d %p %v;", node.n, node.next, node.items[:cap(node.items)]) }
	return text
}
func countDescriptors() (count int) {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		if target, _ := os.Readlink("/dev/fd/" + entry.Name()); strings.HasSuffix(target, "go.mod") { count++ }
	}
	return count
}
func readOffset(file *os.File) int64 { offset, _ := file.Seek(0, io.SeekCurrent); return offset }
nodes := make([]*Node, 4)
for i := range nodes { nodes[i] = &Node{items: make([]int, 2, 4)} }
`

// invariantPackage creates the local package m/p.
const invariantPackage = `os.WriteFile("go.mod", []byte("module m\ngo 1.27\n"), 0o600)
os.Mkdir("p", 0o700)
os.WriteFile("p/p.go", []byte(` + "`" + `package p
import "os"
var calls int
func GetCalls() int { return calls }
type Counted struct{ Reads int }
func (c *Counted) String() string { calls++; c.Reads++; return "" }
func NewMapper() func(rune) rune { return func(r rune) rune { calls++; return r } }
func Bind[A, B any](a A, b B, f func(A, B, int) int) func(int) int { return func(n int) int { return f(a, b, n) } }
var Open = os.Open
` + "`" + `), 0o600);`

// A stateKind generates a variable. observation evaluates to its whole state, apart from the
// contents of the shared nodes, and changes nothing.
type stateKind struct {
	declaration, observation string
	mutations                []string
}

var stateKinds = []stateKind{
	{"VAR := NODE", `fmt.Sprintf("%p", VAR)`, []string{"VAR.n = NUM", "VAR.next = NODE", "VAR = NODE", "VAR.items = append(VAR.items, NUM)"}},
	{"VAR := NODE.items[1:]", `fmt.Sprintf("%p %d", VAR, len(VAR))`, []string{"VAR[0] = NUM", "VAR = append(VAR, NUM)"}},
	{"VAR := map[int]any{0: NODE}", `fmt.Sprintf("%d %p", len(VAR), VAR[0])`, []string{"VAR[NUM] = NODE", "VAR[0].(*Node).n++"}},
	{"VAR := newAdder()", "VAR(0)", []string{"VAR(NUM)"}},
	{"VAR := new(Node).Add", "VAR(0)", []string{"VAR(NUM)"}},
	{"VAR := newGuarded()", "VAR.Get(0)", []string{"VAR.Increment(0)"}},
	{"VAR := newQueue()", "rotate(VAR)", []string{"VAR <- NUM", "VAR <- <-VAR"}},
	{"VAR := sync.OnceValue(func() []int { return []int{NUM} })\nVAR()", "VAR()", []string{"VAR()[0]++"}},
	{"VAR, cancelVAR := context.WithCancel(context.Background())", "VAR.Err()", []string{"cancelVAR()"}},
	{"VAR := new(bytes.Buffer)\nloggerVAR := log.New(VAR, \"\", 0)", "VAR.Len()", []string{"loggerVAR.Print(NUM)", "VAR.WriteByte(1)"}},
	{"VAR := big.NewInt(NUM)", "VAR.String()", []string{"VAR.Lsh(VAR, 70)"}},
	{"VAR := &http.Client{Transport: &http.Transport{}}", "VAR.Timeout", []string{"VAR.Timeout = NUM"}},
	{"VAR := rand.New(rand.NewPCG(NUM, 0))\nnextVAR := VAR.Int", `fmt.Sprint(reflect.ValueOf(VAR).Elem().Field(0).Elem().Elem())`, []string{"nextVAR()"}},
	{"VAR := maps.Values(map[int]*Node{0: {}})", "slices.Collect(VAR)[0].n", []string{"for node := range VAR { node.n++ }"}},
	{"VAR, cancelVAR := context.WithTimeout(context.Background(), time.Hour)", "VAR.Err()", []string{"cancelVAR()"}},
	{"VAR := context.WithValue(context.Background(), 0, new(Node))", "VAR.Value(0).(*Node).n", []string{"VAR.Value(0).(*Node).n++"}},
	{"VAR := new(sync.Map)", "fmt.Sprint(VAR.Load(0))", []string{"VAR.Store(0, NUM)"}},
	{"VAR := sync.NewCond(new(sync.RWMutex))", "*VAR.L.(*sync.RWMutex)", []string{"VAR.L.(*sync.RWMutex).RLock()"}},
	{"VAR := &sync.Pool{New: func() any { return 0 }}", "VAR.Get()", []string{"VAR.Put(NUM)", "VAR.New = func() any { return NUM }"}},
	{"VAR := reflect.ValueOf(new(Node)).Method(0).Interface().(func(int) int)", "VAR(0)", []string{"VAR(NUM)"}},
	{"var VAR any = new(p.Counted)", "p.GetCalls(), VAR.(*p.Counted).Reads", []string{"_ = fmt.Sprint(VAR)", "_ = VAR.(fmt.Stringer).String()"}},
	{"VAR := p.NewMapper()", "p.GetCalls()", []string{`_ = strings.Map(VAR, "a")`, "VAR(NUM)"}},
	{"VAR := p.Bind(&Node{}, newGuarded(), func(a *Node, b *Guarded, n int) int { a.n += n; b.counts[0] += n; return a.n + b.counts[0] })",
		"VAR(0)", []string{"VAR(NUM)"}},
	{"VAR := unsafe.Pointer(NODE)", "VAR", []string{"(*Node)(VAR).n++", "(*Node)(VAR).items[0]++", "VAR = unsafe.Pointer(NODE)"}},
	{"VAR := unsafe.Pointer(new(int32(NUM)))", "*(*int32)(VAR)", []string{"*(*int32)(VAR) += NUM"}},
	{`VAR := time.FixedZone("zone", NUM)`, "time.Unix(0, 0).In(VAR)", []string{"*VAR = *time.UTC"}},
	{"VAR := os.Open", "countDescriptors()", []string{`VAR("go.mod")`, `p.Open("go.mod")`}},
	{`VAR, _ := os.Open("p/p.go")`, "readOffset(VAR)", []string{"VAR.Stat()", "VAR.ReadAt(make([]byte, 1), NUM)"}},
	{"VAR := new(Node)", "VAR.n", []string{"runtime.SetFinalizer(VAR, nil); runtime.SetFinalizer(VAR, func(*Node) {})"}},
	{"VAR := list.New()", "VAR.Len()", []string{"VAR.PushBack(NODE)"}},
}

// Each writer increments key 0 of its variable until stop is set, and then sends its own count.
var concurrentWriters = []struct{ name, code string }{
	{"busy", `go func() { count := 0; for ; !stop.Load(); count++ { busy.Increment(0); runtime.Gosched() }; busyCount <- count }()`},
	{"sleeping", `go func() { count := 0; for ; !stop.Load(); count++ { sleeping.Increment(0); time.Sleep(time.Millisecond) }; sleepingCount <- count }()`},
	{"timed", `func tick(count int) {
	if stop.Load() { timedCount <- count; return }
	timed.Increment(0)
	time.AfterFunc(time.Millisecond, func() { tick(count + 1) })
}
tick(0)`},
	{"received", `pointers := make(chan *Guarded)
go func() { p, count := <-pointers, 0; for ; !stop.Load(); count++ { p.Increment(0); time.Sleep(time.Millisecond) }; receivedCount <- count }()
---
pointers <- received`},
	{"served", `server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { served.Increment(0) }))
go func() {
	count := 0
	for ; !stop.Load(); count++ { if _, err := server.Client().Get(server.URL); err != nil { panic(err) }; time.Sleep(time.Millisecond) }
	servedCount <- count
}()`},
}

// TestRollbackInvariant runs random testcells on random state, beside concurrent writers. Every
// variable must be as before unless the notice names it, it may name only those of the writers, and no write of a
// writer may be lost.
func TestRollbackInvariant(t *testing.T) {
	for seed := range uint64(*seedCount) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			checkInvariant(t, rand.New(rand.NewPCG(seed, 0)), seed%2 == 1)
		})
	}
}

func checkInvariant(t *testing.T, random *rand.Rand, hasServer bool) {
	expand := func(template, name string) string {
		node := fmt.Sprintf("nodes[%d]", random.IntN(nodeCount))
		return strings.NewReplacer("VAR", name, "NODE", node, "NUM", strconv.Itoa(1+random.IntN(99))).Replace(template)
	}
	n := shelltest.New(t)
	setup := invariantDeclarations + "var stop atomic.Bool\n"
	names := []string{"nodes"}
	observations := []string{"formatNodes(nodes)"}
	var mutations []string
	for i := range variableCount {
		kind := stateKinds[random.IntN(len(stateKinds))]
		name := "v" + strconv.Itoa(i)
		setup += expand(kind.declaration, name) + "\n"
		names = append(names, name)
		observations = append(observations, expand(kind.observation, name))
		for _, mutation := range kind.mutations {
			mutations = append(mutations, expand(mutation, name))
		}
	}
	writers := concurrentWriters
	if !hasServer {
		writers = writers[:len(writers)-1]
	}
	unsharedCount := len(names)
	for _, writer := range writers {
		setup += expand("VAR, VARCount := newGuarded(), make(chan int, 1)\n", writer.name)
		names = append(names, writer.name)
		observations = append(observations, writer.name+".Get(1)")
		mutations = append(mutations, writer.name+".Increment(1)")
	}
	n.Must(invariantPackage)
	n.Must(setup)
	for _, writer := range writers {
		for cell := range strings.SplitSeq(writer.code, "---") {
			n.Must(cell)
		}
	}
	observe := func() []string {
		return strings.Split(n.Must("fmt.Println("+strings.Join(observations, ")\nfmt.Println(")+");").Stdout, "\n")
	}

	before := observe()
	for range testcellsPerSeed {
		code := "%%testcell\n"
		for range 1 + random.IntN(maxStatements) {
			code += mutations[random.IntN(len(mutations))] + "\n"
		}
		code += fmt.Sprintf("time.Sleep(%d * time.Millisecond)", random.IntN(4))
		notice := n.Must(code).Text
		after := observe()
		for i, name := range names {
			isNamed := regexp.MustCompile(`\b` + name + ` `).MatchString(notice)
			require.False(t, isNamed && i < unsharedCount, "%s is named without a reason\n%s\n%s\n%s", name, setup, code, notice)
			if !isNamed {
				require.Equal(t, before[i], after[i], "%s changed\n%s\n%s\n%s", name, setup, code, notice)
			}
		}
		before = after
	}

	check := "stop.Store(true)\n"
	for _, writer := range writers {
		check += expand("if count := <-VARCount; count != VAR.Get(0) { fmt.Println(\"VAR\", count, VAR.Get(0)) }\n", writer.name)
	}
	require.Empty(t, n.Must(check).Stdout, "the counts of these writers differ from their variables")
}

package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// debuggerWorkloads each declare func work(n int) int.
var debuggerWorkloads = []struct {
	name, decls string
	size        int
}{
	{"an arithmetic loop", "func work(n int) (sum int) {\nfor i := range n {\nsum += i * i % 7\n}\nreturn sum\n}", 3e7},
	{"a loop that calls a small function", "func square(i int) int {\nreturn i * i\n}\n" +
		"func work(n int) (sum int) {\nfor i := range n {\nsum += square(i) % 7\n}\nreturn sum\n}", 3e7},
	{"nested loops", "func steps(i int) (count int) {\nfor ; i > 1; count++ {\nif i%2 == 0 {\ni /= 2\n} else {\ni = 3*i + 1\n}\n}\nreturn count\n}\n" +
		"func work(n int) (sum int) {\nfor i := range n {\nsum += steps(i)\n}\nreturn sum\n}", 1e5},
	{"a loop that calls through an interface", "type Scaler interface{ Scale(int) int }\ntype Triple struct{}\nfunc (Triple) Scale(i int) int {\nreturn 3 * i\n}\n" +
		"var scaler Scaler = Triple{}\nfunc work(n int) (sum int) {\nfor i := range n {\nsum += scaler.Scale(i)\n}\nreturn sum\n}", 1e7},
	{"a loop over an iterator", "func count(n int) iter.Seq[int] {\nreturn func(yield func(int) bool) {\nfor i := range n {\nif !yield(i) {\nreturn\n}\n}\n}\n}\n" +
		"func work(n int) (sum int) {\nfor i := range count(n) {\nsum += i * i % 7\n}\nreturn sum\n}", 1e7},
	{"recursion", "func work(n int) int {\nif n < 2 {\nreturn n\n}\nreturn work(n-1) + work(n-2)\n}", 32},
	{"a loop over a filtered iterator", "func filter[T any](values iter.Seq[T], keep func(T) bool) iter.Seq[T] {\nreturn func(yield func(T) bool) {\n" +
		"for value := range values {\nif keep(value) && !yield(value) {\nreturn\n}\n}\n}\n}\nfunc work(n int) (sum int) {\nitems := make([]int, 1000)\nfor i := range n {\n" +
		"for item := range filter(slices.Values(items), func(item int) bool { return item%3 == 0 }) {\nsum += item + i\n}\n}\nreturn sum\n}", 1e4},
	{"mutual recursion", "func work(n int) int {\nif n < 2 {\nreturn n\n}\nreturn previous(n) + previous(n-1)\n}\nfunc previous(n int) int {\nreturn work(n - 1)\n}", 32},
	{"a recursive method", "type Tree struct{ left, right *Tree }\nfunc (t *Tree) Size() int {\nif t == nil {\nreturn 0\n}\nreturn 1 + t.left.Size() + t.right.Size()\n}\n" +
		"func work(n int) int {\nvar tree *Tree\nfor range n {\ntree = &Tree{tree, tree}\n}\nreturn tree.Size()\n}", 22},
	{"a loop that calls a closure", "func work(n int) (sum int) {\nfor i := range n {\nsum += scale(i)\n}\nreturn sum\n}\n" +
		"var scale = func(i int) int {\nreturn 3 * i\n}", 1e7},
	{"a loop over a struct and a string", "type Point struct{ x, y float64 }\nfunc work(n int) int {\np, name := Point{}, \"\"\nfor i := range n {\n" +
		"for range 2 {\np.x += 1\n}\nname = \"ab\"[i%2:]\n}\nreturn int(p.x) + len(name)\n}", 1e7},
	{"a loop that indexes through a method", `type Grid struct { width int; cells []int }
func (g *Grid) At(x, y int) int { return g.cells[y*g.width+x] }
func (g *Grid) Set(x, y, value int) { g.cells[y*g.width+x] = value }
func work(n int) int {
	grid := &Grid{32, make([]int, 32*32)}
	for i := range n {
		x, y := i%32, i/32%32
		grid.Set(x, y, grid.At(y, x)+i)
	}
	return grid.At(3, 4)
}`, 1e7},
	{"a loop over a generic stack", `type Stack[T any] struct{ items []T }
func (s *Stack[T]) Push(item T) { s.items = append(s.items, item) }
func (s *Stack[T]) Pop() T {
	item := s.items[len(s.items)-1]
	s.items = s.items[:len(s.items)-1]
	return item
}
func work(n int) (sum int) {
	stack := &Stack[int]{}
	for i := range n {
		stack.Push(i)
		if i%4 != 0 {
			sum += stack.Pop()
		}
	}
	return sum
}`, 3e6},
	{"a loop with a call in its condition", `func less(a []int, i, j int) bool { return a[i] < a[j] }
func swap(a []int, i, j int) { a[i], a[j] = a[j], a[i] }
func work(n int) int {
	a := make([]int, n)
	for i := range a { a[i] = i * 7919 % 10007 }
	for i := 1; i < n; i++ {
		for j := i; j > 0 && less(a, j, j-1); j-- {
			swap(a, j, j-1)
		}
	}
	return a[n/2]
}`, 4000},
	{"a loop that calls a short loop", `type UF struct{ parent []int }
func (u *UF) Find(x int) int {
	for u.parent[x] != x {
		u.parent[x] = u.parent[u.parent[x]]
		x = u.parent[x]
	}
	return x
}
func work(n int) (sum int) {
	u := &UF{make([]int, 4096)}
	for i := range u.parent { u.parent[i] = i }
	for i := range n {
		a, b := u.Find(i%4096), u.Find(i*31%4096)
		if a != b { u.parent[a] = b }
		sum += a
	}
	return sum
}`, 2e6},
	{"a loop that calls a short counted loop", `func power(base, exponent int) int {
	result := 1
	for range exponent { result *= base }
	return result
}
func work(n int) (sum int) {
	for i := range n { sum += power(i, i%3) }
	return sum
}`, 5e6},
	{"recursion through an interface", `type Expr interface{ Eval() int }
type Num int
type Add struct{ l, r Expr }
func (n Num) Eval() int { return int(n) }
func (a *Add) Eval() int { return a.l.Eval() + a.r.Eval() }
func work(n int) int {
	var e Expr = Num(1)
	for range n { e = &Add{e, e} }
	return e.Eval()
}`, 21},
	{"a loop that calls a function with a defer", `var depth int
func step(i int) int {
	depth++
	defer func() { depth-- }()
	return i + depth
}
func work(n int) (sum int) {
	for i := range n { sum += step(i) }
	return sum
}`, 1e6},
	{"a loop that calls a method with a mutex", `type Counter struct { mu sync.Mutex; total int }
func (c *Counter) Add(i int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total += i
	return c.total
}
func work(n int) (sum int) {
	counter := &Counter{}
	for i := range n { sum += counter.Add(i) }
	return sum
}`, 1e6},
	{"a loop over an iterator that indexes", `type List struct{ items []int }
func (l *List) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < len(l.items); i++ {
			if !yield(l.items[i]) { return }
		}
	}
}
func work(n int) (sum int) {
	l := &List{make([]int, 1000)}
	for range n {
		for v := range l.All() { sum += v + 1 }
	}
	return sum
}`, 3e3},
	{"a sort with a comparison", `func work(n int) int {
	items := make([]int, n)
	for i := range items {
		items[i] = i * 7919 % 100003
	}
	sort.Slice(items, func(i, j int) bool {
		return items[i] < items[j]
	})
	return items[n/2]
}`, 2e5},
	{"a loop over an iterator that can panic", `func pick(items []int, n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range n {
			if !yield(items[i]) { return }
		}
	}
}
func work(n int) (sum int) {
	items := make([]int, 1000)
	for range n {
		for v := range pick(items, 900+n%2) { sum += v + 1 }
	}
	return sum
}`, 3e3},
	{"a lexer", `type Lexer struct { text string; offset int }
func (l *Lexer) peek() byte {
	if l.offset >= len(l.text) { return 0 }
	return l.text[l.offset]
}
func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func (l *Lexer) number() (value int) {
	for isDigit(l.peek()) {
		value = value*10 + int(l.peek()-'0')
		l.offset++
	}
	return value
}
func work(n int) (sum int) {
	l := &Lexer{text: strings.Repeat("12345 67 ", n)}
	for l.peek() != 0 {
		sum += l.number()
		l.offset++
	}
	return sum
}`, 3e5},
	{"a loop over a recursive iterator", `type Node struct { left, right *Node; key int }
func (t *Node) walk(yield func(int) bool) bool {
	return t == nil || t.left.walk(yield) && yield(t.key) && t.right.walk(yield)
}
func (t *Node) All() iter.Seq[int] {
	return func(yield func(int) bool) { t.walk(yield) }
}
func work(n int) (sum int) {
	var t *Node
	for i := range n { t = &Node{t, t, i} }
	for key := range t.All() {
		sum += key
	}
	return sum
}`, 20},
	{"short goroutines", `func work(n int) (sum int) {
	results := make(chan int, 64)
	for i := range n {
		go func() { results <- i * i }()
		sum += <-results
	}
	return sum
}`, 2e4},
}

// printDebuggerOverhead compares each workload with the debugger on, and a breakpoint in another function,
// with the same workload before that. It then selects the exception filter Panics too.
func printDebuggerOverhead(ctx context.Context, spec *kernelspec, rowPattern *regexp.Regexp) error {
	header := "\n| Debugging | Debugger off | Debugger on | Ratio (target) | With Panics | Ratio (target) |\n|---|---:|---:|---:|---:|---:|\n"
	for _, work := range debuggerWorkloads {
		if !rowPattern.MatchString("Debugging " + work.name) {
			continue
		}
		err := spec.withKernel(ctx, func(k *kernel) error {
			declarations := benchmarkCell{decls: "func unused() {\nprintln()\n}\n" + work.decls}
			if err := k.runAll(ctx, []benchmarkCell{declarations}); err != nil {
				return err
			}
			off, expected, err := k.timeWork(ctx, work.size)
			if err != nil {
				return err
			}
			if err := k.attachDebugger(ctx, declarations.formatSource(k.kind), 2); err != nil {
				return err
			}
			columns := formatMilliseconds(off)
			for _, filters := range [][]string{{}, {"uncaught"}} {
				if err := k.Debug(ctx, "setExceptionBreakpoints", object{"filters": filters}, nil); err != nil {
					return err
				}
				on, actual, err := k.timeWork(ctx, work.size)
				if err != nil {
					return err
				}
				if actual != expected {
					return fmt.Errorf("%s returned %s with the debugger; expected %s", work.name, actual, expected)
				}
				columns += fmt.Sprintf(" | %s | %.2f (3)", formatMilliseconds(on), float64(on)/float64(off))
			}
			fmt.Printf("%s| %s | %s |\n", header, work.name, columns)
			return nil
		})
		if err != nil {
			return err
		}
		header = ""
	}
	return nil
}

// timeWork returns the median time and the result of work(size).
func (k *kernel) timeWork(ctx context.Context, size int) (median time.Duration, result string, err error) {
	var times []time.Duration
	for range 9 {
		printed, _, err := k.runCell(ctx, benchmarkCell{stmts: fmt.Sprintf("start := time.Now()\nresult := work(%d)\nfmt.Print(time.Since(start), \" \", result)", size)})
		if err != nil {
			return 0, "", err
		}
		var elapsedText string
		elapsedText, result, _ = strings.Cut(printed, " ")
		elapsed, err := time.ParseDuration(elapsedText)
		if err != nil {
			return 0, "", err
		}
		times = append(times, elapsed)
	}
	return getMedian(times), result, nil
}

// attachDebugger enables the debugger, with a breakpoint on a line of the cell code.
func (k *kernel) attachDebugger(ctx context.Context, code string, line int) error {
	var dumpReply struct{ SourcePath string }
	if err := k.Debug(ctx, "attach", nil, nil); err != nil {
		return err
	}
	if err := k.Debug(ctx, "dumpCell", object{"code": code}, &dumpReply); err != nil {
		return err
	}
	return k.Debug(ctx, "setBreakpoints", object{"source": object{"path": dumpReply.SourcePath}, "breakpoints": []object{{"line": line}}}, nil)
}

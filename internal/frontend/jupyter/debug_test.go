package jupyter_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-dap"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/kernel/client"
)

type values = map[string]string

const totalCell = `func double(factor int) int {
	product := factor * 2
	return product
}

func total(items []int) (sum int) {
	for i, item := range items {
		// a comment
		sum += double(item +
			i)
	}
	return sum
}`

func TestBreakpointsAndSteps(t *testing.T) {
	c := attach(t, totalCell, "limit := total([]int{1})")
	breakpoints := c.setBreakpoints(totalCell, 8, 10, 13)
	assert.Equal(t, []int{9, 9, 13}, []int{breakpoints[0].Line, breakpoints[1].Line, breakpoints[2].Line})
	assert.Equal(t, []bool{true, false}, []bool{breakpoints[0].Verified, breakpoints[2].Verified})

	const cell = "items := []int{10, 20}\nresult := total(items)\nresult + limit"
	c.setBreakpoints(cell, 2)
	call := c.start(cell)
	c.expectStop("<cell>:2")
	c.expectLocals(0, values{"items": "[10 20]", "limit": "2"})
	c.step("stepIn", "total:7", "<cell>:2")
	c.step("next", "total:9", "<cell>:2")
	c.step("stepIn", "double:2", "total:9", "<cell>:2")
	c.step("next", "double:3", "total:9", "<cell>:2")
	c.expectLocals(0, values{"factor": "10", "product": "20"})
	c.expectLocals(1, values{"items": "[10 20]", "sum": "0", "i": "0", "item": "10"})
	c.step("stepOut", "total:9", "<cell>:2")
	c.step("continue", "total:9", "<cell>:2")
	assert.Equal(t, "breakpoint", c.stop.Reason)
	c.expectLocals(0, values{"items": "[10 20]", "sum": "20", "i": "1", "item": "20"})

	// A reloaded page restores itself from debugInfo.
	var info struct {
		IsStarted      bool
		StoppedThreads []int
		Breakpoints    []struct{ Source string }
	}
	c.request("debugInfo", nil, &info)
	assert.True(t, info.IsStarted)
	assert.Equal(t, []int{c.stop.ThreadId}, info.StoppedThreads)
	assert.Equal(t, c.frames[0].Source.Path, info.Breakpoints[0].Source)
	var source dap.SourceResponseBody
	c.request("source", object{"source": c.frames[0].Source}, &source)
	assert.Equal(t, totalCell, source.Content)

	c.step("next", "total:12", "<cell>:2")
	c.step("next", "<cell>:2")
	c.step("next", "<cell>:3")
	assert.Equal(t, "64", c.finish(call).Result())
	assert.ErrorContains(t, c.Debug(c.ctx, "next", nil, nil), "not stopped")

	// Turning the debugger off ends a stop, and restores the plain functions.
	call = c.start("total(items)")
	c.expectStop("total:9", "<cell>:1")
	c.request("disconnect", nil, nil)
	assert.Equal(t, "62", c.wait(call).Result())
	assert.Equal(t, "62", c.run("total(items)"))
}

func TestCellPathIsThatOfJupyterLab(t *testing.T) {
	c := attach(t)
	assert.True(t, strings.HasSuffix(c.setBreakpoints("x := 1", 1)[0].Source.Path, "/2984684956.go"))
	const crlfCell = "%%time\r\nx := 1\r\nx++\r\n"
	path := c.setBreakpoints(crlfCell, 3)[0].Source.Path
	call := c.start(crlfCell)
	c.expectStop("<cell>:3")
	assert.Equal(t, path, c.frames[0].Source.Path)
	c.finish(call)
}

func TestStopsInCodeThatWasStoredBeforeAttach(t *testing.T) {
	const cell = `type Square struct{ side int }
func (s Square) Area() int {
	return s.side * s.side
}
func Largest[T cmp.Ordered](items ...T) T {
	return slices.Max(items)
}
func newCounter(step int) func() int {
	count := 0
	return func() int {
		count += step
		return count
	}
}
var shape interface{ Area() int } = Square{3}
next := newCounter(5)
largest := Largest[string]
requests := make(chan int)
replies := make(chan int)
go func() {
	for side := range requests {
		replies <- Square{side}.Area()
	}
}()
next()`
	c := attach(t, cell)
	c.setBreakpoints(cell, 3, 6, 12)
	const calls = "a := shape.Area()\nb := largest(\"x\", \"y\")\nn := next()\nrequests <- 4\nfmt.Sprint(a, b, n, <-replies)"
	call := c.start(calls)
	c.expectStop("Square.Area:3", "<cell>:1")
	c.expectLocals(0, values{"s": "{side:3}"})
	c.step("continue", "Largest:6", "<cell>:2")
	assert.Equal(t, `"xy"`, c.evaluate(0, "items[0] + items[1]"))
	c.step("continue", "func literal:12", "<cell>:3")
	c.expectLocals(0, values{"count": "10", "step": "5"})
	c.step("continue", "Square.Area:3")
	c.expectLocals(0, values{"s": "{side:4}"})
	assert.Equal(t, `"9y10 16"`, c.finish(call).Result())
	c.request("disconnect", nil, nil)
	assert.Equal(t, `"9y15 16"`, c.run(calls))
}

func TestEachGoroutineStopsAtABreakpoint(t *testing.T) {
	const cell = `var group sync.WaitGroup
var mu sync.Mutex
squares := map[int]int{}
for n := range 3 {
	group.Go(func() {
		mu.Lock()
		squares[n] = n * n
		mu.Unlock()
	})
}
group.Wait()
len(squares)`
	c := attach(t)
	c.setBreakpoints(cell, 8)
	call := c.start(cell)
	for stopCount := 1; stopCount <= 3; stopCount++ {
		c.expectStop("func literal:8")
		assert.Equal(t, strconv.Itoa(stopCount), c.evaluate(0, "len(squares)"))
		assert.Equal(t, "true", c.evaluate(0, "squares[n] == n*n"))
		var body dap.ThreadsResponseBody
		c.request("threads", nil, &body)
		assert.Greater(t, len(body.Threads), 1, "the cell's own goroutine is listed too")
		c.request("continue", nil, nil)
	}
	assert.Equal(t, "3", c.wait(call).Result())
}

func TestStepsThroughIteratorsAndInFakeTime(t *testing.T) {
	const cell = `func count(yield func(int) bool) {
	for i := 0; yield(i); i++ {
		_ = i
	}
}
func TestLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for i := range count {
			time.Sleep(time.Hour)
			if i == 1 {
				break
			}
		}
	})
}`
	c := attach(t)
	c.run("%reset") // the breakpoints apply to a new worker too
	c.setBreakpoints(cell, 10)
	call := c.start(cell)
	c.expectStop("func literal in TestLoop:10")
	c.step("next", "func literal in TestLoop:9")
	assert.Equal(t, "1", c.evaluate(0, "i"))
	c.setBreakpoints(cell)
	response := c.finish(call)
	assert.Equal(t, "ok", response.Reply.Status, response.Text())
}

func TestEvaluate(t *testing.T) {
	const cell = `%%testcell
secret := 7
func inspect(name string) {
	type pair struct{ left, right int }
	p := pair{1, 2}
	limit := 1.5
	fmt.Println(name, p, limit)
}
inspect("go")
secret + counts["a"]`
	c := attach(t, "limit := 5\ncounts := map[string]int{\"a\": 1}\nfunc increment() int { counts[\"a\"]++; return counts[\"a\"] }")
	c.setBreakpoints(cell, 7)
	call := c.start(cell)
	c.expectStop("inspect:7", "<cell>:9")
	for expression, expected := range map[string]string{
		"limit * 2":                "3",
		"p.left + p.right*secret":  "15",
		"strings.ToUpper(name)":    `"GO"`,
		`strconv.Atoi("4")`:        "4, <nil>",
		"big.NewInt(3) // comment": "3",
		"increment()":              "2",
		"missing + 1":              "evaluate: compile error: undefined: missing",
		"name[secret]":             "evaluate: panic: runtime error: index out of range [7] with length 2",
	} {
		assert.Equal(t, expected, c.evaluate(0, expression), expression)
	}
	assert.Contains(t, c.evaluate(0, "limit = 2"), "expected a Go expression")
	assert.Equal(t, "10", c.evaluate(1, "limit * 2"))
	assert.Equal(t, "8", c.finish(call).Result(), "an expression's writes are rolled back")
}

func TestPauseAndInterrupt(t *testing.T) {
	c := attach(t)
	for _, cell := range []string{"fmt.Println(\"started\")\nfor n := 0; ; { n++ }", "fmt.Println(\"started\")\n<-make(chan int)"} {
		call := c.start(cell)
		require.NoError(t, call.WaitUntil(c.ctx, func(r *client.Response) bool { return r.Stream("stdout") != "" }))
		c.request("pause", nil, nil)
		c.expectStop("<cell>:2")
		assert.Equal(t, "pause", c.stop.Reason)
		require.NoError(t, c.Interrupt(c.ctx))
		c.waitForEvent("continued")
		assert.Contains(t, c.wait(call).Text(), "interrupted")
	}

	// An interrupt also ends the stop of a goroutine whose cell has ended.
	const cell = "signals := make(chan int)\ngo func() {\n\t<-signals\n\tsignals <- 2\n}()"
	c.run(cell)
	c.setBreakpoints(cell, 4)
	call := c.start("signals <- 1")
	c.expectStop("func literal:4")
	require.NoError(t, c.Interrupt(c.ctx))
	c.waitForEvent("continued")
	c.wait(call)
	assert.Equal(t, "2", c.run("<-signals"))
}

func TestStopOnFailure(t *testing.T) {
	c := attach(t, `func pick(items []int) (sum int) {
	defer func() { sum = 0 }()
	for i := 0; ; i++ {
		sum += items[i]
	}
}
func tryPick() { defer func() { recover() }(); pick(nil) }`)
	c.request("setExceptionBreakpoints", object{"filters": []string{"uncaught", "assertion"}}, nil)
	call := c.start("tryPick()\npick([]int{4, 5})")
	c.expectStop("pick:4", "<cell>:2")
	assert.Equal(t, "exception", c.stop.Reason)
	assert.Contains(t, c.stop.Text, "index out of range [2]")
	assert.Equal(t, "2", c.evaluate(0, "i"))
	assert.Contains(t, c.finish(call).Text(), "index out of range")

	call = c.start("%%testcell\nn := 1\nassert(n == 2)")
	c.expectStop("<cell>:3")
	c.expectLocals(0, values{"n": "1"})
	assert.Contains(t, c.finish(call).Text(), "assertion failed")

	call = c.start("func TestRows(t *testing.T) {\n\tt.Run(\"a\", func(t *testing.T) {\n\t\trow := 3\n\t\tt.Fatal(row)\n\t})\n\tt.Log(\"done\")\n}")
	c.expectStop("func literal in TestRows:4")
	assert.Equal(t, "3", c.evaluate(0, "row"))
	assert.Contains(t, c.finish(call).Text(), "TestRows/a")
}

func TestStopPausesTimeoutsAndDeadlockDetection(t *testing.T) {
	const timeout = 2 * time.Second
	c := attach(t, "%config test.timeout="+timeout.String())
	for cell, expectedFrames := range map[string][]string{
		"func TestSlow(t *testing.T) {\n\tprintln()\n}": {"TestSlow:2"},
		"func main() {\n\tprintln()\n}":                 {"main:2", "<cell>:1"},
	} {
		c.setBreakpoints(cell, 2)
		call := c.start(cell)
		c.expectStop(expectedFrames...)
		time.Sleep(timeout + timeout/4) // the stop has to outlast the timeout
		response := c.finish(call)
		assert.Equal(t, "ok", response.Reply.Status, response.Text())
	}
}

func TestAllocationsAreCountedWithoutHooks(t *testing.T) {
	c := attach(t, "func sum(values ...int) (total int) {\n\tfor _, value := range values { total += value }\n\treturn total\n}")
	assert.Equal(t, "3", c.run("sum(1, 2)"))
	assert.Equal(t, "0", c.run("testing.AllocsPerRun(5, func() { sum(1, 2) })"))
}

func TestVariablesPanel(t *testing.T) {
	c := attach(t, `type Row struct{ Name string; Tags map[string]int; At time.Duration }
func (Row) String() string { panic("the panel calls no method") }
rows := []Row{{"a", map[string]int{"x": 1}, time.Second}}
numbers := make([]int, 150)
picture := image.NewGray(image.Rect(0, 0, 2, 2))
scores := []struct{ Score int }{{1}, {2}}`)
	globals := c.listVariables("inspectVariables", 0)
	assert.Equal(t, "[]Row", globals["rows"].Type)
	assert.Equal(t, `[{Name:"a" Tags:map["x":1] At:1s}]`, globals["rows"].Value)
	row := c.listVariables("variables", c.listVariables("variables", globals["rows"].VariablesReference)["[0]"].VariablesReference)
	assert.Equal(t, values{`["x"]`: "1"}, getValues(c.listVariables("variables", row["Tags"].VariablesReference)))
	rest := c.listVariables("variables", globals["numbers"].VariablesReference)["…"]
	assert.Len(t, c.listVariables("variables", rest.VariablesReference), 50)
	for name, mimeType := range map[string]string{"picture": "image/png", "scores": "text/html"} {
		var bundle struct{ Data object }
		c.request("richInspectVariables", object{"variableName": name}, &bundle)
		assert.Contains(t, bundle.Data, mimeType)
	}

	// Iterating over a map beside its writer would be fatal.
	c.run("busy := map[int][]int{}\ngo func() { for i := 0; ; i++ { busy[i%50] = append(busy[i%49][:0:0], i) } }()")
	for range 20 {
		current := c.listVariables("inspectVariables", 0)
		assert.Contains(t, current["busy"].Value, "not shown")
		assert.Equal(t, globals["rows"].Value, current["rows"].Value)
	}
	assert.ErrorContains(t, c.Debug(c.ctx, "variables", object{"variablesReference": rest.VariablesReference}, nil), "is not valid")
	assert.Equal(t, "150", c.run("len(numbers)"))
}

func TestRecursiveCallsHaveFrames(t *testing.T) {
	const cell = `func descend(n int, path string) int {
	if n == 0 {
		return invert(len(path) - 2)
	}
	depth := descend(n-1, path+"x")
	return invert(1) + depth
}
func invert(n int) int {
	return 1 / n
}`
	c := attach(t, cell)
	c.setBreakpoints(cell, 9)
	call := c.start(`descend(2, "x")`)
	c.expectStop("invert:9", "descend:3", "descend:5", "descend:5", "<cell>:1")
	c.expectLocals(1, values{"n": "0", "path": `"xxx"`})
	c.expectLocals(2, values{"n": "1", "path": `"xx"`})
	c.step("stepOut", "descend:3", "descend:5", "descend:5", "<cell>:1")
	c.step("next", "descend:5", "descend:5", "<cell>:1")
	c.step("continue", "invert:9", "descend:6", "descend:5", "<cell>:1")
	c.expectLocals(1, values{"n": "1", "path": `"xx"`, "depth": "1"})
	c.setBreakpoints(cell)
	assert.Equal(t, "3", c.finish(call).Result())

	// The frames that a recovered panic has unwound are not part of a later stack.
	c.request("setExceptionBreakpoints", object{"filters": []string{"uncaught"}}, nil)
	call = c.start("func() { defer func() { recover() }(); descend(2, \"\") }()\ndescend(1, \"x\")")
	c.expectStop("invert:9", "descend:3", "descend:5", "<cell>:2")
	c.expectLocals(2, values{"n": "1", "path": `"x"`})
	assert.Contains(t, c.finish(call).Text(), "divide by zero")
}

func TestStopsInALoopOverAnIterator(t *testing.T) {
	const cell = `func repeat(value int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for yield(value) {
			_ = value
		}
	}
}
func spin() {
	println("started")
	for n := range repeat(7) {
		_ = n
	}
}`
	c := attach(t, cell)
	call := c.start("spin()")
	require.NoError(t, call.WaitUntil(c.ctx, func(r *client.Response) bool { return r.Stream("stderr") != "" }))
	c.setBreakpoints(cell, 11)
	c.expectStop("spin:11", "<cell>:1")
	c.expectLocals(0, values{"n": "7"})
	require.NoError(t, c.Interrupt(c.ctx))
	c.wait(call)

	c.setBreakpoints(cell, 4)
	call = c.start("spin()")
	c.expectStop("func literal in repeat:4", "spin:10", "<cell>:1")
	require.NoError(t, c.Interrupt(c.ctx))
	c.wait(call)
}

func TestMutuallyRecursiveCallsHaveFrames(t *testing.T) {
	const cell = `func walk(n int) int {
	if n == 0 {
		return 0
	}
	return left(n) + right(n)
}
func left(n int) int { return walk(n - 1) }
func right(n int) int { return walk(n - 1) }`
	c := attach(t, cell)
	c.setBreakpoints(cell, 3)
	call := c.start("walk(2)")
	c.expectStop("walk:3", "left:7", "walk:5", "left:7", "walk:5", "<cell>:1")
	c.step("continue", "walk:3", "right:8", "walk:5", "left:7", "walk:5", "<cell>:1")
	c.step("continue", "walk:3", "left:7", "walk:5", "right:8", "walk:5", "<cell>:1")
	c.expectLocals(3, values{"n": "2"})
	c.setBreakpoints(cell)
	assert.Equal(t, "0", c.finish(call).Result())
}

func TestAssertionInASmallFunctionHasFrames(t *testing.T) {
	c := attach(t, "func verify(n int) {\n\tassert(n < 3)\n}")
	c.request("setExceptionBreakpoints", object{"filters": []string{"assertion"}}, nil)
	call := c.start("for i := range 5 {\n\tverify(i)\n}")
	c.expectStop("verify:2", "<cell>:2")
	c.expectLocals(0, values{"n": "3"})
	assert.Contains(t, c.finish(call).Text(), "assertion failed")
}

func TestBreakpointInAGoroutineThatStartedEarlierIsUnverified(t *testing.T) {
	const cell = `requests := make(chan int)
func double(n int) int {
	return 2 * n
}
func serve() {
	for n := range requests {
		requests <- double(n)
	}
}
go func() {
	serve()
}()`
	c := attach(t, cell, "requests <- 1\n<-requests")
	var verified []bool
	breakpoints := c.setBreakpoints(cell, 3, 7, 10, 11)
	for _, breakpoint := range breakpoints {
		verified = append(verified, breakpoint.Verified)
	}
	assert.Equal(t, []bool{true, false, true, false}, verified)
	assert.Contains(t, breakpoints[1].Message, "Run its cell again")

	c.setBreakpoints(cell)
	c.run(cell)
	call := c.start("requests <- 4\n<-requests")
	assert.Equal(t, "8", c.wait(call).Result())
	assert.True(t, c.setBreakpoints(cell, 7)[0].Verified)
	call = c.start("requests <- 5\n<-requests")
	c.expectStop("serve:7", "func literal:11")
	assert.Equal(t, "10", c.finish(call).Result())
}

func TestStopsInADeferredLiteralThatCannotPanic(t *testing.T) {
	const cell = `var depth int
func nest(i int) int {
	depth++
	defer func() {
		depth--
	}()
	return i + depth
}
func repeat(n int) (sum int) {
	for i := range n {
		sum += nest(i)
	}
	return sum
}`
	c := attach(t, cell)
	assert.Equal(t, "6", c.run("repeat(3)"))
	c.setBreakpoints(cell, 5)
	call := c.start("repeat(2)")
	c.expectStop("func literal in nest:5", "nest:7", "repeat:11", "<cell>:1")
	c.setBreakpoints(cell)
	assert.Equal(t, "3", c.finish(call).Result())
}

func TestStopsInFunctionsWithADefer(t *testing.T) {
	const cell = `var depth int
func nest(i int) (result int) {
	depth++
	defer func() {
		depth--
		result += 6 / (3 - i)
	}()
	return depth
}
func repeat(n int) (sum int) {
	for i := range n {
		sum += nest(i)
	}
	return sum
}
type Counter struct { sync.Mutex; total int }
func (c *Counter) Add(delta int) int {
	c.Lock()
	defer c.Unlock()
	c.total += delta
	return c.total
}
counter := &Counter{}`
	c := attach(t, cell)
	assert.Equal(t, "14", c.run("counter.Add(repeat(3))"))
	c.setBreakpoints(cell, 6, 20)
	call := c.start("counter.Add(repeat(1))")
	c.expectStop("func literal in nest:6", "nest:8", "repeat:12", "<cell>:1")
	c.expectLocals(0, values{"i": "0", "result": "1"})
	c.step("continue", "Counter.Add:20", "<cell>:1")
	c.step("next", "Counter.Add:21", "<cell>:1")
	c.setBreakpoints(cell)
	assert.Equal(t, "17", c.finish(call).Result())

	// A call that waits for its mutex has a frame.
	call = c.start("counter.Lock()\nprintln(\"started\"); counter.Add(5)")
	require.NoError(t, call.WaitUntil(c.ctx, func(r *client.Response) bool { return r.Stream("stderr") != "" }))
	c.request("pause", nil, nil)
	c.expectStop("Counter.Add:18", "<cell>:2")
	assert.Equal(t, "5", c.evaluate(0, "delta"))
	require.NoError(t, c.Interrupt(c.ctx))
	c.wait(call)

	c.request("setExceptionBreakpoints", object{"filters": []string{"uncaught"}}, nil)
	call = c.start("repeat(4)")
	c.expectStop("func literal in nest:6", "nest:8", "repeat:12", "<cell>:1")
	c.expectLocals(2, values{"n": "4", "sum": "14", "i": "3"})
	assert.Contains(t, c.finish(call).Text(), "divide by zero")
	assert.Equal(t, "0", c.run("depth"))
}

func TestStopsInALoopThatHasPushedNoFrame(t *testing.T) {
	const cell = `var isStarted atomic.Bool
func spin(step int) int {
	total := 2 * step
	for count := 5; count > 0; count ^= 1 {
		isStarted.Store(true)
	}
	return total
}
func countUp(limit uint64, name string) (last uint64) {
	for i := range limit {
		last = i
		isStarted.Store(true)
	}
	return
}
func reportStart() {
	isStarted.Store(false)
	go func() {
		for !isStarted.Load() { runtime.Gosched() }
		println("started")
	}()
}`
	c := attach(t, cell)
	start := func(code string) *client.Call {
		call := c.start("reportStart()\n" + code)
		require.NoError(t, call.WaitUntil(c.ctx, func(r *client.Response) bool { return r.Stream("stderr") != "" }))
		return call
	}
	call := start("spin(10)")
	c.setBreakpoints(cell, 5)
	c.expectStop("spin:5", "<cell>:2")
	assert.Equal(t, "true", c.evaluate(0, "step == 10 && total == 20 && count|1 == 5"))
	c.step("next", "spin:5", "<cell>:2")
	require.NoError(t, c.Interrupt(c.ctx))
	c.wait(call)

	call = start(`countUp(1<<62, "a")`)
	c.request("pause", nil, nil)
	c.expectStop("countUp:11", "<cell>:2")
	assert.Equal(t, "true", c.evaluate(0, `name == "a" && i > 0 && last == i-1`))
	require.NoError(t, c.Interrupt(c.ctx))
	c.wait(call)
}

func TestDynamicCallsReuseFrames(t *testing.T) {
	const cell = `type Expr interface{ Eval(depth int) int }
type Inverse int
type Sum struct{ left, right Expr }
func (n Inverse) Eval(depth int) int {
	return 6 / int(n)
}
func (s Sum) Eval(depth int) int {
	left := s.left.Eval(depth + 1)
	return left + s.right.Eval(depth+1)
}
func build(last Inverse) Expr { return Sum{Sum{Inverse(1), Inverse(2)}, Sum{Inverse(3), last}} }`
	c := attach(t, cell)
	c.setBreakpoints(cell, 9)
	call := c.start("build(6).Eval(0)")
	c.expectStop("Sum.Eval:9", "Sum.Eval:8", "<cell>:1")
	c.step("continue", "Sum.Eval:9", "<cell>:1")
	c.step("continue", "Sum.Eval:9", "Sum.Eval:9", "<cell>:1")
	assert.Equal(t, "2", c.evaluate(0, "left"))
	assert.Equal(t, "9", c.evaluate(1, "left"))
	c.step("stepOut", "Sum.Eval:9", "<cell>:1")
	assert.Equal(t, "12", c.finish(call).Result())

	c.setBreakpoints(cell)
	c.request("setExceptionBreakpoints", object{"filters": []string{"uncaught"}}, nil)
	call = c.start("build(0).Eval(0)")
	c.expectStop("Inverse.Eval:5", "Sum.Eval:9", "Sum.Eval:9", "<cell>:1")
	c.expectLocals(0, values{"n": "0", "depth": "2"})
	assert.Contains(t, c.finish(call).Text(), "divide by zero")
}

func TestFramesOfARecoveredPanicAreNotListed(t *testing.T) {
	const cell = `type Ratio int
func (r Ratio) String() string {
	return strconv.Itoa(divide(6, int(r)))
}
func divide(a, b int) int {
	quotient := a / b
	return quotient
}`
	c := attach(t, cell)
	c.setBreakpoints(cell, 7)
	call := c.start("text := fmt.Sprint(Ratio(0), Ratio(2))\ndivide(8, 2)")
	c.expectStop("divide:7", "Ratio.String:3", "<cell>:1")
	c.expectLocals(1, values{"r": "2"})
	c.step("continue", "divide:7", "<cell>:2")
	assert.Equal(t, "4", c.finish(call).Result())

	// A step ends in the caller that continues after the panic.
	c.setBreakpoints(cell, 6)
	call = c.start("text = fmt.Sprint(Ratio(0))\nlen(text) > 0")
	c.expectStop("divide:6", "Ratio.String:3", "<cell>:1")
	c.step("next", "<cell>:2")
	assert.Equal(t, "true", c.finish(call).Result())
}

func TestSuspendedIteratorsKeepTheirLocals(t *testing.T) {
	const cell = `func count(limit int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range limit {
			yield(i)
		}
		_ = limit
	}
}
func sumProducts() (sum int) {
	for i := range count(2) {
		for j := range count(3) {
			sum += (i + 1) * j
		}
	}
	return sum
}`
	c := attach(t, cell)
	c.setBreakpoints(cell, 6)
	call := c.start("sumProducts()")
	c.expectStop("func literal in count:6", "sumProducts:11", "<cell>:1")
	c.expectLocals(1, values{"sum": "3", "i": "0"})
	c.step("continue", "func literal in count:6", "sumProducts:11", "<cell>:1")
	c.expectLocals(0, values{"limit": "3"})
	c.step("continue", "func literal in count:6", "sumProducts:10", "<cell>:1")
	c.expectLocals(0, values{"limit": "2"})
	c.expectLocals(1, values{"sum": "9"})
	assert.Equal(t, "9", c.finish(call).Result())
}

package testcomm_test

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/frontend/jupyterclient/jupytertest"
	"gotestcell/internal/frontend/testcomm"
	"gotestcell/internal/session"
	"gotestcell/internal/shell"
	"gotestcell/internal/shell/shelltest"
	"gotestcell/internal/toolchain"
	"gotestcell/kernel/client"
)

func TestRunSendsStatusAndResults(t *testing.T) {
	e := newEditor(t, "a: x := 2", "t: func TestGood(t *testing.T) {}\nfunc TestBad(t *testing.T) {\n\tt.Errorf(\"x is %d\", x)\n}")
	replies := e.send(object{"type": "cell_run_tests", "cell_id": "t", "request_id": "7"})
	require.Len(t, replies, 3)
	for i, expected := range []string{"cell_test_status running", "cell_test_results ", "cell_test_status done"} {
		assert.Equal(t, expected+" t 7", replies[i].Type+" "+replies[i].Status+" "+replies[i].CellID+" "+replies[i].RequestID)
	}
	result := replies[1]
	assert.Equal(t, "✗ 1/2", result.Badge())
	assert.Equal(t, []string{"a", "t"}, result.listRerunIDs())
	assert.Contains(t, result.Tests[1].Message, "x is 2")
	assert.Equal(t, "In[2]:3", result.Tests[1].Position.String())
	assert.Equal(t, "✓ 1/1", new(e.sendAndReceive(object{"type": "cell_run_tests", "cell_id": "2", "run": "Good"})).Badge())
}

func TestOnlyNeededAndStaleCellsRun(t *testing.T) {
	e := newEditor(t,
		"load: text, _ := os.ReadFile(\"n.txt\")\nn := len(text)",
		"side: fmt.Println(n)\nos.WriteFile(\"side\", nil, 0o666)",
		"factor: func factor() int { return 2 }",
		"scaled: y := n * factor()",
		"t: func y_test() { assert(y == n*factor()) }",
	)
	e.write("n.txt", "abc")
	e.requirePass("t", "load", "factor", "scaled", "t")
	assert.NoFileExists(t, filepath.Join(e.dir, "side"))
	assert.Equal(t, map[string]string{"t": "✓ 1/1"}, e.getBadges())
	e.requirePass("t")

	e.cell("factor").Source += " // a comment"
	e.run("load")
	e.requirePass("t")

	e.cell("factor").Source = "func factor() int { return 3 }"
	e.run("factor")
	assert.Contains(t, e.requirePass("t", "scaled").Reran[0].Reason, "factor changed")

	e.cell("factor").Source = "func factor() int { return 4 }" // neither saved nor run
	e.requirePass("t", "factor", "scaled")

	e.write("n.txt", "abcde")
	assert.Contains(t, e.requirePass("t", "load", "scaled").Reran[0].Reason, "n.txt")
	assert.Equal(t, "20", e.EvaluateExpression(t, "y"))

	e.EvaluateExpression(t, "n = 1") // as from a console
	e.requirePass("t", "scaled")
	assert.Equal(t, "4", e.EvaluateExpression(t, "y"))
}

func TestMutationsAreAppliedOnce(t *testing.T) {
	e := newEditor(t, "a: xs := []int{1}", "other: k := 0", "m: xs = append(xs, 2)", "t: func xs_test() { assert(len(xs)+k == 2) }")
	e.run("a", "other", "m", "t")
	e.requirePass("t")

	e.cell("m").Source = "xs = append(xs, 3)"
	e.requirePass("t", "a", "m")

	e.run("a")
	e.requirePass("t", "m")
	assert.Equal(t, "[]int{1, 3}", e.EvaluateExpression(t, `fmt.Sprintf("%#v", xs)`)[1:12])

	e.cell("t").Source = "xs = append(xs, 4)\nfunc xs_test() { assert(len(xs)+k == 3) }"
	e.requirePass("t", "t")
	e.cell("t").Source = "xs = append(xs, 5)\nfunc xs_test() { assert(len(xs)+k == 3) }"
	e.requirePass("t", "a", "m", "t")

	e.cells = slices.Delete(e.cells, 2, 3)
	e.cell("t").Source = "func xs_test() { assert(len(xs)+k == 1) }"
	e.requirePass("t", "a", "t")
}

func TestWritesBelowTheTargetAreKept(t *testing.T) {
	e := newEditor(t, "old: x := 0", "a: x := 1", "b: y := x", "t: func x_test() { assert(x > 0 && y > 0) }", "below: x += 10")
	e.run("old", "a", "b", "t", "below")
	e.requirePass("t", "b")
	assert.Equal(t, "11", e.EvaluateExpression(t, "y"))
	e.requirePass("t")

	e.run("old")
	e.requirePass("t", "a", "b", "below")
	assert.Equal(t, "1", e.EvaluateExpression(t, "y"))
}

func TestStaleDependencyFromConsoleRuns(t *testing.T) {
	e := newEditor(t, "a: x := 1", "t: func y_test() { assert(y == 2*x) }")
	e.run("a")
	e.EvaluateExpression(t, "y := 2 * x")
	e.run("t")
	e.cell("a").Source = "x := 2"
	e.requirePass("t", "a", "")
}

func TestRedeclarationFromOldValueIsAppliedOnce(t *testing.T) {
	e := newEditor(t, "a: x := 1", "b: x := x + 1", "t: func x_test() { assert(x < 4) }")
	e.run("a", "b", "t")
	e.cell("b").Source = "x := x + 2"
	e.requirePass("t", "a", "b")
}

func TestLostValuesAreRecomputed(t *testing.T) {
	e := newEditor(t, "f: func f() int { return 2 }", "a: x := f()", "t: func x_test() { assert(x == 2) }")
	e.run("f", "a", "t")
	_, err := e.Execute(t.Context(), "syscall.Kill(os.Getpid(), syscall.SIGKILL); time.Sleep(time.Minute)")
	require.NoError(t, err)
	e.requirePass("t", "a")
	e.EvaluateExpression(t, "%reset")
	e.requirePass("t", "f", "a", "t")
}

func TestCellsThatRanWithoutIDsAreCurrent(t *testing.T) {
	e := newEditor(t, "a: x := 2", "t: func x_test() { assert(x == 2) }")
	e.EvaluateExpression(t, e.cell("a").Source)
	e.requirePass("t", "t")
	assert.Equal(t, map[string]string{"t": "✓ 1/1"}, e.getBadges())
}

func TestLaterOfExecutionAndSaveWinsWithoutOverlay(t *testing.T) {
	e := newEditor(t, "a: x := 1", "t: func x_test() { assert(x == 2) }")
	request := object{"type": "cell_run_tests", "cell_id": "t"}
	e.RunCells(t, jupytertest.ParseCells("a: x := 2")...)
	result := e.sendAndReceive(request)
	assert.Equal(t, []string{"t"}, result.listRerunIDs())
	assert.Equal(t, "✓ 1/1", result.Badge())

	e.cell("a").Source = "x := 3"
	jupytertest.SaveNotebook(t, e.dir, e.cells)
	result = e.sendAndReceive(request)
	assert.Equal(t, []string{"a"}, result.listRerunIDs())
	assert.Equal(t, "✗ 0/1", result.Badge())
}

func TestExecutedCellsAreUsedWithoutNotebookFile(t *testing.T) {
	e := newEditor(t, "a: x := 1", "b: y := x * 2", "t: func y_test() { assert(y == x*2) }")
	e.restart("")
	e.run("a", "b", "t")
	e.RunCells(t, jupytertest.ParseCells("a: x := 5")...)
	result := e.sendAndReceive(object{"type": "cell_run_tests", "cell_id": "t"})
	assert.Equal(t, []string{"b"}, result.listRerunIDs())
	assert.Equal(t, "✓ 1/1", result.Badge())
	assert.Equal(t, "NOTEBOOK_UNKNOWN", e.sendAndReceive(object{"type": "cell_get_tests", "cell_id": "t"}).Code)
}

func TestRunUpdatesTheBadgeInTheCell(t *testing.T) {
	e := newEditor(t, "t: x := 1\nfunc x_test() { assert(x == 1) }")
	shown := e.RunCells(t, e.cells...).Outputs[0]
	e.cell("t").Source = "x := 2\nfunc x_test() { assert(x == 1) }"
	response, err := e.Do(t.Context(), client.CommMessage("c", object{"type": "cell_run_tests", "cell_id": "t", "cells": e.cells}))
	require.NoError(t, err)
	for _, output := range response.Outputs {
		if output.Type == "update_display_data" && output.Transient == shown.Transient {
			shown = output
		}
	}
	assert.Contains(t, shown.Plain(), "✗ 0/1")
}

func TestTargetKinds(t *testing.T) {
	e := newEditor(t, "a: x := 2", "cell: %%testcell\nx++\nfunc x_test() { assert(x == 3) }", "blank: ", "broken: panic(x)\nfunc b_test() {}")
	e.write("_tests/book/blank_test.go", "func TestX(t *testing.T) { assert(x == 2) }")
	e.requirePass("cell", "a", "cell")
	e.requirePass("cell", "cell")
	e.requirePass("blank", "blank")
	result := e.sendAndReceive(object{"type": "cell_run_tests", "cell_id": "broken"})
	assert.Equal(t, "⚠ 0/1", result.Badge())
	assert.Contains(t, result.Tests[0].Message, "the cell failed")
}

func TestFailureUpstream(t *testing.T) {
	e := newEditor(t, "a: x := 2\npanic(\"no data\")", "t: func x_test() { assert(x == 2) }")
	replies := e.send(object{"type": "cell_run_tests", "cell_id": "t"})
	require.Len(t, replies, 3)
	assert.Equal(t, "UPSTREAM_FAILED", replies[1].Code)
	assert.Regexp(t, `(?s)cell 1 \(a\).*no data`, replies[1].Message)
	assert.Equal(t, "done", replies[2].Status)
	e.cell("a").Tags = []string{"raises-exception"}
	e.requirePass("t", "t")
}

func TestInterrupt(t *testing.T) {
	e := newEditor(t, "a: x := 1\nfmt.Println(\"started\")\ntime.Sleep(time.Hour)", "t: func x_test() { assert(x == 1) }")
	call := e.Send(client.CommMessage("c", object{"type": "cell_run_tests", "cell_id": "t"}))
	require.NoError(t, call.WaitUntil(t.Context(), func(r *client.Response) bool { return r.Stream("stdout") != "" }))
	require.NoError(t, e.Interrupt(t.Context()))
	response, err := call.Wait(t.Context())
	require.NoError(t, err)
	replies := decodeReplies(t, response)
	require.Len(t, replies, 3)
	assert.Equal(t, "INTERRUPTED done", replies[1].Code+" "+replies[2].Status)
}

func TestInvalidRequestsAreRejected(t *testing.T) {
	e := newEditor(t, "a: os.WriteFile(\"ran\", nil, 0o666)", "t: func x_test() {}")
	for code, requests := range map[string][]object{
		"BAD_REQUEST": {
			{}, {"type": "nonsense"}, {"type": "cell_run_tests"}, {"type": "cell_run_tests", "cell_id": 5},
			{"type": "cell_run_tests", "cell_id": "t", "run": "("}, {"type": "cell_run_tests", "cell_id": "t", "timeout": "soon"},
			{"type": "cell_set_tests", "cell_id": "t"}, {"type": "notebook_get_state", "cells": jupytertest.ParseCells("a: 1", "a: 2")},
		},
		"CELL_NOT_FOUND":   {{"type": "cell_run_tests", "cell_id": "b"}, {"type": "cell_set_tests", "cell_id": "../../x", "source": "x"}},
		"NO_TESTS":         {{"type": "cell_run_tests", "cell_id": "a"}, {"type": "cell_run_tests", "cell_id": "t", "run": "other"}},
		"NOTEBOOK_UNKNOWN": {{"type": "notebook_get_state", "notebook": "far/away.ipynb"}, {"type": "notebook_get_state", "notebook": "a.txt"}},
	} {
		for _, request := range requests {
			assert.Equal(t, code, e.sendAndReceive(request).Code, request)
		}
	}
	assert.NoFileExists(t, filepath.Join(e.dir, "ran"))
	assert.NoDirExists(t, filepath.Join(e.dir, "_tests"))
}

// requireBusyError sends RunTests on a comm that is opened while a cell runs.
func requireBusyError(t *testing.T, k *jupytertest.Kernel) *client.Call {
	k.Send(client.CommOpen("late", testcomm.Target))
	call := k.Send(client.CommMessage("late", object{"type": "cell_run_tests", "cell_id": "t", "request_id": "9"}))
	require.NoError(t, call.WaitUntil(t.Context(), func(r *client.Response) bool { return len(r.Outputs) > 0 }))
	rejection := decodeReplies(t, call.Response())[0]
	assert.Equal(t, "error ENVIRONMENT_BUSY t 9", rejection.Type+" "+rejection.Code+" "+rejection.CellID+" "+rejection.RequestID)
	return call
}

func TestBusyWhileAModuleDownloads(t *testing.T) {
	e := newEditor(t, "t: func x_test() {}")
	proxy, requested, release := shelltest.StalledProxy(t)
	e.EvaluateExpression(t, "%env GOPROXY="+proxy+"\n%env GONOPROXY=none\n%env GOSUMDB=off")
	e.Send(client.ExecuteRequest{Code: "%get example.test/slow"}.Request())
	<-requested
	call := requireBusyError(t, e.Kernel)
	release()
	response, err := call.Wait(t.Context())
	require.NoError(t, err)
	assert.Len(t, response.Outputs, 1, "the rejected request is not served later")
	e.requirePass("t", "t")
}

func TestBusyWhileTheWorkerIsBuilt(t *testing.T) {
	t.Parallel()
	tools, err := toolchain.Open(toolchain.Options{Cache: t.TempDir()})
	require.NoError(t, err)
	workspace := tools.Workspace(t.TempDir())
	defer func() { assert.NoError(t, workspace.Close()) }()
	k := jupytertest.StartWithOptions(t, shell.Options{Options: session.Options{Toolchain: tools, Dir: t.TempDir()}})
	require.Eventually(t, workspace.IsPreparing, time.Minute, time.Millisecond)
	k.Send(client.ExecuteRequest{Code: "1"}.Request())
	requireBusyError(t, k)
}

package kernel_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/kernel/client"
	"gotestcell/kernel/message"
)

func TestCellPublishesEveryFieldInOrder(t *testing.T) {
	r := startKernel(t)
	subscriber := r.subscribe()
	reply := r.execute("stdout a\ndisplay b\nstderr c\nclear\nprogress 0\nresult d").Reply
	assert.JSONEq(t, `{"status":"ok","execution_count":1,"payload":[],"user_expressions":{}}`, string(reply.Raw))
	var published []string
	subscriber.readUntilIdle(func(m *message.Message, _ [][]byte) {
		assert.Equal(t, "5.5", m.Version)
		assert.Equal(t, "{}", string(m.Metadata))
		published = append(published, m.Type+" "+string(m.Content))
	})
	assert.Equal(t, []string{
		`status {"execution_state":"busy"}`,
		`execute_input {"code":"stdout a\ndisplay b\nstderr c\nclear\nprogress 0\nresult d","execution_count":1}`,
		`stream {"name":"stdout","text":"a"}`,
		`display_data {"data":{"text/plain":"b"},"metadata":{},"transient":{}}`,
		`stream {"name":"stderr","text":"c"}`,
		`clear_output {"wait":true}`,
		`update_display_data {"data":{"text/plain":"0"},"metadata":{},"transient":{"display_id":"bar"}}`,
		`execute_result {"data":{"text/plain":"d"},"execution_count":1,"metadata":{},"transient":{}}`,
		`status {"execution_state":"idle"}`,
	}, published)
}

func TestSilentCellHasNoOutputOrCount(t *testing.T) {
	r := startKernel(t)
	subscriber := r.subscribe()
	reply := r.do(client.ExecuteRequest{Code: "stdout a\ndisplay b\nresult c\nfail d", Silent: true}.Request()).Reply
	assert.Equal(t, "error", reply.Status)
	assert.Zero(t, reply.Count)
	subscriber.readUntilIdle(func(m *message.Message, _ [][]byte) { assert.Equal(t, "status", m.Type) })
}

func TestOnlyStoredCellsAreCounted(t *testing.T) {
	r := startKernel(t)
	assert.Equal(t, "a", r.do(client.ExecuteRequest{Code: "result a", NoHistory: true}.Request()).Result())
	assert.Equal(t, 1, r.execute("fail b").Reply.Count)
	assert.Equal(t, 1, r.do(client.ExecuteRequest{Code: "c", NoHistory: true}.Request()).Reply.Count)
	assert.Equal(t, 2, r.requestReply("execute_request", object{"code": "stored by default"}).Count)
}

func TestUserExpressions(t *testing.T) {
	r := startKernel(t)
	cell := client.ExecuteRequest{Silent: true, Expressions: map[string]string{"a": "good", "b": "bad"}}
	assert.JSONEq(t, `{
		"a": {"status": "ok", "data": {"text/plain": "GOOD"}, "metadata": {}},
		"b": {"status": "error", "ename": "Error", "evalue": "undefined: bad", "traceback": ["Error: undefined: bad"]}
	}`, getJSONField(t, r.do(cell.Request()).Reply.Raw, "user_expressions"))
	cell.Code = "fail"
	assert.Equal(t, "{}", getJSONField(t, r.do(cell.Request()).Reply.Raw, "user_expressions"))
}

func TestPayloadsAndMetadata(t *testing.T) {
	r := startKernel(t)
	reply := r.do(client.ExecuteRequest{Code: "page x", ID: "vscode-notebook-cell:/a#b", Deleted: []string{"deleted"}}.Request()).Reply
	assert.JSONEq(t, `[{"source":"page","data":{"text/plain":"x"},"start":0},{"source":"set_next_input","text":"x","replace":true}]`,
		getJSONField(t, reply.Raw, "payload"))
	cell, _ := r.handler.getLatestRequest()
	assert.Equal(t, "vscode-notebook-cell:/a#b", cell.ID)
	assert.Equal(t, []string{"deleted"}, cell.Deleted)

	malformedRequest := client.ExecuteRequest{}.Request()
	malformedRequest.Metadata = object{"cellId": 7, "deletedCells": "none"}
	assert.Equal(t, "ok", r.do(malformedRequest).Reply.Status)
}

func TestFailureAffectsOnlyItsRequest(t *testing.T) {
	r := startKernel(t)
	for code, name := range map[string]string{"fail why": "Failure", "panic why": "InternalError"} {
		response := r.execute(code)
		require.Len(t, response.Outputs, 1)
		for _, content := range []*client.Content{response.Reply, &response.Outputs[0]} {
			assert.Equal(t, name, content.ErrorName)
			assert.Equal(t, "why", content.ErrorValue)
			assert.NotEmpty(t, content.Traceback)
		}
	}
	assert.Contains(t, r.execute("unencodable").Stream("stderr"), "cannot show this output")
	assert.Equal(t, "on", r.execute("result on").Result())
}

func TestStopOnError(t *testing.T) {
	for stop, expected := range map[bool]string{true: "aborted", false: "ok"} {
		r := startKernel(t)
		first := r.startCell(client.ExecuteRequest{Code: "stdout a\nblock", StopOnError: stop})
		second := r.Send(client.ExecuteRequest{Code: "second"}.Request())
		info := r.Send(client.Request{Type: "kernel_info_request"})
		third := r.Send(client.ExecuteRequest{Code: "third"}.Request())
		r.server.WaitForQueueLength(3)
		require.NoError(t, r.Interrupt(r.ctx))

		assert.Equal(t, "Interrupted", r.wait(first).Reply.ErrorName)
		assert.Equal(t, "ok", r.wait(info).Reply.Status)
		for _, call := range []*client.Call{second, third} {
			response := r.wait(call)
			assert.Equal(t, expected, response.Reply.Status)
			assert.Equal(t, stop, response.Reply.Count == 0, "only an aborted cell has no execution count")
			assert.True(t, response.Busy && response.Idle)
		}
		assert.Equal(t, stop, len(r.handler.listExecutedCode()) == 1)
		assert.Equal(t, "ok", r.execute("later").Reply.Status)
	}
}

func TestCellSentAfterTheReplyIsNeverAborted(t *testing.T) {
	r := startKernel(t)
	for range 20 {
		assert.Equal(t, "error", r.do(client.ExecuteRequest{Code: "fail", StopOnError: true}.Request()).Reply.Status)
	}
}

func TestInterruptCancelsOnlyRunningCell(t *testing.T) {
	r := startKernel(t)
	require.NoError(t, r.Interrupt(r.ctx))
	call := r.startCell(client.ExecuteRequest{Code: "stdout a\nblock"})
	assert.Equal(t, "ok", r.do(client.Request{Channel: client.Control, Type: "kernel_info_request"}).Reply.Status)
	assert.Nil(t, call.Response().Reply)
	require.NoError(t, r.Interrupt(r.ctx))
	assert.Equal(t, "Interrupted", r.wait(call).Reply.ErrorName)
	assert.Equal(t, "ok", r.execute("next").Reply.Status)
}

func BenchmarkEmptyCell(b *testing.B) {
	r := startKernel(b)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := r.Execute(r.ctx, "result 1"); err != nil {
			b.Fatal(err)
		}
	}
}

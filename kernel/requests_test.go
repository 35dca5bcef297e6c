package kernel_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/go-zeromq/zmq4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/output"
	"gotestcell/kernel"
	"gotestcell/kernel/client"
	"gotestcell/kernel/message"
)

func TestKernelInfo(t *testing.T) {
	assert.JSONEq(t, `{
		"status": "ok", "protocol_version": "5.5", "implementation": "fake", "implementation_version": "", "banner": "",
		"language_info": {"name": "fake", "version": "", "mimetype": "", "file_extension": ""},
		"help_links": [], "debugger": false, "supported_features": []
	}`, string(startKernel(t).requestReply("kernel_info_request", nil).Raw))
}

func TestMalformedRequestsGetErrorReply(t *testing.T) {
	r := startKernel(t)
	for _, messageType := range []string{"execute", "complete", "inspect", "is_complete", "history", "comm_info", "shutdown", "unknown"} {
		reply := r.requestReply(messageType+"_request", []int{1})
		assert.Equal(t, messageType+"_reply", reply.Type)
		assert.Equal(t, "BadRequest", reply.ErrorName, messageType)
	}
	assert.Equal(t, "BadRequest", r.do(client.Request{Channel: client.Control, Type: "debug_request"}).Reply.ErrorName)
	assert.Empty(t, r.handler.listExecutedCode())
}

func TestIsComplete(t *testing.T) {
	r := startKernel(t)
	for code, expected := range map[string]string{
		"complete": `{"status":"complete"}`, "invalid": `{"status":"invalid"}`, "incomplete": `{"status":"incomplete","indent":"\t"}`,
	} {
		reply, err := r.IsComplete(r.ctx, code)
		require.NoError(t, err)
		assert.JSONEq(t, expected, string(reply.Raw))
	}
}

func TestCursorsCountCodePoints(t *testing.T) {
	r := startKernel(t)
	const code = "😀é 世😀 z"
	reply, err := r.Complete(r.ctx, code, 5)
	require.NoError(t, err)
	assert.JSONEq(t, `{"status": "ok", "matches": ["世😀世😀"], "cursor_start": 3, "cursor_end": 5, "metadata":
		{"_jupyter_types_experimental": [{"start": 3, "end": 5, "text": "世😀世😀", "type": "function", "signature": ""}]}}`, string(reply.Raw))

	reply, err = r.Complete(r.ctx, code, 3)
	require.NoError(t, err)
	assert.JSONEq(t, `{"status":"ok","matches":[],"cursor_start":3,"cursor_end":3,"metadata":{"_jupyter_types_experimental":[]}}`, string(reply.Raw))

	for cursor, before := range map[int]string{-1: "", 0: "", 1: "😀", 4: "😀é 世", 7: code, 99: code} {
		reply, err = r.Inspect(r.ctx, code, cursor, 1)
		require.NoError(t, err)
		assert.True(t, reply.Found)
		assert.Equal(t, before+"|1", reply.Plain())
	}
	assert.Equal(t, code+"|0", r.requestReply("inspect_request", object{"code": code, "cursor_pos": nil}).Plain())
	assert.JSONEq(t, `{"status":"ok","found":false,"data":{},"metadata":{}}`, string(r.requestReply("inspect_request", nil).Raw))
}

func TestHistory(t *testing.T) {
	r := startKernel(t)
	assert.Equal(t, "[]", getJSONField(t, r.requestReply("history_request", object{"hist_access_type": "tail", "n": 3}).Raw, "history"))
	r.do(client.ExecuteRequest{Code: "unstored", NoHistory: true}.Request())
	for _, code := range []string{"a", "x[0]/y\nz", "a", "result 4"} {
		r.execute(code)
	}
	for params, expected := range map[string]string{
		`"tail", "n": 2`:                               `[[1,3,"a"],[1,4,"result 4"]]`,
		`"tail", "n": 0`:                               `[]`,
		`"tail", "n": 2, "output": true`:               `[[1,3,["a",null]],[1,4,["result 4","4"]]]`,
		`"range", "session": 1, "start": 1, "stop": 2`: `[[1,1,"a"]]`,
		`"range", "start": 4, "stop": null`:            `[[1,4,"result 4"]]`,
		`"range", "session": -1`:                       `[]`,
		`"search", "pattern": "?"`:                     `[[1,1,"a"],[1,3,"a"]]`,
		`"search", "pattern": "a", "unique": true`:     `[[1,3,"a"]]`,
		`"search", "pattern": "x[0]*"`:                 `[[1,2,"x[0]/y\nz"]]`,
		`"search", "pattern": "\\*"`:                   `[]`,
		`"search", "n": 1`:                             `[[1,4,"result 4"]]`,
	} {
		reply := r.requestReply("history_request", json.RawMessage(`{"hist_access_type": `+params+`}`))
		assert.Equal(t, expected, getJSONField(t, reply.Raw, "history"), params)
	}
	assert.Contains(t, r.requestReply("history_request", object{"hist_access_type": "all"}).ErrorValue, "use tail, range or search")
}

func echoTarget(ctx context.Context, comm kernel.Comm, data json.RawMessage, sink output.Sink) error {
	var params struct{ Do string }
	if err := json.Unmarshal(data, &params); err != nil {
		return err
	}
	switch params.Do {
	case "close":
		comm.Close()
	case "list":
		return comm.Send([]int{1})
	case "block":
		sink.Stream(output.Stdout, comm.ID())
		<-ctx.Done()
		return ctx.Err()
	case "panic":
		panic(errors.New("in a target"))
	}
	return comm.Send(data)
}

func TestComms(t *testing.T) {
	r := startKernel(t)
	r.server.RegisterComm("echo", echoTarget)
	sendAndFormat := func(request client.Request) string {
		var messageTypes []string
		for _, out := range r.do(request).Outputs {
			if out.Type == "error" {
				messageTypes = append(messageTypes, out.ErrorValue)
			} else {
				messageTypes = append(messageTypes, out.Type+" "+string(out.Raw))
			}
		}
		return strings.Join(messageTypes, "; ")
	}
	listOpenComms := func(target string) string {
		return getJSONField(t, r.requestReply("comm_info_request", object{"target_name": target}).Raw, "comms")
	}
	assert.Equal(t, `comm_close {"comm_id":"u","data":{}}`, sendAndFormat(client.CommOpen("u", "jupyter.widget")))
	assert.Equal(t, "{}", listOpenComms(""))
	assert.Empty(t, sendAndFormat(client.CommOpen("c", "echo")))
	assert.Equal(t, `{"c":{"target_name":"echo"}}`, listOpenComms(""))
	assert.Equal(t, "{}", listOpenComms("other"))
	assert.Equal(t, `comm_msg {"comm_id":"c","data":{"n":1}}`, sendAndFormat(client.CommMessage("c", object{"n": 1})))
	assert.Contains(t, sendAndFormat(client.CommMessage("c", object{"do": "list"})), "must be a JSON object")
	assert.Equal(t, "in a target", sendAndFormat(client.CommMessage("c", object{"do": "panic"})))

	call := r.Send(client.CommMessage("c", object{"do": "block"}))
	require.NoError(t, call.WaitUntil(r.ctx, func(partial *client.Response) bool { return partial.Stream("stdout") == "c" }))
	require.NoError(t, r.Interrupt(r.ctx))
	assert.Equal(t, "Interrupted", r.wait(call).Outputs[1].ErrorName)

	assert.Empty(t, sendAndFormat(client.CommClose("c")))
	assert.Equal(t, `comm_close {"comm_id":"c","data":{}}`, sendAndFormat(client.CommMessage("c", object{})))
	assert.Equal(t, `comm_close {"comm_id":"d","data":{}}; comm d is closed`,
		sendAndFormat(client.Request{Type: "comm_open", Content: object{"comm_id": "d", "target_name": "echo", "data": object{"do": "close"}}}))
	assert.Equal(t, "{}", listOpenComms(""))
}

func TestStdin(t *testing.T) {
	r := startKernel(t)
	response := r.do(client.ExecuteRequest{Code: "input one\ninput two", Input: strings.ToUpper}.Request())
	assert.Equal(t, []string{"one", "two"}, response.Prompts)
	assert.Equal(t, "ONETWO", response.Stream("stdout"))

	_, sink := r.handler.getLatestRequest()
	_, err := sink.Input(r.ctx, "after the cell")
	assert.EqualError(t, err, "EOF")
	assert.Equal(t, "EOF", r.do(client.ExecuteRequest{Code: "input \x04", Input: strings.ToUpper}.Request()).Reply.ErrorValue)
	response = r.execute("input not allowed")
	assert.Equal(t, "EOF", response.Reply.ErrorValue)
	assert.Empty(t, response.Prompts)
}

func TestLateReplyToInterruptedPromptIsDropped(t *testing.T) {
	r := startKernel(t)
	shell := r.dial(r.server.Connection().ShellPort, zmq4.Dealer, "me")
	stdin := r.dial(r.server.Connection().StdinPort, zmq4.Dealer, "me")
	subscriber := r.subscribe()
	shell.Send(shell.encode("execute_request", object{"code": "input first", "allow_stdin": true}))
	first, _ := stdin.read()
	assert.JSONEq(t, `{"prompt":"first","password":false}`, string(first.Content))
	require.NoError(t, r.Interrupt(r.ctx))
	reply, _ := shell.read()
	assert.Equal(t, `"Interrupted"`, getJSONField(t, reply.Content, "ename"))

	shell.Send(shell.encode("execute_request", object{"code": "input second", "allow_stdin": true}))
	stdin.read()
	_, lateReply, err := stdin.codec.Encode(message.Outgoing{Type: "input_reply", Parent: first.RawHeader, Content: object{"value": "late"}})
	require.NoError(t, err)
	stdin.Send(lateReply)
	stdin.Send(stdin.encode("input_reply", object{"value": "timely"})) // without a parent, as from jupyter_client
	for {
		if m, _ := subscriber.read(); m.Type == "stream" {
			assert.Equal(t, `"timely"`, getJSONField(t, m.Content, "text"))
			return
		}
	}
}

func TestPromptWithoutStdinSocketReturnsEOF(t *testing.T) {
	t.Parallel()
	shell := startKernel(t).dialShell()
	shell.Send(shell.encode("execute_request", object{"code": "input anyone", "allow_stdin": true}))
	reply, _ := shell.read()
	assert.Equal(t, `"EOF"`, getJSONField(t, reply.Content, "evalue"))
}

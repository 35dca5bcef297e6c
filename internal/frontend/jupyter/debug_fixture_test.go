package jupyter_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-dap"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/frontend/jupyterclient/jupytertest"
	"gotestcell/kernel/client"
)

type object = map[string]any

// debugClient drives a kernel as a debugging front end does.
type debugClient struct {
	*jupytertest.Kernel
	t *testing.T
	// ctx bounds a wait for an event that a broken debugger would never send.
	ctx context.Context
	// stop and frames describe the latest stop.
	stop   dap.StoppedEventBody
	frames []dap.StackFrame
}

// attach runs cells in a new kernel, and then enables its debugger.
func attach(t *testing.T, cells ...string) *debugClient {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	c := &debugClient{Kernel: jupytertest.Start(t, t.TempDir(), ""), t: t, ctx: ctx}
	for _, code := range cells {
		c.run(code)
	}
	c.request("initialize", object{"clientID": "test"}, nil)
	c.request("attach", nil, nil)
	return c
}

func (c *debugClient) request(command string, arguments, body any) {
	c.t.Helper()
	require.NoError(c.t, c.Debug(c.ctx, command, arguments, body))
}

func (c *debugClient) start(code string) *client.Call {
	return c.Send(client.ExecuteRequest{Code: code}.Request())
}

func (c *debugClient) wait(call *client.Call) *client.Response {
	c.t.Helper()
	response, err := call.Wait(c.ctx)
	require.NoError(c.t, err)
	return response
}

// run returns the result of a cell that must succeed without a stop.
func (c *debugClient) run(code string) string {
	c.t.Helper()
	response := c.wait(c.start(code))
	require.Equal(c.t, "ok", response.Reply.Status, response.Text())
	return response.Result()
}

// finish continues from a stop, and returns the response to call.
func (c *debugClient) finish(call *client.Call) *client.Response {
	c.t.Helper()
	c.request("continue", object{"threadId": 1}, nil)
	return c.wait(call)
}

func (c *debugClient) setBreakpoints(code string, lines ...int) []dap.Breakpoint {
	c.t.Helper()
	var dumpReply struct{ SourcePath string }
	c.request("dumpCell", object{"code": code}, &dumpReply)
	arguments := dap.SetBreakpointsArguments{Source: dap.Source{Path: dumpReply.SourcePath}}
	for _, line := range lines {
		arguments.Breakpoints = append(arguments.Breakpoints, dap.SourceBreakpoint{Line: line})
	}
	var body dap.SetBreakpointsResponseBody
	c.request("setBreakpoints", arguments, &body)
	return body.Breakpoints
}

func (c *debugClient) waitForEvent(name string) json.RawMessage {
	c.t.Helper()
	for {
		select {
		case event := <-c.DebugEvents():
			if event.Event == name {
				return event.Body
			}
		case <-c.ctx.Done():
			require.FailNow(c.t, "there was no event "+name)
		}
	}
}

// expectStop waits for a stop whose frames are expected, each as "function:line".
func (c *debugClient) expectStop(expected ...string) {
	c.t.Helper()
	c.stop = dap.StoppedEventBody{}
	require.NoError(c.t, json.Unmarshal(c.waitForEvent("stopped"), &c.stop))
	var body dap.StackTraceResponseBody
	c.request("stackTrace", object{"threadId": c.stop.ThreadId}, &body)
	c.frames = body.StackFrames
	var actual []string
	for _, frame := range c.frames {
		actual = append(actual, fmt.Sprintf("%s:%d", frame.Name, frame.Line))
	}
	require.Equal(c.t, expected, actual)
}

// step sends command, and is then expectStop.
func (c *debugClient) step(command string, expected ...string) {
	c.t.Helper()
	c.request(command, object{"threadId": c.stop.ThreadId}, nil)
	c.waitForEvent("continued")
	c.expectStop(expected...)
}

// listVariables sends a request whose response is a list of variables.
func (c *debugClient) listVariables(command string, reference int) map[string]dap.Variable {
	c.t.Helper()
	var body dap.VariablesResponseBody
	c.request(command, object{"variablesReference": reference}, &body)
	variables := map[string]dap.Variable{}
	for _, variable := range body.Variables {
		variables[variable.Name] = variable
	}
	return variables
}

func getValues(variables map[string]dap.Variable) map[string]string {
	values := map[string]string{}
	for name, variable := range variables {
		values[name] = variable.Value
	}
	return values
}

func (c *debugClient) expectLocals(frameIndex int, expected map[string]string) {
	c.t.Helper()
	var body dap.ScopesResponseBody
	c.request("scopes", object{"frameId": c.frames[frameIndex].Id}, &body)
	require.Equal(c.t, expected, getValues(c.listVariables("variables", body.Scopes[0].VariablesReference)))
}

// evaluate returns the value of expression in a frame, or the error.
func (c *debugClient) evaluate(frameIndex int, expression string) string {
	var body dap.EvaluateResponseBody
	if err := c.Debug(c.ctx, "evaluate", object{"expression": expression, "frameId": c.frames[frameIndex].Id}, &body); err != nil {
		return err.Error()
	}
	return body.Result
}

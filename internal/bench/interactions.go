package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"gotestcell/kernel/client"
)

// editorRequestCount is the number of completions or checks in a scenario.
const editorRequestCount = 20

// newDebuggerScenario steps down a chain of size calls, and reads the stack and the locals at each stop.
func newDebuggerScenario(size, seed int) scenario {
	functions := generateFunctions(size, seed)
	interact := func(ctx context.Context, k *kernel) error {
		// The last function's call is on the third line from the end.
		if err := k.attachDebugger(ctx, functions, strings.Count(functions, "\n")-2); err != nil {
			return err
		}
		call := k.Send(client.ExecuteRequest{Code: fmt.Sprintf("F%d(1)", size)}.Request())
		for step := range size {
			command := "stepIn"
			if step == size-1 {
				command = "continue"
			}
			if err := k.inspectStopAndResume(ctx, command); err != nil {
				return err
			}
		}
		response, err := call.Wait(ctx)
		if err == nil && response.Result() != fmt.Sprint(seed+size) {
			err = fmt.Errorf("expected %d after the last step, got %s", seed+size, response.Text())
		}
		return err
	}
	return scenario{sources: []string{functions, formatAssertTest("F0(1) == %d", seed)}, interact: interact}
}

// inspectStopAndResume waits for a stop, sends the requests of JupyterLab's sidebar, and then command.
func (k *kernel) inspectStopAndResume(ctx context.Context, command string) error {
	for event := range k.DebugEvents() {
		if event.Event == "stopped" {
			break
		}
	}
	var stack struct{ StackFrames []struct{ ID int } }
	if err := k.Debug(ctx, "stackTrace", object{"threadId": 1}, &stack); err != nil {
		return err
	}
	var frame struct {
		Scopes []struct{ VariablesReference int }
	}
	if err := k.Debug(ctx, "scopes", object{"frameId": stack.StackFrames[0].ID}, &frame); err != nil {
		return err
	}
	for _, scope := range frame.Scopes {
		if err := k.Debug(ctx, "variables", object{"variablesReference": scope.VariablesReference}, nil); err != nil {
			return err
		}
	}
	return k.Debug(ctx, command, object{"threadId": 1}, nil)
}

// newCompletionScenario completes the name of a variable after size cells.
func newCompletionScenario(size, seed int) scenario {
	interact := func(ctx context.Context, k *kernel) error {
		for i := range editorRequestCount {
			code := fmt.Sprintf("sum := %d + v", i)
			reply, err := k.Complete(ctx, code, len(code))
			if err != nil {
				return err
			}
			if !slices.Contains(reply.Matches, "v1") {
				return fmt.Errorf("expected the completion v1, got %v", reply.Matches)
			}
		}
		return nil
	}
	return scenario{sources: append(generateChain(size, seed), formatAssertTest("v0 == %d", seed)), interact: interact}
}

// newDiagnosticsScenario requests the errors of a cell of size functions, as JupyterLab does while the user types.
func newDiagnosticsScenario(size, seed int) scenario {
	interact := func(ctx context.Context, k *kernel) error {
		for i := range editorRequestCount {
			name := fmt.Sprint("undeclared", i)
			output, err := k.sendCommRequest(ctx, map[string]any{"type": "source_check", "source": generateFunctions(size, seed) + "F0(" + name + ")"})
			if err != nil {
				return err
			}
			if !strings.Contains(output, name) {
				return fmt.Errorf("expected an error about %s, got %s", name, output)
			}
		}
		return nil
	}
	return scenario{sources: []string{formatAssertTest("%d > 0", seed)}, interact: interact}
}

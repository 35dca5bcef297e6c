package kernel_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"

	"gotestcell/internal/output"
	"gotestcell/kernel"
)

// fakeHandler implements a language with one command on each line.
type fakeHandler struct {
	mu    sync.Mutex // guards the fields below
	cells []kernel.ExecuteRequest
	sink  output.Sink // of the latest cell
}

func (*fakeHandler) Info() kernel.Info {
	return kernel.Info{Implementation: "fake", Language: kernel.Language{Name: "fake"}}
}

func (h *fakeHandler) Execute(ctx context.Context, cell kernel.ExecuteRequest, sink output.Sink) ([]kernel.Payload, error) {
	h.mu.Lock()
	h.cells = append(h.cells, cell)
	h.sink = sink
	h.mu.Unlock()
	for line := range strings.SplitSeq(cell.Code, "\n") {
		command, text, _ := strings.Cut(line, " ")
		if command == "page" {
			return []kernel.Payload{kernel.NewPagePayload(output.Text(text)), kernel.NewNextInputPayload(text, true)}, nil
		}
		if err := runFakeCommand(ctx, command, text, sink); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// formatLongLine returns line i of a long output. It has characters that JSON and UTF-8 expand.
func formatLongLine(i int) string {
	return fmt.Sprintf("%09d \"é世😀\"\t%s\n", i, strings.Repeat("x", 77))
}

func runFakeCommand(ctx context.Context, command, text string, sink output.Sink) error {
	count, _ := strconv.Atoi(text)
	switch command {
	case "stdout", "stderr":
		sink.Stream(command, text)
	case "building":
		sink.Stream(output.Progress, text)
	case "result":
		sink.Result(output.Text(text))
	case "display":
		sink.Display(output.Text(text))
	case "unencodable":
		sink.Display(output.Bundle{Data: object{"application/json": math.NaN()}})
	case "clear":
		sink.Clear(true)
	case "lines":
		for i := 0; i < count && ctx.Err() == nil; i++ {
			sink.Stream(output.Stdout, formatLongLine(i))
		}
	case "alternate":
		for i := range count {
			sink.Stream([]string{output.Stdout, output.Stderr}[i%2], strconv.Itoa(i)+"\n")
		}
	case "displays":
		for i := 0; i < count && ctx.Err() == nil; i++ {
			sink.Display(output.Text(strconv.Itoa(i)))
		}
	case "progress":
		for i := range count + 1 {
			sink.Update(output.Bundle{ID: "bar", Data: output.Text(strconv.Itoa(i)).Data})
		}
	case "input":
		result, err := sink.Input(ctx, text)
		sink.Stream(output.Stdout, result)
		return err
	case "block":
		<-ctx.Done()
	case "hang":
		select {}
	case "fail":
		return &output.Error{Name: "Failure", Value: text}
	case "panic":
		panic(text)
	}
	return ctx.Err()
}

func (*fakeHandler) Evaluate(_ context.Context, expression string) (output.Bundle, error) {
	if expression == "bad" {
		return output.Bundle{}, errors.New("undefined: bad")
	}
	return output.Text(strings.ToUpper(expression)), nil
}

func (*fakeHandler) IsComplete(code string) (kernel.Completeness, string) {
	return kernel.Completeness(code), "\t"
}

// Complete doubles the word before the cursor.
func (*fakeHandler) Complete(_ context.Context, code string, cursor int) (kernel.Completions, error) {
	start := strings.LastIndex(code[:cursor], " ") + 1
	if start == cursor {
		return kernel.Completions{}, nil
	}
	match := kernel.Match{Text: strings.Repeat(code[start:cursor], 2), Type: "function"}
	return kernel.Completions{Start: start, End: cursor, Matches: []kernel.Match{match}}, nil
}

func (*fakeHandler) Inspect(_ context.Context, code string, cursor, detail int) (output.Bundle, error) {
	if code == "" {
		return output.Bundle{}, nil
	}
	return output.Text(fmt.Sprint(code[:cursor], "|", detail)), nil
}

func (h *fakeHandler) listExecutedCode() (codes []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, cell := range h.cells {
		codes = append(codes, cell.Code)
	}
	return codes
}

func (h *fakeHandler) getLatestRequest() (kernel.ExecuteRequest, output.Sink) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.cells[len(h.cells)-1], h.sink
}

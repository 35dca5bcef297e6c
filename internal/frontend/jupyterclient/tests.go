package jupyterclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/google/uuid"

	"gotestcell/internal/frontend/testcomm"
	"gotestcell/testrunner"
)

// RunOptions configures a test run. The zero value runs all tests.
type RunOptions struct {
	// Pattern, Timeout and Race correspond to -run, -timeout and -race of go test.
	Pattern string
	Timeout time.Duration
	Race    bool
	Tools   testrunner.ToolFlags
	// Output receives the output of the stale dependencies that run before the tests.
	Output io.Writer
}

// RunTests runs the tests of cell, an id or a position, on the session's values, after its stale
// dependencies. A rejected request returns a *testcomm.Error; a failed test is not an error.
func (s *Session) RunTests(ctx context.Context, cell string, options RunOptions) (testcomm.Results, error) {
	request := testcomm.Request{Header: testcomm.Header{Type: testcomm.RunTests}, CellID: cell, Run: options.Pattern, Race: options.Race, ToolFlags: options.Tools}
	if options.Timeout > 0 {
		request.Timeout = options.Timeout.String()
	}
	return sendCommRequest[testcomm.Results](ctx, s, request, testcomm.ResultsType, options.Output)
}

// SetTests writes a cell's test file. Blank source removes it.
func (s *Session) SetTests(ctx context.Context, cell, source string) (testcomm.Source, error) {
	return sendCommRequest[testcomm.Source](ctx, s, testcomm.Request{Header: testcomm.Header{Type: testcomm.SetTests}, CellID: cell, Source: &source}, testcomm.SourceType, nil)
}

// GetTests reads a cell's test file.
func (s *Session) GetTests(ctx context.Context, cell string) (testcomm.Source, error) {
	return sendCommRequest[testcomm.Source](ctx, s, testcomm.Request{Header: testcomm.Header{Type: testcomm.GetTests}, CellID: cell}, testcomm.SourceType, nil)
}

// GetState returns the last result of every tested cell. It runs nothing.
func (s *Session) GetState(ctx context.Context) (testcomm.State, error) {
	return sendCommRequest[testcomm.State](ctx, s, testcomm.Request{Header: testcomm.Header{Type: testcomm.GetState}}, testcomm.StateType, nil)
}

// ListCells returns the code cells, as they were last saved or run.
func (s *Session) ListCells(ctx context.Context) ([]testcomm.EditorCell, error) {
	response, err := sendCommRequest[testcomm.Cells](ctx, s, testcomm.Request{Header: testcomm.Header{Type: testcomm.GetCells}}, testcomm.CellsType, nil)
	return response.Cells, err
}

// sendCommRequest opens a comm for one request, and returns the response of type responseType. It queues comm_close
// immediately, so that the comm does not leak if this process exits.
func sendCommRequest[Response any](ctx context.Context, s *Session, request testcomm.Request, responseType string, output io.Writer) (response Response, err error) {
	request.Notebook = s.notebook
	commID := uuid.NewString()
	openHeader, err := s.sendMessage(ctx, "comm_open", object{"comm_id": commID, "target_name": testcomm.Target, "data": request})
	if err == nil {
		_, err = s.sendMessage(ctx, "comm_close", object{"comm_id": commID, "data": object{}})
	}
	if err != nil {
		return response, err
	}
	responseErr := fmt.Errorf("the kernel did not respond to the %s request", request.Type)
	err = s.readResponses(ctx, openHeader, func(messageType string, rawContent json.RawMessage) error {
		var content struct {
			Text, Evalue string
			Data         json.RawMessage
		}
		var data testcomm.Error
		if json.Unmarshal(rawContent, &content) == nil && messageType == "comm_msg" {
			_ = json.Unmarshal(content.Data, &data)
		}
		switch {
		case messageType == "comm_close":
			return fmt.Errorf("the session's kernel has no comm target %q: it is not Go (testcell)", testcomm.Target)
		case messageType == "error":
			return errors.New(content.Evalue)
		case messageType == "stream" && output != nil:
			_, _ = io.WriteString(output, content.Text)
		case data.Type == testcomm.ErrorType:
			return &data
		case data.Type == responseType:
			responseErr = json.Unmarshal(content.Data, &response)
		}
		return nil
	})
	if err != nil {
		return response, err
	}
	return response, responseErr
}

package rest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"gotestcell/testrunner"
	"gotestcell/testrunner/service"
)

func (s *server) listNotebooks(routedRequest) (any, error) {
	type entry struct {
		ID    string `json:"id"`
		Cells string `json:"cells_url"`
	}
	ids, err := s.rootDir.ListNotebooks()
	entries := []entry{}
	for _, id := range ids {
		entries = append(entries, entry{id, "/v1/notebooks/" + url.PathEscape(id) + "/cells"})
	}
	return map[string]any{"notebooks": entries}, err
}

func (s *server) listCells(c routedRequest) (any, error) {
	return s.tests.ListCells(c.Context(), c.notebookPath)
}

func (s *server) getTests(c routedRequest) (any, error) {
	cell, err := s.tests.GetCell(c.Context(), c.notebookPath, c.cell)
	return struct {
		service.CellName
		Source string             `json:"source"`
		Path   string             `json:"path,omitempty"`
		Result *testrunner.Result `json:"result"`
	}{cell.CellName, cell.TestSource, cell.TestFile, cell.Result}, err
}

// putTests accepts Go source, or JSON with a source field. Only JSON can remove the test file, so that an
// accidentally empty body does not.
func (s *server) putTests(c routedRequest) (any, error) {
	body, err := io.ReadAll(c.Body)
	if err != nil {
		return nil, err
	}
	var request struct {
		Source *string `json:"source"`
	}
	if strings.Contains(c.Header.Get("Content-Type"), "json") || bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		err = decodeJSON(body, &request)
	} else if len(bytes.TrimSpace(body)) > 0 {
		request.Source = new(string(body))
	}
	if err == nil && request.Source == nil {
		err = service.Errorf(service.CodeBadRequest, `the body must be Go source or {"source": "..."}; an empty source field removes the test file`)
	}
	if err == nil {
		err = service.SetTests(c.notebookPath, c.cell, *request.Source)
	}
	if err != nil {
		return nil, err
	}
	return s.getTests(c)
}

func (s *server) runTests(c routedRequest) (any, error) {
	request, err := c.parseRunRequest()
	if err != nil {
		return nil, err
	}
	report, err := s.tests.Run(c.Context(), request)
	if err != nil {
		return nil, err
	}
	if report.IsEmpty() {
		return nil, service.Errorf(service.CodeNoTests, "no tests found")
	}
	return struct {
		testrunner.Result
		*service.Report
		Notebook string `json:"notebook"`
	}{report.AggregateResults(), report, c.notebookID}, nil
}

func (c routedRequest) parseRunRequest() (request service.Request, err error) {
	var options struct {
		testrunner.ToolFlags
		Run, Timeout, Source string
		Race                 bool
		AllAbove             bool `json:"all_above"`
	}
	body, err := io.ReadAll(c.Body)
	if err == nil && len(bytes.TrimSpace(body)) > 0 {
		err = decodeJSON(body, &options)
	}
	if err != nil {
		return request, err
	}
	if options.Source != "" {
		return request, service.Errorf(service.CodeBadRequest, "a run never changes a test file: PUT the source first")
	}
	request = service.Request{Notebook: c.notebookPath, Cell: c.cell, AllAbove: options.AllAbove, NoWait: true}
	request.Selection.Run = options.Run
	request.Selection.Race = options.Race
	if options.Timeout != "" {
		if request.Selection.Timeout, err = time.ParseDuration(options.Timeout); err != nil {
			return request, service.Errorf(service.CodeBadRequest, "timeout: %w", err)
		}
	}
	if err := options.ApplyTo(&request.Selection); err != nil {
		return request, service.Errorf(service.CodeBadRequest, "%w", err)
	}
	return request, nil
}

func decodeJSON(body []byte, destination any) error {
	if !utf8.Valid(body) { // the decoder would silently replace such bytes
		return service.Errorf(service.CodeBadRequest, "the body is not UTF-8 text")
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(destination); err != nil {
		return service.Errorf(service.CodeBadRequest, "invalid JSON in the request body: %w", err)
	}
	if decoder.More() {
		return service.Errorf(service.CodeBadRequest, "the body has more than one JSON value")
	}
	return nil
}

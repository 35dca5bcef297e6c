// Package rest serves the tests of the notebooks in one directory over HTTP.
package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"gotestcell/testrunner/service"
)

// The codes that HTTP adds to those of the service.
const (
	codeUnauthorized service.Code = "UNAUTHORIZED"
	codeForbidden    service.Code = "FORBIDDEN"
	codeTooLarge     service.Code = "BODY_TOO_LARGE"
	codeNoRoute      service.Code = "NOT_FOUND"
	codeWrongMethod  service.Code = "METHOD_NOT_ALLOWED"
)

var statusByCode = map[service.Code]int{
	service.CodeBadRequest: http.StatusBadRequest, codeUnauthorized: http.StatusUnauthorized,
	codeForbidden: http.StatusForbidden, service.CodeOutsideRoot: http.StatusForbidden,
	codeNoRoute: http.StatusNotFound, service.CodeNotebookNotFound: http.StatusNotFound, service.CodeCellNotFound: http.StatusNotFound,
	codeWrongMethod: http.StatusMethodNotAllowed, service.CodeBusy: http.StatusConflict, codeTooLarge: http.StatusRequestEntityTooLarge,
	service.CodeUnreadable: http.StatusUnprocessableEntity, service.CodeNotGo: http.StatusUnprocessableEntity,
	service.CodeNoTests: http.StatusUnprocessableEntity,
}

type server struct {
	tests   *service.Service
	rootDir *service.RootDir
	token   string
}

// NewHandler returns a handler for the notebooks in rootDir. Each request must carry token.
func NewHandler(tests *service.Service, rootDir *service.RootDir, token string) http.Handler {
	return &server{tests, rootDir, token}
}

// Serve serves requests until ctx is canceled, which also cancels the runs in progress.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	const timeout = 30 * time.Second
	server := &http.Server{
		Handler: handler, BaseContext: func(net.Listener) context.Context { return ctx },
		ReadTimeout: timeout, IdleTimeout: timeout, MaxHeaderBytes: 64 << 10,
	}
	serveErr := make(chan error, 1)
	go func() { serveErr <- server.Serve(listener) }()
	select {
	case err := <-serveErr:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	return server.Shutdown(ctx)
}

// routedRequest is a request with its path parameters.
type routedRequest struct {
	*http.Request
	// notebookID is the id that the client sent, and notebookPath the path of its file.
	notebookID, notebookPath, cell string
}

type methodHandlers map[string]func(*server, routedRequest) (any, error)

// routes are matched against the escaped path, so that a notebook's id may have slashes in either form.
var routes = []struct {
	pattern *regexp.Regexp
	methods methodHandlers
}{
	{regexp.MustCompile(`^/v1/notebooks/?$`), methodHandlers{"GET": (*server).listNotebooks}},
	{regexp.MustCompile(`^/v1/notebooks/(.+)/cells/([^/]+)/tests$`), methodHandlers{"GET": (*server).getTests, "PUT": (*server).putTests, "POST": (*server).runTests}},
	{regexp.MustCompile(`^/v1/notebooks/(.+)/cells$`), methodHandlers{"GET": (*server).listCells}},
	{regexp.MustCompile(`^/v1/notebooks/(.+)/tests$`), methodHandlers{"POST": (*server).runTests}},
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	result, err := s.routeRequest(w, r)
	status := http.StatusOK
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		err = errTooLarge
	}
	if err != nil {
		code := service.GetErrorCode(err)
		status = cmp.Or(statusByCode[code], http.StatusInternalServerError)
		result = map[string]any{"code": code, "message": err.Error()}
	}
	if status == http.StatusConflict {
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(result) // fails only if the client has disconnected
}

func (s *server) routeRequest(w http.ResponseWriter, r *http.Request) (_ any, err error) {
	if err := s.authorizeRequest(w, r); err != nil {
		return nil, err
	}
	for _, route := range routes {
		match := route.pattern.FindStringSubmatch(r.URL.EscapedPath())
		if match == nil {
			continue
		}
		handle := route.methods[r.Method]
		c := routedRequest{Request: r}
		if handle == nil {
			w.Header().Set("Allow", strings.Join(slices.Sorted(maps.Keys(route.methods)), ", "))
			return nil, service.Errorf(codeWrongMethod, "method %s is not allowed for this path: expected %s", r.Method, w.Header().Get("Allow"))
		}
		parameters := []*string{&c.notebookID, &c.cell}
		for i, escaped := range match[1:] {
			*parameters[i], _ = url.PathUnescape(escaped) // EscapedPath is always valid
		}
		if c.notebookID != "" {
			if c.notebookPath, err = s.rootDir.ResolvePath(c.notebookID); err != nil {
				return nil, err
			}
		}
		return handle(s, c)
	}
	return nil, service.Errorf(codeNoRoute, "unknown path %q; start at /v1/notebooks", r.URL.Path)
}

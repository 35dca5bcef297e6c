package rest_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/frontend/rest"
	"gotestcell/internal/session"
	"gotestcell/internal/shell/shelltest"
	"gotestcell/internal/toolchain"
	"gotestcell/testrunner/service"
)

type object = map[string]any

// testServer is a server for the directory dir. outsideDir is a sibling of dir.
type testServer struct {
	*testing.T
	url, dir, outsideDir string
}

// startTestServer starts a server. It builds the worker first, unless cache names a separate cache directory.
func startTestServer(t *testing.T, cache string) testServer {
	tempDir := t.TempDir()
	s := testServer{T: t, dir: filepath.Join(tempDir, "served"), outsideDir: filepath.Join(tempDir, "outside")}
	s.writeNotebook("sub dir/shop.ipynb", "prices", "prices := []int{1, 2}", "mail", `os.WriteFile("sent", nil, 0o600)`,
		"total", "total := prices[0] + prices[1]\nfunc total_test() { assert(total == 3) }")
	s.writeNotebook("../outside/secret.ipynb", "a", "// secret")
	tools, err := toolchain.Open(toolchain.Options{Cache: cache})
	require.NoError(t, err)
	tests := service.New(session.Options{Toolchain: tools})
	t.Cleanup(tests.Close)
	if cache == "" {
		require.NoError(t, tests.Prepare(t.Context(), io.Discard))
	}
	rootDir, err := service.OpenRootDir(s.dir)
	require.NoError(t, err)
	listener, err := rest.Listen(0)
	require.NoError(t, err)
	serveErr := make(chan error)
	go func() { serveErr <- rest.Serve(t.Context(), listener, rest.NewHandler(tests, rootDir, "word")) }()
	t.Cleanup(func() { require.NoError(t, <-serveErr) })
	s.url = "http://" + listener.Addr().String()
	return s
}

func (s testServer) writeFile(name, text string) {
	require.NoError(s, os.MkdirAll(filepath.Dir(filepath.Join(s.dir, name)), 0o700))
	require.NoError(s, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

func (s testServer) writeNotebook(name string, idsAndSources ...string) {
	var cells []object
	for i := 0; i < len(idsAndSources); i += 2 {
		cells = append(cells, object{"cell_type": "code", "id": idsAndSources[i], "source": idsAndSources[i+1]})
	}
	text, err := json.Marshal(object{"nbformat": 4, "nbformat_minor": 5, "cells": cells})
	require.NoError(s, err)
	s.writeFile(name, string(text))
}

// sendRequest sends a request with the token, and checks the response status. headers alternates names and values.
func (s testServer) sendRequest(status int, method, path, body string, headers ...string) (result object) {
	s.Helper()
	// The reader hides the length, so that the limit has to hold while the body is read.
	request, err := http.NewRequestWithContext(s.Context(), method, s.url+"/v1/notebooks"+path, io.MultiReader(strings.NewReader(body)))
	require.NoError(s, err)
	request.Header.Set("Authorization", "Bearer word")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	require.NoError(s, err)
	defer response.Body.Close()
	require.NoError(s, json.NewDecoder(response.Body).Decode(&result))
	assert.Equal(s, status, response.StatusCode, "%s %s: %v", method, path, result)
	return result
}

const totalTestsPath = "/sub%20dir%2Fshop.ipynb/cells/total/tests"

func TestListSetAndRun(t *testing.T) {
	s := startTestServer(t, "")
	assert.Equal(t, []any{object{"id": "sub dir/shop.ipynb", "cells_url": "/v1/notebooks/sub%20dir%2Fshop.ipynb/cells"}}, s.sendRequest(200, "GET", "", "")["notebooks"])
	assert.Len(t, s.sendRequest(200, "GET", "/sub%20dir/shop/cells", "")["cells"], 3)
	assert.Equal(t, object{"cell_id": "total", "position": 3.0, "source": "", "result": nil}, s.sendRequest(200, "GET", totalTestsPath, ""))

	const source = "func odd_test() { assert(total == 4) }\n"
	file := filepath.Join(s.dir, "sub dir", "_tests", "shop", "total_test.go")
	s.sendRequest(200, "PUT", totalTestsPath, source)
	result := s.sendRequest(200, "POST", totalTestsPath, "")
	assert.Subset(t, result, object{"cell_id": "total", "passed": 1.0, "failed": 1.0, "errored": 0.0, "skipped": 0.0, "stale": false})
	assert.Equal(t, []any{object{"cell_id": "mail", "position": 2.0}}, result["left_out"])
	assert.NoFileExists(t, filepath.Join(s.dir, "sub dir", "sent"))
	assert.Subset(t, s.sendRequest(200, "GET", totalTestsPath, "")["result"], object{"stale": false, "ran_at": result["ran_at"], "tests": result["tests"]})

	assert.Subset(t, s.sendRequest(200, "POST", totalTestsPath, `{"run": "total", "all_above": true, "source": ""}`), object{"passed": 1.0, "failed": 0.0})
	assert.FileExists(t, filepath.Join(s.dir, "sub dir", "sent"))
	s.sendRequest(400, "POST", totalTestsPath, `{"source": "func x_test() {}"}`)
	for _, invalidBody := range []string{"", "{}", `{"sauce": ""}`, `{"source": `, "\xff"} {
		s.sendRequest(400, "PUT", totalTestsPath, invalidBody)
	}
	s.sendRequest(413, "PUT", totalTestsPath, strings.Repeat("/", rest.MaxBody+1))
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Equal(t, source, string(content))

	assert.Subset(t, s.sendRequest(200, "PUT", totalTestsPath, `{"source": ""}`)["result"], object{"stale": true})
	assert.NoFileExists(t, file)
	assert.Subset(t, s.sendRequest(200, "POST", "/sub%20dir/shop/tests", ""), object{"passed": 1.0, "failed": 0.0})
}

func TestErrorsHaveCodes(t *testing.T) {
	s := startTestServer(t, "")
	s.writeFile("broken.ipynb", "{")
	assert.Equal(t, "NOTEBOOK_UNREADABLE", s.sendRequest(422, "GET", "/broken/cells", "")["code"])
	assert.Equal(t, "NOTEBOOK_NOT_FOUND", s.sendRequest(404, "GET", "/none/cells", "")["code"])
	assert.Equal(t, "CELL_NOT_FOUND", s.sendRequest(404, "POST", "/sub%20dir/shop/cells/none/tests", "")["code"])
	assert.Equal(t, "NO_TESTS", s.sendRequest(422, "POST", "/sub%20dir/shop/cells/prices/tests", "")["code"])
	assert.Equal(t, "BAD_REQUEST", s.sendRequest(400, "POST", totalTestsPath, `{"run": "("}`)["code"])
	s.sendRequest(405, "DELETE", totalTestsPath, "")
}

func TestUnauthorizedRequestsAreRejected(t *testing.T) {
	s := startTestServer(t, "")
	assert.Contains(t, s.url, "http://127.0.0.1:")
	for _, authorization := range []string{"", "Bearer", "Bearer wor", "Basic word"} {
		s.sendRequest(401, "GET", "", "", "Authorization", authorization)
	}
	s.sendRequest(200, "GET", "", "", "Authorization", "token word", "Origin", s.url)
	s.sendRequest(200, "GET", "", "", "Host", "localhost:9")
	for _, host := range []string{"example.test", "localhost.example.test:80", "127.0.0.1.example.test"} {
		s.sendRequest(403, "GET", "", "", "Host", host)
	}
	for _, origin := range []string{"null", "http://example.test", "http://127.0.0.1:1"} {
		s.sendRequest(403, "PUT", totalTestsPath, "func x_test() {}", "Origin", origin)
	}
	assert.NoDirExists(t, filepath.Join(s.dir, "sub dir", "_tests"))
}

func TestPathsOutsideRootAreRejected(t *testing.T) {
	s := startTestServer(t, "")
	secret := filepath.Join(s.outsideDir, "secret.ipynb")
	link := func(name, target string) {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(s.dir, name)), 0o700))
		require.NoError(t, os.Symlink(target, filepath.Join(s.dir, name)))
	}
	link("file.ipynb", secret)
	link("directory", filepath.Join("..", "outside"))
	link("a/_tests", s.outsideDir)
	link("b/_tests/n/a_test.go", secret)
	link("c/.testcell/n", s.outsideDir)
	link("d/_tests/n/a_test.go", filepath.Join(s.outsideDir, "new"))
	for _, dir := range []string{"a", "b", "c", "d"} {
		s.writeNotebook(dir+"/n.ipynb", "a", "func a_test() {}")
	}
	for _, id := range []string{"..%2Foutside%2Fsecret", "../outside/secret", filepath.ToSlash(secret), "file", "directory/secret", "a/n", "b/n", "c/n", "d/n"} {
		for _, method := range []string{"GET", "PUT", "POST"} {
			assert.Equal(t, "OUTSIDE_FOLDER", s.sendRequest(403, method, "/"+id+"/cells/a/tests", `{"source": "// x"}`)["code"])
		}
	}
	assert.Len(t, s.sendRequest(200, "GET", "", "")["notebooks"], 5)

	s.writeNotebook("odd.ipynb", "../../../outside/x", "x := 1")
	assert.Regexp(t, `^_tests/odd/[^/]+$`, s.sendRequest(200, "PUT", "/odd/cells/..%2F..%2F..%2Foutside%2Fx/tests", "func x_test() {}")["path"])
	entries, err := os.ReadDir(s.outsideDir)
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func TestBusyWhileModulesDownload(t *testing.T) {
	proxy, requested, release := shelltest.StalledProxy(t)
	startTestServer(t, "") // the worker is built with the real settings
	t.Setenv("GOPROXY", proxy)
	t.Setenv("GOSUMDB", "off")
	s := startTestServer(t, "")
	s.writeNotebook("fetch.ipynb", "first", "x := 1", "a", "import \"example.test/slow\"\nfunc a_test() { slow.F() }")
	first := make(chan object)
	go func() { first <- s.sendRequest(200, "POST", "/fetch/cells/a/tests", "") }()
	<-requested
	assert.Equal(t, "ENVIRONMENT_BUSY", s.sendRequest(409, "POST", "/fetch/cells/a/tests", "")["code"])
	s.sendRequest(200, "GET", "/fetch/cells/a/tests", "")
	s.sendRequest(200, "POST", totalTestsPath, "")
	release()
	assert.Subset(t, <-first, object{"passed": 0.0, "errored": 1.0})
}

func TestBusyWhileTheWorkerIsBuilt(t *testing.T) {
	s := startTestServer(t, t.TempDir())
	assert.Equal(t, "ENVIRONMENT_BUSY", s.sendRequest(409, "POST", totalTestsPath, "")["code"])
	s.sendRequest(200, "GET", totalTestsPath, "")
}

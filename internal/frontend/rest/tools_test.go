package rest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCoverAndFuzz(t *testing.T) {
	s := startTestServer(t, "")
	s.writeNotebook("codes.ipynb", "check", "func check(code int) {\n\tif code == 4711 {\n\t\tpanic(code)\n\t}\n}",
		"fuzz", "func FuzzCheck(f *testing.F) { f.Add(1); f.Fuzz(func(t *testing.T, code int) { check(code) }) }")
	const path = "/codes/cells/fuzz/tests"
	assert.Subset(t, s.sendRequest(200, "POST", path, `{"cover": true}`)["coverage"], object{"percent": 50.0})
	assert.Equal(t, "BAD_REQUEST", s.sendRequest(400, "POST", path, `{"fuzz": ".", "fuzztime": "soon"}`)["code"])
	result := s.sendRequest(200, "POST", path, `{"fuzz": "Check", "fuzztime": "100000x"}`)
	assert.Contains(t, result["tests"].([]any)[0].(object)["output"], "int(4711)")
}

func TestCountShuffleAndFailFast(t *testing.T) {
	s := startTestServer(t, "")
	s.writeNotebook("flags.ipynb", "tests", "func TestPass(t *testing.T) {}\nfunc TestFail(t *testing.T) { t.Fail() }")
	const path = "/flags/cells/tests/tests"
	assert.Subset(t, s.sendRequest(200, "POST", path, `{"count": 3, "shuffle": "7"}`), object{"passed": 3.0, "failed": 3.0})
	assert.Subset(t, s.sendRequest(200, "POST", path, `{"count": 3, "failfast": true}`), object{"passed": 1.0, "failed": 1.0})
	assert.Contains(t, s.sendRequest(400, "POST", path, `{"shuffle": "yes"}`)["message"], "expected on, off or an integer seed")
}

package main

import (
	"os"
	"regexp"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSelectPrograms(t *testing.T) {
	const source = "// run\n\npackage main\n"
	testDir := t.TempDir()
	require.NoError(t, os.CopyFS(testDir, fstest.MapFS{
		"print.go":       {Data: []byte(source)},
		"print.out":      {Data: []byte("text\n")},
		"chan/silent.go": {Data: []byte(source)},
		"fixedbugs/a.go": {Data: []byte(source)},
		"flags.go":       {Data: []byte("// run -gcflags=-l\n\npackage main\n")},
		"platform.go":    {Data: []byte("// run\n\n//go:build aix\n\npackage main\n")},
		"command.go":     {Data: []byte(source + `import "os/exec"`)},
	}))

	programs, err := selectPrograms(testDir, regexp.MustCompile(""))
	require.NoError(t, err)
	assert.Equal(t, []program{{"print.go", source, "text\n"}, {"chan/silent.go", source, ""}}, programs)

	programs, err = selectPrograms(testDir, regexp.MustCompile("^chan/"))
	require.NoError(t, err)
	assert.Len(t, programs, 1)
}

func TestMatchesOutput(t *testing.T) {
	p := program{expected: "a\nb\n"}
	assert.True(t, p.matchesOutput("a\nb\n", mainMarker))
	assert.True(t, p.matchesOutput("b\n", mainMarker+"a\n"), "the order between streams is undefined")
	assert.False(t, p.matchesOutput("b\na\n", mainMarker), "the order within one stream is defined")
	assert.False(t, p.matchesOutput("a\nb\n", ""), "main did not run")
}

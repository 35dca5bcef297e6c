package notebook

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sampleNotebook is a notebook in Jupyter's own formatting, with fields that no schema defines.
const sampleNotebook = `{
 "cells": [
  {
   "attachments": {},
   "cell_type": "markdown",
   "id": "intro",
   "metadata": {},
   "source": [
    "# <Café> & 世界"
   ]
  },
  {
   "cell_type": "code",
   "execution_count": 7,
   "id": "1",
   "metadata": {
    "tags": [
     "parameters"
    ]
   },
   "outputs": [],
   "source": [
    "x := 1\n",
    "x"
   ]
  },
  {
   "cell_type": "code",
   "execution_count": null,
   "id": "empty",
   "metadata": {},
   "outputs": [],
   "source": []
  },
  {
   "cell_type": "raw",
   "id": "raw",
   "metadata": {},
   "source": "======="
  }
 ],
 "metadata": {
  "kernelspec": {
   "display_name": "Go (testcell)",
   "language": "go",
   "name": "go-testcell"
  },
  "plugin": {
   "big": 12345678901234567890,
   "exact": 1.0
  }
 },
 "nbformat": 4,
 "nbformat_minor": 5
}
`

func writeSample(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "my café.ipynb")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func readSample(t *testing.T, text string) *Notebook {
	n, err := Read(writeSample(t, text))
	require.NoError(t, err)
	return n
}

func readFileText(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func writeAndRead(t *testing.T, n *Notebook) string {
	require.NoError(t, n.Write(n.Path))
	return readFileText(t, n.Path)
}

func TestReadAcceptsEncodingVariants(t *testing.T) {
	const list = "[\n    \"x := 1\\n\",\n    \"x\"\n   ]"
	require.Contains(t, sampleNotebook, list)
	forms := map[string]string{
		"clean":              sampleNotebook,
		"a byte-order mark":  "\uFEFF" + sampleNotebook,
		"CRLF in the file":   strings.ReplaceAll(sampleNotebook, "\n", "\r\n"),
		"CRLF in the source": strings.ReplaceAll(sampleNotebook, `\n`, `\r\n`),
		"a string as source": strings.Replace(sampleNotebook, list, `"x := 1\nx"`, 1),
		"escaped accents":    strings.Replace(sampleNotebook, "é", `\u00e9`, 1),
	}
	for minor := range 6 {
		text := regexp.MustCompile(`"id": .*`).ReplaceAllString(sampleNotebook, "")
		forms[fmt.Sprintf("4.%d without ids", minor)] = strings.Replace(text, `minor": 5`, fmt.Sprint(`minor": `, minor), 1)
	}
	for name, text := range forms {
		n := readSample(t, text)
		var cells []string
		for _, c := range n.Cells {
			cells = append(cells, fmt.Sprintf("%d %s %v %s", c.Position, c.Type, c.Tags, c.Source))
		}
		assert.Equal(t, []string{"1 markdown [] # <Café> & 世界", "2 code [parameters] x := 1\nx", "3 code [] ", "4 raw [] ======="}, cells, name)
		assert.Equal(t, "go", n.Language, name)
	}
}

func TestLanguage(t *testing.T) {
	for metadata, expected := range map[string]string{
		`{}`: "",
		`{"kernelspec":{"name":"gonb","language":"Go"}}`:                     "go",
		`{"kernelspec":{"name":"go-testcell"}}`:                              "go",
		`{"kernelspec":{"name":"gophernotes"}}`:                              "go",
		`{"kernelspec":{"name":"python3"}}`:                                  "python3",
		`{"kernelspec":{"name":"google-cloud"}}`:                             "google-cloud",
		`{"kernelspec":{"name":"go-env"},"language_info":{"name":"python"}}`: "python",
		`{"kernelspec":{"language":"R"},"language_info":{"name":"go"}}`:      "r",
	} {
		assert.Equal(t, expected, readSample(t, `{"nbformat":4,"cells":[],"metadata":`+metadata+`}`).Language, metadata)
	}
}

func TestErrorsNameFileAndCause(t *testing.T) {
	conflict := strings.Replace(sampleNotebook, `   "id": "intro",`, "<<<<<<< HEAD\n\"id\": \"a\",\n=======\n\"id\": \"b\",\n>>>>>>> theirs", 1)
	for text, expected := range map[string]string{
		conflict: ":6: an unresolved merge conflict",
		strings.ReplaceAll(conflict, "\n", "\r\n"):                ":6: an unresolved merge conflict",
		strings.Replace(sampleNotebook, `"intro",`, `"intro"`, 1): ":7: invalid JSON",
		strings.Replace(sampleNotebook, "é", "\xe9", 1):           ":9: not UTF-8",
		"\xff\xfe{\x00}\x00":                                      ":1: not UTF-8",
		"{\n \"cells\": [":                                        ":2: invalid JSON: unexpected end",
		"{}\n{}":                                                  ":2: invalid JSON",
		"":                                                        ":1: the file is empty",
		strings.Repeat("[", 100_000):                              ":1: invalid JSON",
		"null":                                                    ": not a notebook",
		"[1]":                                                     ": not a notebook",
		`{"nbformat":3,"worksheets":[]}`:                          ": nbformat 3 is not supported",
		`{"nbformat":4}`:                                          ": it has no list of cells",
		`{"nbformat":4,"cells":[null]}`:                           ": cell 1 needs",
		`{"nbformat":4,"cells":[{"cell_type":"code","source":[1]}]}`: ": cell 1 needs",
	} {
		path := writeSample(t, text)
		_, err := Read(path)
		assert.ErrorContains(t, err, path+expected)
	}
	path := writeSample(t, "")
	require.NoError(t, os.Truncate(path, MaxSize+1))
	_, err := Read(path)
	assert.EqualError(t, err, path+": a notebook may have at most 256 MiB")
	_, err = Read(path + "x")
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestSelect(t *testing.T) {
	n := readSample(t, strings.Replace(sampleNotebook, `"id": "raw"`, `"id": "intro"`, 1))
	for name, position := range map[string]int{"intro": 1, "1": 2, "3": 3, "4": 4} {
		cell, err := n.Select(name)
		require.NoError(t, err)
		assert.Equal(t, position, cell.Position, name)
	}
	for _, name := range []string{"", "0", "5", "-1", "Intro"} {
		_, err := n.Select(name)
		assert.ErrorContains(t, err, "a position from 1 to 4")
	}
}

func TestFind(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"a b.ipynb", "notes.txt", "._a.ipynb", ".ipynb_checkpoints/a.ipynb", "été/B.IPYNB", "été/.ipynb_checkpoints/b.ipynb"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, nil, 0o600))
	}
	for paths, expected := range map[string]string{
		".":                          "a b.ipynb,été/B.IPYNB",
		"./...":                      "a b.ipynb,été/B.IPYNB",
		"été/...,./été/B.IPYNB,été/": "été/B.IPYNB",
		".ipynb_checkpoints/a.ipynb": ".ipynb_checkpoints/a.ipynb",
	} {
		found, err := Find(strings.Split(paths, ",")...)
		require.NoError(t, err)
		assert.Equal(t, expected, filepath.ToSlash(strings.Join(found, ",")))
	}
	_, err := Find("missing/...")
	assert.ErrorContains(t, err, "missing")
}

func TestWriteKeepsEveryByte(t *testing.T) {
	assert.Equal(t, sampleNotebook, writeAndRead(t, readSample(t, sampleNotebook)))
}

func TestWriteMakesIDsValid(t *testing.T) {
	for _, c := range []struct {
		minor, expectedMinor int
		ids, expected        []any
	}{
		{4, 4, []any{nil, nil}, []any{nil, nil}},
		{5, 5, []any{nil, nil}, []any{"cell-1", "cell-2"}},
		{2, 5, []any{"pasted", nil}, []any{"pasted", "cell-2"}},
		{5, 5, []any{nil, "cell-1"}, []any{"cell-1-2", "cell-1"}},
		{5, 5, []any{"a", "a", "../b", 7}, []any{"a", "cell-2", "cell-3", "cell-4"}},
	} {
		build := func(minor int, ids []any) string {
			cells := []object{}
			for i, id := range ids {
				cells = append(cells, object{"cell_type": "raw", "source": "", "metadata": object{}})
				if id != nil {
					cells[i]["id"] = id
				}
			}
			data, err := json.Marshal(object{"nbformat": 4, "nbformat_minor": minor, "metadata": object{}, "cells": cells})
			require.NoError(t, err)
			return string(data)
		}
		assert.JSONEq(t, build(c.expectedMinor, c.expected), writeAndRead(t, readSample(t, build(c.minor, c.ids))))
	}
}

func TestWriteSuppliesRequiredFields(t *testing.T) {
	n := readSample(t, `{"nbformat": 4, "metadata": {"kernelspec": {"name": "go"}}, "cells": [
		{"cell_type": "code", "source": "1"}, {"cell_type": "markdown", "source": "", "outputs": [], "execution_count": null}]}`)
	assert.JSONEq(t, `{"nbformat": 4, "nbformat_minor": 0, "metadata": {"kernelspec": {"name": "go", "display_name": "go"}}, "cells": [
		{"cell_type": "code", "source": "1", "metadata": {}, "outputs": [], "execution_count": null},
		{"cell_type": "markdown", "source": "", "metadata": {}}]}`, writeAndRead(t, n))
}

func TestWriteKeepsLinkAndMode(t *testing.T) {
	path := writeSample(t, "old")
	link := filepath.Join(filepath.Dir(path), "link.ipynb")
	require.NoError(t, os.Symlink(path, link))
	require.NoError(t, readSample(t, sampleNotebook).Write(link))
	assert.Equal(t, sampleNotebook, readFileText(t, path))
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, entries, 2)
}

func TestFailedWriteLosesNothing(t *testing.T) {
	n := readSample(t, sampleNotebook)
	missing := filepath.Join(t.TempDir(), "missing", "out.ipynb")
	assert.EqualError(t, n.Write(missing), "writing "+missing+": no such file or directory")
	assert.ErrorContains(t, n.Write(t.TempDir()), "is a directory")
	n.fields["unencodable"] = func() {}
	assert.ErrorContains(t, n.Write(n.Path), n.Path)
	assert.Equal(t, sampleNotebook, readFileText(t, n.Path))
}

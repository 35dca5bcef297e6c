package testrunner

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gotestcell/internal/output"
)

func TestDecodeIsIndependentOfChunkSize(t *testing.T) {
	const stream = "\x16=== RUN   TestA\n\x16=== ATTR  TestA issue 12 b\n" +
		"    In[1]:2: \x1b\x1b[31m \x1b\x16 \x1b\x0f\n\x1b[0mraw" +
		"\x0f    In[1]:3: first\n\x16=== RUN   TestA/sub\n    In[1]:9: log\n\x16--- PASS: TestA/sub (0.00s)\n" +
		"\x16=== NAME  TestA\n        second\x0e\n    In[1]:4: after\n\x16--- FAIL: TestA (0.00s)\n\x16FAIL\n"
	for chunkSize := 1; chunkSize <= len(stream); chunkSize++ {
		decoder := newTranscript("TestA", false)
		for chunk := range slices.Chunk([]byte(stream), chunkSize) {
			decoder.Stream(output.Stdout, string(chunk))
		}
		test := decoder.root.buildTest(Position{"In[1]", 1}, nil)
		require.Equal(t, "In[1]:2: \x1b[31m \x16 \x0f\n\x1b[0mraw\nIn[1]:3: first\n    second\nIn[1]:4: after\n", test.Output)
		require.Equal(t, []string{"In[1]:3: first\n    second\n"}, test.Errors)
		require.Equal(t, "In[1]:3: first\n    second", test.Message)
		require.Equal(t, Position{"In[1]", 3}, test.Position)
		require.Equal(t, []Attribute{{"issue", "12 b"}}, test.Attributes)
		require.Empty(t, test.Subtests[0].Errors)
	}
}

func TestErrorInTruncatedOutputKeepsItsPosition(t *testing.T) {
	logs := strings.Repeat("    In[1]:2: log\n", maxStoredBytes)
	decoder := newTranscript("TestA", false)
	decoder.Stream(output.Stdout, logs+"\x0f    In[1]:3: bad\x0e\n"+logs)
	test := decoder.root.buildTest(Position{"In[1]", 1}, nil)
	assert.Equal(t, Position{"In[1]", 3}, test.Position)
	assert.Equal(t, "In[1]:3: bad", test.Message)
}

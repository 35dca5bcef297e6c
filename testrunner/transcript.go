package testrunner

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gotestcell/internal/output"
)

const (
	// maxStoredBytes limits the stored output of one test, and maxComparedBytes the compared output of an example, in
	// bytes.
	maxStoredBytes   = 64 << 10
	maxComparedBytes = 16 << 20
)

// transcript is a sink that groups the output of one top-level test by subtest. It forwards displays
// unchanged.
type transcript struct {
	output.Sink
	// isUnframed is true if the output has no test2json markers, so that standard output is collected in stdout.
	isUnframed bool
	// unrestored lists the variables that were not rolled back, whose changes are visible to the next test.
	unrestored string

	mu            sync.Mutex
	stdout        strings.Builder
	partial       string
	root, current *entry
	entries       map[string]*entry
}

// entry is a test or subtest in a transcript.
type entry struct {
	Test
	text     []byte
	subtests []*entry
	// errors are the messages of t.Error and t.Fatal, which are also in text. The last one is
	// incomplete while inError is true. errorByteCount limits their total size.
	errors         [][]byte
	inError        bool
	errorByteCount int
}

func newTranscript(name string, isUnframed bool) *transcript {
	root := &entry{Test: Test{Name: name}}
	return &transcript{isUnframed: isUnframed, root: root, current: root, entries: map[string]*entry{name: root}}
}

func (t *transcript) Stream(name, text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case name != output.Stdout:
		t.current.write(text)
	case t.isUnframed && t.stdout.Len() < maxComparedBytes:
		t.stdout.WriteString(text)
	case !t.isUnframed:
		t.decodeStdout(t.partial + text)
	}
}

// getOrAddEntry returns the entry of name. A new entry becomes a subtest of the entry whose name is the longest
// prefix of name.
func (t *transcript) getOrAddEntry(name string) *entry {
	if !strings.HasPrefix(name, t.root.Name+"/") {
		return t.root
	}
	for parent := name; t.entries[name] == nil; {
		parent = parent[:strings.LastIndexByte(parent, '/')]
		if parentEntry := t.entries[parent]; parentEntry != nil {
			t.entries[name] = &entry{Test: Test{Name: name}}
			parentEntry.subtests = append(parentEntry.subtests, t.entries[name])
		}
	}
	return t.entries[name]
}

func (e *entry) write(text string) {
	e.text = append(e.text, text...)
	if len(e.text) > 4*maxStoredBytes {
		e.text = append(e.text[:maxStoredBytes], e.text[len(e.text)-maxStoredBytes:]...)
	}
}

// truncateMiddle removes the middle of text if it is longer than maxStoredBytes bytes.
func truncateMiddle(text string) string {
	if len(text) > maxStoredBytes {
		text = fmt.Sprintf("%s\n… (only the first and last %d KiB are kept) …\n%s", text[:maxStoredBytes/2], maxStoredBytes>>11, text[len(text)-maxStoredBytes/2:])
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

var (
	logIndentPattern = regexp.MustCompile(`(?m)^    `)
	// harnessFramePattern matches the harness's frames in testify's stack traces.
	harnessFramePattern = regexp.MustCompile(`(?m)^[ \t]+(Error Trace:\t|(Error Trace:\t)?\S*(/internal/worker/testhost/|/internal/worker/taskgroup/|reflect/value\.go)\S*:\d+)\n`)
	logPositionPattern  = regexp.MustCompile(`(?m)^(In\[\d+\]|` + testsDirectory + `/.*?_test\.go):(\d+): `)
)

// formatLog removes the harness's frames and package testing's indentation from logged text.
func formatLog(text []byte) string {
	return indentLines(logIndentPattern.ReplaceAllString(harnessFramePattern.ReplaceAllString(truncateMiddle(string(text)), ""), ""), "")
}

// buildTest returns the test and its subtests. A test with no outcome was aborted. benchmarkSource has
// the lines of the source that declares a benchmark, and is nil for any other test.
func (e *entry) buildTest(declared Position, benchmarkSource []string) Test {
	test := e.Test
	logged := formatLog(e.text)
	test.Output = logged + test.Message
	if test.Outcome == "" || test.Message != "" {
		test.Outcome = Failed
	}
	var subtestFailure *Position
	for _, subtest := range e.subtests {
		result := subtest.buildTest(declared, benchmarkSource)
		test.Subtests = append(test.Subtests, result)
		if result.Outcome == Failed && subtestFailure == nil {
			test.Outcome = Failed
			subtestFailure = &result.Position
		}
	}
	for _, message := range e.errors {
		test.Errors = append(test.Errors, formatLog(message))
	}
	errorText := truncateMiddle(strings.Join(test.Errors, ""))

	// The position is that of a fault, or else of the first error. A skip message and a benchmark's
	// error have no marker, and are usually the last line logged.
	firstError := logPositionPattern.FindStringSubmatch(errorText)
	unmarked := slices.DeleteFunc(logPositionPattern.FindAllStringSubmatch(logged, -1), func(match []string) bool {
		position := parsePosition(match)
		return position.Source == declared.Source && position.Line > 0 && position.Line <= len(benchmarkSource) && isLogOnlyLine(benchmarkSource[position.Line-1])
	})
	switch {
	case test.Position.Line > 0:
	case test.Outcome == Failed && firstError != nil:
		test.Position = parsePosition(firstError)
	case subtestFailure != nil:
		test.Position = *subtestFailure
	case (test.Outcome == Skipped || benchmarkSource != nil) && len(unmarked) > 0:
		test.Position = parsePosition(unmarked[len(unmarked)-1])
	default:
		test.Position = declared
	}

	switch {
	case test.Message != "" || test.Outcome == Passed:
	case errorText != "":
		test.Message = errorText
	case subtestFailure == nil:
		test.Message = logged
	}
	test.Message = strings.TrimRight(test.Message, "\n")
	return test
}

var (
	logCall     = regexp.MustCompile(`\.Logf?\(`)
	failureCall = regexp.MustCompile(`\.(Error|Fatal|Fail|Skip)|assert|require`)
)

// isLogOnlyLine reports whether a source line logs without failing the benchmark.
func isLogOnlyLine(line string) bool {
	return logCall.MatchString(line) && !failureCall.MatchString(line)
}

// parsePosition reads a match whose groups are a source and a line.
func parsePosition(match []string) Position {
	line, _ := strconv.Atoi(match[2])
	return Position{Source: match[1], Line: line}
}

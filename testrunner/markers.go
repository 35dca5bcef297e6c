package testrunner

import (
	"regexp"
	"strconv"
	"strings"
)

// The markers that package testing prints under -test.v=test2json; see cmd/internal/test2json.
const (
	// frameMarker starts a framing line, such as "=== RUN".
	frameMarker = "\x16"
	// errorBeginMarker and errorEndMarker enclose the message of t.Error or t.Fatal.
	errorBeginMarker = "\x0f"
	errorEndMarker   = "\x0e"
	// escapeMarker precedes each marker byte in logged text.
	escapeMarker = "\x1b"

	allMarkers = frameMarker + errorBeginMarker + errorEndMarker + escapeMarker
)

// decodeStdout appends standard output to the entries, without its markers. A framing line or an escape
// sequence that is incomplete at the end of text stays in t.partial.
func (t *transcript) decodeStdout(text string) {
	t.partial = ""
	for {
		index := strings.IndexAny(text, allMarkers)
		if index < 0 {
			t.current.writeStdout(text)
			return
		}
		t.current.writeStdout(text[:index])
		marker := text[index : index+1]
		text = text[index+1:]
		switch marker {
		case errorBeginMarker:
			t.current.beginError()
		case errorEndMarker:
			t.current.inError = false
		case escapeMarker:
			if text == "" {
				t.partial = marker
				return
			}
			// Package testing does not escape what a test prints directly, so an ESC before any
			// other byte is text, as in an ANSI color sequence.
			if strings.Contains(allMarkers, text[:1]) {
				marker = text[:1]
				text = text[1:]
			}
			t.current.writeStdout(marker)
		case frameMarker:
			line, rest, complete := strings.Cut(text, "\n")
			if !complete && len(text) < maxStoredBytes {
				t.partial = marker + text
				return
			}
			t.applyFrame(line)
			text = rest
		}
	}
}

var (
	switchLine       = regexp.MustCompile(`^=== (?:RUN|PAUSE|CONT|NAME) +(\S*)$`)
	attributeLine    = regexp.MustCompile(`^=== ATTR  (\S+) (\S*) (.*)$`)
	artifactsLine    = regexp.MustCompile(`^=== ARTIFACTS (\S+) (.*)$`)
	resultLine       = regexp.MustCompile(`^--- (PASS|FAIL|SKIP): (\S+) \(([\d.]+)s\)$`)
	outcomesByStatus = map[string]Outcome{"PASS": Passed, "FAIL": Failed, "SKIP": Skipped}
)

// applyFrame records a framing line. The output after it belongs to the test that it names.
func (t *transcript) applyFrame(line string) {
	if match := switchLine.FindStringSubmatch(line); match != nil {
		t.current = t.getOrAddEntry(match[1])
	} else if match := attributeLine.FindStringSubmatch(line); match != nil {
		t.current = t.getOrAddEntry(match[1])
		t.current.Attributes = append(t.current.Attributes, Attribute{Key: match[2], Value: match[3]})
	} else if match := artifactsLine.FindStringSubmatch(line); match != nil {
		t.current = t.getOrAddEntry(match[1])
		t.current.ArtifactDir = match[2]
	} else if match := resultLine.FindStringSubmatch(line); match != nil {
		t.current = t.getOrAddEntry(match[2])
		t.current.Outcome = outcomesByStatus[match[1]]
		t.current.Duration, _ = strconv.ParseFloat(match[3], 64)
	} else if line != "PASS" && line != "FAIL" {
		t.current.write(line + "\n")
	}
}

// beginError starts an error message, on a new line.
func (e *entry) beginError() {
	if len(e.text) > 0 && e.text[len(e.text)-1] != '\n' {
		e.write("\n")
	}
	e.inError = e.errorByteCount < 4*maxStoredBytes
	if e.inError {
		e.errors = append(e.errors, nil)
		e.errorByteCount++
	}
}

// writeStdout appends text to the output, and to the error message that is open.
func (e *entry) writeStdout(text string) {
	e.write(text)
	if e.inError && e.errorByteCount < 4*maxStoredBytes {
		last := len(e.errors) - 1
		e.errors[last] = append(e.errors[last], text...)
		e.errorByteCount += len(text)
	}
}

var benchmarkFailure = regexp.MustCompile(`(?m)(?:^|\t)--- FAIL: (\S+)\n((?:    .*\n)*)`)

// addBenchmarkFailures records the logs of the failed benchmarks in stdout. Benchmarks run without
// -test.v, which would change their output, so the logs have no markers.
func (t *transcript) addBenchmarkFailures(stdout string) {
	for _, match := range benchmarkFailure.FindAllStringSubmatch(stdout, -1) {
		t.getOrAddEntry(match[1]).write(match[2])
	}
}

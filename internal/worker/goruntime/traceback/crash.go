package traceback

import (
	"regexp"
	"strings"
)

var (
	crashStartPattern  = regexp.MustCompile(`(?m)^(?:fatal error: |panic: |runtime: |unexpected fault address |SIG[A-Z]+: )`)
	runtimeTextPattern = regexp.MustCompile(`(?m)goroutine stack exceeds|^(?:fatal error|runtime): .*out of memory|^goroutine \d+ gp=`)
	crashCausePattern  = regexp.MustCompile(`(?m)^(?:fatal error: |panic: |SIG[A-Z]+: ).*`)
)

// FindCrashStart returns the index of the first line of text that may start a crash report, or -1.
func FindCrashStart(text string) int {
	match := crashStartPattern.FindStringIndex(text)
	if match == nil {
		return -1
	}
	return match[0]
}

// HasRuntimeText reports whether text has a part of a crash report that a program is unlikely to
// print itself.
func HasRuntimeText(text string) bool { return runtimeTextPattern.MatchString(text) }

// ParseCrash returns the line that names the fatal error in report, and the frames of the running
// goroutine. The cause is empty if report is not a crash report.
func ParseCrash(report string) (cause string, frames []Frame) {
	cause = crashCausePattern.FindString(report)
	if cause == "" || !strings.Contains(report, "\ngoroutine ") {
		return "", nil
	}
	for _, goroutine := range ParseGoroutines(report) {
		if strings.HasPrefix(goroutine.State, "running") {
			return cause, goroutine.ParseFrames()
		}
	}
	return cause, nil
}

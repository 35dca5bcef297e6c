// Package traceback parses the stack traces and fatal error reports that Go's runtime prints.
// It has no linknames, so the kernel process can import it.
package traceback

import (
	"net/url"
	"regexp"
	"runtime"
	"strconv"
	"strings"
)

// Goroutine is one goroutine of a traceback.
type Goroutine struct {
	ID    uint64
	State string // the header's text in brackets, such as "chan receive, 2 minutes"
	Stack string // the lines below the header
}

// Frame is one call in a stack.
type Frame struct {
	Function, File string
	Line           int
}

var (
	// The runtime may print addresses before the state, and profiler labels after it.
	goroutinePattern = regexp.MustCompile(`(?m)^goroutine (\d+) [^\[\n]*\[([^\]\n]*)\].*\n?`)
	framePattern     = regexp.MustCompile(`(?m)^(\S+)\(.*\)\n\t(.+?):(\d+)`)
	exitPattern      = regexp.MustCompile(`\nos\.Exit\((0x[0-9a-f]+)`)

	blockedPattern = regexp.MustCompile(`^(?:chan |select|sync\.|coroutine)`)
	waitingPattern = regexp.MustCompile(`^(?:sleep|IO wait|syscall|semacquire)`)
)

// ParseGoroutines returns the goroutines in text, in order.
func ParseGoroutines(text string) []Goroutine {
	var goroutines []Goroutine
	for block := range strings.SplitSeq(text, "\n\n") {
		match := goroutinePattern.FindStringSubmatchIndex(block)
		if match == nil {
			continue
		}
		id, _ := strconv.ParseUint(block[match[2]:match[3]], 10, 64) // the pattern matches digits only
		goroutines = append(goroutines, Goroutine{ID: id, State: block[match[4]:match[5]], Stack: block[match[1]:]})
	}
	return goroutines
}

// DumpGoroutines stops the world and returns all goroutines. The result is complete if their
// tracebacks are shorter than maxBytes.
func DumpGoroutines(maxBytes int) (goroutines []Goroutine, complete bool) {
	for size := min(64<<10, maxBytes); ; size = min(8*size, maxBytes) {
		buffer := make([]byte, size)
		length := runtime.Stack(buffer, true)
		if length < size || size == maxBytes {
			return ParseGoroutines(string(buffer[:length])), length < size
		}
	}
}

// GetGoroutineID returns the id of the calling goroutine, or 0 if the header cannot be parsed.
func GetGoroutineID() uint64 {
	var buffer [64]byte
	header := string(buffer[:runtime.Stack(buffer[:], false)])
	digits, _, _ := strings.Cut(strings.TrimPrefix(header, "goroutine "), " ")
	id, _ := strconv.ParseUint(digits, 10, 64)
	return id
}

// IsBlocked reports whether g waits on a channel, a lock or a coroutine.
func (g Goroutine) IsBlocked() bool { return blockedPattern.MatchString(g.State) }

// IsWaiting reports whether g is blocked, sleeps, or waits for the operating system.
func (g Goroutine) IsWaiting() bool { return g.IsBlocked() || waitingPattern.MatchString(g.State) }

// HasMethodCall reports whether the stack has a call of method, such as "taskgroup.(*Group).Run",
// whose receiver is at address.
func (g Goroutine) HasMethodCall(method string, address uintptr) bool {
	return strings.Contains(g.Stack, method+"(0x"+strconv.FormatUint(uint64(address), 16))
}

// ParseFrames returns the calls in the stack, innermost first.
func (g Goroutine) ParseFrames() []Frame {
	var frames []Frame
	for _, match := range framePattern.FindAllStringSubmatch(g.Stack, -1) {
		line, _ := strconv.Atoi(match[3]) // the pattern matches digits only
		frames = append(frames, Frame{Function: match[1], File: match[2], Line: line})
	}
	return frames
}

// ParseExitStatus returns the argument of the innermost os.Exit call in stack.
func ParseExitStatus(stack string) (status int, found bool) {
	match := exitPattern.FindStringSubmatch(stack)
	if match == nil {
		return 0, false
	}
	word, err := strconv.ParseUint(match[1], 0, 64)
	return int(word), err == nil
}

// GetPackagePath returns the import path in the name of a function, such as "m/p.(*T[...]).Get".
func GetPackagePath(functionName string) string {
	qualified, _, _ := strings.Cut(functionName, "[")
	start := strings.LastIndex(qualified, "/") + 1
	packageName, _, _ := strings.Cut(qualified[start:], ".")
	path, _ := url.PathUnescape(qualified[:start] + packageName) // the linker's escapes are valid
	return path
}

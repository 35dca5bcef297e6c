package kernel

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// historySession is the session number of every entry: the kernel stores no earlier sessions.
const historySession = 1

type historyEntry struct {
	line   int
	input  string
	output *string
}

// inputHistory holds the cells that were run with store_history. Its length is the execution count.
type inputHistory struct {
	mu      sync.Mutex
	entries []historyEntry // guarded by mu
}

func (h *inputHistory) count() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.entries)
}

func (h *inputHistory) add(input string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.entries = append(h.entries, historyEntry{line: len(h.entries) + 1, input: input})
}

func (h *inputHistory) setOutput(line int, text string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.entries[line-1].output = &text
}

func (h *inputHistory) listEntries() []historyEntry {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.entries)
}

type historyRequest struct {
	Access               string `json:"hist_access_type"`
	Output, Unique       bool
	Session, Start, Stop int
	N                    *int
	Pattern              string
}

func (s *Server) handleHistory(_ context.Context, r *request) (object, error) {
	var params historyRequest
	if err := r.decode(&params); err != nil {
		return nil, err
	}
	entries, err := params.selectEntries(s.history.listEntries())
	rows := [][]any{}
	for _, entry := range entries {
		var cell any = entry.input
		if params.Output {
			cell = []any{entry.input, entry.output}
		}
		rows = append(rows, []any{historySession, entry.line, cell})
	}
	return object{"history": rows}, err
}

func (h historyRequest) selectEntries(entries []historyEntry) ([]historyEntry, error) {
	switch h.Access {
	case "tail":
		return h.takeLastN(entries), nil
	case "range":
		isCurrentSession := h.Session == 0 || h.Session == historySession
		return slices.DeleteFunc(entries, func(e historyEntry) bool {
			return !isCurrentSession || e.line < h.Start || (h.Stop > 0 && e.line >= h.Stop)
		}), nil
	case "search":
		pattern, err := compileGlob(cmp.Or(h.Pattern, "*"))
		if err != nil {
			return nil, fmt.Errorf("invalid history pattern %q: %w", h.Pattern, err)
		}
		lastLine := map[string]int{}
		for _, e := range entries {
			lastLine[e.input] = e.line
		}
		return h.takeLastN(slices.DeleteFunc(entries, func(e historyEntry) bool {
			return (h.Unique && lastLine[e.input] != e.line) || !pattern.MatchString(e.input)
		})), nil
	}
	return nil, fmt.Errorf("unknown hist_access_type %q: use tail, range or search", h.Access)
}

func (h historyRequest) takeLastN(entries []historyEntry) []historyEntry {
	if h.N == nil || *h.N < 0 || *h.N > len(entries) {
		return entries
	}
	return entries[len(entries)-*h.N:]
}

// compileGlob supports the protocol's two wildcards, * and ?. Unlike in path.Match, they match
// slashes, and brackets are literal, since code is full of both.
func compileGlob(glob string) (*regexp.Regexp, error) {
	wildcards := strings.NewReplacer(`\\`, `\\`, `\*`, ".*", `\?`, ".")
	return regexp.Compile("(?s)^" + wildcards.Replace(regexp.QuoteMeta(glob)) + "$")
}

// AddToHistory records code that a comm target runs, and returns its execution count.
func (s *Server) AddToHistory(code string) int {
	s.history.add(code)
	return s.history.count()
}

package console

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	historyVersion = 1
	// maxHistoryEntries is the maximum number of entries that are loaded from the file.
	maxHistoryEntries = 10_000
)

// historyEntry is a line of the history file. Consoles only ever append, so several can share the file.
type historyEntry struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Code    string    `json:"code"`
}

// cellHistory implements readline.History. If path is empty, it is kept in memory only.
type cellHistory struct {
	path  string
	cells []string
	// lacksFinalNewline is true if the file's last line has no newline.
	lacksFinalNewline bool
}

func getHistoryPath() (string, error) {
	if path := os.Getenv("GOTESTCELL_HISTORY"); path == "off" {
		return "", nil
	} else if path != "" {
		return path, nil
	}
	stateDir := os.Getenv("XDG_STATE_HOME")
	if stateDir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		stateDir = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(stateDir, "gotestcell", "history.jsonl"), nil
}

// openHistory returns a usable history even with an error. It skips corrupt lines, and entries of other
// versions.
func openHistory() (*cellHistory, error) {
	path, err := getHistoryPath()
	if path == "" {
		return &cellHistory{}, err
	}
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return &cellHistory{}, err
	}
	h := &cellHistory{path: path, lacksFinalNewline: len(text) > 0 && !bytes.HasSuffix(text, []byte("\n"))}
	lines := bytes.Split(bytes.TrimPrefix(text, []byte("\uFEFF")), []byte("\n"))
	for _, line := range lines[max(len(lines)-1-maxHistoryEntries, 0):] {
		var e historyEntry
		if json.Unmarshal(line, &e) == nil && e.Version == historyVersion {
			h.cells = append(h.cells, e.Code)
		}
	}
	return h, nil
}

func (h *cellHistory) Write(code string) (int, error) {
	h.cells = append(h.cells, code)
	if h.path == "" {
		return len(h.cells), nil
	}
	err := h.appendEntry(code)
	if err != nil {
		fmt.Fprintf(os.Stderr, "History is not being saved: %v\r\n", err)
		h.path = ""
	}
	return len(h.cells), err
}

func (h *cellHistory) appendEntry(code string) error {
	line, err := json.Marshal(historyEntry{Version: historyVersion, Time: time.Now().UTC().Truncate(time.Second), Code: code})
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(h.path), 0o700)); err != nil {
		return err
	}
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if h.lacksFinalNewline {
		line = append([]byte("\n"), line...)
		h.lacksFinalNewline = false
	}
	_, err = file.Write(append(line, '\n'))
	return errors.Join(err, file.Close())
}

func (h *cellHistory) GetLine(i int) (string, error) {
	if i < 0 || i >= len(h.cells) {
		return "", fmt.Errorf("the history has no entry %d", i)
	}
	return h.cells[i], nil
}

func (h *cellHistory) Len() int  { return len(h.cells) }
func (h *cellHistory) Dump() any { return h.cells }

package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/reeflective/readline"
	"github.com/reeflective/readline/inputrc"

	"gotestcell/internal/analysis/complete"
	"gotestcell/internal/shell"
)

// editor extends the line editor with multiline cells.
type editor struct {
	*readline.Shell
	getCompletions func(code string, cursor int) complete.Completions
	// indent is the indentation of the line that Enter has just inserted.
	indent string
	// loadedText is the initial text of the next prompt.
	loadedText string
	draft      draftCompiler
}

// insertLoadedKeys is the key sequence that inserts loadedText, because the editor's line cannot be set before
// Readline starts.
var insertLoadedKeys = inputrc.Unescape(`\C-x\C-l`)

func (c *console) runInteractive(ctx context.Context) error {
	e := c.newEditor(ctx)
	for {
		fmt.Println()
		release := c.screen.bufferOutput(func(buffered string) { e.Hint.SetTransient(getLastLines(buffered)) })
		code, err := e.Readline()
		e.draft.setCode("")
		release()
		e.Hint.ClearTransient()
		switch {
		case errors.Is(err, readline.ErrInterrupt):
		case errors.Is(err, io.EOF) || (err == nil && c.shell.IsExitCommand(code)):
			return nil
		case err != nil:
			return err
		case strings.TrimSpace(code) != "":
			c.executeCell(ctx, shell.Request{Code: code, Replace: func(text string) { e.loadedText = text }})
			if e.loadedText != "" {
				e.Keys.Feed(true, []rune(insertLoadedKeys)...)
			}
		}
	}
}

func getLastLines(text string) string {
	const maxLines = 5
	lines := strings.Split(strings.TrimRight(strings.ToValidUTF8(text[max(len(text)-1000, 0):], ""), "\n"), "\n")
	return strings.Join(lines[max(len(lines)-maxLines, 0):], "\r\n")
}

func (c *console) formatPrompt() string { return fmt.Sprintf("In [%d]:", c.executionCount+1) }

// renderCell returns cell with syntax highlighting, and a continuation prompt on each line after the first.
func (c *console) renderCell(cell []rune) string {
	const (
		// The editor does not clear the end of a colored line, and assumes that a full row has wrapped.
		endLine = " \x1b[K\n\r"
		// It also clears the row below the cell, which is the cell's own last one unless there is a spare.
		spareRow = "\x1bD\x1b[A"
	)
	continuationPrompt := c.screen.colorizeText(green, fmt.Sprintf("%*s", len(c.formatPrompt()), "...:"))
	return strings.ReplaceAll(c.screen.highlightCode(string(cell)), "\n", endLine+continuationPrompt+" ") + spareRow
}

func (c *console) newEditor(ctx context.Context) *editor {
	e := &editor{Shell: readline.NewShell(inputrc.WithApp("gotestcell"))}
	for name, value := range map[string]any{
		"enable-bracketed-paste": true, "completion-ignore-case": true, "comment-begin": "\x00",
		"convert-meta": false, "input-meta": true, "output-meta": true, "history-size": -1,
		"multiline-column": false, // it would overwrite the start of a wrapped line
		// The editor discards the keys that arrive in the same read as the terminal's reply to the probe.
		"cursor-position-probe": false,
	} {
		_ = e.Config.Set(name, value) // it cannot fail
	}
	e.Prompt.Primary(func() string { return c.screen.colorizeText(green, c.formatPrompt()) + " " })
	e.draft.compile = c.shell.CompileDraft
	e.SyntaxHighlighter = func(cell []rune) string { // the editor calls it after each change
		e.draft.setCode(string(cell))
		return c.renderCell(cell)
	}
	e.getCompletions = func(code string, cursor int) complete.Completions {
		e.draft.mu.Lock()
		defer e.draft.mu.Unlock()
		return c.shell.Complete(ctx, code, cursor)
	}
	e.Completer = e.listCompletions
	e.AcceptMultiline = e.shouldAcceptLine
	history, err := openHistory()
	if err != nil {
		fmt.Fprintln(os.Stderr, "History is not being saved:", err)
	}
	e.History.Add("history", history)
	e.extendCommands()
	return e
}

// shouldAcceptLine reports whether Enter executes line: the cell must be complete, and the cursor on its last line.
func (e *editor) shouldAcceptLine(line []rune) bool {
	before := string(line[:e.Cursor().Pos()])
	after := string(line[e.Cursor().Pos():])
	if status, _ := shell.CheckCompleteness(string(line)); status != shell.Incomplete && !strings.Contains(strings.TrimRight(after, " \t\n"), "\n") {
		return true
	}
	_, e.indent = shell.CheckCompleteness(before)
	return false
}

func (e *editor) getTextBeforeCursor() string { return string((*e.Line())[:e.Cursor().Pos()]) }

// getLineBeforeCursor returns the cursor's line up to the cursor.
func (e *editor) getLineBeforeCursor() string {
	before := e.getTextBeforeCursor()
	return before[strings.LastIndexByte(before, '\n')+1:]
}

func (e *editor) insertText(text string) { e.Cursor().InsertAt([]rune(text)...) }

// deleteChars deletes count characters that end offset characters before the cursor.
func (e *editor) deleteChars(count, offset int) {
	position := e.Cursor().Pos()
	e.Line().Cut(position-offset-count, position-offset)
	e.Cursor().Set(position - count)
}

// dedentLine removes one indentation level before a closing bracket or a case, unless the user has changed the
// indentation.
func (e *editor) dedentLine() {
	line := e.getLineBeforeCursor()
	parts := dedentPattern.FindStringSubmatch(line)
	if parts == nil {
		return
	}
	if _, indent := shell.CheckCompleteness(strings.TrimSuffix(e.getTextBeforeCursor(), line)); parts[1] == indent {
		e.deleteChars(len(shell.Indent), utf8.RuneCountInString(parts[2]))
	}
}

func (e *editor) isSearching() bool { return e.Keymap.Local() == "isearch" }

// extendCommands wraps the editor's own commands, so that they keep the user's key bindings.
func (e *editor) extendCommands() {
	commands := maps.Clone(e.Keymap.Commands())
	e.Keymap.Register(map[string]func(){
		"accept-line": func() {
			if strings.HasPrefix(e.History.Last().Action, "menu-complete") {
				return // Enter has accepted the completion
			}
			e.indent = ""
			commands["accept-line"]()
			e.insertText(e.indent)
		},
		"complete": func() {
			if strings.TrimSpace(e.getLineBeforeCursor()) == "" {
				e.insertText(shell.Indent)
			} else if e.insertCommonPrefix() {
				commands["possible-completions"]()
			}
		},
		"self-insert": func() {
			// The editor searches for a regular expression, so metacharacters are escaped.
			if key := string(e.Keys.Caller()); e.isSearching() && regexp.QuoteMeta(key) != key {
				e.insertText(`\`)
			}
			commands["self-insert"]()
			e.dedentLine()
		},
		"backward-delete-char": func() {
			if line := e.getLineBeforeCursor(); e.isSearching() && trailingEscapePattern.MatchString(line) {
				e.deleteChars(1, 1)
			}
			commands["backward-delete-char"]()
		},
		"insert-newline": func() { e.insertText("\n") },
		"insert-loaded": func() {
			e.insertText(e.loadedText)
			e.loadedText = ""
		},
	})
	for _, keymap := range []string{"emacs", "vi-insert"} {
		for keys, command := range map[string]string{
			insertLoadedKeys: "insert-loaded", "\x1b\r": "insert-newline", "\t": "complete",
			"\x1b[A": "up-line-or-history", "\x1b[B": "down-line-or-history",
			"\x1bOA": "up-line-or-history", "\x1bOB": "down-line-or-history",
		} {
			if rest, ok := strings.CutPrefix(keys, "\x1b"); ok {
				// The editor's default binding for the Meta form of the same key would take precedence.
				delete(e.Config.Binds[keymap], string(inputrc.Enmeta(rune(rest[0])))+rest[1:])
			}
			_ = e.Config.Bind(keymap, keys, command, false) // it cannot fail
		}
	}
}

var (
	dedentPattern         = regexp.MustCompile(`^( +)([})\]]|case\b.*:|default:)$`)
	trailingEscapePattern = regexp.MustCompile(`^(\\.|[^\\])*\\.$`)
)

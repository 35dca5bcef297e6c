package console

import (
	"strings"
	"unicode/utf8"

	"github.com/reeflective/readline"
)

// insertCommonPrefix inserts the longest common prefix of the completions, and reports whether there are several.
func (e *editor) insertCommonPrefix() bool {
	before := e.getTextBeforeCursor()
	result := e.getCompletions(string(*e.Line()), len(before))
	if len(result.Matches) == 0 {
		return false
	}
	commonPrefix := []rune(result.Matches[0].Text)
	for _, match := range result.Matches {
		for !strings.HasPrefix(match.Text, string(commonPrefix)) {
			commonPrefix = commonPrefix[:len(commonPrefix)-1]
		}
	}
	if typedCount := utf8.RuneCountInString(before[result.Start:]); len(commonPrefix) >= typedCount {
		e.deleteChars(typedCount, 0)
		e.insertText(string(commonPrefix))
	}
	return len(result.Matches) > 1
}

// listCompletions returns the completions at cursor. The editor infers a prefix if it is empty, and miscounts a
// non-ASCII one, so PREFIX is only the last character.
func (e *editor) listCompletions(line []rune, cursor int) readline.Completions {
	before := string(line[:cursor])
	result := e.getCompletions(string(line), len(before))
	var candidates []readline.Completion
	var names []string
	for _, match := range result.Matches {
		if completedText := before[:result.Start] + match.Text; before != "" && strings.HasPrefix(completedText, before) {
			candidates = append(candidates, readline.Completion{Value: completedText[len(before)-1:], Display: match.Text, Description: match.Signature})
		}
		names = append(names, match.Text)
	}
	if len(candidates) == 0 || line[cursor-1] >= utf8.RuneSelf {
		return readline.CompleteMessage("%s", strings.Join(names, "  "))
	}
	completions := readline.CompleteRaw(candidates).NoSort()
	completions.PREFIX = before[len(before)-1:]
	return completions
}

package wire

import (
	"regexp"
	"sync"
)

var (
	// getReadQueryPattern matches one statement that starts, after any comments, with the keyword of a query.
	getReadQueryPattern = compileOnce(`(?is)^(?:[\s(]|--[^\n]*\n|/\*.*?\*/)*(?:select|with|values|explain|show)\b[^;]*;?\s*$`)
	// getWriteKeywordPattern matches the keywords with which such a statement can still write.
	getWriteKeywordPattern = compileOnce(`(?i)\b(?:into|update|delete|merge|create)\b`)
)

func compileOnce(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// IsReadQuery reports whether text is one SQL statement that only reads, and so leaves a variable that
// HoldsDatabase unchanged.
func IsReadQuery(text string) bool {
	return getReadQueryPattern().MatchString(text) && !getWriteKeywordPattern().MatchString(text)
}

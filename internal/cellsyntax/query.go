package cellsyntax

import "strings"

// Query is a cell of the form name?, ?name or name??.
type Query struct {
	// Subject is an expression or a magic's name. It is empty for a lone question mark.
	Subject string
	// ShowSource is true for two or more question marks.
	ShowSource bool
}

// ParseQuery returns nil if code is not a query.
func ParseQuery(code string) *Query {
	code = strings.TrimSpace(code)
	subject := strings.Trim(code, "?")
	markCount := len(code) - len(subject)
	subject = strings.TrimSpace(subject)
	isMagicLine := strings.HasPrefix(subject, "!") || (strings.HasPrefix(subject, "%") && strings.ContainsAny(subject, " \t"))
	if markCount == 0 || isMagicLine || strings.Contains(subject, "\n") || strings.Contains(subject, "//") {
		return nil
	}
	return &Query{Subject: subject, ShowSource: markCount > 1}
}

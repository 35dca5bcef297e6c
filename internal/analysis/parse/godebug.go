package parse

import (
	"fmt"
	"go/scanner"
	"go/token"
	"strings"
)

const debugDirective = "//go:debug"

// ParseDebugDirectives returns the settings of the //go:debug lines of s, by key.
func (s Source) ParseDebugDirectives() (map[string]string, error) {
	code := s.Code
	if !strings.Contains(code, debugDirective) {
		return nil, nil
	}
	var tokens scanner.Scanner
	tokens.Init(token.NewFileSet().AddFile("", -1, len(code)), []byte(code), nil, scanner.ScanComments)
	settings := map[string]string{}
	isHeader := true
	for {
		_, kind, text := tokens.Scan()
		if kind == token.EOF {
			return settings, nil
		}
		if kind != token.COMMENT {
			isHeader = false
			continue
		}
		fields := strings.Fields(text)
		if fields[0] != debugDirective {
			continue
		}
		if !isHeader {
			return nil, fmt.Errorf("%s must precede the cell's code", text)
		}
		if len(fields) != 2 || !strings.Contains(fields[1], "=") {
			return nil, fmt.Errorf("%s must have one key=value setting", text)
		}
		key, value, _ := strings.Cut(fields[1], "=")
		settings[key] = value
	}
}

package cover

import (
	"path/filepath"
	"regexp"
	"strings"
)

// Patterns are the package patterns of -coverpkg: import paths or directories, in which ... is a wildcard.
type Patterns []string

// ParsePatterns splits the comma-separated list.
func ParsePatterns(list string) Patterns {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

// ResolveDirs returns p with each relative directory joined to dir.
func (p Patterns) ResolveDirs(dir string) (resolved Patterns) {
	for _, pattern := range p {
		if first, _, _ := strings.Cut(filepath.ToSlash(pattern), "/"); first == "." || first == ".." {
			pattern = filepath.Join(dir, pattern)
		}
		resolved = append(resolved, pattern)
	}
	return resolved
}

// MatchPackage reports whether pattern matches the package importPath in the absolute directory dir.
func MatchPackage(pattern, importPath, dir string) bool {
	subject := importPath
	if filepath.IsAbs(pattern) {
		subject = filepath.ToSlash(dir)
	}
	expression := regexp.QuoteMeta(filepath.ToSlash(pattern))
	if prefix, isTree := strings.CutSuffix(expression, `/\.\.\.`); isTree {
		expression = prefix + "(/.*)?"
	}
	isMatch, _ := regexp.MatchString("^"+strings.ReplaceAll(expression, `\.\.\.`, ".*")+"$", subject) // quoted text is valid
	return isMatch || pattern == "all"
}

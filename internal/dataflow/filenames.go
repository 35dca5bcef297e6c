package dataflow

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"gotestcell/internal/history"
	"gotestcell/internal/lazyregexp"
)

// fileNameIndex holds the file names that the executions of a slice may read. Without running a
// cell its paths are unknown, so a writer and a reader are assumed to share a file if their string
// literals share a path element, or if a pattern of one matches a path element of the other.
type fileNameIndex struct {
	elements map[string]bool
	patterns map[string]bool
}

func newFileNameIndex() *fileNameIndex {
	return &fileNameIndex{elements: map[string]bool{}, patterns: map[string]bool{}}
}

func (x *fileNameIndex) add(literals []string) {
	for _, literal := range literals {
		for _, element := range splitPathElements(literal) {
			x.elements[element] = true
		}
		if pattern := convertToGlob(literal); pattern != "" {
			x.patterns[pattern] = true
		}
	}
}

// matchesAny reports whether any file that names describes may be in the index.
func (x *fileNameIndex) matchesAny(names *history.OutputNames) bool {
	return slices.ContainsFunc(listOutputLiterals(names), x.matchesLiteral)
}

func (x *fileNameIndex) matchesLiteral(literal string) bool {
	for _, element := range splitPathElements(literal) {
		if x.elements[element] {
			return true
		}
		for pattern := range x.patterns {
			if matchesGlob(pattern, element) {
				return true
			}
		}
	}
	if pattern := convertToGlob(literal); pattern != "" {
		for element := range x.elements {
			if matchesGlob(pattern, element) {
				return true
			}
		}
	}
	return false
}

// listOutputLiterals returns the literals that the paths in names can be built from.
func listOutputLiterals(names *history.OutputNames) []string {
	literals := slices.Clone(names.Literals)
	sources := newClosure(func(read history.Read) bool { return read.Kind != history.PackageState })
	sources.onAdd = func(execution *history.Execution) { literals = append(literals, execution.Literals...) }
	for _, version := range names.Sources {
		sources.addVersion(version)
	}
	sources.expand()
	return literals
}

var (
	pathElement = lazyregexp.New(`[\pL\pN_.][\pL\pN_.-]*`)
	formatVerb  = regexp.MustCompile(`%[-+# \d.]*[a-z]`)
	// commandNames occur in most shell commands, and would make them all depend on each other.
	commandNames = []string{"echo", "printf", "touch", "mkdir", "cat", "cp", "mv", "rm", "sh", "."}
)

func splitPathElements(literal string) []string {
	return slices.DeleteFunc(pathElement().FindAllString(literal, -1), func(element string) bool {
		return slices.Contains(commandNames, element)
	})
}

// convertToGlob returns the glob pattern for a literal such as "*.csv" or "part%d.csv", and
// otherwise "". A format string that consists only of verbs is not a pattern.
func convertToGlob(literal string) string {
	base := path.Base(literal)
	pattern := formatVerb.ReplaceAllString(base, "*")
	if !strings.ContainsAny(pattern, "*?[") || (pattern != base && strings.Trim(pattern, "*.") == "") {
		return ""
	}
	return pattern
}

func matchesGlob(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // a malformed pattern matches nothing
	return matched
}

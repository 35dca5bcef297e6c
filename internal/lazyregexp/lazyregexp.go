// Package lazyregexp compiles a regular expression on its first use. A pattern with a Unicode class or a
// long repetition takes about 0.2 ms to compile, which a package-level variable would add to every start.
package lazyregexp

import (
	"regexp"
	"sync"
)

// New returns a function that returns the compiled pattern. That function panics if pattern is invalid.
func New(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

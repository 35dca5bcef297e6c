package main

import (
	"errors"
	"go/build"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// programDirs are the subdirectories of Go's test directory that cover the language by feature.
var programDirs = []string{".", "chan", "interface", "ken", "typeparam"}

// mainMarker is printed at the start of main, since most programs print nothing when they pass.
const mainMarker = "main was called\n"

var (
	packageClause = regexp.MustCompile(`(?m)^package main\b`)
	mainHeader    = regexp.MustCompile(`(?m)^func\s+main\(\) *\{`)
)

// program is one of Go's test programs.
type program struct {
	name     string // relative to the test directory, with slashes
	source   string
	expected string // the content of its .out file, or empty
}

// selectPrograms returns the programs in testDir that the package comment's rule selects, and
// whose name matches filter.
func selectPrograms(testDir string, filter *regexp.Regexp) ([]program, error) {
	var programs []program
	files := os.DirFS(testDir)
	for _, dir := range programDirs {
		names, err := fs.Glob(files, path.Join(dir, "*.go"))
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if !filter.MatchString(name) {
				continue
			}
			source, err := fs.ReadFile(files, name)
			if err != nil {
				return nil, err
			}
			action, _, _ := strings.Cut(string(source), "\n")
			if strings.TrimSpace(action) != "// run" || strings.Contains(string(source), `"os/exec"`) {
				continue
			}
			matchesPlatform, err := build.Default.MatchFile(filepath.Join(testDir, dir), path.Base(name))
			if err != nil {
				return nil, err
			}
			if !matchesPlatform {
				continue
			}
			expected, err := fs.ReadFile(files, strings.TrimSuffix(name, ".go")+".out")
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			programs = append(programs, program{name: name, source: string(source), expected: string(expected)})
		}
	}
	return programs, nil
}

// buildCell returns the source with a statement that prints mainMarker. Line numbers are preserved.
func (p program) buildCell() string {
	source := packageClause.ReplaceAllString(p.source, `$0; import marker_ "os";`)
	return mainHeader.ReplaceAllString(source, "$0 marker_.Stderr.WriteString("+strconv.Quote(mainMarker)+");")
}

// matchesOutput reports whether main ran and printed the expected text. The order between the two
// streams is undefined, so output on both is compared as a multiset of bytes.
func (p program) matchesOutput(stdout, stderr string) bool {
	if !strings.Contains(stderr, mainMarker) {
		return false
	}
	stderr = strings.ReplaceAll(stderr, mainMarker, "")
	if stdout == "" || stderr == "" {
		return stdout+stderr == p.expected
	}
	actual := []byte(stdout + stderr)
	expected := []byte(p.expected)
	slices.Sort(actual)
	slices.Sort(expected)
	return slices.Equal(actual, expected)
}

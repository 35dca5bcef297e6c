package toolchain

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"gotestcell/internal/fingerprint"
)

// sourceFiles tracks the content hash of an editable package's files.
type sourceFiles struct {
	dir           string
	embedPatterns []string // the patterns of //go:embed
	compiledHash  string   // the hash of the content that was compiled

	mu    sync.Mutex
	files fingerprint.Cache
	// stamps is a hash of the files' bytes, and hash the result of computeHash for them.
	stamps string
	hash   string
}

var sourceExtensions = strings.Fields(".go .s .S .sx .c .cc .cpp .cxx .h .hh .hpp .hxx .m .f .F .for .f90 .swig .swigcxx .syso")

func readSourceFiles(dir string, embedded []string) *sourceFiles {
	s := &sourceFiles{dir: dir, embedPatterns: embedded}
	s.compiledHash = s.computeHash()
	return s
}

func (p *compiledPackage) isEdited() bool {
	return p.sources != nil && p.sources.computeHash() != p.sources.compiledHash
}

// listEmbeddedFiles returns what the patterns match now, which may be more than when they were compiled.
func listEmbeddedFiles(dir fs.FS, patterns []string) (names []string) {
	for _, pattern := range patterns {
		pattern, includesHidden := strings.CutPrefix(pattern, "all:")
		matches, _ := fs.Glob(dir, pattern)
		for _, match := range matches {
			_ = fs.WalkDir(dir, match, func(name string, entry fs.DirEntry, err error) error {
				hidden := err != nil || (!includesHidden && name != match && strings.ContainsAny(entry.Name()[:1], "._"))
				if hidden && entry != nil && entry.IsDir() {
					return fs.SkipDir
				}
				if !hidden && entry.Type().IsRegular() {
					names = append(names, name)
				}
				return nil
			})
		}
	}
	return names
}

// computeHash returns a hash of the files' content, without the comments of Go files. It scans them
// only if their bytes have changed.
func (s *sourceFiles) computeHash() string {
	if s == nil {
		return ""
	}
	embedded := listEmbeddedFiles(os.DirFS(s.dir), s.embedPatterns)
	names := slices.Clone(embedded)
	entries, _ := os.ReadDir(s.dir) // a missing directory or file changes the hash
	for _, entry := range entries {
		name := entry.Name()
		ignored := strings.HasSuffix(name, "_test.go") || name[0] == '.' || name[0] == '_'
		if !ignored && slices.Contains(sourceExtensions, filepath.Ext(name)) {
			names = append(names, name)
		}
	}
	hashFiles := func(describeFile func(path string) string) string {
		var parts []string
		for _, name := range names {
			parts = append(parts, name, describeFile(filepath.Join(s.dir, name)))
		}
		return computeDigest(parts...)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if stamps := hashFiles(func(path string) string { return s.files.Compute(path, fingerprint.Content).Fingerprint }); stamps != s.stamps {
		s.stamps = stamps
		s.hash = hashFiles(func(path string) string {
			data, _ := os.ReadFile(path)
			if filepath.Ext(path) != ".go" || filepath.Dir(path) != s.dir || slices.Contains(embedded, filepath.Base(path)) {
				return string(data)
			}
			tokens, _ := scanTokens(normalizeSource(data))
			return computeDigest(tokens...)
		})
	}
	return s.hash
}

package toolchain

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

const (
	kernelModule  = "gotestcell"
	workerPackage = kernelModule + "/cmd/gotestcell-worker"
	toolsFileName = "tools.json"
)

// bundledPackages are the packages outside the standard library that cells can import offline.
var bundledPackages = []string{
	kernelModule + "/internal/rt",
	kernelModule + "/internal/display",
	"github.com/stretchr/testify/assert",
	"github.com/stretchr/testify/require",
}

// installation locates gotestcell's sources: a checkout, or a data directory that contains
//
//	src/         the sources of the worker and of the bundled packages
//	modules/     their dependencies, laid out as a module proxy
//	libraries/   what was built at installation
//	tools.json   the tools that built it
type installation struct {
	dir           string
	sourceDir     string
	recordedTools installedTools
}

// installedTools is the content of tools.json.
type installedTools struct {
	tools
	// Library is the name of the library that they built.
	Library string
	// SourceHash is the hash of the source directory while its getFileStamp is SourceStamp.
	SourceHash, SourceStamp string
}

// ErrNoInstallation is returned by Open if it finds neither an installation nor a checkout.
var ErrNoInstallation = errors.New("gotestcell's data directory is missing")

// DataDir returns the data directory of an installation under prefix.
func DataDir(prefix string) string { return filepath.Join(prefix, "share", "gotestcell") }

func findInstallation(dir string) (installation, error) {
	candidates := []string{dir}
	if dir == "" {
		self, _ := os.Executable()
		self, _ = filepath.EvalSymlinks(self)
		prefix := filepath.Dir(filepath.Dir(self))
		_, thisFile, _, _ := runtime.Caller(0)
		candidates = []string{DataDir(prefix), prefix, filepath.Join(thisFile, "..", "..", "..")}
	}
	for _, candidate := range candidates {
		candidate, err := filepath.Abs(candidate)
		if err != nil {
			return installation{}, err
		}
		for _, source := range []string{filepath.Join(candidate, "src"), candidate} {
			if !exists(filepath.Join(source, "cmd", workerName)) || !exists(filepath.Join(source, "go.mod")) {
				continue
			}
			inst := installation{dir: candidate, sourceDir: source}
			err := readJSON(filepath.Join(candidate, toolsFileName), &inst.recordedTools)
			if errors.Is(err, fs.ErrNotExist) {
				err = nil
			}
			return inst, err
		}
	}
	return installation{}, fmt.Errorf("%w from %s: install gotestcell again", ErrNoInstallation, candidates[0])
}

// readSources returns the files that the worker and the bundled packages are built from, by their
// paths in the module.
func (inst installation) readSources() (map[string][]byte, error) {
	files := map[string][]byte{}
	var err error
	if files["go.mod"], err = os.ReadFile(filepath.Join(inst.sourceDir, "go.mod")); err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for queue := append([]string{workerPackage}, bundledPackages...); len(queue) > 0; queue = queue[1:] {
		dir, isKernelPackage := strings.CutPrefix(queue[0], kernelModule+"/")
		if !isKernelPackage || seen[dir] {
			continue
		}
		seen[dir] = true
		entries, _ := os.ReadDir(filepath.Join(inst.sourceDir, dir)) // the go command reports a missing package
		for _, entry := range entries {
			if entry.IsDir() || strings.HasSuffix(entry.Name(), "_test.go") {
				continue
			}
			name := dir + "/" + entry.Name()
			if files[name], err = os.ReadFile(filepath.Join(inst.sourceDir, name)); err != nil {
				return nil, err
			}
			queue = append(queue, parseImports(files[name])...)
		}
	}
	return files, nil
}

// parseImports returns the imports of a Go file, and nothing for any other file.
func parseImports(source []byte) []string {
	file, _ := parser.ParseFile(token.NewFileSet(), "", source, parser.ImportsOnly|parser.SkipObjectResolution)
	var paths []string
	for _, spec := range file.Imports {
		path, _ := strconv.Unquote(spec.Path.Value)
		paths = append(paths, path)
	}
	return paths
}

// cachedSourceHash is the hash of an installation's source directory, which is only replaced as a
// whole.
type cachedSourceHash struct {
	dirInfo os.FileInfo
	hash    string
}

func (t *Toolchain) getSourceHash() (string, error) {
	if recorded := t.installation.recordedTools; recorded.SourceHash != "" && recorded.SourceStamp == getFileStamp(t.installation.sourceDir) {
		return recorded.SourceHash, nil
	}
	dirInfo, err := os.Stat(t.installation.sourceDir)
	if err != nil {
		return "", err
	}
	if cached := t.sources.Load(); cached != nil && os.SameFile(cached.dirInfo, dirInfo) && cached.dirInfo.ModTime().Equal(dirInfo.ModTime()) {
		return cached.hash, nil
	}
	files, err := t.installation.readSources()
	hash := hashSources(files)
	if err == nil && t.installation.sourceDir != t.installation.dir {
		t.sources.Store(&cachedSourceHash{dirInfo, hash})
	}
	return hash, err
}

func hashSources(files map[string][]byte) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if name != "go.sum" { // go.sum verifies versions but does not select them
			parts = append(parts, name, string(files[name]))
		}
	}
	return computeDigest(parts...)
}

func readJSON(path string, value any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	return nil
}

func writeJSON(path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return writeFile(path, data, 0o644)
}

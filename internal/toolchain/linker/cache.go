package linker

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"sync"
	"time"
)

// ArchiveCache holds the compiled packages and the loaded executables that plugins are linked against, on
// linux/amd64. It maps each file once, and is safe for concurrent use.
type ArchiveCache struct {
	builtins []symbolName // the runtime's functions, which object files refer to by number

	mu          sync.Mutex
	idleTimer   *time.Timer
	mapped      [][]byte
	archives    map[string][]*objectFile
	exports     map[string]*exportTable
	definitions *definitionIndex
}

type symbolName struct {
	name string
	abi  uint16
}

// ListSourceFiles returns the files of a Go installation that NewArchiveCache reads.
func ListSourceFiles(goroot string) []string {
	dir := filepath.Join(goroot, "src", "cmd", "internal")
	return []string{
		filepath.Join(dir, "objabi", "reloctype_string.go"),
		filepath.Join(dir, "objabi", "symkind_string.go"),
		filepath.Join(dir, "goobj", "builtinlist.go"),
	}
}

// NewArchiveCache returns an empty cache, or ErrFormat if the symbol kinds or relocation types of the
// Go installation at goroot differ from knownConstants.
func NewArchiveCache(goroot string) (*ArchiveCache, error) {
	var source []byte
	for _, path := range ListSourceFiles(goroot) {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, errors.Join(ErrFormat, err)
		}
		source = append(source, text...)
	}
	for _, constant := range knownConstants {
		if !bytes.Contains(source, []byte(constant)) {
			return nil, fmt.Errorf("%w (cmd/internal/objabi lacks the constant %s)", ErrFormat, constant)
		}
	}
	p := &ArchiveCache{
		archives: map[string][]*objectFile{}, exports: map[string]*exportTable{},
		definitions: newDefinitionIndex(),
	}
	p.idleTimer = time.AfterFunc(idleTimeout, p.releaseMemory)
	for _, match := range regexp.MustCompile(`\{"(.+)", ([01])\},`).FindAllSubmatch(source, -1) {
		p.builtins = append(p.builtins, symbolName{string(match[1]), uint16(match[2][0] - '0')})
	}
	return p, nil
}

// Close unmaps the files. The cache cannot be used afterwards.
func (p *ArchiveCache) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, data := range p.mapped {
		unmap(data)
	}
	p.mapped = nil
	p.archives = nil
	p.idleTimer.Stop()
}

// idleTimeout is how long a cache is unused before it releases its memory.
const idleTimeout = 2 * time.Second

func (p *ArchiveCache) releaseMemory() {
	p.mu.Lock()
	for _, data := range p.mapped {
		evict(data)
	}
	p.mu.Unlock()
	debug.FreeOSMemory()
}

func (p *ArchiveCache) mapFile(path string) ([]byte, error) {
	data, err := mapFile(path)
	if err == nil {
		p.mapped = append(p.mapped, data)
	}
	return data, err
}

// loadArchive returns the Go objects of a package: the compiler's, then the assembler's.
func (p *ArchiveCache) loadArchive(path string) ([]*objectFile, error) {
	if files, ok := p.archives[path]; ok {
		return files, nil
	}
	data, err := p.mapFile(path)
	if err != nil {
		return nil, err
	}
	files, err := parseObjects(data)
	if err != nil {
		return nil, err
	}
	p.definitions.add(files)
	p.archives[path] = files
	return files, nil
}

func parseObjects(archive []byte) ([]*objectFile, error) {
	members, err := ReadArchive(archive)
	var files []*objectFile
	for _, m := range members {
		if isGoObject(m) {
			f, err := parseObject(m.Data)
			if err != nil {
				return nil, err
			}
			files = append(files, f)
		}
	}
	if len(files) == 0 {
		return nil, errors.Join(errArchive, err)
	}
	return files, nil
}

// Package linker edits the object files of the Go compiler, and links them into ELF shared libraries.
//
// PrepareUnit rewrites a unit's symbols so that several packages named main can be loaded in one process.
// ArchiveCache.Link then does the work of both Go's linker and the system linker:
//
//  1. It traverses the relocation graph from the plugin's exports and initializers. A symbol that the
//     worker already defines is imported, and ends the traversal.
//  2. It lays out the sections, and generates the runtime's tables: functions, pointer masks and moduledata.
//  3. It applies the static relocations, and writes the dynamic ones into an ELF file.
package linker

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
)

const (
	archiveMagic = "!<arch>\n"
	headerSize   = 60
	// ExportsName names the member of an archive that holds the package's types.
	ExportsName = "__.PKGDEF"
)

// Member is one file of an archive.
type Member struct {
	Name string
	Data []byte
}

var errArchive = errors.New("not an archive of the Go compiler")

// ReadArchive splits a compiled package into its members, which share data's memory.
func ReadArchive(data []byte) ([]Member, error) {
	rest, ok := bytes.CutPrefix(data, []byte(archiveMagic))
	if !ok {
		return nil, errArchive
	}
	var members []Member
	for len(rest) >= headerSize {
		size, err := strconv.Atoi(string(bytes.TrimSpace(rest[48:58])))
		if err != nil || size < 0 || size > len(rest)-headerSize {
			return nil, errArchive
		}
		end := headerSize + size
		members = append(members, Member{string(bytes.TrimSpace(rest[:16])), rest[headerSize:end:end]})
		rest = rest[min(end+size%2, len(rest)):]
	}
	return members, nil
}

// WriteArchive is the inverse of ReadArchive.
func WriteArchive(members []Member) []byte {
	data := []byte(archiveMagic)
	for _, m := range members {
		data = fmt.Appendf(data, "%-16s%-12d%-6d%-6d%-8o%-10d`\n", m.Name, 0, 0, 0, 0o644, len(m.Data))
		data = append(data, m.Data...)
		if len(m.Data)%2 == 1 {
			data = append(data, 0)
		}
	}
	return data
}

// Package symbol mangles and demangles generated names.
//
// All units share the package path "main", and the dynamic linker binds a symbol to its first
// definition. Symbols are therefore content-addressed: each name that a unit declares has a suffix
// with a hash of its definition, so that equal names imply equal code.
package symbol

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"
)

// Mark starts a suffix. It is a letter in Go identifiers, and notebooks may not use it in a name.
const Mark = "ᐧ"

// HashLen is the number of hexadecimal digits after Mark.
const HashLen = 12

// WrapperLine is the line number of generated wrapper functions, which are hidden from stack traces.
const WrapperLine = 987654

// CancelWordOffset is the offset, in a goroutine's descriptor, of the word that a compiled poll reads.
const CancelWordOffset = 0xf8

// PollCode is a poll on linux/amd64. It loads from the address of that descriptor plus that word.
const PollCode = "\x4d\x8b\xbe\xf8\x00\x00\x00" + // MOVQ CancelWordOffset(R14), R15
	"\x47\x8b\x3c\x3e" // MOVL (R14)(R15*1), R15

// Suffix matches Mark and its hash.
var Suffix = regexp.MustCompile(Mark + "[0-9a-f]{" + strconv.Itoa(HashLen) + "}")

// Hash returns a truncated SHA-256 digest of parts. Each part is prefixed with its length.
func Hash(parts ...string) string {
	text := make([]byte, 0, 256)
	for _, part := range parts {
		text = strconv.AppendInt(text, int64(len(part)), 10)
		text = append(text, ':')
		text = append(text, part...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:HashLen/2])
}

// Name returns base with a suffix that is the hash of parts.
func Name(base string, parts ...string) string { return base + Mark + Hash(parts...) }

// BodyName is the name, without its suffix, of the function that holds a cell's statements.
const BodyName = "_cell"

// CellFileBase is the base of the Name that a cell has as a file, and CellFilePrefix starts that name.
const (
	CellFileBase   = "cell"
	CellFilePrefix = CellFileBase + Mark
)

// ExportPrefix starts the exported name that %package gives to an unexported member of a package.
const ExportPrefix = "X" + Mark + Mark

// escapedMark is Mark as the compiler writes it in the package path of a symbol's name.
const escapedMark = "%e1%90%a7"

var affix = regexp.MustCompile(ExportPrefix + "|(?:" + Mark + "|" + escapedMark + ")[0-9a-f]{" + strconv.Itoa(HashLen) + "}")

// IsMangled reports whether text may contain a suffix or ExportPrefix.
func IsMangled(text string) bool {
	return strings.Contains(text, Mark) || strings.Contains(text, escapedMark)
}

// Strip removes every suffix and ExportPrefix from text.
func Strip(text string) string {
	if !IsMangled(text) {
		return text
	}
	return affix.ReplaceAllString(text, "")
}

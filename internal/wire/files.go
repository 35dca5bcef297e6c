package wire

import (
	"fmt"
	"os"
	"strings"
)

// FileWrite is a file that notebook code opened in a way that may modify it.
type FileWrite struct {
	Path string
	// Replaces is true if the code truncated the file without reading it first.
	Replaces bool
	// HasHandle is true if the code got a handle through which it can read the file later.
	HasHandle bool
	// IsArgument is true if the file is only known to have changed since a child process got its name.
	IsArgument bool
	// IsTemporary is true if os.CreateTemp created the file, so that another run has another path.
	IsTemporary bool
	// StampBefore is StampFile(Path) before the file was opened, if that is known.
	StampBefore string
}

// StampFile returns a string that changes when the file or directory at path is modified, or "" if
// there is none. A device or a pipe stores no data, so its stamp is "" too.
func StampFile(path string) string {
	info, err := os.Stat(path)
	if err != nil || (!info.Mode().IsRegular() && !info.IsDir()) {
		return ""
	}
	return fmt.Sprint(info.Size(), "@", info.ModTime().UnixNano())
}

// ListPathWords returns the strings that may be paths in text, which is a path or a shell command: its
// words, and then text itself. It returns nil if text is too long to be either.
func ListPathWords(text string) []string {
	const maxLength = 4096
	if text == "" || len(text) > maxLength {
		return nil
	}
	return append(SplitShellWords(text), text)
}

// SplitShellWords splits text at white space, quotes and shell operators. A quoted file name may contain
// &, ( or ), so a word with one of these is returned both whole and split.
func SplitShellWords(text string) []string {
	var words []string
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(" \t\n\"'=<>|;", r) }) {
		words = append(words, word)
		if strings.ContainsAny(word, "&()") {
			words = append(words, strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune("&()", r) })...)
		}
	}
	return words
}

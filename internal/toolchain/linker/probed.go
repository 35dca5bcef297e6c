package linker

import (
	"bytes"
	"go/token"
	"strings"
)

// A probed build of a package has the path, the types and the variables of a build that is loaded, and other
// code. A plugin that links it has its own copy of that code, and the dynamic linker binds the copy to the
// loaded variables and types.

// CopyFingerprint returns probed, the archive of a probed build, with the fingerprint of the archive original.
// The runtime would otherwise reject a plugin that links it.
func CopyFingerprint(probed, original []byte) ([]byte, error) {
	probedObjects, err := parseObjects(probed)
	if err != nil {
		return nil, err
	}
	originalObjects, err := parseObjects(original)
	if err != nil {
		return nil, err
	}
	// The export data has the fingerprint too.
	return bytes.ReplaceAll(probed, probedObjects[0].getFingerprint(), originalObjects[0].getFingerprint()), nil
}

// HideProbedSymbols makes private the symbols in archive that belong to a package for which isProbed is true,
// except its variables and its initialization task. Functions, func values, dictionaries and static temporaries
// can differ from the loaded ones of the same name.
func HideProbedSymbols(archive []byte, isProbed func(path string) bool) ([]byte, error) {
	return editObject(archive, func(symbols []*definition) error {
		for _, s := range symbols {
			path, member := splitSymbolName(s.name)
			isVariable := token.IsIdentifier(member) && selectSection(s.symbolRecord) != sectionText
			if s.block != blockNamedRefs && isProbed(path) && !isVariable && member != ".inittask" {
				s.symbolRecord[flagsOffset] |= flagLocal
			}
		}
		return nil
	})
}

// splitSymbolName returns the package path of a symbol's name, and the text after the period that follows it.
func splitSymbolName(name string) (path, member string) {
	withoutTypeArgs, _, _ := strings.Cut(name, "[")
	start := strings.LastIndexByte(withoutTypeArgs, '/') + 1
	element, member, _ := strings.Cut(name[start:], ".") // the compiler escapes a period in the last element
	return unescapePath([]byte(name[:start] + element)), member
}

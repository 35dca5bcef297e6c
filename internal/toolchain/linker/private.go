package linker

import (
	"strings"

	"gotestcell/internal/symbol"
)

// isGenericCode matches the dictionaries of package main, and the code that reads them. All the
// methods of a generic type share one dictionary, laid out by their bodies. A body can change
// while the type stays the same, so these symbols cannot be shared between units.
func isGenericCode(name string) bool {
	return strings.HasPrefix(name, "main..dict.") || (strings.HasPrefix(name, "main.") && strings.Contains(name, "go.shape."))
}

// markWrappers gives the functions that start on symbol.WrapperLine the FuncID of compiler-generated
// wrappers, so that runtime.Caller and tracebacks skip them. The value differs between releases, so it
// is copied from a generated wrapper: outside the runtime no other nonzero FuncID occurs.
func markWrappers(symbols []*definition) {
	var infos []*definition
	var wrapperID byte
	for _, s := range symbols {
		for aux := s.aux; len(aux) > 0; aux = aux[auxSize:] {
			if aux[0] == auxFuncInfo { // which is always in the first block
				info := symbols[byteOrder.Uint32(aux[5:])]
				infos = append(infos, info)
				wrapperID = max(wrapperID, info.data[infoFuncID])
			}
		}
	}
	for _, info := range infos {
		if byteOrder.Uint32(info.data[infoStartLine:]) == symbol.WrapperLine {
			info.data = append([]byte(nil), info.data...)
			info.data[infoFuncID] = wrapperID
		}
	}
}

package linker

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// The compiler inlines a function whose cost is within a budget, and that decides which of its values
// escape. So that instrumentation does not change those decisions, the export data of package rt
// understates the costs of its functions by that of the code that calls them.

// inlineCosts are the costs that replace those of the export data. A call adds 2 to its callee's cost.
var inlineCosts = map[string]int32{
	"Poll":                 -2,
	"CheckCancelAfterCall": -2,
	"checkCancelInWrapper": -8,  // it offsets a call of After
	"OffsetAddressCost":    -12, // it offsets the declaration and two dereferences
	"OffsetMarkCost":       -14, // it offsets the store and the dead branch around itself
	"BeginChunk":           -37, // it offsets the outer loop of a strip-mined loop

	// The debugger's hooks. None may offset more than the code around it, since the compiler rejects a function with a negative cost.
	"HasShadowStack": -2,
	"GetTop":         -2,
	"Enter":          -9, // it offsets the test and the assignment of the frame
	"Hit":            -4,
	"SetTop":         -3,
	"TraceReturn":    -12, // it offsets the tests of a pop
	"Pop":            -4,
	"AfterYield":     -3,
	"OffsetHookCost": -6, // it offsets rt.HookCostUnit
}

// The sections of the export data, from internal/pkgbits. An object has the same index in the last two.
const (
	exportStrings, exportNames, exportExtensions = 0, 4, 7
	exportSectionCount                           = 10
	exportPrefix                                 = "\n$$B\nu"
	// exportSectionsOffset is that of the sections' ends, after the version and the flags.
	exportSectionsOffset = 8
)

// setInlineCosts returns the export data of package rt with inlineCosts. It leaves a function unchanged if
// its encoding is not the expected one.
func setInlineCosts(exports []byte) []byte {
	header, body, isBinary := bytes.Cut(exports, []byte(exportPrefix))
	if !isBinary {
		return exports
	}
	readWord := func(index int) int { return int(byteOrder.Uint32(body[exportSectionsOffset+4*index:])) }
	elements := make([][]byte, readWord(exportSectionCount-1))
	data := body[exportSectionsOffset+4*(exportSectionCount+len(elements)):]
	start := 0
	for index := range elements {
		end := readWord(exportSectionCount + index)
		elements[index] = data[start:end:end]
		start = end
	}

	extensions := elements[readWord(exportExtensions-1):readWord(exportExtensions)]
	for index, name := range elements[readWord(exportNames-1):readWord(exportNames)] {
		cost, isListed := inlineCosts[string(elements[findStringReference(name)])]
		// An inlinable function's extension ends with 1, its cost, and a Boolean.
		if tail := len(extensions[index]) - 3; isListed && tail >= 0 && extensions[index][tail] == 1 {
			extension := extensions[index]
			extensions[index] = slices.Concat(extension[:tail+1], binary.AppendUvarint(nil, uint64(uint32(cost))), extension[tail+2:])
		}
	}

	out := slices.Concat(header, []byte(exportPrefix), body[:exportSectionsOffset+4*exportSectionCount])
	end := 0
	for _, element := range elements {
		end += len(element)
		out = byteOrder.AppendUint32(out, uint32(end))
	}
	return slices.Concat(out, slices.Concat(elements...), data[start:])
}

// findStringReference returns the index of the first string that element refers to, or 0. An element
// starts with a counted list of references, each a section and an index.
func findStringReference(element []byte) uint64 {
	readNumber := func() uint64 {
		value, width := binary.Uvarint(element)
		element = element[width:]
		return value
	}
	for range readNumber() {
		section := readNumber()
		index := readNumber()
		if section == exportStrings {
			return index
		}
	}
	return 0
}

package jupyter

import (
	"encoding/binary"
	"strconv"

	"github.com/google/uuid"
)

// A front end computes the path of a cell from a prefix and these parameters, and sets breakpoints by that path. No
// such file exists.
const (
	cellPathSuffix = ".go"
	cellHashSeed   = 0xC70F6907
)

// newCellPathPrefix returns a prefix for one kernel. After a restart, JupyterLab dumps the cells that have
// breakpoints again only if the prefix has changed. It shows "Cell [1]" in place of a path only if that
// contains "ipykernel_".
func newCellPathPrefix() string { return "/gotestcell/ipykernel_" + uuid.NewString()[:8] + "/" }

func makeCellPath(prefix, code string) string {
	return prefix + strconv.FormatUint(uint64(hashMurmur2([]byte(code), cellHashSeed)), 10) + cellPathSuffix
}

// hashMurmur2 returns the 32-bit MurmurHash2 of data.
func hashMurmur2(data []byte, seed uint32) uint32 {
	const multiplier = 0x5bd1e995
	hash := seed ^ uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		word := binary.LittleEndian.Uint32(data) * multiplier
		hash = (hash * multiplier) ^ ((word ^ word>>24) * multiplier)
	}
	if len(data) > 0 {
		var tail [4]byte
		copy(tail[:], data)
		hash = (hash ^ binary.LittleEndian.Uint32(tail[:])) * multiplier
	}
	hash = (hash ^ hash>>13) * multiplier
	return hash ^ hash>>15
}

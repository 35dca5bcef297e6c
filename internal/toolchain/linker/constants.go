package linker

// Symbol kinds and relocation types from cmd/internal/objabi. NewArchiveCache checks them.
const (
	kindText, kindTextFIPS                   = 1, 2
	kindReadOnly, kindReadOnlyFIPS           = 3, 4
	kindNoPointerData, kindNoPointerDataFIPS = 5, 6
	kindData, kindDataFIPS                   = 7, 8
	kindBSS, kindNoPointerBSS                = 9, 10
	kindFirstDebug                           = 12

	relocAddress, relocOffset, relocMethodOffset = 1, 5, 26
	relocCall, relocPCRelative                   = 7, 14
	relocTLS, relocGOT                           = 16, 29
	relocKeep                                    = 27
	relocWeakFlag                                = 1 << 15
)

var knownConstants = []string{
	"[STEXT-1]", "[STEXTFIPS-2]", "[SRODATA-3]", "[SRODATAFIPS-4]", "[SNOPTRDATA-5]", "[SNOPTRDATAFIPS-6]",
	"[SDATA-7]", "[SDATAFIPS-8]", "[SBSS-9]", "[SNOPTRBSS-10]", "[SDWARFCUINFO-12]",
	"[R_ADDR-1]", "[R_ADDROFF-5]", "[R_CALL-7]", "[R_PCREL-14]", "[R_TLS_IE-16]", "[R_METHODOFF-26]", "[R_GOTPCREL-29]",
	"[R_KEEP-27]",
}

// The types of auxiliary symbols, from cmd/internal/goobj.
const (
	auxGoType, auxFuncInfo, auxFuncData = 0, 1, 2
	auxFrameSizes, auxFiles, auxLines   = 7, 8, 9
	auxInlineIndexes, auxPCData         = 10, 11
)

// Offsets in cmd/internal/goobj.FuncInfo. After the fixed fields come two counted lists: the function's
// files, and the calls that are inlined in it.
const (
	infoFuncID, infoFlags, infoStartLine, infoFileCount = 8, 9, 12, 16
	inlinedCallSize, inlinedCallee, inlinedParentPC     = 24, 12, 20
)

const pointerSize = 8

package settings

import _ "embed" // for Source

// Source is the source code of this package. Exported modules include it, so that their testcells roll
// back the same state.
//
//go:embed settings.go
var Source []byte

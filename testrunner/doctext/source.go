package doctext

import _ "embed" // for Source

// Source is the source code of this package. Exported modules include it, so that their doctests use the
// same comparison.
//
//go:embed doctext.go
var Source []byte

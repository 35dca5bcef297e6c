package notebook

import "unsafe"

// As reinterprets value as type To, which must differ from From only in names and methods.
func As[To, From any](value From) To { return *(*To)(unsafe.Pointer(&value)) }
